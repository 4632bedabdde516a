"""Previews: JPEG files, drawn in 8-bit integers if the model's pictures are shown to bear that."""

from collections.abc import Callable
from functools import partial

import numpy as np
import simplejpeg  # type: ignore[import-untyped]
import structlog
import torch
from torch import Tensor, nn

from pbig.models.images import Pixels
from pbig.models.networks import dcgan, modulated
from pbig.models.networks.quantized.dcgan import quantized
from pbig.models.runner import to_pixels

Drawing = Callable[[Tensor, Tensor], Pixels]

_CALIBRATING, _CHECKING = 24, 8
SAMPLES = _CALIBRATING + _CHECKING
_UNSEEN = 1  # In levels. An error this small passes, however well a picture compresses.


def encode_jpeg(pixels: Pixels) -> bytes:
    """Colour keeps its full resolution, or eyes and thin coloured lines would fade."""
    file: bytes = simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), 92, colorsubsampling="444")
    return file


@torch.inference_mode()
def checked_drawing(name: str, exact: nn.Module, noise: Tensor, labels: Tensor) -> Drawing | None:
    """None if it would change any sample's picture more than JPEG does.

    It takes `SAMPLES` rows of noise and labels, and draws them one at a time.
    """
    log = structlog.get_logger().bind(model=name)
    samples = list(zip(noise.split(1), labels.split(1), strict=True))
    try:
        draw = _quantized(exact, samples[:_CALIBRATING])
        shares = [_share(draw(*s)[0], to_pixels(exact(*s))[0]) for s in samples[_CALIBRATING:]]
    except Exception:  # Neither runtime promises to keep its kernels, or has one base for errors.
        log.warning("previews are drawn exactly, since drawing in integers fails", exc_info=True)
        return None
    passed = max(shares) <= 1
    log.info("previews checked", integers=passed, error_over_jpegs=round(max(shares), 2))
    return draw if passed else None


def pixel_error(drawn: Pixels, exact: Pixels) -> float:
    """The root mean square, in levels of 255."""
    return float(np.sqrt(np.square(np.subtract(drawn, exact, dtype=np.float32)).mean()))


def _quantized(exact: nn.Module, samples: list[tuple[Tensor, Tensor]]) -> Drawing:
    if isinstance(exact, modulated.Generator):
        from pbig.models.networks.quantized.modulated import QuantizedGenerator  # It needs onnx.

        return QuantizedGenerator(exact, samples)
    assert isinstance(exact, dcgan.Generator)
    return partial(_draw, quantized(exact))


def _draw(generator: nn.Module, noise: Tensor, labels: Tensor) -> Pixels:
    return to_pixels(generator(noise, labels))


def _share(drawn: Pixels, exact: Pixels) -> float:
    """A picture's error, as a share of what JPEG makes of the exact one."""
    compressed = simplejpeg.decode_jpeg(encode_jpeg(exact))
    return pixel_error(drawn, exact) / max(pixel_error(compressed, exact), _UNSEEN)
