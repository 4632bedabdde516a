"""Starting on a GPU that torch can count and can't use, and on one that has no compiler near it."""

import warnings

import pytest
import torch

from pbig.errors import PbigError
from pbig.runtime import compute
from pbig.runtime.compute import CPU, best_device

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def counted(monkeypatch):
    """One GPU is counted, as NVML does whatever the driver's age."""

    def forget():
        compute._first_gpu_or_cpu.cache_clear()
        compute._require_working.cache_clear()

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    forget()
    yield
    forget()


@pytest.fixture
def kernels(counted, monkeypatch):
    """What each next kernel raises. Once the list is empty, kernels succeed."""
    errors = []

    def ones(*_, device):
        if errors:
            raise errors.pop()
        return torch.zeros(1)

    monkeypatch.setattr(torch, "ones", ones)
    return errors


@pytest.mark.skipif(torch.cuda.is_available() or not torch.version.cuda, reason="needs no driver")
def test_a_driver_that_torch_cannot_use_is_found(counted):
    with pytest.raises(PbigError, match=rf"run on cuda: .*driver.*CUDA {torch.version.cuda}"):
        best_device("cuda")
    with pytest.warns(UserWarning, match="Using the CPU, since .*driver"):
        assert best_device() == CPU


def test_a_card_that_is_too_old_is_passed_over_with_one_warning(kernels):
    kernels += [RuntimeError(f"{NO_KERNEL}\nFor debugging consider")] * 2
    with warnings.catch_warnings(record=True, action="always") as warned:
        assert best_device() == best_device() == CPU
    (warning,) = warned
    assert f"{NO_KERNEL}. This torch is built" in str(warning.message)


def test_a_named_gpu_is_refused_only_while_it_fails(kernels):
    kernels.append(torch.OutOfMemoryError("CUDA out of memory."))
    with pytest.raises(PbigError, match="out of memory"):
        best_device("cuda:0")
    assert best_device("cuda:0") == best_device() == torch.device("cuda", 0)


def test_no_cuda_product_is_sent_to_a_compiler():
    def is_routed():
        table = torch._C._dispatch_dump("aten::bmm").splitlines()
        return any(line.startswith("CUDA:") and "_native" in line for line in table)

    assert not is_routed()
    native = getattr(torch.backends, "python_native", None)
    if not (native and "bmm" in native.get_dsl_operations("triton")):
        pytest.skip("this torch compiles no kernels of its own")
    native.triton.enable()
    try:
        assert is_routed()
    finally:
        compute.avoid_native_jit()
    assert not is_routed()
