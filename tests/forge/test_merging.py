"""Merging on every forge: only the proved head, and only as the forge's own rules allow."""

import subprocess

import pytest

from loopbot.core.errors import Forbidden, NotFound, Refused, ServiceError
from loopbot.core.settings.config import MergePolicy
from loopbot.core.threads import Ref
from loopbot.forge import hosted as hosted_forge
from loopbot.forge import local as local_forge
from loopbot.forge import merging
from tests.forge.test_contract import BRANCH, EVERY, HOSTED, TEXT, Clone, needs_of

FAKES = ["github", "gitlab"]
GITEA_STYLES = ("fast_forward_only_merge", "merge_commits", "squash_merge", "rebase", "rebase_explicit")


def on(*names, plain=()):
    """Only a full run takes those that are not `plain`."""
    rows = [pytest.param(name, marks=() if name in plain else pytest.mark.long) for name in names]
    return pytest.mark.parametrize("site", rows, indirect=True)


hosted, every = on(*HOSTED), on(*EVERY)


@pytest.fixture
def site(request, open_site, monkeypatch):
    # The real server needs time to check a pull request, and more of it on a busy machine.
    monkeypatch.setattr(merging, "PAUSES_SECONDS", (0.5,) * 20 if request.param == "gitea" else (0, 0))
    return open_site(request.param)


@pytest.fixture
def clone(site, tmp_path):
    return Clone(tmp_path / "clone", site)


@pytest.fixture
def pull(site, clone):
    clone.commit(BRANCH, "change.txt")
    return site.forge().open_pull(BRANCH, "main", "feat: change it", TEXT, draft=False)


@pytest.fixture
def ref(pull):
    return Ref("pull", pull.number)


def merge(site, pull, is_current=True):
    return site.forge().merge(pull.number, pull.head, is_current)


def tip(clone, branch="main"):
    clone.git("fetch", clone.url, branch)
    return clone.git("rev-parse", "FETCH_HEAD")


def parents(clone):
    return clone.git("rev-parse", f"{tip(clone)}^@").split()


def move_base(clone, path="other.txt"):
    clone.git("checkout", "--detach", clone.first)
    return clone.commit("main", path, "another\n")


def assert_refused(site, clone, pull, words=None, is_current=True):
    before = tip(clone)
    with pytest.raises(Refused, match=words):
        merge(site, pull, is_current)
    assert tip(clone) == before


def allow_on_gitea(site, *styles):
    allowed = {f"allow_{style}": style in styles for style in GITEA_STYLES}
    site.api("operator", "PATCH", "", {"has_pull_requests": True, **allowed})


def make_bot_an_administrator(site):
    if site.name == "gitea":
        site.add_collaborator(site.bot, "admin")
    elif site.name == "github":
        site.server.roles[site.bot] = "admin"
    else:
        site.server.members[site.bot] = 50


def diagnosis(site):
    lines = site.forge().diagnose(needs_of(merge=MergePolicy()))
    found = [line for line in lines if line.name in ("merging", "moving base")]
    assert all(line.remedy for line in found if line.state != "ok")
    return {line.name: line.state for line in found}


@on(*EVERY, plain=[*FAKES, "local"])
def test_a_merge_lands_the_head_once_and_keeps_the_branch(site, clone, pull):
    assert merge(site, pull) is True
    landed = tip(clone)
    assert pull.head in (landed, *parents(clone)) and tip(clone, BRANCH) == pull.head
    assert site.forge().pull(pull.number).state == "merged"
    assert merge(site, pull) is True and tip(clone) == landed


@every
def test_a_later_commit_is_not_merged_nor_taken_for_the_proved_one(site, clone, pull, ref):
    clone.commit(BRANCH, "later.txt")
    assert_refused(site, clone, pull, pull.head[:7])
    site.merge(ref)
    assert_refused(site, clone, pull, pull.head[:7])


@on(*HOSTED, plain=["github"])
def test_the_forge_itself_guards_the_head(site, clone, pull, monkeypatch):
    forge = site.forge()
    monkeypatch.setattr(forge, "pull", lambda _: pull)  # as it was read just before the push
    clone.commit(BRANCH, "later.txt")
    with pytest.raises(Refused, match="409"):
        forge.merge(pull.number, pull.head, True)
    assert tip(clone) == clone.first


@every
def test_a_draft_or_a_closed_one_is_refused(site, clone, pull, ref):
    site.forge().update_pull(pull.number, pull.title, pull.body, draft=True)
    assert_refused(site, clone, pull, "draft")
    site.close("operator", ref)
    assert_refused(site, clone, pull, "closed")


@every
def test_one_that_is_behind_gets_a_merge_commit(site, clone, pull):
    moved = move_base(clone)
    assert merge(site, pull, is_current=False)
    assert parents(clone) == [moved, pull.head]
    assert clone.git("ls-tree", "--name-only", tip(clone)).split() == ["README.md", "change.txt", "other.txt"]


