"""What the hosted forges' adapters do alike. Its requests are GitHub's, which Gitea copies."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Generic, Literal, NamedTuple, TypeVar

from loopbot.core.errors import Locked, Refused, ServiceError
from loopbot.core.threads import Diagnosis, Pull, Ref, Thread
from loopbot.forge.http import Client, segment, status_of
from loopbot.forge.payloads import Issue
from loopbot.forge.protocol import STATUS_CONTEXT, Connection, Forge, StatusState

OwnClient = TypeVar("OwnClient", bound=Client)


class Finding(NamedTuple):
    """A line of `loopbot doctor`, less its name."""

    state: Literal["ok", "warning", "failed"]
    detail: str
    remedy: str = ""


ok = partial(Finding, "ok")
warning = partial(Finding, "warning")
failed = partial(Finding, "failed")


class Hosted(Forge, Generic[OwnClient]):
    client_type: type[OwnClient]
    examine: Callable[[OwnClient, str, list[str]], dict[str, Finding]]  # the forge's doctor
    comments_path = "comments"  # below a thread
    lock_field: str  # of a thread

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._client = self.client_type(connection)

    def thread(self, ref: Ref) -> Thread:
        return self._client.get(self._path(ref), Issue).thread()

    def comment(self, ref: Ref, body: str) -> None:
        try:
            self._client.send("POST", f"{self._path(ref)}/{self.comments_path}", body=body)
        except Refused as refusal:
            if status_of(refusal) == 403 and self._is_locked(ref):
                raise Locked(refusal.reason, "Unlock the thread, for loopbot to comment there.") from refusal
            raise

    def open_issue(self, title: str, body: str) -> int:
        return self._client.write("POST", "issues", Issue, title=title, body=body).number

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

    def diagnose(self, label: str, branches: list[str]) -> list[Diagnosis]:
        findings = self.examine(self._client, label, branches)
        return [Diagnosis(name, *finding) for name, finding in findings.items()]

    def _is_locked(self, ref: Ref) -> bool:
        return self._client.find(self._path(ref), object, self.lock_field, none_if=ServiceError) is True

    def _path(self, ref: Ref) -> str:
        return f"issues/{ref.number}"

    def _dispatch_path(self) -> str:
        return f"actions/workflows/{segment(self._connection.workflow)}/dispatches"


def once_each(threads: Iterable[Thread]) -> list[Thread]:
    return list({thread.ref: thread for thread in threads}.values())


def open_or_newest(pulls: Iterable[Pull], branch: str) -> Pull | None:
    own = [pull for pull in pulls if pull.branch == branch and not pull.fork]
    return max(own, key=lambda pull: (pull.state == "open", pull.number), default=None)
