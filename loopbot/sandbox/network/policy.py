"""Which hosts a command may reach, and connecting to one."""

import base64
import ipaddress
import socket
import urllib.request
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import SplitResult, unquote, urlsplit

import h11
from msgspec import Struct, field

from loopbot.core.settings.config import CONFIG_PATH
from loopbot.core.settings.hosts import Address, Host
from loopbot.sandbox.network.wire import Wire
from loopbot.system.once import Once

CONNECT_SECONDS = 20


class NotAllowed(Exception):
    """The message names the host, and what would allow it."""


class Policy(Struct, frozen=True):
    listed: Sequence[Host] = ()  # by the settings
    of_the_base: Sequence[Host] = ()  # its own install used these, so they may lead to a private address
    also_those: bool = False  # the base's may be reached though they are not listed
    any_host: bool = False
    any_outside_host: bool = False  # but none that is the job's own
    setting: str = "sandbox.allow"
    resolved: Once[str, list[Address]] = field(default_factory=Once)  # a burst of lookups gets some dropped

    def addresses_of(self, host: Host) -> list[Address]:
        """The very ones to connect to, since a name may lead elsewhere when it is asked for again."""
        if self.any_outside_host and not host.is_among([*self.listed, *self.of_the_base]):
            return self._if_outside(host)
        is_trusted = self.any_host or host.is_among(self.of_the_base)
        if not (self.any_host or host.is_among(self.listed) or (is_trusted and self.also_those)):
            remedy = f"To allow it, list it under `{self.setting}` in {CONFIG_PATH}."
            raise NotAllowed(f"The sandbox refused {host}. {remedy}")
        addresses = self._resolve(host)
        for address in addresses if host.is_a_public_name and not is_trusted else ():
            direct = Host(str(address), host.port)
            if not (_is_public(address) or direct.is_among(self.listed)):
                remedy = f"To allow that, also list {direct} under `{self.setting}` in {CONFIG_PATH}."
                raise NotAllowed(f"The sandbox refused {host}, which leads to a private address. {remedy}")
        return addresses

    def _if_outside(self, host: Host) -> list[Address]:
        """A company may lead a registry's public name to its own mirror, so that is let through for HTTPS."""
        addresses = self._resolve(host)
        may_be_a_mirror = host.is_a_public_name and host.port == 443
        is_outside = all(
            _is_public(each) or (may_be_a_mirror and not _is_the_machines(each)) for each in addresses
        )
        if not (is_outside and (host.address or host.is_a_public_name)):
            raise NotAllowed(
                f"The sandbox refused {host}, a private address, since a model wrote these settings."
            )
        return addresses

    def _resolve(self, host: Host) -> list[Address]:
        """Empty if it is unknown here. The job's own proxy may still know it."""
        if host.address:
            return [host.address]
        with suppress(OSError, UnicodeError):
            return self.resolved.get(host.name, lambda: resolve(host.name))
        return []


class Line(Struct, frozen=True):
    """A connection to a host, or to the job's own proxy on the way there."""

    socket: socket.socket
    to_a_proxy: bool = False
    headers: Sequence[tuple[str, str]] = ()  # for that proxy


def resolve(name: str) -> list[Address]:
    found = socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)
    return [ipaddress.ip_address(each[4][0]) for each in found]


def dial(host: Host, policy: Policy, scheme: str = "https") -> Line:
    """For plain HTTP, the line may end at the job's proxy. Raises NotAllowed or OSError."""
    addresses = policy.addresses_of(host)
    proxy = _jobs_proxy(host, scheme)
    if not proxy:
        return Line(_first_that_answers(addresses, host))
    if proxy.scheme != "http":
        raise ConnectionError(
            f"the job's own proxy speaks {proxy.scheme}, which needs `sandbox.network: true`"
        )
    connection = _connect(proxy.hostname or "", proxy.port or 80)
    headers = []
    if proxy.username:
        login = unquote(f"{proxy.username}:{proxy.password or ''}").encode()
        headers.append(("Proxy-Authorization", f"Basic {base64.b64encode(login).decode()}"))
    if scheme == "http":
        return Line(connection, to_a_proxy=True, headers=headers)
    target = f"[{host.name}]:{host.port}" if ":" in host.name else f"{host.name}:{host.port}"
    wire = Wire(connection, h11.CLIENT)
    wire.send(h11.Request(method="CONNECT", target=target, headers=[("Host", target), *headers]))
    wire.send(h11.EndOfMessage())
    if (status := wire.response().status_code) != 200:
        connection.close()
        raise ConnectionError(f"the job's own proxy answered {status}")
    return Line(connection)


def _is_public(address: Address) -> bool:
    plain = getattr(address, "ipv4_mapped", None) or address
    return plain.is_global and not plain.is_multicast


def _is_the_machines(address: Address) -> bool:
    plain = getattr(address, "ipv4_mapped", None) or address
    return plain.is_loopback or plain.is_link_local or plain.is_unspecified


def _jobs_proxy(host: Host, scheme: str) -> SplitResult | None:
    proxies = urllib.request.getproxies()
    address = proxies.get(scheme) or proxies.get("all")
    if not address or host.is_loopback or urllib.request.proxy_bypass(str(host)):
        return None
    return urlsplit(address if "://" in address else f"http://{address}")


def _first_that_answers(addresses: Sequence[Address], host: Host) -> socket.socket:
    failure = OSError(f"{host.name} is not a known name")
    for address in addresses:
        try:
            return _connect(str(address), host.port)
        except OSError as error:
            failure = error
    raise failure


def _connect(name: str, port: int) -> socket.socket:
    connection = socket.create_connection((name, port), CONNECT_SECONDS)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection
