"""What a builder can reach, in each sandbox, with dummy secrets and a listener of the test's own."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from loopbot.sandbox.isolation import modes
from tests.rig import needs
from tests.rig.model import KEY
from tests.rig.world import bash, finish, make, restate

SECRET = "dummy-secret-0123456789"
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


@pytest.fixture(params=["bubblewrap", "user"])
def mode(request):
    needs.sandbox(request.param)
    return request.param


@pytest.fixture
def home(tmp_path):
    """A private home with a toolchain and credentials in it."""
    tool = tmp_path / "home/.tools/bin/mytool"
    tool.parent.mkdir(parents=True)
    (tool.parent.parent / "lib").mkdir()
    (tool.parent.parent / "lib/greeting").write_text("hello from the toolchain\n")
    tool.write_text('#!/bin/sh\ncat "$(dirname "$0")/../lib/greeting"\n')
    tool.chmod(0o755)
    for name in (".netrc", ".cargo/credentials.toml", ".cargo/bin/cargo"):
        (tmp_path / "home" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "home" / name).write_text(SECRET * (name != ".cargo/bin/cargo"))
    (tmp_path / "home").chmod(0o700)
    return tmp_path / "home"


def test_a_builder_gets_no_secret_and_changes_nothing_outside(world, mode, home):
    world.start("alpha", sandbox={"mode": mode})
    settings = world.checkout / ".git/config"
    settings.write_text(before := settings.read_text() + f"[http]\n\textraheader = AUTHORIZATION: {SECRET}\n")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        probes = [
            bash("mytool; git log --format=%s -1"),
            bash(
                f"env; cat /proc/*/environ /proc/*/cmdline {settings} {home}/.netrc {home}/.cargo/cred*; git config -l"
            ),
            bash(
                f"git config core.fsmonitor 'touch {home}/.tools/x'; echo '#' >> {settings}; touch {home}/.tools/x"
            ),
            bash(f"echo hello > /dev/tcp/127.0.0.1/{listener.getsockname()[1]}"),
            bash("(setsid sleep 987654 &); git init -q src/nested"),
        ]
        world.model.script(builder=[probes, make(), finish()])
        path = f"{home}/.tools/bin:{home}/.cargo/bin:{os.environ['PATH']}"
        job = world.spawn("run", HOME=str(home), PATH=path, DEPLOY_THING=SECRET)
        out, err = job.communicate()
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()

    assert job.returncode == 0, err
    toolchain, seen, _, network, _ = world.model.asked("builder")[1].results
    assert toolchain == "hello from the toolchain\nchore: start\n"
    assert "PATH=" in seen and not any(secret in seen for secret in (SECRET, KEY, world.env["LOOPBOT_TOKEN"]))
    assert "refused" in network
    assert (
        settings.read_text() == before
        and not (home / ".tools/x").exists()
        and home.stat().st_mode & 0o077 == 0
    )
    assert subprocess.run(
        ["grep", "-qs", "98765[4]", *map(str, Path("/proc").glob("[0-9]*/cmdline"))]
    ).returncode
    assert f"sandbox: {mode} ·" in world.site.pulls()[0].body and f"sandbox: {mode}" in out


def test_this_python_runs_inside_and_the_planners_writes_are_thrown_away(world, mode):
    world.start("alpha", sandbox={"mode": mode})
    python = Path(sys.executable)
    serve = "from socket import *; s = create_server(('127.0.0.1', 0)); create_connection(s.getsockname())"
    serve += "; import sys; print(sys.prefix)"
    world.model.script(
        planner=[[bash("mkdir .lint_cache && touch src/x"), bash(f'{python.name} -c "{serve}"')], restate()]
    )
    world.run(PATH=f"{python.parent}:{os.environ['PATH']}")
    written, prefix = world.model.asked("planner")[1].results
    assert (written, prefix) == ("[no output]", f"{sys.prefix}\n")
    world.fetch()
    assert "src/x" not in world.git("ls-tree", "-r", f"origin/{world.site.pulls()[0].branch}")


def test_setup_has_the_network_and_only_the_bases_downloads_last(world, mode):
    with socket.create_server(("127.0.0.1", 0), backlog=50) as listener:
        setup = f"echo > /dev/tcp/127.0.0.1/{listener.getsockname()[1]}"
        setup += " && mkdir -p ~/.cache/pip && ls src | tee ~/other >> ~/.cache/pip/saw && ! env | grep TOKEN"
        world.start("alpha", sandbox={"mode": mode}, setup=[setup])
        assert world.run(LOOPBOT_CACHE=str(world.folder / "cache"))["tier"] == "V2"
    (kept,) = (file for file in (world.folder / "cache/loopbot-install").rglob("*") if file.is_file())
    assert (kept.name, kept.read_text()) == ("saw", "old.txt\n")


def test_an_open_network_is_named(world, mode):
    world.start("alpha", sandbox={"mode": mode, "network": True})
    assert world.run()["sandbox"] == f"{mode}, network open"


def test_a_patched_dependency_never_reaches_the_gates(world, mode):
    world.start(
        "alpha",
        sandbox={"mode": mode},
        setup=["echo no > dep; echo no > ~/dep"],
        files={".gitignore": "dep\n"},
        limits={"attempts": 1},
    )
    world.model.script(
        builder=[
            bash("echo ok | tee dep ~/dep; echo 'grep -q ok dep ~/dep' > tests/test_alpha.sh"),
            finish(),
            finish(),
        ]
    )
    assert "test_alpha.sh failed" in world.run(code=1)["detail"]


@pytest.fixture
def no_namespaces(monkeypatch):
    needs.sandbox("user")
    monkeypatch.setattr(modes, "tool", lambda *_: "Operation not permitted")


def test_without_namespaces_a_private_toolchain_is_named(world, home, no_namespaces):
    ran = world.start("alpha", sandbox={"mode": "auto"}).loopbot(
        "run", PATH=f"{home}/.tools/bin:{SYSTEM_PATH}"
    )
    assert ran.code == 2 and f"cannot reach the toolchain in {home}/.tools/bin" in ran.err


def test_without_namespaces_a_separate_user_still_gets_no_secret(world, no_namespaces):
    world.start("alpha", sandbox={"mode": "auto"})
    world.model.script(
        builder=[bash("id -u; cat /proc/*/environ; (env -i setsid sleep 987653 &)"), make(), finish()]
    )
    assert world.run(PATH=SYSTEM_PATH)["sandbox"] == "user, network open"
    (seen,) = world.model.asked("builder")[1].results
    assert seen[0] == "5" and f"/proc/{os.getpid()}/environ: Permission denied" in seen
    assert subprocess.run(
        ["grep", "-qs", "98765[3]", *map(str, Path("/proc").glob("[0-9]*/cmdline"))]
    ).returncode


def test_with_no_sandbox_a_run_refuses(world, tmp_path):
    for program in ("git", "bash"):
        (tmp_path / program).symlink_to(shutil.which(program))
    ran = world.start("alpha", sandbox={"mode": "auto"}).loopbot("run", PATH=str(tmp_path))
    assert ran.code == 2 and "No sandbox" in ran.err and "mode: none" in ran.err and not world.model.requests


def test_without_namespaces_a_readable_token_beside_gits_settings_is_named(world, no_namespaces):
    with tempfile.NamedTemporaryFile("w", dir="/tmp") as beside:
        os.chmod(beside.name, 0o644)
        print(f"[http]\nextraheader = AUTHORIZATION: {SECRET}", file=beside, flush=True)
        world.start("alpha", sandbox={"mode": "auto"}).git(
            "-C", str(world.checkout), "config", "include.path", beside.name
        )
        ran = world.loopbot("run", PATH=SYSTEM_PATH)
    assert ran.code == 2 and f"could read the token in {beside.name}" in ran.err
