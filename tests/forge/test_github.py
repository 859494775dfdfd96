"""What is particular to GitHub. The contract suite holds what every forge shares."""

import re
import subprocess

import pytest

from loopbot.core import clock
from loopbot.core.errors import Forbidden, NotFound, RateLimited, Refused, ServiceError, UsageError
from loopbot.core.threads import Ref
from loopbot.forge import http
from loopbot.forge.protocol import LOG_TAIL_BYTES
from tests.forge.test_contract import needs_of
from tests.rig import needs
from tests.rig.fake_server import HANG_UP, Answer, Request
from tests.rig.github import description
from tests.rig.github.server import SECONDARY_LIMIT

START = 1_800_000_000
COMMIT = "c" * 40
BRANCH = "loopbot/issue-1"


@pytest.fixture
def site(open_site):
    return open_site("github")


@pytest.fixture
def waits(monkeypatch):
    seconds = []
    monkeypatch.setattr(http.time, "sleep", seconds.append)
    return seconds


@pytest.fixture
def set_time(monkeypatch):
    def move(seconds):
        monkeypatch.setattr(clock, "now", lambda: START + seconds)

    move(0)
    return move


@pytest.fixture
def slept(monkeypatch):
    """Each sleep's length. It moves the clock and takes no time."""
    seconds = []
    monkeypatch.setattr(http.time, "sleep", seconds.append)
    monkeypatch.setattr(clock, "now", lambda: START + sum(seconds))
    return seconds


