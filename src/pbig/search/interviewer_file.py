"""An interviewer as the artifact that a job publishes."""

import torch

from pbig.errors import InvalidInputError
from pbig.search.interview import Interviewer
from pbig.search.learned import LearnedArtifact
from pbig.search.tensor_file import decode_tensors, encode_tensors


def encode_interviewer(interviewer: Interviewer, model_version: str) -> LearnedArtifact:
    weights = {name: torch.tensor(weight, dtype=torch.float64) for name, weight in interviewer}
    return encode_tensors(weights, "interviewer", model_version)


def decode_interviewer(artifact: LearnedArtifact) -> Interviewer:
    weights = decode_tensors(artifact, "visible_information")
    try:
        return Interviewer(**{name: float(weight) for name, weight in weights.items()})
    except (ValueError, RuntimeError) as error:
        raise InvalidInputError("this interviewer is damaged") from error
