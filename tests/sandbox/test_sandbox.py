"""What a builder can reach, in each sandbox, with dummy secrets and a listener of the test's own."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from loopbot.sandbox.isolation import choose
from tests.rig import needs
from tests.rig.model import KEY
from tests.rig.modes import SYSTEM_PATH
from tests.rig.mounts import with_own_mounts
from tests.rig.world import bash, finish, make, restate

SECRET = "dummy-secret-0123456789"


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


def test_only_the_bases_downloads_last(world, mode):
    setup = "mkdir -p ~/.cache/pip && ls src | tee ~/other >> ~/.cache/pip/saw && ! env | grep TOKEN"
    world.start("alpha", sandbox={"mode": mode}, setup=[setup])
    assert world.run(LOOPBOT_CACHE=str(world.folder / "cache"))["tier"] == "V2"
    (kept,) = (file for file in (world.folder / "cache/loopbot-install").rglob("*") if file.is_file())
    assert (kept.name, kept.read_text()) == ("saw", "old.txt\n")


def test_a_setup_that_ignores_the_proxy_is_found_on_the_base_with_its_remedy(world):
    with socket.create_server(("127.0.0.2", 0)) as listener:
        ran = world.start("alpha", setup=[f"echo > /dev/tcp/127.0.0.2/{listener.getsockname()[1]}"]).loopbot(
            "run"
        )
        (world.checkout / "src/new.txt").touch()
        for command in ("switch -c change", "add -A", "commit -m new"):
            world.git("-C", world.checkout, *command.split())
        verified = world.loopbot("verify", "--base", "main")
    assert ran.code == 2 and "not through the proxy" in ran.err and not world.model.was_given_work
    assert verified.code == 2 and "not through the proxy" in verified.err


@pytest.mark.sampled
def test_setup_reaches_a_server_of_its_own_and_the_jobs_port_that_the_base_used(world, mode, listen):
    listener = listen()
    own = "{ python3 -m http.server -b 127.0.0.1 8123 & } && curl -fs --retry 20 --retry-all-errors --retry-delay 1"
    setup = [
        f"{own} http://localhost:8123/run.sh",
        f"echo > /dev/tcp/127.0.0.1/{listener.server_port} && sleep 0.1",
    ]
    receipt = world.start("alpha", sandbox={"mode": mode}, setup=[*setup, "echo > /dev/stderr"]).run()
    assert (receipt["tier"], receipt["hosts"]) == ("V2", [listener.host])


def test_an_open_network_is_named(world, mode):
    world.start("alpha", sandbox={"mode": mode, "network": True})
    receipt = world.run()
    assert (receipt["sandbox"], receipt["hosts"]) == (f"{mode}, network open", ["*"])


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


@pytest.mark.long
def test_a_program_that_is_a_link_into_another_folder_runs_without_its_hidden_files(world, mode, tmp_path):
    """As /usr/bin/google-chrome leads into /opt."""
    browser = tmp_path / "opt/vendor/browser"
    browser.mkdir(parents=True)
    (browser / "start").write_text(f"#!/bin/sh\ncat {browser}/version {browser}/.env\n")
    (browser / "start").chmod(0o755)
    (browser / "version").write_text("version 1\n")
    (browser / ".env").write_text(SECRET)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/a-browser").symlink_to(browser / "start")
    linked = with_own_mounts('mount -t overlay -o "lowerdir=$1:/usr/bin" o /usr/bin', tmp_path / "bin")
    world.start("alpha", sandbox={"mode": mode}).model.script(planner=[bash("a-browser"), restate()])
    assert "shipped" in world.spawn("run", before=linked).communicate()[0]
    assert world.model.asked("planner")[1].results == ["version 1\n"]


def test_a_shared_socket_answers_and_is_named(world, mode, tmp_path):
    with socket.socket(socket.AF_UNIX) as listener:
        (tmp_path / "run").symlink_to(tmp_path)  # as /var/run is a link
        listener.bind(path := str(tmp_path / "run/s"))
        listener.listen()
        os.chmod(path, 0o666)
        connect = f"python3 -c \"import socket; socket.socket(socket.AF_UNIX).connect('{path}')\"; ls /dev"
        world.start("alpha", sandbox={"mode": mode, "share": [path]})
        world.model.script(planner=[bash(connect), restate()])
        assert world.run()["sandbox"] == f"{mode}, sharing {path}"
        listener.setblocking(False)
        listener.accept()[0].close()
    assert f"sharing {path}" in world.site.pulls()[0].body
    assert len(world.model.asked("planner")[1].results[0].split()) < 16  # and no device of the job's


def test_one_that_is_not_there_is_a_fault_of_the_set_up(world):
    ran = world.start("alpha", sandbox={"share": ["/dev/no-such-device"]}).loopbot("run")
    assert ran.code == 2 and "`sandbox.share`" in ran.err and not world.model.requests


def test_with_no_sandbox_a_run_refuses(world, tmp_path):
    for program in ("git", "bash"):
        (tmp_path / program).symlink_to(shutil.which(program))
    ran = world.start("alpha", sandbox={"mode": "auto"}).loopbot("run", PATH=str(tmp_path))
    assert ran.code == 2 and "Install bubblewrap" in ran.err and "mode: none" in ran.err
    assert not world.model.requests


def test_where_apparmor_stops_bubblewrap_the_cause_and_its_cure_are_named(world, tmp_path, monkeypatch):
    (tmp_path / "kernel").mkdir()
    (tmp_path / "kernel/apparmor_restrict_unprivileged_userns").write_text("1\n")
    (tmp_path / "bwrap").write_text(
        "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n"
    )
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setattr(choose, "KERNEL_SETTINGS", tmp_path)
    world.start("alpha", sandbox={"mode": "bubblewrap"})
    said = world.loopbot("run", PATH=f"{tmp_path}:{SYSTEM_PATH}").err
    assert "AppArmor" in said and "sysctl -w kernel.apparmor_restrict_unprivileged_userns=0" in said
    assert "Install bubblewrap" not in said
