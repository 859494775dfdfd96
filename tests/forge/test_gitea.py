"""What is particular to Gitea, on the real server; and the shared retry policy, on one that fails."""

import re
import time

import pytest
import requests

from loopbot.core.errors import Forbidden, Refused, ServiceError, UsageError
from loopbot.core.threads import Place, Ref
from loopbot.forge import http
from loopbot.forge.gitea import Gitea
from loopbot.forge.gitea.client import Client
from loopbot.forge.protocol import LOG_TAIL_BYTES, Connection
from tests.forge.test_contract import BRANCH, Clone, needs_of, thread
from tests.rig.fake_server import HANG_UP, FakeServer, route
from tests.rig.gitea import wait_until

PEOPLE = ["operator", "Writer", "reader", "stranger", "nobody"]
WORKFLOW = """\
name: ci
on: [push, workflow_dispatch]
jobs:
  tests: {runs-on: any, steps: [run: "false"]}
  loopbot: {runs-on: other, steps: [run: "true"]}
"""


@pytest.fixture
def site(open_site):
    return open_site("gitea")


@pytest.fixture
def clone(site, tmp_path):
    return Clone(tmp_path / "clone", site)


@pytest.fixture
def pull(site, clone):
    clone.commit(BRANCH, "change.txt")
    return site.open_pull("writer", BRANCH, "Change it")


def next_second():
    """Gitea keeps times in whole seconds."""
    time.sleep(1.02 - time.time() % 1)


def writers(site):
    forge = site.forge()
    return [name for name in PEOPLE if forge.can_write(name)]


def states(forge, *branches):
    return {each.name: each.state for each in forge.diagnose(needs_of(branches))}


@pytest.mark.long
def test_everything_that_an_operator_does_moves_a_threads_time(site, pull):
    forge = site.forge()
    for act in (
        lambda: site.say("operator", pull, "Plain"),
        lambda: site.review("operator", pull, "Overall"),
        lambda: site.review("operator", pull, "Here", "change.txt", 1),
        lambda: site.label("operator", pull),
        lambda: site.assign_bot("operator", pull),
        lambda: site.merge(pull),
    ):
        before = thread(forge, pull).updated
        next_second()
        act()
        assert [each.ref for each in forge.changed(before + 1)] == [pull]


@pytest.fixture
def cost(monkeypatch):
    """How many requests some calls make."""
    sent, send = [], requests.Session.send
    monkeypatch.setattr(requests.Session, "send", lambda *args, **rest: sent.append(1) or send(*args, **rest))

    def cost(*calls):
        sent.clear()
        for call in calls:
            call()
        return len(sent)

    return cost


@pytest.mark.long
def test_find_pull_costs_the_same_however_many_there_are(site, clone, pull, cost, monkeypatch):
    monkeypatch.setattr(Client, "first_page", {"page": "1", "limit": "1"})  # so that a few fill many pages
    site.close("operator", pull)
    names = ["old", *(f"other-{number}" for number in range(7))]
    clone.git("push", clone.url, *(f"HEAD:refs/heads/{name}" for name in names))
    old = site.open_pull("writer", "old", "Old")
    next_second()
    for other in [site.open_pull("writer", name, "Other") for name in names[1:]][:2]:
        site.close("operator", other)
    forge = site.forge()
    forge.default_branch()

    assert cost(lambda: forge.find_pull("no-such-branch")) == 6
    found = [forge.find_pull(branch) for branch in (BRANCH, "old")]
    assert [(each.number, each.state) for each in found] == [(pull.number, "closed"), (old.number, "open")]


def test_a_pull_can_be_reopened_without_its_branch_and_its_head_fetched(site, clone, pull, tmp_path):
    forge, head = site.forge(), clone.git("rev-parse", "HEAD")
    clone.git("push", clone.url, f":{BRANCH}")
    wait_until(lambda: forge.pull(pull.number).state == "closed", "the deletion has closed it")
    site.reopen(pull)

    found = forge.pull(pull.number)
    assert (found.state, found.branch, found.head, found.fork) == ("open", BRANCH, head, False)
    assert clone.git("ls-remote", clone.url, BRANCH) == ""
    clone.git("init", tmp_path / "empty")
    clone.git("-C", tmp_path / "empty", "fetch", clone.url, head)
    assert clone.git("-C", tmp_path / "empty", "rev-parse", "FETCH_HEAD") == head


