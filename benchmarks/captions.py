"""Compares SeqGAN, maximum likelihood and a prefix search on a data set's captions.

With --time, it times completions in the library and over HTTP instead.
"""

import argparse
import math
import time
from collections import Counter, defaultdict
from pathlib import Path
from statistics import fmean, stdev
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import torch
from stack import Stack

import pbig
from pbig.models.captions.collection import Captions
from pbig.models.captions.completer import Completer
from pbig.models.captions.completer_file import encode_completer
from pbig.models.captions.network import END, RARE, CaptionNetwork
from pbig.models.captions.text import MAX_WORDS, split
from pbig.models.catalog import Catalog
from pbig.runtime.settings import Settings
from pbig.training.captions.reading import read_captions
from pbig.training.captions.run import PREFIX_SEARCH, VOCABULARY, CaptionsRun
from pbig.training.captions.scores import keystrokes_saved, perplexity
from pbig.training.captions.seqgan import Generator
from pbig.training.recipe import CaptionsRecipe

SAMPLES, TIMED = 500, 500


def words(caption):
    return tuple(split(caption.lower()))


def sample(completer, rng):
    """A whole caption from the generator alone. A prefix search has only those that it stores."""
    if not (network := completer.network):
        row = rng.choice(completer.rows, p=completer.counts / completer.counts.sum())
        return tuple(completer.words[word].lower() for word in row if word != END)
    rare = sorted({word.lower() for word in completer.words[1:]} - set(network.vocabulary))
    drawn, hidden = [], network.step(END, None)
    while len(drawn) < MAX_WORDS:
        chances = network.probabilities(hidden).astype(float)
        if (token := rng.choice(len(chances), p=chances / chances.sum())) == END:
            break
        drawn.append(
            rare[rng.integers(len(rare))] if token == RARE else network.vocabulary[token - 2]
        )
        hidden = network.step(token, hidden)
    return tuple(drawn)


def grams(sentence, n):
    """Pairs include a caption's two ends, since many captions are one word."""
    padded = ("", *sentence, "") if n > 1 else sentence
    return Counter(zip(*(padded[i:] for i in range(n)), strict=False))


def bleu(sentences, references=None):
    """Corpus BLEU-2 against all the references, or else against the other sentences (self-BLEU).

    It has no brevity penalty: among so many references, one always has about the same length.
    """
    precisions = []
    for n in (1, 2):
        holders = defaultdict(Counter)  # For each n-gram, how often each reference has it.
        for number, reference in enumerate(references or sentences):
            for gram, count in grams(reference, n).items():
                holders[gram][number] = count
        matched = total = 0
        for number, sentence in enumerate(sentences):
            for gram, count in grams(sentence, n).items():
                others = (c for i, c in holders[gram].most_common(2) if references or i != number)
                matched, total = matched + min(count, next(others, 0)), total + count
        precisions.append(matched / total)
    return math.sqrt(math.prod(precisions))


def figures(run, captions, network, seed):
    blind, rng = run.blind(captions.counts, network), np.random.default_rng(seed)
    trained, served = [*run.training], Completer.of(captions.counts, network)
    typed = rng.permutation(trained)[: len(run.held_out)].tolist()
    source = Completer.of(run.training, network)
    samples, known = [sample(source, rng) for _ in range(SAMPLES)], set(map(words, trained))
    return {
        "Saved, held out (%)": 100 * keystrokes_saved(blind, run.held_out),
        "Saved, trained on (%)": 100 * keystrokes_saved(served, typed),
        "Perplexity": perplexity(blind, run.held_out),
        "BLEU-2": 100 * bleu(samples, [*map(words, run.held_out)]),
        "Self-BLEU-2": 100 * bleu(samples),
        "Distinct (%)": 100 * len(set(samples)) / SAMPLES,
        "Novel (%)": 100 * fmean(each not in known for each in samples),
    }


def spread(values):
    return f"{fmean(values):.1f} ± {stdev(values):.1f}"


