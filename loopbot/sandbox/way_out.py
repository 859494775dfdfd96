"""What of the network one command gets, and how it is told to find that."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from loopbot.core.settings.config import Config
from loopbot.core.settings.hosts import Host, parse_host
from loopbot.sandbox.access import Access
from loopbot.sandbox.isolation.modes import Mode
from loopbot.sandbox.network.loopback import listeners
from loopbot.sandbox.network.traffic import Traffic
from loopbot.sandbox.toolchains import Toolchain, jobs_proxy

if TYPE_CHECKING:
    from loopbot.sandbox.network.proxy import Proxy

OWN_LOOPBACK = ("localhost", "127.0.0.1", "::1")
MOST_BRIDGES = 80


class WayOut:
    """A command that may reach nothing gets no proxy and no variables for one, which would change how tests behave."""

    def __init__(self, config: Config, mode: Mode, access: Access, toolchains: Sequence[Toolchain]) -> None:
        self._access, self._toolchains = access, toolchains
        ports = [each.port for each in config.services.values() if access.services]
        self._listed = [
            *map(parse_host, config.sandbox.allow),
            *(Host("127.0.0.1", each) for each in ports if each),
        ]
        is_guarded = mode.closes_network and (access.offline or not config.sandbox.network)
        self.is_open = access.network or not is_guarded

        local = [each for each in self._listed if each.name in OWN_LOOPBACK]
        has_hosts = access.names_hosts or len(local) < len(self._listed)
        self._is_proxied = is_guarded if access.installs else has_hosts and not self.is_open
        self._local = {} if self.is_open else {each.port: each for each in local}

        # An installer may use a mirror on the job's loopback, and a server of its own too. So the job's ports are
        # bridged, for the policy to judge. Where they cannot be, all of loopback goes through the proxy.
        jobs_own = listeners() if self._is_proxied and (access.installs or access.names_hosts) else {}
        can_bridge = mode.has_mounts and not self.is_open and len(jobs_own) <= MOST_BRIDGES
        self._bridged = (jobs_own if can_bridge else {}) | self._local if mode.has_mounts else {}
        self._proxies_loopback = bool(jobs_own) and not can_bridge
        self.needs_a_proxy = bool(self._is_proxied or self._bridged or access.endpoint)

    @property
    def ports(self) -> list[int]:
        """Those of the job's own loopback that it may reach."""
        return list(self._local)

    @property
    def variables(self) -> dict[str, str]:
        return jobs_proxy(os.environ) if self.is_open and not self._is_proxied else {}

    def note_unseen(self, traffic: Traffic) -> None:
        """What does not pass the proxy counts as reached."""
        traffic.was_open |= self.is_open
        for port in self._local.keys() - self._bridged.keys():
            traffic.note_reached(self._local[port])

    def open_proxy(self, of_the_base: Sequence[Host], traffic: Traffic) -> "Proxy":
        from loopbot.sandbox.network.policy import Policy  # most commands need neither
        from loopbot.sandbox.network.proxy import Proxy

        access = self._access
        policy = Policy(self._listed, of_the_base, access.installs, access.any_host, access.any_outside_host)
        return Proxy(policy, traffic, self._bridged, access.endpoint)

    @property
    def proxy_variables(self) -> dict[str, str]:
        variables = dict(self._access.endpoint_variables)
        if self._is_proxied:
            usual = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), "http://127.0.0.1:{port}")
            usual["NO_PROXY"] = "" if self._proxies_loopback else ",".join([*OWN_LOOPBACK, "0.0.0.0"])
            variables |= usual | {name.lower(): value for name, value in usual.items()}
            for toolchain in self._toolchains:
                variables |= toolchain.proxy_variables
        return variables
