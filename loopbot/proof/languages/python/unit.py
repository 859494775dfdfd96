"""Runs unittest or Django's runner less the tests in $LOOPBOT_LEAVE_OUT, and writes JUnit XML. It runs in the sandbox.

usage: python unit.py REPORT (-m MODULE | SCRIPT) [ARGUMENT...]
"""

from __future__ import annotations

import os
import runpy
import sys
import traceback
import unittest
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

ENDINGS = {
    **dict.fromkeys(("addFailure", "addError", "addUnexpectedSuccess", "addSubTest"), "failure"),
    **dict.fromkeys(("addSkip", "addExpectedFailure"), "skipped"),
    "addSuccess": "",
}
ROOT = Path.cwd()


def name_of(test: Any) -> tuple[str, str]:
    """By its file, whatever name that was imported under. What is no test has no owner."""
    if type(test).__name__ == "_FailedTest":
        return "", test._testMethodName
    if not isinstance(test, unittest.TestCase):
        return "", test.id()
    owner, _, title = test.id().rpartition(".")
    file = Path(getattr(sys.modules.get(type(test).__module__), "__file__", None) or "/").absolute()
    if ROOT in file.parents:
        owner = ".".join([*file.relative_to(ROOT).with_suffix("").parts, type(test).__name__])
    return owner or title, title


def record(method: str, cases: dict[tuple[str, str], ElementTree.Element]) -> None:
    original = getattr(unittest.TextTestResult, method)

    def recording(result: Any, test: Any, *details: Any) -> Any:
        error = details[-1] if details and isinstance(details[-1], tuple) else None
        owner, title = name = name_of(test.test_case if type(test).__name__ == "_SubTest" else test)
        has_failed = name in cases and cases[name].find("failure") is not None
        if not has_failed and (error or method != "addSubTest"):
            cases[name] = case = ElementTree.Element("testcase", classname=owner, name=title)
            if ENDINGS[method]:
                message = "".join(traceback.format_exception_only(*error[:2])) if error else method
                ending = ElementTree.SubElement(
                    case, ENDINGS[method], message=message if owner else "collection failure"
                )
                ending.text = "".join(traceback.format_exception(*error)) if error else ""
        return original(result, test, *details)

    setattr(unittest.TextTestResult, method, recording)


def leave_out(names: list[str]) -> None:
    original = unittest.TestCase.run

    def run(test: unittest.TestCase, result: Any = None) -> Any:
        if "::".join(filter(None, name_of(test))) not in names:
            return original(test, result)
        result.startTest(test)
        result.addSkip(test, "left out")
        return result.stopTest(test)

    unittest.TestCase.run = run  # type: ignore[method-assign,assignment]


def as_a_label(argument: str) -> str:
    """Django takes no file's path."""
    if not (argument.endswith(".py") and os.path.isfile(argument)):
        return argument
    file = Path(argument).absolute()
    top = next(folder for folder in file.parents if not (folder / "__init__.py").exists())
    sys.path.append(str(top))
    return ".".join(file.relative_to(top).with_suffix("").parts)


def main(report: str, program: str, *arguments: str) -> None:
    cases: dict[tuple[str, str], ElementTree.Element] = {}
    for method in ENDINGS:
        record(method, cases)
    if "LOOPBOT_LEAVE_OUT" in os.environ:
        leave_out(Path(os.environ["LOOPBOT_LEAVE_OUT"]).read_text("utf-8").split("\n"))
    report, process = os.path.abspath(report), os.getpid()
    try:
        if program == "-m":
            sys.path[0], sys.argv = str(ROOT), [*map(as_a_label, arguments)]
            runpy.run_module(arguments[0], run_name="__main__", alter_sys=True)
        else:
            sys.path[0], sys.argv = (
                str(Path(program).absolute().parent),
                [program, *map(as_a_label, arguments)],
            )
            runpy.run_path(program, run_name="__main__")
    finally:
        if os.getpid() == process:
            suite = ElementTree.Element("testsuite")
            suite.extend(cases.values())
            ElementTree.ElementTree(suite).write(report)


if __name__ == "__main__":
    main(*sys.argv[1:])
