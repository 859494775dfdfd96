"""Commands with a time limit and a bare environment, and a repository made with them."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

SECONDS = 300
KEPT = ("HOME", "LANG", "LD_LIBRARY_PATH", "TMPDIR")
IDENTITY = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid")


def run(folder: Path, *argv: str | Path, **more: str) -> subprocess.CompletedProcess[str]:
    env = {name: os.environ[name] for name in KEPT if name in os.environ} | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
    }
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(argv, cwd=folder, env=env | more, text=True, process_group=0, **pipes) as process:
        try:
            output, errors = process.communicate(timeout=SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            output, errors = "", f"No end after {SECONDS} s."
    return subprocess.CompletedProcess(argv, process.returncode, output, errors)


def git(folder: Path, *arguments: str | Path) -> str:
    done = run(folder, "git", *IDENTITY, *arguments)
    if done.returncode:
        raise RuntimeError(f"git {arguments[0]} failed in {folder}: {done.stderr}")
    return done.stdout


def make_repository(
    root: Path, main: Iterable[tuple[str, Mapping[str, str]]], work: Iterable[tuple[str, Mapping[str, str]]]
) -> None:
    """Each commit is a subject and files. The branch `work` starts from `main`, and is left checked out."""
    root.mkdir(parents=True)
    git(root, "init", "-q", "-b", "main")
    _commit(root, main)
    git(root, "switch", "-qc", "work")
    _commit(root, work)


def _commit(root: Path, commits: Iterable[tuple[str, Mapping[str, str]]]) -> None:
    for subject, files in commits:
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        git(root, "add", ".")
        git(root, "commit", "-qm", subject)