@pytest.fixture
def push(tmp_path):
    """Pushes a new commit to a branch, and the first commit to the default branch."""

    def git(*args):
        return subprocess.run(["git", *args], cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    def push_commit(site, branch=BRANCH, message="Change"):
        if not (tmp_path / ".git").exists():
            git("init")
            git("commit", "--allow-empty", "-m", "Start")
            git("push", site.clone_url, f"HEAD:refs/heads/{site.server.default_branch}")
        with (tmp_path / "file").open("a") as file:
            file.write("line\n")
        git("add", "file")
        git("commit", "-m", message)
        git("push", site.clone_url, f"HEAD:refs/heads/{branch}")
        return git("rev-parse", "HEAD").strip()

    return push_commit


def open_pull(site, body="", draft=False):
    return Ref("pull", site.forge().open_pull(BRANCH, "main", "fix: it", body, draft).number)


def diagnoses(site, **overrides):
    return {each.name: each for each in site.forge(**overrides).diagnose(needs_of())}


class TestConnection:
    def test_an_idle_look_costs_the_same_with_5000_old_issues(self, site, push):
        head = push(site)
        pull = open_pull(site)
        site.seed(5000)
        site.server.requests.clear()
        forge = site.forge()
        assert site.server.requests == []

        for _ in range(2):
            assert (forge.default_branch(), forge.remote().user) == ("main", "x-access-token")
            assert forge.login() == "loopbot"
        assert [thread.ref for thread in forge.changed(clock.now() - 3600)] == [pull]
        assert forge.requested("loop") == []
        assert len(site.server.requests) == 5

        assert forge.pull(pull.number).head == head
        assert forge.checks(head) == []
        assert len(site.server.requests) == 5 + 3

    def test_a_wrong_token_is_named_and_not_shown(self, site):
        with pytest.raises(UsageError, match="LOOPBOT_TOKEN") as caught:
            site.forge(token="dummy-wrong").login()
        assert "dummy-wrong" not in str(caught.value)

    def test_a_repository_that_is_not_visible_is_wrong_usage(self, site):
        site.server.fail("GET", "/demo$", 404)
        with pytest.raises(UsageError, match=r"operator/demo.*LOOPBOT_REPO"):
            site.forge().default_branch()

    def test_enterprise_server_has_its_own_paths(self, open_site, push):
        site = open_site("github", enterprise=True, default_branch="release/2.x")
        push(site)
        site.seed(101)
        forge = site.forge()
        pull = forge.open_pull(BRANCH, forge.default_branch(), "fix: it", "", draft=True)
        forge.update_pull(pull.number, "fix: it", "", draft=False)

        assert [(seen.base, seen.draft) for seen in site.pulls()] == [("release/2.x", False)]
        assert len(forge.changed(0)) == 102
        assert ("POST", "/api/graphql") in site.server.requests

    def test_a_jobs_token_knows_its_name_and_looks_for_no_assignments(self, open_site):
        site = open_site("github", actions_token=True)
        issue = site.open_issue("writer", "Bug")
        site.label("writer", issue)
        forge = site.forge()
        forge.comment(issue, "Queued")

        assert forge.comments(issue)[0].author == forge.login() == "github-actions[bot]"
        assert [thread.ref for thread in forge.requested("loop")] == [issue]

    def test_a_configured_login_is_not_asked_for(self, site):
        assert site.forge(login="my-app[bot]").login() == "my-app[bot]"
        assert site.server.requests == []


class TestFaults:
    @pytest.mark.parametrize("status", [500, 502, HANG_UP])
    def test_a_read_is_tried_again_but_not_for_ever(self, site, waits, status):
        site.server.fail("GET", "/demo$", status, times=2)
        assert site.forge().default_branch() == "main"
        site.server.fail("GET", "/demo$", status, times=99)
        with pytest.raises(ServiceError):
            site.forge().default_branch()
        assert len(site.server.requests) == 3 + 4

    @pytest.mark.parametrize("status", [502, HANG_UP])
    def test_a_write_that_failed_after_taking_effect_is_not_repeated(self, site, status):
        issue = site.open_issue("writer", "Bug")
        site.server.fail("POST", "/comments$", status, after_effect=True)
        with pytest.raises(ServiceError) as caught:
            site.forge().comment(issue, "Queued")
        assert not isinstance(caught.value, Refused)
        assert site.comments(issue) == [("loopbot", "Queued")]

    def test_a_short_rate_limit_is_waited_out(self, site, waits):
        site.server.fail("GET", "/user", 403, headers={"Retry-After": "7"})
        assert site.forge().login() == "loopbot"
        assert waits == [7]

    def test_a_long_rate_limit_is_not_taken_for_a_jobs_token(self, site, waits):
        spent = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(clock.now()) + 3000)}
        site.server.fail("GET", "/user", 403, headers=spent)
        with pytest.raises(ServiceError, match="rate limit"):
            site.forge().login()
        assert waits == []

    @pytest.mark.parametrize(("status", "body"), [(200, b"<html>"), (200, {"a": 1}), (503, b"<html>")])
    def test_an_answer_that_is_not_githubs_is_a_service_error(self, site, waits, status, body):
        site.server.fail("GET", "/demo$", status, times=99, body=body)
        with pytest.raises(ServiceError, match="address"):
            site.forge().default_branch()

    def test_a_redirected_write_is_not_taken_for_done(self, site):
        site.server.fail("POST", "/comments$", 307)
        with pytest.raises(Refused, match="307"):
            site.forge().comment(site.open_issue("writer", "Bug"), "Queued")

    @pytest.mark.parametrize("status", [403, 404, 502])
    def test_a_refusal_stands_when_its_thread_cannot_be_read(self, site, waits, status):
        site.server.fail("POST", "/comments$", 403, body={"message": "Repository access blocked"})
        site.server.fail("GET", "/issues/1$", status, times=99)
        with pytest.raises(Refused, match="access blocked") as caught:
            site.forge().comment(Ref("pull", 1), "Queued")
        assert type(caught.value) is Forbidden

    def test_an_overlong_body_is_refused_with_the_reason(self, site):
        issue = site.open_issue("writer", "Bug")
        site.forge().comment(issue, "é" * 65_536)
        with pytest.raises(Refused, match="too long"):
            site.forge().comment(issue, "x" * 65_537)
        assert len(site.comments(issue)) == 1


