"""Where work would start, so that `doctor` looks there."""

import os
from contextlib import suppress

from msgspec import Struct

from loopbot.core.errors import LoopbotError, UsageError
from loopbot.core.settings.config import CONFIG_PATH, Config
from loopbot.core.threads import Diagnosis, Remote
from loopbot.forge.protocol import Forge
from loopbot.git.checkout import Checkout
from loopbot.git.origin import Origin
from loopbot.git.upstream import Upstream
from loopbot.git.work_folder import WorkFolder

_INSTEAD = "so the gates and the backlog were tried on this checkout"


class Start(Struct, frozen=True):
    commit: str  # empty before the first
    elsewhere: str = ""  # the base, if that is what the commit is; otherwise it is HEAD
    base: Diagnosis | None = None


def find_start(work_folder: WorkFolder, config: Config, forge: Forge | None, is_local: bool) -> Start:
    """HEAD, unless `base` names a branch that is not the one checked out."""
    checkout, base = work_folder.checkout, config.base
    head = checkout.commit("HEAD") or ""
    if not base:
        return Start(head)
    tip, where = _tip(work_folder, base, forge, is_local)
    if not tip:
        return Start(head, base=_missing(checkout, base, where, is_local))
    if tip == head or checkout.git("branch", "--show-current") == base:
        detail = f"work starts from {base}, where this checkout stands"
        return Start(head, base=Diagnosis("base", "ok", detail))
    with suppress(LoopbotError):  # the check of the gates reports that
        checkout.fill_in(tip)
    detail = f"work starts from {base}, so the gates and the backlog were tried there, at {tip[:7]}"
    return Start(tip, base, Diagnosis("base", "ok", detail))


def require_a_commit(start: Start) -> None:
    if not start.commit:
        raise UsageError("There is no commit to run the gates on.", "Commit your work and run again.")


def upstream_at(work_folder: WorkFolder, commit: str, config: Config) -> Upstream:
    checkout = work_folder.checkout
    url, token = checkout.setting("remote.origin.url"), os.environ.get("LOOPBOT_TOKEN", "")
    origin = Origin(work_folder.store, Remote(url, "x-access-token", token)) if url else None
    has_branches = bool(checkout.git("for-each-ref", "--count=1", "refs/heads"))
    branch = config.base or (checkout.default_branch() if has_branches else "main")
    return Upstream(commit, branch, origin=origin)


def _tip(work_folder: WorkFolder, base: str, forge: Forge | None, is_local: bool) -> tuple[str | None, str]:
    """With the forge's name, if it was the forge that answered."""
    checkout = work_folder.checkout
    with suppress(LoopbotError):  # the check of the forge reports that
        if forge:
            origin = Origin(work_folder.store, forge.remote())
            if tip := origin.look(base).get(base):
                origin.fetch([tip])
            return tip, forge.name
    fetched = None if is_local else checkout.commit(f"refs/remotes/origin/{base}")
    return fetched or checkout.commit(f"refs/heads/{base}"), ""


def _missing(checkout: Checkout, base: str, forge: str, is_local: bool) -> Diagnosis:
    detail = f"{forge or 'this checkout'} has no branch {base}, {_INSTEAD}"
    has_all_branches = "*" in (checkout.setting("remote.origin.fetch") or "*")
    if not (forge or is_local or has_all_branches):
        return Diagnosis("base", "warning", detail, "Export LOOPBOT_TOKEN, so that the forge can be asked.")
    get_it = "Push it" if forge else "Create it" if is_local else "Fetch it"
    return Diagnosis("base", "failed", detail, f"{get_it}, or correct `base` in {CONFIG_PATH}.")
