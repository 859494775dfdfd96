"""Reading one repository's ledger for a report."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from loopbot.core.errors import UsageError
from loopbot.core.progress import Progress
from loopbot.core.settings.config import Config
from loopbot.forge.locate import locate, remembered_forge
from loopbot.git import album
from loopbot.git.checkout import Checkout
from loopbot.git.command import Git, git_environment
from loopbot.git.origin import Origin
from loopbot.loop.hindsight import hindsight
from loopbot.loop.services import Hosted, Services, open_services, services_on
from loopbot.render.report.figures import Part, Pictured, part_of, start_of


def read_part(folder: Path, forge: str, repo: str, since: str | None, with_pictures: bool) -> Part:
    """`repo` is a folder, or a name on the forge of `folder`. Empty, it is `folder` itself."""
    with _open(folder, forge, repo) as services:
        origin, ledger = services.origin, services.ledger
        origin.look(services.default_branch)
        ledger.load()
        history, config = list(ledger.history()), Config()
        with suppress(UsageError):  # what was spent can be told without them
            config = services.settings() if history else config
        branch = config.base or services.default_branch
        tip = origin.heads.get(branch) or origin.look(branch).get(branch, "")
        if tip and history:
            origin.fetch_whole(tip)
        merging = hindsight(history if tip else [], start_of(since), config, origin, tip)
        part = part_of(repo, history, ledger.state, since, merging)
        return replace(part, pictures=_pictures(origin, part.views)) if with_pictures and part.views else part


def _pictures(origin: Origin, views: list[Pictured]) -> dict[str, bytes]:
    """Those that are still kept."""
    album.fetch(origin, {each.item for each in views})
    ids = [each.view.picture for each in views if re.fullmatch("[0-9a-f]+", each.view.picture)]
    return {name: data for name, data in zip(ids, origin.store.read(ids), strict=True) if data}


@contextmanager
def _open(folder: Path, forge: str, repo: str) -> Iterator[Services]:
    if not repo or (folder / repo / ".git").exists():
        with open_services(folder / repo, forge, Progress()) as services:
            yield services
        return
    with TemporaryDirectory() as empty:
        Git(Path(empty), git_environment({}))("init", "-q")
        with services_on(
            _where(repo, forge, folder), Checkout(Path(empty)), Progress(), may_borrow=False
        ) as services:
            yield services


def _where(repo: str, forge: str, folder: Path) -> Hosted:
    origin, remembered = None, ""
    with suppress(UsageError):  # outside a checkout, the variables say it all
        checkout = Checkout(folder)
        origin = checkout.setting("remote.origin.url")
        remembered = remembered_forge(checkout, origin)
    if hosted := locate(forge, {**os.environ, "LOOPBOT_REPO": repo}, origin, remembered):
        return hosted
    raise UsageError(f"{repo} is no checkout, and the local forge has no other repositories.")
