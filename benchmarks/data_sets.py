"""Writes the folders that conditions.py trains and tests on. A tenth of each is held out.

Emoji that differ only in skin tone are held out together, so no held-out text has a twin.
"""

import argparse
import csv
import gzip
import io
import re
import zipfile
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

FASHION = {5: "sandal", 7: "sneaker", 8: "bag", 9: "ankle boot"}


def from_zip(path):
    archive = zipfile.ZipFile(path)
    (table,) = [name for name in archive.namelist() if name.endswith("metadata.csv")]
    for row in csv.DictReader(io.StringIO(archive.read(table).decode())):
        yield row, Image.open(archive.open(table.replace("metadata.csv", row["file_name"])))


def from_fashion(folder):
    def read(name, header):
        return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8)[header:]

    images = read("t10k-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28)
    for i, (image, label) in enumerate(
        zip(images, read("t10k-labels-idx1-ubyte.gz", 8), strict=True)
    ):
        if label in FASHION:
            yield {"file_name": f"{i}.png", "kind": FASHION[label]}, Image.fromarray(255 - image)


def write(folder, pictures):
    parts = {"train": [], "held-out": []}
    for row, picture in pictures:
        family = re.sub(r"[ ,-]*tone ?\d", "", row.get("text", row["file_name"]))
        part = "train" if zlib.crc32(family.encode()) % 10 else "held-out"
        (folder / part).mkdir(parents=True, exist_ok=True)
        picture.save(folder / part / row["file_name"])
        parts[part].append(row)
    for part, rows in parts.items():
        with (folder / part / "metadata.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zips", type=Path, help="the folder of cartoon-faces.zip and emoji.zip")
    parser.add_argument("--fashion", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--out", type=Path, default=Path("runs/sets"))
    given = parser.parse_args()
    write(given.out / "faces", from_zip(given.zips / "cartoon-faces.zip"))
    write(given.out / "emoji", from_zip(given.zips / "emoji.zip"))
    write(given.out / "fashion", from_fashion(given.fashion))


if __name__ == "__main__":
    main()
