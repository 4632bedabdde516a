"""Times `pbig models add` and a first screen for each kind of model, small and large.

    python benchmarks/model_kinds.py [--sd-turbo] [--worker] [--embedding-seconds N] [KIND ...]

All weights are random. A first screen is a new session with four pictures, once all have arrived.
The first session on a model also waits for the generator to load it, and the second doesn't.
"""

import argparse
import io
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
from PIL import Image
from random_models import KINDS, sd_turbo
from stack import Stack, pbig

PATIENCE_SECONDS = 1800


def add(stack, name, arguments):
    """The seconds that it took, and the most megabytes that the command or the worker held."""
    began, most, log = time.perf_counter(), 0, Path(stack.home, "add.log")
    command = ["models", "add", name, *arguments]
    with (
        log.open("w") as file,
        suppress(psutil.NoSuchProcess),  # It has ended by itself when `pbig` comes to stop it.
        pbig(stack.home, *command, stdout=subprocess.DEVNULL, stderr=file) as process,
    ):
        watched = [process, stack.processes["worker"]]
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                trees = ([each, *each.children(recursive=True)] for each in watched)
                most = max(most, *(sum(p.memory_info().rss for p in tree) for tree in trees))
            time.sleep(0.1)
    if process.returncode:
        raise RuntimeError(log.read_text().splitlines()[-1])
    return time.perf_counter() - began, most >> 20


def until_ready(send):
    """A slow model's reply may say to come back later."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (reply := send()).status_code in (202, 503) and time.monotonic() < deadline:
        time.sleep(0.2)
    if reply.status_code not in (200, 201):
        raise RuntimeError(reply.text)
    return reply


def first_screen(http, name):
    (model,) = [m for m in http.get("/v1/models").json()["models"] if m["name"] == name]
    condition = {"text": "a red barn"} if model["condition"] == "prompt" else {}
    body, began = {"model": name, "choices": 4, "condition": condition}, time.perf_counter()
    view = until_ready(lambda: http.post("/v1/sessions", json=body)).json()

    def fetch(url):
        Image.open(io.BytesIO(until_ready(lambda: http.get(url)).content)).load()

    with ThreadPoolExecutor() as pool:
        list(pool.map(fetch, view["query"]["images"]))
    seconds = time.perf_counter() - began
    fetch(view["estimate"]["image"])  # So that the next row doesn't wait behind it.
    http.delete(f"/v1/sessions/{view['id']}").raise_for_status()
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kinds", nargs="*", help=f"By default all of: {', '.join(KINDS)}")
    parser.add_argument("--sd-turbo", action="store_true", help="Needs 12 GB, and a GPU or an hour")
    parser.add_argument("--worker", action="store_true", help="Import as a job")
    parser.add_argument("--embedding-seconds", help="By default, no embedding is learned")
    options = parser.parse_args()
    if unknown := set(options.kinds) - KINDS.keys():
        parser.error(f"unknown kind {min(unknown)}")
    kinds = {name: KINDS[name] for name in options.kinds or KINDS}
    kinds |= {"sd-turbo": sd_turbo} if options.sd_turbo else {}

    print("| Model | Files, MB | `models add`, s | Its memory, MB | First screen, s | Next, s |")
    print("| --- | --: | --: | --: | --: | --: |")
    with (
        Stack() as stack,
        httpx.Client(base_url=stack.url, headers=stack.operator, timeout=PATIENCE_SECONDS) as http,
    ):
        seconds = options.embedding_seconds
        flags = ["--embedding-seconds", seconds] if seconds else ["--no-embedding"]
        flags += ["--worker", "--url", stack.url] * options.worker
        for name, write in kinds.items():
            (folder := Path(stack.home, "sources", name).absolute()).mkdir(parents=True)
            arguments = write(folder)
            size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
            row = [write.__doc__.rstrip("."), f"{size / 2**20:,.1f}"]
            try:
                seconds, megabytes = add(stack, name, [*arguments, *flags])
                row += [f"{seconds:.1f}", f"{megabytes:,}"]
                row += [f"{first_screen(http, name):.2f}" for _ in range(2)]
            except RuntimeError as error:
                row.append(str(error))
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
