"""Running `setup` and the gates on HEAD, as a run would."""

from collections.abc import Iterator

from loopbot.core.config import CONFIG_PATH, Config
from loopbot.core.errors import SetupFailed, UsageError
from loopbot.core.progress import Progress
from loopbot.core.text import count, one_line, shorten
from loopbot.core.threads import Diagnosis
from loopbot.core.tokens import redact
from loopbot.proof import paths
from loopbot.proof.change import read_files
from loopbot.proof.gates import CANNOT_RUN, Gates, Outcome, has_report, open_gates
from loopbot.proof.languages import LANGUAGES
from loopbot.proof.suite import for_files
from loopbot.repo.sandbox import Sandbox
from loopbot.repo.store import Changed
from loopbot.repo.work_folder import WorkFolder
from loopbot.repo.workspace import Workspace

OUTPUT_CHARACTERS = 2000
SAMPLES = 3  # the first file that looks like a test may hold only helpers
_TOOLCHAINS = "The sandbox sees the toolchains on PATH, and folders listed under `sandbox.read`."


def try_gates(work_folder: WorkFolder, config: Config, progress: Progress) -> Iterator[Diagnosis]:
    try:
        gates = open_gates(work_folder, config, progress)
    except UsageError as error:
        yield Diagnosis.of_error("sandbox", error)
        return
    workspace = gates.workspace
    yield _isolation(workspace.sandbox)
    head = work_folder.checkout.commit("HEAD")
    if not head:
        raise UsageError("There is no commit to run them on.", "Commit your work and run again.")
    progress.say(f"Trying the gates on {head[:7]}; uncommitted work is not part of it.")
    try:
        workspace.prepare(head)
    except SetupFailed as error:
        remedy = f"Make it work in a fresh clone with an empty home. {_TOOLCHAINS}"
        yield Diagnosis("setup", "failed", _with_output(error.reason, error.output), remedy)
        return
    yield Diagnosis("setup", "ok", f"{count(len(config.setup), 'command')} ran on {head[:7]}")

    for tier in config.gates.__struct_fields__:
        for command in getattr(config.gates, tier):
            yield _gate(tier, command, gates.run(head, command))
    commands = config.gates.v1
    if not any(map(has_report, commands)):
        lack = "no test is judged on its own" if commands else "no change to code can be proved"
        remedy = "Under `gates.v1`, have your test runner write JUnit XML to {report}."
        yield Diagnosis("report", "warning", f"no v1 gate writes one, so {lack}", remedy)
    if config.focused and all(gates.run(head, command).ok for command in commands):
        yield from _focused(head, config, gates)
    yield from _leftovers(head, workspace)


def _isolation(sandbox: Sandbox) -> Diagnosis:
    if sandbox.mode == "none":
        detail = "none: the model's code can read this job's secrets and use the network"
        return Diagnosis("sandbox", "warning", detail, "Install bubblewrap, and remove `sandbox.mode`.")
    if not sandbox.has_mounts:
        detail = f"{sandbox.description}: only file permissions hold the model's code"
        return Diagnosis("sandbox", "warning", detail, "Allow namespaces, and install bubblewrap.")
    if sandbox.settings.network:
        remedy = "Remove `sandbox.network` unless the gates need it."
        return Diagnosis("sandbox", "warning", sandbox.description, remedy)
    return Diagnosis("sandbox", "ok", f"{sandbox.mode}: a private file system, and no network after `setup`")


def _gate(name: str, command: str, outcome: Outcome) -> Diagnosis:
    if outcome.ran_nothing:
        return Diagnosis(name, "warning", f"`{command}` ran no test", "If there are tests, point it at them.")
    if not outcome.ok:
        remedy = f"Mend the code, or the command in {CONFIG_PATH}. Downloads belong under `setup`."
        if outcome.exit in CANNOT_RUN:
            remedy = f"Install it, here or under `setup`. {_TOOLCHAINS}"
        return Diagnosis(name, "failed", _with_output(f"`{command}` {outcome.fault}", outcome.output), remedy)
    if outcome.flaky:
        detail = _with_output(f"`{command}` failed, then passed", outcome.output)
        return Diagnosis(name, "warning", detail, "Make it steady: two failures running count as red.")
    tests = f" {count(len(outcome.named('passed')), 'test')}" if outcome.tests else ""
    return Diagnosis(name, "ok", f"`{command}` passed{tests} in {outcome.seconds:.1f} s")


def _focused(head: str, config: Config, gates: Gates) -> Iterator[Diagnosis]:
    """Tried on the project's own tests, as if each had just been written."""
    store = gates.workspace.store
    files = store.listing(head)
    tests = [path for path in files if paths.is_test(path, config) and paths.is_runnable(path)]
    may_be_inline = any(each.has_inline_tests and files.keys() & each.manifests.keys() for each in LANGUAGES)
    if not tests and not may_be_inline:
        remedy = f"If the project has tests, name their paths under `tests` in {CONFIG_PATH}."
        yield Diagnosis("focused", "warning", "not tried: no file is known to be a test", remedy)
    tried = []
    for file in read_files(store, [Changed(path, None, files[path]) for path in tests[:SAMPLES]]):
        outcome = gates.run(head, for_files(config.focused, [file]))
        tried.append(_gate("focused", config.focused, outcome))
        if tried[-1].state == "ok":
            yield Diagnosis("focused", "ok", f"{tried[-1].detail}, given {file.path}")
            return
    yield from tried[:1]


def _leftovers(head: str, workspace: Workspace) -> Iterator[Diagnosis]:
    """The builder runs these commands too, and what they leave would become part of its change."""
    if files := workspace.store.changes(head, workspace.snapshot() or head):
        names = one_line(", ".join(sorted({file.path.partition("/")[0] for file in files})))
        remedy = "They would end up in every change: add them to .gitignore, or commit them up to date."
        yield Diagnosis("clean tree", "warning", f"`setup` or the gates wrote to {names}", remedy)


def _with_output(fault: str, output: str) -> str:
    return redact(f"{fault}\n{shorten(output.strip(), OUTPUT_CHARACTERS)}".strip())
