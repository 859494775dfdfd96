"""As in most Docker jobs: root, and no right to make a namespace."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from loopbot.sandbox.isolation import choose
from tests.rig import needs
from tests.rig.modes import AS_IN_DOCKER, SYSTEM_PATH
from tests.rig.world import bash, finish, make, restate

SECRET = "dummy-secret-0123456789"
SOCKETS = """\
from socket import *
def tries(what, act):
    try:
        act()
        print(what, "works")
    except OSError:
        print(what, "fails")
def own(family, address):
    server = create_server((address, 0), family=family)
    client = create_connection(server.getsockname()[:2])
    server.accept()[0].send(b"x")
    assert client.recv(1) == b"x"
tries("own", lambda: own(AF_INET, "127.0.0.1"))
tries("the job's", lambda: create_connection(("127.0.0.1", %(port)d), 0.3))
tries("by its other name", lambda: create_connection(("::ffff:127.0.0.1", %(port)d), 0.3))
tries("an allowed port elsewhere", lambda: create_connection(("127.0.0.3", %(allowed)d), 0.3))
tries("a datagram", lambda: socket(AF_INET, SOCK_DGRAM).sendto(b"x", ("127.0.0.1", %(port)d)))
tries("another device", lambda: socket().setsockopt(SOL_SOCKET, SO_BINDTODEVICE, b""))
tries("no filter", lambda: socket().setsockopt(SOL_SOCKET, 27, 0))
"""


@pytest.fixture
def open_to_all():
    folder = Path(tempfile.mkdtemp())
    folder.chmod(0o777)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def lacking_landlock(monkeypatch):
    needs.sandbox("user")
    real = choose.tool

    def tool(*argv):
        is_refused = argv[0] in ("bwrap", "unshare") or any('"readable": ["/"]' in each for each in argv)
        return "Operation not permitted" if is_refused else real(*argv)

    monkeypatch.setattr(choose, "tool", tool)


def test_a_command_has_a_loopback_of_its_own_and_no_more(world, listen):
    listener, allowed = listen(), listen()
    script = SOCKETS % {"port": listener.server_port, "allowed": allowed.server_port}
    world.start("alpha", files={"sockets.py": script}, sandbox={"allow": [allowed.host]})
    world.model.script(planner=[bash("python3 sockets.py"), restate()])
    with socket.create_server(("127.0.0.3", allowed.server_port)):
        assert AS_IN_DOCKER.run(world)[0]["sandbox"] == "user, no namespaces"
    own, *others = world.model.asked("planner")[1].results[0].splitlines()
    assert own == "own works" and [each.split()[-1] for each in others] == ["fails"] * 6
    assert listener.connections == 0


def test_what_a_builder_leaves_outside_its_tree_reaches_no_gate(world, open_to_all):
    needs.sandbox("user")
    name = f"left-{os.getpid()}"
    places = " ".join(
        f"{each}/{name}" for each in (open_to_all, "/tmp", "/var/tmp", "/dev/shm", "$TMPDIR", "$TMPDIR/..")
    )
    work = f"echo ok | tee {places}; echo 'grep -qs ok {places}' > tests/test_alpha.sh"
    world.start("alpha", limits={"attempts": 1})
    world.model.script(
        builder=[
            bash(work),
            finish(),
            finish(),
        ]
    )
    job = world.spawn("run", before=AS_IN_DOCKER.before, **AS_IN_DOCKER.env)
    assert "test_alpha.sh failed" in job.communicate()[0] and job.returncode == 1


def test_a_shared_folder_can_be_written(world, open_to_all):
    world.start("alpha", sandbox={"share": [str(open_to_all)]}, setup=[f"touch {open_to_all}/made"])
    assert AS_IN_DOCKER.run(world)[0]["sandbox"] == f"user, no namespaces, sharing {open_to_all}"
    assert (open_to_all / "made").exists()


@pytest.mark.long
def test_services_work(world, listen):
    needs.postgres()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    theirs = listen()
    test = {"tests/test_old.sh": f"psql -c 'select 1' && curl -s {theirs.url}/asked\n"}
    services = {"postgres": {}, "theirs": {"port": theirs.server_port}}
    world.start("alpha", files=test, services=services, env={"PGPORT": str(port)})
    receipt = AS_IN_DOCKER.run(world)[0]
    assert (receipt["tier"], receipt["hosts"]) == ("V2", [theirs.host]) and "/asked" in theirs.heard
    assert not any(ran["failing_already"] for ran in receipt["commands"])


def test_it_gets_no_secret_and_leaves_no_process(world):
    world.start("alpha")
    world.model.script(
        builder=[bash("id -u; cat /proc/*/environ; (env -i setsid sleep 987653 &)"), make(), finish()]
    )
    AS_IN_DOCKER.run(world, DEPLOY_THING=SECRET)
    (seen,) = world.model.asked("builder")[1].results
    assert seen[0] == "5" and f"/proc/{os.getpid()}/environ: Permission denied" in seen and SECRET not in seen
    assert subprocess.run(
        ["grep", "-qs", "98765[3]", *map(str, Path("/proc").glob("[0-9]*/cmdline"))]
    ).returncode


def test_a_private_toolchain_is_named(world, tmp_path):
    needs.sandbox("user")
    (tmp_path / "tool").touch()
    tmp_path.chmod(0o700)
    job = world.start("alpha").spawn("run", before=AS_IN_DOCKER.before, PATH=f"{tmp_path}:{SYSTEM_PATH}")
    assert f"cannot reach the toolchain in {tmp_path}" in job.communicate()[1] and job.returncode == 2


def test_with_no_landlock_it_must_be_asked_for_and_says_so(world, lacking_landlock):
    ran = world.start("alpha").loopbot("run", PATH=SYSTEM_PATH)
    assert ran.code == 2 and "Landlock" in ran.err and "mode: user" in ran.err and not world.model.requests
    world.push({".loop/config.yml": world.read(".loop/config.yml") + "\nsandbox: {mode: user}\n"})
    assert world.run(PATH=SYSTEM_PATH)["sandbox"] == "user, no namespaces, files open"


def test_then_a_readable_token_beside_gits_settings_is_named(world, lacking_landlock, open_to_all):
    (beside := open_to_all / "settings").write_text(f"[http]\nextraheader = AUTHORIZATION: {SECRET}\n")
    world.start("alpha", sandbox={"mode": "user"}).git(
        "-C", str(world.checkout), "config", "include.path", beside
    )
    ran = world.loopbot("run", PATH=SYSTEM_PATH)
    assert ran.code == 2 and f"could read the token in {beside}" in ran.err
