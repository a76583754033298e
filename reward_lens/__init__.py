"""Answer keys for reward-model interpretability: plant a rule, verify it, and score detectors against it."""

import lazy_loader

from reward_lens.records.garbage import fewer_collections

__version__ = "0.1.0"

# The public names are those in __init__.pyi. Each is imported on first use, so importing the package costs nothing.
_imported, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__getattr__ = fewer_collections()(_imported)
