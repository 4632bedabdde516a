"""A search as a JSON file: what it pins, and each query with its answer."""

import hashlib
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError
from safetensors import numpy as safetensors

from pbig.errors import InvalidInputError, explain
from pbig.runtime.files import write_atomically
from pbig.search.interview import Interviewer
from pbig.search.questions import Choice, Question
from pbig.search.space import SearchSpace, StoredLatent
from pbig.search.strategy import Progress, State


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
    interviewer: Interviewer | None = None
    start: StoredLatent | None
    answers: list[SavedAnswer]
    artifact: bytes | None  # The whole file, since the model may later have another, or none.
    # What the strategy had learned, which spares a load that work. It counts only with its seal.
    state: bytes | None = None
    seal: str = ""

    def write(self, path: Path, state: State | None, revision: int) -> None:
        if state:  # A copy is contiguous, as safetensors needs.
            self.state = safetensors.save({name: array.copy() for name, array in state.items()})
            self.seal = self._seal(revision)
        write_atomically(path, self.model_dump_json().encode())

    def sealed_state(self, revision: int) -> State | None:
        """None if the file was changed, or is from another release or revision of the strategy."""
        if self.state and self.seal == self._seal(revision):
            return safetensors.load(self.state)
        return None

    def _seal(self, revision: int) -> str:
        sealed = f"{version('pbig')} {revision} {self.model_dump_json(exclude={'seal'})}"
        return hashlib.sha256(sealed.encode()).hexdigest()

    @classmethod
    def read(cls, path: Path) -> "SavedSearch":
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise InvalidInputError(
                f"{path} isn't a search that this pbig can load: {explain(error.errors()[:1])}"
            ) from error
