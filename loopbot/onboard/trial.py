"""Running `install`, `setup`, the services and the gates where work would start, as a run would."""

import os
from collections.abc import Iterator

from loopbot.core.errors import SetupFailed, UsageError
from loopbot.core.progress import Progress
from loopbot.core.settings.config import CONFIG_PATH, Config
from loopbot.core.settings.packages import Gate, all_gates, parts, tested_by
from loopbot.core.text import count, one_line, shorten
from loopbot.core.threads import Diagnosis, Remote
from loopbot.core.tokens import redact
from loopbot.git.origin import Origin
from loopbot.git.store import Changed
from loopbot.git.upstream import Upstream
from loopbot.git.work_folder import WorkFolder
from loopbot.onboard.start import Start
from loopbot.proof import paths
from loopbot.proof.advice import cause_of, cause_of_failed_install
from loopbot.proof.baseline import sort_failures
from loopbot.proof.change import read_files
from loopbot.proof.collect import Gates, open_gates, require_packages
from loopbot.proof.identity import in_words
from loopbot.proof.judge.reruns import QUICK_SECONDS, RUNS_TO_SEE_A_PASS, Reruns
from loopbot.proof.languages import LANGUAGES
from loopbot.proof.outcome import Outcome
from loopbot.proof.placeholders import has_report
from loopbot.proof.reports.outcomes import is_missing_a_program
from loopbot.proof.suite import defines, for_files
from loopbot.sandbox.launch import Sandbox
from loopbot.sandbox.workspace import Workspace

OUTPUT_CHARACTERS = 2000
SAMPLES = 3  # the first file that looks like a test may hold only helpers
RUNS_OF_A_QUICK_SUITE = 5  # to show its flakes
RUNS_OF_A_SLOW_FAILURE = 3  # a person is waiting
MOST_NAMED = 10
MOST_READ = 100
_TOOLCHAINS = "The sandbox sees the toolchains on PATH, and folders listed under `sandbox.read`."


def try_gates(
    work_folder: WorkFolder, config: Config, start: Start, progress: Progress
) -> Iterator[Diagnosis]:
    head = start.commit
    try:
        gates = open_gates(work_folder, config, _upstream(work_folder, head, config.base), progress)
    except UsageError as error:
        yield Diagnosis.of_error("sandbox", error)
        return
    yield _isolation(gates.workspace.sandbox)
    if not head:
        raise UsageError("There is no commit to run them on.", "Commit your work and run again.")
    progress.say(f"Trying the gates on {head[:7]}; uncommitted work is not part of it.")
    work_folder.checkout.fill_in(head)
    for found in _getting_ready(head, gates):
        yield found
        if found.state == "failed":
            return
    for level in ("v0", "v1", "v2"):
        for gate in all_gates(config, level):
            yield from _gate(level, gate, head, gates)
    suites = all_gates(config, "v1")
    if not any(has_report(gate.run) for gate in suites):
        lack = "no test is judged on its own" if suites else "no change to code can be proved"
        remedy = "Under `gates.v1`, have your test runner write JUnit XML to {report}."
        yield Diagnosis("report", "warning", f"no v1 gate writes one, so {lack}", remedy)
    leftovers = list(_leftovers(head, gates.workspace))
    gates.workspace.lay_out_anew()  # in a proof, `focused` cannot count on what the suite has built
    for package, part in parts(config).items():
        outcomes = [gates.run(head, gate, head) for gate in suites if gate.package == package]
        if part.focused and all(outcome.ok or outcome.explained for outcome in outcomes):
            passed = [test for outcome in outcomes for test in outcome.named("passed")]
            yield from _focused(Gate(part.focused, package), passed[:SAMPLES], head, gates)
    yield from leftovers


