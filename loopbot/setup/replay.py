"""One set of settings, tried from nothing."""

from collections.abc import Callable, Iterable

from msgspec import Struct

from loopbot.core.errors import UsageError
from loopbot.core.progress import Progress
from loopbot.core.settings.config import Config
from loopbot.core.settings.packages import LEVELS, Gate, all_gates
from loopbot.core.threads import Diagnosis
from loopbot.git.upstream import Upstream
from loopbot.git.work_folder import WorkFolder
from loopbot.proof.collect import Collector
from loopbot.proof.outcome import Outcome
from loopbot.proof.run import usual_run
from loopbot.setup.readiness import isolation
from loopbot.setup.trial import try_settings

FurtherChecks = Callable[[str, Collector], Iterable[Diagnosis]]  # given the commit
_NO_SETTING_MENDS = ("sandbox", "flaky", "browser", "app hosts")  # as warnings


class Replay(Struct, frozen=True):
    checks: list[Diagnosis]
    outcomes: dict[Gate, Outcome] = {}  # of the gates that it got to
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
    site: Site, config: Config, is_proposed: bool, if_it_passes: FurtherChecks | None = None
) -> Replay:
    """`is_proposed` if its steps with the network are a model's."""
    head = site.upstream.commit
    with site.folder.apart(is_proposed) as folder:
        collector = Collector(folder, config, site.upstream, site.progress)
        checks = [isolation(collector.stage)]
        try:
            for check in try_settings(head, collector):
                checks.append(check)
        except UsageError as error:
            checks.append(Diagnosis.of_error("gates", error))
        failed = {each.name for each in checks if each.state == "failed"}
        if failed & {"packages", "tools"}:
            return Replay(checks)
        if if_it_passes and not failed:
            checks += if_it_passes(head, collector)
        runs = [usual_run(config, head, gate, head) for gate in all_gates(config, *LEVELS)]
        outcomes = {run.gate: outcome for run in runs if (outcome := collector.known.get(run))}
        return Replay(
            checks, outcomes, dict(collector.sandbox.tools.builds) if collector.sandbox.tools else {}
        )
