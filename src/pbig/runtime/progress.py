"""The progress bar of long commands and library calls."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

# Takes the share that is done and what is under way. It may raise, to stop the run.
Report = Callable[[float, str], None]


def progress_bar() -> progress.Progress:
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        refresh_per_second=2,
        speed_estimate_period=600,
    )


@contextmanager
def reporting(total: int = 100, done: int = 0) -> Iterator[Report]:
    """A bar for work that reports the share of it that is done."""
    with progress_bar() as bar:
        task = bar.add_task("", total=total, completed=done)
        yield lambda share, doing: bar.update(
            task, completed=round(total * share), description=doing
        )
        bar.update(task, completed=total)
