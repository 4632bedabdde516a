"""Takes a benchmark's targets from a data set, which is read as it would be for training."""

import base64
from collections.abc import Callable
from pathlib import Path

from pbig.errors import InvalidInputError
from pbig.evaluation.protocol import RealTarget
from pbig.models.images import encode_png
from pbig.models.manifest import Manifest
from pbig.search.seeds import Stream
from pbig.training.files import Files
from pbig.training.listing import list_pictures
from pbig.training.pictures import PictureReader
from pbig.training.words import tidy_label


def real_targets(
    source: Path,
    manifest: Manifest,
    count: int,
    seed: int,
    tell: Callable[[str], None] = lambda _: None,
) -> tuple[RealTarget, ...]:
    """Random pictures of a folder or zip. A larger count starts with the same ones.

    `tell` is given each note on files that are left out.
    """
    files = Files(source)
    listing = list_pictures(files)
    if (found := len(listing.pictures)) < count:
        raise InvalidInputError(f"{source} has {found} pictures, too few for {count} targets")
    reader = PictureReader(files, listing.pictures)

    def read(row: int) -> RealTarget:
        given = {name: tidy_label(values[row]) for name, values in listing.columns.items()}
        picture = reader.read(listing.pictures[row], manifest.image_size)
        return RealTarget(
            png=base64.b64encode(encode_png(picture)).decode(),
            labels={
                a.name: given[a.name] for a in manifest.attributes if given.get(a.name) in a.values
            },
        )

    targets = tuple(map(read, Stream.TARGET.rng(seed).permutation(found)[:count]))
    for note in (*listing.notes, *reader.notes):
        tell(note)
    return targets
