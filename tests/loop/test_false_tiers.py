"""Ordinary projects and machines on which only the whole loop shows whether the tier is right."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rig import needs
from tests.rig.mounts import with_own_mounts
from tests.rig.projects import PYTEST, ROOT
from tests.rig.world import SETTINGS, bash, finish, restate

SHIPPED = {"mode": "auto"}
# What the test needs from under the old /tmp is shown in the new one, and stays on disk.
RAM_DISK = """\
mount -t tmpfs -o size=64m,mode=1777 tmpfs "$1"
for kept in $2; do mkdir -p "$1/$kept"; mount --bind "/tmp/$kept" "$1/$kept"; done
mount --rbind "$1" /tmp"""


@pytest.fixture(autouse=True)
def _sandbox():
    needs.sandbox()


def test_a_new_test_that_no_gate_runs_goes_back_to_the_builder_and_then_holds(world):
    files = {
        "markup.py": "def bold(text):\n    return text\n",
        "tests.py": "def test_old():\n    import markup\n",
    }
    gates = {"v1": [PYTEST.suite + " --junitxml={report} tests.py"]}
    world.start("alpha", files=files, **PYTEST.settings | {"gates": gates, "sandbox": SHIPPED})
    fix = """sed -i 's/return text/return f"*{text}*"/' markup.py"""
    test = """printf 'import markup\\n\\n\\ndef test_bold():\\n    assert markup.bold("a") == "*a*"\\n'"""
    world.model.script(
        planner=[restate(scope=["markup.py", "tests.py", "test_markup.py"])],
        builder=[bash(f"{fix}; {test} > test_markup.py"), finish(), finish()],
    )
    receipt = world.run()

    assert receipt["tier"] == "V1"
    _, _, sent_back = world.model.asked("builder")
    assert "test_markup" in json.dumps(sent_back.body["messages"][-1])
    (opened,) = world.site.pulls()
    assert "V2 pending" in opened.body and "test_markup" in opened.body


@pytest.mark.long
def test_a_task_ships_where_tmp_is_a_small_ram_disk(world, tmp_path):
    install = "mkdir deps && head -c 40000000 /dev/urandom > deps/library"
    world.start("alpha", files={".gitignore": "deps/\n"}, install=[install], sandbox=SHIPPED)
    needed = map(Path, (ROOT, sys.prefix, world.folder, os.environ["XDG_STATE_HOME"]))
    kept = [str(folder.relative_to("/tmp")) for folder in needed if folder.is_relative_to("/tmp")]
    env = world.environment(PYTHONPATH=str(ROOT))
    env.pop("TMPDIR", None)
    mounted = with_own_mounts(RAM_DISK, tmp_path, " ".join(kept))

    command = [*mounted, sys.executable, "-m", "loopbot", "run", "--json"]
    done = subprocess.run(command, cwd=world.checkout, env=env, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert (json.loads(done.stdout)["tier"], len(world.site.pulls())) == ("V2", 1)


def test_the_sandbox_sees_the_tests_own_python_although_it_is_not_on_path(world, monkeypatch):
    """As after the README's `.venv/bin/pytest`."""
    others = [entry for entry in os.get_exec_path() if Path(entry) != Path(sys.executable).parent]
    monkeypatch.setenv("PATH", os.pathsep.join(others))
    world.start("alpha", gates=SETTINGS["gates"] | {"v0": [f"{PYTEST.suite} --version"]}, sandbox=SHIPPED)
    receipt = world.run()
    assert (receipt["title"], receipt["tier"]) == ("Add alpha", "V2")
