"""Real parts that a machine may lack. `.ci/run` installs them all and makes a skip an error."""

import os
import shutil
import subprocess
from importlib import import_module
from pathlib import Path

import pytest

FULL = bool(os.environ.get("LOOPBOT_TEST_FULL"))


def missing(reason):
    if os.environ.get("LOOPBOT_TEST_STRICT"):
        pytest.fail(f"this run may not skip: {reason}")
    pytest.skip(reason)


def program(name):
    return shutil.which(name) or missing(f"needs {name} on PATH")


def sandbox(mode="bubblewrap"):
    if mode == "bubblewrap":
        probe = [program("bwrap"), "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
    else:
        probe = [program("unshare"), "--mount", "--net", program("setpriv"), "--reuid=50000", "true"]
    if subprocess.run(probe, capture_output=True).returncode:
        missing(f"needs {'namespaces' if mode == 'bubblewrap' else 'root'} for the {mode} sandbox")


def module(name):
    try:
        return import_module(name)
    except ImportError:
        return missing(f"needs the Python module {name}")


def npm_package(name):
    """The folder of an npm package under $LOOPBOT_TEST_NPM, or None."""
    folder = Path(os.environ.get("LOOPBOT_TEST_NPM", "/nonexistent"), "node_modules", name)
    return folder if folder.is_dir() else None


def postgres():
    if not (shutil.which("initdb") or list(Path("/usr/lib/postgresql").glob("*/bin/initdb"))):
        missing("needs PostgreSQL")
    program("psql")


def node_modules():
    return (npm_package("vitest") or missing("needs the JavaScript runners from npm")).parent


def wheels():
    return os.environ.get("LOOPBOT_TEST_WHEELS") or missing("needs the wheels that .ci/run downloads")


def python(version):
    """The folder of its programs."""
    programs = Path(os.environ.get("LOOPBOT_TEST_PYTHONS", "/nonexistent"), version, "bin")
    return programs if programs.is_dir() else missing(f"needs Python {version} under LOOPBOT_TEST_PYTHONS")


def from_conda(name):
    """PATH, with the folder in front in which `.ci/run --full` installs the larger programs."""
    folder = Path(os.environ.get("LOOPBOT_TEST_CONDA", "/nonexistent"), "bin")
    if not (folder / name).exists():
        missing(f"needs {name} from conda-forge")
    return f"{folder}{os.pathsep}{os.environ['PATH']}"
