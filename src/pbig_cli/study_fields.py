"""A study's fields as the API takes them, from its file and from `--set`."""

from copy import deepcopy
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from pbig.errors import InvalidInputError
from pbig_cli.server import Server

if TYPE_CHECKING:
    from pbig.studies.file import StudyFile
    from pbig.studies.spec import StudySpec

Fields = dict[str, Any]


def fields_of(written: "StudyFile", server: Server, store: bool) -> Fields:
    """With its pictures' ids in place of their paths. Without `store`, the server keeps none."""
    fields = written.spec.model_dump(mode="json")
    if names := written.spec.pictures:
        model = quote(_largest_model(written.spec, server), safe="")
        address = f"/v1/models/{model}/targets?store={str(store).lower()}"
        fields["pictures"] = [
            _upload(server, address, written.folder / name.replace("\\", "/"), f"pictures.{i}")
            for i, name in enumerate(names)
        ]
    return fields


def with_settings(fields: Fields, settings: list[str]) -> Fields:
    """Applies each `arms.0.choices=4`. Values stay text, as in a file. Lists take commas."""
    fields = deepcopy(fields)
    for setting in settings:
        field, equals, value = setting.partition("=")
        if not equals:
            raise InvalidInputError(f"--set takes FIELD=VALUE, not {setting!r:.80}")
        *parents, name = field.strip().split(".")
        holder: Any = fields
        try:
            for parent in parents:
                holder = holder[int(parent) if isinstance(holder, list) else parent]
            if not value:
                del holder[name]
            elif isinstance(holder.get(name), list):
                holder[name] = value.split(",")
            else:
                holder[name] = value
        except (AttributeError, LookupError, TypeError, ValueError):
            raise InvalidInputError(f"--set {field}: this study has no such field") from None
    return fields


def undone_by(fields: Fields, study: Fields) -> list[str]:
    """The fields that would go back to what an edit replaced, as with an outdated file."""
    given = {outcome: code for outcome, code in fields.get("codes", {}).items() if code}
    wanted, present = fields | {"codes": study["codes"] | given}, study["spec"].copy()
    present["codes"] = study["codes"]
    undone = {
        field: f"{field} (version {version['version']})"
        for version in study["versions"]
        for field, change in version["changes"].items()
        if change["before"] == wanted.get(field) != present[field]
    }
    return list(undone.values())


def _largest_model(spec: "StudySpec", server: Server) -> str:
    """Targets are scaled to its size, so that they are as sharp as any arm's pictures."""
    listed = server.call("GET", "/v1/models")["models"]
    sizes = {model["name"]: model["image_size"] for model in listed}
    for i, arm in enumerate(spec.arms):
        if (name := spec.model_in(arm)) not in sizes:
            field = f"arms.{i}.model" if arm.model else "model"
            raise InvalidInputError(
                f"{field}: unknown model {name!r}. Choose from: {', '.join(sizes)}"
            )
    return max(map(spec.model_in, spec.arms), key=sizes.__getitem__)


def _upload(server: Server, address: str, path: Path, field: str) -> str:
    from pbig.models.images import MAX_PICTURE_BYTES

    try:
        if path.stat().st_size > MAX_PICTURE_BYTES:
            raise InvalidInputError(f"it is larger than the limit of {MAX_PICTURE_BYTES >> 20} MB")
        return str(server.call("POST", address, file=path.read_bytes())["id"])
    except OSError as error:
        raise InvalidInputError(f"{field}: {path}: {error.strerror}") from error
    except InvalidInputError as error:
        raise InvalidInputError(f"{field}: {path}: {error}") from error
