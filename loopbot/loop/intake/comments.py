"""Intake and comments: who asked for what, by the real permission of whoever did it."""

from loopbot.core.commands import Said, read_comment
from loopbot.core.events import Heard
from loopbot.core.markers import marker_of
from loopbot.core.threads import Comment, Thread
from loopbot.loop import outbox
from loopbot.loop.facts import Facts
from loopbot.loop.intake import commands as obey
from loopbot.loop.job import Job


def listen(job: Job, facts: Facts) -> bool:
    """False if a thread had to be left for a later run."""
    complete = True
    for thread, comments in facts.threads:
        item = job.state.item_at(thread.ref)
        if item is None and _is_unrecorded(job, thread):
            complete = False
            continue
        if item is None and _is_requested(job, thread):
            outbox.promise(job, "comment", None, thread=thread.ref, body=obey.queue_issue(job, thread))
        hear(job, thread, comments, facts.since)
    return complete


def _is_unrecorded(job: Job, thread: Thread) -> bool:
    """Another job opened this thread and has yet to say so."""
    owed = {intent.item for intent in job.state.intents.values() if intent.item}
    return marker_of(thread.body) in owed and thread.author == job.forge.login()


def _is_requested(job: Job, thread: Thread) -> bool:
    if thread.ref.kind != "issue" or not thread.open or thread.confidential:
        return False
    label = next((name for name in thread.labels if name.casefold() == job.config.label.casefold()), None)
    if label is None and not (thread.assignees and job.forge.login() in thread.assignees):
        return False
    return any(map(job.is_operator, job.forge.requesters(thread, label or job.config.label)))


def new_from_operators(
    job: Job, comments: list[Comment], since: float, in_item_thread: bool
) -> list[tuple[Comment, Said]]:
    found = []
    for comment in comments:
        is_own = marker_of(comment.body) and comment.author == job.forge.login()
        if comment.id in job.state.heard or comment.created < since or is_own:
            continue
        said = read_comment(comment.body, in_item_thread)
        is_feedback = in_item_thread and said.prose and comment.kind != "approval"
        if (said.commands or is_feedback) and job.is_operator(comment.author):
            found.append((comment, said))
    return found


def hear(job: Job, thread: Thread, comments: list[Comment], since: float) -> None:
    item = job.state.item_at(thread.ref)
    # On a person's pull request, talk is among people, unless loopbot has asked them something.
    takes_feedback = item is not None and (
        item.home != thread.ref or item.kind != "request" or bool(item.waiting)
    )
    for comment, said in new_from_operators(job, comments, since, takes_feedback):
        job.ledger.add(Heard(comment=comment.id))
        if (
            comment.edited and job.config.operators
        ):  # any writer can edit a comment, and not all are operators
            answers = ["That comment has been edited, so it is not acted on. Please post it again."]
        else:
            answers = [
                obey.obey(job, obey.Order(thread, comments, comment, command, said.prose))
                for command in said.commands
            ]
            if not said.commands:
                obey.take_note(job, thread, comment, said.prose)
        for answer in answers:
            outbox.promise(job, "comment", None, thread=thread.ref, body=answer)
        if item is None and job.state.item_at(thread.ref):  # queued just now: the rest is its conversation
            hear(job, thread, comments, since)
            return
