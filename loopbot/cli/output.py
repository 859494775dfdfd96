"""Results go to standard output and progress to standard error: live in a terminal, plain lines in CI."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from loopbot.core.progress import Progress
from loopbot.core.secrets import job_secrets, mask
from loopbot.core.text import one_line
from loopbot.render.text import for_log, for_terminal, money

if TYPE_CHECKING:
    from rich.status import Status

SUMMARY_BYTES = 1_000_000
_KEYS = ("id", "item", "branch")  # a program passes these back, so they are never masked


def _safe(text: str) -> str:
    return for_log(mask(text, job_secrets(os.environ)))


def show(text: str) -> None:
    click.echo(_safe(text))


def tell(text: str) -> None:
    with suppress(OSError):  # nobody is watching, and the work goes on
        click.echo(_safe(text), err=True)


def show_json(value: object, indent: int | None = 2) -> None:
    import json

    text = json.dumps(_masked(msgspec.to_builtins(value), job_secrets(os.environ)), indent=indent)
    # An Actions runner obeys ##[…] anywhere in a line. The escape reads back as the same JSON.
    click.echo(text.replace("##[", "#\\u0023["))


def _masked(value: object, secrets: tuple[str, ...]) -> object:
    if isinstance(value, dict):
        return {key: each if key in _KEYS else _masked(each, secrets) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_masked(each, secrets) for each in value]
    return mask(value, secrets) if isinstance(value, str) else value


def show_markdown(text: str) -> None:
    if not sys.stdout.isatty():
        return show(f"\n{for_terminal(text, unfolded=True)}\n")
    from rich.console import Console
    from rich.markdown import Markdown
    from rich.panel import Panel

    return Console().print(Panel(Markdown(for_terminal(_safe(text), unfolded=False))))


def annotate(commands: list[str], beside_json: bool) -> None:
    """An Actions runner reads both streams."""
    for command in commands if os.environ.get("GITHUB_ACTIONS") == "true" else ():
        click.echo(mask(command, job_secrets(os.environ)), err=beside_json)


def step_outputs(values: dict[str, str]) -> None:
    if path := os.environ.get("GITHUB_OUTPUT"):
        with Path(path).open("a", encoding="utf-8") as outputs:
            outputs.writelines(f"{name}={value}\n" for name, value in values.items())


def step_summary(markdown: str) -> None:
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(path).open("ab") as summary:
            data = mask(markdown, job_secrets(os.environ)).encode(errors="replace")
            summary.write(
                data[:SUMMARY_BYTES] + b"\n\nThe rest is cut." * (len(data) > SUMMARY_BYTES) + b"\n"
            )


class Lines(Progress):
    def __init__(self) -> None:
        self._started = time.monotonic()
        self._money = ""

    def _stamped(self, line: str) -> str:
        seconds = int(time.monotonic() - self._started)
        return f"[{seconds // 60}:{seconds % 60:02}{self._money}] {line}"

    def say(self, line: str) -> None:
        tell(self._stamped(line))

    def doing(self, activity: str) -> None:
        self.say(one_line(activity, 160))

    def spent(self, usd: float | None) -> None:
        self._money = f" {money(usd)}"


class Live(Lines):
    def __init__(self, status: "Status") -> None:
        super().__init__()
        self._status = status

    def say(self, line: str) -> None:
        with suppress(OSError):
            self._status.console.print(_safe(self._stamped(line)), markup=False, highlight=False, emoji=False)

    def doing(self, activity: str) -> None:
        from rich.text import Text

        self._status.update(Text(_safe(self._stamped(one_line(activity, 160))), "dim", no_wrap=True))


@contextmanager
def progress() -> Iterator[Progress]:
    if not sys.stderr.isatty() or os.environ.get("CI"):
        yield Lines()
        return
    from rich.console import Console

    with Console(stderr=True).status("") as status:
        yield Live(status)
