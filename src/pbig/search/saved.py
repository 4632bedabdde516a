"""A search as a JSON file: what it pins, and each query with its answer."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from pbig.errors import InvalidInputError, explain
from pbig.runtime.files import write_atomically
from pbig.search.questions import Choice, Question
from pbig.search.space import SearchSpace, StoredLatent
from pbig.search.strategy import Progress


class SavedAnswer(BaseModel):
    estimate: StoredLatent  # This and the progress are as they were when the query was asked.
    progress: Progress | None
    question: Question
    latents: list[StoredLatent]
    choice: Choice
    part: str | None = None  # The part that the choice is about, whether or not it was asked about.
    best: StoredLatent | None
    features: list[StoredLatent] = []  # Of its pictures, so that loading draws none again.


class SavedSearch(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    format: Literal[1] = 1
    model: str
    model_version: str
    # A few pixels of one picture. A callable has no weights to hash, so this tells it from another.
    fingerprint: bytes
    space: SearchSpace
    strategy: str
    settings: dict[str, Any]
    choices: int
    seed: int
    parts: bool = False
    start: StoredLatent | None
    answers: list[SavedAnswer]
    artifact: bytes | None  # The whole file, since the model may later have another, or none.

    def write(self, path: Path) -> None:
        write_atomically(path, self.model_dump_json().encode())

    @classmethod
    def read(cls, path: Path) -> "SavedSearch":
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise InvalidInputError(
                f"{path} isn't a search that this pbig can load: {explain(error.errors()[:1])}"
            ) from error