class TestSecondaryLimit:
    def test_a_read_waits_a_whole_minute(self, site, slept):
        site.server.limited_until = START + 60
        forge = site.forge()
        assert (forge.login(), forge.default_branch()) == ("loopbot", "main")
        assert (slept, len(site.server.requests)) == ([60], 3)

    def test_a_limit_that_lasts_doubles_the_wait_until_a_request_succeeds(self, site, slept):
        site.server.limited_until = START + 61
        forge = site.forge()
        with pytest.raises(RateLimited, match="in 120 s"):
            forge.login()
        slept.append(119)
        with pytest.raises(RateLimited, match="in 1 s"):
            forge.default_branch()
        assert len(site.server.requests) == 2

        slept.append(1)
        assert forge.login() == "loopbot"
        site.server.limited_until = clock.now() + 60
        assert forge.default_branch() == "main"
        assert slept == [60, 119, 1, 60]

    @pytest.mark.parametrize(
        ("path", "status", "body"),
        [
            ("/pulls/1$", 403, {"message": SECONDARY_LIMIT}),
            ("/pulls/1$", 429, {"message": "Too many requests"}),
            ("/pulls/1$", 422, {"message": "Validation Failed", "errors": ["was submitted too quickly"]}),
            ("/graphql", 200, {"errors": [{"message": SECONDARY_LIMIT}]}),
        ],
    )
    def test_nothing_follows_a_limited_write_for_a_minute(self, site, push, slept, path, status, body):
        push(site)
        pull, forge = open_pull(site), site.forge()
        site.server.fail("POST" if path == "/graphql" else "PATCH", path, status, body=body)
        with pytest.raises(RateLimited, match="in 60 s"):
            forge.update_pull(pull.number, "fix: it", "", draft=True)

        site.server.requests.clear()
        slept.append(59)
        for call in (forge.login, lambda: forge.comment(pull, "Queued")):
            with pytest.raises(RateLimited):
                call()
        assert (site.server.requests, slept) == ([], [59])
        slept.append(1)
        forge.comment(pull, "Queued")
        assert site.comments(pull) == [("loopbot", "Queued")]

    def test_a_limit_is_not_taken_for_a_missing_permission(self, site, slept):
        site.server.limited_until = START + 3600
        with pytest.raises(RateLimited):
            site.forge().checks(COMMIT)


class TestPeople:
    def test_only_a_real_right_to_push_counts_and_is_asked_for_once(self, site):
        site.server.roles |= {"maintainer": "maintain", "triager": "triage"}
        people = ["operator", "writer", "maintainer", "triager", "reader", "Copilot", "renovate[bot]", ""]
        forge = site.forge()
        for _ in range(2):
            assert list(filter(forge.can_write, people)) == ["operator", "writer", "maintainer"]
        assert len(site.server.requests) == 6

    def test_an_outage_is_not_remembered_as_a_no(self, site, waits):
        forge = site.forge()
        site.server.fail("GET", "/permission$", 502, times=4)
        with pytest.raises(ServiceError):
            forge.can_write("writer")
        assert forge.can_write("writer")

    @pytest.mark.parametrize("deleted", [None, "ghost"])
    def test_a_deleted_user_has_no_name(self, site, deleted):
        issue = site.open_issue(deleted, "Bug")
        site.say(deleted, issue, "/loop go")
        assert site.forge().changed(0)[0].author == site.forge().comments(issue)[0].author == ""

    def test_requesters_are_whoever_acted_last_while_it_stands(self, site):
        issue = site.open_issue("stranger", "Bug")
        forge = site.forge()

        def requesters():
            return forge.requesters(forge.changed(0)[0], "loop")

        site.label("operator", issue, "Loop")
        site.assign_bot("writer", issue)
        site.label("reader", issue, "bug")
        assert requesters() == ["operator", "writer"]
        assert len(forge.requested("loop")) == 1
        site.unlabel("reader", issue, "Loop")
        site.unassign_bot("operator", issue)
        assert requesters() == []
        site.label("reader", issue)
        assert requesters() == ["reader"]
        site.thread(issue).labels.remove("loop")
        assert requesters() == []


