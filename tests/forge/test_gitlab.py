"""What is particular to GitLab. The behaviour that all forges share is in test_contract.py."""

import subprocess

import pytest

from loopbot.core import clock
from loopbot.core.errors import Forbidden, NotFound, Refused, ServiceError, UsageError
from loopbot.core.threads import Place, Ref
from loopbot.forge import http
from loopbot.forge.protocol import LOG_TAIL_BYTES
from tests.forge.test_contract import needs_of
from tests.rig.fake_server import HANG_UP


@pytest.fixture
def site(open_site):
    return open_site("gitlab", default_branch="release/2.x", repo="acme/tools/demo", sub_path="/code/gitlab")


@pytest.fixture
def forge(site):
    return site.forge()


@pytest.fixture
def issue(site):
    return site.open_issue("stranger", "Slugs lose accents")


@pytest.fixture
def commit(site, tmp_path):
    """The tip of the branch `topic`, one commit ahead of the default branch."""
    script = """
        git init -q && git commit -q --allow-empty -m Start && git branch -M release/2.x
        git switch -qc topic && git commit -q --allow-empty -m Work && git push -q --all "$0"
    """
    subprocess.run(["sh", "-ec", script, site.clone_url], cwd=tmp_path, check=True)
    return site.server.repository.head("topic")


@pytest.fixture
def waits(monkeypatch):
    waits = []
    monkeypatch.setattr(http.time, "sleep", waits.append)
    return waits


@pytest.fixture
def travel(monkeypatch):
    moment = [1_800_000_000.0]
    monkeypatch.setattr(clock, "now", lambda: moment[0])

    def travel(seconds):
        moment[0] += seconds

    return travel


def protect(site, name, push=40, merge=40, also=()):
    grants = {
        "push_access_levels": [{"access_level": push}, *also],
        "merge_access_levels": [{"access_level": merge}],
    }
    site.server.protected_branches.append({"name": name, **grants})


def problems(forge):
    found = forge.diagnose(needs_of(base="release/2.x"))
    assert found
    assert all(each.remedy for each in found if each.state != "ok")
    return {each.name: each.state for each in found if each.state != "ok"}


def test_works_under_a_sub_path_with_nested_groups(site, forge):
    assert forge.default_branch() == "release/2.x"
    assert forge.remote().url == f"{site.server.url}/code/gitlab/acme/tools/demo.git"
    assert site.server.requests == [("GET", "/code/gitlab/api/v4/projects/acme%2Ftools%2Fdemo")]


@pytest.mark.parametrize(
    "text", ["/close", "Done.\n/close", "a\r\n/CLOSE\r\nb", "\r/clo\rse", "```\n```\n/close\n"]
)
def test_quick_actions_run_for_people_and_stay_text_for_loopbot(site, forge, issue, commit, text):
    forge.comment(issue, text)
    forge.open_issue(text, text)
    pull = forge.open_pull("topic", "release/2.x", text, text, draft=False)
    forge.update_pull(pull.number, text, f"{text}\n/merge\n/label ~loop", draft=False)

    assert site.project.quick_actions == []
    written = [site.comments(issue)[0][1], site.issues()[1].body, site.pulls()[0].body]
    assert all("\\/close" in body.lower() for body in written)

    site.say("operator", issue, text)
    assert [seen.state for seen in site.issues()] == ["closed", "open"]


def test_code_spans_and_paths_are_sent_as_they_are(site, forge, issue):
    text = "`/loop go` approves.\n```\n/usr/bin/python: no module named x\n// note\n```"
    forge.comment(issue, text)
    assert site.comments(issue) == [("loopbot", text)]


def test_only_the_public_unresolved_conversation_is_read(site, forge, commit):
    ref = site.open_pull("writer", "topic", "Work")
    site.assign_bot("operator", ref)
    site.say("operator", ref, "The customer is Acme.", internal=True)
    site.review("operator", ref, "Settled.", "a.py", 1).resolved = True
    site.review("operator", ref, "Rename this.", "a.py", 3)
    site.review("writer", ref, "Why remove this?", "b.py").position["old_line"] = 9

    assert [(each.kind, each.body, each.path, each.line) for each in forge.comments(ref)] == [
        ("inline", "Rename this.", "a.py", 3),
        ("inline", "Why remove this?", "b.py", 9),
    ]


