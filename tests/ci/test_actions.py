"""The shipped workflows and action.yml, run by act."""

from functools import partial

import pytest
import yaml

from tests.ci.runners import TEMPLATES, Actions, payload
from tests.rig import needs
from tests.rig.github.state import REPO

WORKFLOW = (TEMPLATES / "github.yml").read_text()
OWN = "Done.\n\n<!-- loopbot:1:issue-1.1 -->"


@pytest.fixture
def actions(open_world, source, offline):
    return Actions(open_world("github", actions_token=True), source, offline)


def comment(text, **issue):
    plain = {"labels": [], "assignees": [], "body": "It is slow."}
    changes = {f"issue.{key}": value for key, value in (plain | issue).items()}
    return "issue_comment", "created", {"comment.body": text, **changes}


def pull(event, action, branch, repo=REPO):
    return event, action, {"pull_request.head.ref": branch, "pull_request.head.repo.full_name": repo}


@pytest.mark.long
def test_a_schedule_ships_the_top_task_and_asks_for_the_next_job(actions, signing_key):
    needs.sandbox()
    world = actions.world.start("alpha", "beta", sandbox={"mode": "bubblewrap"})
    actions.secrets["LOOPBOT_SIGNING_KEY"] = signing_key
    names = ("outcome", "tier", "item", "pull-request", "cost")
    outputs = " ".join(f"${{{{ steps.bot.outputs.{name} }}}}" for name in names)
    workflow = f"{WORKFLOW}        id: bot\n      - run: echo told {outputs}\n"
    job = actions.run(workflow, "schedule", payload("schedule"))

    assert job.code == 0, job.log
    (opened,) = world.site.pulls()
    (receipt,) = world.events("receipt")
    assert opened.body.startswith("**V2-verified**")
    assert f"| told shipped V2 {receipt['item']} {receipt['pull_request']} {receipt['usd']:.4f}" in job.log
    assert "Summary" in job.log
    world.fetch()
    assert "SSH SIGNATURE" in world.git("cat-file", "commit", receipt["commit"])
    assert (actions.artifacts / receipt["run"] / "builder.jsonl").exists()
    assert world.site.server.dispatches == [("loopbot.yml", "main")]


@pytest.mark.long
def test_a_label_brings_a_plan_and_go_brings_the_pull_request(actions):
    world = actions.world.start()
    issue = world.site.open_issue("reader", "Add alpha")
    world.site.label("operator", issue)
    job = actions.run(WORKFLOW, "issues", payload("issues", "labeled", {"label.name": "loop"}))

    assert job.code == 0, job.log
    assert "rev-1" in world.bot_said(issue)[-1]
    assert not world.site.pulls()

    text = f"/loop go\n\n'\"; touch {world.folder}/ran # $(touch {world.folder}/ran)"
    world.site.say("operator", issue, "/loop go")
    job = actions.run(WORKFLOW, "issue_comment", payload(*comment(text)))

    assert job.code == 0, job.log
    assert [opened.title for opened in world.site.pulls()] == ["feat: add alpha"]
    assert not (world.folder / "ran").exists()


@pytest.mark.parametrize(
    ("secrets", "remedy"),
    [({"ANTHROPIC_API_KEY": ""}, "add it as a secret"), ({"LOOPBOT_TOKEN": "dummy-revoked"}, "token")],
)
@pytest.mark.long
def test_a_missing_or_wrong_secret_is_one_line(actions, secrets, remedy):
    world = actions.world.start("alpha")
    actions.secrets |= secrets
    job = actions.run(WORKFLOW, "schedule", payload("schedule"))

    assert job.code != 0
    (complaint,) = job.complaints
    assert remedy in complaint
    assert not world.model.requests


def test_an_event_that_means_nothing_is_green_and_needs_no_key(actions):
    world = actions.world.start()
    actions.secrets["ANTHROPIC_API_KEY"] = ""
    job = actions.run(WORKFLOW, "issue_comment", payload(*comment("See src/loop.py")))

    assert (job.code, job.complaints) == (0, []), job.log
    assert "| idle" in job.log
    assert set(world.heads()) == {"main"}
    assert not actions.artifacts.exists()


