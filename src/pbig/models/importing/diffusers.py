"""Imports a diffusers pipeline from a folder or the hub: only the files that it runs on."""

import json
import re
from pathlib import Path, PurePosixPath

from pbig.errors import InvalidInputError
from pbig.models.diffusion.loading import (
    INDEX,
    components,
    foreign_code,
    load_files,
    require_diffusers,
    stored_name,
)
from pbig.models.diffusion.pipeline_model import PipelineModel
from pbig.models.importing.options import Imported, Options
from pbig.models.importing.sources import Source
from pbig.models.memory.plan import Limits, MemorySettings, placed
from pbig.models.weights import Networks
from pbig.runtime.compute import best_device
from pbig.runtime.settings import load_settings

_SETTINGS = {".json", ".txt", ".model", ".jinja"}
# Such as `model.safetensors`, `model.fp16-00001-of-00002.bin` or `model.bin.index.fp16.json`.
_WEIGHTS = re.compile(
    r"(?P<stem>\w+)(?P<shard>-\d+-of-\d+)?(\.(?P<variant>\w+))??(?P<later>-\d+-of-\d+)?"
    r"\.(?P<format>safetensors|bin)(?P<index>\.index(\.(?P<indexed>\w+))?\.json)?"
)
_VARIANTS = ("fp16", "bf16", None)  # Half the size to download, hash and store.


def pipeline_files(source: Source, options: Options) -> tuple[dict[str, str], list[str], set[str]]:
    """The files to take by their new paths, the modules of its own, and its pickled components."""
    names, fetch = source.names, source.fetch
    options.allow_only("a diffusers pipeline", "steps", "guidance", "size", "description", "credit")
    require_diffusers()
    try:
        index = dict(json.loads(fetch(INDEX).read_bytes()))
    except (ValueError, TypeError) as error:
        raise InvalidInputError(f"{INDEX} is no JSON object: {error}") from error
    code, chosen = foreign_code(index), {INDEX: INDEX}
    for component in components(index):
        chosen |= _files_of(component, names)
    pickled = {path.partition("/")[0] for path in chosen if path.endswith(".bin")}
    if code and not options.trust:
        raise InvalidInputError(
            f"the pipeline names the Python module {code[0]!r}, which would run here and in the "
            "services: if you trust its maker, give --trust"
        )
    if pickled and not options.trust:
        raise InvalidInputError(
            f"the pipeline's {min(pickled)} has only pickled weights, and loading those can run "
            "code: if you trust its maker, give --trust"
        )
    chosen |= {
        name: name for name in names if name.endswith(".py") and PurePosixPath(name).stem in code
    }
    return chosen, code, pickled


def import_pipeline(source: Source, scratch: Path, options: Options) -> Imported:
    chosen, code, pickled = pipeline_files(source, options)
    (staged := scratch / "pipeline").mkdir()
    for path, name in chosen.items():
        (staged / stored_name(path)).symlink_to(source.fetch(name).resolve())
    limits, size = Limits.serving(), sum(file.stat().st_size for file in staged.iterdir())
    # In half precision, weights take at least half of their files.
    limits.require(placed(size // 2, "cuda") if limits.gpu else placed(size), "for its weights")
    device = best_device(load_settings(MemorySettings).device)
    pipeline = load_files(staged.iterdir(), bool(code), device, pickles=bool(pickled))
    for component in pickled:  # No service ever sees a pickle.
        for file in staged.glob(stored_name(f"{component}/*.bin*")):
            file.unlink()
        getattr(pipeline, component).save_pretrained(saved := scratch / component)
        for file in saved.glob("*.safetensors*"):
            file.rename(staged / stored_name(f"{component}/{file.name}"))
    model = PipelineModel(pipeline, options.steps, options.guidance, options.size)
    manifest = model.manifest
    architecture = manifest.architecture.model_copy(update={"runs_code": bool(code)})
    return Imported(
        manifest.model_copy(update={"architecture": architecture}),
        Networks(model.sampler),
        f"A {type(pipeline).__name__}",
        {file.name: file for file in staged.iterdir()},
    )


def _files_of(component: str, names: list[str]) -> dict[str, str]:
    """A component's settings and one set of its weights, by the paths that they are to have."""
    if not component.isidentifier():
        raise InvalidInputError(f"{INDEX} names the component {component!r:.80}")
    paths = [p for p in map(PurePosixPath, names) if not p.name.startswith(".")]
    own = {path.name: str(path) for path in paths if str(path.parent) == component}
    if not own:  # The earliest pipelines have one network and a scheduler, and no folders.
        wanted = ("scheduler_",) if component == "scheduler" else ("config", "diffusion_pytorch")
        own = {name: name for name in names if name.startswith(wanted) and "/" not in name}
    if not own:
        raise InvalidInputError(f"{INDEX} names a {component}, but there are no files of one")
    weights = {name: found for name in own if (found := _WEIGHTS.fullmatch(name))}
    kept = {name: name for name in own.keys() - weights if PurePosixPath(name).suffix in _SETTINGS}

    def rank(found: re.Match[str]) -> tuple[bool, int, str]:
        variant = found["variant"] or found["indexed"]
        place = _VARIANTS.index(variant) if variant in _VARIANTS else len(_VARIANTS)
        return found["format"] == "bin", place, variant or ""

    best = min(map(rank, weights.values()), default=None)
    for name, found in weights.items():
        if rank(found) == best:  # An index names its shards, so those keep their names.
            plain = f"{found['stem']}.{found['format']}{'.index.json' if found['index'] else ''}"
            kept[name if found["shard"] or found["later"] else plain] = name
    return {f"{component}/{ours}": own[theirs] for ours, theirs in kept.items()}
