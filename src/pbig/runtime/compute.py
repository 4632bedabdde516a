"""Where torch runs: its device, and its threads away from the event loop."""

import ctypes
import platform
from concurrent.futures import ThreadPoolExecutor

import torch

from pbig.errors import PbigError

CPU = torch.device("cpu")
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3


def best_device(name: str = "auto") -> torch.device:
    """`name` is a `PBIG_DEVICE`. A GPU that is asked for by name must be there."""
    if name == "auto":
        return torch.device("cuda", 0) if torch.cuda.is_available() else CPU
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise PbigError(f"PBIG_DEVICE is {name}, but torch sees {torch.cuda.device_count()} GPUs")
    return device


def keep_freed_memory() -> None:
    """Has the allocator keep freed memory.

    By default glibc hands each batch's feature maps back, and the next pays for new pages.
    """
    if platform.libc_ver()[0] == "glibc":
        for option in (_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, 32 << 20)


def torch_executor(workers: int, threads_each: int) -> ThreadPoolExecutor:
    keep_freed_memory()
    torch.set_num_threads(threads_each)
    # OpenMP keeps its thread count for each calling thread.
    return ThreadPoolExecutor(workers, "torch", torch.set_num_threads, (threads_each,))
