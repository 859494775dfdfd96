"""Finds the forge from CI's variables or the `origin` remote, and builds its adapter."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from msgspec import Struct

from loopbot.core.errors import UsageError
from loopbot.forge.protocol import Connection, Forge


class _Kind(Struct, frozen=True):
    api_path: str
    public_hosts: tuple[str, ...]
    tokens: tuple[str, ...]  # the forge's customary variables, best first
    address: tuple[str, ...]  # variables with which its own tools name the host that those tokens are for
    wanted: str


_KINDS = {
    "github": _Kind(
        "/api/v3",
        ("github.com",),
        ("GITHUB_TOKEN", "GH_TOKEN"),
        ("GH_HOST", "GITHUB_SERVER_URL"),
        "a token that may write contents, issues, pull requests and statuses, such as the job's github.token",
    ),
    "gitlab": _Kind(
        "/api/v4",
        ("gitlab.com",),
        ("GITLAB_TOKEN",),
        ("GITLAB_HOST", "GITLAB_URL"),
        "a service account's or project access token with the Developer role and the scopes api and "
        "write_repository (CI_JOB_TOKEN cannot comment or open merge requests)",
    ),
    "gitea": _Kind(
        "/api/v1",
        ("gitea.com",),
        ("GITEA_TOKEN",),
        ("GITEA_HOST", "GITEA_URL", "GITEA_SERVER_URL"),
        "a bot account's token with the scopes write:repository, write:issue, read:user and "
        "read:organization (the job's own token cannot open pull requests)",
    ),
}
_SCP_LIKE = re.compile(r"(?:[^@/]+@)?(?P<host>[^:/]{2,}):(?!//)(?P<path>.+)")


class _Place(Struct, frozen=True):
    """Where CI or the `origin` remote says that the repository is."""

    api_url: str = ""
    repo: str = ""
    workflow: str = ""


def locate(name: str, env: Mapping[str, str], origin: str | None) -> tuple[str, Connection] | None:
    """The hosted forge and how to reach it, or None for the local one."""
    env = {variable: value.strip() for variable, value in env.items() if value.strip()}
    if name == "auto":
        name = env.get("LOOPBOT_FORGE", "auto").lower()
    if name == "local":
        return None
    if name != "auto" and name not in _KINDS:
        raise UsageError(f"Unknown forge {name!r}: set LOOPBOT_FORGE to auto, {', '.join(_KINDS)} or local.")

    ci = _ci(env)
    site, path = _split_remote(origin or "")
    in_ci = bool(ci) or env.get("CI", "false").lower() not in ("false", "0")
    required = in_ci or name != "auto" or "LOOPBOT_API_URL" in env or "LOOPBOT_REPO" in env
    if name == "auto":
        name = _kind_at(env.get("LOOPBOT_API_URL", ""), env) or ci or _kind_at(site, env)
    if not name:
        if required or (site and "LOOPBOT_TOKEN" in env):
            raise UsageError(
                f"Cannot tell which forge this is: set LOOPBOT_FORGE to {', '.join(_KINDS)} or local."
            )
        return None

    place = _from_ci(name, env) if name == ci else _from_remote(name, site, path, env)
    api_url = _api_root(name, env.get("LOOPBOT_API_URL", place.api_url))
    repo = env.get("LOOPBOT_REPO", place.repo).strip("/")
    if not re.fullmatch(r"[\w.-]+(/[\w.-]+)+" if name == "gitlab" else r"[\w.-]+/[\w.-]+", repo):
        raise UsageError(f"Cannot tell which {name} repository this is: set LOOPBOT_REPO to owner/name.")
    token = _token(name, api_url, place.api_url if name == ci else "", env)
    if not token:
        if required:
            raise UsageError(f"No token for {_host(api_url)}: set LOOPBOT_TOKEN to {_KINDS[name].wanted}.")
        return None
    return name, Connection(
        api_url=api_url,
        repo=repo,
        token=token,
        login=env.get("LOOPBOT_LOGIN", ""),
        workflow=env.get("LOOPBOT_WORKFLOW", place.workflow),
    )


def connect(name: str, connection: Connection) -> Forge:
    """Imports one adapter only, since each client library is slow to load."""
    if name == "github":
        from loopbot.forge.github import GitHub

        return GitHub(connection)
    if name == "gitlab":
        from loopbot.forge.gitlab import GitLab

        return GitLab(connection)
    from loopbot.forge.gitea import Gitea

    return Gitea(connection)


def _ci(env: Mapping[str, str]) -> str:
    # Gitea Actions sets GitHub's variables too, so it is asked first.
    flags = {"GITEA_ACTIONS": "gitea", "GITHUB_ACTIONS": "github", "GITLAB_CI": "gitlab"}
    return next((name for flag, name in flags.items() if env.get(flag) == "true"), "")


def _from_ci(name: str, env: Mapping[str, str]) -> _Place:
    if name == "gitlab":
        api_url = env.get("CI_API_V4_URL") or env.get("CI_SERVER_URL", "")
        return _Place(api_url, env.get("CI_PROJECT_PATH", ""), env.get("CI_CONFIG_PATH", ".gitlab-ci.yml"))
    # owner/name/.github/workflows/loopbot.yml@refs/heads/main
    workflow = env.get("GITHUB_WORKFLOW_REF", "").partition("@")[0].rpartition("/")[2]
    api_url = env.get("GITHUB_API_URL") or env.get("GITHUB_SERVER_URL", "")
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


def _from_remote(name: str, site: str, path: str, env: Mapping[str, str]) -> _Place:
    if name == "gitlab":  # only the API's address can tell a sub-path from a group
        sub_path = env.get("LOOPBOT_API_URL", "").rstrip("/").removesuffix("/api/v4").split("/", 3)[3:]
        return _Place(site, path.removeprefix(f"{sub_path[0]}/") if sub_path else path)
    parts = path.split("/")
    return _Place("/".join([site, *parts[:-2]]), "/".join(parts[-2:]))


def _kind_at(url: str, env: Mapping[str, str]) -> str:
    """The forge that an address points to, or nothing where that would be a guess."""
    host = _host(url)
    for name, kind in _KINDS.items():
        if url.rstrip("/").endswith(kind.api_path) or host in (*kind.public_hosts, *_named_hosts(kind, env)):
            return name
    return next((name for name in _KINDS if host.startswith(f"{name}.")), "")


def _api_root(name: str, url: str) -> str:
    if not url.startswith(("http://", "https://")) or not _host(url) or "@" in url:
        example = f"https://HOST{_KINDS[name].api_path}"
        raise UsageError(
            f"No usable address for {name}: set LOOPBOT_API_URL to its API's root, as in {example}."
        )
    url = url.rstrip("/")
    if name != "github":
        return url.removesuffix(_KINDS[name].api_path) + _KINDS[name].api_path
    return "https://api.github.com" if _host(url) == "github.com" else url


def _token(name: str, api_url: str, ci_url: str, env: Mapping[str, str]) -> str:
    """LOOPBOT_TOKEN, else a token that was set for other tools, if it is meant for this host."""
    kind = _KINDS[name]
    homes = (_host(ci_url),) if ci_url else _named_hosts(kind, env) or kind.public_hosts
    for variable in ("LOOPBOT_TOKEN", *(kind.tokens if _host(api_url) in homes else ())):
        if token := env.get(variable):
            if not re.fullmatch(r"[!-~]+", token):
                raise UsageError(
                    f"{variable} holds spaces or other characters that no token has: set it again."
                )
            return token
    return ""


def _named_hosts(kind: _Kind, env: Mapping[str, str]) -> tuple[str, ...]:
    addresses = (env[variable] for variable in kind.address if variable in env)
    return tuple(_host(address if "//" in address else f"//{address}") for address in addresses)


def _host(url: str) -> str:
    try:
        return (urlsplit(url).hostname or "").removeprefix("api.")
    except ValueError:
        return ""
