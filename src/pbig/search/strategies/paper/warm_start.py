"""A warm start as a file: the reward ensemble's first weights, for one model version."""

from pbig.search.learned import LearnedArtifact
from pbig.search.strategies.paper.ensemble import Parameters
from pbig.search.tensor_file import decode_tensors, encode_tensors


def encode_warm_start(parameters: Parameters, model_version: str) -> LearnedArtifact:
    tensors = {f"parameters.{i}": p.detach().half() for i, p in enumerate(parameters)}
    return encode_tensors(tensors, "warm-start", model_version)


def decode_warm_start(artifact: LearnedArtifact) -> Parameters:
    tensors = decode_tensors(artifact, "parameters.0")
    return [tensors[f"parameters.{i}"].float() for i in range(len(tensors))]
