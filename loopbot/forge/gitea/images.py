"""Which links name a file of this repository on Gitea, and where the token can get it."""

import re
from urllib.parse import quote

from loopbot.forge.gitea.client import Client
from loopbot.forge.images import UUID, Source, match_below


def source_of(client: Client, link: str) -> Source | None:
    repo, headers = client.connection.repo, {"Authorization": f"token {client.connection.token}"}
    sites = [url.rsplit("/", 2)[0] for url in (client.repository().html_url, client.web_url)]
    # A link with no host may start at the repository, or at the host, and so hold Gitea's sub-path.
    for site in (*sites, re.sub(r"^\w+://[^/]+", "", sites[0]), ""):
        if found := match_below(site, rf"(?:/{re.escape(repo)}/|/)?attachments/({UUID})", link):
            # Below a repository, Gitea serves only that repository's own attachments.
            return Source(f"{client.web_url}/attachments/{found[1]}", headers)
        raw = rf"/{re.escape(repo)}/(?:raw|media)/(?:branch/|tag/|commit/)?(.+)"
        if found := match_below(site, raw, link):
            return Source(f"{client.connection.api_url}{client.repo}/media/{quote(found[1])}", headers)
    return None
