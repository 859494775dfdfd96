"""Finds the forge from CI's variables, the settings or the `origin` remote, and builds its adapter."""

import os
import re
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import Struct

from loopbot.core.errors import NoToken, UsageError
from loopbot.core.settings.config import CONFIG_PATH
from loopbot.core.settings.parse import MAX_BYTES
from loopbot.forge.protocol import Connection, Forge
from loopbot.git.checkout import Checkout


class _Kind(Struct, frozen=True, kw_only=True):
    adapter: str  # its class, in the folder that has the forge's name
    ci_flag: str  # the variable that its own CI sets to `true`
    api_path: str
    token_variables: tuple[str, ...]  # as the forge's own tools read them, best first
    host_variables: tuple[str, ...]  # with which those tools name the host that the token is for
    token_prefixes: tuple[str, ...] = ()
    wanted: str


_KINDS = {
    "github": _Kind(
        adapter="GitHub",
        ci_flag="GITHUB_ACTIONS",
        api_path="/api/v3",
        token_variables=("GITHUB_TOKEN", "GH_TOKEN"),
        host_variables=("GH_HOST", "GITHUB_SERVER_URL"),
        token_prefixes=("ghp_", "gho_", "ghu_", "ghs_", "github_pat_"),
        wanted="a token that may write contents, issues, pull requests and statuses, such as github.token",
    ),
    "gitlab": _Kind(
        adapter="GitLab",
        ci_flag="GITLAB_CI",
        api_path="/api/v4",
        token_variables=("GITLAB_TOKEN",),
        host_variables=("GITLAB_HOST", "GITLAB_URL"),
        token_prefixes=("glpat-", "glcbt-"),
        wanted="a service account's or project access token with the Developer role and the scopes api and "
        "write_repository (CI_JOB_TOKEN cannot comment or open merge requests)",
    ),
    "gitea": _Kind(
        adapter="Gitea",
        ci_flag="GITEA_ACTIONS",
        api_path="/api/v1",
        token_variables=("GITEA_TOKEN",),
        host_variables=("GITEA_HOST", "GITEA_URL", "GITEA_SERVER_URL"),
        wanted="a bot account's token with the scopes write:repository, write:issue, read:user and "
        "read:organization (the job's own token cannot open pull requests)",
    ),
}
_CHOICES = f"Set LOOPBOT_FORGE to {', '.join(_KINDS)} or local."
_TOKENS_FOR_ANY_HOST = {"LOOPBOT_TOKEN", "GITLAB_TOKEN", "GITEA_TOKEN"}
_SCP_LIKE = re.compile(r"(?:[^@/]+@)?(?P<host>[^:/]{2,}):(?!//)(?P<path>.+)")


class _Place(Struct, frozen=True):
    """Where CI or the `origin` remote says that the repository is."""

    api_url: str
    repo: str
    workflow: str = ""


def locate_for(checkout: Checkout, forge_name: str) -> tuple[str, Connection] | None:
    """`locate`, with this process's variables and what the checkout says of its forge."""
    origin = checkout.setting("remote.origin.url")
    is_open = forge_name == "auto" and not _ci(os.environ)
    return locate(forge_name, os.environ, origin, remembered_forge(checkout, origin) if is_open else "")


def remembered_forge(checkout: Checkout, origin: str | None) -> str:
    """The setting `forge`; else, if the host's name says nothing, the forge that `init` wrote a job for."""
    if named := _setting(checkout):
        return named
    site = _split_remote(origin or "")[0]
    if _kind_named(site, os.environ) or _kind_at(site):
        return ""
    root = checkout.root
    # Gitea runs .github/workflows too, and only its template has to name its own file.
    workflow = _text(root / ".github/workflows/loopbot.yml")
    is_giteas = "LOOPBOT_WORKFLOW:" in workflow and "github.token" not in workflow
    if is_giteas or os.path.isfile(root / ".gitea/workflows/loopbot.yml"):
        return "gitea"
    return "gitlab" if os.path.isfile(root / ".gitlab/loopbot.yml") else ""


def _setting(checkout: Checkout) -> str:
    text = _text(checkout.root / CONFIG_PATH).lower()
    if "forge" not in text and "extends" not in text:
        return ""
    try:
        name: str = checkout.settings().forge
    except UsageError:  # reported by whatever needs the rest of them
        line = re.search(r"""(?m)^forge: +["']?(\w+)""", text)
        name = line[1] if line else ""
    return name if name in _KINDS else ""


