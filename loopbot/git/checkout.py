"""The user's own checkout. loopbot reads it and never changes its files, index or HEAD."""

import os
import re
from contextlib import suppress
from pathlib import Path

from loopbot.core.errors import ServiceError, UsageError
from loopbot.core.settings.ceiling import under_the_ceiling
from loopbot.core.settings.config import CONFIG_PATH, LOCK_PATH, Config
from loopbot.core.settings.extends import SharedFile
from loopbot.core.settings.parse import MAX_BYTES, parse_settings
from loopbot.core.settings.yaml_traps import misnamed
from loopbot.core.threads import Remote
from loopbot.git.command import Git, GitFailed, git_environment, safe_directories
from loopbot.git.shared_files import read_shared


class Checkout:
    def __init__(self, start: Path, stands_for: "Checkout | None" = None) -> None:
        """One that stands for another has the other's `root`, where its tools and submodules are."""
        env = git_environment({}, trusted=safe_directories(os.environ)) | {"GIT_OPTIONAL_LOCKS": "0"}
        wanted = ("--path-format=absolute", "--show-toplevel", "--git-common-dir", "--show-object-format")
        try:
            root, git_dir, self.object_format = Git(start, env)("rev-parse", *wanted).split("\n")
        except ValueError:
            raise UsageError("The checkout's path has a line break in it.", "Move it.") from None
        except GitFailed as error:
            if "dubious ownership" in error.complaint:
                raise UsageError(error.complaint) from None  # git's own words have the remedy
            remedy = "Change to one, or try `loopbot demo`."
            raise UsageError(f"{start} is not in a git checkout.", remedy) from None
        self.root: Path = stands_for.root if stands_for else Path(root)
        self.git_dir = Path(git_dir)
        self.git = Git(Path(root), env)
        self.shallow = (self.git_dir / "shallow").exists()
        self.partial = any(self.git_dir.glob("objects/pack/*.promisor"))
        self.has_lenders = (self.git_dir / "objects/info/alternates").exists()  # as after `clone --reference`

    def commit(self, ref: str) -> str | None:
        options = ("-q", "--verify", "--end-of-options")
        found = self.git("rev-parse", *options, f"{ref}^{{commit}}", ok=(0, 1, 128))
        return found if found.isalnum() else None  # a range gives two

    def fill_in(self, *commits: str) -> None:
        """In a partial clone, have git fetch these commits' files, as it would for any command that reads them."""
        for commit in commits if self.partial else ():
            nothing = self.git("hash-object", "-t", "tree", "--stdin")
            try:
                self.git("diff-tree", "-r", "--shortstat", "--no-ext-diff", "--no-textconv", nothing, commit)
            except GitFailed as error:
                files = f"the files of {commit[:7]}"
                reason = f"This is a partial clone, and {files} could not be fetched: {error}"
                remedy = "Check that `git fetch` works here, or use a full clone."
                raise ServiceError(reason, remedy) from None

    def tracked(self, glob: str) -> list[str]:
        git = self.git.with_env(GIT_LITERAL_PATHSPECS="0")
        return git.fields("ls-files", "-z", "--", f":(glob){glob}")

    def setting(self, key: str) -> str | None:
        return self.git("config", "--get", key, ok=(0, 1)) or None

    def settings(self) -> Config:
        """As they stand in the working tree."""
        return self.settings_from(*self.settings_files())

    def settings_from(self, data: bytes, lock: bytes = b"", forge: Remote | None = None) -> Config:
        """As they hold: over what they extend, and under the job's ceiling."""
        config = parse_settings(data, lock, lambda file: self.shared_file(file, forge))
        return under_the_ceiling(config, os.environ)

    def shared_file(self, file: SharedFile, forge: Remote | None = None) -> bytes:
        """With the forge's address and token where those are known, and else with the origin's."""
        if forge and forge.token:
            return read_shared(file, forge)
        url = self.setting("remote.origin.url")
        if url and ":" not in url:  # a folder, which may be named from here
            url = os.path.normpath(self.root / url)
        token = os.environ.get("LOOPBOT_TOKEN", "").strip()
        return read_shared(file, Remote(url, "x-access-token", token) if url else None)

    def settings_files(self) -> tuple[bytes, bytes]:
        """The settings, and their lock file if there is one."""
        lock = self.root / LOCK_PATH
        try:
            with (self.root / CONFIG_PATH).open("rb") as file:
                return file.read(MAX_BYTES + 1), lock.read_bytes() if lock.is_file() else b""
        except FileNotFoundError:
            remedy = self.misnamed_settings() or "Run `loopbot init`."
            raise UsageError(f"{self.root} has no {CONFIG_PATH}.", remedy) from None

    def misnamed_settings(self) -> str:
        """The remedy, if a file looks like the settings under a name that is not read."""
        folders = [each for each in self.root.iterdir() if re.fullmatch(r"(?i)\.?loop(bot)?", each.name)]
        return misnamed(f"{folder.name}/{file.name}" for folder in folders for file in folder.glob("*"))

    def default_branch(self) -> str:
        """With no forge to ask: origin's default, else a conventional name, else the current branch."""
        layout = "--format=%(HEAD)%(refname) %(symref)"
        listed = self.git("for-each-ref", layout, "refs/heads", "refs/remotes/*/HEAD")
        names = re.findall(r"(?m)^.refs/heads/(\S+)", listed)
        current = re.findall(r"(?m)^\*refs/heads/(\S+)", listed)
        wanted = [*re.findall(r"/origin/HEAD refs/remotes/origin/(\S+)", listed), "main", "master", *current]
        if not names:
            remedy = "Commit your work and run again."
            raise UsageError(f"{self.root} has no commits on a branch yet.", remedy)
        return next((name for name in wanted if name in names), names[0])

    def default_branch_or(self, fallback: str) -> str:
        """A CI checkout may have no branch, and a new repository has none yet."""
        with suppress(UsageError):
            return self.default_branch()
        return fallback

    def uncommitted(self, *paths: str) -> list[str]:
        entries = self.git.fields("status", "--porcelain", "-z", "--no-renames", "-unormal", "--", *paths)
        return [entry[3:] for entry in entries]

    def files_with_credentials(self) -> set[Path]:
        """Git settings, and files beside them, in which a checkout step left a token."""
        entries = self.git.fields("config", "-z", "--list", "--show-origin", "--includes")
        secret = re.compile(r"extraheader\n|://[^/\s]+:[^/\s]+@", re.IGNORECASE)
        pairs = zip(entries[::2], entries[1::2], strict=True)
        origins = [origin for origin, entry in pairs if secret.search(entry)]
        found = {self.root / origin.removeprefix("file:") for origin in origins}
        return {path for path in (*found, Path.home() / ".git-credentials") if os.path.isfile(path)}
