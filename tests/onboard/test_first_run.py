"""What stands between `init` and a job that starts."""

import json

import pytest
import yaml

from loopbot.git.checkout import Checkout
from loopbot.onboard import ci, starting
from tests.rig.world import FILES, SETTINGS

COMMIT = "a" * 40
SOUND = FILES | {".loop/config.yml": yaml.safe_dump(SETTINGS)}


def answer(server, path, body, status=200):
    server.fail("GET", f"{path}$", status, times=9, body=json.dumps(body).encode())


def on_the_forge(folder, site, name, source):
    folder.commit(SOUND).init("--forge", name, "--package" if name == "gitlab" else "--action", source)
    connection = site.forge()._connection
    found = starting.examine_on_the_forge(Checkout(folder.checkout), name, connection)
    return {each.name: (each.state, f"{each.detail} {each.remedy}") for each in found}


@pytest.mark.parametrize("has_commits", [True, False])
def test_the_verifying_workflow_names_the_default_branch(folder, has_commits):
    folder.git("branch", "-m", "master")
    if has_commits:
        folder.commit(SOUND).git("switch", "-c", "add-loopbot")
    folder.init("--forge", "github")
    assert yaml.safe_load(folder.read(ci.VERIFY_WORKFLOW))[True]["push"]["branches"] == ["master"]


def test_doctor_finds_a_renamed_default_branch_and_a_short_commit_id(folder, doctor):
    folder.commit(SOUND).init("--forge", "github", "--action", "acme/loopbot@abc1234")
    folder.git("branch", "-m", "master")
    checks = doctor(folder, code=1)
    assert checks["CI file"]["remedy"] == "Give all 40 digits."
    assert "Put master under" in checks["CI cache"]["remedy"]


def test_a_pipeline_without_the_stage_test_is_given_one_of_its_own(folder, doctor):
    stages = "stages: [.pre, build, ship]\n"
    said = folder.commit(SOUND | {ci.GITLAB_CI: stages}).init("--forge", "gitlab", "--package", "a.whl")
    assert 'stage: "build"' in said
    folder.write({ci.GITLAB_CI: stages + ci.gitlab_include("a.whl")})
    assert "`stage: build`" in doctor(folder, code=1)["CI stage"]["remedy"]
    folder.write({ci.GITLAB_CI: stages + ci.gitlab_include("a.whl", "ship")})
    assert "CI stage" not in doctor(folder)


def test_the_change_that_adds_the_settings_passes_only_as_unproved(folder, tmp_path):
    folder.commit(FILES).git("switch", "-c", "add-loopbot")
    summary = tmp_path / "summary"
    ran = folder.commit(SOUND).loopbot("verify", "--json", GITHUB_STEP_SUMMARY=str(summary))
    result = json.loads(ran.out)
    assert (ran.code, result["passed"], result["tier"], result["commands"]) == (0, False, None, [])
    assert result["skipped"].startswith("Nothing was proved") and result["skipped"] in summary.read_text()
    assert [folder.loopbot("verify", option).code for option in ("--strict", "--tier=V1")] == [1, 1]
    ran = folder.commit({".loop/config.yml": "gaets: 1"}).loopbot("verify")
    assert ran.code == 2 and "gaets" in ran.err


@pytest.mark.parametrize(
    ("owner", "private", "here_private", "access", "pushed", "state", "said"),
    [
        ("other", False, False, None, True, "ok", "is public"),
        ("other", False, True, None, False, "failed", "Push that commit"),
        ("operator", None, True, None, True, "warning", "cannot see"),
        ("operator", True, False, "user", True, "failed", "Make the copy public"),
        ("operator", True, True, "none", True, "failed", "grant Access"),
        ("operator", True, True, None, True, "warning", "grant Access"),
        ("operator", True, True, "user", True, "ok", "is shared"),
        ("other", True, True, "organization", True, "failed", "Move the copy to operator"),
    ],
)
def test_whether_github_lets_a_job_fetch_the_action(
    folder, open_site, owner, private, here_private, access, pushed, state, said
):
    site, copy = open_site("github"), f"/repos/{owner}/loopbot"
    site.server.features["private"] = here_private
    shown = dict.fromkeys(("default_branch", "html_url", "full_name", "clone_url"), "")
    shown |= {"id": 9, "archived": False, "has_issues": True, "private": private}
    answer(site.server, copy, shown, 404 if private is None else 200)
    answer(site.server, f"{copy}/contents/action.yml", {}, 200 if pushed else 404)
    answer(
        site.server, f"{copy}/actions/permissions/access", {"access_level": access}, 200 if access else 403
    )
    found = on_the_forge(folder, site, "github", f"{owner}/loopbot@{COMMIT}")["copy of loopbot"]
    assert found[0] == state and said in found[1]


