import json

import pytest

from tests.rig import needs
from tests.rig.projects import PYTEST, Repo


@pytest.fixture
def start(tmp_path):
    def starter(*edits, project=PYTEST, **settings):
        needs.sandbox()
        for program in project.programs:
            needs.program(program)
        repo = Repo(tmp_path / "project").start(project, *edits, **settings)
        repo.git("switch", "-q", "main")
        return repo

    return starter


@pytest.fixture
def troubles():
    """What `doctor` has against the gates, by the check's name."""

    def run(repo, **env):
        done = repo.loopbot("doctor", "--json", **env)
        checks = json.loads(done.stdout)["checks"]
        assert done.returncode == any(check["state"] == "failed" for check in checks)
        aside = ("key", "backlog", "committed", "sandbox")
        return {each["name"]: each for each in checks if each["state"] != "ok" and each["name"] not in aside}

    return run
