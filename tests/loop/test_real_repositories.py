"""The whole loop with a database, an install, a red base and line ends."""

import json

import pytest

from tests.rig import needs
from tests.rig.model import call
from tests.rig.web_app import MIGRATION, WEB_APP
from tests.rig.world import backlog_of, bash, finish, make, restate

TOKEN = "dummy-registry-0123456789"
BUBBLEWRAP = {"mode": "bubblewrap"}
RED = {"src/old.txt": "no\n"}


@pytest.fixture
def shop(world):
    needs.postgres(), needs.sandbox()
    env = {"DATABASE_URL": "postgresql://postgres@127.0.0.1/postgres"}
    settings = WEB_APP.settings | {"env": env, "sandbox": BUBBLEWRAP, "limits": {"attempts": 1}}
    return lambda **more: world.start("alpha", files=WEB_APP.files, **settings | more)


@pytest.mark.long
def test_a_broken_migration_fails_although_the_builder_ran_a_good_one_first(shop):
    world = shop()
    test = """printf '\\n\\ndef test_price():\\n    assert get()["price"] == 3\\n' >> tests/test_app.py"""
    good = f"echo '{WEB_APP.fix[MIGRATION].strip()}' > {MIGRATION}; {test}; {WEB_APP.suite}"
    broken = f"echo 'ALTER TABEL' > {MIGRATION}; {WEB_APP.suite}"
    world.model.script(
        planner=[restate(scope=["migrations/**", "tests/**"])],
        builder=[bash(good), bash(broken), finish(), finish()],
    )
    receipt = world.run(code=1)
    assert "2 passed" in world.model.asked("builder")[2].results[0]  # in its own database
    assert (receipt["outcome"], world.site.pulls()) == ("stuck", []) and "test_price failed" in receipt[
        "detail"
    ]


@pytest.mark.long
def test_a_missing_database_is_a_set_up_fault_that_starts_no_task(shop):
    world = shop(services={})
    ran = world.loopbot("run")
    assert ran.code == 2 and "`services: {postgres: {}}`" in ran.err and not world.model.was_given_work


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        (
            {"gates": {"v1": ['set -u; echo "$SHOP_KEY"']}},
            "needs the variable SHOP_KEY. Give it a value under `env`",
        ),
        ({"gates": {"v0": ["git diff origin/develop"]}}, "Use `{base}`"),
        ({"services": {"queue": {"run": "exit 4", "ready": "false"}}}, "`services.queue` exited 4"),
        ({"packages": {"gone": {}}}, "names gone"),
        ({"install": ["false"]}, "under `install`"),
    ],
    ids=["variable", "ref", "service", "package", "install"],
)
@pytest.mark.sampled
def test_a_fault_of_the_set_up_starts_no_repair(world, settings, named):
    ran = world.start("alpha", **settings).loopbot("run")
    assert ran.code == 2 and named in ran.err and not world.model.was_given_work


def test_an_iteration_installs_once_and_tries_install_from_once(world, pipe):
    install = [f"echo > {pipe}; mkdir deps; echo ok > deps/lib"]
    world.start("alpha", install=install, install_from=["run.sh"], sandbox=pipe.in_sight)
    world.model.script(
        planner=[bash("echo no > deps/lib"), restate()], builder=[bash("cat deps/lib"), make(), finish()]
    )
    receipt = world.run()
    assert (receipt["tier"], receipt["files"]) == ("V2", ["src/alpha.txt", "tests/test_alpha.sh"])
    assert (pipe.lines(), world.model.asked("builder")[1].results) == (["", ""], ["ok\n"])


