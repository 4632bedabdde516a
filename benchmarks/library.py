"""How long a notebook's user waits for each call of the library, on one core."""

import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from trials import options

import pbig
from pbig.search.registry import BUILT_IN


def milliseconds(call, *arguments):
    began = time.perf_counter()
    call(*arguments)
    return 1000 * (time.perf_counter() - began)


def answer(search):
    """One screen: the answer, then the next pictures and the estimate."""
    search.tell(search.ask(), search.answers % search.choices)
    return search.ask(), search.estimate


def undo_and_answer(search):
    search.undo()
    answer(search)


def load_and_answer(path, model):
    answer(pbig.Search.load(path, model))


def main():
    parser = options(__doc__, targets=1)
    parser.add_argument("--answers", type=int, nargs="+", default=[30, 300])
    parser.set_defaults(model="faces")
    given = parser.parse_args()
    model = pbig.Model.load(given.model, device="cpu")
    for strategy in BUILT_IN:
        search = pbig.Search(model, strategy=strategy, seed=0)
        for count in given.answers:
            screens = [milliseconds(answer, search) for _ in range(count - search.answers)]
            screen = statistics.median(screens[-10:])
            with TemporaryDirectory() as folder:
                search.save(path := Path(folder, "search.json"))
                loaded = milliseconds(load_and_answer, path, model)
            print(
                f"{strategy} at {count} answers: a screen {screen:.0f} ms,"
                f" after an undo {milliseconds(undo_and_answer, search):.0f} ms,"
                f" after a load {loaded:.0f} ms"
            )


if __name__ == "__main__":
    main()
