"""Conversions between messages and the library's types. Decoding checks what it reads."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from typing import cast

import numpy as np
from numpy.typing import NDArray

from pbig.errors import InvalidInputError
from pbig.models.manifest import Attribute
from pbig.search.history import CHOICES, Choice, Observation, Progress, Proposal, State
from pbig.search.space import MAX_MAGNITUDE, Latents, SearchSpace
from pbig.v1 import common_pb2, reward_pb2

MAX_LATENTS = 64
MAX_DIM = 4096

_PRIORS = {"normal": common_pb2.PRIOR_NORMAL, "uniform": common_pb2.PRIOR_UNIFORM}
_VERDICTS: dict[Choice, reward_pb2.Verdict.ValueType] = {
    "equal": reward_pb2.VERDICT_EQUAL,
    "neither": reward_pb2.VERDICT_NEITHER,
}


def encode_tensor(array: NDArray[np.float32]) -> common_pb2.Tensor:
    return common_pb2.Tensor(shape=array.shape, data=array.astype("<f4", copy=False).tobytes())


def decode_tensor(tensor: common_pb2.Tensor) -> NDArray[np.float32]:
    shape = list(tensor.shape)
    if len(shape) not in (1, 2) or 4 * math.prod(shape) != len(tensor.data):
        raise InvalidInputError(
            f"{len(tensor.data)} bytes aren't a float32 vector or matrix of shape {shape[:8]}"
        )
    return np.frombuffer(tensor.data, "<f4").reshape(shape).copy()


def decode_latent(tensor: common_pb2.Tensor, space: SearchSpace, name: str) -> Latents:
    latent: Latents = space.check(decode_tensor(tensor), name, range(1, 2))[0]
    return latent


def encode_space(space: SearchSpace) -> common_pb2.SearchSpace:
    attributes = [
        common_pb2.Attribute(name=a.name, values=a.values, fixed=space.condition.get(a.name))
        for a in space.attributes
    ]
    return common_pb2.SearchSpace(
        prior=_PRIORS[space.prior],
        noise_dim=space.noise_dim,
        attributes=attributes,
        code_dim=space.code_dim,
        code=space.code,
    )


def decode_space(message: common_pb2.SearchSpace) -> SearchSpace:
    if message.prior not in _PRIORS.values():
        raise InvalidInputError("the search space names no prior")
    sizes = [message.noise_dim, *(len(attribute.values) for attribute in message.attributes)]
    if min(sizes) < 1 or sum(sizes) + len(message.code) > MAX_DIM:
        raise InvalidInputError(
            f"a search space needs noise, a value for each attribute, and at most {MAX_DIM} "
            "dimensions"
        )
    space = SearchSpace(
        prior="normal" if message.prior == common_pb2.PRIOR_NORMAL else "uniform",
        noise_dim=message.noise_dim,
        code_dim=message.code_dim,
        code=tuple(decode_code(message.code, message.code_dim).tolist()),
        attributes=tuple(
            Attribute(name=a.name, values=tuple(a.values)) for a in message.attributes
        ),
    )
    return space.given({a.name: a.fixed for a in message.attributes if a.HasField("fixed")})


def decode_code(values: Sequence[float], size: int) -> Latents:
    code = np.array(values, np.float32)
    if len(code) not in (0, size) or not (np.abs(code) <= MAX_MAGNITUDE).all():
        raise InvalidInputError(f"a code must have {size} values within ±{MAX_MAGNITUDE:g}")
    return code


def encode_observation(observation: Observation) -> reward_pb2.Observation:
    message = reward_pb2.Observation(
        latents=encode_tensor(observation.latents),
        weight=observation.weight,
        best=None if observation.best is None else encode_tensor(observation.best[None]),
    )
    if isinstance(observation.choice, int):
        message.index = observation.choice
    else:
        message.verdict = _VERDICTS[observation.choice]
    return message


def decode_observation(message: reward_pb2.Observation, space: SearchSpace) -> Observation:
    latents = space.check(decode_tensor(message.latents), "an observation's latents", CHOICES)
    choice: Choice
    if message.HasField("index") and message.index < len(latents):
        choice = message.index
    elif message.verdict in _VERDICTS.values():
        choice = "equal" if message.verdict == reward_pb2.VERDICT_EQUAL else "neither"
    else:
        raise InvalidInputError(f"an observation needs a verdict or an index below {len(latents)}")
    weight = message.weight if message.HasField("weight") else 1.0
    if not 0 <= weight <= 1:
        raise InvalidInputError(f"an observation's weight must be from 0 to 1, not {weight}")
    best = decode_latent(message.best, space, "best") if message.HasField("best") else None
    return Observation(latents, choice, weight, best)


def encode_proposal(proposal: Proposal) -> reward_pb2.StepResponse:
    progress = proposal.progress
    return reward_pb2.StepResponse(
        estimate=encode_tensor(proposal.estimate[None]),
        candidates=encode_tensor(proposal.candidates),
        rewards=encode_tensor(proposal.rewards),
        progress=reward_pb2.Progress(**vars(progress)) if progress else None,
    )


def decode_proposal(reply: reward_pb2.StepResponse) -> Proposal:
    progress = None
    if reply.HasField("progress"):
        progress = Progress(round(reply.progress.value, 3), cast(State, reply.progress.state))
    return Proposal(
        decode_tensor(reply.estimate)[0],
        decode_tensor(reply.candidates),
        decode_tensor(reply.rewards),
        progress,
    )


def first_key(request: reward_pb2.StepRequest) -> bytes:
    """Names a search before any answer. What is learned depends on the fixed attributes too."""
    fixed = reward_pb2.StepRequest(search=request.search, space=request.space)
    return hashlib.sha256(fixed.SerializeToString(deterministic=True)).digest()


def history_key(key: bytes, observations: Iterable[bytes]) -> bytes:
    """Continues a hash chain over further observations, each as its message's bytes."""
    for observation in observations:
        key = hashlib.sha256(key + observation).digest()
    return key
