"""Root in a container: fewer capabilities than it seems to have, and a checkout that is not its own."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rig import needs
from tests.rig.modes import SYSTEM_PATH
from tests.rig.world import bash, finish, make

SOMEBODY_ELSE = "12345:12345"


@pytest.fixture(autouse=True)
def _as_root():
    needs.sandbox("user")


def test_a_builders_daemon_ends_though_root_cannot_read_its_environment(world):
    as_docker_does = ["setpriv", "--bounding-set", "-sys_ptrace,-sys_admin"]
    world.start("alpha", sandbox={"mode": "user"})
    world.model.script(builder=[bash("(setsid sleep 987651 &>/dev/null &)"), make(), finish()])

    done = subprocess.run(
        [*as_docker_does, sys.executable, "-m", "loopbot", "run", "--json"],
        cwd=world.checkout,
        env=world.environment(PATH=SYSTEM_PATH),
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["sandbox"] == "user, no namespaces"
    commands = map(str, Path("/proc").glob("[0-9]*/cmdline"))
    assert subprocess.run(["grep", "-qs", "98765[1]", *commands]).returncode


@pytest.mark.parametrize("declared", ["in a file", "in variables", "nowhere"])
def test_root_works_in_another_users_checkout_that_is_declared_safe(world, tmp_path, declared):
    checkout = world.start("alpha").checkout
    subprocess.run(["chown", "-R", SOMEBODY_ELSE, checkout], check=True)
    (tmp_path / "settings").write_text(f"[safe]\ndirectory = {checkout}\n")
    env = {
        "in a file": {"GIT_CONFIG_GLOBAL": str(tmp_path / "settings")},
        "in variables": {
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": "safe.directory",
            "GIT_CONFIG_VALUE_0": str(checkout),
        },
        "nowhere": {},
    }[declared]

    ran = world.loopbot("run", "--json", **env)

    if declared == "nowhere":
        assert ran.code == 2 and "safe.directory" in ran.err and not world.model.requests
    else:
        assert (ran.code, ran.receipt["tier"]) == (0, "V2")
