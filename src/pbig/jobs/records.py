"""A job's record, which is the truth about it. A broker's message only says where to look."""

import secrets
import time
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from pbig.evaluation.protocol import TrialSpec
from pbig.jobs.scoring import ScoreJob
from pbig.models.perception.recipe import EmbeddingRecipe, Samples, Seconds
from pbig.runtime.tracing import trace_headers
from pbig.schema import ArtifactId, Spec
from pbig.training.interview.recipe import InterviewRecipe
from pbig.training.recipe import CaptionsRecipe, MamlRecipe, TrainingRecipe

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Canceller = Literal["operator", "erasure"]


class MamlJob(MamlRecipe):
    """Learns a warm start, and publishes it if it beats the current one."""

    kind: Literal["maml"] = "maml"
    model_version: ArtifactId
    study: str | None = Field(None, description="Half of the tasks are this study's sessions")


class EmbeddingJob(EmbeddingRecipe):
    """Learns a perceptual embedding, and publishes it."""

    kind: Literal["embedding"] = "embedding"
    model_version: ArtifactId


class CaptionsJob(CaptionsRecipe):
    """Learns to complete descriptions, and publishes the result if it beats the current one."""

    kind: Literal["captions"] = "captions"
    model_version: ArtifactId


class InterviewJob(InterviewRecipe):
    """Trains interviewers, and publishes the best if it beats the current one."""

    kind: Literal["interview"] = "interview"
    model_version: ArtifactId


class TrialJob(TrialSpec):
    """One simulated search of a benchmark."""

    kind: Literal["trial"] = "trial"


class TrainingJob(TrainingRecipe):
    """Trains a model on a data set that `pbig train` has put among the artifacts, and adds it."""

    kind: Literal["train"] = "train"
    dataset: ArtifactId
    # With neither of these, the model gets no embedding.
    embedding_samples: Samples | None = None
    embedding_seconds: Seconds | None = None


class ImportJob(Spec):
    """Adds the model that `pbig models add --worker` has put among the artifacts.

    Its name and its options are there too, so no request can say what to load or to trust.
    """

    kind: Literal["import"] = "import"
    source: ArtifactId


JobSpec = Annotated[
    MamlJob
    | EmbeddingJob
    | CaptionsJob
    | InterviewJob
    | TrialJob
    | TrainingJob
    | ImportJob
    | ScoreJob,
    Field(discriminator="kind"),
]


def now() -> datetime:
    return datetime.now(UTC)


def new_id() -> str:
    """Ids sort by age."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(3)}"


def is_older(id: str, seconds: float) -> bool:
    return id < f"{int((time.time() - seconds) * 1e6):014x}"


class Job(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: Literal[1] = 1
    id: str = Field(default_factory=new_id)
    spec: JobSpec
    model: str | None = Field(None, description="The name of the model that it was asked for")
    status: Status = "queued"
    cancelled_by: Canceller | None = Field(None, description="An erasure takes its study's data")
    attempt: int = Field(0, description="How many times a worker has taken it")
    lost: int = Field(0, description="How many of those workers vanished")
    progress: float = Field(0, description="From 0 to 1")
    message: str = Field("", description="What it is doing, how it ended, or why it failed")
    finishing: bool = Field(False, description="Its result is being published: too late to cancel")
    result: dict[str, Any] | None = Field(None, description="There is one once it is `finishing`")
    summary: str = Field("", description="The `message` that it will succeed with")
    created_at: datetime = Field(default_factory=now)
    queued_at: datetime = Field(default_factory=now)
    announced_at: datetime | None = Field(None, description="When the broker was last told")
    trace: dict[str, str] = Field(default_factory=trace_headers, description="Of its submission")

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")
