"""Which links name an attachment or a file of this repository on GitHub, and where to get it."""

import html
import re
from urllib.parse import quote, urljoin, urlsplit

from loopbot.core.errors import ServiceError
from loopbot.forge.github.client import Client
from loopbot.forge.http import segment
from loopbot.forge.images import UUID, Source, match_below

DOT_COM = "https://github.com"
DOT_COM_RAW = "https://raw.githubusercontent.com"
DOT_COM_STORES = (
    "https://user-images.githubusercontent.com",
    "https://private-user-images.githubusercontent.com",
    "https://github-production-user-asset-6210df.s3.amazonaws.com",
)
_REF_AND_PATH = r"(?:refs/heads/|refs/tags/)?([^/]+)/(.+)"


def source_of(client: Client, by_an_operator: bool, link: str) -> Source | None:
    home = client.repository().html_url
    site, link = home.rsplit("/", 2)[0], urljoin(f"{home}/issues/1", link)
    return _file(client, site, link) or _attachment(client, site, link, by_an_operator) or _stored(site, link)


def _file(client: Client, site: str, link: str) -> Source | None:
    repo = client.repository().full_name
    raw_roots = [DOT_COM_RAW] if site == DOT_COM else [f"{site}/raw", site.replace("://", "://raw.")]
    for root in (f"{site}/{repo}/raw", f"{site}/{repo}/blob", *(f"{each}/{repo}" for each in raw_roots)):
        if found := match_below(root, f"/{_REF_AND_PATH}", link):
            api, token = client.connection.api_url.rstrip("/"), client.connection.token
            headers = {"Authorization": f"token {token}", "Accept": "application/vnd.github.raw+json"}
            return Source(f"{api}/repos/{repo}/contents/{segment(found[2])}?ref={segment(found[1])}", headers)
    return None


def _attachment(client: Client, site: str, link: str, by_an_operator: bool) -> Source | None:
    repository = client.repository()
    pattern = rf"/(?:user-attachments/assets|{re.escape(repository.full_name)}/assets/\d+)/{UUID}"
    if not (found := match_below(site, pattern, link)):
        return None
    url = site + found[0]
    # The address does not say whose attachment it is. So for a stranger, the token stays out of it.
    signed = _stored(site, _rendered(client, url)) if repository.private and by_an_operator else None
    return signed or Source(url)


def _rendered(client: Client, url: str) -> str:
    """Most tokens cannot open a private attachment, but rendered Markdown links to it by a signed address."""
    fields = {"text": f"![]({url})", "mode": "gfm", "context": client.repository().full_name}
    try:
        page = client.write("POST", "/markdown", bytes, **fields).decode(errors="replace")
    except ServiceError:
        return ""
    found = re.search(r'<img [^>]*?(?<![\w-])src="([^"]+)"', page)
    return html.unescape(found[1]) if found else ""


def _stored(site: str, link: str) -> Source | None:
    """On GitHub's hosts for images, which take no token: an address is open, or has its own signature."""
    stores = DOT_COM_STORES if site == DOT_COM else (f"{site}/storage", site.replace("://", "://media."))
    for store in stores:
        if found := match_below(store, r"(/(?:user/\d+/files|\d+)/[\w.-]+)", link):
            query = urlsplit(link).query
            return Source(store + quote(found[1]) + (f"?{query}" if query else ""))
    return None
