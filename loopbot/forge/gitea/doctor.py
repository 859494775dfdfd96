"""What `loopbot doctor` can learn about a Gitea repository by reading."""

from urllib.parse import quote

from loopbot.core.errors import NotFound, Refused, UsageError
from loopbot.core.threads import Diagnosis
from loopbot.forge.gitea import payloads
from loopbot.forge.gitea.client import Client
from loopbot.forge.gitea.writers import Writers

_NEW_TOKEN = (
    "Add a bot account to the repository as a writer, and put its token in LOOPBOT_TOKEN, with the scopes "
    "write:repository, write:issue, read:user and read:organization."
)
_TURN_ON = "Turn it on in the repository's settings, under Advanced Settings."


def diagnose(client: Client, writers: Writers, label: str, branches: list[str]) -> list[Diagnosis]:
    try:
        return [
            _token(client),
            _pull_requests(client.repository),
            _ci(client.repository),
            _label(client, label),
            _operators(writers),
            *(_branch(client, branch) for branch in branches),
        ]
    except (UsageError, Refused) as error:
        return [Diagnosis("token", "failed", str(error), _NEW_TOKEN)]


def _token(client: Client) -> Diagnosis:
    may_push = client.repository.permissions.push
    bot = client.get("/user", payloads.User)
    if bot.id < 0:
        return Diagnosis("token", "failed", "The job's own token cannot open pull requests.", _NEW_TOKEN)
    if not may_push:
        return Diagnosis("token", "failed", f"{bot.login} may not push to the repository.", _NEW_TOKEN)
    if client.repository.archived:
        return Diagnosis("token", "failed", "The repository is archived.", "Unarchive it in its settings.")
    # Gitea does not list a token's scopes, but the read that starts a push needs write:repository.
    client.download(".git/info/refs?service=git-receive-pack")
    return Diagnosis("token", "ok", f"{bot.login} may push. Only a write can show the scope write:issue.")


def _pull_requests(repository: payloads.Repository) -> Diagnosis:
    if repository.has_pull_requests:
        return Diagnosis("pull requests", "ok", "They are turned on.")
    return Diagnosis("pull requests", "failed", "The Pull Requests unit is turned off.", _TURN_ON)


def _ci(repository: payloads.Repository) -> Diagnosis:
    if repository.has_actions:
        return Diagnosis("CI", "ok", "Actions is on, and a bot account's pull requests start it.")
    return Diagnosis("CI", "warning", "Actions is turned off, so only an outside CI can run.", _TURN_ON)


def _label(client: Client, label: str) -> Diagnosis:
    if not client.repository.has_issues:
        return Diagnosis("label", "failed", "The Issues unit is turned off.", _TURN_ON)
    if any(known.name == label for known in client.every(f"{client.repo}/labels", payloads.Label)):
        return Diagnosis("label", "ok", f"The label {label} exists.")
    remedy = (
        f"Create it at {client.repository.html_url}/labels: Gitea cannot search by an organisation's label."
    )
    return Diagnosis("label", "warning", f"The repository has no label {label}.", remedy)


def _operators(writers: Writers) -> Diagnosis:
    if writers.all_visible:
        return Diagnosis("operators", "ok", "Everyone with write access can be recognised.")
    return Diagnosis(
        "operators",
        "warning",
        "Beside a read-only team, Gitea shows only owners and the bot's team-mates as writers.",
        "Add the bot to each team that writes, or name people under `operators` in the settings.",
    )


def _branch(client: Client, branch: str) -> Diagnosis:
    name, rules = f"branch {branch}", f"{client.repository.html_url}/settings/branches"
    try:
        found = client.get(f"{client.repo}/branches/{quote(branch)}", payloads.Branch)
    except NotFound:
        detail = "It does not exist yet, and Gitea shows a writer the rules of existing branches only."
        return Diagnosis(name, "warning", detail, f"If a rule at {rules} matches it, let the bot push there.")
    if found.user_can_push:
        return Diagnosis(name, "ok", "The bot may push to it.")
    return Diagnosis(
        name, "failed", "A branch rule keeps the bot out.", f"Let the bot push to it at {rules}."
    )
