"""What the gates leave in a tree. The builder runs them too, so that would become part of its change."""

from collections.abc import Iterator

from loopbot.core.settings.packages import LEVELS, Gate, all_gates
from loopbot.core.text import in_a_row
from loopbot.core.threads import Diagnosis
from loopbot.git.store import Changed
from loopbot.proof.collect import Collector
from loopbot.proof.placeholders import REPORT_NAME, fill, for_change
from loopbot.sandbox.workspace import AS_A_GATE, open_workspace

_PLACES = {"report": f"${{TMPDIR:-/tmp}}/{REPORT_NAME}", "report_dir": "${TMPDIR:-/tmp}"}


def look_for_litter(head: str, collector: Collector) -> Iterator[Diagnosis]:
    gates = all_gates(collector.config, *LEVELS)
    rewritten = sorted({path for gate in gates for path in collector.outcome(head, gate, head).rewritten})
    if rewritten:
        detail = f"`install`, `setup` or a test gate changes {in_a_row(rewritten)}, which holds every proof"
        remedy = "Commit them as they are left, take them out of git, or have the command put them back."
        yield Diagnosis("clean tree", "failed", detail, remedy)
        return
    collector.progress.doing("running the gates as the builder would")
    files = written_by(gates, head, collector)
    if edited := [
        file.path for file in files if file.before and not collector.installer.is_a_lock_file(file.path)
    ]:
        remedy = (
            "A gate must only read. Use the tool's option for checking, such as --check, or remove the gate."
        )
        yield Diagnosis("clean tree", "failed", f"a gate rewrites {in_a_row(edited)}", remedy)
    elif names := sorted({file.path.partition("/")[0] for file in files}):
        remedy = "They would end up in every change: add them to .gitignore, or commit them up to date."
        yield Diagnosis("clean tree", "warning", f"the gates wrote to {in_a_row(names)}", remedy)


def written_by(gates: list[Gate], head: str, collector: Collector) -> list[Changed]:
    config, store = collector.config, collector.store
    with open_workspace(collector.installer, head) as workspace:
        for gate in filter(None, (for_change(gate, store, head, head, config) for gate in gates)):
            workspace.tree().run(fill(gate.run, _PLACES), AS_A_GATE, folder=gate.package)
        return store.changes(head, workspace.snapshot() or head)