def test_the_command_is_found_as_comment_250(site, forge, issue):
    for number in range(249):
        site.say("stranger", issue, f"+{number}")
    site.say("operator", issue, "/Loop GO\r\n")
    assert [each.body for each in forge.comments(issue)] == [*(f"+{n}" for n in range(249)), "/Loop GO"]


def test_an_edited_note_is_flagged(site, forge, issue):
    site.say("operator", issue, "As written")
    site.say("operator", issue, "Reworded").updated += 30
    assert [each.edited for each in forge.comments(issue)] == [False, True]


def test_a_confidential_issue_is_flagged(site, forge, issue):
    site.open_issue("operator", "A hole", confidential=True)
    assert [thread.confidential for thread in forge.changed(0)] == [False, True]


def test_a_note_is_noticed_even_when_it_does_not_touch_its_issue(site, forge, travel):
    issue = site.open_issue("operator", "Slugs")
    travel(20)
    [before] = forge.changed(0)
    travel(20)
    site.say("operator", issue, "/loop go")
    assert site.thread(issue).updated == clock.now() - 40

    [after] = forge.changed(clock.now())
    assert after.updated > before.updated
    travel(21)
    assert forge.changed(clock.now()) == []


def test_writers_are_active_people_with_the_developer_role_from_anywhere(site, forge):
    token_user = "project_7_bot_4ffca233d8298ea1"
    site.server.users += ["former", token_user]
    site.server.members |= {"former": 40, token_user: 40}
    site.server.blocked.add("former")
    assert "writer" not in site.server.members

    people = [*site.server.users, "nobody", ""]
    assert [name for name in people if forge.can_write(name)] == ["operator", "writer", "loopbot"]
    site.server.requests.clear()
    assert sum(map(forge.can_write, people)) == 3
    assert site.server.requests == []


def test_a_deleted_user_has_no_name(site, forge):
    ref = site.open_issue("ghost", "Old")
    site.say("ghost", ref, "/loop go")
    assert (forge.changed(0)[0].author, forge.comments(ref)[0].author) == ("", "")


def test_requesters_come_from_events_and_system_notes_alone(site, forge, issue):
    thread = site.thread(issue)
    site.label("operator", issue)
    site.project.label("operator", thread, "loop", "remove")
    site.label("reader", issue)
    site.label("operator", issue, "since-deleted")
    site.project.labels.remove("since-deleted")
    site.project.assign("operator", thread, ["operator"])
    site.project.assign("writer", thread, ["reader", "loopbot"])
    site.project.assign("operator", thread, ["loopbot", "writer"])
    site.say("operator", issue, "assigned to @loopbot")

    [requested] = forge.requested("loop")
    assert forge.requesters(requested, "loop") == ["reader", "writer"]


def test_a_draft_is_a_title_prefix(site, forge, commit):
    pull = forge.open_pull("topic", "release/2.x", "fix: slugs", "", draft=True)
    request = site.thread(Ref("pull", pull.number))
    assert (request.title, pull.title, pull.draft) == ("Draft: fix: slugs", "fix: slugs", True)

    forge.update_pull(pull.number, "[Draft] fix: " + "long\n" * 100, "", draft=False)
    assert request.title.startswith("fix: long long") and not forge.pull(pull.number).draft


def test_a_fork_s_branch_of_the_same_name_is_not_ours(site, forge, commit):
    ref = site.open_pull("stranger", "topic", "Theirs", fork=True)
    assert forge.pull(ref.number).fork
    assert forge.find_pull("topic") is None


def test_merging_closes_the_issue_that_the_description_names(site, forge, issue, commit):
    pull = forge.open_pull("topic", "release/2.x", "fix: slugs", f"closes #{issue.number}", draft=False)
    site.merge(Ref("pull", pull.number), "squash", delete_branch=True)
    merged = forge.find_pull("topic")
    assert (merged.state, merged.head, site.issues()[0].state) == ("merged", commit, "closed")


@pytest.mark.parametrize("fault", ["turned off", "archived", "no role", "no scope"])
def test_what_would_refuse_every_merge_request_is_forbidden(site, forge, commit, fault):
    {
        "turned off": lambda: site.server.settings.update(merge_requests_access_level="disabled"),
        "archived": site.archive,
        "no role": site.remove_bot,
        "no scope": lambda: site.server.token.update(scopes=["read_api", "write_repository"]),
    }[fault]()
    assert (forge.changed(0), forge.find_pull("topic")) == ([], None)
    link = r"acme/tools/demo/-/merge_requests/new\?merge_request%5Bsource_branch%5D=topic&"
    with pytest.raises(Forbidden, match=f"Settings > General.*{link}"):
        forge.open_pull("topic", "release/2.x", "fix: slugs", "", draft=False)


