"""From features to texts, for training and held out."""
