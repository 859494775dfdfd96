"""Running the commands of `install` or `setup` in a tree: what they may reach, and what they may not leave behind."""

import os
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from functools import cached_property

from msgspec.structs import replace

from loopbot.core.errors import SetupFailed
from loopbot.core.secrets import forms_of, in_addresses, scrub
from loopbot.core.settings.config import CONFIG_PATH
from loopbot.core.settings.hosts import Host
from loopbot.core.text import shorten
from loopbot.sandbox.access import Access
from loopbot.sandbox.install.blotting import blot_out
from loopbot.sandbox.install.cache import InstallCache
from loopbot.sandbox.network.traffic import Traffic
from loopbot.sandbox.stage import Stage
from loopbot.sandbox.work_tree import WorkTree
from loopbot.system.process import OUT_OF_MEMORY

LOOKUP_SECONDS = 30

ON_THE_BASE = Access(installs=True, any_host=True)
ON_ANOTHER_TREE = Access(installs=True)


class HostsUnknown(Exception):
    """A step was ended as it asked for these, and the base may yet turn out to use them."""

    def __init__(self, hosts: Collection[Host]) -> None:
        self.hosts = hosts


class Steps:
    def __init__(self, stage: Stage, cache: Callable[[], InstallCache]) -> None:
        self._stage, self._sandbox, self._cache = stage, stage.sandbox, cache
        self.knows_every_host = False  # of the base

    def run(self, key: str, commands: Sequence[str], tree: WorkTree, access: Access) -> None:
        """Raises SetupFailed or HostsUnknown, and then the tree is closed."""
        traffic, is_final = Traffic(), self.knows_every_host or access.any_host
        access = replace(access, traffic=traffic, ends_when=lambda: bool(traffic.refused) and not is_final)
        given = forms_of(*(os.environ[name] for name in access.env if name in os.environ))
        try:
            for command in commands:
                self._stage.progress.doing(f"{key}: {command}")
                result = tree.run(command, access)
                if access.ends_when():
                    unknown, traffic.refused = traffic.refused, {}  # they are not refused for good yet
                    raise HostsUnknown(unknown)
                if result.exit:
                    how = OUT_OF_MEMORY if result.out_of_memory else f"exited {result.exit}"
                    reason = " ".join(
                        [f"`{command}` under `{key}` in {CONFIG_PATH} {how}.", *traffic.refusals]
                    )
                    raise SetupFailed(reason, shorten(scrub(result.output, given), 3000))
        except (SetupFailed, HostsUnknown, InterruptedError):
            tree.close()
            raise
        finally:
            if access.any_host:
                self._cache().keep_hosts(traffic.reached)
            else:
                self._sandbox.traffic.add(traffic)
        if secrets := (*given, *self._in_the_indexes):
            blot_out(secrets, tree.written())
            self._stage.copies.abandon()

    def look_up_a_package(self, on_the_base: WorkTree) -> None:
        """A locked install may never ask the registry that adding a dependency needs, so ask it now."""
        config, traffic = self._stage.config, Traffic()
        commands = "\n".join([*config.install, *config.setup])
        lookups = [each for toolchain in self._sandbox.languages for each in toolchain.lookups.items()]
        with closing(on_the_base):
            for lookup in [lookup for installer, lookup in lookups if re.search(installer, commands)]:
                self._stage.progress.doing(f"finding the registry: {lookup}")
                on_the_base.run(lookup, replace(ON_THE_BASE, traffic=traffic), LOOKUP_SECONDS)
        self._cache().keep_hosts(traffic.reached)
        self.knows_every_host = True

    @cached_property
    def _in_the_indexes(self) -> list[str]:
        """What their addresses may hold of a token. It is none if the base's own manifests spell it out."""
        addresses = [
            value for name, value in self._sandbox.indexes().items() if name not in self._sandbox.settings.env
        ]
        parts = in_addresses(addresses)
        files = self._stage.store.files(self._stage.upstream.commit, self._cache().inputs) if parts else {}
        return [
            *forms_of(*(part for part in parts if not any(part.encode() in data for data in files.values())))
        ]
