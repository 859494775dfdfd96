"""Hosts, as `sandbox.allow` and `docs` list them and as a command asks for them."""

import ipaddress
import re
from collections.abc import Iterable
from contextlib import suppress

from msgspec import Struct

ANY_HOST = "*"  # among those that were reached, it stands for an open network
WEB_PORTS = (80, 443)
_LABEL = r"[a-z0-9_](?:[a-z0-9_-]{0,61}[a-z0-9])?"
_HOST = re.compile(
    rf"(?P<name>\[[0-9a-f:.]+\]|(?:\*\.)?(?:{_LABEL}\.)*{_LABEL})\.?(?::(?P<port>[0-9]{{1,5}}))?"
)
_PRIVATE_ENDINGS = ("localhost", "local", "localdomain", "internal", "lan", "corp", "svc", "arpa")

Address = ipaddress.IPv4Address | ipaddress.IPv6Address


class Host(Struct, frozen=True, order=True):
    name: str  # in a list, `*.` stands for any name below
    port: int = 0  # in a list, 0 stands for the web's

    def __str__(self) -> str:
        name = f"[{self.name}]" if ":" in self.name else self.name
        return name if self.port in (0, *WEB_PORTS) else f"{name}:{self.port}"

    @property
    def address(self) -> Address | None:
        with suppress(ValueError):
            return ipaddress.ip_address(self.name)
        return None

    @property
    def is_loopback(self) -> bool:
        return self.address.is_loopback if self.address else self.name == "localhost"

    @property
    def is_a_public_name(self) -> bool:
        return not self.address and "." in self.name and self.name.rpartition(".")[2] not in _PRIVATE_ENDINGS

    def is_among(self, listed: Iterable["Host"]) -> bool:
        return any(self._has_the_name_of(each) and self._has_the_port_of(each) for each in listed)

    def _has_the_name_of(self, listed: "Host") -> bool:
        if listed.name.startswith("*."):
            return not self.address and self.name.endswith(listed.name[1:])
        return self.name == listed.name or {self.name, listed.name} == {"localhost", "127.0.0.1"}

    def _has_the_port_of(self, listed: "Host") -> bool:
        return self.port == listed.port if listed.port else self.port in WEB_PORTS


def parse_host(text: str, usual_port: int = 0) -> Host:
    """Raises ValueError."""
    found = _HOST.fullmatch(text.lower()) if len(text) < 260 and text.isascii() else None
    if not found or not 0 < int(found["port"] or 1) < 65536:
        raise ValueError("it is no host")
    name = found["name"].strip("[]")
    if name != found["name"] or re.fullmatch(r"\d+|0x\w*", name.rpartition(".")[2]):
        name = str(ipaddress.ip_address(name))  # a resolver would take 127.1 or 0x7f000001 for an address too
    return Host(name, int(found["port"] or usual_port))


def hosts_in(addresses: Iterable[str]) -> list[Host]:
    """Of the web addresses in these texts."""
    found = []
    for scheme, host in re.findall(r"\b(https?)://([^/\s,|]+)", " ".join(addresses)):
        with suppress(ValueError):
            found.append(parse_host(host, 443 if scheme == "https" else 80))
    return found
