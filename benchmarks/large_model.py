"""Adds a StyleGAN2 at 1024 px with its discriminator, and searches it beside `faces`, in 3 GiB.

Its weights are random. Any process whose resident memory passes the cap is killed, as in a pod.
"""

import argparse
import io
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil
import torch
from PIL import Image
from stack import free_port

from pbig.client import Client
from pbig.models.networks.stylegan2 import Discriminator, Mapping, Synthesis
from pbig.runtime.admin_key import read_admin_key

CHANNELS = (512, 512, 512, 512, 512, 256, 128, 64, 32)


def write_checkpoint(path):
    """As rosinality's trainer saves one."""
    torch.manual_seed(0)
    generator = Synthesis(512, CHANNELS)
    generator.style = Mapping(512, 8)
    for layer in (generator.to_rgb1, *generator.to_rgbs):  # So that few pixels are clipped.
        layer.conv.weight.data *= 0.1
    judge = {k: v for k, v in Discriminator(CHANNELS).state_dict().items() if k != "spread"}
    torch.save({"g_ema": generator.state_dict(), "d": judge}, path)


class Cap:
    """Watches this program's own children, and notes the most memory that each has held."""

    def __init__(self, megabytes):
        self._megabytes, self._watched, self.peaks, self.killed = megabytes, {}, {}, []
        threading.Thread(target=self._watch, daemon=True).start()

    def add(self, name, process):
        self._watched = self._watched | {name: process}

    def _watch(self):
        while True:
            for name, process in self._watched.items():
                with suppress(psutil.Error, OSError):
                    self.peaks[name] = max(self.peaks.get(name, 0), self._peak(process))
                    if self.peaks[name] > self._megabytes:
                        process.kill()
                        self.killed.append(name)
            time.sleep(0.05)

    @staticmethod
    def _peak(process):
        """Linux keeps the highest figure, so that nothing is missed between two looks."""
        if sys.platform != "linux":
            return process.memory_info().rss >> 20
        lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
        return max((int(x.split()[1]) >> 10 for x in lines if x.startswith("VmHWM")), default=0)


def screens(client, model):
    """Searches, and yields the seconds that each screen took to arrive."""
    began, session = time.perf_counter(), client.start(model)
    while True:
        for url in session.view.query.images:
            client.image(url)
        yield time.perf_counter() - began, session
        began = time.perf_counter()
        session.answer(0)


def search_both(url, key, answers):
    def search_large():
        with Client(url, key, patience=600) as client:
            seen = [x for _, x in zip(range(answers + 1), screens(client, "large"), strict=False)]
            result = client.image(seen[-1][1].finish().result.image)
        return [seconds for seconds, _ in seen], Image.open(io.BytesIO(result)).width

    with Client(url, key) as client, ThreadPoolExecutor(1) as pool:
        faces, beside = screens(client, "faces"), []
        alone = [next(faces)[0] for _ in range(20)]
        large = pool.submit(search_large)
        while not large.done():
            beside.append(next(faces)[0])
            time.sleep(0.5)
    seconds, side = large.result()
    return {"`faces` alone": alone, "`faces` beside it": beside, f"The {side} px model": seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=3072)
    parser.add_argument("--answers", type=int, default=2)
    given = parser.parse_args()
    cap, port = Cap(given.megabytes), free_port()
    with TemporaryDirectory() as home:
        settings = {"HOME": home, "DEVICE": "cpu", "GENERATOR_MEGABYTES": given.megabytes}
        environment = {k: v for k, v in os.environ.items() if not k.startswith("PBIG_")}
        environment |= {f"PBIG_{name}": str(value) for name, value in settings.items()}

        def pbig(*arguments, **options):
            command = [sys.executable, "-m", "pbig_cli", *map(str, arguments)]
            return psutil.Popen(command, env=environment, **options)

        write_checkpoint(checkpoint := Path(home, "stylegan2.pt"))
        began = time.perf_counter()
        adding = pbig("models", "add", "large", checkpoint, "--no-embedding", stdout=sys.stderr)
        cap.add("`pbig models add`", adding)
        if adding.wait():
            sys.exit(f"adding it failed, at {cap.peaks}")
        waits = {"`pbig models add`": [time.perf_counter() - began]}
        up = pbig("up", "--no-browser", "--port", port, stdout=subprocess.PIPE)
        try:
            if b"ready" not in up.stdout.readline():
                sys.exit("pbig up didn't start")
            for child in up.children():
                cap.add(child.cmdline()[-2].capitalize(), child)
            key = read_admin_key(Path(home))
            waits |= search_both(f"http://127.0.0.1:{port}", key, given.answers)
            time.sleep(0.2)  # For the cap's last look.
        finally:
            up.terminate()
            up.wait()
    print(f"| Process | Peak MiB, of {given.megabytes:,} |\n| --- | --- |")
    for name, peak in cap.peaks.items():
        print(f"| {name} | {peak:,}{', killed' if name in cap.killed else ''} |")
    print("\n| Wait for the command, or for a screen | Count | Median s | Longest s |")
    print("| --- | --- | --- | --- |")
    for name, seconds in waits.items():
        print(f"| {name} | {len(seconds)} | {median(seconds):.2f} | {max(seconds):.2f} |")
    sys.exit(bool(cap.killed))


if __name__ == "__main__":
    main()
