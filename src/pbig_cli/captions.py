"""`pbig models captions`."""

from pathlib import Path
from typing import Annotated

import typer

from pbig.errors import NotFoundError
from pbig.models.captions.collection import require_text
from pbig_cli.catalog import open_catalog
from pbig_cli.startup import loading


def captions(
    model: str,
    source: Annotated[
        Path,
        typer.Argument(help="A data set, its table, or a caption on each line.", exists=True),
    ],
    text_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="A table's captions.  [default: text]")
    ] = None,
) -> None:
    """Give a model captions to suggest descriptions from, in place of any that it has."""
    with loading():
        from pbig.training.captions.reading import read_captions

    catalog = open_catalog()
    if not (version := catalog.release(model).version):
        raise NotFoundError(f"{model} has no version on offer")
    require_text(model, catalog.manifest(version).conditioning)
    found, notes = read_captions(source, text_column)
    catalog.keep_captions(version, found)
    commonest = max(found.counts, key=found.counts.__getitem__)
    print(f"Kept {len(found.counts):,} different captions, such as {commonest!r}.", *notes)
    print(how_to_suggest(model))


def how_to_suggest(model: str) -> str:
    return f"To offer its captions to everybody as suggestions: pbig jobs captions {model} --wait"