def test_a_pending_status_holds_no_pipeline_open_and_is_set_once(site, forge, commit):
    for state in ("pending", "pending", "success", "success"):
        forge.set_status(commit, state, "V1-verified " * 30)
    assert [status.status for status in site.project.statuses] == ["skipped", "success"]


def test_checks_are_the_jobs_that_can_block_a_merge(site, forge, commit):
    add = site.project.add_status
    for name in ("loopbot", "loopbot 1/4", "loopbot: [a, 1]", "loopbot-docs"):
        add(commit, name, "running")
    add(commit, "unit", "failed")
    add(commit, "unit", "success", site.project.add_pipeline(commit, "topic"))
    add(commit, "lint", "failed")
    add(commit, "flaky", "failed", allow_failure=True)
    add(commit, "preview", "manual", allow_failure=True)
    add(commit, "sign-off", "manual")
    add(commit, "slow", "canceled")
    add(commit, "deploy", "skipped")

    assert {check.name: check.state for check in forge.checks(commit)} == {
        "loopbot-docs": "pending",
        "unit": "passed",
        "lint": "failed",
        "sign-off": "pending",
        "slow": "pending",
    }


@pytest.mark.parametrize("timestamps", [True, False])
def test_a_job_gives_its_plain_log_and_an_outside_status_its_summary(site, forge, commit, timestamps):
    site.server.timestamps = timestamps
    # The fake breaks the first of these inside its letter, and the others inside their codes.
    ending = "\x1b[31;1mFAILED testé\x1b[0;m\n\n  at line 3 of 4\x1b[0;m\nsection_end:1700000000:step_script\r\x1b[0K\n"
    site.set_check(commit, "unit", "failed", "noise\n" * 50_000 + ending)
    site.project.add_status(commit, "scanner", "failed", description="2 findings")

    log, summary = map(forge.log_tail, forge.checks(commit))
    assert (
        log.encode()
        == ("noise\n" * 50_000 + "FAILED testé\n\n  at line 3 of 4\n\n").encode()[-LOG_TAIL_BYTES:]
    )
    assert summary == "2 findings"


def test_a_time_that_the_job_itself_printed_stays_in_its_log(site, forge, commit):
    printed = "2026-05-06T07:08:09.000001Z 00O x\n2026-05-06T07:08:09.000002Z ERROR boom\n"
    site.set_check(commit, "unit", "failed", printed)
    assert [forge.log_tail(check) for check in forge.checks(commit)] == [printed]


def test_a_trigger_job_gives_the_log_of_the_job_that_failed_below_it(site, forge, commit):
    add = site.project.add_status
    child, grandchild, unwatched = (
        site.project.add_pipeline(commit, "topic", "parent_pipeline") for _ in range(3)
    )
    add(commit, "backend", "failed", downstream=child)
    add(commit, "flaky", "failed", child, trace="Timed out", allow_failure=True)
    add(commit, "database", "failed", child, downstream=grandchild)
    add(commit, "lint", "success", grandchild, trace="Clean")
    add(commit, "unit", "failed", grandchild, trace="1 != 2")
    add(commit, "docs", "success", downstream=unwatched)  # without `strategy`, it does not wait
    add(commit, "links", "failed", unwatched, trace="404")
    add(commit, "other-project", "failed", downstream=99)

    assert {
        check.name: forge.log_tail(check) for check in forge.checks(commit) if check.state == "failed"
    } == {
        "backend": "In a child pipeline, unit failed:\n1 != 2\n",
        "other-project": "failed",
    }


@pytest.fixture
def merged_results(site, commit):
    """A merge request from `topic`, whose merged-results pipeline has failed."""
    site.server.settings["merge_pipelines_enabled"] = True
    request = site.thread(site.open_pull("loopbot", "topic", "Work"))
    pipeline = site.project.add_merged_results_pipeline(request)
    site.project.add_status(pipeline.sha, "unit", "failed", trace="1 != 2")
    return request


