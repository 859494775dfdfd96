"""One contract for every forge: what people do on a site, and what the adapter then says."""

import base64
import re
import subprocess
import time

import pytest
from msgspec.structs import replace

from loopbot.core.errors import Forbidden, Locked, NotFound, Refused, ServiceError, UsageError
from loopbot.core.settings.config import Config
from loopbot.core.threads import Needs, Place, Ref
from loopbot.forge import http
from loopbot.forge.locate import connect, locate
from loopbot.git.checkout import Checkout
from loopbot.git.origin import Origin
from loopbot.git.work_folder import open_work_folder

HOSTED = ["gitea", "github", "gitlab"]
EVERY = [*HOSTED, "local"]
BRANCH = "loopbot/issue-1"
TEXT = 'Ünïcode 日本語, `code` and "quotes"\n\n<!-- hidden -->\n- a list'

FORTY_LINES = "".join(f"line {number}\n" for number in range(1, 41))


class Clone:
    """The operator's own copy, with a first commit pushed to the default branch."""

    def __init__(self, folder, site, default_branch="main"):
        self.folder, self.url, self.default_branch = folder, site.clone_url, default_branch
        folder.mkdir()
        self.git("init", "-b", default_branch)
        self.first = self.commit(default_branch, "README.md")
        if site.name == "gitea":
            site.await_first_push()

    def git(self, *arguments):
        done = subprocess.run(["git", *arguments], cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, branch, path, text="one\ntwo\nthree\n"):
        """Adds to the commit last made, and pushes it to the branch."""
        (self.folder / path).write_text(text)
        self.git("add", path)
        self.git("commit", "-m", f"Write {path}")
        self.git("push", self.url, f"HEAD:refs/heads/{branch}")
        return self.git("rev-parse", "HEAD")


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(http, "PAUSES_SECONDS", (0, 0, 0))


@pytest.fixture(params=EVERY)
def site(request, open_site):
    return open_site(request.param)


hosted = pytest.mark.parametrize("site", HOSTED, indirect=True)


@pytest.fixture
def clone(site, tmp_path):
    return Clone(tmp_path / "clone", site)


@pytest.fixture
def forge(site, clone):
    return site.forge()


@pytest.fixture
def pull(forge, clone):
    clone.commit(BRANCH, "change.txt")
    return forge.open_pull(BRANCH, "main", "feat: change it", TEXT, draft=False)


@pytest.fixture
def theirs(site, clone):
    """A fork's pull request, which renames a file, adds a 41st line to it, and adds another file."""
    clone.commit("main", "old.txt", FORTY_LINES)
    files = {"old.txt": None, "new.txt": f"{FORTY_LINES}added\n", 'docs/a "ü" b.txt': "one\n"}
    head = site.push_to_fork("stranger", "theirs", files)
    return site.open_pull("stranger", "theirs", "From outside", fork=True), head


def ref_of(pull):
    return Ref("pull", pull.number)


def needs_of(branches=("loopbot-ledger", BRANCH), base="main", public_key="", **settings):
    return Needs(config=Config(**settings), branches=list(branches), base=base, public_key=public_key)


def thread(forge, ref):
    (found,) = (each for each in forge.changed(0) if each.ref == ref)
    return found


@pytest.mark.parametrize("name", EVERY)
def test_the_default_branch_is_read_not_assumed(name, open_site, tmp_path):
    site = open_site(name, default_branch="release/2.x")
    Clone(tmp_path / "clone", site, "release/2.x")
    assert site.forge().default_branch() == "release/2.x"


def test_the_bot_knows_its_forge_and_its_name(site, forge):
    assert (forge.name, forge.login()) == (site.name, site.bot)


def test_the_remote_lets_the_bot_push(forge, clone):
    remote = forge.remote()
    credentials = base64.b64encode(f"{remote.user}:{remote.token}".encode()).decode()
    header = f"http.extraHeader=Authorization: Basic {credentials}"
    clone.git("-c", header, "push", remote.url, "HEAD:refs/heads/loopbot/pushed")
    assert clone.first in clone.git("ls-remote", clone.url, "loopbot/pushed")


