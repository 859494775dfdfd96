"""Who can be asked for a review on GitHub, asking them, and their verdicts."""

from loopbot.core.errors import Forbidden, Refused
from loopbot.forge.github.client import Client
from loopbot.forge.github.payloads import PullRequest, Review
from loopbot.forge.http import segment
from loopbot.forge.merging import still_objecting
from loopbot.forge.payloads import name_of, same

_SEES_NO_TEAMS = (
    "The token cannot see teams, and a job's own never can. "
    "Put one that may read the organisation's members in LOOPBOT_TOKEN."
)


def is_known(client: Client, name: str) -> bool:
    owner, is_team, team = name.partition("/")
    if not is_team:
        role = client.find(f"collaborators/{segment(name.lower())}/permission", str, key="permission")
        return name.endswith("[bot]") or role not in (None, "none")
    try:
        path = f"/orgs/{segment(owner)}/teams/{segment(team)}"
        return _owns(client, owner) and client.find(path, bytes) is not None
    except Forbidden:  # a token that may not see a team cannot ask it either
        return False


def ask(client: Client, number: int, name: str) -> None:
    path = f"pulls/{number}/requested_reviewers"
    owner, is_team, team = name.partition("/")
    if is_team:
        if not _owns(client, owner):
            raise Refused("The team is another organisation's.")
        try:
            client.send("POST", path, team_reviewers=[team.lower()])
        except Refused as refusal:
            if "Could not resolve to a node" not in refusal.reason:
                raise
            raise Refused(_SEES_NO_TEAMS) from refusal
        return
    asked = client.write("POST", path, PullRequest, reviewers=[name]).requested_reviewers or []
    # GitHub may pass over a name that is nobody's, and lists an app under another.
    if not name.endswith("[bot]") and not any(same(user.login, name) for user in asked):
        raise Refused("GitHub knows no such collaborator.")


def objecting(client: Client, number: int) -> list[str]:
    reviews = client.get_all(f"pulls/{number}/reviews", Review)
    verdicts = (each for each in reviews if each.state not in ("COMMENTED", "PENDING"))
    return still_objecting((name_of(each.user), each.state == "CHANGES_REQUESTED") for each in verdicts)


def _owns(client: Client, owner: str) -> bool:
    return same(owner, client.repository().full_name.partition("/")[0])
