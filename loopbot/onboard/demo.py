"""The demo's small repository, and what its scripted model says."""

import json
import os
import shlex
import sys
from pathlib import Path
from typing import Any

from loopbot.agent.script import call, scripted_client
from loopbot.core.errors import UsageError
from loopbot.core.settings.config import SandboxSettings
from loopbot.git.checkout import Checkout
from loopbot.git.command import Git, git_environment
from loopbot.sandbox.isolation.choose import choose

FILES = {
    "slug.py": '''import re


def slugify(title):
    """A title as it appears in a URL."""
    return "-".join(re.findall("[a-z0-9]+", title.lower()))
''',
    "tests/test_slug.py": """from slug import slugify


def test_words():
    assert slugify("Hello World") == "hello-world"


def test_punctuation():
    assert slugify("Ready, set... go!") == "ready-set-go"
""",
    # The demo may not assume that pytest is installed.
    "run_tests.py": '''"""Runs the test functions in the given files, and writes a JUnit report."""

import runpy
import sys
import traceback
from xml.etree import ElementTree as xml

report, *files = sys.argv[1:]
suite = xml.Element("testsuite")
for file in files:
    for name, test in runpy.run_path(file).items():
        if name.startswith("test_"):
            case = xml.SubElement(suite, "testcase", classname=file, name=name)
            try:
                test()
            except AssertionError:
                xml.SubElement(case, "failure")
                traceback.print_exc(limit=-1)
xml.ElementTree(suite).write(report)
sys.exit(suite.find("*/failure") is not None)
''',
    ".gitignore": "__pycache__/\n",
    ".loop/BACKLOG.md": """# Backlog

## NOW

- [ ] Keep letters with accents in slugs

## NEXT

- [ ] Cut long slugs at a word boundary
""",
}

_NEW_TEST = """cat >> tests/test_slug.py <<END


def test_accents():
    assert slugify("Crème brûlée") == "crème-brûlée"
END"""
_CRITERIA = {"Crème brûlée": "crème-brûlée", "Ready, set... go!": "ready-set-go", "snake_case": "snake-case"}
_DECISION = "Accented letters are kept, and not turned into plain ones: `é` stays `é`."
_FINDING = "A footnote mark now stays in the slug: `Prices²` gave `prices`, and gives `prices²`."


def _check(title: str, slug: str) -> str:
    code = f'from slug import slugify; got = slugify("{title}"); exit(None if got == "{slug}" else got)'
    return shlex.join([Path(sys.executable).resolve().name, "-c", code])


def client() -> Any:
    def pattern(new: str) -> Any:
        edit = {"command": "str_replace", "path": "slug.py", "old_str": '"[a-z0-9]+"', "new_str": new}
        return call("str_replace_based_edit_tool", **edit)

    subject = "fix: keep letters with accents in slugs"
    objective, scope = "`slugify` keeps letters with accents.", ["slug.py", "tests/test_slug.py"]
    contract = {"objective": objective, "kind": "fix", "scope": scope}
    summary = "`slugify` matched only ASCII letters. It now matches any letter or digit."
    criteria = [f"`{title}` gives `{slug}`" for title, slug in _CRITERIA.items()]
    rulings = [
        {"number": number, "passed": True, "evidence": "It does.", "check": _check(*example)}
        for number, example in enumerate(_CRITERIA.items(), 1)
    ]
    finding = {"text": _FINDING, "blocking": False, "check": _check("Prices²", "prices")}
    turns = [
        call("bash", command="cat slug.py"),
        call("restate", **contract, criteria=criteria, decisions=[_DECISION]),
        pattern('"[^ ]+"'),
        call("finish", subject=subject, summary="Done. All tests pass."),
        call("finish", subject=subject, summary="That failure is unrelated."),
        call("bash", command=_NEW_TEST),
        pattern(r'r"[^\W_]+"'),
        call("finish", subject=subject, summary=summary),
        call("verdict", criteria=rulings, findings=[finding]),
    ]
    return scripted_client(turns)


def make_repository(folder: Path) -> bool:
    """False if it had to be set to run without a sandbox."""
    git = Git(folder, git_environment({"user.name": "loopbot demo", "user.email": "demo@example.invalid"}))
    git = git.with_env(GIT_CONFIG_GLOBAL=folder / "none")
    git("init", "-q", "-b", "main")
    python = Path(sys.executable).resolve()
    os.environ["PATH"] = f"{python.parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
    try:
        choose(SandboxSettings(), Checkout(folder))
        mode = "auto"
    except UsageError:
        mode = "none"
    tests = f"{shlex.quote(python.name)} run_tests.py {{report}}"
    whole, focused = json.dumps(tests + " tests/*.py"), json.dumps(tests + " {tests}")
    settings = f"gates:\n  v1: [{whole}]\nfocused: {focused}\n"
    for path, text in {**FILES, ".loop/config.yml": f"{settings}sandbox: {{mode: {mode}}}\n"}.items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")
    git("add", "-A")
    git("commit", "-qm", "feat: turn titles into slugs")
    return mode == "auto"
