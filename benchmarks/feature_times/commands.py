"""The `pbig` command: starting, models and training."""

import os
import re
import subprocess
import time
from unittest.mock import patch

from feature_times.inputs import adding, photos
from feature_times.subject import Row

_TRAINING_SECONDS, _FEWEST_STEPS, _STEPS = 3, 4, 9999


def starting(subject):
    for command in ("--help", "models add --help"):
        seconds = subject.time_command(*command.split(), repeats=3)
        yield Row("Help", "CLI", f"`pbig {command}`", seconds)
    for name, command in (("`studies list`", "studies"), ("`jobs list`", "jobs")):
        seconds = subject.time_command(command, "list", "--url", subject.stack.url, repeats=3)
        yield Row("Asking the server", "CLI", name, seconds)
    yield Row("`pbig up`, until ready", "CLI", "A new home, Redis", subject.stack.ready_seconds)


def models(subject):
    subject.run("models", "list")  # It sets the new home up.
    for name, kind in (("DCGAN, 64 px", "dcgan"), ("StackGAN++, 256 px", "stackgan")):
        seconds = subject.time_command(*adding(subject, kind))
        yield Row("`models add`, with no embedding", "CLI", name, seconds)
    yield Row("`models list`", "CLI", "3 models", subject.time_command("models", "list"))
    for count in (3, 200):
        options = ["--count", count, "--out", subject.folder / "samples"]
        seconds = subject.time_command("sample", "faces", *options)
        yield Row("`sample`", "CLI", f"{count} pictures", seconds)


def training(subject):
    for count, size, side in ((70, (80, 60), 32), (200, (1024, 768), 128)):
        source = photos(subject.folder / f"photos-{count}", count, size)
        options = ["--size", side, "--steps", _STEPS, "--warmup-steps", 0]
        options += ["--out", subject.folder / f"run-{count}"]
        began, pipes = subject.clock(), {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with (
            patch.dict(os.environ, FORCE_COLOR="1", TERM="xterm"),  # So that it draws its bar.
            subject.start("train", source, *options, **pipes) as process,
        ):
            if not any(b"Training on" in line for line in process.stdout):
                raise SystemExit("pbig train didn't start")
            name = f"{count} photos, {side} px"
            yield Row("`train`, until the first step", "CLI", name, subject.clock() - began)
            yield Row("`train`, a GAN's step", "CLI", name, _step_seconds(subject, process.stdout))


def _step_seconds(subject, output):
    """From the progress bar, which is drawn twice a second. The first step is left out."""
    first = None
    while drawn := output.read1():
        if steps := [int(n) for n in re.findall(rb"(\d+)/%d" % _STEPS, drawn) if int(n)]:
            step, now = steps[-1], subject.clock()
            first = first or (step, now, time.monotonic() + _TRAINING_SECONDS)
            if step >= first[0] + _FEWEST_STEPS and time.monotonic() > first[2]:
                return (now - first[1]) / (step - first[0])
    raise SystemExit("pbig train stopped")
