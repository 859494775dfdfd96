"""Fetching one of loopbot's extras when a project first needs it."""

import os
import sys
from pathlib import Path

from loopbot.core.errors import ServiceError
from loopbot.core.secrets import job_secrets
from loopbot.core.text import shorten
from loopbot.system import process

PATIENCE_SECONDS = 1200
_OPTIONS = (
    "--quiet",
    "--disable-pip-version-check",
    "--no-deps",
    "--only-binary",
    ":all:",
    "--require-hashes",
)


def fetch_extra(extra: str, what: str, pins: Path, library: Path) -> None:
    result = run_python(
        library.parent, "-m", "pip", "install", *_OPTIONS, "--target", str(library), "-r", str(pins)
    )
    if result.exit:
        remedy = f"Check the network, or install loopbot with its extra `{extra}`."
        raise ServiceError(f"pip could not fetch {what}.", f"{remedy}\n{shorten(result.output, 1000)}")


def run_python(folder: Path, *arguments: str) -> process.Result:
    launch = process.Launch(
        [sys.executable, "-I", *arguments], os.environ, folder, secrets=job_secrets(os.environ)
    )
    return process.run(launch, PATIENCE_SECONDS)
