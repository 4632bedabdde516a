"""Fits the response model to real people's answers, and scores features on held-out ones.

Each argument is a zip of `images/` and `answers.csv`, whose rows say that the picture `chosen` is
closer to the `reference` than the `other` is. The response model is

    P(a over b) = lapses / 2 + (1 - lapses) · sigmoid(slope · ln(d_b / d_a))
"""

import argparse
import csv
import io
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import torch

from pbig.models.images import decode_picture
from pbig.models.perception.features import ASPECTS, PerceptualFeatures
from pbig.runtime.compute import CPU

SIDE = 128


class Answers:
    """One archive's triplets, with the squared distances between its pictures in each term."""

    def __init__(self, path, perceive):
        with ZipFile(path) as archive:
            files = [name for name in archive.namelist() if name.endswith(".png")]
            maps = perceive(np.stack([decode_picture(archive.read(name), SIDE) for name in files]))
            rows = list(csv.DictReader(io.TextIOWrapper(archive.open("answers.csv"), "utf-8")))
        self.name, index = path.stem, {Path(name).stem: i for i, name in enumerate(files)}
        terms = {(layer, False): x.flatten(1) for layer, x in maps.items()}
        terms |= {(layer, True): x.mean((2, 3)) for layer, x in maps.items()}
        squares = torch.stack([torch.cdist(x, x).square() for x in terms.values()], -1)
        self.terms, self.squares = list(terms), squares / squares.mean((0, 1))

        rows = [row for row in rows if row.get("sampling", "Test") in ("RandomSampling", "Test")]
        triplets = [[index[row[key]] for key in ("reference", "chosen", "other")] for row in rows]
        self.triplets, held = torch.tensor(triplets), torch.tensor(list(map(is_held_out, rows)))
        self.fitted, self.held_out = (
            self.triplets[chosen].unique(dim=0, return_counts=True) for chosen in (~held, held)
        )

    @property
    def agreement(self):
        """How often two answers to one triplet are the same."""
        reference, chosen, other = self.triplets.T
        votes = torch.zeros([len(self.squares)] * 3)
        votes.index_put_((reference, chosen, other), torch.tensor(1.0), accumulate=True)
        same = (votes * (votes - 1)).sum()
        return float(same / (same + (votes * votes.mT).sum()))

    def score(self, answers, shares, response):
        """The log loss, and the share of answers that pick the nearer picture."""
        (triplets, counts), (log_slope, lapse_logit) = answers, response
        reference, chosen, other = triplets.T
        distances = (self.squares @ shares + 1e-6).log() / 2
        lead, lapses = (
            distances[reference, other] - distances[reference, chosen],
            lapse_logit.sigmoid(),
        )
        chances = lapses / 2 + (1 - lapses) * (log_slope.exp() * lead).sigmoid()
        weights = counts / counts.sum()
        return -chances.log() @ weights, (lead > 0).float() @ weights


def is_held_out(row):
    """The authors' own split, or else every third person."""
    return row["split"] != "train" if "split" in row else int(row["person"]) % 3 == 0


def report(name, sets, shares=None):
    """Fits a slope and lapses to each set. Without `shares`, it fits one mix of terms as well."""
    responses = torch.tensor([[1.5, -2.5]] * len(sets), requires_grad=True)
    logits = torch.zeros(len(sets[0].terms), requires_grad=True)
    optimizer = torch.optim.LBFGS([responses, logits], max_iter=60, line_search_fn="strong_wolfe")

    def mix():
        return logits.softmax(0) if shares is None else shares

    def loss():
        optimizer.zero_grad()
        total = sum(s.score(s.fitted, mix(), r)[0] for s, r in zip(sets, responses, strict=True))
        total.backward()
        return total

    optimizer.step(loss)
    cells, best = [], mix().detach()
    for answers, response in zip(sets, responses.detach(), strict=True):
        log_loss, right = answers.score(answers.held_out, best, response)
        slope, lapses = response[0].exp(), response[1].sigmoid()
        cells.append(f"{right:.0%}, {log_loss:.3f} (slope {slope:.1f}, lapses {lapses:.0%})")
    print(f"| {name} | {' | '.join(cells)} |")
    return best


def label(term):
    layer, averaged = term
    return layer + ", averaged" * averaged


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archives", type=Path, nargs="+")
    perceive = PerceptualFeatures(None, CPU)
    sets = [Answers(path, perceive) for path in parser.parse_args().archives]
    for answers in sets:
        print(f"{answers.name}: {len(answers.triplets):,} answers, {answers.agreement:.0%} agree")
    print(f"\n| Held-out answers predicted, log loss | {' | '.join(s.name for s in sets)} |")
    terms = sets[0].terms
    for term, shares in zip(terms, torch.eye(len(terms)), strict=True):
        report(label(term), sets, shares)
    ours = {(t.layer, t.averaged): t.share for aspect in ASPECTS.values() for t in aspect}
    report("the embedding's mix", sets, torch.tensor([ours.get(term, 0.0) for term in terms]))
    best = zip(terms, report("the best mix", sets), strict=True)
    print("\nThe best mix:", "; ".join(f"{label(t)} {s:.2f}" for t, s in best if s > 0.02))


if __name__ == "__main__":
    main()