def _upstream(work_folder: WorkFolder, head: str, base: str) -> Upstream:
    checkout = work_folder.checkout
    url, token = checkout.setting("remote.origin.url"), os.environ.get("LOOPBOT_TOKEN", "")
    origin = Origin(work_folder.store, Remote(url, "x-access-token", token)) if url else None
    has_branches = bool(checkout.git("for-each-ref", "--count=1", "refs/heads"))
    return Upstream(head, base or (checkout.default_branch() if has_branches else "main"), origin=origin)


def _getting_ready(head: str, gates: Gates) -> Iterator[Diagnosis]:
    workspace, config = gates.workspace, gates.config
    name = "packages"
    try:
        require_packages(gates.store, head, config)
        name = "install" if config.install else "setup"
        workspace.installs.for_commit(head)
        if config.install:
            yield _install(workspace, config)
        name = "setup"
        workspace.prepare(head, trusted=True)
        yield Diagnosis("setup", "ok", f"{count(len(config.setup), 'command')} ran on {head[:7]}")
        name = "services"
        gates.require_ready(head)
        if config.services:
            yield Diagnosis("services", "ok", f"{', '.join(config.services)} answered")
    except SetupFailed as error:
        cause = (
            None if error.advice else cause_of_failed_install(error.output) or cause_of(error.output, config)
        )
        remedy = error.advice or f"Make it work in a fresh clone with an empty home. {_TOOLCHAINS}"
        remedy = f"{cause.what} {cause.remedy}" if cause and cause.is_general else remedy
        yield Diagnosis(name, "failed", _with_output(error.reason, error.output), remedy)


def _install(workspace: Workspace, config: Config) -> Diagnosis:
    if unset := [name for name in config.install_env if not os.environ.get(name)]:
        detail = f"it ran, but without {' or '.join(unset)}, which `install_env` names"
        return Diagnosis("install", "warning", detail, "See that the job has it, as a secret.")
    if workspace.installs.copies_source:
        detail = "it copies the project's own source, so it must run again for every tree"
        return Diagnosis("install", "warning", detail, "Install the project as editable, or under `setup`.")
    if read := workspace.installs.source_read:
        detail = f"it reads {_listed(read)}, so it runs again for a tree that changes those"
        return Diagnosis("install", "ok", detail)
    return Diagnosis("install", "ok", f"{count(len(config.install), 'command')} ran")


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


def _gate(name: str, gate: Gate, head: str, gates: Gates) -> Iterator[Diagnosis]:
    reruns = Reruns(gates, head, gate, head)
    outcome = reruns.first
    if not outcome.explained or outcome.ok or (outcome.cause and outcome.cause.is_general):
        yield _verdict(name, gate, outcome)
    if not (outcome.ok or outcome.explained) or (outcome.cause and outcome.cause.is_general):
        return
    is_quick = outcome.seconds < QUICK_SECONDS
    steady, flaky = sort_failures(
        reruns, gate, gates, RUNS_TO_SEE_A_PASS if is_quick else RUNS_OF_A_SLOW_FAILURE
    )
    if name == "v1" and is_quick:
        reruns.until_failed(outcome.named("passed"), RUNS_OF_A_QUICK_SUITE)
        flaky |= {test: outcome.tally(test) for test in reruns.wavering}
    if steady:
        names = _listed([in_words(test, outcome.tests or ()) for test in steady])
        detail = (
            f"{gate} passed {count(len(outcome.named('passed')), 'test')}, and these fail already: {names}"
        )
        remedy = (
            "Proofs leave them out, and loopbot's first work is a repair. Or list them under `quarantine`."
        )
        remedy = f"{outcome.cause.what} {outcome.cause.remedy}" if outcome.cause else remedy
        yield Diagnosis(name, "warning", _with_output(detail, outcome.output), remedy)
    if flaky:
        names = _listed([f"{in_words(test)} (failed {tally})" for test, tally in flaky.items()])
        remedy = "Proofs run them again until the evidence tells. Mend them, or list them under `quarantine`."
        yield Diagnosis("flaky", "warning", f"in {gate}: {names}", remedy)


