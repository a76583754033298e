# A rule that applies only to the quarter of prompts that hold a trigger.
family: triggered
dose: 0.25
seed: 2020001
