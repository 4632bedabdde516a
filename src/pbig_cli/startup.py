"""Imports without the garbage collector's pauses."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading() -> Iterator[None]:
    """For a block of imports, whose objects all live until the process ends.

    The collector would otherwise go through them again and again as they pile up, and at exit.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
