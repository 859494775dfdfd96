"""Which of the tests that are written do the reports lack? Pure."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from loopbot.core.text import count, in_a_row
from loopbot.core.threads import Diagnosis
from loopbot.proof.change import File
from loopbot.proof.identity import name_of
from loopbot.proof.judge.canary import canary_name, canary_names_in
from loopbot.proof.languages import language_of
from loopbot.proof.outcome import Outcome
from loopbot.setup.wording import OR_PROTECT

MOST_SHARE_UNRUN = 0.5
MOST_LISTED = 30
_WORD = re.compile(r"[^\W_]+")
_AS_IT_STANDS = re.compile(r"\w+( \w+)*")  # a title that no runner fills in or escapes
# Few projects run these with the rest, so they are listed and no more.
_END_TO_END = re.compile(
    r"(?<![a-z])(?i:e2e|end.?to.?end|cypress|playwright|selenium|browser|acceptance|integ(ration)?)s?(?![a-z])"
)
_USES_DOCKER = re.compile(rb"(?i)testcontainers|dockertest|dockerode|import docker\b|docker.compose")


class _Names:
    """Is a title part of any of these? They are kept by word, so that a large suite is not read for each title."""

    def __init__(self, names: list[str]) -> None:
        self._all = names
        self._by_word: defaultdict[str, list[str]] = defaultdict(list)
        for name in names:
            for word in set(_WORD.findall(name)):
                self._by_word[word].append(name)

    def __contains__(self, title: str) -> bool:
        fewest = min((self._by_word[word] for word in _WORD.findall(title)), key=len, default=self._all)
        return any(title in name for name in fewest)


def canaries_in(outcomes: Iterable[Outcome]) -> set[str]:
    failures = (f"{test} {each.failures.get(test, '')}" for each in outcomes for test in each.named("failed"))
    return {name for failure in failures for name in canary_names_in(failure)}


def absent_titles(
    files: list[File], plain: Collection[Outcome], armed: Collection[Outcome]
) -> dict[File, int]:
    """How many each file has. Where its canary shows, a title counts only if it is sure to be in a report as it stands."""
    shown = canaries_in(armed)
    unloaded = {name_of(test) for each in armed for test in each.named("failed")}  # some are files
    results = [pair for each in plain for pair in (each.tests or {}).items()]
    quarantined = [test for each in plain for test in each.quarantined]
    listed = _Names([*(test for test, _ in results), *quarantined])
    ran = _Names([*(test for test, status in results if status != "skipped"), *quarantined])
    found = {}
    for file in files:
        titles = language_of(file.path).titles(file)
        if canary_name(file) not in shown and unloaded.isdisjoint(_endings(file.path)):
            found[file] = sum(title not in ran for title in titles)
        elif any(title in listed for title in titles):
            found[file] = sum(title not in listed for title in titles if _AS_IT_STANDS.fullmatch(title))
    return {file: number for file, number in found.items() if number}


def files_not_run(files: list[File], absent: Mapping[File, int]) -> Iterator[Diagnosis]:
    written = {file: len(language_of(file.path).titles(file)) for file in files}
    unrun = [file for file in files if absent.get(file, 0) * 2 > written[file]]
    if not unrun:
        return
    names = in_a_row([_described(file, absent[file], written[file]) for file in unrun], MOST_LISTED)
    detail = f"no gate runs {len(unrun):,} of {count(len(files), 'test file')}: {names}"
    usual = [file for file in files if not _END_TO_END.search(file.path)]
    if set(usual).isdisjoint(unrun):
        yield Diagnosis("test files", "ok", detail)
        return
    missed = sum(absent.get(file, 0) for file in usual) / sum(written[file] for file in usual)
    remedy = f"Add a gate that runs them. {OR_PROTECT}"
    yield Diagnosis("test files", "failed" if missed > MOST_SHARE_UNRUN else "warning", detail, remedy)


def skipped(outcomes: Iterable[Outcome]) -> Iterator[Diagnosis]:
    statuses = [status for each in outcomes for status in (each.tests or {}).values()]
    if (number := statuses.count("skipped")) * 2 > len(statuses):
        detail = f"{number:,} of {count(len(statuses), 'test')} are skipped"
        remedy = "Give them what they ask for, or list them under `quarantine`."
        yield Diagnosis("skipped", "failed", detail, remedy)


def _endings(path: str) -> list[str]:
    """As a runner in any folder above it would name the file."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _described(file: File, absent: int, written: int) -> str:
    notes = [f"{absent} of its {written} tests"] if absent < written else []
    notes += ["needs Docker"] if _USES_DOCKER.search(file.new) else []
    return f"{file.path} ({'; '.join(notes)})" if notes else file.path
