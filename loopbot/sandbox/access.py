"""What one command may do, beyond what the settings allow all."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from loopbot.sandbox.network.traffic import Traffic
from loopbot.system.process import KEEP_BYTES

if TYPE_CHECKING:
    from loopbot.sandbox.network.proxy import Endpoint


class Access(Struct, frozen=True):
    services: bool = False
    browser: bool = False  # it has the command `browser`
    env: Sequence[str] = ()  # variables of the job to pass in
    values: Mapping[str, str] = {}  # variables to set
    watched: Sequence[str] = ()  # paths in the tree; it fails if it opens one, or anything in one
    most_bytes: float = math.inf  # of output, after which it is ended
    keep_bytes: int = KEEP_BYTES  # of output
    ends_when: Callable[[], bool] = lambda: False

    network: bool = False  # all of it, with no need for the proxy
    offline: bool = False  # even if the settings open the network
    # It gets the indexes' addresses, and reaches the hosts that the base's install used
    installs: bool = False
    any_host: bool = False  # through the proxy
    any_outside_host: bool = False  # likewise, but no private address
    names_hosts: bool = False  # it gets the proxy though nothing is allowed, to see what it asks for
    traffic: Traffic | None = None  # where to note its hosts, if they are not to count as the model's
    endpoint: "Endpoint | None" = None  # answers at the proxy's own address
    endpoint_variables: Mapping[str, str] = {}  # {port} stands for the proxy's
