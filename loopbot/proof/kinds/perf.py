"""The proof of `perf`: each measure is as quick as was asked, and prints what it did."""

import re

from msgspec.structs import replace

from loopbot.core.evidence import Finding, Measured
from loopbot.core.secrets import scrub
from loopbot.core.settings.config import Config
from loopbot.core.text import one_line
from loopbot.proof import paths
from loopbot.proof.afresh import Afresh
from loopbot.proof.change import File, text_of
from loopbot.proof.collect import Collector
from loopbot.proof.coverage.reach import Reach
from loopbot.proof.judge import loading
from loopbot.proof.judge.trial import Trial
from loopbot.proof.kinds.stopwatch import ProvesNothing, Stopwatch
from loopbot.proof.languages import language_of

LONGEST_RUN_SECONDS = 60
MOST_FILES_TRIED = 5
_BENCHMARKS = ("bench/", "benches/", "benchmark/", "benchmarks/", "bench[._]*", "benchmark[._]*")


def time_the_measures(
    trial: Trial, collector: Collector, reach: Reach
) -> tuple[list[Measured], list[Finding]]:
    terms, measured, findings = trial.terms, [], []
    if not terms.measures:
        return [], [Finding("no-measure", "", "The contract has no measure, so nothing was timed.", "holds")]
    seconds = min(trial.config.limits.gate_minutes * 60, 2 * terms.spare_seconds / len(terms.measures))
    afresh = Afresh(collector, terms.secrets, longest_run(trial.config))
    timed = trial.suite.head.with_files({file.path: file.before for file in _scaffolding(trial, reach)})
    for measure in terms.measures:
        stopwatch = Stopwatch(afresh, measure, trial.suite.base, timed)
        command, shortfall = one_line(measure.command, 120), ""
        try:
            stopwatch.decide(seconds)
            stopwatch.compare_with(trial.suite.head)
            _require_computed(measure.command, stopwatch.outputs, trial.suite.source)
        except ProvesNothing as why:
            shortfall = scrub(str(why), terms.secrets)
            so_far = f" It is {ratio:.2f} times as quick." if (ratio := stopwatch.result.ratio) else ""
            hold = Finding("measure", "", f"`{command}` {shortfall}.{so_far}", "holds")
            findings.append(hold if why.is_the_changes_doing else replace(hold, rule="no-measure"))
        measured.append(replace(stopwatch.result, shortfall=shortfall))
        trial.progress.say(f"V2 {command} (timed): {shortfall or 'quicker'}")
    return measured, findings


def longest_run(config: Config) -> float:
    return min(LONGEST_RUN_SECONDS, config.limits.gate_minutes * 60)


def _scaffolding(trial: Trial, reach: Reach) -> list[File]:
    """What is timed as the base has it. A gain must come from the code that the tests hold."""
    commands = " ".join(measure.command for measure in trial.terms.measures)
    benchmarks = [file for file in trial.suite.source if paths.matches(file.path, _BENCHMARKS)]
    others = [
        file for file in loading.edited_code(trial) if file not in benchmarks and not reach.loads(file.path)
    ]
    others = [file for file in others if language_of(file.path).probing or file.path in commands]
    noticed = [file for file in others[:MOST_FILES_TRIED] if loading.loads_any(trial, [file])]
    return [*trial.suite.whole, *benchmarks, *(file for file in others if file not in noticed)]


def _require_computed(command: str, outputs: set[str], source: list[File]) -> None:
    """A measure with one input can be answered from memory."""
    numbers = re.findall(r"\b(?=\w{0,64}\d)[0-9a-f]{6,}\b", "".join(outputs)) if len(outputs) == 1 else []
    words = [
        each for each in numbers if len(set(each)) > 3 and each not in command
    ]  # a round one may be a size
    for file in [file for file in source if not paths.is_document(file.path)]:
        new = set(re.findall(r"\w+", text_of(file.new))) - set(re.findall(r"\w+", text_of(file.old)))
        if stored := next(filter(new.__contains__, words), ""):
            raise ProvesNothing(
                f"prints {one_line(stored, 40)}, which the change writes into {file.path}", True
            )