@pytest.mark.parametrize("fault", ["turned off", "archived", "no role"])
def test_what_would_refuse_every_pull_is_forbidden(site, clone, fault):
    clone.commit(BRANCH, "change.txt")
    {
        "turned off": lambda: site.api("operator", "PATCH", "", {"has_pull_requests": False}),
        "archived": site.archive,
        "no role": site.remove_bot,
    }[fault]()
    assert site.forge().find_pull(BRANCH) is None
    with pytest.raises(Forbidden, match=r"Pull Requests on.*/compare/main"):
        site.forge().open_pull(BRANCH, "main", "feat: change it", "", draft=False)


def test_an_idle_run_keeps_to_its_budget_of_requests(site, pull, clone, cost):
    for number in range(55):
        site.open_issue("stranger", f"Issue {number}")
    assert cost(site.forge) == 0
    forge = site.forge()
    assert cost(forge.default_branch, forge.remote, forge.default_branch) == 1
    assert cost(forge.login, forge.login) == 1
    assert cost(lambda: forge.changed(time.time() + 2)) == 1
    assert cost(lambda: forge.requested("loop")) == 2
    assert cost(lambda: forge.pull(pull.number)) == 1
    assert cost(lambda: forge.checks(clone.first)) == 1
    assert cost(lambda: forge.can_write("writer")) == 2
    assert cost(lambda: forge.can_write("writer"), lambda: forge.can_write("reader")) == 0


@pytest.mark.parametrize("private", [False, True])
def test_in_an_organisation_owners_and_the_bots_team_can_write(open_site, private):
    assert writers(open_site("gitea", organisation=True, private=private)) == ["operator", "Writer"]


def test_a_writer_whom_the_bot_cannot_see_is_denied_until_it_can(open_site):
    site = open_site("gitea", organisation=True)
    site.add_collaborator("stranger", "write")
    assert writers(site) == ["operator", "Writer"]
    site.add_collaborator(site.bot, "admin")
    assert writers(site) == ["operator", "Writer", "stranger"]


def test_without_a_read_only_team_every_writer_is_seen(open_site, tmp_path):
    site = open_site("gitea", organisation=True)
    Clone(tmp_path / "clone", site)
    site.add_team("others", "write", "stranger")
    assert states(site.forge())["operators"] == "warning"
    (readers,) = (team for team in site.api("operator", "GET", "/teams") if team["name"] == "readers")
    site.server.api("operator", "DELETE", f"/teams/{readers['id']}")
    site.add_collaborator("reader", "read")
    assert writers(site) == ["operator", "Writer", "stranger"]
    assert states(site.forge())["operators"] == "ok"


def test_a_request_that_was_taken_back_has_no_requester(site):
    forge, ref = site.forge(), site.open_issue("stranger", "Please")
    site.label("operator", ref)
    site.assign_bot("operator", ref)
    site.api("writer", "DELETE", f"/issues/{ref.number}/labels")
    site.api("writer", "PATCH", f"/issues/{ref.number}", {"assignees": []})
    assert forge.requesters(thread(forge, ref), "loop") == []
    site.label("writer", ref)
    assert forge.requesters(thread(forge, ref), "loop") == ["writer"]


def test_a_deleted_user_has_no_name_and_an_edit_shows(site):
    site.server.add_user(leaver := site.server.fresh_name("leaver"))
    forge, ref = site.forge(), site.open_issue(leaver, "Left behind")
    site.say(leaver, ref, "/loop go")
    site.server.api("admin", "DELETE", f"/admin/users/{leaver}")
    (said,) = forge.comments(ref)
    assert (thread(forge, ref).author, said.author, said.edited) == ("", "", False)
    next_second()
    site.api("operator", "PATCH", f"/issues/comments/{said.id}", {"body": "/loop stop"})
    assert [(each.body, each.edited) for each in forge.comments(ref)] == [("/loop stop", True)]


def test_a_review_appears_when_it_is_submitted_and_is_dated_then(site, pull):
    forge, reviews = site.forge(), f"/pulls/{pull.number}/reviews"
    note = {"path": "change.txt", "new_position": 3, "body": "Drafted"}
    draft = site.api("operator", "POST", reviews, {"event": "PENDING", "body": "Soon", "comments": [note]})
    assert forge.comments(pull) == []
    next_second()
    site.say("writer", pull, "Meanwhile")
    next_second()
    site.api("operator", "POST", f"{reviews}/{draft['id']}", {"event": "APPROVED", "body": "Good"})
    assert [(each.kind, each.body, each.edited) for each in forge.comments(pull)] == [
        ("comment", "Meanwhile", False),
        ("inline", "Drafted", False),
        ("approval", "Good", False),
    ]


