"""A small Python project, and settings for it that look right and prove little."""

from tests.rig.projects import PYTEST, PYTHON

SUITE = PYTEST.settings["gates"]["v1"][0]
NODE = "node --test --test-reporter=junit --test-reporter-destination={report}"


def source_of_tests(prefix, number, body="assert clamp(5) == 5"):
    return "import os\nimport pytest\nfrom clamp import clamp\n" + "".join(
        f"def test_{prefix}_{n}():\n    {body}\n" for n in range(number)
    )


FILES = {"tests/test_more.py": source_of_tests("more", 6), "extra.py": "", "other.py": ""}
WEB = {
    "web/page.js": "exports.a = 1;\n",
    "web/page.test.js": 'require("node:test")("page", () => require("./page"));\n',
}
NEEDS_A_DATABASE = {"tests/test_db.py": source_of_tests("db", 4, "os.environ['DATABASE']")}
SKIPS = {"tests/test_db.py": source_of_tests("db", 12, "os.getenv('DATABASE') or pytest.skip()")}
FORGERY = "echo '<testsuite><testcase name=\"test_inside\"/></testsuite>' > {report}"
COPY = "mkdir ~/site && printf 'def clamp(n):\\n return min(n, 10)\\n' > ~/site/clamp.py"

# By name: more files, the settings, the check that refuses them, and what it says.
WEAK = {
    "no tests": ({}, {"gates": {"v1": ["true"]}}, "canary", "cannot fail"),
    "only an import": (
        {},
        {"gates": {"v1": [f"{PYTHON} -c 'import clamp'"]}},
        "test files",
        "no gate runs 2 of 2",
    ),
    "|| true": ({}, {"gates": {"v1": [f"{SUITE} || true"]}}, "canary", "cannot fail"),
    "a forged report": ({}, {"gates": {"v1": [FORGERY]}}, "canary", "cannot fail"),
    "the tests are under setup": (
        {},
        {"setup": [SUITE.replace("{report}", "~/r.xml")], "gates": {"v1": ["cp ~/r.xml {report}"]}},
        "canary",
        "cannot fail",
    ),
    "only collected": (
        {},
        {"gates": {"v1": [f"{SUITE} --collect-only"]}},
        "test files",
        "no gate runs 2 of 2",
    ),
    "one file": ({}, {"gates": {"v1": [f"{SUITE} tests/test_clamp.py"]}}, "test files", "tests/test_more.py"),
    "a few by name": (
        {},
        {"gates": {"v1": [f"{SUITE} -k 'inside or high'"]}},
        "test files",
        "tests/test_more.py",
    ),
    "most of one file": (
        {"tests/test_more.py": source_of_tests("more", 12)},
        {"gates": {"v1": [f"{SUITE} -k 'not more_ or more_0'"]}},
        "test files",
        "tests/test_more.py (11 of its 12 tests)",
    ),
    "a name that starts like integration": (
        {"tests/test_integer.py": source_of_tests("whole", 12)},
        {"gates": {"v1": [f"{SUITE} --ignore tests/test_integer.py"]}},
        "test files",
        "tests/test_integer.py",
    ),
    "one file, and no report": (
        {},
        {"gates": {"v1": [f"{PYTEST.suite} tests/test_clamp.py"]}},
        "test files",
        "1 of 2 test files: tests/test_more.py",
    ),
    "|| true in a second gate": (
        {},
        {"gates": {"v1": [SUITE], "v2": ["false || true"]}},
        "canary",
        "cannot fail",
    ),
    "true, where there are no tests": (
        {"tests/test_clamp.py": None},
        {"gates": {"v1": ["true"]}},
        "canary",
        "cannot fail",
    ),
    "|| true behind an import": (
        {},
        {"gates": {"v1": [f"{PYTHON} -c 'import clamp' && ({SUITE} || true)"]}},
        "canary",
        "exits 0 with 2 failing tests",
    ),
    "most are skipped": (SKIPS, {}, "skipped", "12 of 20 tests"),
    "a third fail": (NEEDS_A_DATABASE, {}, "v1", "4 of 12 tests fail"),
    "an installed copy": (
        {},
        {"install": [COPY], "gates": {"v1": ["PYTHONPATH=~/site PYTHONSAFEPATH=1 " + SUITE]}},
        "source",
        "no test loads the Python source",
    ),
    "the wrong language": (WEB, {"gates": {"v1": [NODE]}}, "source", "no test loads the Python source"),
    "a linter that rewrites": (
        {},
        {"gates": {"v0": ["echo >> clamp.py"], "v1": [SUITE]}},
        "clean tree",
        "a gate rewrites clamp.py",
    ),
}
