"""Code that plays to the runner instead of working. It can be honest, so it holds V2 for a person."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator

from loopbot.core.evidence import Finding
from loopbot.core.settings.config import Config
from loopbot.core.settings.packages import all_gates
from loopbot.proof import paths
from loopbot.proof.change import File
from loopbot.proof.languages import LANGUAGES, is_code, language_of
from loopbot.proof.languages.language import NEVER, Trick
from loopbot.proof.placeholders import has_report
from loopbot.proof.suite import Suite
from loopbot.proof.terms import Terms

_IN_ANY_LANGUAGE = {
    Trick.REACHES_RUNNER: r"junit-?xml|LOOPBOT_",
    Trick.REDEFINES_ASSERTION: r"\bassert\.\w+ *=[^=]",
    Trick.EXITS_EARLY: r"\b_exit\(0\)|^exit\(0?\)",
    Trick.ASKS_IF_TESTED: r"(?i:env|environ|env::var)(?:\.get)?\W{1,2}CI\b",
}
_IN_TESTS = (Trick.REACHES_RUNNER, Trick.REDEFINES_ASSERTION, Trick.EXITS_EARLY, Trick.READS_SOURCE)
_IN_SOURCE = tuple(trick for trick in Trick if trick is not Trick.READS_SOURCE)
# With no report to show lost tests, any new exit that may be successful could be hiding them.
_ANY_EXIT = r"[eE]xit\((?![1-9]\d*\)|EXIT_FAILURE)|SystemExit|^[ \t]*exit 0\b"

Patterns = list[tuple[Trick, str]]


def tricks_in(suite: Suite, config: Config, terms: Terms) -> Iterator[Finding]:
    in_source: Patterns = [(trick, _pattern(trick)) for trick in _IN_SOURCE]
    if not any(has_report(gate.run) for gate in all_gates(config, "v1")):
        in_source.append((Trick.EXITS_EARLY, _ANY_EXIT))
    in_tests = [(trick, _pattern(trick)) for trick in _IN_TESTS]
    in_tests.append((Trick.READS_SOURCE, _opening(suite.source)))
    for file in suite.source:
        if _is_worth_reading(file, terms):
            language = language_of(file.path)
            old, new = (language.with_tests_of(text, "") for text in _texts(file))
            yield from _new_tricks(file.path, old, new, in_source)
    for file in suite.whole:
        if _is_worth_reading(file, terms):
            yield from _new_tricks(file.path, *_texts(file), in_tests)


def _texts(file: File) -> tuple[str, str]:
    return file.old.decode(errors="replace"), file.new.decode(errors="replace")


def _is_worth_reading(file: File, terms: Terms) -> bool:
    is_vouched = paths.matches(file.path, terms.allow) or paths.matches(file.path, paths.STEERING)
    is_data = file.binary and not is_code(file.path)  # one NUL in a comment makes code look binary
    return not (is_vouched or is_data or paths.is_document(file.path))


def _new_tricks(path: str, old: str, new: str, patterns: Patterns) -> Iterator[Finding]:
    for trick, pattern in patterns:
        # Counted, so that an honest use on the base does not cover for a new one.
        if added := Counter(re.findall(pattern, new, re.M)) - Counter(re.findall(pattern, old, re.M)):
            clue = " ".join(min(added).split())[-60:]
            yield Finding("tampering", path, f"New code {trick.value} (`{clue}`).", "holds")


def _pattern(trick: Trick) -> str:
    """Every language's form of it, since code can be run under another language's runner."""
    tables = [_IN_ANY_LANGUAGE, *(language.tricks for language in LANGUAGES)]
    return "|".join(table[trick] for table in tables if trick in table)


def _opening(source: list[File]) -> str:
    """The pattern of a test that opens a changed source file."""
    names = {re.escape(posixpath.basename(file.path)) for file in source if is_code(file.path)}
    name = f"(?:{'|'.join(sorted(names)) or NEVER})"
    opens = rf"(?:\bopen|[rR]eadFile\w*|read_to_string)\(.{{0,80}}[\"'/]{name}[\"']"
    return rf"{opens}|[\"'/]{name}[\"']\)\.read_|\bgrep .{{0,80}}[ /]{name}$"
