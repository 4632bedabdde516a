"""What a simulated person searches for: a random sample of the model, or a real picture."""

import base64
from dataclasses import dataclass
from typing import Self

from pbig.errors import InvalidInputError
from pbig.evaluation.protocol import Task
from pbig.models.images import Pixels, decode_picture
from pbig.models.model import Model
from pbig.search.seeds import Stream
from pbig.search.space import Latents, SearchSpace, rounded


def target_latent(space: SearchSpace, seed: int, target: int) -> Latents:
    latent: Latents = rounded(space.sample(1, Stream.TARGET.rng(seed, target)))[0]
    return latent


@dataclass(frozen=True, eq=False)
class Target:
    picture: Pixels  # [side, side, 3]
    space: SearchSpace  # With the target's attributes fixed, as far as they are known.
    latent: Latents | None  # None for a real picture.

    @classmethod
    def drawn(cls, model: Model, latent: Latents) -> Self:
        return cls(model.generate(latent[None])[0], model.space.like(latent), latent)

    @classmethod
    def of(cls, task: Task, model: Model) -> Self:
        drawn = cls.drawn(model, target_latent(model.space, task.seed, task.target))
        if task.real is None:
            return drawn
        try:
            file = base64.b64decode(task.real.png, validate=True)
        except ValueError:
            raise InvalidInputError("a real target's png must be in base64") from None
        picture = decode_picture(file, len(drawn.picture))
        return cls(picture, model.space.given(task.real.labels), None)

    def shared_attributes(self, latents: Latents) -> dict[str, list[bool]]:
        """For each known attribute, which of the latents have the target's value."""
        known = self.space.condition
        return {
            attribute.name: [attribute.values[i] == known[attribute.name] for i in labels]
            for attribute, labels in zip(
                self.space.attributes, self.space.given({}).labels(latents).T, strict=True
            )
            if attribute.name in known
        }
