import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml

from tests.rig import needs
from tests.rig.model import KEY, NO_WORKSPACE
from tests.rig.world import FILES, SETTINGS, backlog_of

LEANS_ON_THE_SUITE = {
    "gates": {"v1": ["cp run.sh built.sh && sh built.sh {report} tests/test_*.sh"]},
    "focused": "sh built.sh {report} {tests}",
}


def start(folder, files=None, **settings):
    own = {".loop/config.yml": yaml.safe_dump(SETTINGS | settings), ".loop/BACKLOG.md": backlog_of("alpha")}
    folder.commit(FILES | own | (files or {}))


def troubles(checks):
    return {name: check["state"] for name, check in checks.items() if check["state"] != "ok"}


@pytest.fixture
def models_api():
    """Lists models for KEY alone, unless `status` is set, and remembers what it was asked."""

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            server.asked.append(self.path)
            status = 404 if "?" not in self.path else 200 if KEY in str(self.headers) else 401
            body = {"data": [{"id": name} for name in server.models], "has_more": False}
            if self.headers["anthropic-workspace-id"] != server.workspace:
                status, body = 400, {"error": {"type": "invalid_request_error", "message": NO_WORKSPACE}}
            self.send_response(server.status or status)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.status, server.models, server.workspace = [], None, [], None
        server.env = {"ANTHROPIC_BASE_URL": f"http://127.0.0.1:{server.server_port}"}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_sound_set_up_passes_and_nothing_is_written(folder, doctor, tmp_path):
    start(folder)
    before = folder.contents()
    checks = doctor(folder, LOOPBOT_CACHE=str(tmp_path / "cache"))
    assert troubles(checks) == {"key": "warning"}
    assert "passed 1 test" in checks["v1"]["detail"]
    assert "tests/test_old.sh" in checks["focused"]["detail"]
    assert folder.contents() == before
    assert not (tmp_path / "cache").exists()


@pytest.mark.long
def test_init_then_doctor_passes_in_the_real_sandbox(folder, doctor, channel):
    needs.sandbox()
    needs.program("npm")
    test = 'require("node:test")("adds", () => require("node:assert").equal(1 + 1, 2));\n'
    package = json.dumps({"scripts": {"test": "node --test"}})
    offline = "offline=true\naudit=false\nupdate-notifier=false\n"
    folder.commit({"package.json": package, "add.test.js": test, ".npmrc": offline})
    folder.write({".nvmrc": "22"})
    channel.publish("nodejs", "22.0")  # with no `node`, so this machine's is used
    folder.commit({}).init()
    checks = doctor(folder, "--fix", **channel.env)
    assert troubles(checks) == {"backlog": "warning", "key": "warning", "committed": "warning"}
    assert "passed 1 test" in checks["v1"]["detail"]
    assert "passed 1 test" in checks["focused"]["detail"]


@pytest.mark.parametrize(
    ("settings", "name", "state", "said"),
    [
        ({"setup": ["echo no such index; false"]}, "setup", "failed", "no such index"),
        ({"gates": {"v1": ["no-such-runner"]}}, "v1", "failed", "could not be run"),
        ({"gates": {"v1": ["true"], "v2": ["echo broken; false"]}}, "v2", "failed", "broken"),
        (
            {"gates": {"v1": ["sh run.sh /tmp/r tests/test_*.sh"]}},
            "report",
            "warning",
            "no v1 gate writes one",
        ),
        ({"gates": {"v1": ["sh run.sh {report}"]}}, "test files", "failed", "tests/test_old.sh"),
        ({"gates": SETTINGS["gates"] | {"v0": ["touch litter"]}}, "clean tree", "warning", "litter"),
        ({"focused": "true {report}"}, "focused", "failed", "wrote no report"),
        (LEANS_ON_THE_SUITE, "focused", "failed", "wrote no report"),
        ({"tests": ["checks/"]}, "focused", "warning", "no file is known to be a test"),
        ({"models": {"builder": "unheard-of"}}, "prices", "failed", "unheard-of"),
        ({"backlog": "gone.json"}, "backlog", "failed", "gone.json"),
        ({"gaets": 1}, "settings", "failed", "gaets"),
    ],
)
def test_each_fault_is_named(folder, doctor, settings, name, state, said):
    start(folder, **settings)
    check = doctor(folder, code=int(state == "failed"))[name]
    assert check["state"] == state
    assert said in check["detail"]


