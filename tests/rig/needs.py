"""Real parts that a machine may lack. `.ci/run` installs them all and makes a skip an error."""

import os
import shutil
from pathlib import Path

import pytest

FULL = bool(os.environ.get("LOOPBOT_TEST_FULL"))


def missing(reason):
    if os.environ.get("LOOPBOT_TEST_STRICT"):
        pytest.fail(f"this run may not skip: {reason}")
    pytest.skip(reason)


def program(name):
    return shutil.which(name) or missing(f"needs {name} on PATH")


def npm_package(name):
    """The folder of an npm package under $LOOPBOT_TEST_NPM, or None."""
    folder = Path(os.environ.get("LOOPBOT_TEST_NPM", "/nonexistent"), "node_modules", name)
    return folder if folder.is_dir() else None