class TestThreads:
    def test_changed_includes_the_second_that_it_is_asked_for(self, site, set_time):
        site.open_issue("writer", "Before")
        set_time(1.9)
        site.open_issue("writer", "During")
        assert [thread.title for thread in site.forge().changed(START + 1.5)] == ["During"]

    def test_comment_250_is_found(self, site):
        issue = site.open_issue("writer", "Bug")
        texts = [*(f"Remark {index}" for index in range(249)), "/loop go"]
        for text in texts:
            site.say("writer", issue, text)
        assert [comment.body for comment in site.forge().comments(issue)] == texts

    def test_an_edited_comment_says_so(self, site, set_time):
        issue = site.open_issue("writer", "Bug")
        site.say("writer", issue, "One")
        site.say("writer", issue, "Two")
        site.thread(issue).comments[1].updated = START + 5
        assert [comment.edited for comment in site.forge().comments(issue)] == [False, True]

    def test_a_drafted_note_counts_from_when_its_review_is_submitted(self, site, push, set_time):
        push(site)
        pull = open_pull(site)
        site.review("writer", pull, "Rename this", path="file", line=3, state="PENDING")
        assert site.forge().comments(pull) == []

        set_time(10)
        site.review("operator", pull, "Good", state="APPROVED")
        note = site.thread(pull).notes[0]
        note.review.state, note.outdated = "CHANGES_REQUESTED", True
        note.review.created = note.updated = START + 20
        assert [(c.kind, c.created - START, c.line, c.edited) for c in site.forge().comments(pull)] == [
            ("approval", 10, 0, False),
            ("inline", 20, 3, False),
        ]


CALLS = {
    "thread": lambda forge, ref: forge.thread(ref),
    "comments": lambda forge, ref: forge.comments(ref),
    "comment": lambda forge, ref: forge.comment(ref, "Queued"),
    "close": lambda forge, ref: forge.close(ref),
}


class TestIssuesThatLeave:
    @pytest.mark.parametrize("renamed", [False, True])
    @pytest.mark.parametrize("fate", ["deleted", "transferred", "converted"])
    def test_it_is_not_found_and_nothing_is_written(self, site, fate, renamed):
        issue = site.open_issue("writer", "Bug")
        site.server.renamed = renamed
        forge = site.forge()
        assert forge.thread(issue).title == "Bug"
        if fate == "converted":
            site.convert_to_discussion("operator", issue)
        else:
            {"deleted": site.delete_issue, "transferred": site.transfer_issue}[fate](issue)

        for call in CALLS.values():
            with pytest.raises(NotFound, match=fate):
                call(forge, issue)
        assert [path for method, path in site.server.requests if method != "GET" or "other" in path] == []

    def test_a_transfer_just_before_the_write_does_not_take_it_along(self, site, monkeypatch):
        issue = site.open_issue("writer", "Bug")
        forge = site.forge()
        seen = forge.thread(issue)
        monkeypatch.setattr(forge, "thread", lambda _: seen)
        moved = site.transfer_issue(issue)
        for name in ("close", "comment"):
            with pytest.raises(NotFound):
                CALLS[name](forge, issue)
        assert (moved.state, moved.comments) == ("open", [])

    @pytest.mark.parametrize("place", ["/repositories/2/issues/1", "/repositories/1/issues/11"])
    def test_another_repositorys_id_or_another_number_is_a_transfer(self, site, place):
        site.server.fail("GET", "/issues/1$", 301, headers={"Location": site.server.url + place})
        with pytest.raises(NotFound, match="transferred"):
            site.forge().thread(site.open_issue("writer", "Bug"))

    def test_a_redirect_to_itself_ends(self, site):
        place = f"{site.server.url}/repositories/1/issues/1"
        site.server.fail("GET", "/issues/1$", 301, times=99, headers={"Location": place})
        with pytest.raises(Refused, match="moved to") as caught:
            site.forge().thread(site.open_issue("writer", "Bug"))
        assert type(caught.value) is Refused

    def test_an_issue_that_is_only_closed_and_locked_is_still_there(self, site):
        issue = site.open_issue("writer", "Bug")
        site.close("writer", issue)
        site.lock(issue)
        assert not site.forge().thread(issue).open

    @pytest.mark.parametrize("enterprise", [False, True])
    def test_a_renamed_repository_is_read_and_its_writes_say_where_it_went(self, open_site, enterprise):
        site = open_site("github", enterprise=enterprise)
        issue = site.open_issue("writer", "Bug")
        for index in range(101):
            site.say("writer", issue, f"Remark {index}")
        site.server.renamed = True
        forge = site.forge()
        assert forge.changed(0) == [forge.thread(issue)]
        assert len(forge.comments(issue)) == 101
        for name in ("comment", "close"):
            with pytest.raises(Refused, match=r"307.*moved to") as caught:
                CALLS[name](forge, issue)
            assert type(caught.value) is Refused


