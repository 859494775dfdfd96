"""A repository's files as `init` reads them, and what it concludes about building and testing them."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from loopbot.core.config import Strings
from loopbot.core.errors import UsageError
from loopbot.repo.checkout import Checkout


class Stack(Struct, frozen=True, kw_only=True):
    name: str
    setup: Strings = ()
    v0: Strings = ()
    v1: Strings = ()
    focused: str = ""  # only where `v1` writes a report
    # Its toolchain in CI: as Actions steps in YAML, and as commands for GitLab's Debian image.
    steps: Strings = ()
    script: Strings = ()


class Project:
    def __init__(self, checkout: Checkout) -> None:
        self.root: Path = checkout.root
        # Gates run on commits, so a lock file that git does not track must not shape them.
        tracked = checkout.git.fields("ls-files", "-z")
        self.files = set(tracked or checkout.git.fields("ls-files", "-z", "--others", "--exclude-standard"))

    def having(self, *paths: str) -> list[str]:
        return [path for path in paths if path in self.files and (self.root / path).is_file()]

    def text(self, *paths: str) -> str:
        """Of those that exist."""
        return "\n".join((self.root / path).read_text("utf-8-sig", "replace") for path in self.having(*paths))

    def toml(self, path: str) -> dict[str, Any]:
        import tomllib  # only `init` needs it

        try:
            return tomllib.loads(self.text(path))
        except tomllib.TOMLDecodeError as error:
            raise unreadable(path, error) from None


def apt_install(packages: str) -> str:
    return f"apt-get update -qq && apt-get install -qq -y {packages}"


def unreadable(path: str, error: Exception) -> UsageError:
    return UsageError(f"{path} cannot be read: {error}.", "Mend it and run `loopbot init` again.")
