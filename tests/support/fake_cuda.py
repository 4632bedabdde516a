"""A fake GPU, whose tensors follow CUDA's rules about devices and are computed by the CPU.

torch's own FakeTensorMode keeps no values, so it stops at the first `item`, mask or `numpy`, and
with no driver it can't run a backward pass. These fake tensors wrap real ones. Python code sees
them on `CUDA`. torch's C++ sees them on `cpu:1`, so it never calls CUDA, and any build will do.

It holds for one thread. It says nothing of real kernels, streams or memory, and half precision
follows the CPU's rules for autocast.
"""

from contextlib import contextmanager, nullcontext
from unittest.mock import MagicMock

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils import _device as default_device
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

CUDA = torch.device("cuda", 63)  # Caches that go by device must not take it for a real one.
_INNER, _CPU, _aten = torch.device("cpu", 1), torch.device("cpu"), torch.ops.aten
_FROM_DATA = (torch.tensor, torch.as_tensor, Tensor.new_tensor)
_INDEXING = (_aten.index, _aten.index_put, _aten.index_put_, _aten._index_put_impl_)


class WrongDeviceError(BaseException):
    """No `Exception`, so that no handler in the code under test can hide it."""


class FakeTensor(Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        fake = Tensor._make_wrapper_subclass(
            cls, values.shape, values.stride(), dtype=values.dtype, device=_INNER
        )
        fake.held = values
        return fake

    @classmethod
    def __torch_dispatch__(cls, operation, *_):
        raise WrongDeviceError(f"{operation} ran outside the fake GPU's thread or block")


class FakeGraph:
    """Like a CUDA graph, it repeats the recorded kernels on the same memory, and runs no Python."""

    def __init__(self):
        self.kernels = []

    def replay(self):
        for operation, args, kwargs, outputs in self.kernels:
            again = operation(*args, **kwargs)
            for old, new in zip(tree_leaves(outputs), tree_leaves(again), strict=True):
                if old is not new and not operation.is_view:
                    old.copy_(new)


class _Python(TorchFunctionMode):
    """Translates between the device that Python names and the one that C++ sees."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, fake = kwargs or {}, bool(args) and isinstance(args[0], FakeTensor)
        if fake and func.__name__ == "__get__":
            claims = {"device": CUDA, "is_cuda": True, "is_cpu": False}
            if (name := getattr(func.__self__, "__name__", None)) in claims:
                return claims[name]
        if fake and func in (Tensor.numpy, Tensor.__array__, Tensor.tolist):
            if func is not Tensor.tolist and not kwargs.get("force"):
                raise WrongDeviceError("NumPy can't read a tensor on the GPU")
            return func(args[0].detach().cpu())
        if fake and func in (Tensor.untyped_storage, Tensor.data_ptr):
            return func(args[0].held)
        if func is Tensor.cuda:
            return args[0].to(_INNER)
        if func in (Tensor.to, torch._C._nn._parse_to):
            args = [_translated(argument) for argument in args]
        if kwargs.get("device") is not None:
            kwargs["device"] = _translated(kwargs["device"])
        elif func in default_device._device_constructors() and default_device.CURRENT_DEVICE:
            kwargs["device"] = _translated(default_device.CURRENT_DEVICE)
        if func in _FROM_DATA and kwargs.get("device", _INNER if fake else None) == _INNER:
            if func is torch.as_tensor and isinstance(args[0], Tensor):
                return args[0].to(_INNER, kwargs.get("dtype"))
            # These make and move their tensor where no dispatch mode sees it.
            learned = kwargs.pop("requires_grad", False)
            return func(*args, **kwargs | {"device": _CPU}).to(_INNER).requires_grad_(learned)
        if kwargs.get("pin_memory"):
            kwargs["pin_memory"] = False
        return func(*args, **kwargs)


def _translated(device):
    is_cuda = isinstance(device, str | torch.device) and str(device).startswith("cuda")
    return _INNER if is_cuda else device


class FakeGpu(TorchDispatchMode):
    """Checks each operation's devices, and runs it on the values that its tensors hold."""

    def __init__(self):
        super().__init__()
        self.kernels, self._graph = 0, None

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if (
            FakeTensor not in types
            and kwargs.get("device") != _INNER
            and _INNER not in _devices(args)
        ):
            return operation(*args, **kwargs)
        if operation.has_kernel_for_dispatch_key("CompositeImplicitAutograd"):
            with self:  # In inference mode it arrives whole, as `to` and `reshape` do.
                return operation._op_dk(
                    torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs
                )
        _require_one_device(operation, args, kwargs)
        self.kernels += 1
        lands_here = (kwargs.get("device") or _INNER) == _INNER
        given = {id(getattr(x, "held", x)): x for x in _tensors(args, kwargs)}
        values, options = tree_map_only(FakeTensor, lambda fake: fake.held, (args, kwargs))
        if "device" in options:
            options["device"] = _CPU
        outputs = operation(*values, **options)
        if self._graph:
            _require_recordable(operation, args, lands_here)
            self._graph.kernels.append((operation, values, options, outputs))

        def placed(output):
            if id(output) in given and not operation.is_view:
                return _reshaped(given[id(output)])
            if not lands_here:
                return output
            with (
                torch.inference_mode(args[0].is_inference()) if operation.is_view else nullcontext()
            ):
                return FakeTensor(output)

        return tree_map_only(Tensor, placed, outputs)

    @contextmanager
    def recording(self, graph, *_, **__):
        self._graph = graph
        try:
            yield
        finally:
            self._graph = None


def _devices(args):
    return [argument for argument in args if isinstance(argument, torch.device)]


def _tensors(*trees):
    return [leaf for leaf in tree_leaves(trees) if isinstance(leaf, Tensor)]


def _reshaped(tensor):
    """A wrapper follows its values through `squeeze_`, `resize_` and `out=`."""
    held = getattr(tensor, "held", tensor)
    if (tensor.shape, tensor.stride()) != (held.shape, held.stride()):
        with torch._C._DisableTorchDispatch(), torch.no_grad():
            tensor.data = FakeTensor(held)
    return tensor


def _require_one_device(operation, args, kwargs):
    """CUDA takes from the CPU only a copy's source, indices, and single numbers that it reads."""
    if (generator := kwargs.get("generator")) is not None:
        raise WrongDeviceError(f"{operation} got a random generator on {generator.device}")
    if operation.overloadpacket in (_aten.copy_, _aten._to_copy):
        return
    if operation.overloadpacket in _INDEXING and isinstance(args[0], FakeTensor):
        args = (args[0], *args[2:])
    written = args[0] if operation.overloadpacket.__name__.endswith("_") else None
    for tensor in _tensors(args, kwargs):
        if not isinstance(tensor, FakeTensor) and (tensor.ndim or tensor is written):
            raise WrongDeviceError(f"{operation} got a tensor {list(tensor.shape)} on the CPU")


def _require_recordable(operation, args, lands_here):
    """A graph can't wait for the GPU's results, nor copy from or to the CPU."""
    waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & {*operation.tags}
    if operation.overloadpacket is _aten.index:
        waits = any(index.dtype == torch.bool for index in _tensors(args[1]))
    crosses = any(x.ndim and not isinstance(x, FakeTensor) for x in _tensors(args))
    if waits or crosses or not lands_here:
        raise WrongDeviceError(f"{operation} involves the CPU, so a CUDA graph can't record it")


class _Autocast(torch.autocast):
    def __init__(self, device_type, *args, **kwargs):
        super().__init__("cpu", *args, **kwargs)


@contextmanager
def fake_gpu():
    gpu = FakeGpu()
    with pytest.MonkeyPatch.context() as patch, _Python(), gpu:
        for name in ("device", "stream"):
            patch.setattr(torch.cuda, name, nullcontext)
        for name in ("Stream", "current_stream", "graph_pool_handle", "synchronize"):
            patch.setattr(torch.cuda, name, MagicMock())
        patch.setattr(torch.cuda, "CUDAGraph", FakeGraph)
        patch.setattr(torch.cuda, "graph", gpu.recording)
        patch.setattr(torch, "autocast", _Autocast)
        # `Module.to` would otherwise give a parameter new data, and leave it a plain tensor.
        patch.setattr(torch.__future__, "_swap_module_params_on_conversion", True)
        yield gpu
