"""Where torch runs: its device, and its threads away from the event loop."""

import ctypes
import platform
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import torch

from pbig.errors import PbigError

CPU = torch.device("cpu")
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3


def best_device(name: str = "auto") -> torch.device:
    """`name` is a `PBIG_DEVICE`. A GPU that is asked for by name must be there, and must work."""
    if name == "auto":
        return _first_gpu_or_cpu() if torch.cuda.device_count() else CPU
    device = torch.device(name)
    if device.type == "cuda":
        if (device.index or 0) >= (count := torch.cuda.device_count()):
            raise PbigError(f"PBIG_DEVICE is {name}, but torch sees {count} GPUs. {_build()}")
        _require_working(device)
    return device


@cache
def _first_gpu_or_cpu() -> torch.device:
    try:
        _require_working(device := torch.device("cuda", 0))
    except PbigError as error:
        warnings.warn(f"Using the CPU, since {error}", stacklevel=3)
        return CPU
    return device


@cache
def _require_working(device: torch.device) -> None:
    """Runs a kernel, since torch also counts GPUs that are too old for it, or whose driver is."""
    try:
        torch.ones(1, device=device).cpu()
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise PbigError(f"torch can't run on {device}: {cause}. {_build()}") from error


def _build() -> str:
    kind = f"for CUDA {torch.version.cuda}" if torch.version.cuda else "without CUDA"
    return f'This torch is built {kind}: see "GPUs" in docs/deploying.md.'


def avoid_native_jit() -> None:
    """Has torch use its built-in kernels, and not those that Triton compiles on first use.

    torch 2.14 sends a CUDA `bmm` of inner size 1, as in MAML's backward pass, to Triton, which
    fails without a C compiler and Python's headers. `TORCH_DISABLE_NATIVE_JIT` prevents that only
    if it is set before torch is imported. `torch.compile` is unaffected.
    """
    native = getattr(torch.backends, "python_native", None)  # Older releases have none.
    if native and "triton" in native.available_dsls:
        native.triton.disable()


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


avoid_native_jit()  # On import, since a library user's model may be on a GPU already.
