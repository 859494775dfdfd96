"""The shipped GitLab template, run by gitlab-ci-local."""

import base64
import re
import stat

import pytest
import yaml

from loopbot.git.checkout import Checkout
from loopbot.onboard.ci import GITLAB_CI, GITLAB_JOB, gitlab_include
from loopbot.onboard.wakeups import examine_wakeups
from tests.ci.runners import TEMPLATES, gitlab_pipeline, succeed
from tests.rig.fake_server import FakeServer

FIRST_STEP = "- loopbot_venv="
NOSY = '- echo "the installer sees [$(printenv LOOPBOT_SIGNING_KEY)]"'


@pytest.fixture
def project(open_world, wheel):
    include = {"include": [{"local": ".gitlab/loopbot.yml", "inputs": {"package": str(wheel)}}]}
    files = {
        ".gitlab/loopbot.yml": (TEMPLATES / "gitlab.yml")
        .read_text()
        .replace(FIRST_STEP, f"{NOSY}\n    {FIRST_STEP}"),
        ".gitlab-ci.yml": yaml.safe_dump(include),
    }
    return open_world("gitlab", default_branch="trunk").start(files=files)


@pytest.mark.long
def test_a_trigger_after_go_brings_the_merge_request(project, offline, signing_key):
    issue = project.site.open_issue("reader", "Add alpha")
    project.site.label("operator", issue)
    project.run()
    project.site.say("operator", issue, "/loop go")
    with_tokens = [project.checkout / ".git/config", project.checkout.with_suffix(".tmp")]
    with_tokens[1].mkdir()
    for path in with_tokens:
        path.chmod(0o777)  # as open as a Docker runner leaves them

    masked = base64.b64encode(signing_key.encode()).decode()

    job = gitlab_pipeline(project, offline, {"CI_PIPELINE_SOURCE": "trigger", "LOOPBOT_SIGNING_KEY": masked})

    assert job.code == 0, job.log
    (opened,) = project.site.pulls()
    assert (opened.title, opened.base) == ("feat: add alpha", "trunk")
    project.fetch()
    assert "SSH SIGNATURE" in project.git("cat-file", "commit", "origin/loopbot-ledger")
    assert "the installer sees []" in job.log
    assert list(project.checkout.glob(".gitlab-ci-local/artifacts/loopbot/.loopbot-trace/*/builder.jsonl"))
    assert not any(path.stat().st_mode & (stat.S_IROTH | stat.S_IWOTH) for path in with_tokens)


@pytest.mark.long
@pytest.mark.parametrize(
    ("is_own_server", "login", "installs"),
    [(True, "", True), (False, "", False), (False, "deploy:${DEPLOY_TOKEN}@", True)],
)
def test_a_private_copy_gets_the_jobs_token_only_on_the_jobs_own_server(
    open_world, source, offline, tmp_path_factory, is_own_server, login, installs
):
    tokens = {"CI_JOB_TOKEN": "dummy-job-token", "DEPLOY_TOKEN": "dummy-deploy-token"}
    known = dict.fromkeys(tokens.values(), "reader")
    with FakeServer(tmp_path_factory.mktemp("copy"), "/tools/loopbot.git", known) as copy:
        succeed("git", "push", copy.repository.path, "HEAD:refs/heads/main", cwd=source)
        package = f"git+{copy.url.replace('://', f'://{login}')}/tools/loopbot.git@main"
        files = {GITLAB_JOB: (TEMPLATES / "gitlab.yml").read_text(), GITLAB_CI: gitlab_include(package)}
        variables = tokens | ({"CI_SERVER_URL": copy.url} if is_own_server else {})
        project = open_world("gitlab").start(files=files)
        job = gitlab_pipeline(project, offline, variables | {"CI_PIPELINE_SOURCE": "schedule"})

    assert (job.code == 0, "> idle" in job.log) == (installs, installs), job.log
    assert any("job token allowlist" in line for line in job.complaints) != installs
    assert not any(token in job.log for token in tokens.values())


