"""Running `install`, `setup`, the services and the gates where work would start, as a run would."""

import os
from collections.abc import Iterator

from msgspec.structs import replace

from loopbot.core.errors import LACKS_A_FILE, SetupFailed, Unavailable, UsageError
from loopbot.core.progress import Progress
from loopbot.core.settings.config import CONFIG_PATH, Config
from loopbot.core.settings.packages import Gate, all_gates, parts, tested_by
from loopbot.core.text import count, in_a_row, one_line, shorten
from loopbot.core.threads import Diagnosis, Remote
from loopbot.core.tokens import redact
from loopbot.git.origin import Origin
from loopbot.git.store import Changed
from loopbot.git.upstream import Upstream
from loopbot.git.work_folder import WorkFolder
from loopbot.onboard.start import Start
from loopbot.proof import paths
from loopbot.proof.advice import advice_on, advice_on_an_install
from loopbot.proof.baseline import refusals_behind, reruns_on, sort_failures
from loopbot.proof.change import Change, read_files
from loopbot.proof.collect import Collector, require_packages
from loopbot.proof.identity import in_words
from loopbot.proof.judge import loading
from loopbot.proof.judge.focus import focus
from loopbot.proof.judge.reruns import QUICK_SECONDS, RUNS_TO_SEE_A_PASS
from loopbot.proof.languages import LANGUAGES
from loopbot.proof.outcome import CANNOT_RUN, Outcome, Outcomes
from loopbot.proof.placeholders import fill, for_change, has_report
from loopbot.proof.run import Tree, usual_run
from loopbot.proof.suite import Suite, defines
from loopbot.sandbox.install.installer import Recipe
from loopbot.sandbox.stage import Stage
from loopbot.sandbox.workspace import AS_A_GATE, open_workspace

OUTPUT_CHARACTERS = 2000
SAMPLES = 3  # the first file that looks like a test may hold only helpers
RUNS_OF_A_QUICK_SUITE = 5  # to show its flakes
RUNS_OF_A_SLOW_FAILURE = 3  # a person is waiting
MOST_READ = 100
_TOOLCHAINS = "The sandbox sees the toolchains on PATH, and folders listed under `sandbox.read`."


def try_gates(folder: WorkFolder, config: Config, start: Start, progress: Progress) -> Iterator[Diagnosis]:
    head = start.commit
    try:
        collector = Collector(folder, config, _upstream(folder, head, config.base), progress)
    except UsageError as error:
        yield Diagnosis.of_error("sandbox", error)
        return
    yield _isolation(collector.stage)
    if not head:
        raise UsageError("There is no commit to run them on.", "Commit your work and run again.")
    progress.say(f"Trying the gates on {head[:7]}; uncommitted work is not part of it.")
    folder.checkout.fill_in(head)
    for found in _getting_ready(head, collector):
        yield found
        if found.state == "failed":
            return
    for level in ("v0", "v1", "v2"):
        for gate in all_gates(config, level):
            yield from _gate(level, gate, head, collector)
    suites = {gate: collector.outcome(head, gate, head) for gate in all_gates(config, "v1")}
    if not any(has_report(gate.run) for gate in suites):
        lack = "no test is judged on its own" if suites else "no change to code can be proved"
        remedy = "Under `gates.v1`, have your test runner write JUnit XML to {report}."
        yield Diagnosis("report", "warning", f"no v1 gate writes one, so {lack}", remedy)
    for package, part in parts(config).items():
        outcomes = [outcome for gate, outcome in suites.items() if gate.package == package]
        if part.focused and all(outcome.ok or outcome.explained for outcome in outcomes):
            passed = [test for outcome in outcomes for test in outcome.named("passed")]
            yield from _focused(Gate(part.focused, package), passed[:SAMPLES], head, collector)
    yield from _loading(head, suites, collector)
    yield from _clean_tree(head, collector)


def _upstream(work_folder: WorkFolder, head: str, base: str) -> Upstream:
    checkout = work_folder.checkout
    url, token = checkout.setting("remote.origin.url"), os.environ.get("LOOPBOT_TOKEN", "")
    origin = Origin(work_folder.store, Remote(url, "x-access-token", token)) if url else None
    has_branches = bool(checkout.git("for-each-ref", "--count=1", "refs/heads"))
    return Upstream(head, base or (checkout.default_branch() if has_branches else "main"), origin=origin)


