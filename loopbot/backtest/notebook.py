"""Results and spending so far, kept outside the repository, so that a backtest resumes."""

import hashlib
import os
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from loopbot.core import clock
from loopbot.core.backtest import LeftOut, Tried
from loopbot.core.settings.config import Config
from loopbot.core.text import encodable, map_text
from loopbot.git.checkout import Checkout
from loopbot.ledger.trace import state_folder

# Raising a money limit in order to go on must not lose what was paid for, and nor may any of the others.
_OF_NO_BEARING = (
    *("usd_per_run", "usd_per_day", "open_prs", "active", "prices", "provider"),
    *("backlog", "journal", "roadmap", "approval", "deliver", "forge", "base", "commit", "pull_request"),
    *("bookkeeping", "ignore_checks", "operators", "label", "sweep", "merge", "watch", "extends"),
)
_OF_THE_MODEL = ("models", "effort", "builder", "docs", "turns", "attempts", "context_tokens", "reply_tokens")


class _Page(Struct, frozen=True):
    tried: Tried | None = None
    left_out: LeftOut | None = None
    allowed: float | None = None  # the most that the run could spend


class Notebook:
    def __init__(self, checkout: Checkout, config: Config, proof_only: bool) -> None:
        home = state_folder() / "backtest" / _digest(os.fsencode(checkout.git_dir))
        settings = msgspec.json.encode((proof_only, _what_bears_on_results(config, Config(), proof_only)))
        self.folder, self._spending = home / _digest(settings), home / "spent"
        self._per_run = config.limits.usd_per_run
        for folder in (self.folder, self._spending):
            folder.mkdir(parents=True, exist_ok=True)
        home.chmod(0o700)

    def result(self, commit: str) -> Tried | LeftOut | None:
        """None if it must be tried, as when its money ran out and there is more now."""
        with suppress(FileNotFoundError, ValueError):
            page = msgspec.json.decode((self.folder / f"{commit}.json").read_bytes(), type=_Page)
            tried, allowed = page.tried, page.allowed
            ran_out = tried and allowed and tried.outcome != "shipped" and (tried.usd or 0) >= allowed
            has_more = allowed and (self._per_run is None or self._per_run > allowed)
            return None if ran_out and has_more else tried or page.left_out
        return None

    def keep(self, result: Tried | LeftOut, allowed: float | None) -> None:
        page = _Page(result, None, allowed) if isinstance(result, Tried) else _Page(None, result)
        _write(self.folder / f"{result.commit}.json", msgspec.json.encode(map_text(page, encodable)))

    def spent_today(self) -> float:
        files = self._spending.glob(f"{clock.day(clock.now())}-*.json")
        return sum(msgspec.json.decode(file.read_bytes(), type=float) for file in files)

    def reserve(self, usd: float) -> Callable[[float], None]:
        """Counts as spent until the function is given the real cost, which a killed job never does."""
        file = self._spending / f"{clock.day(clock.now())}-{secrets.token_hex(4)}.json"

        def charge(cost: float) -> None:
            _write(file, msgspec.json.encode(cost))

        charge(usd)
        return charge


def _what_bears_on_results(settings: Struct, usual: Struct, proof_only: bool) -> dict[str, object]:
    """Only what is set, so that a later release's new setting changes nothing."""
    ignored, found = _OF_NO_BEARING + _OF_THE_MODEL * proof_only, {}
    for name, value in asdict(settings).items():
        default = getattr(usual, name)
        if name not in ignored and value != default:
            is_a_group = isinstance(value, Struct) and isinstance(default, Struct)
            found[name] = _what_bears_on_results(value, default, proof_only) if is_a_group else value
    return {name: value for name, value in found.items() if value != {}}


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


def _write(file: Path, data: bytes) -> None:
    draft = file.with_suffix(f".{os.getpid()}")
    draft.write_bytes(data)
    draft.replace(file)