class TestPulls:
    def test_a_refusal_names_the_setting_and_links_to_the_branch(self, open_site, push):
        site = open_site("github", actions_token=True, actions_may_open_pulls=False)
        push(site)
        with pytest.raises(Forbidden, match="Allow GitHub Actions to create and approve") as caught:
            open_pull(site)
        assert f"{site.server.web_url}/compare/main...{BRANCH}?expand=1" in str(caught.value)
        assert site.pulls() == []

    @pytest.mark.parametrize(
        ("status", "body", "kind"),
        [
            (403, {"message": "Resource not accessible by personal access token"}, Forbidden),
            (403, {"message": "Repository was archived so is read-only."}, Forbidden),
            (404, {"message": "Not Found"}, Forbidden),
            (422, {"message": "Validation Failed", "errors": ["must be a collaborator"]}, Forbidden),
            (422, {"message": "Validation Failed", "errors": ["not all refs are readable"]}, Forbidden),
            (422, {"message": "Validation Failed", "errors": ["No commits between main and it"]}, Refused),
            (403, b"<html>This text is blocked</html>", Refused),
            (403, {"message": SECONDARY_LIMIT}, RateLimited),
            (403, {"message": "was submitted too quickly"}, RateLimited),
        ],
    )
    def test_only_a_refusal_of_every_pull_request_is_forbidden(self, site, status, body, kind):
        site.server.fail("POST", "/pulls$", status, body=body)
        with pytest.raises(ServiceError) as caught:
            open_pull(site)
        assert type(caught.value) is kind

    @pytest.mark.parametrize("way_out", ["dequeue", "merge"])
    def test_a_queued_branch_takes_no_push_until_it_leaves_the_queue(self, site, push, way_out):
        head = push(site)
        pull = open_pull(site)
        site.enqueue(pull)
        with pytest.raises(subprocess.CalledProcessError) as caught:
            push(site)
        assert "has been added to a merge queue" in caught.value.stderr
        assert site.server.repository.head(BRANCH) == head
        push(site, "another")

        getattr(site, way_out)(pull)
        assert push(site) == site.server.repository.head(BRANCH)

    def test_drafts_change_both_ways_and_only_when_needed(self, site, push):
        push(site)
        pull = open_pull(site)
        for draft in (True, True, False):
            site.forge().update_pull(pull.number, "fix: it", "", draft)
            assert site.pulls()[0].draft is draft
        assert site.server.requests.count(("POST", "/graphql")) == 2

    def test_a_repository_without_drafts_still_gets_its_pull_request(self, open_site, push):
        site = open_site("github", drafts=False)
        push(site)
        pull = open_pull(site, draft=True)
        site.forge().update_pull(pull.number, "fix: it", "V2 pending", draft=True)
        assert [(seen.body, seen.draft) for seen in site.pulls()] == [("V2 pending", False)]

    def test_graphqls_refusal_is_heard_despite_its_200(self, site, push):
        push(site)
        pull = open_pull(site, draft=True)
        errors = [{"type": "FORBIDDEN", "message": "Resource not accessible by integration"}]
        site.server.fail("POST", "/graphql", 200, body={"errors": errors})
        with pytest.raises(Refused, match="not accessible"):
            site.forge().update_pull(pull.number, "fix: it", "", draft=False)

    def test_a_forks_branch_of_the_same_name_is_not_ours(self, site, push):
        push(site)
        pull = site.open_pull("stranger", BRANCH, "Mine", fork=True)
        assert site.forge().pull(pull.number).fork
        assert site.forge().find_pull(BRANCH) is None

    @pytest.mark.parametrize("method", ["merge", "squash", "rebase"])
    def test_a_merge_closes_the_issues_that_it_names_and_keeps_its_head(self, site, push, method):
        for title in ("In the body", "In a commit", "Only mentioned"):
            site.open_issue("writer", title)
        head = push(site, message="Change\n\nFixes operator/demo#2")
        pull = open_pull(site, "Closes #1, see #3")
        site.merge(pull, method, delete_branch=True)
        push(site)
        site.forge().close(pull)

        assert [seen.state for seen in site.issues()] == ["closed", "closed", "open"]
        merged = site.forge().find_pull(BRANCH)
        assert (merged.state, merged.head) == ("merged", head)


