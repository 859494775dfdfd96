"""What `loopbot doctor` can learn from Gitea without writing."""

from urllib.parse import quote

from loopbot.core.errors import NotFound, Refused, UsageError
from loopbot.forge.findings import Finding, failed, ok, warning
from loopbot.forge.gitea.client import Client
from loopbot.forge.gitea.payloads import Repository
from loopbot.forge.payloads import Label

_NEW_TOKEN = (
    "Add a bot account to the repository as a writer, and put its token in LOOPBOT_TOKEN, with the scopes "
    "write:repository, write:issue, read:user and read:organization."
)
_TURN_ON = "Turn it on in the repository's settings, under Advanced Settings."


def examine(client: Client, label: str, branches: list[str]) -> dict[str, Finding]:
    try:
        return {
            "token": _token(client),
            "pull requests": _pull_requests(client.repository()),
            "CI": _ci(client.repository()),
            "label": _label(client, label),
            "operators": _operators(client),
            **{f"branch {branch}": _branch(client, branch) for branch in branches},
        }
    except (UsageError, Refused) as error:
        return {"token": failed(str(error), _NEW_TOKEN)}


def examine_triggers(_: Client) -> dict[str, Finding | None]:
    """The line about CI covers them."""
    return {}


def examine_copy(client: Client, source: str, ref: str) -> Finding | None:
    """Whether a job here can fetch the action."""
    server = client.repository().html_url.rsplit("/", 2)[0] + "/"
    name, is_here = source.removeprefix(server), source.startswith(server)
    copy = None if "://" in name else client.find(f"/repos/{name}", Repository, none_if=Refused)
    make_public = "Make it and its owner public."
    if not copy:
        return warning(f"The bot cannot see {name}.", f"Check the name. {make_public}") if is_here else None
    if not is_here:
        detail = f"Unless this server is set up otherwise, a runner looks for {name} on github.com."
        return warning(detail, f"Write {server}{name}@{ref}.")
    try:
        client.get(f"/repos/{name}/contents/action.yml", bytes, ref=ref)
    except NotFound:
        return failed(f"{name} has no action.yml at {ref}.", "Push that commit, or name one that is there.")
    if not copy.private:
        return ok(f"{name} is public.")
    if not client.repository().private:
        return failed(f"{name} is private, and a public repository cannot use it.", make_public)
    remedy = f"{make_public} Or from 1.26 on, add this repository's owner to its collaborative owners."
    return warning(f"{name} is private, and before Gitea 1.26 a runner cannot fetch it.", remedy)


def _token(client: Client) -> Finding:
    repository, bot = client.repository(), client.account()
    if bot.id < 0:
        return failed("The job's own token cannot open pull requests.", _NEW_TOKEN)
    if not repository.permissions.push:
        return failed(f"{bot.login} may not push to the repository.", _NEW_TOKEN)
    if repository.archived:
        return failed("The repository is archived.", "Unarchive it in its settings.")
    # Gitea does not list a token's scopes, but the read that starts a push needs write:repository.
    client.download(".git/info/refs?service=git-receive-pack")
    return ok(f"{bot.login} may push. Only a write can show the scope write:issue.")


def _pull_requests(repository: Repository) -> Finding:
    if repository.has_pull_requests:
        return ok("They are turned on.")
    return failed("The Pull Requests unit is turned off.", _TURN_ON)


def _ci(repository: Repository) -> Finding:
    if repository.has_actions:
        return ok("Actions is on, and a bot account's pull requests start it.")
    return warning("Actions is turned off, so only an outside CI can run.", _TURN_ON)


def _label(client: Client, label: str) -> Finding:
    repository = client.repository()
    if not repository.has_issues:
        return failed("The Issues unit is turned off.", _TURN_ON)
    if any(Label(label) in page for page in client.pages("labels", Label)):
        return ok(f"The label {label} exists.")
    remedy = f"Create it at {repository.html_url}/labels: Gitea cannot search by an organisation's label."
    return warning(f"The repository has no label {label}.", remedy)


def _operators(client: Client) -> Finding:
    if all(team.writes for team in client.teams()):
        return ok("Everyone with write access can be recognised.")
    remedy = "Add the bot to each team that writes, or name people under `operators` in the settings."
    detail = "Beside a read-only team, Gitea shows only owners and the bot's team-mates as writers."
    return warning(detail, remedy)


def _branch(client: Client, branch: str) -> Finding:
    rules = f"{client.repository().html_url}/settings/branches"
    may_push = client.find(f"branches/{quote(branch)}", bool, key="user_can_push")
    if may_push is None:
        return ok("It does not exist yet.")  # and Gitea shows a writer the rules of existing branches only
    if may_push:
        return ok("The bot may push to it.")
    return failed("A branch rule keeps the bot out.", f"Let the bot push to it at {rules}.")
