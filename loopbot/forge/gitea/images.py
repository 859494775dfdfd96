"""Which links name a file of this repository on Gitea, and where the token can get it."""

import re
from urllib.parse import quote

from loopbot.core.errors import ServiceError
from loopbot.forge.gitea.client import Client
from loopbot.forge.http import remembered
from loopbot.forge.images import UUID, Source, match_below

_KEEPS_ATTACHMENTS_APART = (1, 25, 5)  # below a repository's address, it serves only that repository's


def source_of(client: Client, by_an_operator: bool, link: str) -> Source | None:
    repo, headers = client.connection.repo, {"Authorization": f"token {client.connection.token}"}
    sites = [url.rsplit("/", 2)[0] for url in (client.repository().html_url, client.web_url)]
    # A link with no host may start at the repository, or at the host, and so hold Gitea's sub-path.
    for site in (*sites, re.sub(r"^\w+://[^/]+", "", sites[0]), ""):
        if found := match_below(site, rf"(?:/{re.escape(repo)}/|/)?attachments/({UUID})", link):
            # The link does not say whose attachment it is, and an older Gitea does not ask.
            is_vouched = by_an_operator and client.repository().private
            is_safe = is_vouched or _version(client) >= _KEEPS_ATTACHMENTS_APART
            return Source(f"{client.web_url}/attachments/{found[1]}", headers if is_safe else {})
        raw = rf"/{re.escape(repo)}/(?:raw|media)/(?:branch/|tag/|commit/)?(.+)"
        if found := match_below(site, raw, link):
            return Source(f"{client.connection.api_url}{client.repo}/media/{quote(found[1])}", headers)
    return None


@remembered
def _version(client: Client) -> tuple[int, ...]:
    """A fork of Gitea ends its own with the one that it matches."""
    version = client.find("/version", str, key="version", none_if=ServiceError) or ""
    return tuple(map(int, re.findall(r"\d+", version.rpartition("gitea-")[2])[:3]))
