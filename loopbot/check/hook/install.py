"""Where the pre-push hook goes, so that it acts on this repository alone and other tools leave it be."""

import os
from collections.abc import Iterator
from pathlib import Path

from loopbot.check.hook.folders import OVERLAY, HooksFolder, Overlay, is_ours
from loopbot.core.errors import UsageError
from loopbot.core.threads import Diagnosis
from loopbot.git.checkout import Checkout

_LEFTHOOK_FILES = ("lefthook.*", ".lefthook.*", "lefthook-local.*", ".config/lefthook.*")
_HUSKY_SCRIPT = '"(prepare|postinstall)" *:.*husky'


class Hook:
    def __init__(self, checkout: Checkout) -> None:
        self._root, self._git = checkout.root, checkout.git
        if system := os.environ.get("GIT_CONFIG_SYSTEM"):  # the user's own git will read it
            self._git = self._git.with_env(GIT_CONFIG_SYSTEM=system)
        git_dir = checkout.git_dir.resolve()
        values = self._git.fields("config", "-z", "--type=path", "--get-all", "core.hooksPath", ok=(0, 1))
        chosen = [value for value in values if not value.endswith(f"/{OVERLAY}")]
        setting = Path(chosen[-1] or os.devnull) if chosen else git_dir / "hooks"
        self._overlay = Overlay(self._git, git_dir)
        self._plain = HooksFolder(git_dir / "hooks")
        self._theirs = HooksFolder((self._root / setting).resolve())  # what git would use without loopbot
        self._is_plain = self._theirs.folder == self._plain.folder
        is_in_tree = not setting.is_absolute() and self._theirs.folder.is_relative_to(self._root.resolve())
        self._may_be_shared = not (self._is_plain or is_in_tree)

    def install(self) -> list[str]:
        """Returns what to tell the user."""
        theirs = self._theirs
        if theirs.folder.exists() and not theirs.folder.is_dir():
            remedy = "Unset or change core.hooksPath."
            raise UsageError(f"{theirs.folder} is no folder, so git runs no hooks.", remedy)
        # pre-commit and lefthook refuse to install under a core.hooksPath, so set none without need.
        if self._is_plain and not self._expects_husky():
            theirs.install()
            self._overlay.uninstall()
            said = [f"Installed {theirs.path}."]
            if theirs.has_earlier:
                said.append(f"The earlier hook runs first, from {theirs.earlier}.")
            return [*said, self._what_would_end_it()]
        self._overlay.install(hidden=theirs.folder)
        if not self._plain.folder.is_symlink():
            self._plain.uninstall()
        if not self._may_be_shared:
            theirs.uninstall()
        said = [
            f"Installed {self._overlay.path}, for this repository only.",
            f"The hooks in {theirs.folder} still run, and an earlier hook runs first.",
        ]
        return said + [f"{each.detail}. {each.remedy}" for each in self.diagnose() if each.state != "ok"]

    def uninstall(self) -> list[str]:
        """Returns what to tell the user."""
        said = [f"Removed {path}." for path in self._overlay.uninstall()]
        for folder in (self._theirs, self._plain):
            for path in folder.uninstall():
                said.append(f"{'Put the earlier hook back at' if path.exists() else 'Removed'} {path}.")
        return said or [f"loopbot's hook is not at {self._in_use().path}. Nothing was changed."]

    def diagnose(self) -> Iterator[Diagnosis]:
        """Nothing, if the hook was never installed."""
        in_use = self._in_use()
        folders = (HooksFolder(self._overlay.folder), self._theirs, self._plain)
        if self._may_be_shared and self._theirs.copies:
            detail = f"{self._theirs.copies[0]} checks every repository that uses its folder"
            remedy = "Run `loopbot hook uninstall`, then `loopbot hook install` in each one that wants it."
            yield Diagnosis("hook", "warning", detail, remedy)
        elif os.access(in_use.path, os.X_OK) and (is_ours(in_use.path) or is_ours(in_use.under_pre_commit)):
            yield Diagnosis("hook", "ok", f"git runs it from {in_use.folder}")
        elif any(folder.copies or folder.has_earlier for folder in folders):
            detail = f"loopbot's hook was installed, but git now looks at {in_use.path} and does not run it"
            yield Diagnosis("hook", "warning", detail, "Run `loopbot hook install` again.")

    def _in_use(self) -> HooksFolder:
        return HooksFolder((self._root / self._git("rev-parse", "--git-path", "hooks")).resolve())

    def _expects_husky(self) -> bool:
        """In a fresh clone, husky takes over only at the first `npm install`."""
        search = ("grep", "--untracked", "-lE", _HUSKY_SCRIPT, "--", "*package.json")
        git = self._git.with_env(GIT_LITERAL_PATHSPECS="0")
        return (self._root / ".husky").is_dir() or bool(git(*search, ok=(0, 1)))

    def _what_would_end_it(self) -> str:
        if any(any(self._root.glob(pattern)) for pattern in _LEFTHOOK_FILES):
            return (
                "lefthook replaces this hook whenever it installs a pre-push of its own. Install again then, "
                "or give lefthook the pre-push job `loopbot hook pre-push {1}`, with `use_stdin: true`."
            )
        return "If you adopt husky or set core.hooksPath later, install again. `loopbot doctor` tells when."
