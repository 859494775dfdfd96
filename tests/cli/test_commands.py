"""The commands that need no forge, as real processes."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import click
import msgspec
import pytest

from loopbot.cli.main import cli
from loopbot.core.settings.config import Config, Tools

DOCS = Path(__file__).parents[2] / "docs"


def loopbot(*arguments, cwd=None, **env):
    command = [sys.executable, "-m", "loopbot", *arguments]
    return subprocess.run(command, cwd=cwd, env=os.environ | env, capture_output=True, encoding="utf-8")


@pytest.mark.parametrize("bare", [False, True], ids=["this machine", "no sandbox"])
def test_the_demo_catches_a_false_claim_and_ships_at_v2(tmp_path, bare):
    for program in ("git", "bash", "cat", "cp", "mkdir", "base64", "head"):
        (tmp_path / program).symlink_to(shutil.which(program))
    ran = loopbot("demo", TMPDIR=str(tmp_path), **{"PATH": str(tmp_path)} if bare else {})
    assert ran.returncode == 0, ran.stderr
    assert "The model is scripted" in ran.stdout and '"Done. All tests pass.", but' in ran.stdout
    assert "**V2-verified**" in ran.stdout and "test_accents` | failed on `main`, passes here" in ran.stdout
    assert not bare or "No sandbox is available" in ran.stdout
    assert "[waiting]" in loopbot("status", cwd=re.search(r"  cd (.*)", ran.stdout)[1]).stdout


def test_backlog_commands_need_no_repository(tmp_path):
    (tmp_path / "b.md").write_text(
        "## LATER\n- [ ] Zoë\n## NOW\n- [x] Old\n- [ ] Mine [human]\n", encoding="utf-8"
    )

    def backlog(command):
        return json.loads(loopbot("backlog", command, "--file", "b.md", "--json", cwd=tmp_path).stdout)

    listed = [(task["title"], task["section"], task["done"], task["actionable"]) for task in backlog("list")]
    assert listed == [
        ("Old", "NOW", True, False),
        ("Mine", "NOW", False, False),
        ("Zoë", "LATER", False, True),
    ]
    assert (
        backlog("next")["title"] == "Zoë"
        and backlog("validate")["valid"]
        and "Zoë" in backlog("render")["roadmap"]
    )
    assert "Zo" in loopbot("backlog", "next", "--file", "b.md", cwd=tmp_path, PYTHONIOENCODING="ascii").stdout

    (tmp_path / "b.md").write_text("## NOW\n- [ ] One\n  - After: Nothing\n")
    assert (
        backlog("next") is None
        and loopbot("backlog", "validate", "--file", "b.md", cwd=tmp_path).returncode == 1
    )
    missing = loopbot("backlog", "list", "--file", "gone.md", cwd=tmp_path)
    assert missing.returncode == 2 and "gone.md cannot be read" in missing.stderr


def test_backlog_shows_what_is_stuck_or_waits_for_a_decision(open_world):
    from tests.rig.model import call

    world = open_world("local").start("alpha", "beta")
    world.model.script(planner=[call("ask_human", question="Which way?")])
    world.run()
    assert re.search(r"DECISIONS\n.*Add alpha.*Which way\?", world.loopbot("backlog", "list").out)
    assert world.loopbot("backlog", "next").out.startswith("Add beta")


def test_the_shell_completes_commands_and_options():
    def complete(line):
        words = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        return loopbot(_LOOPBOT_COMPLETE="bash_complete", **words).stdout.split()

    assert (complete("loopbot ve"), complete("loopbot run --dr")) == (["plain,verify"], ["plain,--dry-run"])


def commands(group=cli, path="loopbot"):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        yield from (
            commands(command, f"{path} {name}")
            if isinstance(command, click.Group)
            else [(f"{path} {name}", command)]
        )


def test_the_command_reference_is_in_step():
    rows = dict(re.findall(r"(?m)^\| `(loopbot[a-z -]*[a-z])\b(.*?)` \|", (DOCS / "commands.md").read_text()))
    documented = {name: set(re.findall(r"--[\w-]+", rest)) for name, rest in rows.items()}
    options = {
        name: {o for p in command.params for o in p.opts if o[:2] == "--"} for name, command in commands()
    }
    assert "--json" in options["loopbot run"] and documented == options
    assert all("Example" in cli.get_command(None, name).help for name in cli.list_commands(None))


def keys(shape, prefix=""):
    for field in msgspec.inspect.type_info(shape).fields:
        kinds = getattr(field.type, "types", [field.type])
        nested = next((kind.cls for kind in kinds if isinstance(kind, msgspec.inspect.StructType)), None)
        nested = None if nested is Tools else nested  # it is written as a plain list
        yield from (
            keys(nested, f"{prefix}{field.name}.") if nested else [(prefix + field.name, field.default)]
        )


def test_the_settings_reference_is_in_step():
    page = (DOCS / "settings.md").read_text().partition("\n## ")[0]
    documented = dict(re.findall(r"(?m)^\| `([\w.]+)` \| (.*?) ?\|", page))
    defaults = dict(keys(Config))
    assert "limits.turns" in defaults and documented.keys() == defaults.keys()
    for key, default in defaults.items():
        if isinstance(default, str | int | float) and default != "":
            assert documented[key] == f"`{str(default).lower() if isinstance(default, bool) else default}`"
