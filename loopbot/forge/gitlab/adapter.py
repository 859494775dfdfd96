"""GitLab, on GitLab.com or self-managed."""

import re
from collections.abc import Iterator
from urllib.parse import urlencode, urlsplit

from loopbot.core import clock
from loopbot.core.errors import Forbidden, Refused, UsageError
from loopbot.core.threads import Check, Comment, Place, Pull, Ref, Remote, Thread
from loopbot.forge.gitlab import doctor, images, merging, payloads, pipelines, reviewers, rules
from loopbot.forge.gitlab.client import Client, LacksScope
from loopbot.forge.gitlab.payloads import Discussion, Issue, LabelEvent, MergeRequest, Note, Status, defused
from loopbot.forge.hosted import Hosted, once_each, open_or_newest
from loopbot.forge.http import segment
from loopbot.forge.payloads import Label, identity, name_of
from loopbot.forge.places import not_the_head
from loopbot.forge.protocol import STATUS_CONTEXT, StatusState

# A `pending` status keeps its pipeline running, and with "Pipelines must succeed" nobody could merge
# until loopbot changed its mind. `skipped` claims no success and holds nothing up.
_STATES = {"success": "success", "pending": "skipped", "failure": "failed"}
_OWN_JOB = re.compile(rf"{STATUS_CONTEXT}(?: \d+/\d+|: \[.*\])?")  # alone, `parallel` or in a matrix
_ACCESS_TOKEN_USER = re.compile(r"(?:project|group)_\d+_bot.*")
# In this order, a thread that changes while the pages are read pushes no other out of sight.
_OLDEST_FIRST = {"order_by": "created_at", "sort": "asc"}


