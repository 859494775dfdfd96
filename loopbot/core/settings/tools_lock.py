"""The file that holds `tools` to exact builds."""

from collections.abc import Iterable
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from loopbot.core.errors import UsageError
from loopbot.core.settings.config import LOCK_PATH, Strings, Tools, tool_name

MAX_BYTES = 500_000

_File = Annotated[str, Meta(pattern=r"^[\w-]+/\w[\w.+-]*-[\w.+!]+-[\w.+]+\.(conda|tar\.bz2)$")]
_Digest = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}$")]


class _Lock(Struct, frozen=True):
    format: Literal[1]
    tools: Strings
    builds: dict[str, dict[_File, _Digest]]


def locked(tools: Tools, data: bytes) -> Tools:
    if not (tools.wanted and data):
        return tools
    try:
        lock = msgspec.json.decode(data[:MAX_BYTES].decode("utf-8-sig"), type=_Lock)
    except (ValueError, RecursionError) as error:
        remedy = "Delete it, and run `loopbot doctor --fix` to write it again."
        cause = "it has a merge's conflict markers" if b"<<<<<<<" in data else error
        raise UsageError(f"{LOCK_PATH} cannot be read: {cause}.", remedy) from None
    names = set(map(tool_name, tools.wanted))
    whole = {machine: builds for machine, builds in lock.builds.items() if names <= set(versions_in(builds))}
    return Tools(tools.wanted, whole) if set(lock.tools) == set(tools.wanted) else tools


def versions_in(builds: Iterable[str]) -> dict[str, str]:
    parts = (file.partition("/")[2].rsplit("-", 2) for file in builds)
    return {name: version for name, version, _ in parts}


def lock_file(tools: Tools) -> bytes:
    return (
        msgspec.json.format(msgspec.json.encode(_Lock(1, tools.wanted, tools.builds), order="deterministic"))
        + b"\n"
    )
