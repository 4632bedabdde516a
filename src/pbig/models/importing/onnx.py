"""Takes a generator in ONNX."""

from pathlib import Path

from pbig.errors import InvalidInputError
from pbig.models.folder import ONNX_GENERATOR
from pbig.models.importing.options import ALWAYS, Imported, Options, manifest_of
from pbig.models.importing.probing import probe
from pbig.models.manifest import OnnxArchitecture
from pbig.models.networks.onnx import Generator, size_of
from pbig.models.weights import Networks

OPTIONS = (*ALWAYS, "prior", "range", "noise_dim", "labels")
_MOST_BYTES = (2 << 30) - 1


def import_onnx(source: Path, scratch: Path, options: Options, origin: str) -> Imported:
    """Weights that were saved beside the file are moved into it."""
    import onnx

    options.allow_only("an ONNX generator", *OPTIONS)
    try:
        model = onnx.load(source, "protobuf")
    except Exception as error:
        raise InvalidInputError(f"{source} is cut short, or isn't ONNX: {error}") from error
    if model.ByteSize() > _MOST_BYTES:
        raise InvalidInputError(f"{source} is larger than the limit of 2 GB")
    (path := scratch / "whole.onnx").write_bytes(model.SerializeToString())
    generator = Generator(path, "-1,1")
    inputs = generator.inputs
    if len(inputs) not in (1, 2):
        raise InvalidInputError(f"it has {len(inputs)} inputs, and can have noise and a label")
    if sum(not isinstance(size, int) or size > 1 for size in inputs[0].shape[1:]) > 1:
        raise InvalidInputError(
            f"it takes {inputs[0].shape}, and not a vector of noise. Is it a discriminator?"
        )
    classes = size_of(inputs[1]) if len(inputs) == 2 else None
    attributes = options.attributes(classes if classes != 1 else None)
    if len(attributes) != len(inputs) - 1:
        raise InvalidInputError(
            "it takes no label" if attributes else "it takes a label: give --labels A,B,…"
        )
    range, fields = probe(generator.raw, size_of(inputs[0]), attributes, options)
    manifest = manifest_of(architecture=OnnxArchitecture(output_range=range), **fields)
    origin = f"{origin}, whose pictures are in {range}"
    return Imported(manifest, Networks(generator), origin, {ONNX_GENERATOR: path})
