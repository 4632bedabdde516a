"""The ids that a crowd platform, or a survey tool in between, puts into a participant's link."""

import re
import unicodedata
from collections.abc import Iterable
from urllib.parse import unquote

_TEMPLATE = re.compile(
    r"""
    \{(?![0-9a-f-]{36}\}).*\}   # {{%PROLIFIC_PID%}}, ${e://Field/id}, {id}; but not {A-GUID}
    | \[.*\] | <.*> | \(\(.*\)\)
    | ^(?:(?P<mark>[%#@!*|~^$])|__).+(?(mark)(?P=mark)|__)$   # %SURVEY_CODE%, *|ID|*, __ID__
    | ^\$\w+$ | e://field
    """,
    re.VERBOSE | re.IGNORECASE,
)
# What a script prints for a missing value, and names that stand where their value should.
_STAND_INS = re.compile(
    r"|null|nil|none|undefined|nan|na|unknown|x{3,}|assignmentidnotavailable|prolificpid"
    r"|(?:your)?(?:participant|prolific|worker|session|submission|assignment|response|user)?id"
)


def is_placeholder(text: str, parameters: Iterable[str]) -> bool:
    """Whether everybody's link would hold this same text. `parameters` are the link's own names."""
    if _TEMPLATE.search(unquote(text)) or _TEMPLATE.search(text):
        return True
    return _letters(text) in map(_letters, parameters) or bool(_STAND_INS.fullmatch(_letters(text)))


def canonical(platform_id: str) -> str:
    """One spelling for all that a person might type or a tool might make of an id."""
    return unicodedata.normalize("NFKC", platform_id).casefold()


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text)).casefold()
