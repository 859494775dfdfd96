"""The action's scripts on their own, for what act cannot show."""

import base64
import json
import os
import signal
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import Request, urlopen

import pytest

from tests.ci.runners import start, succeed
from tests.rig import needs
from tests.rig.model import KEY
from tests.rig.world import bash, finish, make, restate

SUBJECT = "repo:operator@1/demo@2:ref:refs/heads/main"
OIDC = {"ANTHROPIC_API_KEY": "", "ANTHROPIC_FEDERATION_RULE_ID": "rule", "ANTHROPIC_ORGANIZATION_ID": "org"}


@pytest.fixture(scope="module")
def step(source, offline, tmp_path_factory):
    """The variables of the step that runs loopbot, after the step that installs it."""
    needs.program("uv")
    temp = tmp_path_factory.mktemp("runner")
    env = offline | {f"GITHUB_{name}": str(temp / name) for name in ("ENV", "PATH", "OUTPUT")}
    env |= {"RUNNER_TEMP": str(temp), "GITHUB_ACTION_PATH": str(source), "CLOUD": "true"}
    succeed("bash", source / "action/install.sh", env=env)
    outputs = dict(line.split("=", 1) for line in (temp / "OUTPUT").read_text().splitlines())
    blank = dict.fromkeys(("ARGUMENTS", "ANTHROPIC_FEDERATION_RULE_ID", "ANTHROPIC_ORGANIZATION_ID"), "")
    return env | blank | {"FOLDER": outputs["folder"], "COMMAND": "run"}


def run(step, world, launch=start, **env):
    return launch(
        "bash", f"{step['GITHUB_ACTION_PATH']}/action/run.sh", cwd=world.checkout, env=step | world.env | env
    )


class Identities(BaseHTTPRequestHandler):
    """The runner's issuer of one-second tokens, and the API's exchange for them in front of the model."""

    def do_GET(self):
        assert self.path == "/issue?v=2&audience=https%3A%2F%2Fapi.anthropic.com"
        assert self.headers["Authorization"] == "Bearer dummy-request-token"
        issued = self.server.issued
        claims = base64.urlsafe_b64encode(
            json.dumps({"sub": SUBJECT, "iat": len(issued), "exp": len(issued) + 1}).encode()
        )
        issued.append(f"header.{claims.decode().rstrip('=')}.signature")
        self.answer(json.dumps({"value": issued[-1]}).encode())

    def do_POST(self):
        data = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/v1/oauth/token":
            self.server.exchanges.append(asked := json.loads(data))
            granted = {"access_token": KEY, "token_type": "Bearer", "expires_in": 600}
            if asked["federation_rule_id"] == "rule":
                self.answer(json.dumps(granted).encode())
            else:
                self.send_error(401)
        else:
            with urlopen(Request(self.server.model_url + self.path, data, dict(self.headers))) as reply:
                self.answer(reply.read(), "text/event-stream")

    def answer(self, body, kind="application/json"):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def identities(model):
    with ThreadingHTTPServer(("127.0.0.1", 0), Identities) as server:
        server.issued, server.exchanges, server.model_url = [], [], model.env["ANTHROPIC_BASE_URL"]
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def issuer(identities):
    url = f"http://127.0.0.1:{identities.server_port}"
    return OIDC | {
        "ANTHROPIC_BASE_URL": url,
        "ACTIONS_ID_TOKEN_REQUEST_URL": f"{url}/issue?v=2",
        "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "dummy-request-token",
    }


@pytest.mark.long
def test_oidc_signs_in_with_a_renewed_token(step, world, identities, issuer):
    job = run(step, world.start("alpha"), **issuer, ANTHROPIC_WORKSPACE_ID="wrkspc_dummy")

    assert (job.code, len(world.site.pulls())) == (0, 1), job.log
    (exchange,) = identities.exchanges
    assert (exchange["federation_rule_id"], exchange["organization_id"]) == ("rule", "org")
    assert exchange["assertion"] in identities.issued[1:]
    assert exchange["workspace_id"] == "wrkspc_dummy"
    assert not any("anthropic-workspace-id" in request.headers for request in world.model.requests)


@pytest.mark.long
@pytest.mark.parametrize(("command", "code"), [("run", 3), ("doctor", 1)])
def test_a_refused_sign_in_names_the_subject_and_blames_no_task(step, world, issuer, command, code):
    world.start("alpha", limits={"attempts": 1})
    job = run(step, world, **issuer | {"ANTHROPIC_FEDERATION_RULE_ID": "other", "COMMAND": command})

    assert job.code == code and SUBJECT in job.log and "allows the token's subject" in job.log, job.log
    assert not world.site.issues()