@pytest.mark.parametrize("scope_line", [False, True])
@pytest.mark.long
def test_the_lock_file_follows_the_builders_last_edit(world, pipe, scope_line):
    npm = (
        f'echo "${{REGISTRY:+token}}" > {pipe}; npm() {{ [ $1 = ci ] || cp package.json package-lock.json; }}'
    )
    backlog = backlog_of("alpha") + ("  - Scope: src/**, package.json\n" if scope_line else "")
    files = {"package.json": "{}\n", "package-lock.json": "{}\n", ".loop/BACKLOG.md": backlog}
    world.start(
        files=files,
        install=[f"{npm}; npm ci; cmp package.json package-lock.json"],
        install_env=["REGISTRY"],
        install_from=["package*.json"],
        sandbox=pipe.in_sight,
    )
    world.model.script(
        planner=[restate(scope=["src/**", "tests/**", "package.json"])],
        builder=[make(), bash("echo '{ }' > package.json"), finish()],
    )
    receipt = world.run(REGISTRY=TOKEN)
    assert (receipt["tier"], world.read("package-lock.json", receipt["branch"])) == ("V2", "{ }")
    lines = pipe.lines()
    installs, trials = lines[::2], lines[1::2]
    assert installs == trials == ["token", *["token" if scope_line else ""] * 2]


def test_with_setup_alone_the_lock_file_follows_too(world):
    files = {"pyproject.toml": "", "uv.lock": ""}
    world.start("alpha", files=files, setup=["cmp -s pyproject.toml uv.lock || cp pyproject.toml uv.lock"])
    world.model.script(
        planner=[restate(scope=["src/**", "tests/**", "pyproject.toml"])],
        builder=[make(), bash("echo new > pyproject.toml"), finish()],
    )
    assert world.read("uv.lock", world.run()["branch"]) == "new"


def test_a_secret_is_masked_in_tool_results(world):
    world.start("alpha", sandbox={"env": ["NPM_TOKEN"]})
    world.model.script(builder=[[bash("echo $NPM_TOKEN"), bash("echo $NPM_TOKEN; false")], make(), finish()])
    world.run(NPM_TOKEN=TOKEN)
    assert world.model.asked("builder")[1].results == ["***\n", "***\n\n[exit 1]"]


def test_line_ends_are_stored_as_git_would(world):
    world.start("alpha", files={".gitattributes": "*.bat text eol=crlf\n"})
    world.model.script(builder=[make(), bash("printf 'a\\r\\nb\\r\\n' > src/go.bat"), finish()])
    assert world.read("src/go.bat", world.run()["branch"]) == "a\nb"


def test_a_gate_sees_the_default_branch_under_origin(world):
    world.start(
        "alpha", gates={"v0": ["git diff --stat origin/main"], "v1": ["sh run.sh {report} tests/test_*.sh"]}
    )
    assert world.run()["title"] == "Add alpha"


@pytest.mark.long
def test_work_goes_on_while_a_repair_waits_and_once_it_is_abandoned_none_follows(world):
    world.start("alpha", "beta").break_it(RED)
    world.model.script(planner=[call("ask_human", question="How?")])
    assert world.run()["step"] == "repair"
    assert world.run()["tier"] == "V2" and "Failing already" in world.site.pulls()[0].body

    world.site.say("operator", world.site.issues()[0].ref, "/loop abandon")
    world.site.merge(world.site.pulls()[0].ref)
    assert world.run()["title"] == "Add beta"
    world.push({"README.md": "More.\n", ".loop/BACKLOG.md": backlog_of("beta", "gamma")})
    assert world.run()["step"] != "repair"
    assert [event["kind"] for event in world.events("queued")].count("repair") == 1


@pytest.mark.long
def test_another_failure_does_open_another_repair(world):
    world.start("alpha").break_it(RED)
    world.model.script(planner=[call("ask_human", question="How?")] * 2)
    world.run()
    world.site.say("operator", world.site.issues()[0].ref, "/loop abandon")
    world.push({"tests/test_other.sh": "false\n"})
    assert world.run()["step"] == "repair"


def test_a_rare_flake_opens_no_repair_and_is_remembered(world, pipe):
    pipe.feed(*["false"] * 3, *["true"] * 50)
    world.start("alpha", files={"tests/test_luck.sh": f"read next < {pipe}; $next\n"}, sandbox=pipe.in_sight)
    assert (world.run()["title"], len(world.events("queued"))) == ("Add alpha", 1)
    ((name, flake),) = json.loads(world.read("flakes.json", "loopbot-ledger")).items()
    assert name.endswith("tests/test_luck.sh") and (flake["tally"]["failed"], flake["tally"]["runs"]) == (
        3,
        4,
    )
