"""Organisms that are copies of a real model, with a small part of it changed."""