def _text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(MAX_BYTES)
    except OSError:
        return ""


def locate(
    name: str, env: Mapping[str, str], origin: str | None, remembered: str = ""
) -> tuple[str, Connection] | None:
    """The hosted forge and how to reach it, or None for the local one."""
    env = {variable: value.strip() for variable, value in env.items() if value.strip()}
    name = _chosen(name, env)
    if name == "local":
        return None
    site, path = _split_remote(origin or "")
    required = _is_hosted_required(name, env)
    if name == "auto":
        name = _detected(env, site, remembered, required)
    if not name:
        return None

    is_its_ci, chosen_url = name == _ci(env), env.get("LOOPBOT_API_URL", "")
    place = _from_ci(name, env) if is_its_ci else _from_remote(name, site, path, chosen_url)
    if not required and not (site and (place.api_url or "LOOPBOT_TOKEN" in env)):
        return None  # the forge is only remembered, and this is a clone of a folder or of a mirror
    api_url = _api_root(name, chosen_url or place.api_url)
    if token := _token(name, _host(api_url), _host(place.api_url) if is_its_ci else "", env):
        return name, _connection(name, api_url, token, place, env)
    if required:
        raise NoToken(f"No token for {_host(api_url)}.", f"Set LOOPBOT_TOKEN to {_KINDS[name].wanted}.")
    return None


def _chosen(name: str, env: Mapping[str, str]) -> str:
    if name == "auto":
        name = env.get("LOOPBOT_FORGE", "auto").lower()
    if name not in ("auto", "local", *_KINDS):
        raise UsageError(f"Unknown forge {name!r}.", _CHOICES)
    return name


def _is_hosted_required(chosen: str, env: Mapping[str, str]) -> bool:
    in_ci = bool(_ci(env)) or env.get("CI", "false").lower() not in ("false", "0")
    return in_ci or chosen != "auto" or "LOOPBOT_API_URL" in env or "LOOPBOT_REPO" in env


def _detected(env: Mapping[str, str], site: str, remembered: str, required: bool) -> str:
    """Empty if nothing points to a hosted forge."""
    url = env.get("LOOPBOT_API_URL", "")
    name = _kind_at(url) or _ci(env) or remembered or _kind_named(url or site, env) or _kind_at(site)
    # Trying a token on a host of unknown kind could hand it to a stranger, so ask.
    if not name and (required or (site and env.keys() & _TOKENS_FOR_ANY_HOST)):
        remedy = f"{_CHOICES} `forge` in {CONFIG_PATH} remembers a hosted one."
        raise UsageError("Cannot tell which forge this is.", remedy)
    return name


def _connection(name: str, api_url: str, token: str, place: _Place, env: Mapping[str, str]) -> Connection:
    repo = env.get("LOOPBOT_REPO", place.repo).strip("/")
    if not re.fullmatch(r"[\w.-]+(/[\w.-]+)+" if name == "gitlab" else r"[\w.-]+/[\w.-]+", repo):
        raise UsageError(f"Cannot tell which {name} repository this is.", "Set LOOPBOT_REPO to owner/name.")
    login, workflow = env.get("LOOPBOT_LOGIN", ""), env.get("LOOPBOT_WORKFLOW", place.workflow)
    return Connection(api_url=api_url, repo=repo, token=token, login=login, workflow=workflow)


def connect(name: str, connection: Connection) -> Forge:
    """Imports one adapter only, since each client library is slow to load."""
    forge: Forge = getattr(import_module(f"loopbot.forge.{name}"), _KINDS[name].adapter)(connection)
    return forge


def was_woken_by_checks(env: Mapping[str, str]) -> bool:
    return (
        env.get("GITHUB_EVENT_NAME") in ("workflow_run", "status")
        or env.get("CI_PIPELINE_SOURCE") == "pipeline"
    )


def _ci(env: Mapping[str, str]) -> str:
    # Gitea Actions sets GitHub's variables too, and comes before it in the alphabet.
    return min((name for name, kind in _KINDS.items() if env.get(kind.ci_flag) == "true"), default="")


