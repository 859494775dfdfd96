"""Runs the shipped CI files with act and gitlab-ci-local, on this machine and against the fakes."""

import json
import re
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import yaml

from tests.rig import needs
from tests.rig.model import KEY

ROOT = Path(__file__).resolve().parents[2]
TEMPLATES = ROOT / "ci-templates"


@dataclass
class Job:
    code: int
    log: str

    @property
    def complaints(self):
        assert "Traceback" not in self.log, self.log
        return re.findall(r"(?m)[|>] (loopbot: .*?)\s*$", self.log)


def start(*argv, **options):
    merged = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run([str(each) for each in argv], text=True, timeout=300, **merged, **options)
    return Job(done.returncode, done.stdout)


def succeed(*argv, **options):
    job = start(*argv, **options)
    assert job.code == 0, job.log
    return job.log


def npm_package(name):
    return needs.npm_package(name) or needs.missing(f"needs {name} under LOOPBOT_TEST_NPM")


@cache
def _examples():
    index = npm_package("@octokit/webhooks-examples") / "api.github.com/index.json"
    return {event["name"]: event["examples"] for event in json.loads(index.read_bytes())}


def payload(event, action=None, changes=None):
    """A payload that GitHub recorded, moved to the fake's repository. `changes` has dotted keys."""
    recorded = next((each for each in _examples().get(event, []) if each.get("action") == action), {})
    body = json.loads(json.dumps(recorded))
    for path, value in ({"repository.default_branch": "main"} | (changes or {})).items():
        *parents, key = path.split(".")
        place = body
        for parent in parents:
            place = place.setdefault(parent, {})
        place[key] = value
    return body


def _flags(flag, values):
    return [part for name, value in values.items() for part in (flag, f"{name}={value}")]


class Actions:
    """act, with stand-ins for the actions that it would download. The checkout's makes a real one."""

    def __init__(self, world, source, env):
        self.world, self.folder = world, world.folder / "act"
        self.folder.mkdir()
        self.env = env | {"ACT_DISABLE_VERSION_CHECK": "1", "HOME": str(self.folder)}
        self.env |= {f"XDG_{kind}_HOME": str(self.folder) for kind in ("CACHE", "CONFIG", "STATE")}
        self.secrets = {"GITHUB_TOKEN": world.site.env["LOOPBOT_TOKEN"], "ANTHROPIC_API_KEY": KEY}
        api_url = world.site.env["LOOPBOT_API_URL"]
        self.variables = {
            "ANTHROPIC_BASE_URL": world.model.env["ANTHROPIC_BASE_URL"],
            "GITHUB_API_URL": api_url,
            "GITHUB_SERVER_URL": "https://github.com",  # a name only: loopbot goes where the API says
            "GITHUB_REPOSITORY": world.site.env["LOOPBOT_REPO"],
            "GITHUB_WORKFLOW_REF": "operator/demo/.github/workflows/loopbot.yml@refs/heads/main",
        }
        self.artifacts = self.folder / "artifacts"
        self._actions = {"OWNER/loopbot@COMMIT": source}
        self._stand_in("astral-sh/setup-uv", "exit 1")  # uv is on PATH, so it must not be asked for
        self._stand_in("actions/upload-artifact", f"cp -r '${{{{ inputs.path }}}}' {self.artifacts}")
        self.caches = self.folder / "caches"
        self.caches.mkdir()
        entry = f"'{self.caches}/${{{{ inputs.key }}}}'"
        self._stand_in("actions/cache/save", f"cp -a '${{{{ inputs.path }}}}' {entry}")
        self._stand_in(
            "actions/cache/restore",
            f"newest=$(ls -dtc {entry}* 2> /dev/null | head -1) || exit 0\n"
            "cp -aT $newest '${{ inputs.path }}'\n"
            'echo "key=${newest##*/}" >> "$GITHUB_OUTPUT"',
            outputs={"cache-matched-key": {"value": "${{ steps.only.outputs.key }}"}},
        )
        self._stand_in(
            "actions/checkout",
            f"git init -q && git fetch -q --depth=1 {world.site.clone_url} '${{{{ inputs.ref }}}}' && "
            f"git checkout -q FETCH_HEAD && git remote add origin {re.sub('//.*@', '//', world.site.clone_url)}",
        )
        needs.program("uv")

    def _stand_in(self, name, script, **more):
        folder = self.folder / name
        folder.mkdir(parents=True)
        steps = [{"id": "only", "shell": "bash", "run": script}]
        action = {
            "name": name,
            "inputs": {"ref": {}, "path": {}, "key": {}},
            "runs": {"using": "composite", "steps": steps},
            **more,
        }
        (folder / "action.yml").write_text(yaml.safe_dump(action))
        shipped = "".join(path.read_text() for path in (ROOT / "action.yml", *TEMPLATES.iterdir()))
        repository = "/".join(name.split("/")[:2])
        pins = re.findall(rf"{name}(@\w+)", shipped)
        self._actions |= {repository + pin: self.folder / repository for pin in pins}

    def saved(self, entry):
        return list(self.caches.glob(f"*-{entry}-*"))

    def run(self, workflow, event, body, *options):
        (self.folder / "workflow.yml").write_text(workflow)
        (self.folder / "event.json").write_text(json.dumps(body))
        return start(
            *(
                needs.program("act"),
                event,
                "-W",
                self.folder / "workflow.yml",
                "-e",
                self.folder / "event.json",
            ),
            *("-P", "ubuntu-latest=-self-hosted", "--action-offline-mode", "--no-cache-server"),
            *("--no-skip-checkout", "--container-daemon-socket", "-", *options),
            *_flags("--local-repository", self._actions),
            *_flags("--secret", self.secrets),
            *_flags("--env", self.variables),
            cwd=self.world.clone,
            env=self.env,
        )


def gitlab_pipeline(world, env, variables, *options):
    program = npm_package("gitlab-ci-local") / "dist/index.js"
    needs.program("rsync")
    site = world.site.env
    given = {
        **world.model.env,
        "LOOPBOT_TOKEN": site["LOOPBOT_TOKEN"],
        "GITLAB_CI": "true",
        "CI_SERVER_URL": site["LOOPBOT_API_URL"].removesuffix("/api/v4"),
        "CI_API_V4_URL": site["LOOPBOT_API_URL"],
        "CI_PROJECT_PATH": site["LOOPBOT_REPO"],
        "CI_PROJECT_DIR": world.checkout,  # or it would be the image's /builds
        "CI_DEFAULT_BRANCH": world.default_branch,
        "CI_COMMIT_BRANCH": world.default_branch,
    }
    return start(
        *(needs.program("node"), program, "--force-shell-executor", "--no-color", *options),
        *_flags("--variable", given | variables),
        cwd=world.checkout,
        env=env | {"HOME": str(world.folder), "TMPDIR": str(world.folder)},
    )