def test_the_operator_can_write(forge):
    assert forge.can_write("operator")


@hosted
def test_only_people_who_may_push_can_write(site):
    forge = site.forge()
    names = ["operator", "writer", "reader", "stranger", "nobody", "some-app[bot]", ""]
    assert [name for name in names if forge.can_write(name)] == ["operator", "writer"]


def test_an_issue_that_the_bot_opens_is_seen_and_closed(site, forge):
    ref = Ref("issue", forge.open_issue("Stuck: 日本語 #1", TEXT))
    assert [(each.ref, each.title, each.body, each.state) for each in site.issues()] == [
        (ref, "Stuck: 日本語 #1", TEXT, "open")
    ]
    forge.close(ref)
    forge.close(ref)
    assert [each.state for each in site.issues()] == ["closed"]


def test_changed_lists_issues_and_pulls_in_any_state(site, forge, pull):
    kept, closed = site.open_issue("operator", "Kept", TEXT), site.open_issue("operator", "Closed")
    site.close("operator", closed)
    found = {each.ref: each for each in forge.changed(0)}
    assert {ref: each.open for ref, each in found.items()} == {kept: True, closed: False, ref_of(pull): True}
    assert (found[kept].title, found[kept].body, found[kept].author) == ("Kept", TEXT, "operator")
    assert (found[closed].body, found[ref_of(pull)].author) == ("", site.bot)


def test_changed_includes_its_own_moment_and_nothing_earlier(site, forge):
    ref = site.open_issue("operator", "Slugs lose accents")
    updated = thread(forge, ref).updated
    assert [each.ref for each in forge.changed(updated)] == [ref]
    assert forge.changed(updated + 2) == []


@hosted
def test_requested_are_open_issues_with_the_label_or_the_bot(site, forge, pull):
    labelled, assigned, both, closed, other = (site.open_issue("operator", f"Issue {n}") for n in range(5))
    assert forge.requested("loop") == []
    for ref in (labelled, both, closed, ref_of(pull)):
        site.label("operator", ref)
    for ref in (assigned, both):
        site.assign_bot("operator", ref)
    site.label("operator", other, "bug")
    site.close("operator", closed)
    found = sorted(forge.requested("loop"), key=lambda each: each.ref.number)
    assert [(each.ref, each.labels, each.assignees) for each in found] == [
        (labelled, ("loop",), ()),
        (assigned, (), (site.bot,)),
        (both, ("loop",), (site.bot,)),
    ]


@hosted
def test_requesters_are_who_labelled_and_who_assigned_not_who_wrote(site):
    forge, ref = site.forge(), site.open_issue("stranger", "Please")
    site.label("operator", ref, "bug")
    assert forge.requesters(thread(forge, ref), "loop") == []
    site.label("writer", ref)
    assert forge.requesters(thread(forge, ref), "loop") == ["writer"]
    site.assign_bot("operator", ref)
    assert sorted(forge.requesters(thread(forge, ref), "loop")) == ["operator", "writer"]


def test_comments_come_oldest_first_with_stable_ids(site, forge):
    ref = site.open_issue("operator", "Talk")
    assert forge.comments(ref) == []
    site.say("operator", ref, "First")
    forge.comment(ref, TEXT)
    before = forge.comments(ref)
    site.say("operator", ref, "Third")
    site.close("operator", ref)
    found = forge.comments(ref)
    expected = [("operator", "First"), (site.bot, TEXT), ("operator", "Third")]
    assert [(each.author, each.body) for each in found] == site.comments(ref) == expected
    assert found[:2] == before
    assert len({each.id for each in found}) == 3
    assert {(each.kind, each.edited) for each in found} == {("comment", False)}
    assert found[0].created <= found[1].created <= found[2].created


@hosted
@pytest.mark.long
def test_comment_250_is_found(site):
    ref = site.open_issue("operator", "Long")
    for number in range(1, 251):
        site.say("operator", ref, f"Comment {number}")
    assert [each.body for each in site.forge().comments(ref)] == [f"Comment {n}" for n in range(1, 251)]


