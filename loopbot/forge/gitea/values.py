"""Gitea's answers in loopbot's terms."""

import re
from collections.abc import Iterable
from typing import Literal

from loopbot.core.threads import Check, Comment, Pull, Ref, Thread
from loopbot.forge.gitea import payloads
from loopbot.forge.protocol import STATUS_CONTEXT

_DRAFT_PREFIX = re.compile(r"^(WIP:|\[WIP\])\s*", re.IGNORECASE)
_OWN_JOB = re.compile(r".* / loopbot( \(.*\))?")  # Actions reports "workflow / job (matrix) (event)"
_JOB_PAGE = re.compile(r"/actions/runs/\d+/jobs/\d+$")
_GHOST_ID = -1
_CHECK_STATES: dict[str, Literal["passed", "failed", "pending"]] = {
    "success": "passed",
    "skipped": "passed",
    "warning": "passed",
    "failure": "failed",
    "error": "failed",
}


def name(user: payloads.User | None) -> str:
    return user.login if user and user.id != _GHOST_ID else ""


def titled(title: str, draft: bool) -> str:
    return ("WIP: " if draft else "") + _DRAFT_PREFIX.sub("", title)


def is_fork(pull: payloads.Pull) -> bool:
    # Any reader can open one by pushing to refs/for/BASE. That names this repository, but no branch.
    return pull.head.repo_id != pull.base.repo_id or not pull.head.label


def threads(issues: Iterable[payloads.Issue]) -> list[Thread]:
    by_number = {issue.number: issue for issue in issues}
    return [
        Thread(
            ref=Ref("pull" if issue.pull_request else "issue", number),
            title=issue.title,
            body=issue.body,
            author=name(issue.user),
            open=issue.state == "open",
            updated=issue.updated_at.timestamp(),
            labels=tuple(label.name for label in issue.labels or []),
            assignees=tuple(name(user) for user in issue.assignees or []),
        )
        for number, issue in sorted(by_number.items())
    ]


def comment(event: payloads.Event, kind: Literal["comment", "review", "approval"]) -> Comment:
    return Comment(
        id=str(event.id),  # comments, reviews and inline notes share one sequence
        author=name(event.user),
        body=event.body,
        created=event.created_at.timestamp(),
        kind=kind,
        edited=event.updated_at > event.created_at,
    )


def inline(note: payloads.Note, submission: payloads.Event) -> Comment:
    shown = max(note.created_at, submission.created_at)  # a reply joins its review later
    return Comment(
        id=str(note.id),
        author=name(note.user),
        body=note.body,
        created=shown.timestamp(),
        kind="inline",
        edited=note.updated_at > shown,
        path=note.path,
        line=note.position or note.original_position,
    )


def pull(found: payloads.Pull, head: str) -> Pull:
    return Pull(
        number=found.number,
        url=found.html_url,
        state="merged" if found.merged else "open" if found.state == "open" else "closed",
        title=_DRAFT_PREFIX.sub("", found.title),
        body=found.body,
        branch=found.head.label,
        base=found.base.label,
        head=head,
        draft=found.draft,
        fork=is_fork(found),
    )


def checks(statuses: list[payloads.Status]) -> list[Check]:
    return [
        Check(
            name=status.context,
            state=_CHECK_STATES.get(status.status, "pending"),
            summary=status.description,
            log_id=job[0] if (job := _JOB_PAGE.search(status.target_url)) else "",
        )
        for status in statuses
        if status.context != STATUS_CONTEXT and not _OWN_JOB.fullmatch(status.context)
    ]
