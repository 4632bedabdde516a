"""How well the latent for a starting picture keeps its attributes, and what finding it costs.

The pictures are the model's own samples: as drawn, and pasted on varied backgrounds, shifted and
scaled. `--data` adds labelled archives or folders with a `metadata.csv`, such as the training set
or framed photos. `--before` measures another `projection.py` beside ours, such as 0.2.0's.
"""

import argparse
import csv
import io
import runpy
import time
import zipfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFilter

from pbig.models.images import contact_sheet, decode_picture
from pbig.models.model import Model
from pbig.models.projection import project

SHIFT, ZOOM, COLUMNS = 0.05, 0.1, 12


def background(side, rng):
    """A plain colour, a blur of colours, or clutter."""
    cells = rng.choice([1, 2, 5])
    colours = rng.integers(0, 256, (cells, cells, 3)) * rng.uniform(0.4, 1)
    picture = Image.fromarray(colours.astype(np.uint8)).resize((side, side), Image.BICUBIC)
    for _ in range(rng.choice([0, 0, 8])):
        corner = rng.uniform(-0.2, 1, 2) * side
        box = [*corner, *(corner + rng.uniform(0.05, 0.6, 2) * side)]
        ImageDraw.Draw(picture).rectangle(box, tuple(rng.integers(0, 256, 3)))
    return picture


def pasted(pixels, backdrop, rng):
    """Replaces what a flood from the border reaches, and frames the rest a little carelessly."""
    side = len(pixels)
    plain = np.pad(np.abs(pixels - backdrop).max(2) < 24, 1, constant_values=True)
    flooded = Image.fromarray(plain.astype(np.uint8)).copy()
    ImageDraw.floodfill(flooded, (0, 0), 2)
    mask = Image.fromarray(np.uint8(255) * (np.asarray(flooded)[1:-1, 1:-1] != 2))
    mask = mask.filter(ImageFilter.MedianFilter(3))
    size = round(side * (1 + rng.uniform(-ZOOM, ZOOM)))
    corner = ((side - size) / 2 + side * rng.uniform(-SHIFT, SHIFT, 2)).round().astype(int)
    picture, subject = background(side, rng), Image.fromarray(pixels).resize((size, size))
    picture.paste(subject, tuple(corner), mask.resize((size, size)))
    return np.asarray(picture)


def own_pictures(model, count, rng):
    """Each set's name, with a (picture, picture to be matched, labels) for each case."""
    space = model.space
    latents = space.project(space.sample(count, rng))
    pictures = model.generate(latents)
    labels = [space.like(latent).condition for latent in latents]
    yield "own", list(zip(pictures, pictures, labels, strict=True))
    corners = pictures[:, [0, -1]][:, :, [0, -1]].reshape(-1, 3)
    if np.median(np.abs(corners - (backdrop := np.median(corners, 0)))) < 4:
        moved = [pasted(picture, backdrop, rng) for picture in pictures]
        yield "pasted", list(zip(moved, pictures, labels, strict=True))


def labelled_pictures(path, side, count, rng):
    root = path if path.is_dir() else zipfile.Path(path)
    rows = list(csv.DictReader(io.StringIO((root / "metadata.csv").read_text())))
    rows = [rows[i] for i in sorted(rng.permutation(len(rows))[:count])]
    return [(decode_picture((root / r["file_name"]).read_bytes(), side), None, r) for r in rows]


def measure(method, model, cases):
    """A line of figures, and the pictures that were found."""
    space, began = model.space, time.process_time()
    latents = np.stack([method(model, picture, space) for picture, _, _ in cases])
    figures = [f"{(time.process_time() - began) / len(cases):.2f} s of CPU"]
    found = model.generate(latents)
    for attribute, indices in zip(space.attributes, space.labels(latents).T, strict=True):
        kept = {value: [] for value in attribute.values}
        for (_, _, labels), index in zip(cases, indices, strict=True):
            if value := labels.get(attribute.name):
                kept[value].append(attribute.values[index] == value)
        each = ", ".join(f"{value} {sum(k)}/{len(k)}" for value, k in kept.items() if k)
        every = [right for k in kept.values() for right in k]
        figures.append(f"{attribute.name} {sum(every)}/{len(every)} ({each})")
    if cases[0][1] is not None:
        wanted = np.float32([original for _, original, _ in cases])
        error = np.abs(found - wanted).mean() / np.abs(np.roll(wanted, 1, 0) - wanted).mean()
        figures.append(f"pixel error {error:.2f} (two samples: 1)")
    return "; ".join(figures), found


def save_sheet(path, rows):
    """Each picture, above what each method found for it."""
    rows = np.pad(rows, [(0, 0), (0, -len(rows[0]) % COLUMNS), (0, 0), (0, 0), (0, 0)])
    bands = np.split(rows, rows.shape[1] // COLUMNS, axis=1)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(contact_sheet(np.concatenate(np.concatenate(bands)), COLUMNS)).save(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="faces")
    parser.add_argument("--pictures", type=int, default=48, help="in each set")
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--data", type=Path, nargs="*", default=[])
    parser.add_argument("--only", nargs="+", help="the names of the sets to measure")
    parser.add_argument("--before", help="a Python file with another `project`")
    parser.add_argument("--sheets", type=Path, help="a folder for contact sheets")
    given = parser.parse_args()
    torch.set_num_threads(1)
    model, rng = Model.load(given.model, device="cpu"), np.random.default_rng(given.seed)
    sets = dict(own_pictures(model, given.pictures, rng))
    for path in given.data:
        sets[path.stem] = labelled_pictures(path, model.manifest.image_size, given.pictures, rng)
    methods = {"before": runpy.run_path(given.before)["project"]} if given.before else {}
    methods["now"] = project
    for label, method in methods.items():
        began = time.process_time()
        method(model, sets["own"][0][0], model.space)
        print(f"first call, {label}: {time.process_time() - began:.2f} s of CPU")
    for name in given.only or sets:
        rows = [[picture for picture, _, _ in sets[name]]]
        for label, method in methods.items():
            figures, found = measure(method, model, sets[name])
            print(f"{name}, {label}: {figures}", flush=True)
            rows.append(found)
        if given.sheets:
            save_sheet(given.sheets / f"{name}.png", np.array(rows))


if __name__ == "__main__":
    main()
