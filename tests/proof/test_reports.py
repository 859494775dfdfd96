import json
import os

import pytest

from loopbot.proof.reports.read import read_report
from loopbot.proof.reports.xml import BadReport


def go(*events):
    rows = ({"Action": action, "Package": "p", "Test": test} for action, test in events)
    return "".join(json.dumps(row) + "\n" for row in rows)


def cargo(*lines):
    return f"\nrunning {len(lines)} tests\n" + "".join(f"test {line}\n" for line in lines)


REPORTS = {
    "each ending": (
        '<testsuite><testcase classname="m" name="a"/><testcase classname="m" name="b"><failure/></testcase>'
        '<testcase name="c"><error/></testcase><testcase name="d"><skipped/></testcase></testsuite>',
        {"m::a": "passed", "m::b": "failed", "c": "failed", "d": "skipped"},
    ),
    "no tests": ("<testsuites/>", {}),
    "a byte order mark": ('\ufeff<?xml version="1.0"?><testcase name="é"/>', {"é": "passed"}),
    "two with one name stay two": (
        '<testsuite><testcase name="a"><failure/></testcase><testcase name="a"/></testsuite>',
        {"a": "failed", "a\t\t2": "passed"},
    ),
    "Node's suites and to-dos": (
        '<testsuites><testsuite name="s"><testcase classname="test" name="a"/></testsuite>'
        '<testcase classname="test" name="a"><skipped type="todo"/><failure/></testcase></testsuites>',
        {"s::a": "passed", "a": "skipped"},
    ),
    "the tree's path": ('<testcase name="/tree/test/a.js"/>', {"test/a.js": "passed"}),
    "a file of its own": ('<testcase name="a" file="/tree/x.js"/>', {"a\tx.js": "passed"}),
    "pytest's second entry for a failed teardown": (
        '<testsuite name="pytest"><testcase name="a"><failure/></testcase><testcase name="a"><error/></testcase>'
        "</testsuite>",
        {"a": "failed"},
    ),
    "ctest": (
        '<testsuite><testcase name="a" status="disabled"/><testcase name="b" status="notrun"/>'
        '<testcase name="c" status="run"/><testcase name="d" status="fail"/></testsuite>',
        {"a": "skipped", "b": "skipped", "c": "passed", "d": "failed"},
    ),
    "what XML forbids": (
        '<testcase name="a\x1b&#x1b;&#0;&#233;"><failure>\x1b[31mno\0\ufffe</failure></testcase>',
        {"aé": "failed"},
    ),
    "TRX": (
        '<TestRun xmlns="http://microsoft.com/schemas/VisualStudio/TeamTest/2010"><Results>'
        '<UnitTestResult testName="A.b" outcome="Passed"/><UnitTestResult testName="A.c" outcome="Timeout"/>'
        '<UnitTestResult testName="A.d" outcome="NotExecuted"/></Results></TestRun>',
        {"A.b": "passed", "A.c": "failed", "A.d": "skipped"},
    ),
    "NUnit": (
        '<test-run><test-suite result="Failed"><test-case name="b" fullname="A.b" result="Passed"/>'
        '<test-case name="c" fullname="A.c" result="Failed"/></test-suite></test-run>',
        {"A.b": "passed", "A.c": "failed"},
    ),
    "xUnit.net": (
        '<assemblies><assembly><collection><test name="A.b" result="Pass"/><test name="A.c" result="Fail"/>'
        '<test name="A.d" result="Skip"/></collection></assembly></assemblies>',
        {"A.b": "passed", "A.c": "failed", "A.d": "skipped"},
    ),
    "go, where a test explains its package's failure": (
        go(("fail", "TestA"), ("fail", "")),
        {"p::TestA": "failed"},
    ),
    "go": (
        go(("run", "TestA"), ("pass", "TestA"), ("skip", "TestA/sub"), ("pass", "")),
        {"p::TestA": "passed", "p::TestA/sub": "skipped"},
    ),
    "go, with a build error": ("# p\n./a.go:1: undefined\n" + go(("fail", "")), {"p": "failed"}),
    "cargo": (
        cargo("a::b ... ok", "c ... FAILED", "d ... ignored, slow", "e - should panic ... ok"),
        {"a::b": "passed", "c": "failed", "d": "skipped", "e": "passed"},
    ),
    "a doctest keeps its name when it moves": (
        cargo("src/lib.rs - f (line 12) ... ok"),
        {"src/lib.rs - f": "passed"},
    ),
}


@pytest.fixture
def read(tmp_path):
    def reader(text):
        (tmp_path / "report.xml").write_text(text)
        return read_report(tmp_path, "/tree")

    return reader


@pytest.mark.parametrize("name", REPORTS)
def test_what_a_report_says(read, name):
    text, tests = REPORTS[name]
    assert read(text).tests == tests


@pytest.mark.parametrize(
    "text",
    [
        '<testcase name="a"><failure message="1 is not 2"/></testcase>',
        '{"Action":"output","Test":"a","Output":"1 is not 2"}\n{"Action":"fail","Test":"a"}\n',
        cargo("a ... FAILED") + "\n---- a stdout ----\n1 is not 2\n",
    ],
    ids=["junit", "go", "cargo"],
)
def test_a_failure_keeps_its_output(read, text):
    assert "1 is not 2" in read(text).failures


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (" \n", "an empty report"),
        ("3 passed", "not JUnit XML"),
        ('<testsuite><testcase name="a"/>', "not well-formed"),
        ("<coverage><packages/></coverage>", "a <coverage> report, which is not JUnit XML, TRX"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><testsuite/>', "entities"),
        ('<!-- <test --><!DOCTYPE a [<!ENTITY b "c">]><testsuite/>', "entities"),
    ],
)
def test_a_bad_report(read, text, complaint):
    with pytest.raises(BadReport, match=complaint):
        read(text)


def test_a_test_may_print_an_entity(read):
    assert read('<testcase name="a"><system-out><![CDATA[<!ENTITY b "c">]]></system-out></testcase>').tests


def test_every_report_in_the_folder_counts(read, tmp_path):
    (tmp_path / "unit").mkdir()
    (tmp_path / "unit/TEST-b.xml").write_text('<testcase name="b"/>')
    (tmp_path / "coverage.xml").write_text("<coverage/>")
    assert read('<testcase name="a"/>').tests == {"a": "passed", "b\tunit/TEST-b.xml": "passed"}


def test_links_and_pipes_are_not_read(tmp_path):
    (tmp_path / "elsewhere.txt").write_text('<testcase name="a"/>')
    (tmp_path / "report.xml").symlink_to("elsewhere.txt")
    os.mkfifo(tmp_path / "pipe.xml")
    with pytest.raises(BadReport, match="no report"):
        read_report(tmp_path, tmp_path)