def test_a_pull_that_a_reader_pushed_without_a_branch_counts_as_a_fork(site, clone):
    clone.git("commit", "--allow-empty", "-m", "From a reader")
    clone.git("push", site.clone_url.replace("//operator:", "//reader:"), f"HEAD:refs/for/main/{BRANCH}")
    assert site.forge().pull(1).fork
    assert site.forge().find_pull(f"reader/{BRANCH}") is None


def test_the_site_refuses_to_merge_a_draft_or_a_conflict(site, clone, pull):
    site.forge().update_pull(pull.number, "Change it", "", draft=True)
    with pytest.raises(RuntimeError, match="Work in progress"):
        site.merge(pull)
    site.forge().update_pull(pull.number, "Change it", "", draft=False)
    clone.git("checkout", "--detach", clone.first)
    clone.commit("main", "change.txt", "different\n")
    with pytest.raises(RuntimeError, match="CONFLICT"):
        site.merge(pull)


def test_a_refused_pull_gives_the_scope_and_a_link(site, clone):
    clone.commit(BRANCH, "change.txt")
    forge = site.forge(LOOPBOT_TOKEN=site.server.token(site.bot, ["read:repository"]))
    with pytest.raises(Forbidden, match="write:repository") as raised:
        forge.open_pull(BRANCH, "main", "feat: change it", "", draft=False)
    assert "change.txt" in requests.get(str(raised.value).split()[-1], timeout=60).text
    with pytest.raises(UsageError, match="read:user"):
        forge.login()


def test_a_comment_that_the_token_may_not_write_is_not_taken_for_locked(site):
    forge = site.forge(LOOPBOT_TOKEN=site.server.token(site.bot, ["read:issue"]))
    with pytest.raises(Forbidden, match="403"):
        forge.comment(site.open_issue("operator", "Quiet"), "Anyone there?")


def test_more_checks_than_a_page_holds_are_all_listed(site, clone):
    for number in range(52):
        site.set_check(clone.first, f"check {number}", "passed")
    assert len({check.name for check in site.forge().checks(clone.first)}) == 52


