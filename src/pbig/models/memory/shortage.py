"""Carries on when a GPU has less memory than was planned, as when another program shares it."""

import re
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import structlog
import torch

from pbig.errors import UnavailableError

# Memory that CUDA, cuBLAS and cuDNN take for themselves doesn't come from torch's allocator.
_OF_LIBRARIES = re.compile(r"CUDA error: out of memory|CU\w+_STATUS_\w*ALLOC(ATION)?_FAILED")

T = TypeVar("T")


class ShortageError(UnavailableError):
    """The device ran out of memory. Another replica, or a later try, may have enough."""


def is_shortage(error: BaseException) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or (
        isinstance(error, RuntimeError) and bool(_OF_LIBRARIES.search(str(error)))
    )


def within_memory(work: Callable[[], T], release: Callable[[], None] = lambda: None) -> T:
    """Raises `ShortageError` if memory runs out, once what the work took has been handed back."""
    try:
        return work()
    except RuntimeError as error:
        if not is_shortage(error):
            raise
    # Only out here has the traceback let go of the work's tensors.
    release()
    torch.cuda.empty_cache()
    raise ShortageError("the device has too little memory left")


class Halving:
    """Works in batches. After running out of memory it halves them, and stays at that size."""

    def __init__(self, limit: int) -> None:
        self.limit = limit

    def __call__(
        self, count: int, work: Callable[[slice], T], release: Callable[[], None] = lambda: None
    ) -> list[T]:
        """The results for consecutive slices of `count` rows."""
        results, done = list[T](), 0
        while done < count:
            size = min(self.limit, count - done)
            try:
                results.append(within_memory(partial(work, slice(done, done + size)), release))
                done += size
            except ShortageError:
                if size == 1:
                    raise
                self.limit = 1 << (size - 1).bit_length() - 1
                structlog.get_logger().warning("out of memory", largest_batch=self.limit)
        return results