@hosted
def test_more_issues_than_a_page_holds_are_all_listed(site):
    refs = [site.open_issue("operator", f"Issue {number}") for number in range(105)]
    for ref in refs:
        site.assign_bot("operator", ref)
    forge = site.forge()
    for found in (forge.changed(0), forge.requested("loop")):
        assert sorted((each.ref for each in found), key=lambda ref: ref.number) == refs


def test_an_issue_and_a_pull_keep_their_own_comments(site, forge, pull):
    issue = site.open_issue("operator", "Talk")
    forge.comment(issue, "On the issue")
    forge.comment(ref_of(pull), "On the pull request")
    (on_issue,), (on_pull,) = forge.comments(issue), forge.comments(ref_of(pull))
    assert (on_issue.body, on_pull.body) == ("On the issue", "On the pull request")
    assert on_issue.id != on_pull.id


@hosted
@pytest.mark.parametrize("kind", ["issue", "pull"])
def test_a_lock_is_named_when_it_keeps_the_bot_out(site, forge, pull, kind):
    ref = ref_of(pull) if kind == "pull" else site.open_issue("operator", "Heated")
    site.lock(ref)
    forge.comment(ref, "A writer still may")
    site.remove_bot()
    with pytest.raises(Locked) as raised:
        forge.comment(ref, "Nobody else may")
    assert "Unlock" in raised.value.remedy
    assert site.comments(ref) == [(site.bot, "A writer still may")]


@hosted
def test_a_refusal_on_a_thread_that_is_not_locked_is_no_lock(site, forge):
    ref = site.open_issue("operator", "Quiet")
    site.archive()  # for which Gitea's status is 423 Locked
    with pytest.raises(Refused) as raised:
        forge.comment(ref, "Anyone there?")
    assert not isinstance(raised.value, Locked)


@hosted
def test_reviews_and_inline_notes_are_comments_too(site, forge, pull):
    site.say("operator", ref_of(pull), "Plain")
    site.review("writer", ref_of(pull), "Overall")
    site.review("operator", ref_of(pull), "Just here", path="change.txt", line=2)
    found = forge.comments(ref_of(pull))
    assert sorted((each.body, each.author, each.path, each.line) for each in found) == [
        ("Just here", "operator", "change.txt", 2),
        ("Overall", "writer", "", 0),
        ("Plain", "operator", "", 0),
    ]
    assert [each.body for each in found if each.kind == "inline"] == ["Just here"]
    assert len({each.id for each in found}) == 3


@hosted
def test_a_reply_joins_its_notes_sub_thread(site, forge, pull):
    ref = ref_of(pull)
    site.say("operator", ref, "Plain")
    for line in (1, 3):
        site.review("writer", ref, f"Line {line}", path="change.txt", line=line)
    plain, first, second = sorted(forge.comments(ref), key=lambda each: each.line)
    assert not plain.discussion and "" != first.discussion != second.discussion
    forge.reply(ref, first, TEXT)
    (reply,) = (each for each in forge.comments(ref) if each.author == forge.login())
    assert (reply.body, reply.discussion) == (TEXT, first.discussion)
    forge.reply(ref, reply, "And more")
    forge.reply(ref, plain, "At the top")
    assert site.sub_threads(ref) == [
        [("writer", "Line 1"), (site.bot, TEXT), (site.bot, "And more")],
        [("writer", "Line 3")],
    ]
    assert site.comments(ref) == [("operator", "Plain"), (site.bot, "At the top")]


def test_a_note_is_listed_on_its_line_and_as_nothing_else(site, forge, pull):
    ref = ref_of(pull)
    forge.note(ref, TEXT, Place(pull.head, "change.txt", 3))
    forge.note(ref, "Another", Place(pull.head, "change.txt", 1))
    expected = [(site.bot, "change.txt", 3, TEXT), (site.bot, "change.txt", 1, "Another")]
    found = forge.comments(ref)
    assert [(each.author, each.path, each.line, each.body) for each in found] == expected
    assert [(each.kind, each.edited) for each in found] == [("inline", False)] * 2
    assert (site.inline_notes(ref), site.comments(ref)) == (expected, [])


