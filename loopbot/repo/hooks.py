"""The pre-push hook's footing in the user's repository: its script, and the trees that it runs gates in."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from loopbot.core.errors import UsageError
from loopbot.core.packages import as_script
from loopbot.repo import process
from loopbot.repo.checkout import Checkout
from loopbot.repo.folders import remove
from loopbot.repo.shipped import shipped

MARKER = b"# loopbot's pre-push hook"


class Hook:
    """An earlier hook moves to a twin of the hooks folder. There it keeps its name, its depth and, through
    links, its neighbours: husky and other dispatchers find their work by all three."""

    def __init__(self, checkout: Checkout) -> None:
        folder = (checkout.root / checkout.git("rev-parse", "--git-path", "hooks")).resolve()
        self.path = folder / "pre-push"
        self.earlier = Path(f"{folder}.before-loopbot", "pre-push")

    @property
    def installed(self) -> bool:
        return self.path.is_file() and MARKER in self.path.read_bytes()

    @property
    def has_earlier(self) -> bool:
        return os.path.lexists(self.earlier)

    def install(self) -> None:
        folder = self.path.parent
        if folder.exists() and not folder.is_dir():
            remedy = "Unset or change core.hooksPath."
            raise UsageError(f"{folder} is no folder, so git runs no hooks.", remedy)
        script = (shipped("hooks") / "pre-push").read_bytes()
        python = b"python=" + os.fsencode(shlex.quote(sys.executable))
        folder.mkdir(parents=True, exist_ok=True)
        if os.path.lexists(self.path) and not self.installed:
            self._set_aside()
        if self.has_earlier:
            self._link_neighbours()
        self.path.unlink(missing_ok=True)  # never write through a link
        self.path.write_bytes(script.replace(b"python=''", python))
        self.path.chmod(0o755)

    def _set_aside(self) -> None:
        if self.has_earlier and self.earlier.read_bytes() != self.path.read_bytes():
            reason = f"{self.path} has replaced loopbot's hook, and {self.earlier} holds an earlier one."
            raise UsageError(reason, "Merge the two or delete one, then install again.")
        self.earlier.parent.mkdir(exist_ok=True)
        self.path.replace(self.earlier)

    def _link_neighbours(self) -> None:
        for entry in self.path.parent.iterdir():
            twin = self.earlier.with_name(entry.name)
            if entry.name == ".gitignore":  # git does not follow a link to one
                shutil.copy(entry, twin)
            elif not os.path.lexists(twin) and entry.suffix != ".sample":
                twin.symlink_to(Path("..", entry.parent.name, entry.name))

    def uninstall(self) -> None:
        self.path.unlink()
        if self.has_earlier:
            self.earlier.replace(self.path)
            remove(self.earlier.parent)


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
        return process.run(process.Launch(bash, {**defaults, **self._env}, self._folder), minutes * 60)


def holds_exactly(checkout: Checkout, commit: str) -> bool:
    """Whether the checkout is this commit, even where git was told not to mention a difference."""
    return (
        checkout.commit("HEAD") == commit
        and not checkout.git("status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none")
        and all(entry.startswith("H ") for entry in checkout.git.fields("ls-files", "-z", "-v"))
    )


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
