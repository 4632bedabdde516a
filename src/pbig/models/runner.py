"""Runs a generator for pixels: plainly on a CPU, and on a GPU as replayed half-precision graphs."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from pbig.models.images import Pixels
from pbig.models.memory.footprint import LARGEST_BATCH
from pbig.models.memory.shortage import Halving
from pbig.runtime import gpu

Generator = Callable[[Tensor, Tensor], Tensor]


def to_levels(values: Tensor) -> Tensor:
    """Values in [-1, 1] as bytes. A CPU converts faster by way of short integers."""
    return (127.5 * values.float()).add_(127.5).round_().clamp_(0, 255).short().byte()


def to_bytes(images: Tensor) -> Tensor:
    """Images [n, 1 or 3, height, width] in [-1, 1] as bytes [n, height, width, 3]."""
    return to_levels(images).expand(-1, 3, -1, -1).permute(0, 2, 3, 1).contiguous()


def to_pixels(images: Tensor) -> Pixels:
    return to_bytes(images).cpu().numpy()


def to_images(pixels: np.ndarray) -> Tensor:
    """Pictures [n, side, side, 3] as [n, 3, side, side] in [-1, 1]."""
    return torch.tensor(pixels).permute(0, 3, 1, 2) / 127.5 - 1


class Runner:
    """Runs a generator in batches, which it halves after running out of memory.

    With `buckets`, the default on CUDA, a batch is padded to a power of two, and only one thread
    may call at a time. The graphs of all sizes share their memory, so draw the largest first.
    """

    def __init__(
        self,
        generator: Generator,
        device: torch.device,
        buckets: bool | None = None,
        limit: int = LARGEST_BATCH,
    ) -> None:
        self._generator, self._device, self.batches = generator, device, Halving(limit)
        self._bucketed = device.type == "cuda" if buckets is None else buckets
        self._buckets: dict[int, _Bucket] = {}
        self._pool: _Pool | None = None

    @torch.inference_mode()
    def __call__(self, noise: Tensor, labels: Tensor) -> Pixels:
        """Takes noise and labels on the CPU."""
        parts = self.batches(
            len(noise), lambda rows: self._run(noise[rows], labels[rows]), self._drop_graphs
        )
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _run(self, noise: Tensor, labels: Tensor) -> Pixels:
        if not self._bucketed:
            images = self._generator(noise.to(self._device), labels.to(self._device))
            return to_bytes(images).cpu().numpy()
        size = 1 << (len(noise) - 1).bit_length()
        if size not in self._buckets:
            self._buckets[size] = _Bucket(self._generator, self._device, size, noise, labels)
        bucket = self._buckets[size]
        if self._device.type == "cuda" and not bucket.graph:
            self._pool = self._pool or _Pool(self._device)
            # While another thread works, the same kernels are launched one by one.
            with gpu.alone() as alone:
                if alone:
                    bucket.capture(self._pool)
        return bucket(noise, labels)

    def _drop_graphs(self) -> None:
        self._buckets, self._pool = {}, None


class _Pool:
    """Graphs share memory only if they are recorded into one pool, and on one stream."""

    def __init__(self, device: torch.device) -> None:
        self.handle, self.stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream(device)


class _Bucket:
    """One batch size, with buffers that stay in place, as a CUDA graph needs."""

    def __init__(
        self, generator: Generator, device: torch.device, size: int, noise: Tensor, labels: Tensor
    ) -> None:
        self._generator, self._device, self._cuda = generator, device, device.type == "cuda"
        self._staged = [self._pinned((size, x.shape[1]), x.dtype) for x in (noise, labels)]
        self._inputs = [staged.to(device, copy=True) for staged in self._staged]
        self.graph: torch.cuda.CUDAGraph | None = None
        self._fetched: Tensor | None = None

    def __call__(self, noise: Tensor, labels: Tensor) -> Pixels:
        count = len(noise)
        for values, staged, placed in zip((noise, labels), self._staged, self._inputs, strict=True):
            staged[:count] = values
            placed.copy_(staged, non_blocking=True)
        if self.graph:
            with torch.cuda.device(self._device):
                self.graph.replay()
        else:
            self._output = self._draw()
        if self._fetched is None:
            self._fetched = self._pinned(self._output.shape, torch.uint8)
        # A blocking copy, so the pixels have arrived when it returns.
        return self._fetched[:count].copy_(self._output[:count]).numpy().copy()

    def _draw(self) -> Tensor:
        with torch.autocast("cuda", torch.float16, enabled=self._cuda, cache_enabled=False):
            return to_bytes(self._generator(*self._inputs))

    def capture(self, pool: _Pool) -> None:
        with torch.cuda.device(self._device):
            # cuDNN picks its kernels in the first runs, which a graph mustn't record.
            side = pool.stream
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                for _ in range(3):
                    self._draw()
            torch.cuda.current_stream().wait_stream(side)
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, pool.handle, side, capture_error_mode="thread_local"):
                self._output = self._draw()
        self.graph = graph

    def _pinned(self, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
        return torch.zeros(shape, dtype=dtype, device="cpu", pin_memory=self._cuda)
