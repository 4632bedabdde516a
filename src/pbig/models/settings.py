"""Where pretrained networks come from. A path is a setting, and never part of a request."""

from pydantic import FilePath

from pbig.runtime.settings import Settings


class PretrainedSettings(Settings):
    judge_weights: FilePath | None = None  # A local VGG, instead of the model hub's.
    embedding_weights: FilePath | None = None  # A local ResNet-18, likewise.
