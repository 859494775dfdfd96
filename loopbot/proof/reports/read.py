"""Reading what a test runner reported: XML, or a format that a language knows."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from msgspec import Struct

from loopbot.core.secrets import mask, scrub
from loopbot.core.text import count, printable, shorten
from loopbot.core.tokens import redact_words
from loopbot.proof.identity import identify
from loopbot.proof.languages import LANGUAGES
from loopbot.proof.languages.language import Case, Status
from loopbot.proof.placeholders import REPORT_NAME
from loopbot.proof.reports.xml import BadReport, Todos, UnknownFormat, as_xml, read_xml

MAX_BYTES = 32_000_000

_INCIDENTAL = re.compile(r":\d+|line \d+|0x[0-9a-f]+|[\d.]{1,24} ?m?s\b")  # lines, addresses and times


class Report(Struct):
    tests: dict[str, Status] = {}
    failures: str = ""
    unloaded: list[str] = []  # entries for a file or a package that failed as a whole
    outputs: dict[str, str] = {}  # of the failed tests
    symptoms: dict[str, str] = {}  # for a failed test, a hash of how it failed


def read_report(folder: Path, tree: Path, todos: Todos = tuple, secrets: Sequence[str] = ()) -> Report:
    """Every report in the folder. Test code could write there, so links and devices are not followed."""
    found = [path for path in sorted(folder.rglob("*")) if path.suffix in (".xml", ".json", ".trx")]
    files = [path for path in found if path.resolve() == path and path.is_file()]
    if not files:
        raise BadReport("wrote no report")
    if sum(path.stat().st_size for path in files) > MAX_BYTES:
        raise BadReport(f"wrote a report of over {MAX_BYTES // 10**6} MB")
    report, seen, untold = Report(), Counter[tuple[str, str]](), 0
    for source, cases in _by_file(files, cache(todos)).items():
        report_name = str(source.relative_to(folder)).removeprefix(REPORT_NAME)
        for case in cases:
            name = _as_a_name(case.name, secrets).replace(f"{tree}/", "")
            place = case.file.removeprefix(f"{tree}/") or report_name
            seen[name, place] += 1
            if case.failed_in and not case.file:  # or a namesake in another file could take its excuse
                place = case.failed_in.removeprefix(f"{tree}/")
                seen[name, place] += 1
            test = identify(name, _as_a_place(place, tree, secrets), seen[name, place])
            report.tests[test] = case.status
            if case.status == "failed":
                output, message = scrub(case.output, secrets), scrub(case.message, secrets)
                report.symptoms[test] = _symptom((message or output).replace(f"{tree}/", ""))
                report.outputs[test] = _told_once(shorten(output, 6000), shorten(message, 1000))
                report.unloaded += [] if case.is_a_test else [test]
                if len(report.failures) < 8000:
                    report.failures += f"FAILED {name}\n{shorten(output.strip(), 1500)}\n"
                else:
                    untold += 1
    report.failures += f"And {count(untold, 'other failure')}, not shown.\n" if untold else ""
    return report


def _told_once(output: str, message: str) -> str:
    is_in_it = all(line.strip() in output for line in message.splitlines())
    return output if is_in_it else f"{output}\n{message}".lstrip("\n")


def _as_a_name(text: str, secrets: Sequence[str]) -> str:
    return redact_words(printable(mask(text, secrets)))


def _as_a_place(place: str, tree: Path, secrets: Sequence[str]) -> str:
    """A real file keeps its name, by which its tests are matched to the change."""
    shown = _as_a_name(place, secrets)
    return printable(place) if shown != place and os.path.isfile(tree / place) else shown


def _symptom(message: str) -> str:
    return hashlib.sha256(_INCIDENTAL.sub("", message).encode(errors="replace")).hexdigest()[:8]


def _by_file(files: list[Path], todos: Todos) -> dict[Path, Iterable[Case]]:
    """Other XML, such as coverage, may lie beside a report."""
    read, refusals = {}, []
    for path in files:
        try:
            read[path] = _cases(path.read_bytes(), todos)
        except UnknownFormat as refusal:
            refusals.append(refusal)
    if not read:
        raise refusals[0]
    return read


def _cases(data: bytes, todos: Todos) -> Iterable[Case]:
    if (text := as_xml(data)) is not None:
        return read_xml(text, todos)
    if not data.removeprefix(b"\xef\xbb\xbf").strip():
        raise BadReport("wrote an empty report")
    for language in LANGUAGES:
        if (cases := language.read_report(data)) is not None:
            return cases
    raise BadReport(
        "wrote a report that is not JUnit XML, RSpec's JSON, `go test -json` or `cargo test` output"
    )
