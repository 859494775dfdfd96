"""One old commit and its parent, ready for today's gates."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from loopbot.backtest.commits import Commit
from loopbot.core.errors import UsageError
from loopbot.core.progress import Progress
from loopbot.core.secrets import job_secrets, scrub
from loopbot.core.settings.config import CONFIG_PATH, Config
from loopbot.core.settings.packages import tested_by
from loopbot.git.checkout import Checkout
from loopbot.git.upstream import Upstream
from loopbot.git.work_folder import open_work_folder
from loopbot.proof import paths
from loopbot.proof.change import Change
from loopbot.proof.collect import Collector, absent_packages

MOST_DIFF_CHARACTERS = 100_000
# The real settings could fail an old commit's linter.
STAND_IN = {CONFIG_PATH: b"# A backtest takes its settings from the working tree.\n"}


class Unsuitable(UsageError):
    """The commit can tell nothing about loopbot."""


class Misfit(Unsuitable):
    """Not with these settings, or not on this machine."""


@dataclass(frozen=True)
class Bench:
    """What all the commits of one backtest share."""

    checkout: Checkout
    config: Config
    branch: str  # the name under which gates expect the base
    cache: Path
    progress: Progress

    @property
    def secrets(self) -> tuple[str, ...]:
        return job_secrets(os.environ, named=self.config.install_env)

    def for_showing(self, patch: bytes) -> str:
        text = scrub(patch.decode(errors="replace"), self.secrets)
        cut = len(text) - MOST_DIFF_CHARACTERS
        return text[:MOST_DIFF_CHARACTERS] + (f"\n[… {cut:,} characters cut …]" if cut > 0 else "")


@dataclass(frozen=True)
class Case:
    change: Change
    collector: Collector
    passed_over: str  # a sentence on the commands that the parent is too old for, if there are any


@contextmanager
def open_case(bench: Bench, commit: Commit) -> Iterator[Case]:
    bench.checkout.fill_in(commit.parent, commit.id)
    with open_work_folder(bench.checkout, cache=bench.cache) as folder:
        store = folder.store
        base = store.commit(commit.parent, STAND_IN)
        change = Change(store, base, store.commit(commit.id, STAND_IN, parents=[base]))
        upstream = Upstream(base, bench.branch)
        later = absent_packages(store, base, bench.config)
        _require_older_tests(change, later, bench.config)
        config = _without(later, bench.config)
        collector = Collector(folder, config, upstream, bench.progress)
        dropped = [f"`{each}`" for each in _commands(bench.config) if each not in _commands(config)]
        note = f" Passed over, for lack of {', '.join(later)}: {', '.join(dropped)}." if dropped else ""
        yield Case(change, collector, note)


def _require_older_tests(change: Change, later: list[str], config: Config) -> None:
    homes = {tested_by(config, file.path) for file in change.files if paths.is_test(file.path, config)}
    if homes and homes <= {*later}:
        raise Unsuitable(f"Its tests are in {min(homes)}, a package that its parent does not have.")


def _without(later: list[str], config: Config) -> Config:
    """Less these packages, and the commands that install, set up or check those alone."""
    packages = {
        name: replace(package, needs=tuple(need for need in package.needs if need not in later))
        for name, package in config.packages.items()
        if name not in later
    }

    def is_wanted(command: str) -> bool:
        return any(_names(command, name) for name in packages) or not any(_names(command, n) for n in later)

    install, setup = tuple(filter(is_wanted, config.install)), tuple(filter(is_wanted, config.setup))
    gates = replace(config.gates, v0=tuple(filter(is_wanted, config.gates.v0)))
    return replace(config, packages=packages, install=install, setup=setup, gates=gates)


def _commands(config: Config) -> tuple[str, ...]:
    return (*config.install, *config.setup, *config.gates.v0)


def _names(command: str, folder: str) -> bool:
    return bool(re.search(rf"""(?:^|[\s='"]|\s-C)(?:\./|\$PWD/)?{re.escape(folder)}(?![\w.-])""", command))
