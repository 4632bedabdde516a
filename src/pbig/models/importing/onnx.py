"""Takes a generator in ONNX, and tells its noise from its label and its other inputs."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from pbig.errors import InvalidInputError
from pbig.models.folder import ONNX_GENERATOR
from pbig.models.importing.onnx_files import read_whole
from pbig.models.importing.options import ALWAYS, Imported, Options, manifest_of, named_values
from pbig.models.importing.probing import probe
from pbig.models.manifest import OnnxArchitecture
from pbig.models.networks.onnx import Generator, open_session, size_of, type_of
from pbig.models.state_dicts import listed
from pbig.models.weights import Networks
from pbig.search.space import Attribute

OPTIONS = (*ALWAYS, "prior", "range", "noise_dim", "labels", "input")
_NOISE = re.compile(r"^z(_|$)|noise|latent", re.IGNORECASE)
_TRUTH = {"true": "1", "false": "0"}


def import_onnx(source: Path, scratch: Path, options: Options, origin: str) -> Imported:
    """Weights that were saved beside the file are moved into it."""
    options.allow_only("an ONNX generator", *OPTIONS)
    (path := scratch / ONNX_GENERATOR).write_bytes(read_whole(source))
    session = open_session(path)
    inputs = {input.name: input for input in session.get_inputs()}
    given = named_values(options.input, "--input")
    if unknown := given.keys() - inputs:
        raise InvalidInputError(f"it has no input {min(unknown)}, but has {listed(inputs, 20)}")
    fixed = {name: _values(inputs[name], text) for name, text in given.items()}
    free = [input for name, input in inputs.items() if name not in fixed]
    noise = _noise_among(free)
    attributes = _attributes([input for input in free if input is not noise], options)
    built = OnnxArchitecture(output_range="-1,1", noise_input=noise.name, fixed_inputs=fixed)
    range, fields = probe(Generator(session, built).raw, size_of(noise), attributes, options)
    built = built.model_copy(update={"output_range": range})
    settings = "".join(f", with {name}={text:.40}" for name, text in given.items())
    return Imported(
        manifest_of(architecture=built, **fields),
        Networks(Generator(session, built)),
        f"{origin}{settings}, whose pictures are in {range}",
        {ONNX_GENERATOR: path},
    )


def _noise_among(inputs: list[Any]) -> Any:
    """The first batch of vectors, unless another is named as noise."""
    floats = [input for input in inputs if "float" in type_of(input)]
    vectors = [
        input
        for input in floats
        if sum(not isinstance(size, int) or size > 1 for size in input.shape[1:]) == 1
    ]
    if vectors:
        return max(vectors, key=lambda input: bool(_NOISE.search(input.name)))
    if not floats:
        raise InvalidInputError("it has no free input of floats, to take the noise")
    shape = max((input.shape for input in floats), key=len)
    advice = ". Is it a discriminator?" if len(shape) == 4 else " such as [batch, 100]"
    raise InvalidInputError(f"it takes {shape}, and not a vector of noise{advice}")


def _attributes(inputs: list[Any], options: Options) -> tuple[Attribute, ...]:
    """A label is an integer, or a vector that `--labels` declares to be one-hot."""
    if not inputs:
        if options.labels:
            raise InvalidInputError("it takes no label")
        return ()
    possible = [i for i in inputs if "int" in type_of(i) or (len(i.shape) > 1 and size_of(i) != 1)]
    if len(inputs) == 1 and possible and options.labels:
        size = size_of(inputs[0])
        return options.attributes(size if size != 1 else None)
    kinds = ", ".join(f"{i.name} ({type_of(i)}, shape {i.shape})" for i in inputs[:20])
    advice = " ".join(f"--input {input.name}=VALUE" for input in inputs[:3])
    if possible:
        which = possible[0].name if len(possible) == 1 else "one of them"
        advice += f". Or if {which} is a label, give --labels A,B,… in place of its --input"
    elif options.labels:
        advice += ". A single float is never taken for a label, so leave out --labels"
    raise InvalidInputError(f"beside its noise it takes {kinds}. Fix each at a value: {advice}")


def _values(input: Any, text: str) -> tuple[int | float, ...]:
    """One value for every place of an input, or one picture's values with commas."""
    type, size = type_of(input), size_of(input)
    whole = "float" not in type
    try:
        words = [_TRUTH.get(word.strip().lower(), word) for word in text.strip("[]").split(",")]
        values = tuple(int(word) if whole else float(word) for word in words)
        with np.errstate(over="ignore"):
            valid = np.isfinite(np.array(values, type)).all()
    except (ValueError, TypeError, OverflowError):
        valid = False
    if not valid:
        raise InvalidInputError(
            f"--input {input.name} takes numbers of the type {type}, not {text!r:.80}"
        )
    everything = math.prod(n for n in input.shape if isinstance(n, int))
    if len(values) not in (1, size, everything):
        raise InvalidInputError(
            f"--input {input.name} has the shape {input.shape}, "
            f"and {len(values)} values don't fill it"
        )
    return values