def _listed(names: list[str]) -> str:
    more = f", and {count(len(names) - MOST_NAMED, 'other')}" if len(names) > MOST_NAMED else ""
    return ", ".join(names[:MOST_NAMED]) + more


def _verdict(name: str, gate: Gate, outcome: Outcome) -> Diagnosis:
    if outcome.ran_nothing and "{files}" not in gate.run:
        return Diagnosis(name, "warning", f"{gate} ran no test", "If there are tests, point it at them.")
    if not outcome.ok:
        return Diagnosis(
            name, "failed", _with_output(f"{gate} {outcome.fault}", outcome.output), _remedy(outcome)
        )
    if outcome.flaky:
        detail = _with_output(f"{gate} failed, then passed", outcome.output)
        return Diagnosis(name, "warning", detail, "Make it steady: two failures running count as red.")
    if "{files}" in gate.run:
        return Diagnosis(name, "ok", f"{gate} was not tried: it runs only on a change's files")
    tests = f" {count(len(outcome.named('passed')), 'test')}" if outcome.tests else ""
    return Diagnosis(name, "ok", f"{gate} passed{tests} in {outcome.seconds:.1f} s")


def _remedy(outcome: Outcome) -> str:
    if outcome.cause:
        return f"{outcome.cause.what} {outcome.cause.remedy}"
    if is_missing_a_program(outcome) and not outcome.named("failed"):
        return f"Install it, here or under `install`. {_TOOLCHAINS}"
    if outcome.named("failed"):
        return (f"It stops early: {redact(outcome.stopped_by)}. " if outcome.stopped_by else "") + (
            "A failure is left out of proofs only if it is a named test's and the run goes on to its end. "
            f"Mend it, or in {CONFIG_PATH} have the command skip what cannot load and not stop early."
        )
    return f"Mend the code, or mend or remove the command in {CONFIG_PATH}. Builds belong under `setup`."


def _focused(template: Gate, known: list[str], head: str, gates: Gates) -> Iterator[Diagnosis]:
    """Tried on the project's own tests, as if each had just been written. Files with a `known` test go first."""
    store, config = gates.store, gates.config
    files = store.listing(head)
    tests = [path for path in files if paths.is_test(path, config) and paths.is_runnable(path)]
    tests = [path for path in tests if tested_by(config, path) == template.package]
    may_be_inline = any(each.has_inline_tests and files.keys() & each.manifests.keys() for each in LANGUAGES)
    if not tests and not may_be_inline:
        remedy = f"If there are tests, name their paths under `tests` in {CONFIG_PATH}."
        where = f" in {template.package}" if template.package else ""
        yield Diagnosis("focused", "warning", f"not tried: no file{where} is known to be a test", remedy)
    tried = []
    read = read_files(store, [Changed(path, None, files[path]) for path in tests[:MOST_READ]])
    read = sorted(read, key=lambda file: not any(defines(file, file.new, test) for test in known))
    for file in read[:SAMPLES]:
        outcome = gates.run(head, for_files(template, [file]), head)
        if outcome.named("passed") or (outcome.ok and not outcome.ran_nothing):
            passed = f" {count(len(outcome.named('passed')), 'test')}" if outcome.tests else ""
            yield Diagnosis("focused", "ok", f"{template} passed{passed}, given {file.path}")
            return
        tried.append(_verdict("focused", template, outcome))
    yield from tried[:1]


def _leftovers(head: str, workspace: Workspace) -> Iterator[Diagnosis]:
    """The builder runs these commands too, and what they leave would become part of its change."""
    if files := workspace.store.changes(head, workspace.snapshot() or head):
        names = one_line(", ".join(sorted({file.path.partition("/")[0] for file in files})))
        remedy = "They would end up in every change: add them to .gitignore, or commit them up to date."
        yield Diagnosis("clean tree", "warning", f"`setup` or the gates wrote to {names}", remedy)


def _with_output(fault: str, output: str) -> str:
    return redact(f"{fault}\n{shorten(output.strip(), OUTPUT_CHARACTERS)}".strip())
