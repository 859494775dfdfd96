"""What a task leans on and does not say: the issues that it links, the pull request that it mends, earlier decisions."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from msgspec.structs import replace

from loopbot.core.errors import NotFound, Refused
from loopbot.core.markers import marker_of
from loopbot.core.threads import Check, Ref
from loopbot.core.wording import is_title_of
from loopbot.loop.intake.commands import is_operator
from loopbot.loop.intake.pulls import heeded_checks
from loopbot.loop.work.context import Context
from loopbot.render import briefs
from loopbot.review.diff import MOST_CHARACTERS, diff_of

MOST_ISSUES, MOST_LOGS = 5, 5
ISSUE_CHARACTERS = 16_000
UPDATE_CHARACTERS = 8000  # enough for its manifests, and seldom for a lock file


@lru_cache(maxsize=1)
def background(context: Context) -> dict[str, str]:
    return {
        "Issues that the task links": "\n".join(_linked_issues(context)),
        "The pull request that this builds on": _their_pull_request(context),
        "The whole task, of which this is one milestone": _whole_task(context),
        "Decided for earlier milestones": briefs.bullets(_earlier_decisions(context)),
    }


def logs_of(context: Context, failing: list[Check]) -> list[str]:
    services = context.services
    tails = [(each.name, services.forge.log_tail(each)) for each in failing[:MOST_LOGS]]
    logs = [briefs.data(f"the end of check {name}", services.as_prose(tail)) for name, tail in tails]
    if others := [each.name for each in failing[MOST_LOGS:]]:
        logs.append(briefs.data("checks that fail too, whose logs are left out", "\n".join(others)))
    return logs


def _linked_issues(context: Context) -> Iterator[str]:
    item, task, forge = context.item, context.task, context.services.forge
    texts = [task.title, task.body, *task.accept] if task else [item.title, item.text]
    texts += [note.text for note in item.notes]
    address = re.sub(r"^\w+://|\.git$", "", forge.remote().url)
    name = re.escape(address.partition("/")[2])
    link = rf"(?i)(?:(?<![\w/&])(?:{name})?#|{re.escape(address)}/(?:-/)?issues/)([1-9]\d{{0,8}})\b"
    refs = dict.fromkeys(Ref("issue", int(number)) for number in re.findall(link, "\n".join(texts)))
    for ref in [ref for ref in refs if ref not in item.threads][:MOST_ISSUES]:
        with suppress(NotFound, Refused):  # a number may be anything else, such as a colour
            yield _issue(context, ref)


def _issue(context: Context, ref: Ref) -> str:
    """With what its author and the operators have added."""
    forge = context.services.forge
    issue = forge.thread(ref)
    if issue.confidential:
        return f"#{ref.number} is confidential, and is left out."
    said = [each for each in forge.comments(issue.ref) if not marker_of(each.body)]
    heard = [
        each
        for each in said
        if each.author == issue.author or is_operator(forge, context.config, each.author)
    ]
    text = "\n\n".join([issue.title, issue.body, *(f"{each.author} added: {each.body}" for each in heard)])
    source = f"#{ref.number}, by {issue.author or 'a deleted user'}"
    return briefs.data(source, context.services.as_prose(text), ISSUE_CHARACTERS)


def _their_pull_request(context: Context) -> str:
    item, services = context.item, context.services
    if item.source:
        pull = replace(services.forge.pull(item.source.pull), head=item.source.head)
    elif item.kind == "request" and item.home:
        pull = services.forge.pull(item.home.number)
    else:
        return ""
    target = services.origin.look(pull.base).get(pull.base)
    fork_point = target and services.origin.merge_base(target, pull.head)
    failing = [each for each in heeded_checks(services, context.config, pull.head) if each.state == "failed"]
    room = UPDATE_CHARACTERS if item.source else MOST_CHARACTERS
    parts = [
        briefs.data("its title and description", services.as_prose(f"{pull.title}\n\n{pull.body}"), 8000),
        diff_of(context.store, fork_point, pull.head, context.config, room).for_a_role()
        if fork_point
        else "",
        *logs_of(context, failing),
    ]
    return "\n".join(filter(None, parts))


def _whole_task(context: Context) -> str:
    """The backlog leaves its text with the last milestone."""
    below = context.services.ledger.state.below(context.item)
    is_split = context.item.then and below and below[0].milestones
    return briefs.request(below[0], context.base.tasks.get(below[0].id)) if is_split else ""


def _earlier_decisions(context: Context) -> list[str]:
    """A task's milestones are items of their own."""
    item, tasks = context.item, context.services.ledger.state.task_items
    parents = [each for each in tasks if any(is_title_of(item.title, part) for part in each.split_into[1:])]
    parts = [part for parent in parents for part in parent.split_into[1:]]
    siblings = [each for each in tasks if any(is_title_of(each.title, part) for part in parts)]
    merged = [line for each in (*parents, *siblings, item) for line in each.decided]
    stacked = [line for each in context.services.ledger.state.below(item) for line in each.decisions]
    return list(dict.fromkeys([*merged, *stacked]))
