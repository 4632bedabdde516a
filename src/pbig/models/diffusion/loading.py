"""Loads the pipeline that a model folder holds."""

import json
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from pbig.errors import InvalidInputError
from pbig.models.folder import PIPELINE

INDEX = "model_index.json"
_SEPARATOR = "--"  # A model folder is flat, so this stands for the slashes in a pipeline's paths.


def stored_name(path: str) -> str:
    return PIPELINE + path.replace("/", _SEPARATOR)


def require_diffusers() -> None:
    if not (find_spec("diffusers") and find_spec("transformers")):
        raise InvalidInputError("a diffusers pipeline needs pbig's extra: install pbig[diffusers]")


def components(index: dict[str, Any]) -> dict[str, str]:
    """The library of each component that `model_index.json` lists."""
    return {
        name: str(entry[0])
        for name, entry in index.items()
        if not name.startswith("_") and isinstance(entry, list) and len(entry) == 2 and entry[0]
    }


def foreign_code(index: dict[str, Any]) -> list[str]:
    """The modules that a pipeline names, and that are neither diffusers' nor transformers'."""
    import diffusers

    pipelines = {path.stem for path in Path(diffusers.__file__).parent.glob("pipelines/**/")}
    named = [*components(index).values()]
    if isinstance(own := index.get("_class_name"), list):
        return [str(own[0]), *(n for n in named if n not in ("diffusers", "transformers"))]
    return [name for name in named if name not in ("diffusers", "transformers", *pipelines)]


def load_pipeline(folder: Path, runs_code: bool, device: torch.device) -> Any:
    return load_files(folder.glob(f"{PIPELINE}*"), runs_code, device)


def load_files(
    files: Iterable[Path], runs_code: bool, device: torch.device, pickles: bool = False
) -> Any:
    """Takes files by their stored names. On a GPU, a text-to-image model runs in half precision."""
    require_diffusers()
    import diffusers
    import transformers

    for library in (diffusers, transformers):  # Their warnings quote people's prompts.
        library.logging.set_verbosity_error()
        library.logging.disable_progress_bar()
    with TemporaryDirectory() as scratch:
        for file in files:
            link = Path(scratch, *file.name.removeprefix(PIPELINE).split(_SEPARATOR, 1))
            if link.parent.name == "..":
                raise InvalidInputError(f"{file} is no part of a pipeline")
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(file.absolute())
        try:
            index = json.loads(Path(scratch, INDEX).read_bytes())
            if not runs_code and (foreign := foreign_code(index)):
                raise InvalidInputError(f"the pipeline names the Python module {foreign[0]!r}")
            pipeline = diffusers.DiffusionPipeline.from_pretrained(
                scratch,
                dtype=_precision(index, device),
                use_safetensors=None if pickles else True,
                trust_remote_code=runs_code,
                local_files_only=True,
            )
        except InvalidInputError:
            raise
        except Exception as error:  # diffusers raises a dozen kinds.
            reason = str(error).replace(scratch, "the pipeline")
            raise InvalidInputError(f"can't load the pipeline: {reason:.500}") from error
    return pipeline.to(device)


def _precision(index: dict[str, Any], device: torch.device) -> torch.dtype:
    """Transformers are trained in bfloat16, and overflow in float16."""
    parts = components(index)
    if device.type == "cpu" or "text_encoder" not in parts:
        return torch.float32
    return torch.float16 if "unet" in parts else torch.bfloat16
