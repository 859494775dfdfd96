"""`extends`, from a second repository on the origin's host."""

import json
import re

import pytest
import yaml

from tests.hook.clone import Clone
from tests.rig.fake_server import FakeServer
from tests.rig.model import call
from tests.rig.projects import NO_MUTANTS
from tests.rig.world import SETTINGS

CONFIG = ".loop/config.yml"
SHARED = yaml.safe_dump(SETTINGS | {"limits": NO_MUTANTS})


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/loopbot/settings"


@pytest.fixture
def shared(world, tmp_path, monkeypatch):
    """acme/ci, on the world's own port and for its tokens."""
    host = world.site.server
    with FakeServer(tmp_path / "shared", "/acme/ci.git", host.tokens) as server:
        own = host.serve
        monkeypatch.setattr(
            host, "serve", lambda asked: (server.serve if "/acme/" in asked.path else own)(asked)
        )
        yield server


@pytest.fixture
def publish(shared, tmp_path):
    (tmp_path / "author").mkdir()
    author = Clone(tmp_path / "author")
    author.git("init", "-b", "main")

    def publisher(text):
        commit = author.commit({"loop/base.yml": text})
        author.commit({"loop/base.yml": f"later: than {commit}"})
        author.git("push", shared.repository.path, "main")
        return f"acme/ci@{commit}:loop/base.yml"

    return publisher


def start(world, pin, *tasks, more=""):
    """The checkout's origin has no password, as in CI."""
    world.start(*tasks, files={CONFIG: f"# Ours\nextends: {pin}\n{more}"})
    server = world.site.server
    Clone(world.checkout).git("remote", "set-url", "origin", server.url + server.git_path)


def complaint(world, **env):
    ran = world.loopbot("backlog", "validate", **env)
    assert ran.code == (2 if ran.err else 0), ran.err
    return ran.err


@pytest.mark.long
def test_a_run_verify_and_doctor_use_the_shared_gates(world, publish, tmp_path):
    start(world, publish(f"extends: {publish(SHARED)}\npull_request: {{labels: [bot]}}"), "alpha")
    receipt = world.run(LOOPBOT_CACHE=str(tmp_path / "job"))
    assert (receipt["outcome"], receipt["tier"]) == ("shipped", "V2")
    assert list(tmp_path.glob("job/loopbot-settings/*/*"))

    Clone(world.checkout).commit({"src/old.txt": "no\n"})
    verified = world.loopbot("verify", "--base", "HEAD~1")
    assert verified.code == 1 and "tests/test_old.sh" in verified.out + verified.err
    checks = json.loads(world.loopbot("doctor", "--json").out)["checks"]
    assert [each["state"] for each in checks if each["name"] == "settings"] == ["ok"]


def test_it_is_fetched_once_and_a_cache_that_was_altered_is_not_believed(world, shared, publish, cache):
    start(world, publish(SHARED))
    assert "config.yml:2: acme/ci@" in complaint(world, LOOPBOT_TOKEN="")
    assert not complaint(world)
    shared.fail("GET", "", 503, times=99)
    assert not complaint(world)

    (kept,) = (path for path in cache.glob("*/*") if path.read_bytes() == SHARED.encode())
    kept.write_text("gates: {v1: ['true']}")
    assert "cannot be fetched" in complaint(world)
    shared.recover()
    assert not complaint(world) and kept.read_text() == SHARED


@pytest.mark.parametrize(
    ("right", "wrong", "said"),
    [
        ("acme/ci", "acme/gone", "may read acme/gone."),
        (r"@\w+", "@" + "0a" * 20, "that the commit is pushed"),
        ("base.yml", "none.yml", "acme/ci has no file loop/none.yml"),
        ("/base.yml", "", "acme/ci has no file loop at"),
    ],
)
def test_what_is_missing_is_named_with_the_line_that_asks_for_it(world, publish, right, wrong, said):
    start(world, re.sub(right, wrong, publish(SHARED)))
    told = complaint(world)
    assert f"{CONFIG}:2: " in told and said in told


def test_a_redirect_is_not_followed(world, shared, publish):
    start(world, publish(SHARED))
    elsewhere = f"{shared.url}/acme/ci.git/info/refs?service=git-upload-pack"
    shared.fail("GET", "", 301, headers={"Location": elsewhere})
    assert "error: 301" in complaint(world)


@pytest.mark.long
def test_the_hook_runs_the_shared_gates_when_their_repository_is_out_of_reach(tmp_path):
    for name in ("ours", "acme"):
        (tmp_path / name).mkdir()
    ours, theirs = Clone.create(tmp_path / "ours"), Clone.create(tmp_path / "acme")
    commit = theirs.commit({"base.yml": "gates: {v0: ['test ! -e broken']}"})
    theirs.pushed()
    ours.commit({CONFIG: f"extends: acme/remote@{commit}:base.yml\n"})
    assert ours.loopbot("hook", "install").returncode == 0
    ours.pushed()

    (tmp_path / "acme").rename(tmp_path / "gone")
    ours.commit({"broken": ""})
    assert "test ! -e broken" in ours.refused()


@pytest.mark.long
def test_a_model_may_mend_what_lies_over_it_but_not_touch_extends_or_merge(world, publish):
    pin = publish(yaml.safe_dump(SETTINGS | {"limits": NO_MUTANTS, "setup": ["false"]}))
    other = publish("unseen-by-the-model: 1")
    start(world, pin)
    answers = [f"extends: {other}", SHARED, f"extends: {pin}\nmerge: {{}}", f"extends: {pin}\nsetup: null"]
    world.model.script(configurer=[call("configure", settings=each, notes=["So."]) for each in answers])
    ran = world.loopbot("doctor", "--fix", "--json")

    *refused, last = json.loads(ran.out)["fix"]["tried"]
    assert [re.findall("only a person may change `(.*?)`", each) for each in refused] == [
        ["extends"],
        ["extends"],
        ["merge"],
    ]
    assert last == "It passed." and (world.checkout / CONFIG).read_text() == answers[-1] + "\n"
    assert "- 'false'" in world.model.asked("configurer")[0].brief
    assert "unseen-by-the-model" not in ran.out + ran.err