@pytest.mark.parametrize(
    ("printed", "remedy"),
    [
        (
            "connection to server at 127.0.0.1, port 5432 failed: Connection refused",
            "services: {postgres: {}}",
        ),
        ("Error: connect ECONNREFUSED 127.0.0.1:6379", "services: {redis: {}}"),
        ("Error: connect ECONNREFUSED 127.0.0.1:9200", "{port: 9200}"),
        ('FATAL:  database "shop" does not exist', "POSTGRES_DB: shop"),
        ("Environment variable not found: DATABASE_URL.", "DATABASE_URL. Give it a value under `env`"),
        ("Run git submodule update --init first.", "submodule"),
        ("fatal: bad revision 'origin/develop'", "{base}"),
        ("[warn] .loop/config.yml", "ignore .loop/"),
        ("getaddrinfo EAI_AGAIN example.invalid", "under `install`"),
        ("1 validation error for Settings\nsecret_key\n  Field required", "the variable SECRET_KEY"),
        (".venv/bin/python: No module named pytest", "Add it to `tools`"),
        ("Error: spawnSync ffmpeg ENOENT", "the program ffmpeg"),
        ('ERROR:  extension "vector" is not available', "no extension vector"),
        ('relation "users" does not exist', "run the migrations in the gate"),
        ('npm error Missing script: "unit"', "no unit. Mend the command"),
    ],
)
@pytest.mark.sampled
def test_a_known_cause_comes_with_the_setting_that_mends_it(folder, doctor, printed, remedy):
    start(folder, {"printed": printed}, gates={"v1": ["cat printed; false"]})
    assert remedy in doctor(folder, code=1)["v1"]["remedy"]


def test_failing_and_flaky_tests_are_shown_and_fail_nothing(folder, doctor, pipe):
    pipe.feed(*["true"] * 4, "false", *["true"] * 50)
    tests = {"tests/test_red.sh": "false\n", "tests/test_z.sh": f"read next < {pipe}; $next\n"}
    start(folder, tests, sandbox=pipe.in_sight)
    checks = doctor(folder)
    assert "these fail already: tests/test_red.sh" in checks["v1"]["detail"]
    assert "tests/test_z.sh (failed 1 of" in checks["flaky"]["detail"]


def test_the_working_trees_settings_judge_the_committed_code(folder, doctor):
    start(folder)
    folder.write(
        {".loop/config.yml": yaml.safe_dump(SETTINGS | {"setup": ["true"]}), "src/old.txt": "broken"}
    )
    checks = doctor(folder)
    assert "1 command" in checks["setup"]["detail"]
    assert checks["committed"]["state"] == "warning"


def test_as_text_a_failure_comes_with_its_remedy(folder):
    ran = folder.loopbot("doctor")
    assert ran.code == 1
    assert "-> Run `loopbot init`." in ran.out


def test_an_old_git_fails(folder, doctor, tmp_path):
    (tmp_path / "git").write_text("#!/bin/sh\necho git version 2.9.5\n")
    (tmp_path / "git").chmod(0o755)
    assert "2.38" in doctor(folder, code=1, PATH=f"{tmp_path}:{os.environ['PATH']}")["git"]["remedy"]


@pytest.mark.parametrize(("ci", "state"), [("", "warning"), ("true", "failed")])
def test_a_missing_key_or_token_fails_only_in_ci(folder, doctor, ci, state):
    start(folder)
    folder.git("remote", "add", "origin", "http://127.0.0.1:1/acme/project")
    checks = doctor(folder, "--forge", "gitea", code=int(state == "failed"), CI=ci)
    assert checks["key"]["state"] == checks["forge"]["state"] == state
    assert "LOOPBOT_TOKEN" in str(checks["forge"])