@pytest.mark.long
def test_a_missing_token_is_one_line(project, offline):
    job = gitlab_pipeline(project, offline, {"CI_PIPELINE_SOURCE": "schedule", "LOOPBOT_TOKEN": ""})

    assert job.code != 0
    (complaint,) = set(job.complaints)  # the runner repeats a failed job's last lines
    assert "Set LOOPBOT_TOKEN to" in complaint


@pytest.mark.parametrize(
    ("cause", "branch", "starts"),
    [
        *((cause, "trunk", True) for cause in ("schedule", "api", "web")),
        ("push", "trunk", False),
        ("trigger", "loopbot/issue-1", False),
    ],
)
def test_the_job_starts_only_when_woken_on_the_default_branch(project, offline, cause, branch, starts):
    job = gitlab_pipeline(
        project, offline, {"CI_PIPELINE_SOURCE": cause, "CI_COMMIT_BRANCH": branch}, "--list-csv"
    )

    assert job.code == 0, job.log
    assert ("\nloopbot;" in job.log) == starts


@pytest.mark.parametrize(("cause", "runs"), [("schedule", "loopbot"), ("push", "deploy")])
def test_the_documented_include_leaves_loopbot_alone(open_world, offline, cause, runs):
    examples = re.findall(r"(?s)```yaml\n(.*?)```", (TEMPLATES.parent / "docs/gitlab.md").read_text())
    files = {
        ".gitlab/loopbot.yml": (TEMPLATES / "gitlab.yml").read_text(),
        ".gitlab/jobs.yml": "deploy: {script: ./deploy}",
        ".gitlab-ci.yml": next(example for example in examples if "jobs.yml" in example),
    }
    project = open_world("gitlab").start(files=files)

    job = gitlab_pipeline(project, offline, {"CI_PIPELINE_SOURCE": cause}, "--list-csv")

    assert job.code == 0, job.log
    assert re.findall(r"(?m)^(loopbot|deploy);", job.log) == [runs]
    assert [found.state for found in examine_wakeups(Checkout(project.checkout))] == ["ok"]


OWN_BRANCH = {"CI_PIPELINE_SOURCE": "push", "CI_COMMIT_BRANCH": "loopbot/issue-1"}
OWN_REQUEST = {
    "CI_PIPELINE_SOURCE": "merge_request_event",
    "CI_COMMIT_BRANCH": "",
    "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME": "loopbot/issue-1",
    "CI_MERGE_REQUEST_SOURCE_PROJECT_ID": "1",
    "CI_MERGE_REQUEST_PROJECT_ID": "1",
}


@pytest.mark.long
@pytest.mark.parametrize(
    ("wake", "variables", "jobs"),
    [
        (True, OWN_BRANCH, ["loopbot: [wake]"]),
        (True, OWN_REQUEST, ["loopbot: [wake]"]),
        (True, OWN_REQUEST | {"CI_MERGE_REQUEST_SOURCE_PROJECT_ID": "2"}, []),
        (True, {"CI_PIPELINE_SOURCE": "pipeline"}, ["loopbot"]),  # and no second waking
        (False, OWN_BRANCH, []),
        (False, {"CI_PIPELINE_SOURCE": "pipeline"}, []),
    ],
)
def test_with_wake_its_own_branchs_pipeline_ends_by_waking_it(open_world, offline, wake, variables, jobs):
    include = gitlab_include("loopbot") + ("      wake: true\n" if wake else "")
    files = {GITLAB_JOB: (TEMPLATES / "gitlab.yml").read_text(), GITLAB_CI: include}
    job = gitlab_pipeline(open_world("gitlab").start(files=files), offline, variables, "--list-csv")

    assert job.code == 0, job.log
    assert re.findall(r"(?m)^(loopbot[^;\n]*);", job.log) == jobs