class GitLab(Hosted[Client]):
    name = "gitlab"
    client_type = Client
    examine = staticmethod(doctor.examine)
    rules_for = staticmethod(rules.read)
    signer = staticmethod(rules.signer)
    is_reviewer = staticmethod(reviewers.is_known)
    ask = staticmethod(reviewers.ask)
    objecting = staticmethod(reviewers.objecting)
    land = staticmethod(merging.land)
    terms_for = staticmethod(merging.terms)
    source_of = staticmethod(images.source_of)
    lock_field = "discussion_locked"
    comments_path = "notes"

    def picture_url(self, commit: str, path: str) -> str:
        return f"{self._client.project().web_url}/-/raw/{commit}/{path}"

    def default_branch(self) -> str:
        branch = self._client.project().default_branch
        if not branch:
            remedy = "Push a first commit, and give the account of LOOPBOT_TOKEN the Developer role."
            raise UsageError(f"GitLab shows no default branch in {self._connection.repo}.", remedy)
        return branch

    def remote(self) -> Remote:
        return Remote(self._client.project().http_url_to_repo, "oauth2", self._connection.token)

    def login(self) -> str:
        return self._connection.login or self._client.account().login

    def _author(self) -> str:
        account = self._client.account()
        address = account.commit_email or account.email or ""
        # Elsewhere the no-reply host is a setting that only an administrator can see.
        if urlsplit(self._connection.api_url).hostname == "gitlab.com":
            address = f"{account.id}-{account.login}@users.noreply.gitlab.com"
        return identity(account.name or account.login, address)

    def can_write(self, user: str) -> bool:
        is_person = bool(user) and not _ACCESS_TOKEN_USER.fullmatch(user)
        return is_person and self._client.level(user) >= payloads.DEVELOPER

    def changed(self, since: float) -> list[Thread]:
        after = clock.iso(max(0, since - payloads.TOUCH_SECONDS))
        found = [*self._issues(updated_after=after), *self._merge_requests(updated_after=after)]
        return [thread for thread in once_each(each.thread() for each in found) if thread.updated >= since]

    def thread(self, ref: Ref) -> Thread:
        shape = Issue if ref.kind == "issue" else MergeRequest
        return self._client.get(self._path(ref), shape).thread()

    def requested(self, label: str) -> list[Thread]:
        # GitLab reads the names None and Any as wildcards, and a comma as a list.
        labelled = [issue.thread() for issue in self._issues(state="opened", labels=label)]
        assigned = [issue.thread() for issue in self._issues(state="opened", assignee_username=self.login())]
        return once_each([thread for thread in labelled if label in thread.labels] + assigned)

    def requesters(self, issue: Thread, label: str) -> list[str]:
        labellers, assigners = [], []
        if label in issue.labels:
            events = self._client.get_all(f"{self._path(issue.ref)}/resource_label_events", LabelEvent)
            events.sort(key=lambda event: event.id)
            labellers = [each.user for each in events if each.action == "add" and each.label == Label(label)]
        if self.login() in issue.assignees:
            notes = self._client.get_all(f"{self._path(issue.ref)}/notes", Note, **_OLDEST_FIRST)
            assigners = [note.user for note in notes if note.assigns(self.login())]
        return [name_of(people[-1]) for people in (labellers, assigners) if people]

    def comments(self, ref: Ref) -> list[Comment]:
        found = [
            note.placed_comment("" if discussion.individual_note else discussion.id)
            for discussion in self._client.get_all(f"{self._path(ref)}/discussions", Discussion)
            for note in discussion.notes
            # loopbot's own reply stays in sight once it is resolved, or it would be made again.
            if note.in_conversation and (not note.resolved or name_of(note.user) == self.login())
        ]
        return sorted(found, key=lambda comment: (comment.created, int(comment.id)))

    def comment(self, ref: Ref, body: str) -> None:
        super().comment(ref, defused(body))

    def _reply(self, ref: Ref, discussion: str, body: str) -> None:
        self._say(ref, f"{self._path(ref)}/discussions/{segment(discussion)}/notes", body=defused(body))

    def note(self, ref: Ref, body: str, place: Place) -> None:
        diff = self._client.get(self._path(ref), MergeRequest).diff_refs
        if not diff or diff.head_sha != place.commit:
            raise not_the_head(place)
        self._say(ref, f"{self._path(ref)}/discussions", body=defused(body), position=diff.position(place))

    def open_issue(self, title: str, body: str) -> int:
        text = {"title": payloads.as_line(title), "description": defused(body)}
        return self._client.write("POST", "issues", Issue, **text).number

    def edit_issue(self, number: int, body: str) -> None:
        self._client.send("PUT", f"issues/{number}", description=defused(body))

    def close(self, ref: Ref) -> None:
        if self._client.get(self._path(ref), Issue).state == "opened":
            self._client.send("PUT", self._path(ref), state_event="close")

    def pull(self, number: int) -> Pull:
        return self._client.get(self._path(Ref("pull", number)), MergeRequest).pull()

    def find_pull(self, branch: str) -> Pull | None:
        return open_or_newest((each.pull() for each in self._merge_requests(source_branch=branch)), branch)

    def _open_pulls(self) -> Iterator[Pull]:
        latest_first = {"order_by": "updated_at", "sort": "desc"}
        return (each.pull() for each in self._each_merge_request(state="opened", **latest_first))

    def has_pull_into(self, branch: str) -> bool:
        return bool(self._merge_requests(target_branch=branch, state="opened"))

    def open_pull(self, branch: str, base: str, title: str, body: str, draft: bool) -> Pull:
        branches = {"source_branch": branch, "target_branch": base}
        fields = branches | {"title": payloads.pull_title(title, draft), "description": defused(body)}
        try:
            return self._client.write("POST", "merge_requests", MergeRequest, **fields).pull()
        except (Refused, LacksScope) as refusal:
            form = urlencode({f"merge_request[{key}]": name for key, name in branches.items()})
            link = f"{self._client.project().web_url}/-/merge_requests/new?{form}"
            if not isinstance(refusal, Forbidden | LacksScope):
                raise Refused(refusal.reason, f"Open this one by hand: {link}") from refusal
            raise Forbidden(
                refusal.reason,
                "To open merge requests, loopbot needs the Developer role, the `api` scope, and a project that is "
                f"not archived and has Merge requests turned on under {doctor.FEATURES}. Open this one by hand: {link}",
            ) from refusal

    def update_pull(self, number: int, title: str, body: str, draft: bool) -> None:
        path = self._path(Ref("pull", number))
        self._client.send("PUT", path, title=payloads.pull_title(title, draft), description=defused(body))

    def retarget(self, number: int, base: str) -> None:
        self._client.send("PUT", self._path(Ref("pull", number)), target_branch=base)

    def _add_labels(self, number: int, names: list[str]) -> None:
        self._client.send("PUT", self._path(Ref("pull", number)), add_labels=",".join(names))

    def set_status(self, commit: str, state: StatusState, description: str) -> None:
        wanted = {"state": _STATES[state], "description": payloads.as_line(description)}
        # Beside a merged-results pipeline, a status on the commit itself would make a pipeline of its
        # own. That would become the merge request's, and could pass for one that has failed.
        commit = pipelines.merged_result(self._client, commit) or commit
        current = self._statuses([commit], name=STATUS_CONTEXT).get(STATUS_CONTEXT)
        if not current or wanted != {"state": current.status, "description": current.description or ""}:
            # With no `ref` it joins the commit's newest pipeline, rather than hide that behind a new one.
            self._client.send("POST", f"statuses/{commit}", name=STATUS_CONTEXT, **wanted)

    def checks(self, commit: str) -> list[Check]:
        merged = pipelines.merged_result(self._client, commit)
        statuses = self._statuses([commit, merged] if merged else [commit]).values()
        return [each.check() for each in statuses if each.counts and not _OWN_JOB.fullmatch(each.name)]

    def log_tail(self, check: Check) -> str:
        pipeline, _, job = check.log_id.rpartition("/")
        return pipelines.log_tail(self._client, pipeline, job) or check.summary

    def _path(self, ref: Ref) -> str:
        return f"{'issues' if ref.kind == 'issue' else 'merge_requests'}/{ref.number}"

    def _dispatch_path(self) -> str:
        return "pipeline"

    def _issues(self, **query: str) -> list[Issue]:
        return self._client.get_all("issues", Issue, **query, **_OLDEST_FIRST)

    def _merge_requests(self, **query: str) -> list[MergeRequest]:
        return list(self._each_merge_request(**query, **_OLDEST_FIRST))

    def _each_merge_request(self, **query: str) -> Iterator[MergeRequest]:
        try:
            for page in self._client.pages("merge_requests", MergeRequest, **query):
                yield from page
        except Forbidden:
            if self._client.project().merge_requests_access_level != "disabled":  # `open_pull` will say so
                raise

    def _statuses(self, commits: list[str], **query: str) -> dict[str, Status]:
        """The newest of each name, over all of their pipelines. A child pipeline shows as its trigger job."""
        paths = [f"repository/commits/{commit}/statuses" for commit in commits]
        found = [status for path in paths for status in self._client.get_all(path, Status, **query)]
        return {status.name: status for status in sorted(found, key=lambda status: status.id)}