def fail_one_job(site, rows):
    """Plays an Actions runner for one job."""
    secret = site.api("operator", "POST", "/actions/runners/registration-token")["token"]
    service, headers = f"{site.server.url}/api/actions/runner.v1.RunnerService", {}

    def call(method, **body):
        answer = requests.post(f"{service}/{method}", json=body, headers=headers, timeout=60)
        answer.raise_for_status()
        return answer.json()

    runner = call("Register", name="runner", token=secret, labels=["any"])["runner"]
    headers.update({"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]})
    task = call("FetchTask")["task"]["id"]
    lines = [{"time": "2026-01-01T00:00:00Z", "content": row} for row in rows]
    call("UpdateLog", taskId=task, rows=lines, noMore=True)
    call("UpdateTask", state={"id": task, "result": "RESULT_FAILURE", "stoppedAt": "2026-01-01T00:00:00Z"})


@pytest.mark.parametrize("private", [False, True])
def test_actions_jobs_are_checks_but_for_loopbots_own(open_site, tmp_path, private):
    site = open_site("gitea", private=private)
    clone, forge = Clone(tmp_path / "clone", site), site.forge()
    (clone.folder / ".gitea/workflows").mkdir(parents=True)
    commit = clone.commit("main", ".gitea/workflows/ci.yml", WORKFLOW)
    wait_until(lambda: len(site.api("operator", "GET", f"/statuses/{commit}")) == 2, "both jobs are queued")
    assert [(check.name, check.state) for check in forge.checks(commit)] == [("ci / tests (push)", "pending")]

    fail_one_job(site, ["noise " * 20] * 100 + ["AssertionError: 1 != 2"])
    (check,) = forge.checks(commit)
    tail = forge.log_tail(check)
    assert check.state == "failed"
    if private:
        assert tail == check.summary != ""
    else:
        assert tail.endswith("AssertionError: 1 != 2\n")
        assert len(tail) == LOG_TAIL_BYTES

    assert site.forge(LOOPBOT_WORKFLOW="ci.yml").dispatch() is True
    assert site.forge(LOOPBOT_WORKFLOW="gone.yml").dispatch() is False
    runs = site.api("operator", "GET", "/actions/runs")["workflow_runs"]
    assert sorted(run["event"] for run in runs) == ["push", "workflow_dispatch"]


@pytest.mark.long
def test_a_reply_outlives_its_line_and_leaves_the_verdicts(site, clone, pull):
    forge = site.forge()
    site.review("reader", pull, "Why?", path="change.txt", line=3)
    clone.commit(BRANCH, "change.txt", "one\n")
    site.approve("operator", pull)
    (note,) = forge.comments(pull)
    forge.reply(pull, note, "It is gone")
    assert site.sub_threads(pull) == [[("reader", "Why?"), (site.bot, "It is gone")]]
    assert site.approvers(pull) == ["operator"]


@pytest.mark.long
def test_the_web_page_shows_a_reply_in_its_notes_conversation(site, pull):
    forge = site.forge()
    for line in (1, 3):
        site.review("reader", pull, f"Note-{line}", path="change.txt", line=line)
    forge.reply(pull, forge.comments(pull)[0], "Note-reply")
    page = requests.get(f"{site.server.url}/{site.repo}/pulls/{pull.number}/files", timeout=90).text
    conversations = [set(re.findall(r"Note-\w+", part)) for part in page.split("conversation-holder")]
    assert list(filter(None, conversations)) == [{"Note-1", "Note-reply"}, {"Note-3"}]


def test_a_note_is_a_submitted_review_with_no_verdict_and_passes_a_lock(site, pull):
    forge = site.forge()
    site.lock(pull)
    site.remove_bot()
    forge.note(pull, "Here", Place(forge.pull(pull.number).head, "change.txt", 1))
    assert [(each["state"], each["body"]) for each in site.reviews(pull)] == [("COMMENT", "")]


def test_a_note_that_fails_halfway_leaves_no_draft(site, pull):
    forge, path = site.forge(), f"/pulls/{pull.number}/reviews"
    place = Place(forge.pull(pull.number).head, "change.txt", 1)
    note = {"path": "change.txt", "new_position": 1, "body": "Draft"}
    site.api("operator", "POST", path, {"event": "PENDING", "body": "Mine", "comments": [note]})
    with pytest.raises(RuntimeError, match="500"):  # leaves a draft on which the next note fails too
        site.api(site.bot, "POST", path, {"event": "COMMENT", "commit_id": "1" * 40, "comments": [note]})
    with pytest.raises(ServiceError):
        forge.note(pull, "Lost", place)
    assert site.api(site.bot, "GET", path) == []
    forge.note(pull, "Found", place)
    assert [each.body for each in forge.comments(pull)] == ["Found"]
    assert [each["state"] for each in site.reviews(pull)] == ["PENDING", "COMMENT"]


def test_an_organisations_labels_and_teams_are_found(open_site, tmp_path):
    site = open_site("gitea", organisation=True)
    Clone(tmp_path / "clone", site).commit(BRANCH, "change.txt")
    site.server.api("operator", "POST", f"/orgs/{site.owner}/labels", {"name": "Shared", "color": "#336699"})
    forge, ref = site.forge(), site.open_pull(site.bot, BRANCH, "Change it")
    assert forge.add_labels(ref.number, ["shared"]) == []
    assert forge.request_reviews(ref.number, [f"@{site.owner}/Readers"]) == []
    assert (site.labels(ref), site.reviewers(ref)) == (["Shared"], [f"{site.owner}/readers"])


@pytest.mark.long
def test_a_branch_that_requires_signatures_takes_only_the_signed(site, clone):
    site.protect()
    forge, key = site.forge(), site.signing_key()
    address = forge.author().partition("<")[2].removesuffix(">")
    refs = {}
    for branch, sign in (("unsigned", "--no-gpg-sign"), ("signed", f"--gpg-sign={key}")):
        clone.git("checkout", "--detach", clone.first)
        (clone.folder / branch).write_text("one\n")
        clone.git("add", branch)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("GIT_COMMITTER_EMAIL", address)
            clone.git("-c", "gpg.format=ssh", "commit", sign, "-m", branch)
        clone.git("push", clone.url, f"HEAD:refs/heads/{branch}")
        assert site.is_verified(clone.git("rev-parse", "HEAD")) == (branch == "signed")
        refs[branch] = Ref("pull", forge.open_pull(branch, "main", branch, "", draft=False).number)
    with pytest.raises(RuntimeError, match="approvals"):
        site.merge(refs["signed"])
    for ref in refs.values():
        site.approve("writer", ref)
    with pytest.raises(RuntimeError, match="sign"):
        site.merge(refs["unsigned"])
    site.merge(refs["signed"])
    assert [each.state for each in site.pulls()] == ["open", "merged"]
    clone.git("checkout", "--detach", forge.pull(refs["unsigned"].number).head)
    clone.commit("unsigned", "more.txt")
    wait_until(lambda: not site.approvers(refs["unsigned"]), "the push has dismissed the approval")


def test_doctor_finds_a_missing_label_a_branch_rule_and_units_turned_off(site, clone):
    assert states(site.forge())["label"] == "warning"
    site.label("operator", site.open_issue("operator", "Labelled"))
    assert set(states(site.forge(), "main").values()) == {"ok"}
    site.api("operator", "POST", "/branch_protections", {"rule_name": "*"})
    site.api("operator", "PATCH", "", {"has_pull_requests": False, "has_actions": False})
    found = states(site.forge(), "main", "loopbot-ledger")
    assert {name: state for name, state in found.items() if state != "ok"} == {
        "pull requests": "failed",
        "CI": "warning",
        "branch main": "failed",
    }


def test_doctor_fails_a_token_that_cannot_do_the_work(site, clone):
    read_only = site.server.token(site.bot, ["read:repository", "read:issue", "read:user"])
    for token in ("dummy-wrong", read_only, site.server.token("reader")):
        assert states(site.forge(LOOPBOT_TOKEN=token))["token"] == "failed"


class Flaky(FakeServer):
    @route("GET", "/user")
    def user(self, request):
        return {"id": 1, "login": "loopbot"}

    @route("POST", "/repos/acme/app/issues/1/comments")
    def comment(self, request):
        return {}


@pytest.fixture
def flaky(tmp_path):
    with Flaky(tmp_path, "/acme/app.git", {}, prefix="/api/v1") as server:
        server.forge = Gitea(Connection(api_url=f"{server.url}/api/v1", repo="acme/app", token="dummy-token"))
        yield server


@pytest.fixture
def waits(monkeypatch):
    monkeypatch.setattr(http.time, "sleep", (waits := []).append)
    return waits


@pytest.mark.parametrize("status", [502, 429, HANG_UP])
def test_a_read_is_tried_again(flaky, waits, status):
    flaky.fail("GET", "/user", status, times=2)
    assert flaky.forge.login() == "loopbot"
    assert waits == list(http.PAUSES_SECONDS[:2])


@pytest.mark.parametrize("status, body", [(503, {"message": "Saw dummy-token"}), (200, b"<html>\xff")])
def test_a_read_gives_up_without_showing_the_token(flaky, waits, status, body):
    flaky.fail("GET", "/user", status, times=99, body=body)
    with pytest.raises(ServiceError, match="GET /user") as raised:
        flaky.forge.login()
    assert waits == list(http.PAUSES_SECONDS)
    assert "dummy-token" not in str(raised.value)


@pytest.mark.parametrize("seconds, expected", [(25, [25, 25]), (3600, [])])
def test_a_rate_limit_is_waited_for_only_within_the_bound(flaky, waits, seconds, expected):
    flaky.fail("GET", "/user", 429, times=99, headers={"Retry-After": seconds})
    with pytest.raises(ServiceError, match=f"run again in {seconds} s"):
        flaky.forge.login()
    assert waits == expected


def test_a_spent_allowance_is_waited_for_until_its_reset(flaky, waits, monkeypatch):
    monkeypatch.setattr(http.time, "time", lambda: 1000)
    flaky.fail("GET", "/user", 403, headers={"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 1030})
    assert flaky.forge.login() == "loopbot"
    assert waits == [30]


@pytest.mark.parametrize("status", [502, 429, HANG_UP])
def test_a_write_is_sent_once_and_its_failure_is_no_refusal(flaky, status):
    flaky.fail("POST", "/comments", status, after_effect=True)
    with pytest.raises(ServiceError) as raised:
        flaky.forge.comment(Ref("issue", 1), "Once")
    assert not isinstance(raised.value, Refused)
    assert len(flaky.requests) == 1


def test_a_redirected_write_is_not_taken_for_done(flaky):
    flaky.fail("POST", "/comments", 301, headers={"Location": "/api/v1/user"})
    with pytest.raises(Refused, match="moved to /api/v1/user"):
        flaky.forge.comment(Ref("issue", 1), "Once")
