"""Conversions between messages and the library's types. Decoding checks what it reads."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError

from pbig.errors import InvalidInputError, explain
from pbig.search.interview import Interviewer
from pbig.search.parts import Part
from pbig.search.questions import VALUES, Chosen, ClosestPart, Observation, Question, WhichValue
from pbig.search.space import MAX_DIM, MAX_MAGNITUDE, Attribute, Latents, SearchSpace
from pbig.search.strategy import Progress, ProgressState, Proposal, ScoredQuery
from pbig.v1 import common_pb2, reward_pb2

MAX_LATENTS = 64

_PRIORS = {"normal": common_pb2.PRIOR_NORMAL, "uniform": common_pb2.PRIOR_UNIFORM}
_QUESTION: TypeAdapter[Question] = TypeAdapter(Question)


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
        prompted=space.prompted,
        frequencies=space.frequencies,
    )


def decode_space(message: common_pb2.SearchSpace) -> SearchSpace:
    return _decode_space(message.SerializeToString())


@lru_cache(256)  # Every step of a search brings the same one.
def _decode_space(encoded: bytes) -> SearchSpace:
    message = common_pb2.SearchSpace.FromString(encoded)
    if message.prior not in _PRIORS.values():
        raise InvalidInputError("the search space names no prior")
    sizes = [message.noise_dim, *(len(attribute.values) for attribute in message.attributes)]
    fixed = message.code_dim if message.prompted else len(message.code)
    if min(sizes) < 1 or sum(sizes) + fixed > MAX_DIM:
        raise InvalidInputError(
            f"a search space needs noise, a value for each attribute, and at most {MAX_DIM} "
            "dimensions"
        )
    space = SearchSpace(
        prior="normal" if message.prior == common_pb2.PRIOR_NORMAL else "uniform",
        noise_dim=message.noise_dim,
        code_dim=message.code_dim,
        prompted=message.prompted,
        frequencies=min(message.frequencies, message.noise_dim),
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


def encode_part(part: Part) -> common_pb2.Part:
    boxes = (common_pb2.Part.Box(x0=x0, y0=y0, x1=x1, y1=y1) for x0, y0, x1, y1 in part.boxes)
    return common_pb2.Part(name=part.name, boxes=boxes)


def decode_part(message: common_pb2.Part) -> Part:
    try:
        return Part(name=message.name, boxes=tuple((b.x0, b.y0, b.x1, b.y1) for b in message.boxes))
    except ValidationError as error:
        raise InvalidInputError(f"part: {explain(error.errors()[:1])}") from error


def encode_interviewer(interviewer: Interviewer) -> common_pb2.Interviewer:
    return common_pb2.Interviewer(weights=interviewer.model_dump())


def decode_interviewer(message: common_pb2.Interviewer) -> Interviewer:
    try:
        return Interviewer(**message.weights)
    except ValidationError as error:
        raise InvalidInputError(f"interviewer: {explain(error.errors()[:1])}") from error


def encode_question(question: Question) -> reward_pb2.Question:
    part, attribute = question.asked_part, question.asked_attribute
    subject = encode_part(part) if part else attribute.model_dump() if attribute else {}
    fields: dict[str, Any] = {question.kind: subject}
    return reward_pb2.Question(**fields)


def decode_question(message: reward_pb2.Question) -> Question:
    if (kind := message.WhichOneof("kind")) is None:
        raise InvalidInputError("a query needs a question")
    if kind == "part":
        return ClosestPart(part=decode_part(message.part))
    if kind == "attribute":
        if len(values := tuple(message.attribute.values)) not in VALUES:
            raise InvalidInputError(f"a question needs {VALUES[0]} to {VALUES[-1]} values")
        return WhichValue(attribute=Attribute(name=message.attribute.name, values=values))
    return _QUESTION.validate_python({"kind": kind})


def encode_observation(observation: Observation) -> reward_pb2.Observation:
    answer = observation.answer
    fields: dict[str, Any] = {answer.kind: answer.index if isinstance(answer, Chosen) else {}}
    return reward_pb2.Observation(
        question=encode_question(observation.question),
        latents=encode_tensor(observation.latents),
        answer=reward_pb2.Answer(**fields),
        weight=observation.weight,
        best=None if observation.best is None else encode_tensor(observation.best[None]),
        features=None if observation.features is None else encode_tensor(observation.features),
    )


def decode_observation(message: reward_pb2.Observation, space: SearchSpace) -> Observation:
    question, latents = decode_question(message.question), decode_tensor(message.latents)
    space.check(latents, "an observation's latents", question.sizes)
    if (kind := message.answer.WhichOneof("kind")) is None:
        raise InvalidInputError("an observation needs an answer")
    weight = message.weight if message.HasField("weight") else 1.0
    if not 0 <= weight <= 1:
        raise InvalidInputError(f"an observation's weight must be from 0 to 1, not {weight}")
    best = decode_latent(message.best, space, "best") if message.HasField("best") else None
    choice = message.answer.chosen if kind == Chosen.kind else kind
    observation = Observation.of(latents, choice, weight, best, question)
    if message.HasField("features"):
        return observation.with_features(decode_tensor(message.features))
    return observation


def encode_proposal(proposal: Proposal) -> reward_pb2.Proposal:
    queries = (
        reward_pb2.ScoredQuery(
            question=encode_question(q.question), latents=encode_tensor(q.latents), score=q.score
        )
        for q in proposal.queries
    )
    return reward_pb2.Proposal(
        estimate=encode_tensor(proposal.estimate[None]),
        queries=queries,
        progress=reward_pb2.Progress(**vars(proposal.progress)) if proposal.progress else None,
        revision=proposal.revision,
    )


def decode_proposal(reply: reward_pb2.Proposal) -> Proposal:
    queries = [
        ScoredQuery(decode_tensor(q.latents), q.score, decode_question(q.question))
        for q in reply.queries
    ]
    progress = None
    if reply.HasField("progress"):
        progress = Progress(reply.progress.value, cast(ProgressState, reply.progress.state))
    return Proposal(decode_tensor(reply.estimate)[0], queries, progress, reply.revision or 1)


def first_key(request: reward_pb2.StepRequest) -> bytes:
    """Names a search before any answer. What is learned depends on the fixed attributes too."""
    fixed = reward_pb2.StepRequest(search=request.search, space=request.space)
    return hashlib.sha256(fixed.SerializeToString(deterministic=True)).digest()


def history_key(key: bytes, observations: Iterable[bytes]) -> bytes:
    """Continues a hash chain over further observations, each as its message's bytes."""
    for observation in observations:
        key = hashlib.sha256(key + observation).digest()
    return key