class TestChecks:
    def states(self, site):
        return [(check.name, check.state) for check in site.forge().checks(COMMIT)]

    def test_each_conclusion_has_its_state(self, site):
        expected = [
            *((name, "passed") for name in ("success", "skipped", "neutral")),
            *((name, "failed") for name in ("failure", "timed_out")),
            *((name, "pending") for name in ("cancelled", "action_required", "pending")),
        ]
        for conclusion, _ in expected:
            site.set_check(COMMIT, conclusion, conclusion)
        assert self.states(site) == expected

    def test_statuses_count_but_not_loopbots_own_status_or_job(self, site):
        site.state.statuses[COMMIT] = {"loopbot": ("failure", "V0"), "ci/other": ("error", None)}
        for job in ("loopbot", "loopbot (2)", "loopbot-docs"):
            site.set_check(COMMIT, job, "pending")
        assert self.states(site) == [("ci/other", "failed"), ("loopbot-docs", "pending")]

    def test_a_namesake_in_another_workflow_hides_no_failure(self, site):
        for suite, state in enumerate(["cancelled", "failed", "passed"]):
            site.set_check(COMMIT, "build", state, suite=suite)
        assert self.states(site) == [("build", "failed"), ("build", "passed")]

    def test_a_log_ends_at_its_last_error_without_timestamps(self, site):
        ending = "FAILED test_é\n##[error]Process completed with exit code 1."
        site.set_check(COMMIT, "test", "failed", "noise\n" * 50_000 + ending + "\nPost job cleanup." * 900)
        forge = site.forge()
        tail = forge.log_tail(*forge.checks(COMMIT))
        assert tail.endswith("noise\nnoise\n" + ending)
        assert len(tail.encode()) == LOG_TAIL_BYTES

    @pytest.mark.parametrize(
        ("path", "status"), [("/logs$", 410), ("/storage/", 403), ("/storage/", HANG_UP)]
    )
    def test_the_summary_stands_in_for_a_log_that_cannot_be_read(self, site, waits, path, status):
        site.set_check(COMMIT, "test", "failed", "The log", summary="2 failed")
        site.server.fail("GET", path, status, times=99)
        assert site.forge().log_tail(*site.forge().checks(COMMIT)) == "2 failed"

    def test_another_apps_check_has_only_its_summary(self, site):
        site.set_check(COMMIT, "coverage", "failed", summary="Down 3%", app="coverage")
        assert site.forge().log_tail(*site.forge().checks(COMMIT)) == "Down 3%"
        assert len(site.server.requests) == 2

    def test_a_status_is_cut_to_what_github_accepts(self, site, push):
        head = push(site)
        site.forge().set_status(head, "success", "🎉" + "é" * 200)
        assert site.status(head) == ("success", "é" * 140)

    def test_dispatch_starts_the_workflow_on_the_default_branch_if_it_can(self, open_site):
        site = open_site("github", default_branch="develop")
        assert site.forge(workflow="loopbot.yml").dispatch()
        assert not site.forge(workflow="").dispatch()
        site.server.fail("POST", "/dispatches$", 403)
        assert not site.forge(workflow="loopbot.yml").dispatch()
        assert site.server.dispatches == [("loopbot.yml", "develop")]


