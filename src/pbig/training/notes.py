"""Sentences that tell the user what a data set leaves out."""

from collections.abc import Collection


def left_out(paths: Collection[str], what: str) -> list[str]:
    """One sentence, or none if there are no paths. `what` is a plural, such as "hidden files"."""
    return [f"Left out {len(paths):,} {what}, such as '{min(paths)}'."] if paths else []
