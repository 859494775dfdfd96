"""Reading what a test runner reported: JUnit XML, or a format that a language knows."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from msgspec import Struct

from loopbot.core.text import shorten
from loopbot.proof.languages import LANGUAGES
from loopbot.proof.languages.language import Case, Status

MAX_BYTES = 32_000_000

_WORST_LAST: tuple[Status, ...] = ("passed", "skipped", "failed")


class BadReport(Exception):
    pass


class Report(Struct):
    tests: dict[str, Status] = {}
    failures: str = ""


def read_report(folder: Path, tree: Path) -> Report:
    """Every report in the folder. Test code could write there, so links and devices are not followed."""
    found = [path for path in sorted(folder.rglob("*")) if path.suffix in (".xml", ".json")]
    files = [path for path in found if path.resolve() == path and path.is_file()]
    if not files:
        raise BadReport("wrote no report")
    if sum(path.stat().st_size for path in files) > MAX_BYTES:
        raise BadReport(f"wrote a report of over {MAX_BYTES // 10**6} MB")
    report = Report()
    for path in files:
        for name, status, output, *_ in _cases(path.read_bytes()):
            name = name.replace(f"{tree}/", "")
            # Where names collide, a pass must not hide a failure.
            report.tests[name] = max(status, report.tests.get(name, status), key=_WORST_LAST.index)
            if status == "failed" and len(report.failures) < 8000:
                report.failures += f"FAILED {name}\n{shorten(output.strip(), 1500)}\n"
    return report


def _cases(data: bytes) -> Iterator[Case]:
    start = data[:1000].removeprefix(b"\xef\xbb\xbf").lstrip()[:1]
    if start == b"<":
        return _junit(data.lstrip())
    if not start:
        raise BadReport("wrote an empty report")
    for language in LANGUAGES:
        if (cases := language.read_report(data)) is not None:
            return cases
    raise BadReport("wrote a report that is not JUnit XML, `go test -json` or `cargo test` output")


def _junit(data: bytes) -> Iterator[Case]:
    if re.match(rb"(?s)(?:[^<]++|<\?.*?\?>|<!--.*?-->)*+<!DOCTYPE", data):
        raise BadReport("wrote a report with a DOCTYPE, which can define XML entities")
    suites: list[str] = []
    try:
        for moment, element in ElementTree.iterparse(io.BytesIO(data), ("start", "end")):
            if element.tag == "testsuite":
                suites = [*suites[:50], element.get("name", "")] if moment == "start" else suites[:-1]
            elif element.tag == "testcase" and moment == "end":
                owner = element.get("classname", "")
                # Node names every class "test", and puts tests outside any suite.
                parts = [*(suites if owner == "test" else [owner]), element.get("name", "")]
                faults = [child for child in element if child.tag in ("failure", "error")]
                is_skipped = element.find("skipped") is not None
                status: Status = "skipped" if is_skipped else "failed" if faults else "passed"
                output = "\n".join(fault.text or fault.get("message", "") for fault in faults)
                yield Case("::".join(filter(None, parts)), status, output)
                element.clear()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise BadReport(f"wrote a report that is not well-formed XML ({error})") from None