def test_a_forks_pull_takes_notes_on_a_renamed_file_and_a_new_one(site, forge, theirs):
    ref, head = theirs
    forge.note(ref, "Renamed", Place(head, "new.txt", 41, old_path="old.txt"))
    forge.note(ref, "New", Place(head, 'docs/a "ü" b.txt', 1))
    expected = [(site.bot, "new.txt", 41, "Renamed"), (site.bot, 'docs/a "ü" b.txt', 1, "New")]
    assert [(each.author, each.path, each.line, each.body) for each in forge.comments(ref)] == expected
    assert site.inline_notes(ref) == expected


def test_a_note_outside_the_pull_is_refused_and_is_not_in_the_next_ones_way(site, forge, clone, theirs):
    ref, head = theirs
    good = Place(head, "new.txt", 41, old_path="old.txt")
    wrong = [replace(good, line=line) for line in (0, 2, 42)]
    wrong += [Place(head, path, 1) for path in ("README.md", "old.txt", "nowhere.txt")]
    wrong += [replace(good, commit=commit) for commit in (clone.first, "1" * 40)]
    for place in wrong:
        with pytest.raises(Refused) as raised:
            forge.note(ref, "Lost", place)
        assert type(raised.value) is Refused
    forge.note(ref, "Found", good)
    assert site.inline_notes(ref) == [(site.bot, "new.txt", 41, "Found")]


def test_a_note_on_a_commit_that_was_pushed_away_is_refused(site, forge, clone, pull):
    clone.git("commit", "--amend", "-m", "Write it again")
    clone.git("push", "--force", clone.url, f"HEAD:refs/heads/{BRANCH}")
    if site.name == "gitea":
        site.await_pushes(ref_of(pull))
    with pytest.raises(Refused):
        forge.note(ref_of(pull), "Too late", Place(pull.head, "change.txt", 1))
    assert site.inline_notes(ref_of(pull)) == []


@pytest.mark.parametrize("site", ["github", "gitlab"], indirect=True)
def test_a_lock_is_named_when_it_keeps_a_note_out_but_not_for_a_wrong_line(site, forge, pull):
    ref, place = ref_of(pull), Place(pull.head, "change.txt", 1)
    site.lock(ref)
    with pytest.raises(Refused) as raised:
        forge.note(ref, "Lost", replace(place, line=9))
    assert not isinstance(raised.value, Locked)
    site.remove_bot()
    with pytest.raises(Locked):
        forge.note(ref, "Kept out", place)
    assert site.inline_notes(ref) == []


@pytest.mark.parametrize("site", ["github", "gitlab"], indirect=True)
def test_a_note_whose_answer_is_lost_is_not_sent_again(site, forge, pull):
    site.server.fail("POST", "/(comments|discussions)$", 502, after_effect=True)
    with pytest.raises(ServiceError):
        forge.note(ref_of(pull), "Once", Place(pull.head, "change.txt", 1))
    assert site.inline_notes(ref_of(pull)) == [(site.bot, "change.txt", 1, "Once")]


@hosted
def test_labels_are_added_and_never_created(site, forge, pull):
    site.label("operator", ref_of(pull), "kept")
    for name in ("Bug", "needs review"):
        site.create_label(name)
    for again in (forge, site.forge()):
        warnings = again.add_labels(pull.number, ["bug", "unheard-of", "needs review", "BUG"])
        assert warnings == ["The repository has no label `unheard-of`."]
        assert site.labels(ref_of(pull)) == ["Bug", "kept", "needs review"]
    assert forge.add_labels(pull.number, []) == []