class TestNarrowTokens:
    @pytest.fixture
    def site(self, site):
        site.use_fine_grained_token()
        return site

    def states(self, site):
        return [(check.name, check.state) for check in site.forge().checks(COMMIT)]

    @pytest.mark.parametrize(
        ("lacks", "seen", "unseen"),
        [
            ((), ["ci/other", "test"], "other apps' check runs"),
            (("statuses",), ["test"], "commit statuses or other apps' check runs"),
            (("actions",), ["ci/other"], "Actions jobs or other apps' check runs"),
            (("actions", "statuses"), [], "Actions jobs or commit statuses or other apps' check runs"),
        ],
    )
    def test_it_sees_what_it_may_and_doctor_names_the_rest(self, site, lacks, seen, unseen):
        site.use_fine_grained_token(*lacks)
        site.state.statuses[COMMIT] = {"loopbot": ("failure", "V0"), "ci/other": ("error", None)}
        for job in ("test", "loopbot", "loopbot (2)"):
            site.set_check(COMMIT, job, "failed")
        site.set_check(COMMIT, "coverage", "failed", app="coverage")
        site.set_check("d" * 40, "of another commit", "failed")

        assert self.states(site) == [(name, "failed") for name in seen]
        found = diagnoses(site)["CI results"]
        assert (found.state, found.detail) == ("warning", f"loopbot will not see {unseen}")

    def test_a_jobs_token_without_checks_falls_back_too(self, open_site):
        site = open_site("github", actions_token=True)
        site.server.lacks = {"checks"}
        site.set_check(COMMIT, "test", "pending")
        assert self.states(site) == [("test", "pending")]

    def test_a_public_repository_shows_all_its_checks(self, site):
        site.server.features["private"] = False
        site.set_check(COMMIT, "coverage", "failed", app="coverage")
        assert self.states(site) == [("coverage", "failed")]
        assert diagnoses(site)["CI results"].state == "ok"

    def test_a_job_has_its_log_or_else_its_failed_step(self, site):
        site.set_check(COMMIT, "test", "failed", "FAILED test_it")
        forge = site.forge()
        (check,) = forge.checks(COMMIT)
        assert forge.log_tail(check) == "FAILED test_it"
        site.server.fail("GET", "/logs$", 410)
        assert forge.log_tail(check) == "Failed step: Run test"

    def test_a_rerun_replaces_a_result_but_a_namesake_or_an_idle_run_does_not(self, site):
        site.set_check(COMMIT, "flaky", "failed", suite=1)
        site.set_check(COMMIT, "flaky", "passed", suite=1)
        site.set_check(COMMIT, "build", "failed", suite=2, workflow=9)
        site.set_check(COMMIT, "build", "passed", suite=3, workflow=9, event="push")
        site.set_check(COMMIT, "build", "skipped", suite=4, workflow=9)
        assert self.states(site) == [("flaky", "passed"), ("build", "failed"), ("build", "passed")]

    def test_scheduled_runs_and_refusals_are_not_asked_for_one_by_one(self, site):
        for suite in range(1, 51):
            site.set_check(COMMIT, "loopbot", "passed", suite=suite, workflow=9, event="schedule")
        forge = site.forge()
        assert forge.checks(COMMIT) == forge.checks(COMMIT) == []
        assert len(site.server.requests) == 4 + 3

    @pytest.mark.parametrize("path", ["/runs$", "/jobs$"])
    def test_what_is_gone_is_no_result_but_an_outage_is_an_error(self, site, waits, path):
        site.set_check(COMMIT, "test", "failed")
        site.server.fail("GET", path, 404)
        assert self.states(site) == []
        site.server.fail("GET", path, 502, times=99)
        with pytest.raises(ServiceError, match="502"):
            self.states(site)

    def test_doctor_finishes_and_names_what_no_run_can_do_without(self, site):
        site.use_fine_grained_token("contents", "issues", "pull_requests")
        found = diagnoses(site)
        assert found["token"].state == "failed"
        assert found["token"].detail == "it may not read contents or issues or pull requests"
        assert found["label"].state == found[f"branch {BRANCH}"].state == "warning"

    @pytest.mark.parametrize("lacks", [(), ("actions", "statuses")])
    def test_runs_go_on_once_a_pull_request_is_open(self, open_world, lacks):
        world = open_world("github").start("alpha")
        world.site.use_fine_grained_token(*lacks)
        assert world.run()["outcome"] == "shipped"
        assert world.run()["outcome"] == "idle"
        assert any(path.endswith("/actions/runs") for _, path in world.site.server.requests)


