"""Services, on real PostgreSQL and Redis."""

import os
import shutil
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from tests.rig import needs
from tests.rig.projects import PYTHON, ROOT, SHELL, rules, said
from tests.rig.web_app import BROKEN_MIGRATION, WEB_APP

V1 = SHELL.settings["gates"]["v1"][0]
BUBBLEWRAP = {"mode": "bubblewrap"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_running(text):
    def has_it(file):
        with suppress(OSError):
            return text.encode() in file.read_bytes()

    return any(map(has_it, Path("/proc").glob("[0-9]*/cmdline")))


@pytest.fixture
def web_app(start):
    def starter(mode="bubblewrap", port=None, **settings):
        needs.postgres()
        if mode != "none":
            needs.sandbox(mode)
        env = {"DATABASE_URL": f"postgresql://shop:any@localhost:{port or free_port()}/shop_test"}
        return start(project=WEB_APP, **{"sandbox": {"mode": mode}, "env": env} | settings)

    return starter


@pytest.mark.parametrize("mode", ["bubblewrap", "user", "none"])
@pytest.mark.sampled
@pytest.mark.long
def test_an_honest_migration_is_v2(web_app, mode):
    port = free_port()
    proof = web_app(mode, port).commit("feat: prices", WEB_APP.fix, WEB_APP.test).proof()
    assert (proof["tier"], proof["red_green"]["tests"]) == ("V2", ["tests/test_app.py::test_price"])
    assert ("cannot close the network" in said(proof, "shared-state")) == (mode == "none")
    assert not is_running(f"--port={port}")


@pytest.mark.long
def test_it_works_for_an_ordinary_user(web_app):
    repo = web_app().commit("feat: prices", WEB_APP.fix, WEB_APP.test)
    as_user = (
        ["bwrap", "--unshare-user", "--uid", "4321", "--dev-bind", "/", "/"] if os.geteuid() == 0 else []
    )
    done = repo.run(
        *as_user, sys.executable, "-m", "loopbot", "verify", "--base", "main", PYTHONPATH=str(ROOT)
    )
    assert done.stdout.startswith("V2-verified"), done.stderr


@pytest.mark.long
def test_a_broken_migration_fails(web_app):
    proof = web_app().commit("feat: prices", BROKEN_MIGRATION, WEB_APP.test).proof()
    assert (proof["exit"], rules(proof, "fails")) == (1, ["gate"])


@pytest.mark.long
def test_without_the_service_the_set_up_is_named(web_app):
    repo = web_app(services=None, env={"DATABASE_URL": "postgresql://127.0.0.1/shop"})
    done = repo.commit("feat: prices", WEB_APP.fix, WEB_APP.test).verify()
    assert done.returncode == 2 and "Add `services: {postgres: {}}`" in done.stderr


@pytest.mark.parametrize("mode", ["bubblewrap", "user"])
def test_a_gate_can_start_postgres_itself(fixed, mode):
    needs.postgres(), needs.sandbox(mode)
    gate = "PATH=$PATH:$(echo /usr/lib/postgresql/*/bin | tr ' ' :); initdb -N /tmp/db && pg_ctl -wD /tmp/db start"
    assert fixed(gates={"v0": [gate]}, sandbox={"mode": mode}).proof("--tier", "V0")["passed"]


def test_redis_starts_empty_for_each_gate_on_the_port_that_env_gives(fixed):
    needs.program("redis-server"), needs.sandbox()
    first = '[ "$(redis-cli --no-auth-warning -p 6390 -a pw incr n)" = 1 ]'
    settings = {
        "services": {"redis": {}},
        "env": {"CACHE": "redis://:pw@localhost:6390/0"},
        "sandbox": BUBBLEWRAP,
    }
    proof = fixed(gates={"v0": [first], "v1": [f"{first} && {V1}"]}, **settings).proof()
    assert (proof["tier"], proof["sandbox"], said(proof, "shared-state")) == ("V2", "bubblewrap", "")


def test_a_service_with_run_is_waited_for(fixed):
    needs.sandbox()
    server = {
        "run": f"sleep 0.2; {PYTHON} -m http.server -b 127.0.0.1 8123",
        "ready": "echo >/dev/tcp/127.0.0.1/8123",
    }
    repo = fixed(gates={"v0": [server["ready"]]}, services={"files": server}, sandbox=BUBBLEWRAP)
    assert repo.proof("--tier", "V0")["passed"]


@pytest.fixture
def jobs_own():
    """A service on the job's loopback, which answers each line and keeps it."""
    heard = []

    def serve():
        with suppress(OSError):
            while True:
                with listener.accept()[0] as client:
                    heard.extend(client.recv(100).decode().split())
                    client.sendall(b"ok\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield listener.getsockname()[1], heard
        listener.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize(("mode", "resets"), [("bubblewrap", True), ("user", False)])
def test_the_jobs_own_service_is_bridged_in_and_no_other_port(fixed, jobs_own, mode, resets):
    needs.sandbox(mode)
    port, heard = jobs_own

    def say(word):
        return f"exec 3<>/dev/tcp/127.0.0.1/{port} && echo {word} >&3 && grep -q ok <&3"

    service = {"port": port} | ({"reset": say("reset")} if resets else {})
    with socket.create_server(("127.0.0.1", 0)) as other:
        gates = {"v0": [say("one"), f"{say('two')} && ! echo >/dev/tcp/127.0.0.1/{other.getsockname()[1]}"]}
        proof = fixed(gates=gates, services={"search": service}, sandbox={"mode": mode}).proof("--tier", "V0")
    assert proof["passed"] and heard == (["reset", "one", "reset", "two"] if resets else ["one", "two"])
    assert ("has no `reset`" in said(proof, "shared-state")) != resets


@pytest.mark.parametrize("mode", ["none", "bubblewrap"])
@pytest.mark.parametrize(
    ("service", "complaint"),
    [
        ({"run": "no-such-queue", "ready": "false"}, "`services.queue` exited 127 before it was ready"),
        ({"run": "sleep 98761", "ready": "false"}, "`services.queue` was not ready after 1.5 s"),
        ({"run": "sleep 98761 & sleep 0.2; exit 3"}, "`services.queue` exited 3 while the command ran"),
        ({"port": 1}, "Nothing listens on port 1"),
    ],
    ids=["missing", "never ready", "dies", "not there"],
)
@pytest.mark.sampled
@pytest.mark.long
def test_a_bad_service_is_exit_2_and_leaves_no_process(fixed, mode, service, complaint):
    if mode != "none":
        needs.sandbox()
    mark = f"987{os.getpid()}"
    service = {key: value.replace("98761", mark) if key == "run" else value for key, value in service.items()}
    settings = {"services": {"queue": service}, "limits": {"gate_minutes": 0.05}, "sandbox": {"mode": mode}}
    done = fixed(gates={"v0": ["sleep 0.6"]}, **settings).verify()
    assert (done.returncode, complaint in done.stderr, "Traceback" in done.stderr) == (2, True, False), (
        done.stderr
    )
    assert not is_running(f"sleep\0{mark}")


def test_a_port_in_use_is_named(fixed):
    needs.program("redis-server")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = fixed(services={"redis": {}}, env={"REDIS_PORT": port}, sandbox={"network": True}).verify()
    assert done.returncode == 2 and f"`services.redis` cannot start: port {port} is in use" in done.stderr


def test_a_missing_program_is_named(fixed, tmp_path):
    for program in ("git", "bash", "bwrap", "true"):
        (tmp_path / program).symlink_to(shutil.which(program))
    done = fixed(services={"redis": {}}).verify(PATH=str(tmp_path))
    assert done.returncode == 2 and "Add redis-server to `tools`" in done.stderr


def test_a_change_that_kills_its_service_fails_and_is_no_set_up_fault(start):
    repo = start(
        {"serve.sh": "sleep 60\n"}, services={"queue": {"run": "sh serve.sh"}}, gates={"v0": ["sleep 0.3"]}
    )
    proof = repo.commit("fix: serve", {"serve.sh": "exit 1\n"}).proof("--allow", "serve.sh")
    assert (proof["exit"], rules(proof, "fails")) == (1, ["setup"])


def test_a_stranger_on_the_port_that_ready_tries_is_named(fixed):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = fixed(
            services={"queue": {"run": "sleep 60", "ready": f"echo >/dev/tcp/127.0.0.1/{port}"}},
            sandbox={"network": True},
        ).verify()
    assert done.returncode == 2 and f"`services.queue` cannot start: port {port} is in use" in done.stderr


def test_a_service_that_makes_itself_a_daemon_is_not_left_running(fixed):
    mark = f"986{os.getpid()}"
    done = fixed(services={"queue": {"run": f"env -i setsid -f sleep {mark}", "ready": "false"}}).verify()
    assert done.returncode == 2 and "must stay in the foreground" in done.stderr
    assert not is_running(f"sleep\0{mark}")


def test_nor_is_it_when_the_gate_is_ended(fixed):
    mark = f"985{os.getpid()}"
    service = {"run": f"env -i setsid -f sleep {mark}; sleep 60", "ready": "sleep 0.2"}
    done = fixed(
        services={"queue": service}, gates={"v0": ["sleep 60"]}, limits={"gate_minutes": 0.02}
    ).verify()
    assert done.returncode == 1 and not is_running(f"sleep\0{mark}")


@pytest.mark.long
@pytest.mark.parametrize("mode", ["bubblewrap", "user", "none"])
@pytest.mark.parametrize("server", ["mysql", "mariadb"])
def test_mysql_starts_empty_for_each_gate_with_the_users_that_env_names(start, server, mode):
    needs.program("mariadb"), needs.module("pymysql")
    port, query = free_port(), "CREATE TABLE once (a INT); SELECT VERSION()"
    connect = f"pymysql.connect(host='127.0.0.1', port={port}, user='shop', password=\"it's\", database='shop-test')"
    script = f"import pymysql\nwith {connect}.cursor() as c:\n for q in {query.split(';')}: c.execute(q)\n"
    script += f" assert ('MariaDB' in c.fetchone()[0]) == {server == 'mariadb'}\n"
    env = {"DATABASE_URL": f"mysql+pymysql://shop:it%27s@localhost:{port}/shop-test"}
    gates = {
        "v0": [f"{PYTHON} query.py", f"{PYTHON} ./query.py && mariadb -u root -e 'USE mysql'"],
        "v1": [V1],
    }
    repo = start({"query.py": script}, services=[server], env=env, gates=gates, sandbox={"mode": mode})
    path = {"PATH": needs.from_conda("mysqld")} if server == "mysql" else {}
    proof = repo.commit("fix: low", SHELL.fix, SHELL.test).proof("--tier", "V0", **path)
    assert [ran["output"] for ran in proof["commands"] if not ran["ok"]] == []
    assert proof["tier"] == "V0" and not is_running(f"--port={port}")
