"""The wait for a slow model's next screen, with and without drawing ahead.

The model sleeps for each picture. The person thinks for about 3 s, and chooses the picture that
is nearest to a target, without a slip, so they are easier to foresee than a real one. All settings
run at once, each on its own generator: they mostly sleep.

    python benchmarks/look_ahead.py
"""

import io
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import torch
from PIL import Image
from stack import free_port, running

from pbig.models.catalog import Catalog
from pbig.models.importing.add import import_model
from pbig.models.importing.options import Options
from pbig.runtime.settings import Settings

CASES = [(0.25, 4), (0.5, 4), (1, 4), (1, 2)]  # Seconds for a picture, and choices.
THINKING, RUNNING_SECONDS = (2, 4), 80
CODE = """
import os
import time

from torch import nn


class Sleeper(nn.Module):
    prior, noise_dim = "normal", 32

    def __init__(self):
        super().__init__()
        self.dense = nn.Linear(32, 3 * 16 * 16)

    def forward(self, noise):
        time.sleep(len(noise) * float(os.environ.get("PICTURE_SECONDS", 0)))
        return self.dense(noise).tanh().view(-1, 3, 16, 16)
"""


def add_model(home):
    (home / "sleeper.py").write_text(CODE)
    torch.manual_seed(0)
    weights = {"dense.weight": torch.randn(768, 32) / 8, "dense.bias": torch.zeros(768)}
    torch.save(weights, home / "sleeper.pt")
    (scratch := home / "scratch").mkdir()
    options = Options(generator_class=f"{home / 'sleeper.py'}:Sleeper", range="-1,1")
    folder, _ = import_model("sleeper", str(home / "sleeper.pt"), options, scratch)
    Catalog(Settings(home=home)).add("sleeper", folder)


def serve(stack, service, home, seconds=0, **settings):
    """Gives its address, and that of its metrics."""
    ports = {"port": free_port(), "metrics_port": free_port()}
    settings |= ports | {"home": home, "log_level": "warning"}
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PBIG_")}
    environment |= {f"PBIG_{name.upper()}": str(value) for name, value in settings.items()}
    environment["PICTURE_SECONDS"] = str(seconds)
    stack.enter_context(
        running([sys.executable, "-m", "pbig_cli", "serve", service], env=environment)
    )
    return [f"127.0.0.1:{port}" for port in ports.values()]


def wait_until_ready(http):
    for _ in range(600):
        with suppress(httpx.TransportError):
            if http.get("/readyz").is_success:
                return
        time.sleep(0.2)
    sys.exit("the services didn't start")


def search(http, choices):
    """The wait after each answer, until all the next choices have arrived."""

    def pixels(url):
        return np.float32(Image.open(io.BytesIO(http.get(url).raise_for_status().content)))

    body = {"model": "sleeper", "choices": choices, "practice": True, "seed": 0}
    view = http.post("/v1/sessions", json=body).raise_for_status().json()
    headers = {"Authorization": f"Bearer {view['token']}"}
    target, shown = pixels(view["target"]["image"]), list(map(pixels, view["query"]["images"]))
    rng, waits, end = np.random.default_rng(0), [], time.monotonic() + RUNNING_SECONDS
    while time.monotonic() < end:
        time.sleep(thought := rng.uniform(*THINKING))
        choice = int(np.argmin([np.linalg.norm(picture - target) for picture in shown]))
        answer = {"query_id": view["query"]["id"], "choice": choice}
        answer["milliseconds"], began = round(1000 * thought), time.monotonic()
        reply = http.post(f"/v1/sessions/{view['id']}/answers", json=answer, headers=headers)
        view = reply.raise_for_status().json()
        shown = list(map(pixels, view["query"]["images"]))
        waits.append(time.monotonic() - began)
    return waits


def ahead(metrics, outcome):
    series = f'pbig_images_ahead_total{{outcome="{outcome}"}}'
    lines = httpx.get(f"http://{metrics}/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(series))


def main():
    with ExitStack() as stack:
        add_model(home := Path(stack.enter_context(TemporaryDirectory())))
        reward, _ = serve(stack, "reward", home)
        runs = []
        for seconds, choices in CASES:
            for on in (False, True):
                generator, _ = serve(stack, "generator", home, seconds)
                targets = {"generator_target": generator, "reward_target": reward}
                address, metrics = serve(stack, "orchestrator", home, look_ahead=on, **targets)
                runs.append(
                    (httpx.Client(base_url=f"http://{address}", timeout=60), choices, metrics)
                )
        for http, *_ in runs:
            wait_until_ready(http)
        with ThreadPoolExecutor(len(runs)) as pool:
            waits = list(pool.map(lambda run: search(*run[:2]), runs))

        print(
            "| Seconds a picture | Choices | Wait without | With | Answers | Drawn ahead | Used |"
        )
        print("| --- | --- | --- | --- | --- | --- | --- |")
        for (seconds, choices), off, on, run in zip(
            CASES, waits[::2], waits[1::2], runs[1::2], strict=True
        ):
            drawn, used = (ahead(run[2], outcome) / len(on) for outcome in ("drawn", "used"))
            print(
                f"| {seconds} | {choices} | {np.mean(off):.2f} s | {np.mean(on):.2f} s "
                f"| {len(off)} and {len(on)} | {drawn:.1f} an answer | {used:.1f} |"
            )


if __name__ == "__main__":
    main()
