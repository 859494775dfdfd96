"""One run's connections."""

import os
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from loopbot.core import clock
from loopbot.core.errors import ServiceError, UsageError
from loopbot.core.progress import Progress
from loopbot.core.secrets import job_secrets, scrub
from loopbot.core.settings.config import CONFIG_PATH, LEDGER_BRANCH, CommitSettings, Config
from loopbot.core.settings.consistency import IDENTITY
from loopbot.core.threads import Remote
from loopbot.forge.local import Local
from loopbot.forge.locate import connect, locate_for
from loopbot.forge.protocol import Connection, Forge
from loopbot.git.checkout import Checkout
from loopbot.git.committer import Committer
from loopbot.git.origin import Origin
from loopbot.git.settings_file import read_settings
from loopbot.git.signing import SigningKey, signing_key
from loopbot.git.store import Store
from loopbot.git.work_folder import WorkFolder, cache_folder, open_work_folder
from loopbot.ledger.ledger import Ledger
from loopbot.ledger.trace import Trace
from loopbot.system.signals import Look, watched

Hosted = tuple[str, Connection] | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Services:
    run: str
    started: float
    hosted: Hosted
    forge: Forge
    default_branch: str
    origin: Origin
    ledger: Ledger
    folder: WorkFolder
    trace: Trace
    progress: Progress
    secrets: tuple[str, ...]
    first_settings: Callable[[], Config]  # for its commits and writes, which no later edit may break
    model_client: Callable[[], Any] | None = None  # the demo's, in place of a provider
    given_settings: Config | None = None  # a backtest's, in place of the default branch's

    def settings(self) -> Config:
        """As the default branch had them where the origin was last seen."""
        return self.given_settings or read_settings(self.origin, self.default_branch)

    def as_prose(self, text: str) -> str:
        """Somebody else's text as it may be kept and shown: printable, and with no secret."""
        return scrub(text, self.secrets)

    def seconds_left(self, config: Config) -> float:
        return self.started + config.limits.minutes * 60 - time.monotonic()

    def time_limit(self, config: Config, look: Look = None) -> AbstractContextManager[None]:
        """Halts the block when the run's time is spent, or when `look` finds a reason to."""
        late = f"the run's {config.limits.minutes:g} minutes are spent"
        return watched(self.seconds_left(config), late, look)

    def for_another_thread(self) -> "Services":
        """With a connection, a git store and a view of the ledger that share nothing with these."""
        store = Store(self.folder.path / "watcher", self.folder.checkout, bool(self.origin.store.borrowed))
        forge, origin = _connect(self.hosted, store, Committer)  # it pushes nothing
        return replace(self, forge=forge, origin=origin, ledger=Ledger(origin))


def open_services(folder: Path, forge_name: str, progress: Progress) -> AbstractContextManager[Services]:
    return services_in(Checkout(folder), forge_name, progress)


def services_in(
    checkout: Checkout,
    forge_name: str,
    progress: Progress,
    own_cache: Path | None = None,
    given_settings: Config | None = None,
) -> AbstractContextManager[Services]:
    hosted = locate_for(checkout, forge_name)
    is_a_fallback = not hosted and forge_name == "auto" and not os.environ.get("LOOPBOT_FORGE")
    if is_a_fallback and checkout.commit(f"origin/{LEDGER_BRANCH}") and not checkout.commit(LEDGER_BRANCH):
        remedy = "Set LOOPBOT_TOKEN, or choose --forge local."
        raise UsageError("loopbot works on this repository's origin.", remedy)
    may_borrow = not (hosted and checkout.partial)
    return services_on(hosted, checkout, progress, may_borrow, own_cache, given_settings)


@contextmanager
def services_on(
    hosted: Hosted,
    checkout: Checkout,
    progress: Progress,
    may_borrow: bool,
    own_cache: Path | None = None,
    given_settings: Config | None = None,
) -> Iterator[Services]:
    key = signing_key(os.environ)

    @cache
    def first_settings() -> Config:
        return given_settings or read_settings(origin, default_branch)

    @cache
    def committer() -> Committer:
        return _committer(first_settings().commit, forge, key)

    with open_work_folder(checkout, borrow=may_borrow, cache=own_cache or cache_folder()) as work_folder:
        forge, origin = _connect(hosted, work_folder.store, committer)
        default_branch = forge.default_branch()
        run = f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime(clock.now()))}-{secrets.token_hex(3)}"
        hidden = job_secrets(os.environ, also=[forge.remote().token, key.text if key else ""])
        yield Services(
            run=run,
            started=time.monotonic(),
            hosted=hosted,
            forge=forge,
            default_branch=default_branch,
            origin=origin,
            ledger=Ledger(origin, run),
            folder=work_folder,
            trace=Trace(run, hidden),
            progress=progress,
            secrets=hidden,
            first_settings=first_settings,
            given_settings=given_settings,
        )


def _committer(wanted: CommitSettings, forge: Forge, key: SigningKey | None) -> Committer:
    identity = wanted.author or forge.author()
    if IDENTITY.fullmatch(identity):
        return Committer(identity, wanted.signoff, key)
    if (key or wanted.signoff) and forge.name != "local":  # such a commit could never be merged
        reason = "The forge did not say whose the token is, so there is no name to sign in."
        raise ServiceError(reason, f"Set `commit.author` in {CONFIG_PATH}.")
    return Committer(signs_off=wanted.signoff, key=key)


def _connect(hosted: Hosted, store: Store, committer: Callable[[], Committer]) -> tuple[Forge, Origin]:
    if hosted:
        forge = connect(*hosted)
        return forge, Origin(store, forge.remote(), committer)
    origin = Origin(store, Remote(str(store.checkout.git_dir)), committer)
    return Local(origin), origin