def compare(captions, splits):
    found = defaultdict(list)
    for seed in range(splits):
        with TemporaryDirectory() as folder:
            run = CaptionsRun(
                Path(folder), captions, CaptionsRecipe(seed=seed), lambda *_: None, seed
            )
            for method, network in run.learn().items():
                found[method].append(figures(run, captions, network, seed))
        saved = (
            f"{method} {rows[-1]['Saved, held out (%)']:.1f}" for method, rows in found.items()
        )
        print(f"Split {seed}, {len(run.held_out)} held out: {', '.join(saved)}", flush=True)
    names = [*found[PREFIX_SEARCH][0]]
    print(f"\nMeans ± standard deviations.\n\n| Method | {' | '.join(names)} |")
    for method, rows in found.items():
        print(f"| {method} | {' | '.join(spread([row[n] for row in rows]) for n in names)} |")
    for method, rows in [*found.items()][1:]:
        pairs = zip(rows, found[PREFIX_SEARCH], strict=True)
        gains = [ours[names[0]] - plain[names[0]] for ours, plain in pairs]
        print(f"{method} less {PREFIX_SEARCH} on the same split: {spread(gains)} points")


def largest():
    """Captions at the limits, as a million would be sampled: 20,000 of 32 words, from 29,000."""
    rng = np.random.default_rng(0)
    letters = rng.choice([*"abcdefghijklmnopqrstuvwxyz"], (29_000, 7))
    vocabulary, chances = np.array([*map("".join, letters)]), 1 / np.arange(1, 29_001)
    rows = rng.choice(vocabulary, (20_000, MAX_WORDS), p=chances / chances.sum())
    return Captions(counts=Counter(map(" ".join, rows)))


def untrained(captions):
    """A generator of the size that the job would train. Its weights hardly change the time."""
    uses = Counter(word for caption in captions.counts for word in words(caption))
    vocabulary = [word for word, count in uses.most_common(VOCABULARY) if count > 1]
    weights = Generator(RARE + 1 + len(vocabulary)).state_dict()
    return CaptionNetwork(vocabulary, {name: value.numpy() for name, value in weights.items()})


def milliseconds(complete, texts):
    taken = []
    for text in texts:
        began = time.perf_counter()
        complete(text)
        taken.append(1000 * (time.perf_counter() - began))
    return f"{taken[0]:.1f} | {np.median(taken):.1f} | {np.percentile(taken, 99):.1f}"


def time_calls(captions):
    """Any model can carry a completer, so `faces` does. The first call has yet to decode it."""
    model, rng = pbig.Model.load("faces", device="cpu"), np.random.default_rng(0)
    print("| Captions | Method | Call | First (ms) | Median | 99th percentile |")
    with Stack() as stack, httpx.Client(base_url=stack.url) as http:
        catalog = Catalog(Settings(home=stack.home))

        def post(text):
            http.post("/v1/models/faces/completions", json={"text": text}).raise_for_status()

        post("to connect")
        for each in (captions, largest()):
            chosen = rng.choice([*each.counts], TIMED).tolist()
            texts = [text[: 1 + rng.integers(len(text))] for text in chosen]
            for method, network in ((PREFIX_SEARCH, None), ("generator", untrained(each))):
                artifact = encode_completer(Completer.of(each.counts, network), model.version)
                catalog.ship(artifact)
                model.learned[artifact.kind] = artifact
                for call, complete in (("library", model.complete), ("HTTP", post)):
                    taken = milliseconds(complete, texts)
                    print(f"| {len(each.counts):,} | {method} | {call} | {taken} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a data set, its table, or plain lines")
    parser.add_argument("--splits", type=int, default=5, help="at least 2; each has its own seed")
    parser.add_argument("--time", action="store_true")
    options = parser.parse_args()
    torch.set_num_threads(1)
    captions, _ = read_captions(options.source)
    time_calls(captions) if options.time else compare(captions, max(options.splits, 2))