def test_doctor_names_a_policy_that_may_bar_the_action(world, doctor):
    world.start("alpha").loopbot("init", "--forge=github", f"--action=operator/loopbot@{COMMIT}")
    answer(world.site.server, "/actions/permissions", {"enabled": True, "allowed_actions": "local_only"})
    checks = doctor(world, ANTHROPIC_API_KEY="")
    assert "astral-sh/setup-uv" in checks["Actions"]["remedy"]
    assert "cannot see operator/loopbot" in checks["copy of loopbot"]["detail"]


def test_a_jobs_token_cannot_ask_a_team_and_both_doctor_and_the_run_say_so(open_world, doctor):
    world = open_world("github", actions_token=True)
    world.start("alpha", pull_request={"reviewers": ["operator/core"]})
    checks = doctor(world, ANTHROPIC_API_KEY="")
    assert "cannot ask for a review by `operator/core`" in checks["pull request reviewers"]["detail"]
    assert "Asking a team" in checks["CI on pull requests"]["remedy"]
    refusal = {
        "message": "Validation Failed",
        "errors": ["Could not resolve to a node with the global id of 'T'."],
    }
    world.site.server.fail("POST", "/requested_reviewers$", 422, body=refusal)
    assert "The token cannot see teams" in world.loopbot("run").err


@pytest.mark.parametrize(
    ("visibility", "listed", "state", "said"),
    [
        ("public", None, "ok", "is public"),
        (None, None, "warning", "the Reporter role"),
        ("private", None, "warning", "Job token permissions"),
        ("private", "another", "failed", "Job token permissions"),
        ("private", "project", "ok", "may clone"),
        ("private", "group", "ok", "may clone"),
    ],
)
def test_whether_gitlab_lets_a_job_clone_the_package(folder, open_site, visibility, listed, state, said):
    site, copy = open_site("gitlab"), "/projects/tools%2Floopbot"
    server, path = site.server, site.env["LOOPBOT_REPO"]
    urls = {"project": path, "group": f"groups/{path.partition('/')[0]}", "another": path[:-1]}
    shown = {"visibility": visibility} if visibility else {"message": "404 Project Not Found"}
    answer(server, copy, shown, 200 if visibility else 404)
    answer(server, f"{copy}/repository/files/pyproject.toml", {})
    answer(server, f"{copy}/job_token_scope", {"inbound_enabled": True}, 200 if listed else 403)
    answer(
        server,
        "/groups_allowlist" if listed == "group" else "/allowlist",
        [{"web_url": f"{server.url}/{urls.get(listed)}"}],
    )
    answer(server, "allowlist", [])
    answer(server, "/pipeline_schedules", [{"ref": "refs/heads/main", "active": True}])
    found = on_the_forge(folder, site, "gitlab", f"git+{server.url}/tools/loopbot.git@{COMMIT}")
    assert found["copy of loopbot"][0] == state and said in found["copy of loopbot"][1]
    assert "schedule" not in found


def test_gitlab_needs_a_schedule_and_a_protected_branch_for_its_variables(folder, open_site):
    site = open_site("gitlab")
    answer(site.server, "/pipeline_schedules", [{"ref": "main", "active": False}])
    answer(site.server, "/protected_branches", [])
    found = on_the_forge(folder, site, "gitlab", f"git+https://elsewhere.invalid/tools/loopbot@{COMMIT}")
    assert {name: state for name, (state, _) in found.items()} == {
        "schedule": "warning",
        "variables": "warning",
    }


@pytest.mark.parametrize(
    ("source", "state", "said"),
    [
        ("{server}/{repo}@main", "warning", "before Gitea 1.26"),
        ("{server}/{repo}@" + COMMIT, "failed", "Push that commit"),
        ("{server}/nobody/loopbot@main", "warning", "cannot see"),
        ("{repo}@main", "warning", "on github.com"),
    ],
)
def test_whether_gitea_lets_a_job_fetch_the_action(folder, open_world, source, state, said):
    site = open_world("gitea").start(files={"action.yml": "name: loopbot\n"}).site  # as its own copy
    site.api("operator", "PATCH", "", {"private": True})
    source = source.format(
        server=site.env["LOOPBOT_API_URL"].removesuffix("/api/v1"), repo=site.env["LOOPBOT_REPO"]
    )
    found = on_the_forge(folder, site, "gitea", source)["copy of loopbot"]
    assert found[0] == state and said in found[1]
