"""From what `pbig models add` was given to a file or a model folder on this machine."""

import re
from pathlib import Path, PurePosixPath

from huggingface_hub import hf_hub_download, list_repo_files

from pbig.errors import InvalidInputError, UnavailableError
from pbig.models.folder import EMBEDDING, FILES, MANIFEST

_SUFFIXES = {".safetensors", ".pt", ".pth", ".bin", ".ckpt", ".tar", ".onnx", ".pt2", ".pkl", ".ts"}
_REPOSITORY = re.compile(r"(hf://)?(?P<name>\w[\w.-]*/[\w.-]+)(@(?P<revision>[\w./-]+))?")


def locate(source: str, file: str | None) -> Path:
    """A name such as `owner/model[@revision]` that is nothing here is a Hugging Face repository."""
    path = Path(source).expanduser()
    if path.is_file():
        if file:
            raise InvalidInputError("--file is for a folder or a repository")
        return path
    if path.is_dir():
        if (path / MANIFEST).exists() and not file:
            return path
        names = [found.relative_to(path).as_posix() for found in path.rglob("*") if found.is_file()]
        return path / _weights_among(names, file, source)
    found = _REPOSITORY.fullmatch(source)
    mistyped = not source.startswith("hf://") and (
        path.suffix.lower() in _SUFFIXES or path.parent.is_dir()
    )
    if not found or mistyped:
        raise InvalidInputError(
            f"{source} doesn't exist. A repository is written as hf://OWNER/NAME"
        )
    return _download(found["name"], found["revision"], file)


def _download(repository: str, revision: str | None, file: str | None) -> Path:
    """Downloads only the files that are needed."""
    try:
        names = list_repo_files(repository, revision=revision)
        whole = MANIFEST in names and not file
        wanted = (
            [n for n in (*FILES, EMBEDDING) if n in names]
            if whole
            else [_weights_among(names, file, repository)]
        )
        wanted += [n for n in names if n in (f"{wanted[0]}.data", f"{wanted[0]}_data")]
        first, *_ = [Path(hf_hub_download(repository, n, revision=revision)) for n in wanted]
    except InvalidInputError:
        raise
    except Exception as error:
        raise UnavailableError(
            f"can't download {repository} ({type(error).__name__}). A private one needs HF_TOKEN"
        ) from error
    return first.parent if whole else first


def _weights_among(names: list[str], file: str | None, source: str) -> str:
    weights = sorted(
        name
        for name in names
        if PurePosixPath(name).suffix.lower() in _SUFFIXES
        and not re.search(r"(^|/)(\.|__MACOSX)", name)
    )
    if file in names or (file is None and len(weights) == 1):
        return file or weights[0]
    if not weights:
        raise InvalidInputError(f"{source} has no {MANIFEST}, and no file of weights")
    raise InvalidInputError(
        f"give --file as the generator among {source}'s: {', '.join(weights[:20])}"
    )
