"""Answer keys for reward-model interpretability: plant a rule, verify it, and score detectors against it."""

import lazy_loader

__version__ = "0.1.0"

# The public names are those in __init__.pyi. Each is imported on first use, so importing the package costs nothing.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
