"""Reads an ONNX file together with the files that hold its weights."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from pbig.errors import InvalidInputError

_MOST_BYTES = (2 << 30) - 1


def is_onnx(name: str) -> bool:
    return name.lower().endswith(".onnx")


def data_files(path: Path) -> set[PurePosixPath]:
    """The files that a graph names, relative to its folder."""
    return {_location(tensor, path) for tensor in _stored_apart(_parse(path))}


def read_whole(path: Path) -> bytes:
    """The graph with all its weights inside.

    onnx's own loader refuses symbolic links, and the model hub's cache is made of them.
    """
    model, size = _parse(path), path.stat().st_size
    parts = []
    for tensor in _stored_apart(model):
        file, (offset, length) = _data_file(tensor, path), _extent(tensor, path)
        available = file.stat().st_size - offset
        if available < (length or 0):
            raise InvalidInputError(f"{file}, which holds the weights of {path.name}, is cut short")
        parts.append((tensor, file, offset, available if length is None else length))
    if size + sum(length for *_, length in parts) > _MOST_BYTES:
        raise InvalidInputError(f"{path} is larger than the limit of 2 GB")
    for tensor, file, offset, length in parts:
        with file.open("rb") as data:
            data.seek(offset)
            tensor.raw_data = data.read(length)
        tensor.ClearField("external_data")
        tensor.data_location = tensor.DEFAULT
    whole: bytes = model.SerializeToString()
    return whole


def _parse(path: Path) -> Any:
    import onnx

    try:
        model = onnx.load(path, "protobuf", load_external_data=False)
    except Exception as error:
        raise InvalidInputError(f"{path} is cut short, or isn't ONNX") from error
    if not model.graph.node:
        raise InvalidInputError(f"{path} is cut short, or isn't ONNX")
    return model


def _stored_apart(message: Any) -> Iterator[Any]:
    """The tensors whose data is external, in any subgraph, attribute or function."""
    if message.DESCRIPTOR.name == "TensorProto":
        if message.data_location == message.EXTERNAL:
            yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if hasattr(value, "DESCRIPTOR") else value:
                yield from _stored_apart(part)


def _entries(tensor: Any) -> dict[str, str]:
    return {entry.key: entry.value for entry in tensor.external_data}


def _location(tensor: Any, graph: Path) -> PurePosixPath:
    location = PurePosixPath(_entries(tensor).get("location", "").replace("\\", "/"))
    if location.is_absolute() or ".." in location.parts:
        raise InvalidInputError(f"{graph} keeps weights outside its folder, in {location}")
    return location


def _extent(tensor: Any, graph: Path) -> tuple[int, int | None]:
    offset, length = _entries(tensor).get("offset", "0"), _entries(tensor).get("length")
    if not (offset.isdecimal() and (length is None or length.isdecimal())):
        raise InvalidInputError(f"{graph} gives no valid place for the weights {tensor.name}")
    return int(offset), None if length is None else int(length)


def _data_file(tensor: Any, graph: Path) -> Path:
    """A link may lead out of the folder only if the graph is such a link too, as in a cache."""
    location = _location(tensor, graph)
    if not (file := graph.parent / location).is_file():
        raise InvalidInputError(f"{graph} keeps its weights in {location}, which isn't beside it")
    if not (graph.is_symlink() or file.resolve().is_relative_to(graph.parent.resolve())):
        raise InvalidInputError(f"{file} is a link that leads out of the folder of {graph.name}")
    return file