def _getting_ready(head: str, collector: Collector) -> Iterator[Diagnosis]:
    config, name = collector.config, "packages"
    try:
        require_packages(collector.store, head, config)
        name = "setup"
        prepared = collector.installer.prepared(Recipe(head))
        if config.install:
            yield _install(config, is_reused=bool(prepared.install))
        yield Diagnosis("setup", "ok", f"{count(len(config.setup), 'command')} ran on {head[:7]}")
        name = "services"
        collector.require_ready(head)
        if config.services:
            yield Diagnosis("services", "ok", f"{', '.join(config.services)} answered")
    except SetupFailed as error:
        name = "install" if name == "setup" and config.install and isinstance(error, Unavailable) else name
        remedy = error.advice or advice_on_an_install(error.output) or advice_on(error.output, config)
        remedy = remedy or f"Make it work in a fresh clone with an empty home. {_TOOLCHAINS}"
        yield Diagnosis(name, "failed", _with_output(error.reason, error.output), remedy)


def _install(config: Config, is_reused: bool) -> Diagnosis:
    if config.install_from and not is_reused:
        detail = "it reads files that `install_from` does not list, so a proof runs it on every tree"
        return Diagnosis("install", "warning", detail, LACKS_A_FILE)
    if config.install_env and not config.install_from:
        detail = "it ran, but without `install_env`"
        return Diagnosis("install", "warning", detail, "That needs `install_from`.")
    if unset := [name for name in config.install_env if not os.environ.get(name)]:
        detail = f"it ran, but without {' or '.join(unset)}, which `install_env` names"
        return Diagnosis("install", "warning", detail, "See that the job has it, as a secret.")
    again = "" if config.install_from else "; with no `install_from`, a proof runs it on each of four trees"
    return Diagnosis("install", "ok", f"{count(len(config.install), 'command')} ran{again}")


def _isolation(stage: Stage) -> Diagnosis:
    sandbox = stage.sandbox
    if sandbox.mode.name == "none":
        detail = "none: the model's code can read this job's secrets and use the network"
        return Diagnosis("sandbox", "warning", detail, "Install bubblewrap, and remove `sandbox.mode`.")
    if not (sandbox.mode.hides_files and sandbox.mode.closes_network):
        return Diagnosis(
            "sandbox", "warning", sandbox.description(), "Allow namespaces, and install bubblewrap."
        )
    if sandbox.settings.network:
        remedy = "Remove `sandbox.network`, and list the hosts that the gates need under `sandbox.allow`."
        return Diagnosis("sandbox", "warning", sandbox.description(), remedy)
    trees = "overlays" if stage.has_overlays else "copies, which is slower than overlays"
    hosts = in_a_row(sandbox.settings.allow) or "no host"
    return Diagnosis(
        "sandbox", "ok", f"{sandbox.description()}: roles and gates reach {hosts}; trees are {trees}"
    )


def _gate(name: str, gate: Gate, head: str, collector: Collector) -> Iterator[Diagnosis]:
    reruns = reruns_on(head, gate, head, collector)
    outcome = reruns.first
    refusals = refusals_behind(reruns, collector) if outcome.failing else ""
    outcome.advice = refusals or outcome.advice
    can_be_excused = outcome.explained and bool(outcome.named("passed"))
    if outcome.ok or not can_be_excused:
        yield _verdict(name, gate, outcome)
    if not (outcome.ok or can_be_excused):
        return
    is_quick = outcome.seconds < QUICK_SECONDS
    steady, flaky = sort_failures(reruns, RUNS_TO_SEE_A_PASS if is_quick else RUNS_OF_A_SLOW_FAILURE)
    if name == "v1" and is_quick:
        reruns.until_failed(outcome.named("passed"), RUNS_OF_A_QUICK_SUITE)
        flaky |= {test: outcome.tally(test) for test in reruns.wavering}
    if steady:
        names = in_a_row(steady, name=lambda test: in_words(test, outcome.tests or ()))
        passed = count(len(outcome.named("passed")), "test")
        detail = _with_output(f"{gate} passed {passed}, and these fail already: {names}", outcome.output)
        remedy = "Proofs leave them out" + ("." if refusals else ", and loopbot's first work is a repair.")
        remedy += " Or list them under `quarantine`."
        yield Diagnosis(name, "warning", detail, f"{outcome.advice} {remedy}".strip())
    if flaky:
        names = in_a_row([f"{in_words(test)} (failed {tally})" for test, tally in flaky.items()])
        remedy = "Proofs run them again until the evidence tells. Mend them, or list them under `quarantine`."
        yield Diagnosis("flaky", "warning", f"in {gate}: {names}", remedy)


