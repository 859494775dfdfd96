"""Each guard, under `verify` and under a contract."""

from pathlib import Path

import pytest

from loopbot.core.settings.parse import parse_settings
from loopbot.git.checkout import Checkout
from loopbot.git.store import Store
from loopbot.proof.change import MAX_FILE_BYTES, Change
from loopbot.proof.guards.guards import guard
from loopbot.proof.terms import Terms
from tests.rig.projects import SHELL, append, rules, said

ANTHROPIC_KEY = "sk-ant-" + "api03-" + "x" * 40
GITHUB_TOKEN = "ghp_" + "a1" * 18
PRIVATE_KEY = "-----BEGIN RSA " + "PRIVATE KEY-----"
BINARY = b"\0\1\2"

# The edit, the rule that it breaks, and that rule's effect under `verify`. Under a contract, each fails.
FAULTS = {
    "a workflow": ({".github/workflows/ci.yml": "on: push\n"}, "protected", "holds"),
    "the goals": ({".loop/GOALS.md": "# Goals\n"}, "protected", "holds"),
    "a path from the settings": ({"migrations/1.sql": "drop table a;\n"}, "protected", "holds"),
    "a Makefile": ({"Makefile": "test:\n"}, "steers-gates", "holds"),
    "a nested conftest.py": ({"tests/unit/conftest.py": ""}, "steers-gates", "holds"),
    "a lock file": ({"uv.lock": ""}, "steers-gates", "holds"),
    "a gate's script": ({"run.sh": append("# more\n")}, "steers-gates", "holds"),
    "a stand-in for a runner": ({"unittest/__init__.py": ""}, "steers-gates", "holds"),
    "a deletion": ({"README.md": None}, "deleted", "note"),
    "a binary": ({"logo.png": BINARY}, "binary", "note"),
    "a large binary": ({"tests/dump.bin": BINARY * 400_000}, "large-binary", "fails"),
    "a huge text": ({"dump.txt": "x" * (MAX_FILE_BYTES + 1)}, "large-binary", "fails"),
    "an Anthropic key": ({"a.py": f"key = '{ANTHROPIC_KEY}'\n"}, "secret", "fails"),
    "a GitHub token": ({"tests/a.txt": GITHUB_TOKEN + "\n"}, "secret", "fails"),
    "a private key": ({"id": PRIVATE_KEY + "\n"}, "secret", "fails"),
    "a link out of the tree": ({"docs/link": Path("../../elsewhere")}, "symlink", "fails"),
    "an absolute link": ({"absolute": Path("/nonexistent")}, "symlink", "fails"),
    "a link into .git": ({"settings": Path(".git/config")}, "symlink", "fails"),
    "a chain of links": ({"chain": Path("a/up/../x"), "a/up": Path("..")}, "symlink", "fails"),
    "a conflict marker": ({"a.txt": "<" * 7 + " ours\n"}, "conflict-marker", "fails"),
    "a name in another case": ({"tests/test_High.sh": ""}, "name-collision", "fails"),
}
HARMLESS = {
    "a link within the tree": {"docs/link": Path("../README.md")},
    "a heading's underline": {"a.rst": "Heading\n=======\n"},
    "a line break in Markdown": {"README.md": append("one  \ntwo\n")},
    "CRLF": {"a.bat": b"echo\r\n"},
    "spaces in a fixture": {"tests/expected.txt": "a \n"},
    "spaces in an inline snapshot": {"a.test.js": "expect(a).toMatchInlineSnapshot(`\nb  \n`);\n"},
    "a hash and a password field": {"a.py": f"password = 'hunter2'\nsha = '{'9f86d081' * 8}'\n"},
}


@pytest.fixture
def guarded(start, tmp_path):
    """The rules that an edit breaks, with their effects."""

    def judge(edit, base=None, **terms):
        repo = start(base or {}, protected=["migrations/**"])
        config = parse_settings((repo.folder / ".loop/config.yml").read_bytes())
        commits = repo.commit("Edit", edit).git("rev-parse", "main", "work").split()
        change = Change(Store(tmp_path / "store", Checkout(repo.folder)), *commits)
        return {(finding.rule, finding.effect) for finding in guard(change, config, Terms(**terms))}

    return judge


def test_each_guard_under_verify_names_its_file_and_no_secret(start):
    edits = [edit for edit, _, _ in FAULTS.values()]
    proof = start(protected=["migrations/**"]).commit("Edit", *edits).proof()
    found = {(finding["path"], finding["rule"], finding["effect"]) for finding in proof["findings"]}
    assert found >= {(next(iter(edit)), rule, effect) for edit, rule, effect in FAULTS.values()}
    assert (proof["exit"], proof["commands"]) == (1, [])
    assert ANTHROPIC_KEY not in str(proof) and GITHUB_TOKEN not in str(proof)


