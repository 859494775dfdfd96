"""Who can be asked for a review on Gitea, asking them, and their verdicts."""

from loopbot.core.errors import Refused
from loopbot.forge.gitea.client import Client
from loopbot.forge.gitea.payloads import Review
from loopbot.forge.merging import still_objecting
from loopbot.forge.payloads import User, name_of, same


def is_known(client: Client, name: str) -> bool:
    if "/" in name:
        owner = client.repository().owner.login
        return any(same(f"{owner}/{team.name}", name) for team in client.teams())
    return any(same(user.login, name) for user in client.get("reviewers", list[User]))


def ask(client: Client, number: int, name: str) -> None:
    path = f"pulls/{number}/requested_reviewers"
    if "/" in name:
        if not is_known(client, name):  # outside an organisation, Gitea would say nothing
            raise Refused("The repository has no such team.")
        client.send("POST", path, team_reviewers=[name.partition("/")[2]])
        return
    reviews = _reviews(client, number)
    states = [each.state for each in reviews if same(name_of(each.user), name) and each.state != "PENDING"]
    # A review of inline notes leaves its request standing, and Gitea ignores a second one.
    if "REQUEST_REVIEW" in states and states[-1] == "COMMENT":
        client.send("DELETE", path, reviewers=[name])
    client.send("POST", path, reviewers=[name])


def objecting(client: Client, number: int) -> list[str]:
    verdicts = (each for each in _reviews(client, number) if each.state in ("APPROVED", "REQUEST_CHANGES"))
    return still_objecting(
        (name_of(each.user), each.state == "REQUEST_CHANGES" and not each.dismissed) for each in verdicts
    )


def _reviews(client: Client, number: int) -> list[Review]:
    return sorted(client.get_all(f"pulls/{number}/reviews", Review), key=lambda review: review.id)
