"""Test reports in XML: JUnit's many dialects, TRX, NUnit and xUnit.net."""

import codecs
import io
import re
from collections.abc import Callable, Collection, Iterator
from itertools import chain
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from loopbot.proof.languages.language import Case, Status

Todos = Callable[[], Collection[str]]  # the titles of the tests that are only planned
Events = Iterator[tuple[str, Element]]

# Runners copy what a test printed, and XML allows none of these, not even as references.
_ILLEGAL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_REFERENCE = re.compile(r"&#(?:x([0-9a-fA-F]{1,6})|(\d{1,7}));")
_NODES_FRAME = re.compile(r"at (?:async )?TestContext\.\S+ \((file://)?([^\n]{1,500}?):\d+:\d+\)")
# Older pytests take a bracket in a path for the start of parameters, and leave the rest of the path in the title.
_PATH_IN_TITLE = re.compile(r"([^[]*\[.*?)\.py((?:::\w+(?=::))*)(?:::(.*))?")
_NOT_RUN = ("disabled", "notrun", "skipped", "ignored", "pending", "todo")
_DOTNET = {
    "UnitTestResult": ("testName", "outcome"),
    "test-case": ("fullname", "result"),
    "test": ("name", "result"),
}
_DOTNET_STATUSES: dict[str, Status] = {
    **dict.fromkeys(("passed", "pass", "success", "warning"), "passed"),
    **dict.fromkeys(("notexecuted", "skipped", "skip", "ignored", "inconclusive", "notrun"), "skipped"),
}


class BadReport(Exception):
    pass


class UnknownFormat(BadReport):
    pass


def as_xml(data: bytes) -> str | None:
    """The text, less what XML forbids; None if it is no XML."""
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if is_wide else "utf-8-sig", "replace").lstrip()
    return _ILLEGAL.sub("", _REFERENCE.sub(_if_legal, text)) if text.startswith("<") else None


def _if_legal(reference: re.Match[str]) -> str:
    code = int(reference[1], 16) if reference[1] else int(reference[2])
    is_illegal = code > 0x10FFFF or 0xD800 <= code <= 0xDFFF or _ILLEGAL.match(chr(code))
    return "" if is_illegal else reference[0]


def read_xml(text: str, todos: Todos) -> list[Case]:
    if re.match(r"(?s)(?:[^<]++|<\?.*?\?>|<!--.*?-->)*+<!DOCTYPE", text):
        raise BadReport("wrote a report with a DOCTYPE, which can define XML entities")
    try:
        events: Events = ElementTree.iterparse(io.StringIO(text), ("start", "end"))
        first = next(events)
        root = _tag(first[1])
        if root in ("TestRun", "test-run", "test-results", "assemblies", "assembly"):
            return list(_dotnet(events))
        cases = list(_junit(chain([first], events), todos))
    except (ElementTree.ParseError, ValueError) as error:
        raise BadReport(f"wrote a report that is not well-formed XML ({error})") from None
    if not cases and root not in ("testsuites", "testsuite"):
        raise UnknownFormat(f"wrote a <{root[:40]}> report, which is not JUnit XML, TRX, NUnit or xUnit.net")
    return cases


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _junit(events: Events, todos: Todos) -> Iterator[Case]:
    suites: list[Element] = []
    of_pytest: dict[str, Case] = {}  # it lists a test again for a failed teardown, and for each retry
    for moment, element in events:
        if element.tag == "testsuite":
            suites = [*suites[:50], element] if moment == "start" else suites[:-1]
        elif element.tag == "testcase" and moment == "end":
            case = _junit_case(element, suites, todos)
            element.clear()
            if not suites or suites[0].get("name") != "pytest":
                yield case
            elif case.name not in of_pytest or of_pytest[case.name].status != "failed":
                of_pytest[case.name] = case
    yield from of_pytest.values()


def _junit_case(element: Element, suites: list[Element], todos: Todos) -> Case:
    owner, title = element.get("classname", ""), element.get("name", "")
    if not owner and (found := _PATH_IN_TITLE.fullmatch(title)):
        owner, title = re.sub("/|::", ".", found[1] + found[2]), found[3] or ""
    parts = [owner, title]
    if owner == "test":  # Node names every class so, puts tests outside any suite, and escapes quotes twice
        parts = [each.get("name", "").replace("&quot;", '"') for each in (*suites, element)]
    faults = [child for child in element if child.tag in ("failure", "error")]
    status: Status = "failed" if faults or element.get("status") in ("fail", "failed") else "passed"
    # jest-junit writes a `test.todo` as a pass that took no time.
    may_be_todo = owner == title and element.get("time") == "0" and not len(element)
    is_todo = may_be_todo and any(title == todo or title.endswith(f" {todo}") for todo in todos())
    if element.find("skipped") is not None or is_todo or (element.get("status") in _NOT_RUN and not faults):
        status = "skipped"
    messages = [fault.get("message", "") for fault in faults]
    is_a_script = bool(re.search(r"\.[cm]?[jt]sx?$", title)) and owner in ("test", title)
    is_a_hook = title.startswith(('"before each" hook', '"after each" hook', '"before all" hook'))  # Mocha's
    output = "\n".join(fault.text or fault.get("message", "") for fault in faults)
    if faults and owner == title and not faults[0].text:  # CTest says only "Failed" there
        output = element.findtext("system-out") or output
    return Case(
        name="::".join(filter(None, parts)),
        status=status,
        output=output,
        file=element.get("file") or (suites[-1].get("file", "") if suites else ""),
        is_a_test=not (faults and (is_a_script or is_a_hook)) and "collection failure" not in messages,
        message=next(iter(messages), "") or _gist(output),
        failed_in=_file_in(output) if owner == "test" else "",
    )


def _file_in(stack: str) -> str:
    if not (frame := _NODES_FRAME.search(stack)):
        return ""
    return unquote(frame[2]) if frame[1] else frame[2]


def _gist(failure: str) -> str:
    """All that comes before a JavaScript stack, or else the first line."""
    before, *stack = re.split(r"\n[ \t]+at ", failure.strip(), maxsplit=1)
    return before if stack else before.partition("\n")[0]


def _dotnet(events: Events) -> Iterator[Case]:
    for moment, element in events:
        if moment == "end" and _tag(element) in _DOTNET:
            name, result = _DOTNET[_tag(element)]
            status = _DOTNET_STATUSES.get(element.get(result, "").lower(), "failed")
            output = "\n".join(filter(None, map(str.strip, element.itertext())))
            yield Case(element.get(name) or element.get("name", ""), status, output)
            element.clear()
