"""What a search shows: queries and estimates, with pictures that appear in a notebook."""

import base64
import io
from collections.abc import Iterable
from dataclasses import dataclass, field

from PIL import Image

from pbig.search.parts import Part
from pbig.search.questions import Question
from pbig.search.space import Latents

_LEAST_SIDE, _MOST_SIDE = 128, 256  # On screen, in pixels.


class Images(list[Image.Image]):
    """A list of PIL images, which a notebook shows in a row with their indices."""

    def _repr_html_(self) -> str:
        return _row((image, str(index)) for index, image in enumerate(self))


@dataclass(frozen=True, eq=False)
class Query:
    """Pictures to choose among. Pass it to `Search.tell` with the index of the closest."""

    question: Question
    images: Images
    latents: Latents = field(repr=False)  # [choices, dim]

    @property
    def part(self) -> Part | None:
        """The part to compare, or None for the whole picture."""
        return self.question.asked_part

    def _repr_html_(self) -> str:
        return self.images._repr_html_()


@dataclass(frozen=True, eq=False)
class Estimate:
    """The search's best guess at the picture that the person has in mind."""

    image: Image.Image
    answers: int  # How many answers it rests on.
    latent: Latents = field(repr=False)  # [dim]

    def _repr_html_(self) -> str:
        return _row([(self.image, f"After {self.answers} answer{'s' * (self.answers != 1)}")])


def _row(captioned: Iterable[tuple[Image.Image, str]]) -> str:
    figures = []
    for image, caption in captioned:
        small, file = image.copy(), io.BytesIO()
        small.thumbnail((_MOST_SIDE, _MOST_SIDE))  # A notebook's file holds every picture shown.
        small.save(file, "png")
        figures.append(
            '<figure style="display:inline-block;margin:4px;text-align:center">'
            f'<img src="data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}" '
            f'width="{max(small.width, _LEAST_SIDE)}" alt=""><figcaption>{caption}</figcaption>'
            "</figure>"
        )
    return f"<div>{''.join(figures)}</div>"
