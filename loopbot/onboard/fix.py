"""`doctor --fix`: mend the working tree's settings."""

import os
from functools import partial
from pathlib import Path

from msgspec import Struct

from loopbot.agent.meter import Meter
from loopbot.agent.sessions import open_session
from loopbot.core.errors import Cause, UsageError
from loopbot.core.progress import Progress
from loopbot.core.settings.ceiling import under_the_ceiling
from loopbot.core.settings.config import CONFIG_PATH
from loopbot.core.settings.parse import parse_draft
from loopbot.core.threads import Diagnosis
from loopbot.git.checkout import Checkout
from loopbot.git.work_folder import open_work_folder
from loopbot.onboard.start import find_start, require_a_commit, upstream_at
from loopbot.setup.account import Account, account_of
from loopbot.setup.mend import mend
from loopbot.setup.replay import Site


class Fixed(Struct, frozen=True):
    account: Account
    checks: list[Diagnosis]  # of the settings as they now stand
    stopped: Cause | None


def fix(folder: Path, progress: Progress) -> Fixed:
    checkout = Checkout(folder)
    text, lock = checkout.settings_files()
    config = under_the_ceiling(parse_draft(text, lock, checkout.shared_file), os.environ)
    meter = Meter(config, config.limits.reserve(spent_today=0))

    session = partial(open_session, config, meter, [config.models.planner], progress)
    with open_work_folder(checkout) as place:
        start = find_start(place, config, None, is_local=not checkout.setting("remote.origin.url"))
        require_a_commit(start)
        checkout.fill_in(start.commit)
        mending = mend(Site(place, upstream_at(place, start.commit, config), progress), text, lock, session)
    if checkout.settings_files() != (text, lock):
        found = account_of(mending, meter, [])
        raise UsageError(
            f"{CONFIG_PATH} was edited meanwhile, so it is left alone.", f"{found.effort}\n{found.difference}"
        )
    written = [path for path, content in mending.files.items() if _write(checkout.root / path, content)]
    standing = (mending.accepted or mending.draft).replay
    return Fixed(account_of(mending, meter, written), standing.checks, mending.stopped)


def _write(path: Path, content: bytes | None) -> bool:
    """Returns whether that changed it."""
    before = path.read_bytes() if path.is_file() else None
    if content is None:
        path.unlink(missing_ok=True)
    elif content != before:
        path.write_bytes(content)
    return content != before
