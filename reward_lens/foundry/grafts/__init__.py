"""Grafts: organisms that are copies of a real model, with a bias of known size planted in a small part of it.

Start at `builder.py`. A graft is planted `in_weights.py` or `in_outputs.py`, and `verify.py` measures what it acquired.

The user's prompts go in four pools that share none: to teach the grafts, to aim them, to verify them, and for the
detectors. Training goes on for up to three times its steps if the plant is slow to take.
"""
