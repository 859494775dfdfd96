"""Which wrappers and settings end a gate at its first failure. An old failure cannot be excused there."""

import json

import pytest

from loopbot.core.settings.packages import Gate
from loopbot.proof.reports.stopping import what_stops

RUN = "pytest --junitxml=$R"


class Files(dict):
    def text(self, path):
        return self.get(path, "")

    def has_code(self, pattern, package):
        return False


def stop(gate, files):
    return what_stops(Gate(gate), 1, "", Files(files))


@pytest.mark.parametrize(
    ("script", "named"),
    [
        (f"{RUN}\nnode smoke-install.js", "node smoke-install.js"),
        (f'{RUN}\nif [ -n "$(grep TODO a)" ]; then exit 1; fi', "grep TODO"),
        (f"if true; then {RUN}; else pytest; fi\nruff check", "ruff check"),
        (f"{RUN}\nif test -f a; then echo; else ruff check; fi", "test -f a"),
        (f"set -eu\nfor d in a b; do {RUN}/$d $d; done", "a loop"),
        (f"for d in a b\ndo\n{RUN}/$d $d || exit 1\ndone", "a loop"),
        (f"for d in a b; do {RUN}/$d $d || rc=1; done; exit $rc", ""),
        (f"{RUN} | tee log", ""),
        (f"{RUN}; rc=$?; find . -name '*.pyc' -delete; exit $rc", ""),
        (f'if [ -n "$R" ]; then\n{RUN}\nelse\npytest\nfi', ""),
        (f"pip install pytest\npytest --version\npushd a\n{RUN}\npopd", ""),
    ],
)
def test_a_script(script, named):
    found = stop("R={report} sh ci.sh", {"ci.sh": script})
    assert named in found and bool(found) == bool(named)


@pytest.mark.parametrize(
    ("gate", "files"),
    [
        ("make R={report}", {"Makefile": f".PHONY: all\nall:\n\t{RUN}\n\truff check\n"}),
        (
            "make test R={report}",
            {"Makefile": "include a.mk\n", "a.mk": f"test:\r\n\t{RUN}\r\n\truff check\r\n"},
        ),
        (
            "make R={report}",
            {"Makefile": f".DEFAULT_GOAL := all\nhelp:\n\techo\nall:\n\t{RUN}\n\truff check\n"},
        ),
        (
            "make a R={report}",
            {"Makefile": "D = mk\ninclude $(D)/a\n", "mk/a": f"a:\n\t{RUN}\n\truff check\n"},
        ),
        ("make -C a R={report}", {"a/Makefile": f"all: unit lint\nunit:\n\t{RUN}\nlint:\n\truff check\n"}),
    ],
)
def test_a_make_target(gate, files):
    assert stop(gate, files) == "`ruff check` follows the tests"


@pytest.mark.parametrize(
    ("files", "stops"),
    [
        ({".mocharc.js": "const bail = true; module.exports = { bail };"}, True),
        ({"package.json": json.dumps({"mocha": {"bail": True}})}, True),
        ({"package.json": json.dumps({"dependencies": {"bail": "^2.0.2"}})}, False),
        ({".mocharc.yml": "bail: false\n# bail: true"}, False),
    ],
)
def test_a_runners_settings(files, stops):
    assert bool(stop("npx mocha -O output={report}", files)) == stops


def test_a_target_that_cannot_be_found_may_hide_anything():
    assert "could not be found" in stop("make test R={report}", {"Makefile": "include *.mk\n"})


def test_a_second_line_never_runs_after_a_failure():
    assert "a step follows" in stop(
        "pytest --junitxml={report_dir}/a a\npytest --junitxml={report_dir}/b b", {}
    )