@pytest.mark.parametrize(("content", "passes"), [("ok\nmore\n", True), ("no\n", False)])
@pytest.mark.long
def test_verify_proves_a_pull_request_from_a_shallow_checkout(actions, content, passes):
    world = actions.world.start()
    files = {"src/old.txt": content, "click.py": "raise SystemExit('the checkout was imported')"}
    changes = {"pull_request.head.sha": world.push(files, "topic"), "pull_request.base.ref": "main"}
    del actions.secrets["ANTHROPIC_API_KEY"]
    workflow = (TEMPLATES / "github-verify.yml").read_text()
    job = actions.run(workflow, "pull_request", payload("pull_request", "opened", changes))

    assert (job.code == 0, job.complaints) == (passes, []), job.log
    assert ("V0-verified, V1 pending" if passes else "FAILED tests/test_old.sh") in job.log


@pytest.mark.long
def test_the_pull_request_that_adds_loopbot_is_green_and_claims_nothing(actions):
    world = actions.world.start()
    settings = world.read(".loop/config.yml")
    world.push({".loop/config.yml": None})
    changes = {"pull_request.head.sha": world.push({".loop/config.yml": settings}, "topic")}
    body = payload("pull_request", "opened", changes | {"pull_request.base.ref": "main"})
    job = actions.run((TEMPLATES / "github-verify.yml").read_text(), "pull_request", body)

    assert job.code == 0 and "Nothing was proved" in job.log and "-verified" not in job.log, job.log


@pytest.mark.long
def test_a_push_to_main_saves_pull_requests_the_bases_run(actions):
    world = actions.world.start()
    workflow = (TEMPLATES / "github-verify.yml").read_text()
    pushed = actions.run(
        workflow, "push", payload("push", None, {"ref": "refs/heads/main", "deleted": False})
    )
    assert pushed.code == 0 and "The cache holds" in pushed.log, pushed.log
    saved = set(actions.caches.iterdir())

    changes = {"pull_request.head.sha": world.push({"src/old.txt": "ok\nmore\n"}, "topic")}
    body = payload("pull_request", "opened", changes | {"pull_request.base.ref": "main"})
    job = actions.run(workflow, "pull_request", body)

    assert job.code == 0 and "(base): passed, known" in job.log, job.log
    assert set(actions.caches.iterdir()) == saved  # the pull request had nothing to add


@pytest.mark.long
def test_two_commits_with_one_install_upload_it_once(actions):
    needs.sandbox()
    world = actions.world.start(
        files={".gitignore": "deps/\n", "deps.lock": "1\n"},
        install=["mkdir deps && cp deps.lock deps/library"],
        install_from=["deps.lock"],
        sandbox={"mode": "auto"},
    )
    # As on GitHub, and unlike under act, every job has its empty RUNNER_TEMP at one path.
    temp = actions.folder / "temp"
    step = f"- run: rm -rf {temp}; mkdir {temp}; echo RUNNER_TEMP={temp} >> $GITHUB_ENV"
    workflow = (
        (TEMPLATES / "github-verify.yml").read_text().replace("- uses: OWNER", f"{step}\n      - uses: OWNER")
    )

    def warm(files):
        changes = {"ref": "refs/heads/main", "deleted": False, "after": world.push(files)}
        job = actions.run(workflow, "push", payload("push", None, changes))
        assert job.code == 0, job.log
        return len(actions.saved("install")), len(actions.saved("results")), "install: mkdir" in job.log

    assert warm({"src/old.txt": "ok\none\n"}) == (1, 1, True)
    assert warm({"src/old.txt": "ok\ntwo\n"}) == (1, 2, False)
    assert warm({"deps.lock": "2\n"}) == (2, 3, True)