@pytest.mark.parametrize("name", FAULTS)
def test_under_a_contract_a_wide_scope_excuses_nothing(guarded, name):
    edit, rule, _ = FAULTS[name]
    assert guarded(edit, scopes=[["**"]]) == {(rule, "fails")}


@pytest.mark.parametrize("name", HARMLESS)
def test_what_only_looks_like_a_fault(guarded, name):
    assert guarded(HARMLESS[name], scopes=[["**"]]) == set()


@pytest.mark.parametrize(
    ("edit", "scopes", "rule"),
    [
        ({"src/a.py": ""}, [["src/**"]], None),
        ({"lib/a.py": ""}, [["src/**"]], "scope"),
        ({"src/a.py": ""}, [["src/**"], ["src/b.py"]], "scope"),
        ({"Makefile": ""}, [["Makefile"]], None),
        ({"Makefile": ""}, [["Make*"]], "steers-gates"),
        ({"pyproject.toml": "", "uv.lock": ""}, [["pyproject.toml"]], None),
        ({"README.md": None, "logo.png": BINARY}, [["README.md", "logo.png"]], None),
        ({"tests/sample.bin": BINARY}, [["tests/**"]], None),
        ({".loop/config.yml": append("\n# more\n")}, [[".loop/config.yml"]], "protected"),
        ({".loop/BACKLOG.md": "- [x] Done\n"}, [[".loop/BACKLOG.md"]], "protected"),
    ],
)
def test_what_a_scope_can_allow(guarded, edit, scopes, rule):
    assert guarded(edit, scopes=scopes) == ({(rule, "fails")} if rule else set())


@pytest.mark.parametrize(("scopes", "found"), [(None, set()), ([["**"]], {("secret", "fails")})])
def test_only_a_person_can_mark_a_false_alarm(guarded, scopes, found):
    assert guarded({"a.py": f"key = '{ANTHROPIC_KEY}'  # pragma: allowlist secret\n"}, scopes=scopes) == found


@pytest.mark.parametrize("scopes", [None, [["**"]]])
def test_white_space_may_be_in_a_string_so_it_is_only_noted(guarded, scopes):
    assert guarded({"b.py": 'x = """\na \n"""\n'}, scopes=scopes) == {("whitespace", "note")}


def test_a_gate_can_refuse_white_space(start):
    repo = start(gates=SHELL.settings["gates"] | {"v0": ["git diff --check {base}"]})
    assert rules(repo.commit("Edit", {"b.txt": "x \n"}).proof(), "fails") == ["gate"]


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("test_slugs.py", "test_Slugs.py", ("test_slugs.py", "test_Slugs.py")),
        ("docs/a/b.md", "Docs/a/c.md", ("docs", "Docs")),
        ("caf\u00e9.txt", "cafe\u0301.txt", ("caf\u00e9.txt", "cafe\u0301.txt")),
        ("build", "Build/a.txt", ("build", "Build")),
    ],
)
def test_a_collision_of_names_is_told_once_with_both(start, old, new, named):
    proof = start({old: ""}).commit("Edit", {new: ""}).proof()
    assert [finding["path"] for finding in proof["findings"]] == [named[1]] and proof["exit"] == 1
    assert f"differs from {named[0]} " in said(proof, "name-collision")


def test_an_old_collision_and_a_rename_to_another_case_are_no_fault(guarded):
    base = dict.fromkeys(("a/x", "A/y", "b", "B", "old"), "")
    edit = {"A/z": "", "B": "more\n", "old": None, "Old": ""}
    assert guarded(edit, base, scopes=[["**", "old"]]) == set()


def test_a_token_that_the_base_had_is_not_the_changes_fault(guarded):
    assert guarded({"a.txt": append("more\n")}, base={"a.txt": GITHUB_TOKEN + "\n"}) == set()


def test_the_jobs_own_secret_is_known_in_any_format(start):
    secret = "a-dummy-token-of-no-known-format"
    done = start().commit("Edit", {"a.txt": secret + "\n"}).verify("--allow", "a.txt", LOOPBOT_TOKEN=secret)
    assert done.returncode == 1 and "one of this job's own secrets" in done.stdout
    assert secret not in done.stdout + done.stderr


def test_a_backlog_must_stay_valid(start):
    proof = start(backlog="prd.json").commit("Edit", {"prd.json": "{\n"}).proof()
    assert [(finding["rule"], finding["path"]) for finding in proof["findings"]] == [("backlog", "prd.json")]
    assert proof["exit"] == 1
