"""A tiny data set and sentence encoder, from which a model learns its condition in seconds."""

import json
import warnings

import torch
from PIL import Image, ImageDraw

WORDS = ["[UNK]", "red", "blue"]


class _Words(torch.nn.Embedding):
    def forward(self, input_ids):
        return super().forward(input_ids)


def write_text_encoder(folder):
    """Stands in for the model hub's, so that no test needs a network."""
    (folder / "onnx").mkdir(parents=True)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _Words.from_pretrained(torch.eye(len(WORDS), 8)),
            (torch.zeros(1, 2, dtype=torch.long),),
            folder / "onnx/model.onnx",
            input_names=["input_ids"],
            dynamic_axes={"input_ids": {1: "tokens"}},
            dynamo=False,
        )
    model = {
        "type": "WordLevel",
        "vocab": {w: i for i, w in enumerate(WORDS)},
        "unk_token": "[UNK]",
    }
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "Whitespace"},
        "model": model,
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder


def block(colour, left, outline=False):
    picture = Image.new("RGB", (64, 64), "white")
    corners = (4, 8, 28, 56) if left else (36, 8, 60, 56)
    ImageDraw.Draw(picture).rectangle(corners, None if outline else colour, colour, 2)
    return picture


def write_blocks(folder):
    """A red or blue block, left or right. Its text says the colour, and its pair the side."""
    folder.mkdir(parents=True)
    rows = ["file_name,text,source_file_name"]
    for colour in ("red", "blue"):
        for left in (0, 1):
            block(colour, left).save(folder / f"{colour}{left}.png")
            block("black", left).save(folder / f"side{left}.png")
            rows.append(f"{colour}{left}.png,a {colour} block,side{left}.png")
    (folder / "metadata.csv").write_text("\n".join(rows))
    return folder


def colour_of(pixels):
    red, _, blue = pixels.reshape(-1, 3).mean(0)
    return "red" if red > blue else "blue"


def is_left(pixels):
    half = pixels.shape[1] // 2
    return bool(pixels[:, :half].mean() < pixels[:, half:].mean())
