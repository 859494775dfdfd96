"""From what a gate printed and reported to its outcome."""

import fnmatch
import os
import re
from pathlib import Path

from loopbot.core.secrets import job_secrets, scrub
from loopbot.core.settings.config import Config
from loopbot.core.settings.packages import Gate
from loopbot.core.text import shorten
from loopbot.proof.advice import advice_on
from loopbot.proof.identity import name_of, place_of, without_parameters
from loopbot.proof.outcome import CANNOT_RUN, Outcome
from loopbot.proof.placeholders import has_report
from loopbot.proof.reports.read import Report, read_report
from loopbot.proof.reports.sources import Sources
from loopbot.proof.reports.xml import BadReport
from loopbot.system.process import OUT_OF_MEMORY, Result

MOST_FAILURES_KEPT = 200


def read_outcome(
    gate: Gate, result: Result, reports: Path, tree: Path, config: Config, sources: Sources
) -> Outcome:
    secrets = job_secrets(os.environ)
    output, report = scrub(result.output, secrets), Report()
    outcome = Outcome(result.exit, result.seconds, timed_out=result.timed_out)
    outcome.out_of_memory, outcome.peak_bytes = result.out_of_memory, result.peak_bytes
    if result.timed_out:
        outcome.problem = f"was ended after {config.limits.gate_minutes:g} minutes (`limits.gate_minutes`)"
    elif result.out_of_memory:
        outcome.problem = OUT_OF_MEMORY
    elif result.exit in CANNOT_RUN:
        outcome.problem = f"could not be run (exit {result.exit})"
    elif has_report(gate.run):
        try:
            report = read_report(reports, tree, sources.planned_tests, secrets)
        except BadReport as error:
            outcome.problem = scrub(f"exited {result.exit} and {error}", secrets)
        else:
            tests = report.tests.items()
            outcome.quarantined = {t: ended for t, ended in tests if _is_quarantined(t, gate, config)}
            outcome.tests = {test: ended for test, ended in tests if test not in outcome.quarantined}
            outcome.symptoms = report.symptoms
            are_all_tests = outcome.quarantined.keys() >= set(report.unloaded)
            outcome.names_its_failures = bool(report.symptoms) and are_all_tests
    if not outcome.ok:
        # What the tests that count have said, or else all that the command has.
        said = "\n".join(report.outputs[test] for test in outcome.named("failed")[:20]).strip()
        relevant = said if said and outcome.quarantined else f"{said}\n{output}"
        outcome.advice = advice_on(relevant, config, sources.declares)
        if report.failures and not re.search(r"(?i)assert|expected|traceback", output):
            output += "\n" + report.failures
        first = outcome.named("failed")[:MOST_FAILURES_KEPT]
        outcome.failures = {test: report.outputs[test].replace(f"{tree}/", "") for test in first}
        outcome.output = shorten(output.replace(f"{tree}/", ""), 12_000)
    return outcome


def _is_quarantined(test: str, gate: Gate, config: Config) -> bool:
    """By any of the names that a person may have seen for it. Only `*` and `?` are special."""
    if not config.quarantine:
        return False
    name = name_of(test)
    owner, _, title = name.rpartition("::")
    names = [name, f"::{name}", title, f"{place_of(test)}::{title}", *_as_pytest_names_it(owner, title)]
    words = re.findall(r"(?<!\S)(?:\./)?(\w[\w.-]*)(?=/|\s|$)", gate.run)  # pytest's root may be one of them
    names += [f"{folder}/{each}" for each in names for folder in set(words)]
    names += [f"{gate.package}{mark}{each}" for each in names for mark in ("/", ": ") if gate.package]
    # A dot is as good as a slash, since a module's name does not say which of its dots were in a folder's.
    globs = [glob.replace("[", "[[]").replace("/", ".") for glob in config.quarantine]
    names += [without_parameters(each) for each in names if "[" in each]
    return any(fnmatch.fnmatchcase(each.replace("/", "."), glob) for glob in globs for each in names)


def _as_pytest_names_it(owner: str, title: str) -> list[str]:
    """Its report says tests.test_a.TestB::test_c, and its output tests/test_a.py::TestB::test_c."""
    if not owner:  # a file that did not load
        return [title.replace(".", "/") + ".py"]
    words = owner.split(".")
    splits = range(1, len(words) + 1)
    owners = ["::".join(["/".join(words[:at]) + ".py", *words[at:]]) for at in splits]
    return [*owners, *(f"{each}::{title}" for each in owners)]
