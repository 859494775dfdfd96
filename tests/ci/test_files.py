"""The CI files under their linters and schemas, and the files that must stay in step."""

import re
import tomllib

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from loopbot.backlog.read import parse
from loopbot.core.settings.parse import parse_settings
from tests.ci.runners import ROOT, TEMPLATES, succeed
from tests.rig import needs

ACTION = ROOT / "action.yml"
OWN = ROOT / ".github/workflows"
# For each commit of setup-uv, the newest uv whose checksums it holds for every Linux architecture and C library.
# They are in its src/download/checksum/known-checksums.*, and it installs any other version unverified.
VERIFIED_UV = {"20cfd1bf945f4377ade1205e4dbc17946fc9a30d": "0.12.4"}


@pytest.fixture
def workflows(tmp_path):
    """Our own, and the templates with their placeholder filled in."""
    for path in [*TEMPLATES.glob("github*.yml"), TEMPLATES / "gitea.yml"]:
        (tmp_path / path.name).write_text(path.read_text().replace("@COMMIT", "@" + "a" * 40))
    return [*tmp_path.iterdir(), *OWN.iterdir()]


def test_actionlint_and_shellcheck_find_nothing(workflows):
    succeed(needs.program("shellcheck"), *ROOT.glob("action/*.sh"))
    succeed(needs.program("actionlint"), *workflows, cwd=ROOT)


def test_zizmor_finds_nothing(workflows):
    succeed(needs.program("zizmor"), "--offline", "--strict-collection", ACTION, *workflows)


def test_the_schemas_accept_them(workflows, tmp_path):
    job = (TEMPLATES / "gitlab.yml").read_text().split("\n---\n")[1]
    (tmp_path / "job.yml").write_text(job)
    files = {"github-workflows": workflows, "github-actions": [ACTION], "gitlab-ci": [tmp_path / "job.yml"]}
    for schema, paths in files.items():
        succeed(needs.program("check-jsonschema"), "--builtin-schema", f"vendor.{schema}", *paths)


def test_no_expression_reaches_a_shell():
    steps = yaml.safe_load(ACTION.read_text())["runs"]["steps"]
    scripts = [step["run"] for step in steps if "run" in step]
    assert scripts and not [script for script in scripts if "${{" in script]


@pytest.mark.parametrize(
    ("template", "copy"),
    [
        ("github.yml", OWN / "loopbot.yml"),
        ("github-verify.yml", OWN / "loopbot-verify.yml"),
        ("github.yml", TEMPLATES / "github-matrix.yml"),
    ],
)
def test_copies_keep_the_templates_triggers_and_rights(template, copy):
    def essentials(path):
        workflow = yaml.safe_load(path.read_text())
        ((name, job),) = workflow["jobs"].items()
        triggers = workflow[True]  # how YAML 1.1 reads `on`
        inputs = job["steps"][-1]["with"]
        return triggers, name, job.get("if"), job["permissions"], job["steps"][0], inputs

    assert essentials(copy) == essentials(TEMPLATES / template)


@pytest.mark.parametrize("name", ["github", "github-matrix", "gitea"])
def test_the_signing_key_goes_to_loopbots_step_alone(name):
    text = (TEMPLATES / f"{name}.yml").read_text()
    (step,) = [
        step for step in yaml.safe_load(text)["jobs"]["loopbot"]["steps"] if "loopbot@" in step["uses"]
    ]
    assert step["with"]["signing-key"] == "${{ secrets.LOOPBOT_SIGNING_KEY }}"
    assert text.count("LOOPBOT_SIGNING_KEY") == 1


def test_setup_uv_has_checksums_for_the_uv_that_it_is_asked_for():
    jobs = [job for path in OWN.iterdir() for job in yaml.safe_load(path.read_text())["jobs"].values()]
    steps = [step for job in (yaml.safe_load(ACTION.read_text())["runs"], *jobs) for step in job["steps"]]
    asked = {
        (step["uses"].partition("@")[2], step.get("with", {}).get("version"))
        for step in steps
        if step.get("uses", "").startswith("astral-sh/setup-uv@")
    }
    assert asked == set(VERIFIED_UV.items())


def test_the_pins_satisfy_pyproject():
    pins = dict(re.findall(r"(?m)^([\w.-]+)==(\S+)", (ROOT / "requirements.txt").read_text()))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert project["dependencies"]
    for wanted in map(Requirement, project["dependencies"]):
        assert pins[canonicalize_name(wanted.name)] in wanted.specifier


def test_the_github_page_lists_every_input_and_output():
    action, page = yaml.safe_load(ACTION.read_text()), (ROOT / "docs/github.md").read_text()
    assert action["inputs"] and action["outputs"]
    assert [name for name in action["inputs"] | action["outputs"] if f"`{name}`" not in page] == []


def test_our_own_settings_and_backlog_are_valid():
    path = parse_settings((ROOT / ".loop/config.yml").read_bytes()).backlog_path
    backlog = parse((ROOT / path).read_bytes(), path)
    assert backlog.tasks and not backlog.problems()
