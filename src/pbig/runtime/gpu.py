"""Lets several threads use one GPU.

Recording a CUDA graph fails if another thread syncs the device or draws random numbers on it. So
threads work inside `sharing`, and a graph is recorded only by a thread that is there `alone`.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_door = threading.RLock()
_inside: set[int] = set()
_own = threading.local()


@contextmanager
def sharing(device: torch.device) -> Iterator[None]:
    """Waits for any recording. The work gets a stream that no other thread's kernels hold up."""
    if device.type != "cuda":
        yield
        return
    with _door:
        _inside.add(threading.get_ident())
    try:
        if not hasattr(_own, "stream"):
            # Streams are handed out in turn for each priority, and graphs use the default one.
            _own.stream = torch.cuda.Stream(device, priority=-1)
        with torch.cuda.device(device), torch.cuda.stream(_own.stream):
            yield
            _own.stream.synchronize()
    finally:
        _inside.discard(threading.get_ident())


@contextmanager
def alone() -> Iterator[bool]:
    """Whether no other thread is at work. None starts until the block ends."""
    with _door:
        yield _inside <= {threading.get_ident()}