def _from_ci(name: str, env: Mapping[str, str]) -> _Place:
    if name == "gitlab":
        api_url = env.get("CI_API_V4_URL") or env.get("CI_SERVER_URL", "")
        return _Place(api_url, env.get("CI_PROJECT_PATH", ""), env.get("CI_CONFIG_PATH", ".gitlab-ci.yml"))
    # owner/name/.github/workflows/loopbot.yml@refs/heads/main
    workflow = env.get("GITHUB_WORKFLOW_REF", "").partition("@")[0].rpartition("/")[2]
    api_url = env.get("GITHUB_API_URL") or env.get("GITHUB_SERVER_URL", "") + _KINDS[name].api_path
    return _Place(api_url, env.get("GITHUB_REPOSITORY", ""), workflow)


def _split_remote(origin: str) -> tuple[str, str]:
    """A remote's web address, less any credentials, and its path. Both are empty for a folder."""
    if scp := _SCP_LIKE.fullmatch(origin):
        origin = f"ssh://{scp['host']}/{scp['path']}"
    if not _host(origin) or not origin.startswith(("http://", "https://", "ssh://", "git://")):
        return "", ""
    url = urlsplit(origin)
    if url.scheme in ("http", "https"):
        site = f"{url.scheme}://{url.netloc.rpartition('@')[2]}"
    else:  # the port is not the web server's, and the two public forges have a second name for ssh
        site = "https://" + re.sub(r"^(ssh|altssh)\.(?=git(hub|lab)\.com$)", "", _host(origin))
    return site, url.path.strip("/").removesuffix(".git")


def _from_remote(name: str, site: str, path: str, chosen_url: str) -> _Place:
    if name == "gitlab":  # only the API's address can tell a sub-path from a group
        sub_path = "".join(chosen_url.rstrip("/").removesuffix("/api/v4").split("/", 3)[3:])
        repo = path.removeprefix(f"{sub_path}/")
    else:
        parts = path.split("/")
        site, repo = "/".join([site, *parts[:-2]]), "/".join(parts[-2:])
    is_a_mirror_elsewhere = _kind_at(site) not in (name, "")
    return _Place("" if is_a_mirror_elsewhere else site + _KINDS[name].api_path, repo)


def _kind_at(url: str) -> str:
    """The forge that an address gives away, by its API's path or a host like gitlab.example.org."""
    by_path = (name for name, kind in _KINDS.items() if url.rstrip("/").endswith(kind.api_path))
    by_host = (name for name in _KINDS if _host(url).startswith(f"{name}."))
    return next(by_path, "") or next(by_host, "")


def _kind_named(url: str, env: Mapping[str, str]) -> str:
    return next((name for name in _KINDS if _host(url) in _named_hosts(name, env)), "")


def _named_hosts(name: str, env: Mapping[str, str]) -> set[str]:
    addresses = (env[variable] for variable in _KINDS[name].host_variables if variable in env)
    return {_host(address if "//" in address else f"//{address}") for address in addresses} - {""}


def _api_root(name: str, url: str) -> str:
    api_path, url = _KINDS[name].api_path, url.rstrip("/")
    if not url.startswith(("http://", "https://")) or not _host(url) or "@" in url:
        example = "https://api.github.com" if name == "github" else f"https://HOST{api_path}"
        raise UsageError(f"No usable address for {name}.", f"Set LOOPBOT_API_URL, as in {example}.")
    if name == "github":  # its API has no path when it has a host of its own
        return "https://api.github.com" if _host(url) == "github.com" else url
    return url.removesuffix(api_path) + api_path


def _token(name: str, host: str, ci_host: str, env: Mapping[str, str]) -> str:
    """LOOPBOT_TOKEN, else a token that was set for other tools, unless that is for another host."""
    usual_host = "github.com" if name == "github" else host  # the others are mostly self-hosted
    homes = {ci_host} if ci_host else _named_hosts(name, env) or {usual_host}
    variables = ["LOOPBOT_TOKEN", *(_KINDS[name].token_variables if host in homes else ())]
    variable = next((variable for variable in variables if variable in env), None)
    if not variable:
        return ""
    token = env[variable]
    if not re.fullmatch(r"[!-~]+", token):
        raise UsageError(f"{variable} holds spaces or other characters that no token has.", "Set it again.")
    for issuer, kind in _KINDS.items():
        if issuer != name and token.startswith(kind.token_prefixes):
            raise UsageError(f"{variable} is a {issuer} token, but {host} is {name}.", f"Set one for {host}.")
    if token == env.get("CI_JOB_TOKEN"):
        raise UsageError(f"{variable} is the job's own token.", f"Set it to {_KINDS[name].wanted}.")
    return token


def _host(url: str) -> str:
    try:
        return (urlsplit(url).hostname or "").removeprefix("api.")
    except ValueError:
        return ""
