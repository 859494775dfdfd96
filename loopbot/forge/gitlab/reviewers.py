"""Who can be asked for a review on GitLab, asking them, and their verdicts."""

from loopbot.core.errors import Refused
from loopbot.forge.gitlab.client import Client
from loopbot.forge.gitlab.payloads import MergeRequest, Note, Reviewer, User
from loopbot.forge.merging import still_objecting
from loopbot.forge.payloads import name_of


def is_known(client: Client, name: str) -> bool:
    return "/" not in name and client.level(name) > 0


def ask(client: Client, number: int, name: str) -> None:
    if "/" in name:
        raise Refused("GitLab takes no group as a reviewer.")
    if not (user := client.user(name)):
        raise Refused("GitLab knows no such user.")
    path = f"merge_requests/{number}"
    states = {each.user.id: each.state for each in client.get_all(f"{path}/reviewers", Reviewer)}
    if user.id not in states:
        # The new one goes last: where only one is allowed, GitLab keeps the first.
        request = client.write("PUT", path, MergeRequest, reviewer_ids=[*states, user.id])
        if all(each.id != user.id for each in request.reviewers or ()):
            raise Refused("They may not see the merge request, or the plan allows only one reviewer.")
    elif states[user.id] != "unreviewed" or _has_answered(client, path, user):
        # The REST API has no other way to ask again. A note of only this leaves no comment.
        client.send("POST", f"{path}/notes", body=f"/request_review @{user.login}")


def objecting(client: Client, number: int) -> list[str]:
    reviewers = client.get_all(f"merge_requests/{number}/reviewers", Reviewer)
    return still_objecting((name_of(each.user), each.state == "requested_changes") for each in reviewers)


def _has_answered(client: Client, path: str, user: User) -> bool:
    """Notes that are not sent as one review leave the reviewer's state as it was."""
    for page in client.pages(f"{path}/notes", Note, order_by="created_at", sort="desc"):
        for note in page:
            if note.asks(user.login):
                return False
            if not note.system and name_of(note.user) == user.login:
                return True
    return False
