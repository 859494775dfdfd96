"""loopbot at ten times the usual size: 50,000 files, and 100,000 ledger events.

Time and memory may grow at most tenfold, and an idle run may not notice the files. With all the events, it may
take twice as long as with none. Exits 1 on a miss.
"""

import argparse
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial

from benchmarks.measure import Repository, scratch_repository, within
from benchmarks.peers.contenders import LOOPBOT
from benchmarks.peers.fix import PROJECT
from benchmarks.peers.rounds import Sample, medians
from benchmarks.peers.trial import attempt, idle, run_alone
from loopbot.core import clock
from loopbot.core import events as e
from loopbot.core.settings.config import BRANCH_PREFIX, LEDGER_BRANCH
from tests.report.ledgers import published, queued, receipt

FILES, EVENTS, GROWTH = 50_000, 100_000, 10
UNCHANGED = 1.2  # what noise alone can do to a ratio of medians
AGED = 2
ROUNDS = 5
DAYS = 180


def with_files(repository: Repository, count: int) -> None:
    filler = {f"lib/{number // 100}/part{number}.txt": f"part {number}\n" for number in range(count)}
    repository.commit("chore: start", PROJECT | filler)


def merged_items(count: int) -> Iterator[list[e.Event]]:
    """Five events an item."""
    for number in range(count):
        item, day = f"case-{number}", number * DAYS // count
        shipped = receipt(f"run-{number}", item, day, outcome="shipped", tier="V2", usd=0.3, seconds=200)
        claimed = e.Claimed(at=shipped.at, item=item, run=shipped.run, step="build", expires=0, reserved=5)
        yield [queued(item), claimed, published(item, day), shipped, e.Merged(item=item, ticked=True)]


def with_events(repository: Repository, count: int) -> None:
    (repository.root / "events").mkdir()
    for events in merged_items(count // 5):
        with (repository.root / f"events/{clock.day(events[1].at)[:7]}.jsonl").open("ab") as month:
            month.write(e.encode(events))
    repository.commit("history", {})
    repository.run("git", "branch", "--move", LEDGER_BRANCH)
    repository.run("git", "switch", "--orphan", "main")
    repository.commit("chore: start", PROJECT)


def idle_with_age(events: int, rounds: int) -> bool:
    def timed(size: int) -> Sample:
        return {"seconds": idle(repositories[size]).seconds}

    with ExitStack() as stack:
        repositories = {size: stack.enter_context(scratch_repository()) for size in (0, events)}
        with_files(repositories[0], 0)
        with_events(repositories[events], events)
        for repository in repositories.values():
            attempt(LOOPBOT, repository, LOOPBOT.command(None))  # the only task, so later runs are idle
        seconds = medians([0, events], timed, rounds * 3)["seconds"]
    print(f"\n{'events':16}{0:12,}{events:12,}{'ratio':>8}")
    return within(
        f"{'idle, s':16}{seconds[0]:12.2f}{seconds[events]:12.2f}", seconds[events] / seconds[0], AGED
    )


def sample(repository: Repository, earlier_runs: int) -> Sample:
    """Leaves the branches as they were."""
    git = partial(repository.run, "git")
    ledger = git("for-each-ref", "--format=%(objectname)", f"refs/heads/{LEDGER_BRANCH}").output.strip()
    runs = {"iteration": attempt(LOOPBOT, repository, LOOPBOT.command(None)).run}
    os.sync()  # or the idle run is timed while the disk still digests the iteration's files
    runs["idle"] = sorted((idle(repository) for _ in range(3)), key=lambda run: run.seconds)[1]
    if earlier_runs:
        runs["report"] = run_alone(
            repository, [sys.executable, "-m", "loopbot", "report", "--json"], LOOPBOT.env
        )
        if json.loads(runs["report"].output)["totals"]["runs"] != earlier_runs + 1:
            sys.exit(f"The report did not count {earlier_runs + 1:,} runs.")
    made = git("branch", "--list", "--format=%(refname:short)", f"{BRANCH_PREFIX}*").output.split()
    git("branch", "-D", LEDGER_BRANCH, *made)
    if ledger:
        git("branch", LEDGER_BRANCH, ledger)
    figures: dict[str, float] = {}
    for name, run in runs.items():
        figures |= {f"{name}, s": run.seconds, f"{name}, MB": run.megabytes}
    return figures


def grow(what: str, fill: Callable[[Repository, int], None], large: int, rounds: int) -> bool:
    small = large // GROWTH
    with ExitStack() as stack:
        repositories = {size: stack.enter_context(scratch_repository()) for size in (small, large)}
        for size, repository in repositories.items():
            fill(repository, size)
            repository.run("git", "repack", "-adq")  # as in a clone
        results = medians(
            [small, large], lambda size: sample(repositories[size], size // 5 * (what == "events")), rounds
        )
    print(f"\n{what:16}{small:12,}{large:12,}{'ratio':>8}")
    verdicts = [
        within(
            f"{name:16}{figure[small]:12.2f}{figure[large]:12.2f}",
            figure[large] / figure[small],
            UNCHANGED if what == "files" and name.startswith("idle") else GROWTH,
        )
        for name, figure in results.items()
    ]
    return all(verdicts)


def show(quick: bool) -> bool:
    """True if every bound is met."""
    shrink, rounds = (GROWTH, 1) if quick else (1, ROUNDS)
    files = grow("files", with_files, FILES // shrink, rounds)
    events = grow("events", with_events, EVENTS // shrink, rounds)
    return idle_with_age(EVENTS // shrink, rounds) and events and files


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one round, at a tenth of the sizes")
    sys.exit(int(not show(parser.parse_args().quick)))
