"""loopbot's own Python in CI, which must be one that its pinned dependencies have wheels for."""

import os
import re
import sys
from pathlib import Path

import pytest
import yaml

from tests.ci.runners import ROOT, TEMPLATES, start, succeed
from tests.rig import needs

(ACCEPTED,) = re.findall(r"cpython-31\[(\d)-(\d)\]\S+", (ROOT / "action/install.sh").read_text())
VERSIONS = [f"3.1{digit}" for digit in range(int(ACCEPTED[0]), int(ACCEPTED[1]) + 1)]
TOO_NEW = f"3.1{int(ACCEPTED[1]) + 1}"


def by_the_action(source, env, folder):
    needs.program("uv")
    job = {"RUNNER_TEMP": str(folder), "GITHUB_OUTPUT": os.devnull, "GITHUB_ACTION_PATH": str(source)}
    succeed("bash", source / "action/install.sh", env=env | job | {"CLOUD": "true"})
    return next(folder.glob("loopbot-*/venv/bin/python"))


def gitlabs_choice():
    _, jobs = yaml.safe_load_all((TEMPLATES / "gitlab.yml").read_text())
    return next(step for step in jobs["loopbot"]["before_script"] if "SOABI" in step)


def by_gitlabs_job(source, env, folder):
    succeed("bash", "-ec", gitlabs_choice(), env=env | {"loopbot_venv": str(folder / "venv")})
    return folder / "venv/bin/python"


def version_of(python, imports="sys"):
    return succeed(
        python, "-I", "-c", f"import sys, {imports}; print('%d.%d' % sys.version_info[:2])"
    ).strip()


def test_gitlabs_job_accepts_the_same_pythons_and_ci_looks_for_their_wheels():
    assert f"accepted=({' '.join(VERSIONS)})" in (ROOT / ".ci/run").read_text()
    assert f"cpython-31[{'-'.join(ACCEPTED)}]-*-gnu)" in gitlabs_choice()


@pytest.mark.parametrize("install", [by_the_action, by_gitlabs_job])
@pytest.mark.parametrize(
    "abi", ["cpython-315-x86_64-linux-gnu", "cpython-314t-x86_64-linux-gnu", "pypy311-pp73"]
)
def test_a_projects_python_that_has_no_wheels_is_passed_over(source, offline, tmp_path, install, abi):
    (tmp_path / "python3").write_text(f"#!/bin/sh\necho {abi}\n")
    (tmp_path / "python3").chmod(0o755)
    (tmp_path / "theirs.txt").write_text("click==7.0\n")
    for_the_project = {
        "UV_PYTHON": TOO_NEW,
        "UV_MANAGED_PYTHON": "1",
        "UV_CONSTRAINT": str(tmp_path / "theirs.txt"),
    }
    path = f"{tmp_path}:{Path(sys.executable).parent}:{offline['PATH']}"
    assert version_of(install(source, offline | for_the_project | {"PATH": path}, tmp_path)) in VERSIONS


def test_an_image_with_no_such_python_is_one_line(tmp_path):
    job = start(
        needs.program("bash"),
        "-ec",
        gitlabs_choice(),
        env={"PATH": str(tmp_path), "loopbot_venv": str(tmp_path)},
    )
    (line,) = job.log.splitlines()
    assert job.code == 2 and f"no Python from {VERSIONS[0]} to {VERSIONS[-1]}" in line


@pytest.mark.long
@pytest.mark.parametrize("version", [*VERSIONS, TOO_NEW])
def test_the_action_installs_whichever_real_python_the_project_has(source, offline, tmp_path, version):
    programs = needs.python(version)
    python = by_the_action(source, offline | {"PATH": f"{programs}:{offline['PATH']}"}, tmp_path)
    used = version_of(python, "ast_grep_py, anthropic, github, gitlab, loopbot.loop.iteration")
    assert used in VERSIONS and version in (used, TOO_NEW)
