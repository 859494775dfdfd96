"""What the benchmarks share: a scratch repository, one measured run, and a fair race."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple


class Run(NamedTuple):
    output: str
    seconds: float
    megabytes: float  # the peak of the largest process among the command and its children


class Repository:
    """Commands run with this Python's programs first on PATH, and with none of the user's git settings."""

    def __init__(self, root: Path) -> None:
        self.root = root
        root.mkdir()
        settings = root.parent / "gitconfig"
        settings.write_text("[user]\nname = benchmark\nemail = benchmark@example.invalid\n[gc]\nauto = 0\n")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")} | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "GIT_CONFIG_GLOBAL": str(settings),
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self.run("git", "init", "-b", "main")

    def run(self, *argv: str | Path, expect: int = 0) -> Run:
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            start = time.perf_counter()
            with subprocess.Popen(argv, cwd=self.root, env=self.env, stdout=output, stderr=errors) as process:
                _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            output.seek(0)
            errors.seek(0)
            if (code := os.waitstatus_to_exitcode(status)) != expect:
                said = (output.read() + errors.read()).decode(errors="replace")
                sys.exit(f"{' '.join(map(str, argv))} exited {code}, not {expect}:\n{said}")
            megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
            return Run(output.read().decode(errors="replace"), seconds, megabytes)

    def commit(self, subject: str, files: Mapping[str, str]) -> None:
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)
        self.run("git", "add", ".")
        self.run("git", "commit", "-qm", subject)


@contextmanager
def scratch_repository() -> Iterator[Repository]:
    """The folder above it is scratch space too."""
    with tempfile.TemporaryDirectory() as folder:
        yield Repository(Path(folder, "work"))


def race(contenders: Mapping[str, Callable[[], float]], rounds: int) -> list[float]:
    """Prints and returns the median of the seconds that each contender reports.

    They take turns, in an order that flips each round, so that a busy spell slows all alike. A first
    round only warms the caches.
    """
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for number in range(rounds + 1):
        for name in list(contenders)[:: -1 if number % 2 else 1]:
            seconds = contenders[name]()
            times[name] += [seconds] * bool(number)
    for name, seconds_each in times.items():
        spread = f"{min(seconds_each):.3f} to {max(seconds_each):.3f} in {rounds} runs"
        print(f"{name:40}{statistics.median(seconds_each):8.3f} s   ({spread})")
    return [statistics.median(seconds_each) for seconds_each in times.values()]


def within(name: str, figure: float, bound: float) -> bool:
    print(f"{name:40}{figure:8.2f}     (bound {bound:g}: {'met' if figure <= bound else 'MISSED'})")
    return figure <= bound
