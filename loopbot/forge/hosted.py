"""What the hosted forges' adapters do alike. Its requests are GitHub's, which Gitea copies."""

import time
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Generic, TypeVar

from loopbot.core.errors import Locked, LoopbotError, Refused, ServiceError, UsageError
from loopbot.core.settings.config import PullSettings
from loopbot.core.threads import Comment, Diagnosis, Needs, Pull, Ref, Thread
from loopbot.forge import images, merging, rules
from loopbot.forge.findings import Finding, ok, warning
from loopbot.forge.http import Client, remembered, segment, status_of
from loopbot.forge.payloads import Issue, Label, same
from loopbot.forge.protocol import MOST_OPEN_PULLS, STATUS_CONTEXT, Connection, Forge, StatusState

OwnClient = TypeVar("OwnClient", bound=Client)


class Hosted(Forge, Generic[OwnClient]):
    client_type: type[OwnClient]
    examine: Callable[[OwnClient, str, list[str]], dict[str, Finding]]  # the forge's doctor
    rules_for: Callable[[OwnClient, Needs], rules.Rules]
    signer: Callable[[OwnClient], rules.Signer]
    is_reviewer: Callable[[OwnClient, str], bool]
    ask: Callable[[OwnClient, int, str], None]  # one person or team for a review, or raises Refused
    objecting: Callable[[OwnClient, int], list[str]]
    land: Callable[[OwnClient, Pull, bool], bool]  # one try at `merge`, which may raise Undecided
    terms_for: Callable[[OwnClient, str], merging.Terms]
    source_of: Callable[[OwnClient, bool, str], images.Source | None]
    comments_path = "comments"  # below a thread
    lock_field: str  # of a thread

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._client = self.client_type(connection)

    @remembered
    def author(self) -> str:
        try:
            return self._author()
        except LoopbotError:
            return ""

    def thread(self, ref: Ref) -> Thread:
        return self._client.get(self._path(ref), Issue).thread()

    def comment(self, ref: Ref, body: str) -> None:
        self._say(ref, f"{self._path(ref)}/{self.comments_path}", body=body)

    def reply(self, ref: Ref, to: Comment, body: str) -> None:
        if to.discussion:
            self._reply(ref, to.discussion, body)
        else:
            self.comment(ref, body)

    def _say(self, ref: Ref, path: str, /, **fields: object) -> None:
        try:
            self._client.send("POST", path, **fields)
        except Refused as refusal:
            if self._may_be_for_a_lock(refusal) and self._is_locked(ref):
                raise Locked(refusal.reason, "Unlock the thread, for loopbot to comment there.") from refusal
            raise

    def image(self, url: str, most_bytes: int, by_an_operator: bool) -> bytes:
        return images.fetch(url, most_bytes, partial(self.source_of, self._client, by_an_operator))

    def open_issue(self, title: str, body: str) -> int:
        return self._client.write("POST", "issues", Issue, title=title, body=body).number

    def edit_issue(self, number: int, body: str) -> None:
        self._client.send("PATCH", f"issues/{number}", body=body)

    def open_pulls(self) -> list[Pull]:
        # One that changes between two pages makes another show twice.
        return list({pull.number: pull for pull in islice(self._open_pulls(), MOST_OPEN_PULLS)}.values())

    def retarget(self, number: int, base: str) -> None:
        self._client.send("PATCH", f"pulls/{number}", base=base)

    def only_rebases(self, base: str) -> bool:
        return False

    def objectors(self, number: int) -> list[str]:
        return self.objecting(self._client, number)

    def merge(self, number: int, head: str, is_current: bool) -> bool:
        def attempt() -> bool:
            pull = self.pull(number)
            return merging.is_merged(pull, head) or self.land(self._client, pull, is_current)

        for pause in merging.PAUSES_SECONDS:
            with suppress(merging.Undecided):
                return attempt()
            time.sleep(pause)
        return attempt()

    def add_labels(self, number: int, labels: Sequence[str]) -> list[str]:
        try:
            spelled = {label: self._spelling(label) for label in labels}
            if known := sorted(set(filter(None, spelled.values()))):
                self._add_labels(number, known)
        except Refused as refusal:
            return [f"The label `{label}` was not added. {refusal.reason}" for label in labels]
        return [f"The repository has no label `{label}`." for label, name in spelled.items() if not name]

    def _spelling(self, label: str) -> str:
        """Empty if there is no such label. GitHub and GitLab would create one that they do not know."""
        names = self._labels()
        return label if label in names else next((name for name in names if same(name, label)), "")

    @remembered
    def _labels(self) -> list[str]:
        return [label.name for label in self._client.get_all("labels", Label)]

    def _add_labels(self, number: int, names: list[str]) -> None:
        self._client.send("POST", f"issues/{number}/labels", labels=names)

    def request_reviews(self, number: int, logins: Sequence[str]) -> list[str]:
        names, warnings = reviewer_names(logins), []
        author = self.thread(Ref("pull", number)).author if names else ""
        for name in names:  # one at a time, since a forge refuses a whole list for one name in it
            try:
                if same(name, author):
                    raise Refused("That is the pull request's own author.")
                self.ask(self._client, number, name)
            except Refused as refusal:
                warnings.append(f"`{name}` was not asked for a review. {refusal.reason}")
        return warnings

    def set_status(self, commit: str, state: StatusState, description: str) -> None:
        path = f"statuses/{commit}"
        self._client.send("POST", path, state=state, context=STATUS_CONTEXT, description=description)

    def dispatch(self) -> bool:
        if not self._connection.workflow:
            return False
        try:
            self._client.send("POST", self._dispatch_path(), ref=self.default_branch())
        except Refused:  # the token may not start a job, or the workflow is not one that can be asked for
            return False
        return True

    def diagnose(self, needs: Needs) -> list[Diagnosis]:
        pushed_to = [*needs.branches, *([needs.base] if needs.config.deliver == "push" else [])]
        findings = self.examine(self._client, needs.config.label, pushed_to)
        if (base := findings.get(f"branch {needs.base}")) and base.remedy:
            findings[f"branch {needs.base}"] = base._replace(remedy=f"{base.remedy} Or set `deliver: pr`.")
        with suppress(Refused, UsageError):  # the line about the token says what it may not read
            found, signer = self.rules_for(self._client, needs), self.signer(self._client)
            findings |= rules.compare(needs, found, signer, self.author())
            findings |= self._check_names(needs.config.pull_request)
        if needs.config.merge:
            with suppress(Refused, UsageError):
                findings |= merging.findings(self.terms_for(self._client, needs.base), needs.base)
        return [Diagnosis(name, *finding) for name, finding in findings.items()]

    def _check_names(self, wanted: PullSettings) -> dict[str, Finding]:
        labels = {name: bool(self._spelling(name)) for name in wanted.labels}
        reviewers = {
            name: not same(name, self.login()) and self.is_reviewer(self._client, name)
            for name in reviewer_names(wanted.reviewers)
        }
        findings = {}
        for kind, names, fault, mend in (
            ("labels", labels, "the repository has no label", "Create it"),
            (
                "reviewers",
                reviewers,
                "loopbot cannot ask for a review by",
                "Give them access, or for a team use a token that can see it",
            ),
        ):
            if unknown := [f"`{name}`" for name, is_known in names.items() if not is_known]:
                remedy = f"{mend}, or correct `pull_request.{kind}`."
                findings[f"pull request {kind}"] = warning(f"{fault} {' or '.join(unknown)}", remedy)
            elif names:
                findings[f"pull request {kind}"] = ok(", ".join(names))
        return findings

    @abstractmethod
    def _author(self) -> str: ...

    @abstractmethod
    def _reply(self, ref: Ref, discussion: str, body: str) -> None: ...

    @abstractmethod
    def _open_pulls(self) -> Iterator[Pull]:
        """The latest to change first, with each page fetched only when it is reached."""

    def _may_be_for_a_lock(self, refusal: Refused) -> bool:
        return status_of(refusal) == 403

    def _is_locked(self, ref: Ref) -> bool:
        return self._client.find(self._path(ref), object, self.lock_field, none_if=ServiceError) is True

    def _path(self, ref: Ref) -> str:
        return f"issues/{ref.number}"

    def _dispatch_path(self) -> str:
        return f"actions/workflows/{segment(self._connection.workflow)}/dispatches"


def reviewer_names(logins: Iterable[str]) -> list[str]:
    names = (login.strip().removeprefix("@") for login in logins)
    return list({name.lower(): name for name in names if name}.values())


def once_each(threads: Iterable[Thread]) -> list[Thread]:
    return list({thread.ref: thread for thread in threads}.values())


def open_or_newest(pulls: Iterable[Pull], branch: str) -> Pull | None:
    own = [pull for pull in pulls if pull.branch == branch and not pull.fork]
    return max(own, key=lambda pull: (pull.state == "open", pull.number), default=None)
