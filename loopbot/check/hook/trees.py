"""The trees that the pre-push hook runs gates in."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from loopbot.core.secrets import job_secrets
from loopbot.core.settings.scripts import as_script
from loopbot.git.checkout import Checkout
from loopbot.system import process
from loopbot.system.folders import remove


class UserTree:
    """A folder in which commands run as the user, unsandboxed."""

    def __init__(self, checkout: Checkout, folder: Path) -> None:
        # With GIT_DIR and its like, a gate's `git init` elsewhere would act on the user's repository.
        local = checkout.git("rev-parse", "--local-env-vars").split()
        self._env = {name: value for name, value in os.environ.items() if name not in local}
        self._folder = folder

    def run(self, command: str, minutes: float, package: str, defaults: Mapping[str, str]) -> process.Result:
        """The user's own variables outrank `defaults`: they may lead to the user's own database."""
        bash = ("bash", "--noprofile", "--norc", "-o", "pipefail", "-c", as_script(command, package))
        launch = process.Launch(bash, {**defaults, **self._env}, self._folder, secrets=job_secrets(self._env))
        return process.run(launch, minutes * 60)


def holds_exactly(checkout: Checkout, commit: str) -> bool:
    """Whether the checkout is this commit, even where git was told not to mention a difference."""
    status = ("status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none")
    if checkout.commit("HEAD") != commit or checkout.git(*status):
        return False
    return all(entry.startswith("H ") for entry in checkout.git.fields("ls-files", "-z", "-v"))


@contextmanager
def temporary_tree(checkout: Checkout, commit: str, folder: Path) -> Iterator[UserTree]:
    """A linked worktree, so that the user's filters, tags and partial clone work as in the checkout."""
    settings = f"'core.hooksPath={os.devnull}' 'core.sparseCheckout=false'"
    git = checkout.git.with_env(GIT_CONFIG_PARAMETERS=settings)
    try:
        git("worktree", "add", "--quiet", "--detach", str(folder), commit)
        yield UserTree(checkout, folder)
    finally:
        remove(folder)
        git("worktree", "remove", "--force", str(folder), ok=(0, 128))
