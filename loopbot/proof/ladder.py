"""Proving a change: which runs that takes, and handing their results to the judge."""

from collections.abc import Iterator
from functools import partial

from loopbot.core.errors import SetupFailed, Unavailable
from loopbot.core.evidence import Finding, Proof
from loopbot.core.settings.config import Config
from loopbot.core.settings.packages import Gate
from loopbot.core.tier import HAS_ITS_OWN_PROOF
from loopbot.proof.advice import mentions_the_network
from loopbot.proof.change import Change, File
from loopbot.proof.collect import Collector, absent_packages
from loopbot.proof.coverage.carriers import Carriers
from loopbot.proof.coverage.probes import Probes
from loopbot.proof.coverage.reach import Reach
from loopbot.proof.guards import guards, tampering
from loopbot.proof.judge import canary, commands, loading, red_green, tier
from loopbot.proof.judge.climb import climb, pass_the_v2_gates
from loopbot.proof.judge.observations import Observations
from loopbot.proof.judge.trial import Packages, Trial
from loopbot.proof.kinds import covers, deps, perf
from loopbot.proof.languages import language_of
from loopbot.proof.lines.edited import for_tests_to_hold
from loopbot.proof.mutants import tally
from loopbot.proof.packages import skipped_by
from loopbot.proof.run import Tree
from loopbot.proof.suite import Suite
from loopbot.proof.terms import Terms


def prove(change: Change, terms: Terms, collector: Collector) -> Proof:
    config, progress, carriers = collector.config, collector.progress, Carriers(collector.pool)
    seen = Observations(config, carriers, collector.known, collector.known.flakes)
    trial = Trial(change, terms, _packages(change, collector), seen, progress)
    proof = tier.before_any_run(trial, guards.guard(change, config, terms))
    progress.say(f"V0 guards: {'passed' if proof.passed else 'failed'}")
    try:
        if proof.passed:
            _run_everything(trial, collector, carriers, proof)
        if proof.passed and proof.tier:
            tier.weigh_pinned(trial, proof, partial(_is_unreadable, change, config))
        elif not proof.passed:
            _name_refused_hosts(trial, collector, proof)
    except SetupFailed as error:
        if isinstance(error, Unavailable) or _is_a_setting_at_fault(change.base, collector):
            collector.require_working(change.base)
        reason = f"{error.reason} {error.advice}".rstrip()
        proof.findings.append(Finding("setup", "", f"{reason}\n{error.output}"))
    finally:
        collector.runner.forget(but=Tree(change.base))
    if any(finding.rule in ("failing-already", "unexcused") for finding in proof.findings):
        collector.stage.large_files.require_all()
    proof.findings += _shared_state(collector)
    proof.hosts = collector.sandbox.traffic.hosts
    proof.sandbox = collector.sandbox.description(proof.hosts)
    return tier.conclude(trial, proof)


def read(change: Change, config: Config, terms: Terms) -> list[Finding]:
    """What the checks that run nothing have against the change."""
    findings = guards.guard(change, config, terms)
    findings += tampering.tricks_in(Suite(change, config), config, terms)
    return tier.as_shown([finding for finding in findings if finding.effect != "note"], terms.secrets)


def _is_unreadable(change: Change, config: Config, file: File) -> bool:
    return any(each.is_unreadable for each in for_tests_to_hold(change, [file], config))


def _run_everything(trial: Trial, collector: Collector, carriers: Carriers, proof: Proof) -> None:
    goes_past_v1 = trial.top >= "V2"
    edited = for_tests_to_hold(trial.change, trial.suite.source, trial.config) if goes_past_v1 else []
    with collector.pool.open():
        if trial.top > "V0" and any(language_of(file.path).is_compiled for file in trial.change.files):
            _fill_the_compilers_caches(trial, collector)
        reach = Reach(trial, probes := Probes(collector.stage, edited))
        carriers.load(reach.carriers, probes, trial.fails_on_the_base)
        _begin(trial, collector, carriers, reach)
        climb(trial, proof, reach.is_seen_loaded)
        if proof.passed and proof.tier:
            reach.collect()
    if proof.passed and trial.config.app and trial.terms.views is not None:
        _look_at_the_pages(trial, collector, proof)
    if not (proof.passed and proof.tier and goes_past_v1):
        return
    if trial.terms.kind in HAS_ITS_OWN_PROOF:
        _prove_its_kind(trial, collector, reach, proof)
    if not proof.passed or any(finding.rule in ("no-tests", "not-loaded") for finding in proof.findings):
        return
    # Last, since what these find fails nothing.
    proof.not_run = reach.as_lines()
    seconds = min(trial.config.limits.mutant_minutes * 60, trial.terms.spare_seconds)
    if seconds > 0:
        proof.mutants = tally.try_mutants(trial, collector, edited, reach, seconds, bool(proof.red_green))