@pytest.mark.parametrize(
    ("content", "is_shallow", "passes"),
    [("ok\nmore\n", False, True), ("no\n", False, False), ("ok\nmore\n", True, True)],
)
@pytest.mark.long
def test_verify_in_a_merge_queue_proves_what_an_entry_adds_to_the_one_ahead(
    actions, content, is_shallow, passes
):
    world = actions.world.start()
    branch = "gh-readonly-queue/main/pr-2"
    ahead = world.push({"tests/test_old.sh": None, "tests/test_new.sh": "grep -q ok src/old.txt\n"}, branch)
    head = world.push({"src/old.txt": content}, branch)
    changes = {"merge_group.head_sha": head, "merge_group.base_sha": ahead}
    workflow = (TEMPLATES / "github-verify.yml").read_text()
    if not is_shallow:  # the stand-in's depth is fixed
        checkout = actions.folder / "actions/checkout/action.yml"
        depth = "${{inputs.fetch-depth!=0&&env.SHALLOW||env.NOTHING}}"
        stand_in = (
            checkout.read_text()
            .replace("--depth=1", depth)
            .replace("inputs:\n", "inputs:\n  fetch-depth: {}\n")
        )
        checkout.write_text(stand_in)
        actions.variables["SHALLOW"] = "--depth=1"
    job = actions.run(workflow, "merge_group", payload("merge_group", "checks_requested", changes))

    assert (job.code == 0, job.complaints) == (passes, []), job.log
    assert f" at {head[:7]} " in job.log
    assert ("tests/test_old.sh" in job.log) == is_shallow  # which the entry ahead deleted


@pytest.mark.long
def test_the_gitea_workflow_ships_to_gitea(open_world, source, offline):
    world = open_world("gitea").start("alpha")
    actions = Actions(world, source, offline)
    actions.secrets |= {"GITHUB_TOKEN": "dummy-job-token", "LOOPBOT_TOKEN": world.site.env["LOOPBOT_TOKEN"]}
    server = world.site.env["LOOPBOT_API_URL"].removesuffix("/api/v1")
    actions.variables |= {"GITEA_ACTIONS": "true", "GITHUB_SERVER_URL": server}
    job = actions.run((TEMPLATES / "gitea.yml").read_text(), "schedule", payload("schedule"))

    assert job.code == 0, job.log
    assert [opened.title for opened in world.site.pulls()] == ["feat: add alpha"]
    assert len(list(actions.artifacts.iterdir())) == 1
    assert not list(actions.caches.iterdir())


WAKING = {
    "dispatch": ("workflow_dispatch", None, {}),
    "command": comment("Looks right.\n/LOOP go"),
    "feedback on a labelled issue": comment("Keep the accents.", labels=[{"name": "loop"}]),
    "feedback on an assigned issue": comment("Keep the accents.", assignees=[{"login": "bot"}]),
    "feedback on its pull request": comment("Rename this.", body=OWN),
    "a reply that quotes it": comment(f"> {OWN}\n\n/loop go"),
    "assignment": ("issues", "assigned", {"assignee.login": "bot", "issue.assignees": [{"login": "bot"}]}),
    "its pull request closed": pull("pull_request", "closed", "loopbot/issue-1"),
}
UNRELATED = {
    "chatter": comment("Me too.", assignees=None),
    "its own comment": comment(f"Answer with /loop go. {OWN}", labels=[{"name": "loop"}], body=OWN),
    "another label": ("issues", "labeled", {"label.name": "bug"}),
    "another assignee": ("issues", "assigned", {}),
    "another pull request": pull("pull_request", "closed", "topic"),
    "a fork's look-alike": pull("pull_request", "closed", "loopbot/issue-1", "stranger/demo"),
}
BY_FORGE = {
    "github.yml": pull("pull_request_review", "submitted", "loopbot/issue-1"),
    "gitea.yml": (
        "issues",
        "labeled",
        {"action": "label_updated", "label": None, "issue.labels": [{"name": "loop"}]},
    ),
}


