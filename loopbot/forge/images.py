"""Fetches a file that a thread links to. Anyone may have written the link, so it is never used as it is."""

import re
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

import requests

from loopbot.core.errors import Refused

SECONDS = 20
MOST_REDIRECTS = 3
CHUNK_BYTES = 16_384
UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


class Source(NamedTuple):
    """An address that loopbot has put together itself. Only one on the API's host has the token."""

    url: str
    headers: Mapping[str, str] = {}


def match_below(root: str, pattern: str, link: str) -> re.Match[str] | None:
    """Matches what follows `root` in the link's decoded path. An empty root stands for a link with no host."""
    home, parts = urlsplit(root.lower()), urlsplit(link)
    path = unquote(parts.path)
    is_there = (parts.scheme, parts.netloc.lower()) == (home.scheme, home.netloc)
    if not is_there or not path.isprintable() or {".", ".."} & set(re.split(r"[/\\]", path)):
        return None
    return re.fullmatch(re.escape(home.path.rstrip("/")) + pattern, path, re.IGNORECASE)


def fetch(link: str, most_bytes: int, source_of: Callable[[str], Source | None]) -> bytes:
    """`source_of` says where to get a link's file, if it is one to get. It is asked about each redirect too."""
    deadline = time.monotonic() + SECONDS
    elsewhere = "It is not an attachment or a file of this repository."
    try:
        for _ in range(1 + MOST_REDIRECTS):
            if not (source := source_of(link)):
                raise Refused(elsewhere)
            with _get(source, _left(deadline)) as response:
                if not response.is_redirect:
                    return _read(response, most_bytes, deadline)
                link = urljoin(source.url, response.headers["location"])
            elsewhere = "The forge redirects it to an address that loopbot does not follow."
    except requests.RequestException as error:  # its text may hold a signed address
        raise Refused("The forge did not deliver it.") from error
    except ValueError as error:
        raise Refused("Its address is malformed.") from error
    raise Refused("The forge redirects it too often.")


def _get(source: Source, seconds: float) -> requests.Response:
    return requests.get(
        source.url,
        headers={**source.headers, "Accept-Encoding": "identity"},
        auth=lambda request: request,  # or requests would add a login from .netrc
        timeout=seconds,
        stream=True,
        allow_redirects=False,
    )


def _read(response: requests.Response, most_bytes: int, deadline: float) -> bytes:
    is_page = response.headers.get("content-type", "").startswith("text/html")  # as one that asks to sign in
    if response.status_code in (401, 403, 404, 410) or (response.ok and is_page):
        raise Refused("It is gone, or the forge does not show it to loopbot's token.")
    if response.status_code != 200:
        raise Refused(f"The forge answered {response.status_code}.")
    body = bytearray()
    for chunk in response.iter_content(min(CHUNK_BYTES, most_bytes + 1)):
        body += chunk
        if len(body) > most_bytes:
            raise Refused(f"It is larger than {most_bytes:,} bytes.")
        _left(deadline)
    return bytes(body)


def _left(deadline: float) -> float:
    if (seconds := deadline - time.monotonic()) <= 0:
        raise Refused("The forge took too long to deliver it.")
    return seconds
