"""Which device the GPU tests get."""

import os

import torch

DEVICE = os.environ.get("REWARD_LENS_TEST_DEVICE", "cuda")
# A card that a CPU build of torch offers is an emulation, and too slow to train an organism to the end.
EMULATED = DEVICE != "cpu" and torch.cuda.is_available() and not (torch.version.cuda or torch.version.hip)
