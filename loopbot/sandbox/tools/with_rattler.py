"""Chooses builds and installs them. It runs as a script, so that only a job with new tools loads py-rattler.

No package's own code runs here.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any, TypedDict

NO_SOLUTION = 2
OLDEST_GLIBC = "2.28"  # whatever this machine has, so that the builds run on the others too


class Order(TypedDict):
    wanted: list[str]
    builds: dict[str, str]  # empty if they are yet to be chosen
    mirror: str
    prefix: str  # empty if they are only to be chosen
    downloads: str
    library: str  # where py-rattler is, if it is not installed
    answer: str  # the file to write the builds to


async def choose(rattler: Any, channel: Any, order: Order) -> dict[str, str]:
    found = [each.into_generic() for each in rattler.VirtualPackage.detect()]
    machine = [each for each in found if each.name.normalized in ("__unix", "__linux", "__osx")]
    if sys.platform == "linux":
        glibc = (rattler.PackageName("__glibc"), rattler.Version(OLDEST_GLIBC), rattler.BuildString("0"))
        machine.append(rattler.GenericVirtualPackage(*glibc))
    gateway = rattler.Gateway(cache_dir=Path(order["downloads"], "index"))
    specs = [rattler.MatchSpec(each) for each in order["wanted"]]
    records = await rattler.solve([channel], specs, gateway, virtual_packages=machine)
    return {f"{each.subdir}/{each.file_name}": each.sha256.hex() for each in records}


def record(rattler: Any, channel: str, path: str, digest: str) -> Any:
    subdir, file = path.split("/")
    name, version, build = file.removesuffix(".conda").removesuffix(".tar.bz2").rsplit("-", 2)
    package = rattler.PackageRecord(
        name, version, rattler.BuildString(build), 0, subdir, sha256=bytes.fromhex(digest)
    )
    return rattler.RepoDataRecord(package, file, f"{channel}{path}", channel)


async def main(order: Order) -> int:
    sys.path.append(order["library"])
    rattler: Any = __import__("rattler.exceptions")
    channel = rattler.Channel(
        "conda-forge", rattler.ChannelConfig(order["mirror"]) if order["mirror"] else None
    )
    try:
        builds = order["builds"] or await choose(rattler, channel, order)
        records = [record(rattler, channel.base_url, *each) for each in builds.items()]
        packages = Path(order["downloads"], "packages")
        if prefix := order["prefix"]:
            await rattler.install(records, prefix, packages, execute_link_scripts=False, show_progress=False)
    except Exception as error:  # its errors share no class
        print(error, flush=True)
        unsolvable = (rattler.exceptions.SolverError, rattler.exceptions.InvalidMatchSpecError)
        return NO_SOLUTION if isinstance(error, unsolvable) else 1
    Path(order["answer"]).write_text(json.dumps(builds))
    return 0


if __name__ == "__main__":
    import asyncio  # here, since loopbot itself imports this file for `Order`

    code = asyncio.run(main(json.loads(Path(sys.argv[1]).read_bytes())))
    os._exit(code)  # py-rattler's threads can crash an interpreter that is shutting down