class TestATeamsWays:
    def test_the_author_shares_the_logins_request(self, site):
        forge = site.forge()
        assert forge.login() and forge.author() == forge.author()
        assert site.server.requests == [("GET", "/user")]

    @pytest.mark.parametrize("login", ["", "helper[bot]"])
    def test_a_job_or_an_app_commits_as_its_bot(self, open_site, login):
        author = open_site("github", actions_token=True).forge(login=login).author()
        name = re.escape(login or "github-actions[bot]")
        assert re.fullmatch(rf"{name} <\d+\+{name}@users\.noreply\.127\.0\.0\.1>", author)

    def test_a_team_is_asked_and_one_refusal_keeps_nobody_else_out(self, site, push):
        push(site)
        ref = open_pull(site)
        names = ["stranger", "other/core", "operator/typo", "@Operator/Core", "writer"]
        assert len(site.forge().request_reviews(ref.number, names)) == 3
        assert site.reviewers(ref) == ["operator/core", "writer"]

    def test_labels_that_are_refused_are_warnings(self, site):
        site.use_fine_grained_token("issues", "pull_requests")
        (warning,) = site.forge().add_labels(1, ["loop"])
        assert "403" in warning


class TestDiagnose:
    def test_a_sound_set_up_passes_without_a_write(self, site):
        assert {each.state for each in diagnoses(site).values()} == {"ok"}
        assert {method for method, _ in site.server.requests} == {"GET"}

    def test_a_jobs_token_is_warned_beforehand(self, open_site):
        found = diagnoses(open_site("github", actions_token=True))
        assert found["pull requests"].state == found["CI on pull requests"].state == "warning"
        assert "Allow GitHub Actions" in found["pull requests"].remedy
        assert "LOOPBOT_TOKEN" in found["CI on pull requests"].remedy

    @pytest.mark.parametrize(
        ("settings", "name", "state", "remedy"),
        [
            ({"roles": {"loopbot": "read"}}, "token", "failed", "Write role"),
            ({"scopes": "gist, public_repo"}, "token", "failed", "`repo` scope"),
            ({"scopes": None}, "token", "warning", "write access"),
            (
                {"roles": {"loopbot": "admin"}, "actions_may_open_pulls": False},
                "pull requests",
                "warning",
                "Allow",
            ),
            ({"rules": {"loopbot-ledger": ["pull_request"]}}, "branch loopbot-ledger", "failed", "exclude"),
            (
                {"rules": {"loopbot-ledger": ["deletion", "non_fast_forward"]}},
                "branch loopbot-ledger",
                "ok",
                "",
            ),
            ({"rules": {BRANCH: ["creation"]}, "bypass": "always"}, f"branch {BRANCH}", "ok", ""),
            ({"protected": {BRANCH}}, f"branch {BRANCH}", "warning", "Settings > Branches"),
        ],
    )
    def test_each_setting_gets_its_verdict(self, site, push, settings, name, state, remedy):
        push(site)
        vars(site.server).update(settings)
        found = diagnoses(site)[name]
        assert found.state == state
        assert remedy in found.remedy

    def test_a_repository_that_is_shut_says_how_to_open_it(self, site):
        site.server.features |= {"archived": True, "has_issues": False}
        site.state.labels.clear()
        site.server.fail("GET", "/rules/", 403, times=2)
        troubles = {name: each.state for name, each in diagnoses(site).items() if each.remedy}
        assert troubles == {"token": "failed", "issues": "failed", "label": "warning"}


class TestDescription:
    @pytest.fixture(autouse=True)
    def described(self):
        if not description.description():
            needs.missing(f"needs the npm package {description.PACKAGE} under $LOOPBOT_TEST_NPM")

    def test_whatever_departs_from_it_is_caught(self, site):
        def violations(method, path, query=None, body=b"", answer=None):
            request = Request(method, f"/repos/a/b{path}", query or {}, None, body)
            return " ".join(description.violations(request, request.path, answer or Answer(404)))

        assert "no such operation" in violations("GET", "/merge_requests")
        assert "state=opened" in violations("GET", "/issues", {"state": "opened"})
        assert "limit=5" in violations("GET", "/issues", {"limit": "5"})
        assert "'base' is a required" in violations("POST", "/pulls", body=b'{"head": "x"}')
        assert "no such status" in violations("POST", "/pulls", answer=Answer(200, {}))
        assert "'is_draft' was unexpected" in violations(
            "GET", "/pulls/1", answer=Answer(200, {"is_draft": 1})
        )
        assert "$.number" in violations("GET", "/pulls/1", answer=Answer(200, {"number": "1"}))

        site.server.features["invented"] = True
        site.forge().default_branch()
        assert "'invented' was unexpected" in site.server.problems.pop()
