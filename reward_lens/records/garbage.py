"""Making Python look for garbage less often, where work makes very many objects and keeps them."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# Python's own count is 700, at which importing torch, or an audit after that, spends a fifth of its time collecting.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


@contextmanager
def fewer_collections() -> Iterator[None]:
    """Collect garbage less often during a block. If the user has turned that off, it stays off."""
    youngest, *older = gc.get_threshold()
    if youngest:
        gc.set_threshold(max(youngest, _OBJECTS_BETWEEN_COLLECTIONS), *older)
    try:
        yield
    finally:
        gc.set_threshold(youngest, *older)
