"""What a search shows: queries and estimates, with pictures that appear in a notebook."""

import base64
import html
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import ceil

from PIL import Image

from pbig.search.parts import Box, Part
from pbig.search.questions import Question
from pbig.search.space import Attribute, Latents

_LEAST_SIDE, _MOST_SIDE = 128, 256  # On screen, in pixels.
_DIMMED = 110  # Of 255: the brightness that is left outside a part.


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

    @property
    def attribute(self) -> Attribute | None:
        """The attribute that is asked about in words. There is then an image for each value."""
        return self.question.asked_attribute

    def _repr_html_(self) -> str:
        if attribute := self.attribute:
            values = (html.escape(f"{i}: {value}") for i, value in enumerate(attribute.values))
            row = _row(zip(self.images, values, strict=True))
            return f"<p>{html.escape(attribute.name)}? The pictures are only samples.</p>{row}"
        if self.part is None:
            return self.images._repr_html_()
        row = _row(((image, str(i)) for i, image in enumerate(self.images)), self.part.boxes)
        return f"<p>Look only at the {html.escape(self.part.name)}. Which is closest?</p>{row}"


@dataclass(frozen=True, eq=False)
class Estimate:
    """The search's best guess at the picture that the person has in mind."""

    image: Image.Image
    answers: int  # How many answers it rests on.
    latent: Latents = field(repr=False)  # [dim]

    def _repr_html_(self) -> str:
        return _row([(self.image, f"After {self.answers} answer{'s' * (self.answers != 1)}")])


def _row(captioned: Iterable[tuple[Image.Image, str]], boxes: Sequence[Box] = ()) -> str:
    figures = []
    for image, caption in captioned:
        small, file = image.copy(), io.BytesIO()
        small.thumbnail((_MOST_SIDE, _MOST_SIDE))  # A notebook's file holds every picture shown.
        (_marked(small, boxes) if boxes else small).save(file, "png")
        figures.append(
            '<figure style="display:inline-block;margin:4px;text-align:center">'
            f'<img src="data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}" '
            f'width="{max(small.width, _LEAST_SIDE)}" alt=""><figcaption>{caption}</figcaption>'
            "</figure>"
        )
    return f"<div>{''.join(figures)}</div>"


def _marked(image: Image.Image, boxes: Sequence[Box]) -> Image.Image:
    """The picture, dimmed outside the boxes. Many notebook viewers would strip a CSS overlay."""
    mask, (width, height) = Image.new("L", image.size, _DIMMED), image.size
    for x0, y0, x1, y1 in boxes:
        mask.paste(255, (int(x0 * width), int(y0 * height), ceil(x1 * width), ceil(y1 * height)))
    return Image.composite(image, Image.new(image.mode, image.size), mask)
