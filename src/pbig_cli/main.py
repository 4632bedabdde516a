"""The command tree. A command's module is imported only when that command runs."""

import gc
import pkgutil
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import pbig
from pbig.errors import PbigError
from pbig_cli.startup import loading

# Each command's function or group, and the first sentence of its help.
COMMANDS = {
    "up": ("up:up", "Start everything, and open the page."),
    "serve": ("serve:serve", "Run one service."),
    "sample": ("sample:sample", "Write pictures from a model, one PNG each."),
    "train": ("train:train", "Train a model and add it."),
    "bench": ("bench:bench", "Measure a strategy with a simulated person."),
    "export": ("export:export", "Download a study's data, or back everything up."),
    "import": ("export:restore", "Restore a backup into an empty store, and the artifacts."),
    "models": ("models:app", "Add and list models, and manage what jobs have learned for them."),
    "jobs": ("jobs:app", "Queue, follow and cancel background jobs."),
    "keys": ("keys:app", "Make and revoke API keys, and see to their webhooks."),
    "apps": ("apps:app", "Give an app's pages its own look and words."),
    "studies": ("studies:app", "Set up and run crowd studies."),
    "explore": ("explore:app", "Mix the results of finished sessions."),
}


class _LazyGroup(TyperGroup):
    """Lists placeholders, and swaps the one that is called for the real command."""

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, _, rest = super().resolve_command(ctx, args)
        return name, name and _load(name), rest


def _load(name: str) -> Any:
    with loading():
        command = pkgutil.resolve_name(f"pbig_cli.{COMMANDS[name][0]}")
    parent = typer.Typer(rich_markup_mode=None)
    if isinstance(command, typer.Typer):
        parent.add_typer(command, name=name)
    else:
        parent.command(name)(command)
    return typer.main.get_group(parent).commands[name]


app = typer.Typer(
    cls=_LazyGroup,
    help="Find the picture that a person has in mind.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _name, (_, _summary) in COMMANDS.items():
    app.command(_name, help=_summary)(lambda: None)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"pbig {pbig.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        app(prog_name="pbig")
    except (PbigError, OSError) as error:
        sys.exit(f"error: {error}")
    finally:
        gc.freeze()  # The collections at exit would only delay it.