def _verdict(name: str, gate: Gate, outcome: Outcome) -> Diagnosis:
    if outcome.ran_nothing and "{files}" not in gate.run:
        return Diagnosis(name, "warning", f"{gate} ran no test", "If there are tests, point it at them.")
    if not outcome.ok:
        detail = _with_output(f"{gate} {outcome.fault}", outcome.output)
        return Diagnosis(name, "failed", detail, _remedy(outcome))
    if outcome.flaky:
        detail = _with_output(f"{gate} failed, then passed", outcome.output)
        return Diagnosis(name, "warning", detail, "Make it steady: two failures running count as red.")
    if "{files}" in gate.run:
        return Diagnosis(name, "ok", f"{gate} was not tried: it runs only on a change's files")
    tests = f" {count(len(outcome.named('passed')), 'test')}" if outcome.tests else ""
    return Diagnosis(name, "ok", f"{gate} passed{tests} in {outcome.seconds:.1f} s")


def _remedy(outcome: Outcome) -> str:
    if outcome.advice:
        return outcome.advice
    if outcome.exit in CANNOT_RUN:
        return f"Install it, here or under `install`. {_TOOLCHAINS}"
    if outcome.names_its_failures and not outcome.explained:
        return "It does not exit 0 with those tests left out, so proofs would be held. Mend or skip them."
    return f"Mend the code, or mend or remove the command in {CONFIG_PATH}. Builds belong under `setup`."


def _focused(template: Gate, known: list[str], head: str, collector: Collector) -> Iterator[Diagnosis]:
    """Tried on the project's own tests, as if each had just been written. Files with a `known` test go first."""
    store, config = collector.store, collector.config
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
        gate = focus(template, [file], lambda gate: collector.outcome(head, gate, head))
        if gate is None:  # no spelling of its path works, so in a proof the whole gates stand in
            continue
        outcome = collector.outcome(head, gate, head)
        if outcome.named("passed") or (outcome.ok and not outcome.ran_nothing):
            passed = f" {count(len(outcome.named('passed')), 'test')}" if outcome.tests else ""
            yield Diagnosis("focused", "ok", f"{template} passed{passed}, given {file.path}")
            return
        tried.append(_verdict("focused", template, outcome))
    yield from tried[:1]


def _loading(head: str, suites: Outcomes, collector: Collector) -> Iterator[Diagnosis]:
    """With all the source made to fail on load, some test must notice."""
    config, change = collector.config, Change(collector.store, head, head)
    working = {gate: outcome for gate, outcome in suites.items() if outcome.named("passed")}
    files = change.on_the_base(lambda path: paths.is_source(path, config)) if working else []
    tree, suite = loading.failing_on_load(Tree(head), files), Suite(change, config)
    runs = [
        replace(usual_run(config, head, gate, head), tree=tree, is_meant_to_fail=True) for gate in working
    ]
    if files and not any(loading.notices(collector.seen, run, working[run.gate], suite) for run in runs):
        detail = "no test loads the project's source: they pass when all of it is made to fail on load"
        yield Diagnosis("source", "failed", detail, loading.INSTALLED_COPY)


def _clean_tree(head: str, collector: Collector) -> Iterator[Diagnosis]:
    """The builder runs the gates too, and what they leave would become part of its change."""
    gates = all_gates(collector.config, "v0", "v1", "v2")
    outcomes = [collector.outcome(head, gate, head) for gate in gates]
    if rewritten := sorted({path for outcome in outcomes for path in outcome.rewritten}):
        detail = f"`install`, `setup` or a test gate changes {in_a_row(rewritten)}, which holds every proof"
        remedy = "Commit them as they are left, or take them out of git."
        yield Diagnosis("clean tree", "failed", detail, remedy)
    with open_workspace(collector.installer, head) as workspace:
        tree = workspace.tree()
        places = {"report": "${TMPDIR:-/tmp}/report.xml", "report_dir": "${TMPDIR:-/tmp}"}
        filled = (for_change(gate, collector.store, head, head, collector.config) for gate in gates)
        for gate in filter(None, filled):
            tree.run(fill(gate.run, places), AS_A_GATE, folder=gate.package)
        files = collector.store.changes(head, workspace.snapshot() or head)
    if names := sorted({file.path.partition("/")[0] for file in files if file.path not in rewritten}):
        remedy = "They would end up in every change: add them to .gitignore, or commit them up to date."
        yield Diagnosis("clean tree", "warning", f"the gates wrote to {one_line(', '.join(names))}", remedy)


def _with_output(fault: str, output: str) -> str:
    return redact(f"{fault}\n{shorten(output.strip(), OUTPUT_CHARACTERS)}".strip())
