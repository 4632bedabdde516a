"""What `pbig models add` was given: a file, a folder or a repository on the model hub."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from huggingface_hub import hf_hub_download, list_repo_files

from pbig.errors import InvalidInputError, UnavailableError
from pbig.models.folder import CAPTIONS, EMBEDDING, FILES, MANIFEST, model_files
from pbig.models.importing.onnx_files import data_files, is_onnx

_SUFFIXES = {".safetensors", ".pt", ".pth", ".bin", ".ckpt", ".tar", ".onnx", ".pt2", ".pkl", ".ts"}
_REPOSITORY = re.compile(r"(hf://)?(?P<name>\w[\w.-]*/[\w.-]+)(@(?P<revision>[\w./-]+))?")


@dataclass(frozen=True)
class Source:
    """The files of a folder or a repository. Only those that are fetched are downloaded."""

    title: str
    names: list[str]
    fetch: Callable[[str], Path]  # From one of the names to a file on this machine.

    def model_folder(self) -> Path:
        for name in model_files(self.names, (*FILES, EMBEDDING, CAPTIONS)):
            self.fetch(name)
        return self.fetch(MANIFEST).parent

    def weights(self, file: str | None) -> Path:
        """The one file of weights, or the one that was named."""
        names, graphs = self.names, [name for name in _weights(self.names) if is_onnx(name)]
        if file is None and len(graphs) == 1:  # Its data may be named like a checkpoint.
            data = self._data_of(graphs[0])
            names = [name for name in names if name not in data]
        name = _weights_among(names, file, self.title)
        for data_name in self._data_of(name) if is_onnx(name) else ():
            self.fetch(data_name)
        return self.fetch(name)

    def _data_of(self, graph: str) -> set[str]:
        """The files that hold an ONNX graph's weights."""
        folder = PurePosixPath(graph).parent
        return {str(folder / name) for name in data_files(self.fetch(graph))} & set(self.names)


def locate(source: str, file: str | None) -> Path | Source:
    """A name such as `owner/model[@revision]` that is nothing here is a Hugging Face repository."""
    path = Path(source).expanduser()
    if path.is_file():
        if file:
            raise InvalidInputError("--file is for a folder or a repository")
        return path
    if path.is_dir():
        names = [found.relative_to(path).as_posix() for found in path.rglob("*") if found.is_file()]
        return Source(source, names, path.joinpath)
    found = _REPOSITORY.fullmatch(source)
    mistyped = not source.startswith("hf://") and (
        path.suffix.lower() in _SUFFIXES or path.parent.is_dir()
    )
    if not found or mistyped:
        raise InvalidInputError(
            f"{source} doesn't exist. A repository is written as hf://OWNER/NAME"
        )
    repository, revision = found["name"], found["revision"]

    def download(name: str) -> Path:
        with _downloading(repository):
            return Path(hf_hub_download(repository, name, revision=revision))

    with _downloading(repository):
        return Source(repository, list_repo_files(repository, revision=revision), download)


@contextmanager
def _downloading(repository: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise UnavailableError(
            f"can't download {repository} ({type(error).__name__}). A private one needs HF_TOKEN"
        ) from error


def _weights(names: list[str]) -> list[str]:
    return sorted(
        name
        for name in names
        if PurePosixPath(name).suffix.lower() in _SUFFIXES
        and not re.search(r"(^|/)(\.|__MACOSX)", name)
    )


def _weights_among(names: list[str], file: str | None, source: str) -> str:
    weights = _weights(names)
    if file in names or (file is None and len(weights) == 1):
        return file or weights[0]
    if not weights:
        raise InvalidInputError(f"{source} has no {MANIFEST}, and no file of weights")
    raise InvalidInputError(
        f"give --file as the generator among {source}'s: {', '.join(weights[:20])}"
    )
