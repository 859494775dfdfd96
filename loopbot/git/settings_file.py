"""The settings, as the default branch has them."""

from functools import lru_cache

from loopbot.core.errors import UsageError
from loopbot.core.settings.config import CONFIG_PATH, LOCK_PATH, Config
from loopbot.core.settings.yaml_traps import misnamed
from loopbot.git.checkout import Checkout
from loopbot.git.origin import Origin


def read_settings(origin: Origin, default_branch: str) -> Config:
    """Where the origin was last seen."""
    if commit := origin.heads.get(default_branch):
        return _read(origin, commit, default_branch)
    raise UsageError(f"The default branch, {default_branch}, has no commits yet.", "Push one.")


@lru_cache(maxsize=1)  # a run that loses a race looks again
def _read(origin: Origin, commit: str, branch: str) -> Config:
    origin.fetch_whole(commit)
    settings, lock = origin.store.read([f"{commit}:{CONFIG_PATH}", f"{commit}:{LOCK_PATH}"])
    if settings is not None:
        return origin.store.checkout.settings_from(settings, lock or b"", origin.remote)
    if remedy := misnamed(origin.store.listing(commit, ".loop", "loop", ".loopbot", ".Loop")):
        raise UsageError(f"{CONFIG_PATH} is not on {branch}.", remedy)
    raise not_committed(origin.store.checkout, CONFIG_PATH, branch, "Run `loopbot init`.")


def not_committed(checkout: Checkout, path: str, branch: str, remedy: str) -> UsageError:
    if (checkout.root / path).is_file():
        remedy = "It is not committed there yet: commit and push it."
    return UsageError(f"{path} is not on {branch}.", remedy)