@pytest.mark.long
def test_the_project_keeps_its_own_path(step, world):
    world.start("alpha").model.script(builder=[bash("echo $PATH"), make(), finish()])
    assert run(step, world).code == 0

    (path,) = world.model.asked("builder")[1].results
    assert "/bin" in path and step["FOLDER"] not in path


def test_a_cancelled_job_reaches_loopbot(step, world):
    def spawn(*argv, **options):
        return subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)

    def cancel(request):
        job.send_signal(signal.SIGTERM)
        return restate()

    world.start("alpha").model.script(planner=[cancel])
    job = run(step, world, spawn)
    log, _ = job.communicate()

    assert job.returncode >= 0, log
    assert world.events("receipt") and not world.site.pulls()


def test_the_cloud_input_installs_what_bedrock_and_vertex_import(step):
    succeed(f"{step['FOLDER']}/venv/bin/python", "-I", "-c", "import boto3, google.auth")


@pytest.mark.parametrize(
    ("env", "remedy"),
    [
        ({"COMMAND": "rnu"}, "must be run, verify or doctor"),
        (OIDC, "id-token: write"),
        (OIDC | {"ANTHROPIC_ORGANIZATION_ID": ""}, "organization-id"),
        ({"LOOPBOT_TOKEN": "glpat-dummy"}, "is a gitlab token"),
    ],
)
def test_a_wrong_input_is_one_line(step, world, env, remedy):
    job = run(step, world.start("alpha"), **env)

    (line,) = job.log.splitlines()
    assert job.code == 2 and remedy in line


def test_a_runner_with_no_sandbox_is_one_line(step, world, tmp_path):
    for folder in os.get_exec_path():
        for program in Path(folder).glob("*"):
            if program.name not in ("bwrap", "setpriv") and not (tmp_path / program.name).is_symlink():
                (tmp_path / program.name).symlink_to(program)
    job = run(step, world.start("alpha", sandbox={"mode": "auto"}), PATH=str(tmp_path))

    assert job.code == 2 and not world.model.requests
    assert job.log.splitlines()[-1].startswith("loopbot: No sandbox"), job.log


ON_MAIN = {"GITHUB_EVENT_NAME": "issues", "GITHUB_REF": "refs/heads/main"}
ON_A_PULL = {"GITHUB_EVENT_NAME": "pull_request_review", "GITHUB_REF": "refs/pull/7/merge"}
ELSEWHERE = {"GITHUB_SERVER_URL": "https://git.example.invalid"}


@pytest.mark.parametrize(
    ("env", "settings", "prefix"),
    [
        (ON_MAIN, "", "loopbot-run-"),
        (ON_A_PULL, "", ""),
        (ON_A_PULL | {"WANTED": "true"}, "", ""),
        (ON_A_PULL | {"COMMAND": "verify"}, "# install_env: [TOKEN]", "loopbot-verify-"),
        (ON_MAIN, "install_env: [TOKEN]", ""),
        (ON_MAIN | {"WANTED": "True"}, "install_env: [TOKEN]", "loopbot-run-"),
        (ON_MAIN | ELSEWHERE, "", ""),
        (ON_MAIN | ELSEWHERE | {"WANTED": "true"}, "", "loopbot-run-"),
        (ON_MAIN | {"WANTED": "false"}, "", ""),
        (ON_MAIN | {"LOOPBOT_CACHE": "/the/runners/own"}, "", ""),
    ],
)
def test_the_cache_is_kept_only_where_a_pull_request_cannot_spoil_it(source, tmp_path, env, settings, prefix):
    (tmp_path / ".loop").mkdir()
    (tmp_path / ".loop/config.yml").write_text(settings)
    (tmp_path / "output").touch()
    job = {
        "WANTED": "auto",
        "COMMAND": "run",
        "DEFAULT_BRANCH": "main",
        "GITHUB_SERVER_URL": "https://github.com",
    }
    job |= {"GITHUB_WORKFLOW": "loopbot", "GITHUB_JOB": "loopbot", "MATRIX": "null"}
    job |= {"RUNNER_TEMP": str(tmp_path), "GITHUB_OUTPUT": str(tmp_path / "output")}
    succeed("bash", source / "action/cache.sh", "choose", cwd=tmp_path, env=os.environ | job | env)

    outputs = dict(line.split("=", 1) for line in (tmp_path / "output").read_text().splitlines())
    assert outputs.get("prefix", "")[:-17] == prefix
