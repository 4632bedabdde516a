"""Options of the form NAME=VALUE."""

import json
from typing import Any

from pbig.errors import InvalidInputError


def parse_pairs(pairs: list[str] | None, option: str) -> dict[str, str]:
    if any("=" not in pair for pair in pairs or []):
        raise InvalidInputError(f"{option} takes NAME=VALUE")
    return dict(pair.split("=", 1) for pair in pairs or [])


def parse_fields(pairs: list[str] | None, option: str) -> dict[str, Any]:
    """Values stay text, for pydantic to convert, unless they are JSON lists."""
    fields: dict[str, Any] = parse_pairs(pairs, option)
    for name, value in fields.items():
        if value.startswith("["):
            try:
                fields[name] = json.loads(value)
            except ValueError as error:
                raise InvalidInputError(f"{option} {name}: {value!r} isn't a list") from error
    return fields