def test_merged_results_count_for_the_head_that_they_merged(site, forge, commit, merged_results, tmp_path):
    site.set_check(commit, "lint", "passed")
    lint, unit = sorted(forge.checks(commit), key=lambda check: check.name)
    assert (lint.state, unit.state, forge.log_tail(unit)) == ("passed", "failed", "1 != 2\n")
    assert forge.checks(site.server.repository.head("release/2.x")) == []

    script = 'git commit -q --allow-empty -m Mend && git push -q "$0" topic'
    subprocess.run(["sh", "-ec", script, site.clone_url], cwd=tmp_path, check=True)
    assert forge.checks(merged_results.sha) == []
    site.set_check(site.project.add_merged_results_pipeline(merged_results).sha, "unit", "passed")
    assert [(check.name, check.state) for check in forge.checks(merged_results.sha)] == [("unit", "passed")]


def test_a_failed_merged_results_pipeline_leads_to_a_revision(open_world):
    world = open_world("gitlab").start("alpha")
    site = world.site
    site.server.settings["merge_pipelines_enabled"] = True
    world.run()
    (request,) = site.project.open_requests()
    site.set_check(site.project.add_merged_results_pipeline(request).sha, "unit", "failed", "MERGED 1 != 2")
    asked = len(world.model.requests)
    world.loopbot("run")
    assert "MERGED 1 != 2" in str(world.model.requests[asked:])


def test_the_status_does_not_displace_a_merged_results_pipeline(site, forge, commit, merged_results):
    failed = site.project.pipelines[merged_results.head_pipeline]
    forge.set_status(commit, "success", "V1-verified")
    assert (merged_results.head_pipeline, site.status(failed.sha)) == (failed.id, ("success", "V1-verified"))

    site.project.add_outside_status(commit, "scanner", "success", "")
    assert merged_results.head_pipeline != failed.id
    assert {check.name: check.state for check in forge.checks(commit)} == {
        "unit": "failed",
        "scanner": "passed",
    }


def test_dispatch_starts_a_pipeline_only_in_ci_and_where_it_may(site, forge, commit):
    in_ci = site.forge(workflow=".gitlab-ci.yml")
    assert (forge.dispatch(), in_ci.dispatch()) == (False, True)
    protect(site, "release/*")
    assert not in_ci.dispatch()
    protect(site, "release/2.x", merge=30)
    assert in_ci.dispatch()
    assert [(each["ref"], each["source"]) for each in site.server.pipelines] == [("release/2.x", "api")] * 2


def test_a_protected_branch_stops_the_whole_push_and_the_work_is_published_later(open_world):
    world = open_world("gitlab").start("alpha")
    protect(world.site, "loopbot/*")
    ran = world.loopbot("run")
    assert ran.code == 3 and "not allowed to push code to protected branches" in ran.err
    assert (sorted(world.heads()), world.site.pulls()) == (["loopbot-ledger", "main"], [])

    protect(world.site, "loopbot*", push=30)
    asked = len(world.model.requests)
    world.run()
    assert (len(world.site.pulls()), len(world.model.requests)) == (1, asked)


@pytest.mark.parametrize(("scope", "code"), [("api", 0), ("read_api", 3)])
def test_the_api_scope_is_enough_to_push(open_world, scope, code):
    world = open_world("gitlab").start("alpha")
    world.site.server.token["scopes"] = [scope]
    assert ("token" in problems(world.site.forge())) == bool(code)
    assert world.loopbot("run").code == code
    assert len(world.site.pulls()) == (not code)


def test_an_idle_run_costs_the_same_with_5000_old_issues(site, issue, commit):
    site.seed_history(5000)
    ref = site.open_pull("loopbot", "topic", "Work")
    forge = site.forge()
    assert site.server.requests == []

    forge.default_branch(), forge.remote(), forge.login(), forge.requested("loop")
    assert [thread.ref for thread in forge.changed(clock.now() - 3600)] == [issue, ref]
    assert len(site.server.requests) == 6
    forge.checks(forge.pull(ref.number).head)
    assert len(site.server.requests) == 8


@pytest.mark.parametrize("status", [502, 429, HANG_UP])
def test_a_write_that_took_effect_is_not_repeated(site, forge, issue, status):
    site.server.fail("POST", "/notes", status, after_effect=True)
    with pytest.raises(ServiceError) as failure:
        forge.comment(issue, "Queued.")
    assert not isinstance(failure.value, Refused)
    assert site.comments(issue) == [("loopbot", "Queued.")]


def test_a_read_waits_as_long_as_the_rate_limit_asks_within_a_bound(site, forge, waits):
    site.server.fail("GET", "/user", 429, headers={"Retry-After": "7"}, body=b"Retry later\n")
    assert (forge.login(), waits) == ("loopbot", [7])

    site.server.fail("GET", "/issues", 429, headers={"Retry-After": "3600"})
    with pytest.raises(ServiceError, match="run again in 3600 s"):
        forge.changed(0)
    assert waits == [7]