@hosted
def test_reviewers_are_asked_and_asked_anew(site, forge, pull):
    ref = ref_of(pull)
    assert forge.request_reviews(pull.number, ["operator"]) == []
    for _ in range(2):
        warnings = forge.request_reviews(pull.number, ["nobody", site.bot, "@Writer", "writer", "no/team"])
        assert [each.split("`")[1] for each in warnings] == ["nobody", site.bot, "no/team"]
        assert site.reviewers(ref) == ["operator", "writer"]
    site.review("writer", ref, "Just here", path="change.txt", line=2)
    site.approve("operator", ref)
    assert site.reviewers(ref) == []
    assert forge.request_reviews(pull.number, ["writer", "operator"]) == []
    assert site.reviewers(ref) == ["operator", "writer"]


@hosted
def test_the_author_is_the_bots_account_or_unknown(site):
    assert re.fullmatch(r"(?i)loopbot <(\d+\+)?loopbot@[\w.]+>", site.forge().author())
    assert connect(*locate("auto", {**site.env, "LOOPBOT_TOKEN": "dummy-wrong"}, None)).author() == ""


@hosted
def test_an_attachment_is_fetched_up_to_a_size(site):
    forge, data = site.forge(), b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 100
    link = site.upload("operator", site.open_issue("operator", "Looks wrong"), data)
    assert forge.image(link, len(data), True) == data
    with pytest.raises(Refused, match="larger than 25,607 bytes"):
        forge.image(link, len(data) - 1, True)
    with pytest.raises(Refused, match="It is gone"):
        forge.image(re.sub("[0-9a-f]{12}", "0" * 12, link), len(data), True)


def test_an_opened_pull_reads_back_the_same(site, forge, clone, pull):
    assert (pull.state, pull.title, pull.body) == ("open", "feat: change it", TEXT)
    assert (pull.branch, pull.base, pull.head) == (BRANCH, "main", clone.git("rev-parse", "HEAD"))
    assert (pull.draft, pull.fork) == (False, False)
    assert pull.url
    assert forge.pull(pull.number) == forge.find_pull(BRANCH) == pull
    assert [(each.ref, each.title, each.body, each.branch, each.base) for each in site.pulls()] == [
        (ref_of(pull), "feat: change it", TEXT, BRANCH, "main")
    ]
    pushed = clone.commit(BRANCH, "more.txt")
    assert forge.pull(pull.number).head == pushed


def test_a_draft_becomes_ready_and_a_draft_again(site, forge, clone):
    clone.commit(BRANCH, "change.txt")
    opened = forge.open_pull(BRANCH, "main", "fix: first", "V1", draft=True)
    assert (opened.title, opened.draft, site.pulls()[0].draft) == ("fix: first", True, True)
    for title, body, draft in [("fix: second", "V2", False), ("fix: third", "V1 again", True)]:
        forge.update_pull(opened.number, title, body, draft)
        for shown in (forge.pull(opened.number), site.pulls()[0]):
            assert (shown.title, shown.body, shown.draft) == (title, body, draft)


def test_find_pull_takes_any_base_and_only_that_branch(forge, clone, pull):
    clone.commit(f"{BRANCH}--2", "stacked.txt")
    assert forge.find_pull(f"{BRANCH}--2") is None
    stacked = forge.open_pull(f"{BRANCH}--2", BRANCH, "feat: on top", "", draft=False)
    assert (stacked.base, stacked.body) == (BRANCH, "")
    assert forge.find_pull(f"{BRANCH}--2") == stacked
    assert forge.find_pull(BRANCH) == pull


def test_a_stacked_pull_can_be_moved_to_the_base(forge, clone, pull):
    clone.commit(f"{BRANCH}--2", "stacked.txt")
    stacked = forge.open_pull(f"{BRANCH}--2", BRANCH, "feat: on top", "", draft=False)
    forge.retarget(stacked.number, "main")
    moved = forge.pull(stacked.number)
    assert (moved.base, moved.state, moved.head) == ("main", "open", stacked.head)


def test_only_an_open_pull_makes_a_branch_a_base(site, forge, pull):
    assert forge.has_pull_into(pull.base) and not forge.has_pull_into(pull.branch)
    forge.close(ref_of(pull))
    assert not forge.has_pull_into(pull.base)