def starts_a_job(actions, template, event, action, changes, login="bot"):
    head = (TEMPLATES / template).read_text().partition("    steps:\n")[0]
    workflow = head + "    steps:\n      - run: echo awake\n"
    job = actions.run(workflow, event, payload(event, action, changes), f"--var=LOOPBOT_LOGIN={login}")
    assert job.code == 0, job.log
    return "| awake" in job.log


@pytest.mark.parametrize("template", BY_FORGE)
def test_only_events_that_concern_loopbot_start_a_job(actions, template):
    actions.world.start()
    wakes = partial(starts_a_job, actions, template)
    assert {name for name, case in (WAKING | UNRELATED).items() if wakes(*case)} == set(WAKING)
    assert wakes(*BY_FORGE[template])
    assert not wakes(*UNRELATED["chatter"], login="")


def finished(branch="loopbot/issue-1", name="CI", repo=REPO, event="pull_request"):
    run = {"event": event, "head_branch": branch, "head_repository": repo and {"full_name": repo}}
    return "workflow_run", "completed", {"workflow.name": name, "workflow_run": run}


def status(*branches, context="ci/other", state="success"):
    return "status", None, {"context": context, "state": state, "branches": [{"name": b} for b in branches]}


# For each forge: what wakes it, and what does not. Gitea 1.25 names no head repository, and no pull request's branch.
CHECKS = {
    "github.yml": (
        {"its checks": finished(), "outside CI": status("topic", "loopbot/issue-1", state="failure")},
        {
            "its own job": finished(name="loopbot"),
            "a fork's look-alike": finished(repo="stranger/demo"),
            "another branch": finished("topic"),
            "its own status": status("loopbot/issue-1", context="loopbot"),
            "a pending status": status("loopbot/issue-1", state="pending"),
            "a status elsewhere": status("not-loopbot/x"),
            "a fork's status": status(),
        },
    ),
    "gitea.yml": (
        {"its checks": finished(repo=None, event="push")},
        {
            "its own job": finished("main", "loopbot", None, "workflow_run"),
            "any pull request's, a fork's too": finished(None, repo=None),
            "another branch": finished("topic", repo=None, event="push"),
        },
    ),
}


@pytest.mark.long
@pytest.mark.parametrize("template", CHECKS)
def test_finished_checks_wake_it_unless_they_are_its_own_or_a_forks(actions, template):
    actions.world.start()
    waking, others = CHECKS[template]
    woken = {name for name, case in (waking | others).items() if starts_a_job(actions, template, *case)}
    assert woken == set(waking)


@pytest.mark.long
def test_several_repositories_share_a_budget_and_one_out_of_reach_stops_no_other(actions):
    world = actions.world.start("alpha")
    actions.secrets["LOOPBOT_TOKEN"] = actions.secrets["GITHUB_TOKEN"]
    actions.variables["GITHUB_REPOSITORY"] = "operator/central"
    checkout = actions.folder / "actions/checkout/action.yml"
    stand_in = yaml.safe_load(checkout.read_text())
    stand_in["inputs"] |= {"repository": {}, "ref": {"default": "main"}}
    stand_in["runs"]["steps"][0]["run"] = stand_in["runs"]["steps"][0]["run"].replace(
        f"{REPO}.git", "${{ inputs.repository }}.git"
    )
    checkout.write_text(yaml.safe_dump(stand_in))
    workflow = (
        (TEMPLATES / "github-repositories.yml")
        .read_text()
        .replace("owner/first", "operator/gone")
        .replace("owner/second", REPO)
        .replace("USD_PER_DAY: 50", "USD_PER_DAY: 7.01")
        .replace("${{ strategy.job-total }}", "2")  # which act lacks
    )
    job = actions.run(workflow, "schedule", payload("schedule"))

    assert job.code != 0 and "operator/gone" in job.log, job.log
    assert [opened.title for opened in world.site.pulls()] == ["feat: add alpha"], job.log
    assert world.events("claimed")[-1]["reserved"] == 3.5  # its share, which is under `usd_per_run`