def test_a_page_that_is_not_the_api_is_a_service_error(site, forge, waits):
    site.server.fail("GET", "/user", 200, times=10, body=b"<html>Sign in</html>")
    with pytest.raises(ServiceError, match="address is right"):
        forge.login()


def test_wrong_tokens_and_paths_say_what_to_change(site, forge, issue):
    with pytest.raises(UsageError, match="LOOPBOT_TOKEN") as failure:
        site.forge(token="dummy-job-token").default_branch()
    assert "dummy-job-token" not in str(failure.value)
    with pytest.raises(UsageError, match=r"no project tools/demo.*LOOPBOT_REPO"):
        site.forge(repo="tools/demo").changed(0)
    with pytest.raises(NotFound):
        forge.pull(issue.number)
    site.server.token["scopes"] = ["read_api"]
    with pytest.raises(UsageError, match="`api` scope"):
        forge.comment(issue, "Queued.")


def test_a_reply_in_an_issues_thread_runs_no_action_and_stays_listed_once_resolved(site, forge, issue):
    first = site.say("operator", issue, "Why?", discussion="a" * 40)
    (note,) = forge.comments(issue)
    first.resolved = True
    forge.reply(issue, note, "Because.\n/close")
    assert [(each.author, each.discussion) for each in forge.comments(issue)] == [(site.bot, "a" * 40)]
    assert not site.project.quick_actions


def test_a_note_runs_no_action_and_needs_the_diff_to_be_worked_out(site, forge, commit):
    place = Place(site.push_to_fork("stranger", "theirs", {"a.txt": "one\n"}), "a.txt", 1)
    ref = site.open_pull("stranger", "theirs", "Theirs", fork=True)
    forge.note(ref, "Why?\n/merge", place)
    site.thread(ref).diff_refs = None
    with pytest.raises(Refused, match="diff is not at"):
        forge.note(ref, "Too early", place)
    assert site.inline_notes(ref) == [(site.bot, "a.txt", 1, "Why?\n\\/merge")]
    assert not site.project.quick_actions


def test_a_reviewer_is_asked_again_only_after_answering_and_is_never_replaced(site, forge, commit):
    ref = site.open_pull(site.bot, "topic", "Change it")
    site.server.most_reviewers = 1
    (warning,) = forge.request_reviews(ref.number, ["writer", "operator"])
    assert "`operator`" in warning and site.reviewers(ref) == ["writer"]
    site.say("writer", ref, "Not yet")
    for _ in range(2):
        assert forge.request_reviews(ref.number, ["writer"]) == []
    assert site.project.quick_actions == [(site.bot, "request_review")]


def test_doctor_passes_a_good_set_up_without_writing(site, forge):
    site.project.labels.add("loop")
    protect(site, "release/*", merge=30)
    assert problems(forge) == {}
    assert {method for method, _ in site.server.requests} == {"GET"}


def test_doctor_names_each_fault(site, forge):
    site.server.token["scopes"] = ["read_api"]
    site.server.members["loopbot"] = 20
    site.server.settings |= {"merge_requests_access_level": "disabled", "builds_access_level": "disabled"}
    protect(site, "*")
    assert problems(forge) == {
        **dict.fromkeys(["token", "role", "merge requests"], "failed"),
        **dict.fromkeys(["branch loopbot-ledger", "branch loopbot/issue-1"], "failed"),
        **dict.fromkeys(["CI", "label", "next job"], "warning"),
    }


@pytest.mark.parametrize(
    ("grant", "state"),
    [
        ({"access_level": 30}, None),
        ({"access_level": None, "user_id": 5}, None),
        ({"access_level": None, "group_id": 3}, "warning"),
        ({"access_level": 30, "deploy_key_id": 1}, "failed"),
        ({"access_level": 30, "user_id": 1}, "failed"),
    ],
)
def test_doctor_reads_who_a_rule_lets_push(site, forge, grant, state):
    protect(site, "loopbot-*", push=0, also=[grant])
    assert problems(forge).get("branch loopbot-ledger") == state


def test_doctor_warns_of_an_expiring_token_and_of_what_it_cannot_see(site, forge):
    site.server.token["expires_at"] = clock.day(clock.now() + 3 * 86400)
    site.server.fail("GET", "/protected_branches", 403)
    assert problems(forge) == dict.fromkeys(["token", "label", "branch rules"], "warning")