def test_find_pull_prefers_the_open_one_then_the_newest(site, forge, pull):
    site.close("operator", ref_of(pull))
    assert forge.find_pull(BRANCH).state == "closed"
    second = forge.open_pull(BRANCH, "main", "feat: again", "", draft=False)
    assert forge.find_pull(BRANCH).number == second.number != pull.number
    forge.close(ref_of(second))
    forge.close(ref_of(second))
    found = forge.find_pull(BRANCH)
    assert (found.number, found.state) == (second.number, "closed")


@hosted
def test_a_pull_that_is_refused_for_its_own_branches_is_not_forbidden(site, forge, pull):
    for branch, base in [(BRANCH, "main"), ("gone", "main"), (BRANCH, "gone")]:
        with pytest.raises(Refused) as raised:
            forge.open_pull(branch, base, "feat: twice", "", draft=False)
        assert not isinstance(raised.value, Forbidden)
    assert len(site.pulls()) == 1


@hosted
@pytest.mark.parametrize("state", ["closed", "merged"])
def test_a_pull_keeps_its_branchs_name_when_that_is_deleted_later(site, forge, clone, pull, state):
    if state == "merged":
        site.merge(ref_of(pull))
    else:
        site.close("operator", ref_of(pull))
    clone.git("push", clone.url, f":{BRANCH}")
    for found in (forge.pull(pull.number), forge.find_pull(BRANCH)):
        assert (found.state, found.branch, found.head, found.fork) == (state, BRANCH, pull.head, False)


@hosted
def test_the_base_follows_a_retarget(site, forge, clone, pull):
    clone.git("push", clone.url, f"{clone.first}:refs/heads/release/2.x")
    site.retarget(ref_of(pull), "release/2.x")
    assert forge.pull(pull.number).base == forge.find_pull(BRANCH).base == "release/2.x"


@hosted
def test_a_reopened_pull_has_changed(site, forge, pull):
    site.close("operator", ref_of(pull))
    time.sleep(1.1)  # times are kept in whole seconds
    since = int(time.time())
    site.reopen(ref_of(pull))
    assert [(each.ref, each.open) for each in forge.changed(since)] == [(ref_of(pull), True)]
    assert forge.pull(pull.number).state == "open"


@hosted
def test_one_thread_is_read_as_it_is_listed(site, forge, pull):
    issue = site.open_issue("operator", "Talk", TEXT)
    site.label("operator", issue)
    site.close("operator", issue)
    for ref in (issue, ref_of(pull)):
        assert replace(forge.thread(ref), updated=0) == replace(thread(forge, ref), updated=0)
    found = forge.thread(issue)
    assert (found.title, found.body, found.labels, found.open) == ("Talk", TEXT, ("loop",), False)


@hosted
def test_a_deleted_issue_is_not_found_and_its_number_is_not_used_again(site):
    forge, gone = site.forge(), site.open_issue("operator", "Spam")
    site.say("operator", gone, "More of it")
    site.delete_issue(gone)
    kept = site.open_issue("operator", "Kept")
    for ask in (forge.thread, forge.comments, forge.close, lambda ref: forge.comment(ref, "Anyone there?")):
        with pytest.raises(NotFound):
            ask(gone)
    assert [each.ref for each in forge.changed(0)] == [kept]


@hosted
def test_a_deleted_comment_leaves_the_others_as_they_were(site):
    forge, ref = site.forge(), site.open_issue("operator", "Talk")
    site.assign_bot("operator", ref)
    for text in ("First", "Second", "Third"):
        site.say("operator", ref, text)
    first, _, third = forge.comments(ref)
    site.delete_comment(ref, 1)
    assert forge.comments(ref) == [first, third]


@hosted
def test_a_forks_pull_is_marked_and_is_not_the_branchs(site, forge, clone):
    clone.commit(BRANCH, "change.txt")
    ref = site.open_pull("stranger", BRANCH, "From outside", fork=True)
    assert forge.pull(ref.number).fork
    assert forge.find_pull(BRANCH) is None


