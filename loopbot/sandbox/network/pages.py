"""Getting a page for a role. The harness does it, with no credentials, from hosts that a policy allows."""

import email.message
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import closing
from urllib.parse import SplitResult, quote, urljoin, urlsplit

import h11

from loopbot.core.settings.hosts import Host, parse_host
from loopbot.sandbox.network.html_text import text_of
from loopbot.sandbox.network.policy import NotAllowed, Policy, dial
from loopbot.sandbox.network.traffic import Traffic
from loopbot.sandbox.network.wire import Wire

SECONDS = 20.0
MOST_BYTES = 5_000_000
MOST_REDIRECTS = 5
MOST_URL_CHARACTERS = 2000
_HEADERS = (
    ("Accept", "text/markdown, text/*, application/json"),
    ("User-Agent", "loopbot"),
    ("Connection", "close"),
)

PolicyFor = Callable[[Host, str], Policy]  # for a host, and the path and query on it


class NoPage(Exception):
    """The message is one line."""


def read_page(url: str, policy_for: PolicyFor, traffic: Traffic) -> str:
    seconds_left, lead = SECONDS, ""
    for _ in range(1 + MOST_REDIRECTS):
        parts, host, target = _parsed(url)
        policy, began = policy_for(host, target), time.monotonic()
        try:
            response, body = _get(parts.scheme, host, target, policy, began + seconds_left)
        except NotAllowed as refusal:
            traffic.note_refused(host, str(refusal))
            raise NoPage(f"{lead}{refusal}") from None
        except TimeoutError:
            raise NoPage(f"{host} did not deliver it in {SECONDS:g} seconds.") from None
        except OSError as error:
            raise NoPage(f"{host} could not be reached: {error}.") from None
        traffic.note_reached(host)
        headers = {name.decode(): value.decode("latin-1") for name, value in response.headers}
        if response.status_code // 100 != 3 or "location" not in headers:
            return _text(response.status_code, headers, body)
        url, lead = _joined(url, headers["location"]), "It redirects elsewhere. "
        seconds_left -= time.monotonic() - began
    raise NoPage("It redirects too often.")


def _parsed(url: str) -> tuple[SplitResult, Host, str]:
    try:
        parts = urlsplit(url.strip())
        host = parse_host(parts.netloc, {"http": 80, "https": 443}[parts.scheme])
        target = quote(f"{parts.path or '/'}?{parts.query}".removesuffix("?"), safe="/?&=%:@+,;!~*'()$")
    except (ValueError, KeyError):
        raise NoPage("Give an address that begins with https:// or http://, and holds no login.") from None
    if len(url) > MOST_URL_CHARACTERS or host.name.startswith("*"):
        raise NoPage(f"Give a plain address of at most {MOST_URL_CHARACTERS:,} characters.")
    return parts, host, target


def _joined(url: str, location: str) -> str:
    try:
        return urljoin(url, location)
    except ValueError:
        raise NoPage("It redirects to a malformed address.") from None


def _get(
    scheme: str, host: Host, target: str, policy: Policy, deadline: float
) -> tuple[h11.Response, bytes | None]:
    line = dial(host, policy, scheme)
    with closing(_secured(line.socket, host) if scheme == "https" else line.socket) as connection:
        wire = Wire(connection, h11.CLIENT, deadline)
        target = f"http://{host}{target}" if line.to_a_proxy else target
        wire.send(
            h11.Request(method="GET", target=target, headers=[("Host", str(host)), *_HEADERS, *line.headers])
        )
        wire.send(h11.EndOfMessage())
        return wire.response(), wire.whole_body(MOST_BYTES)


def _secured(connection: socket.socket, host: Host) -> socket.socket:
    return ssl.create_default_context().wrap_socket(connection, server_hostname=host.name)


def _text(status: int, headers: dict[str, str], body: bytes | None) -> str:
    about = email.message.Message()
    about["content-type"] = headers.get("content-type", "text/plain")
    kind = about.get_content_type()
    if status != 200:
        raise NoPage(f"The server answered {status}.")
    if body is None:
        raise NoPage(f"It is over {MOST_BYTES // 10**6} MB.")
    if not (kind.startswith("text/") or kind.endswith(("json", "xml"))) or b"\0" in body:
        raise NoPage("It is not text.")
    try:
        text = body.decode(about.get_content_charset("utf-8"), errors="replace")
    except (LookupError, UnicodeError):
        raise NoPage("It is in an unknown encoding.") from None
    return text_of(text) if "html" in kind else text
