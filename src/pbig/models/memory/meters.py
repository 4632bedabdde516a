"""Ways to find the most memory that some work takes."""

import threading
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from pbig.runtime.memory import private_bytes, release_freed_memory

Work = Callable[[], object]
SAMPLE_SECONDS = 0.002


class _LiveTensors(TorchDispatchMode):
    """Counts the storage that operators make, until it is freed. Past `room`, it stops the work."""

    def __init__(self, room: float) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._room, self._live, self.peak = room, 0, 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        given = _storages((args, kwargs))
        for id, storage in _storages(result).items():
            if id not in given:
                self._change(storage.nbytes())
                weakref.finalize(storage, self._change, -storage.nbytes())
        if self._live > self._room:
            raise torch.OutOfMemoryError
        return result

    def _change(self, nbytes: int) -> None:
        self._live += nbytes
        self.peak = max(self.peak, self._live)


def _storages(values: Any) -> dict[int, torch.UntypedStorage]:
    tensors = (value for value in tree_leaves(values) if isinstance(value, torch.Tensor))
    return {id(s): s for s in (t.untyped_storage() for t in tensors if t.layout == torch.strided)}


def tensor_peak(work: Work, room: float = torch.inf) -> int:
    """Of the tensors that are alive at once. On the meta device, they take no real memory."""
    with _LiveTensors(room) as tensors:
        work()
    return int(tensors.peak)


def process_peak(work: Work) -> int:
    """Of this process's growth, which includes what other libraries allocate."""
    release_freed_memory()
    before = most = private_bytes()
    done = threading.Event()

    def watch() -> None:
        nonlocal most
        while not done.wait(SAMPLE_SECONDS):
            most = max(most, private_bytes())

    (watcher := threading.Thread(target=watch)).start()
    try:
        work()
    finally:
        done.set()
        watcher.join()
    return max(most, private_bytes()) - before


def real_peak(work: Work, device: torch.device, room: int) -> int:
    """Raises `torch.OutOfMemoryError` once a GPU is full, or tensors on a CPU pass `room`."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        work()
        return torch.cuda.max_memory_allocated(device) - before
    tensor_peak(lambda: torch.zeros(1))  # The first count imports more of torch.
    counted: list[int] = []
    return max(process_peak(lambda: counted.append(tensor_peak(work, room))), *counted)
