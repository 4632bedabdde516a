"""A warm start as bytes: the reward ensemble's first weights, for one model version."""

from pbig.search.artifacts import decode_tensors, encode_tensors
from pbig.search.ensemble import Parameters


def encode_warm_start(parameters: Parameters, model_version: str) -> bytes:
    tensors = {f"parameters.{i}": p.detach().half() for i, p in enumerate(parameters)}
    return encode_tensors(tensors, model_version)


def decode_warm_start(data: bytes, model_version: str) -> Parameters:
    tensors = decode_tensors(data, model_version, "warm start", "parameters.0")
    return [tensors[f"parameters.{i}"].float() for i in range(len(tensors))]