@every
def test_a_conflict_is_refused(site, clone, pull, monkeypatch):
    monkeypatch.setattr(merging, "PAUSES_SECONDS", (0,))
    move_base(clone, "change.txt")
    assert_refused(site, clone, pull, "(?i)conflict", is_current=False)


@every
def test_a_base_that_has_moved_is_refused_where_the_forge_can(site, clone, pull):
    if site.name == "github":
        site.protect("main", checks=["tests"], up_to_date=True)
        site.set_check(pull.head, "tests", "passed")
    elif site.name == "gitlab":
        site.server.settings["merge_method"] = "ff"
    elif site.name == "gitea":
        allow_on_gitea(site, *GITEA_STYLES)
    assert diagnosis(site) == {"merging": "ok"}
    move_base(clone)
    assert_refused(site, clone, pull, "has moved|behind|need_rebase")


@on(*HOSTED, plain=["github"])
@pytest.mark.parametrize("is_administrator", [pytest.param(False, marks=pytest.mark.long), True])
def test_no_token_gets_past_a_rule(site, clone, pull, ref, is_administrator):
    site.protect("main", checks=["tests"], approvals=1)
    if is_administrator:
        make_bot_an_administrator(site)
    assert diagnosis(site)["merging"] == "warning"
    site.set_check(pull.head, "tests", "passed")
    assert_refused(site, clone, pull)
    site.approve("writer", ref)
    site.set_check(pull.head, "tests", "failed")
    assert_refused(site, clone, pull)
    site.set_check(pull.head, "tests", "passed")
    site.set_check(pull.head, "optional", "failed")
    assert merge(site, pull)


@hosted
def test_a_protected_branch_takes_a_push_from_the_operator_alone(site, clone, pull):
    site.protect("main")
    remote = site.forge().remote()
    url = remote.url.replace("://", f"://{remote.user}:{remote.token}@")
    with pytest.raises(AssertionError, match="declined"):
        clone.git("push", url, "HEAD:refs/heads/main")
    clone.git("push", url, "HEAD:refs/heads/loopbot/other")
    assert move_base(clone) == tip(clone)


@on(*FAKES)
def test_an_undecided_forge_is_given_a_bounded_time(site, clone, pull, ref):
    site.thread(ref).undecided = 100
    assert_refused(site, clone, pull, "still working|checking")
    site.thread(ref).undecided = 3
    assert merge(site, pull)


@on(*FAKES)
def test_a_merge_whose_answer_was_lost_is_not_made_again(site, pull):
    site.server.fail("PUT", "/merge$", 502, after_effect=True)
    with pytest.raises(ServiceError) as caught:
        merge(site, pull)
    assert not isinstance(caught.value, Refused) and merge(site, pull)
    assert [method for method, _ in site.server.requests].count("PUT") == 1


@hosted
def test_a_squash_where_no_merge_commit_is_allowed(site, clone, pull):
    if site.name == "gitea":
        allow_on_gitea(site, "squash_merge", "rebase")
    elif site.name == "github":
        site.server.features["allow_merge_commit"] = False
    else:
        site.server.settings["squash_option"] = "always"
    assert merge(site, pull) and parents(clone) == [clone.first] and tip(clone) != pull.head


@on("github")
@pytest.mark.parametrize(
    ("rule", "subject"),
    [
        ("required_linear_history", "feat: change it (#1)"),
        (("pull_request", {"allowed_merge_methods": ["rebase"]}), "Write change.txt"),
        (None, "feat: change it (#1)"),
    ],
)
def test_github_s_rules_choose_the_method(site, clone, pull, rule, subject):
    if rule:
        site.server.rules["main"], site.server.bypass = [rule], "always"
    else:  # a classic one, which the token is not shown
        site.server.protected, site.server.protection = (
            {"main"},
            {"required_linear_history": {"enabled": True}},
        )
    assert merge(site, pull) and clone.git("log", "-1", "--format=%s", tip(clone)) == subject


@on(*FAKES, plain=["gitlab"])
def test_a_queue_is_joined_once_and_never_skipped(site, clone, pull, ref):
    make_bot_an_administrator(site)
    if site.name == "github":
        site.server.classic_queues.add("main")
    else:
        site.server.settings |= {"merge_trains_enabled": True, "merge_pipelines_enabled": True}
    assert diagnosis(site) == {"merging": "ok"}
    assert merge(site, pull) is False and merge(site, pull) is False
    assert getattr(site.thread(ref), "queued" if site.name == "github" else "on_train")
    assert tip(clone) == clone.first


@on("gitea")
def test_gitea_fast_forwards_if_it_may_and_needs_some_style(site, clone, pull):
    allow_on_gitea(site)
    assert diagnosis(site) == {"merging": "failed", "moving base": "warning"}
    assert_refused(site, clone, pull, "merge style")
    allow_on_gitea(site, *GITEA_STYLES)
    site.api("operator", "PATCH", "", {"has_pull_requests": True, "default_delete_branch_after_merge": True})
    assert merge(site, pull) and tip(clone) == tip(clone, BRANCH) == pull.head


