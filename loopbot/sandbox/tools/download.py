"""Getting the tools into a folder, with an installer that is itself fetched only now."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

from loopbot.core.errors import ServiceError, Unavailable
from loopbot.core.secrets import without_logins
from loopbot.core.settings.config import CONFIG_PATH, LOCK_PATH
from loopbot.core.text import shorten
from loopbot.sandbox.tools import with_rattler
from loopbot.sandbox.wheels import fetch_extra, run_python

MIRROR = "CONDA_CHANNEL_ALIAS"
_PINS = Path(__file__).with_name("requirements.txt")
_MEND = f"Check each name and version under `tools` in {CONFIG_PATH}. conda-forge calls Node `nodejs`, and Java `openjdk`."


def download(
    wanted: Sequence[str], builds: Mapping[str, str], prefix: Path | None, scratch: Path
) -> dict[str, str]:
    """These builds, or with none the newest that fit together. Returns them. With no prefix they are only chosen."""
    scratch.mkdir(exist_ok=True)
    library, answer, order_file = scratch / "library", scratch / "answer.json", scratch / "order.json"
    if not (find_spec("rattler") or library.exists()):
        fetch_extra("tools", "py-rattler, which installs `tools`", _PINS, library)
    order = with_rattler.Order(
        wanted=[*wanted],
        builds=dict(builds),
        mirror=os.environ.get(MIRROR, ""),
        prefix=str(prefix or ""),
        downloads=str(scratch),
        library=str(library),
        answer=str(answer),
    )
    order_file.touch(0o600)  # a mirror's address may hold a login
    order_file.write_text(json.dumps(order))
    result = run_python(scratch, with_rattler.__file__, str(order_file))
    said = shorten(without_logins(result.output).strip(), 2000)
    if result.exit == with_rattler.NO_SOLUTION:
        raise Unavailable(_why_unsolved(said), said, _MEND)
    if result.exit:
        remedy = f"Check the network, or name a mirror of conda-forge in {MIRROR}."
        remedy += f" If a build is gone, delete {LOCK_PATH} and run `loopbot doctor --fix`." if builds else ""
        raise ServiceError("`tools` could not be downloaded.", f"{remedy}\n{said}")
    installed: dict[str, str] = json.loads(answer.read_bytes())
    return installed


def _why_unsolved(said: str) -> str:
    if absent := re.search(r"No candidates were found for (.+?)(?: \*)?\.?$", said, re.M):
        return f"conda-forge has no {absent[1]} for this machine."
    return "The versions under `tools` cannot be installed together."