@pytest.mark.parametrize(
    ("key", "status", "state"),
    [(KEY, None, "ok"), ("dummy-revoked-key", None, "failed"), (KEY, 404, "warning")],
)
def test_the_key_is_tried_with_one_free_call(folder, doctor, models_api, key, status, state):
    start(folder)
    models_api.status = status
    checks = doctor(folder, code=int(state == "failed"), ANTHROPIC_API_KEY=key, **models_api.env)
    assert checks["key"]["state"] == state
    assert models_api.asked == ["/v1/models?limit=1000"]
    assert key not in str(checks)


def test_a_key_that_needs_a_workspace_is_named(folder, doctor, models_api):
    start(folder)
    models_api.workspace, env = "wrkspc_dummy", {"ANTHROPIC_API_KEY": KEY, **models_api.env}
    assert "ANTHROPIC_WORKSPACE_ID" in doctor(folder, code=1, **env)["key"]["remedy"]
    assert doctor(folder, ANTHROPIC_WORKSPACE_ID="wrkspc_dummy", **env)["key"]["state"] == "ok"


def test_a_model_that_the_key_may_not_use_is_named(folder, doctor, models_api):
    start(folder)
    models_api.models = ["claude-sonnet-5-6", "claude-haiku-5-5"]
    checks = doctor(folder, ANTHROPIC_API_KEY=KEY, **models_api.env)
    assert checks["models"]["detail"].endswith("does not offer claude-opus-5-6")


@pytest.mark.parametrize("forge", ["github", "gitlab", "gitea"])
def test_the_forge_is_asked_and_left_as_it_was(open_world, doctor, forge):
    world = open_world(forge).start("alpha")
    before = world.heads()
    checks = doctor(world, ANTHROPIC_API_KEY="")
    assert {"token", "label"} <= checks.keys()
    assert any("loopbot-ledger" in name for name in checks)
    assert checks["account"]["state"] == checks["committed"]["state"] == "ok"
    assert (world.heads(), world.site.issues()) == (before, [])


def test_settings_that_the_forge_has_in_another_version_are_named(world, doctor):
    world.start("alpha").push({".loop/config.yml": "gates: {v1: [other]}"})
    assert (
        "lacks this version of .loop/config.yml" in doctor(world, ANTHROPIC_API_KEY="")["committed"]["detail"]
    )


def test_a_wrong_token_fails_and_is_not_shown(world, doctor):
    checks = doctor(world.start("alpha"), code=1, ANTHROPIC_API_KEY="", LOOPBOT_TOKEN="dummy-wrong-token")
    assert checks["forge"]["state"] == "failed"
    assert "dummy-wrong-token" not in str(checks)


@pytest.mark.parametrize(("listed", "said"), [(False, "ignores comments"), (True, "look like theirs")])
def test_an_operators_own_token_is_noticed(open_world, doctor, listed, said):
    world = open_world("gitlab")
    world.start("alpha", operators=[world.site.bot] * listed)
    with (world.checkout / ".git/config").open("a") as settings:
        settings.write(f"[user]\nemail = {world.site.bot}@example.invalid\n")
    check = doctor(world, ANTHROPIC_API_KEY="")["account"]
    assert check["state"] == "warning"
    assert said in check["detail"]


@pytest.mark.parametrize(
    ("printed", "remedy"),
    [
        (
            "when your package.json and package-lock.json or npm-shrinkwrap.json are in sync",
            "Update and commit it",
        ),
        (
            "error: The lockfile at `uv.lock` needs to be updated, but `--locked` was provided.",
            "Update and commit it",
        ),
        ("npm error code E401", "`install_env`"),
        ("Package 'x' requires a different Python: 3.11.7 not in '>=3.12'", "that version under `tools`"),
        ("Error: pg_config executable not found.", "-dev package"),
    ],
)
def test_a_failed_install_comes_with_its_remedy(folder, doctor, printed, remedy):
    start(folder, {"printed": printed}, install=["cat printed; false"])
    assert remedy in doctor(folder, code=1)["install"]["remedy"]


def test_a_glob_that_matches_no_file_is_pointed_out(folder, doctor):
    start(folder, protected=["src/**", "scr/**"])
    assert doctor(folder)["paths"]["detail"] == "no file matches `scr/**` under `protected`"