def _look_at_the_pages(trial: Trial, collector: Collector, proof: Proof) -> None:
    from loopbot.proof.pages.views import take_views  # most projects have no `app`

    proof.views, findings = take_views(trial.change, trial.terms, collector)
    proof.findings += findings
    if any(each.effect == "holds" for each in findings):  # or nobody would be asked
        proof.required = max(proof.required, "V2")


def _prove_its_kind(trial: Trial, collector: Collector, reach: Reach, proof: Proof) -> None:
    if trial.terms.kind == "perf":
        proof.measures, findings = perf.time_the_measures(trial, collector, reach)
    elif trial.terms.kind == "test":
        proof.covered, findings = covers.try_the_covers(trial, collector)
    else:
        proof.update, findings = deps.try_the_update(trial, collector)
    is_held = any(each.effect == "holds" for each in findings)
    if proof.required >= "V2" and not (proof.saw_the_difference or is_held):
        message = "V2 is required, and nothing went from red to green."
        findings.append(Finding("red-green", "", message, "holds"))
    proof.findings += findings
    pass_the_v2_gates(trial, proof)


def _begin(trial: Trial, collector: Collector, carriers: Carriers, reach: Reach) -> None:
    """The runs that the judge will ask for if all goes well. It gets any other when it asks."""
    top, suite, suites = trial.top, trial.suite, trial.gates("v1")
    greens = [red_green.green_run(trial, gate) for gate in trial.focused] if top >= "V2" else []
    runs = [*greens, *(trial.run_of(gate, suite.head) for gate in trial.gates("v0"))]
    if top > "V0":
        runs += [trial.run_of(Gate(command), suite.head) for command in trial.terms.commands]
        trees = (suite.head, suite.old_tests(), suite.base)
        runs += [trial.run_of(gate, tree) for gate in suites for tree in trees]
        if not (greens and suite.source):
            runs += reach.own_runs or loading.runs(trial, loading.edited_code(trial))[:1]
        runs += commands.preparations_as_in_ci(trial)
    collector.begin(carriers.as_made(run) for run in runs if not collector.known.get(run))
    if top >= "V2":
        collector.begin(canary.runs(trial))
    looks_for_a_red = collector.stage.jobs > 1 and trial.terms.kind not in HAS_ITS_OWN_PROOF
    passed = []
    for green in greens if looks_for_a_red else ():  # its time sets the red's limit
        outcome = collector.known.get(green) or carriers[green]
        if outcome.ok:
            passed.append(outcome)
            collector.begin([red_green.red_run(trial, green.gate, suite.new_tests, outcome)])
    if passed and len(passed) == len(greens):
        collector.begin(reach.runs_after(passed))


def _fill_the_compilers_caches(trial: Trial, collector: Collector) -> None:
    """Only the base's may be shared, so after it no other tree compiles everything again."""
    runs = [trial.run_of(gate, Tree(trial.change.base)) for gate in trial.gates("v1")]
    if not collector.installer.cache.shared or not all(map(collector.known.get, runs)):
        collector.pool.begin(runs)
        for run in runs:
            try:
                collector.pool[run]
            except SetupFailed:
                return  # it is said in its turn


def _packages(change: Change, collector: Collector) -> Packages:
    config, skipped = collector.config, skipped_by(change, collector)
    absent, never_there = (absent_packages(change.store, each, config) for each in (change.head, change.base))
    to_run = [name for name in config.packages if name not in (*absent, *skipped)]
    return Packages(to_run, skipped, removed=[name for name in absent if name not in never_there])


def _is_a_setting_at_fault(base: str, collector: Collector) -> bool:
    """The base's `setup` fails too, and a trial has shown that its code is not why."""
    try:
        collector.require_ready(base)
    except SetupFailed as error:
        return isinstance(error, Unavailable)
    return False


def _name_refused_hosts(trial: Trial, collector: Collector, proof: Proof) -> None:
    """For the log. It decides nothing, so it is tried only where the output points that way."""
    failed = [ran for ran in proof.commands if ran.on == "change" and mentions_the_network(ran.output)]
    for ran in failed[-1:]:
        collector.refusals(trial.run_of(Gate(ran.run, ran.package), trial.suite.head))


def _shared_state(collector: Collector) -> Iterator[Finding]:
    """Where one gate or role may have left something for the next."""
    services, sandbox = collector.config.services, collector.sandbox
    for name in [name for name, service in services.items() if service.port and not service.reset]:
        message = f"The service {name} is the job's own and has no `reset`, so runs may share its state."
        yield Finding("shared-state", "", message, "note")
    if services and not sandbox.mode.closes_network:
        message = (
            "The sandbox cannot close the network. Services started fresh, but on the job's own loopback, and "
            "gates and roles could reach anything else there and share its state."
        )
        yield Finding("shared-state", "", message, "note")
    elif sandbox.settings.network:
        message = "The network is open, so gates and roles may share the state of whatever they reach."
        yield Finding("shared-state", "", message, "note")
