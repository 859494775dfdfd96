"""One set of settings, tried from nothing."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from msgspec import Struct

from loopbot.core.errors import UsageError
from loopbot.core.progress import Progress
from loopbot.core.settings.config import Config
from loopbot.core.settings.packages import Gate, all_gates
from loopbot.core.threads import Diagnosis
from loopbot.git.upstream import Upstream
from loopbot.git.work_folder import WorkFolder
from loopbot.proof.collect import Collector
from loopbot.proof.identity import name_of, place_of
from loopbot.proof.outcome import Outcome
from loopbot.proof.run import usual_run
from loopbot.setup.inventory import Inventory
from loopbot.setup.languages import notices_rubbish
from loopbot.setup.readiness import isolation
from loopbot.setup.trial import try_settings

_NO_SETTING_MENDS = ("sandbox", "flaky")  # as warnings


class Replay(Struct, frozen=True):
    checks: list[Diagnosis]
    tests_run: int = 0
    tests_able: int = 0  # those in a file or class of which any passed
    working_checks: list[Gate] = []  # in v0 and v2, those that pass, less the next
    idle_checks: list[Gate] = []  # new ones that pass on rubbish too
    builds: dict[str, str] = {}  # of its tools

    @property
    def faults(self) -> list[Diagnosis]:
        return [each for each in self.checks if each.state == "failed"]

    @property
    def doubts(self) -> list[Diagnosis]:
        return [
            each for each in self.checks if each.state == "warning" and each.name not in _NO_SETTING_MENDS
        ]

    @property
    def has_run(self) -> bool:
        return self.passes("sandbox")

    def passes(self, name: str) -> bool:
        return any(each.name == name and each.state != "failed" for each in self.checks)


class Site(Struct, frozen=True):
    """Where settings are tried."""

    folder: WorkFolder
    upstream: Upstream
    progress: Progress


def replay(
    site: Site, config: Config, is_proposed: bool, is_new: Callable[[Gate], bool] = lambda _: False
) -> Replay:
    """`is_proposed` if its steps with the network are a model's. A check that `is_new` counts only if it reads the code."""
    head = site.upstream.commit
    with site.folder.apart(is_proposed) as folder:
        collector = Collector(folder, config, site.upstream, site.progress)
        checks = [isolation(collector.stage)]
        try:
            for check in try_settings(head, collector):
                checks.append(check)
        except UsageError as error:
            checks.append(Diagnosis.of_error("gates", error))
        if any(each.name in ("packages", "tools") and each.state == "failed" for each in checks):
            return Replay(checks)

        def settled(gates: list[Gate]) -> dict[Gate, Outcome]:
            found = {gate: collector.known.get(usual_run(config, head, gate, head)) for gate in gates}
            return {gate: outcome for gate, outcome in found.items() if outcome}

        working = [gate for gate, outcome in settled(all_gates(config, "v0", "v2")).items() if outcome.ok]
        new = [gate for gate in working if is_new(gate) and "{files}" not in gate.run]
        files = Inventory(collector.store, head, config).all_code if new else []
        idle = [gate for gate in new if not notices_rubbish(gate, files, head, collector)]
        run, able = _count(settled(all_gates(config, "v1", "v2")).values())
        builds = dict(collector.sandbox.tools.builds) if collector.sandbox.tools else {}
        return Replay(checks, run, able, [gate for gate in working if gate not in idle], idle, builds)


def _count(outcomes: Iterable[Outcome]) -> tuple[int, int]:
    """A test that two gates run counts once."""
    groups: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    with_a_pass = set()
    for outcome in outcomes:
        for test, status in (outcome.tests or {}).items():
            group = (place_of(test), name_of(test).rpartition("::")[0])
            if status != "skipped":
                groups[group].add(test)
            if status == "passed":
                with_a_pass.add(group)
    return sum(map(len, groups.values())), sum(len(groups[group]) for group in with_a_pass)
