"""The `loopbot` command. A subcommand's module is imported only when it is used."""

import atexit
import gc
import io
import sys
from importlib import import_module

import click

from loopbot.core.errors import Halt, LoopbotError

COMMANDS = (
    *("run", "verify", "review", "backtest", "backlog", "status", "report"),
    *("say", "hook", "init", "doctor", "demo"),
)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(f"loopbot.cli.{cmd_name}"), cmd_name) if cmd_name in COMMANDS else None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="loopbot")
def cli() -> None:
    """Works through a backlog and opens pull requests that it has proved.

    \b
    Examples:
      loopbot demo                     watch an iteration; needs no key
      loopbot backtest --proof-only    try the proof on your own history
      loopbot init                     set up this repository
      loopbot verify --base main       prove a branch; needs no model
      loopbot review --base main       prove it, and have a model try to break it
    """


def main() -> None:
    # Imports make many objects and little garbage, and nothing needs collecting on the way out.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a terminal may lack a title's characters
            stream.reconfigure(errors="backslashreplace")
    try:
        cli(prog_name="loopbot")
    except LoopbotError as error:
        _fail(str(error), error.exit_code)
    except Halt as halt:
        _fail(str(halt), 1)
    except OSError as error:
        _fail(f"{error}. Check the path, its permissions and the free space.", 2)


def _fail(message: str, code: int) -> None:
    from loopbot.cli.output import tell

    tell(f"loopbot: {message}")
    sys.exit(code)