@hosted
def test_a_token_that_may_not_merge_is_told_so(site, clone, pull):
    site.protect("main")
    if site.name == "gitea":
        allowlist = {"enable_merge_whitelist": True, "merge_whitelist_usernames": ["operator"]}
        site.api("operator", "PATCH", "/branch_protections/main", allowlist)
    elif site.name == "github":
        site.server.rules["main"].append("update")
    else:
        site.server.protected_branches[0]["merge_access_levels"] = [{"access_level": 40}]
        with pytest.raises(Forbidden, match="Allow loopbot to merge"):  # and not a bad token
            merge(site, pull)
    assert diagnosis(site)["merging"] == "failed"
    assert_refused(site, clone, pull)


@hosted
def test_doctor_speaks_of_merging_only_if_it_is_wanted(site, clone):
    if site.name == "gitea":
        allow_on_gitea(site, "merge_commits")
    assert not {"merging", "moving base"} & {line.name for line in site.forge().diagnose(needs_of())}
    assert diagnosis(site) == {"merging": "ok", "moving base": "warning"}


@on("github", "gitea")
def test_doctor_says_nothing_of_a_hidden_rule(site, clone):
    if site.name == "gitea":
        allow_on_gitea(site, "merge_commits")
        site.protect("main")
    else:
        site.server.protected = {"main"}
    assert diagnosis(site) == {"merging": "ok"}
    make_bot_an_administrator(site)
    assert diagnosis(site) == {"merging": "ok", "moving base": "warning"}


@on("github")
def test_a_rule_that_the_token_may_bypass_does_not_hold_the_base(site, clone):
    site.protect("main", checks=["tests"], up_to_date=True)
    site.server.bypass = "pull_requests_only"
    assert diagnosis(site) == {"merging": "ok", "moving base": "warning"}


@on("local")
@pytest.mark.parametrize("path", ["README.md", "change.txt"])
def test_a_checked_out_base_moves_only_with_a_clean_work_tree(site, clone, pull, path):
    def git(*arguments):
        return subprocess.run(["git", *arguments], cwd=site.folder, capture_output=True, text=True).stdout

    git("config", "--unset", "receive.denyCurrentBranch")
    (site.folder / path).write_text("mine\n")
    assert_refused(site, clone, pull, "commit or stash")
    assert (site.folder / path).read_text() == "mine\n"
    git("stash", "--include-untracked")
    assert merge(site, pull) and tip(clone) == pull.head
    assert (site.folder / "change.txt").exists() and not git("status", "--porcelain")
    assert not git("config", "receive.denyCurrentBranch")


@hosted
def test_an_objection_stands_until_its_author_approves(site, pull, ref):
    forge = site.forge()
    assert forge.objectors(pull.number) == []
    site.approve("operator", ref)
    for user in ("writer", "operator"):
        site.request_changes(user, ref, "Not like this.")
    site.say("writer", ref, "Also this.")
    if site.name != "gitlab":  # where any later review replaces the verdict
        site.review("writer", ref, "And this.")
    assert forge.objectors(pull.number) == ["operator", "writer"]
    site.approve("writer", ref)
    assert forge.objectors(pull.number) == ["operator"]


@on("github", "gitea")
def test_an_objection_outlasts_a_new_request_but_not_its_dismissal(site, pull, ref):
    site.request_changes("writer", ref, "Not like this.")
    assert site.forge().request_reviews(pull.number, ["writer"]) == []
    assert site.forge().objectors(pull.number) == ["writer"]
    if site.name == "github":
        site.thread(ref).reviews[0].state = "DISMISSED"
    else:
        path = f"/pulls/{ref.number}/reviews/{site.reviews(ref)[0]['id']}/dismissals"
        site.api("operator", "POST", path, {"message": "Done."})
    assert site.forge().objectors(pull.number) == []


@every
def test_open_pulls_are_anyone_s_the_latest_first(site, clone, pull, later, monkeypatch):
    refs = []
    for branch in ("closed", "theirs"):
        later(5)
        clone.commit(branch, f"{branch}.txt")
        refs.append(site.open_pull("writer", branch, branch))
    site.close("writer", refs[0])
    found = [(each.branch, each.author) for each in site.forge().open_pulls()]
    assert found == [("theirs", "writer"), (BRANCH, site.bot)]
    for module in (hosted_forge, local_forge):
        monkeypatch.setattr(module, "MOST_OPEN_PULLS", 1)
    if site.name != "gitea":  # whose clock does not move with ours
        later(5)
        site.forge().update_pull(pull.number, pull.title, "Changed.", draft=False)
        assert [each.number for each in site.forge().open_pulls()] == [pull.number]


@every
def test_an_issue_is_edited_in_place_and_its_text_stays_text(site, clone):
    forge = site.forge()
    number = forge.open_issue("Dashboard", "Nothing yet.")
    forge.edit_issue(number, f"{TEXT}\n/close")
    [issue] = site.issues()
    assert (issue.title, issue.state) == ("Dashboard", "open") and issue.body.startswith(TEXT)
    if site.name == "local":
        number += 1
    else:
        site.delete_issue(issue.ref)
    with pytest.raises(NotFound):
        forge.edit_issue(number, "Gone.")
