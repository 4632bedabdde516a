"""Measures a model's footprint without running out of memory.

Our own networks run on the meta device, where tensors have sizes and no values. Any other network
runs for real, and is stopped when it passes the room that it was given.
"""

import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import torch
from torch import nn

from pbig.errors import InvalidInputError, PbigError
from pbig.models.diffusion.sampler import Sampler
from pbig.models.folder import ModelFolder, read_folder, versioned_files
from pbig.models.memory.footprint import Footprint, is_opaque
from pbig.models.memory.meters import SAMPLE_SECONDS, Work, process_peak, real_peak, tensor_peak
from pbig.models.memory.plan import TooLargeError
from pbig.models.memory.shortage import ShortageError, is_shortage, within_memory
from pbig.models.outputs import running
from pbig.models.runner import to_bytes
from pbig.models.weights import Networks, build, read_networks
from pbig.runtime.memory import amount, private_bytes

_META = torch.device("meta")
_REFUSED, _TOO_LARGE = 3, 4  # The exit codes of `measure_apart`'s child.
_OVERSHOOT = 0.8  # A count stops work only after an operator, so it gets this share of the room.


def count(folder: ModelFolder) -> Footprint:
    """For our own networks. It reads no weights."""
    with _META:
        networks = build(folder.manifest, folder.path)
    if not folder.has_discriminator:
        networks.discriminator = None
    for network in networks.by_file().values():
        network.to(_META).eval().requires_grad_(False)
    weights = weights_of(folder, networks)
    # Loading builds the networks, and then copies the files' tensors into them.
    return _footprint(folder, networks, _META, tensor_peak, weights, 2 * weights)


def try_out(folder: ModelFolder, device: torch.device, room: int) -> tuple[Footprint, Networks]:
    """Loads and runs a model in this process, with `room` more bytes of main memory."""
    if device.type == "cpu" and sum(f.stat().st_size for f in versioned_files(folder.path)) > room:
        raise _too_large(room)
    loaded: list[Networks] = []
    loading = process_peak(lambda: loaded.append(read_networks(folder, device)))
    weights = weights_of(folder, networks := loaded[0])
    peak = partial(real_peak, device=device, room=int(_OVERSHOOT * (room - weights)))
    try:
        with running():
            return _footprint(folder, networks, device, peak, weights, loading), networks
    except RuntimeError as error:
        if not is_shortage(error):
            raise
        gpu = torch.cuda.mem_get_info(device)[1] if device.type == "cuda" else 0
        raise _too_large(gpu or room) from None


def measure_apart(folder: ModelFolder, device: torch.device, room: int) -> Footprint:
    """Tries a model out in a child process, which is killed if it takes more than `room` bytes."""
    with TemporaryDirectory() as scratch:
        arguments = (folder.path, folder.version, device, room, result := Path(scratch, "result"))
        command = [sys.executable, "-P", "-m", __name__, *map(str, arguments)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
            while child.poll() is None:
                with suppress(subprocess.TimeoutExpired, psutil.NoSuchProcess):
                    if private_bytes(psutil.Process(child.pid)) > room:
                        child.kill()
                        raise _too_large(room)
                    child.wait(SAMPLE_SECONDS)
        if child.returncode == 0:
            return Footprint.model_validate_json(result.read_bytes())
        if child.returncode == _TOO_LARGE:
            raise TooLargeError(result.read_text())
        if child.returncode == _REFUSED:
            raise InvalidInputError(result.read_text())
        raise InvalidInputError(f"running it ended a process, with code {child.returncode}")


def measure(folder: ModelFolder, device: torch.device, room: int) -> Footprint:
    """Nothing that the model does can end this process."""
    return measure_apart(folder, device, room) if is_opaque(folder) else count(folder)


def weights_of(folder: ModelFolder, networks: Networks) -> int:
    apart = networks.generator.nbytes if isinstance(networks.generator, Sampler) else 0
    apart += sum(file.stat().st_size for file in folder.path.glob("*.onnx"))
    return apart + sum(map(_nbytes, networks.by_file().values()))


def _nbytes(network: nn.Module | None) -> int:
    return 0 if network is None else sum(t.nbytes for t in network.state_dict().values())


def _footprint(
    folder: ModelFolder,
    networks: Networks,
    device: torch.device,
    peak: Callable[[Work], int],
    weights: int,
    loading: int,
) -> Footprint:
    space, kind = folder.space, folder.manifest.architecture.kind
    latent = space.sample(1, np.random.default_rng(0))
    noise = torch.tensor(latent[:, : space.width]).to(device)
    labels = torch.from_numpy(space.labels(latent)).to(device)

    @torch.no_grad()
    def picture() -> None:
        for _ in range(2 if kind == "onnx" else 1):  # Its second run allocates in another way.
            to_bytes(networks.generator(noise, labels))

    @torch.enable_grad()
    def gradient(judge: nn.Module | None) -> None:
        images = networks.generator(point := noise.clone().requires_grad_(), labels)
        code = noise[:, space.width - space.code_dim :]
        torch.autograd.grad((images if judge is None else judge(images, labels, code)).sum(), point)

    drawing, descent, judging = max(peak(picture), 1), None, None
    if kind not in ("onnx", "diffusers"):
        with suppress(RuntimeError):  # It is out of memory, or its network gives no gradient.
            descent = max(peak(partial(gradient, None)), drawing)
    if networks.discriminator is not None:
        with suppress(ShortageError):
            judged = partial(peak, partial(gradient, networks.discriminator))
            judging = max(within_memory(judged), drawing)
    return Footprint(
        version=folder.version,
        weights=weights - _nbytes(networks.discriminator),
        discriminator=_nbytes(networks.discriminator),
        loading=loading,
        picture=drawing,
        descent=descent,
        gradient=judging,
    )


def _too_large(room: int) -> TooLargeError:
    return TooLargeError(
        f"it needs more memory to draw a picture than the {amount(room)} that there is room for"
    )


def _as_child(path: str, version: str, device: str, room: str, result: str) -> int:
    try:
        folder = read_folder(Path(path), version)
        footprint, _ = try_out(folder, torch.device(device), int(room) - private_bytes())
    except PbigError as error:
        Path(result).write_text(str(error))
        return _TOO_LARGE if isinstance(error, TooLargeError) else _REFUSED
    Path(result).write_bytes(footprint.dump())
    return 0


if __name__ == "__main__":
    sys.exit(_as_child(*sys.argv[1:]))