@hosted
def test_a_forks_head_is_fetched_by_its_id_from_the_repository_itself(site, forge, clone):
    own_ref = "refs/merge-requests/1/head" if site.name == "gitlab" else "refs/pull/1/head"
    with open_work_folder(Checkout(clone.folder)) as folder:
        origin = Origin(folder.store, forge.remote())

        def fetch_head():
            head = forge.pull(1).head
            assert clone.git("ls-remote", clone.url, own_ref, "theirs").split() == [head, own_ref]
            origin.fetch([head])
            return head, origin.store.read([f"{head}:theirs.txt"])

        first = site.push_to_fork("stranger", "theirs", {"theirs.txt": "first"})
        assert not origin.can_fetch(first)
        site.open_pull("stranger", "theirs", "From outside", fork=True)
        assert fetch_head() == (first, [b"first"])
        second = site.push_to_fork("stranger", "theirs", {"theirs.txt": "second"})
        assert fetch_head() == (second, [b"second"])


@pytest.mark.sampled
def test_a_merged_pull_keeps_the_head_that_was_merged(site, forge, clone, pull):
    merged = clone.commit(BRANCH, "fix.txt")
    site.merge(ref_of(pull))
    clone.commit(BRANCH, "too-late.txt")
    forge.close(ref_of(pull))
    for found in (forge.pull(pull.number), forge.find_pull(BRANCH)):
        assert (found.state, found.head) == ("merged", merged)


@hosted
@pytest.mark.parametrize("method", ["squash", "rebase"])
def test_a_merge_is_seen_after_its_branch_is_deleted(site, forge, pull, method):
    site.merge(ref_of(pull), method, delete_branch=True)
    for found in (forge.pull(pull.number), forge.find_pull(BRANCH)):
        assert (found.state, found.branch, found.head, found.fork) == ("merged", BRANCH, pull.head, False)


def test_the_status_can_be_set_again_and_is_no_check(site, forge, pull):
    assert site.status(pull.head) is None
    for state in ("pending", "pending", "failure", "success", "success"):
        forge.set_status(pull.head, state, f"Now {state}")
        assert site.status(pull.head) == (state, f"Now {state}")
    assert forge.checks(pull.head) == []


@hosted
def test_checks_give_each_ones_latest_result_and_a_failures_log(site, forge, clone, pull):
    site.set_check(pull.head, "lint", "failed")
    site.set_check(pull.head, "lint", "passed")
    site.set_check(pull.head, "deploy", "pending")
    site.set_check(pull.head, "tests", "failed", log="AssertionError: 1 != 2")
    found = sorted(forge.checks(pull.head), key=lambda check: check.name)
    assert [(check.name, check.state) for check in found] == [
        ("deploy", "pending"),
        ("lint", "passed"),
        ("tests", "failed"),
    ]
    assert "AssertionError: 1 != 2" in forge.log_tail(found[-1])
    assert forge.checks(clone.first) == []


def test_outside_ci_there_is_nothing_to_dispatch(forge):
    assert forge.dispatch() is False


def test_a_sound_set_up_has_no_failed_diagnosis(forge):
    found = forge.diagnose(needs_of())
    assert found
    assert [each for each in found if each.state == "failed"] == []
    assert all(each.remedy for each in found if each.state == "warning")


def test_a_pull_that_does_not_exist_is_not_found(forge):
    with pytest.raises(NotFound):
        forge.pull(404)


@hosted
def test_an_issue_that_does_not_exist_is_not_found(site):
    forge, gone = site.forge(), Ref("issue", 404)
    with pytest.raises(NotFound):
        forge.comments(gone)
    with pytest.raises(NotFound):
        forge.comment(gone, "Anyone there?")


@hosted
@pytest.mark.parametrize(
    "variable, value", [("LOOPBOT_TOKEN", "dummy-wrong"), ("LOOPBOT_REPO", "operator/gone")]
)
def test_a_wrong_token_or_repository_is_a_usage_error(site, variable, value):
    name, connection = locate("auto", {**site.env, variable: value}, None)
    with pytest.raises(UsageError, match=r"(?i)token|repo") as raised:
        connect(name, connection).default_branch()
    assert connection.token not in str(raised.value)
