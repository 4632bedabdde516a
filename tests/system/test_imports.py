"""What each entry point imports, since that decides how soon it starts."""

import subprocess
import sys

import pytest
from typer.testing import CliRunner

from pbig_cli.main import COMMANDS, app

# What no process needs until it has such work: another store, a trace, an import or a report.
ON_DEMAND = {
    *("redis", "celery", "botocore", "opentelemetry.sdk", "huggingface_hub.file_download"),
    *("torch._dynamo", "torchvision", "sympy", "onnx", "onnxruntime", "diffusers"),
    *("matplotlib", "scipy", "pyarrow"),
}
SERVERS = {"torch", "fastapi", "grpc"}


def imported_by(code):
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    command = [sys.executable, "-c", f"{report}\n{code}"]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())


def helping(*commands):
    """Code that loads each command, as running it would."""
    calls = (f"app([*{command.split()}, '--help'], standalone_mode=False)" for command in commands)
    return "\n".join(["from pbig_cli.main import app", *calls])


@pytest.mark.parametrize(
    ("code", "used", "unused"),
    [
        (helping(""), "typer", {*SERVERS, "numpy", "pydantic", "httpx", "rich"}),
        (
            helping("keys", "apps", "explore", "studies", "export", "import", "serve"),
            "pbig_cli.studies",
            {*SERVERS, "numpy", "PIL"},
        ),
        (helping("models", "jobs", "sample", "train", "bench"), "pbig_cli.bench", SERVERS),
        (helping("up"), "pbig_cli.up", {"torch", "fastapi", "numpy"}),
        ("import pbig_orchestrator.service", "fastapi", {"torch"}),
        ("import pbig_worker.service", "pbig.jobs.store", SERVERS),
        ("import pbig_generator.service, pbig_reward.service", "torch", {"fastapi"}),
    ],
    ids=["help", "remote commands", "other commands", "up", "orchestrator", "worker", "torch"],
)
def test_an_entry_point_imports_only_what_it_uses(code, used, unused):
    modules = imported_by(code)
    assert used in modules
    assert not modules & (ON_DEMAND | unused)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_is_listed_with_the_start_of_its_own_help(name):
    usage, summary = CliRunner().invoke(app, [name, "--help"]).stdout.split("\n\n")[:2]
    assert f" {name} [OPTIONS]" in usage
    assert " ".join(summary.split()).startswith(COMMANDS[name][1])


def test_a_mistyped_command_gets_a_suggestion():
    result = CliRunner().invoke(app, ["studys"])
    assert result.exit_code == 2
    assert "Did you mean 'studies'" in result.output
