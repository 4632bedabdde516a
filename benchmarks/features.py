"""Times each feature through each interface, on a small and a large input, beside the last release.

    python benchmarks/features.py [GROUP ...] [--alone] [--cpu]

A quick action's time is the median of several. The release has no time for what it lacks.
"""

import argparse
import compileall
from collections import defaultdict
from pathlib import Path

import release
from feature_times import commands, http_api, notebook, page, study_data, words
from feature_times.subject import Subject

GROUPS = {
    "start": commands.starting,
    "library": notebook.searching,
    "http": http_api.searching,
    "page": page.searching,
    "words": words.interviewing,
    "models": commands.models,
    "train": commands.training,
    "exports": study_data.exports,
    "reports": study_data.reports,
}
_NEW = {"library", "words", "reports"}  # The release has none of these.


def shown(seconds):
    if seconds is None:
        return ""
    return f"{1000 * seconds:.0f} ms" if seconds < 0.9995 else f"{seconds:.1f} s"


def print_rows(before, now):
    """A feature's first input is its small one, and its second the large one."""
    before = {row[:3]: row.seconds for row in before}
    cells = defaultdict(list)
    for row in now:
        cells[row[:2]] += [row.input, shown(before.get(row[:3])), shown(row.seconds)]
    for feature, figures in cells.items():
        print(f"| {' | '.join([*feature, *figures, '', '', ''][:8])} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("groups", nargs="*", help=f"By default all of: {', '.join(GROUPS)}")
    parser.add_argument("--alone", action="store_true", help=f"Without {release.NAME}")
    parser.add_argument(
        "--cpu", action="store_true", help="CPU time, to 30 ms or so, but for `pbig up`"
    )
    given = parser.parse_args()
    if unknown := set(given.groups) - GROUPS.keys():
        parser.error(f"unknown group {min(unknown)}")

    for tree in (Path(__file__).parents[1], *([] if given.alone else [release.released_tree()])):
        for folder in ("src", "services"):  # An installed pbig has its bytecode.
            compileall.compile_dir(tree / folder, quiet=1)
    print(f"| Feature | Through | Small | {release.NAME} | Now | Large | {release.NAME} | Now |")
    print("| --- | --- | --- | --: | --: | --- | --: | --: |")
    for name in given.groups or GROUPS:
        rows = defaultdict(list)
        for released in [False] if given.alone or name in _NEW else [True, False]:
            with Subject(released, given.cpu) as subject:
                rows[released] += GROUPS[name](subject)
        print_rows(rows[True], rows[False])


if __name__ == "__main__":
    main()
