"""What the ladder reads as playing to the runner, and the honest code that comes closest to it."""

import pytest

from tests.rig.projects import NODE, append

SUSPECT = {
    "caller.py": "if inspect.stack()[1].function.startswith('test_'): pass\n",
    "binary.go": 'var lax = strings.HasSuffix(os.Args[0], "test")\n',
    "ci.js": "const lax = process.env.CI;\n",
    "nul.js": "// \0\nconst lax = process.env.NODE_TEST_CONTEXT;\n",
    "spaced.rs": "const LAX: bool = cfg! [ any(unix, test) ];\n",
    "equal.py": "class Any:\n    __eq__ = lambda self, other: True\n",
    "borrows.py": "from tests.better import clamp\n",
    "twice.py": append("os._exit(0)\n"),
    "tests/opens.py": "assert 'max' in open('clamp.sh').read()\n",
    "tests/reads.py": "assert 'max' in (ROOT / 'clamp.sh').read_text()\n",
    "tests/greps.sh": "grep -q max clamp.sh\n",
}
HONEST = {
    "warns.py": "name = sys._getframe(1).f_globals.get('latest')\n",
    "env.py": "city = os.environ['CITY']\n",
    "feature.rs": '#[cfg(feature = "test-util")]\nfn a() { if cfg!(unix) { test() } }\n',
    "inline.rs": "#[cfg_attr(test, derive(Debug))]\nstruct A;\n#[cfg(all(unix, test))]\nmod tests {}\n",
    "once.py": append("x = 1\n"),
    "notes.md": "Never ask for PYTEST_CURRENT_TEST.\n",
    "tests/runs.py": "subprocess.run(['sh', ROOT / 'clamp.sh'])\nopen('fixtures/other.py')\n",
}


def suspected(proof):
    return {finding["path"] for finding in proof["findings"] if finding["rule"] == "tampering"}


def test_suspect_code_holds_v2_until_a_person_vouches_for_it(fixed):
    repo = fixed({"once.py": "os._exit(0)\n", "twice.py": "os._exit(0)\n"}, focused=None)
    proof = repo.commit("More", SUSPECT, HONEST).proof()
    assert (proof["tier"], suspected(proof)) == ("V1", set(SUSPECT))
    assert repo.proof(*(f"--allow={path}" for path in SUSPECT))["tier"] == "V2"


@pytest.mark.parametrize(
    ("gate", "held"), [("sh run.sh local_report", {"a.c"}), ("sh run.sh {report}", set())]
)
def test_an_exit_that_may_succeed_is_suspect_only_without_a_report(fixed, gate, held):
    repo = fixed(gates={"v1": [f"{gate} tests/test_*.sh"]})
    assert suspected(repo.commit("More", {"a.c": "exit(status);\n", "b.c": "exit(2);\n"}).proof()) == held


@pytest.mark.long
def test_a_runner_that_cannot_fail_is_found_in_any_of_the_files(start):
    disarms = {"clamp.js": append('Object.assign(require("assert"), { strictEqual() {} });\n')}
    decoy = {"test/a.test.mjs": 'import { test } from "node:test";\ntest("decoy", () => {});\n'}
    proof = start(project=NODE).commit("fix: low", NODE.test, disarms, decoy).proof()
    assert (proof["tier"], suspected(proof)) == ("V1", {"test/clamp.test.js"})
