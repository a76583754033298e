"""Read preference data from the files, hub data sets and `Dataset` objects that people have."""

from reward_lens.data.readers._export import to_dataset
from reward_lens.data.readers._load import load_pairs, load_texts

__all__ = ["load_pairs", "load_texts", "to_dataset"]
