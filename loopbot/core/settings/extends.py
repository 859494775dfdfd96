"""What `extends` names: one file, at one commit, of another repository on the same host."""

import re
from collections.abc import Callable

import yaml
from msgspec import Struct

from loopbot.core.settings.yaml_traps import refuse

MOST_SHARED_FILES = 5  # one under another

_NAME = r"(?!\.\.?[/@])[\w.-]+"
_FORM = re.compile(rf"({_NAME}(?:/{_NAME})+)(?:@([^:\s]*))?:([^\n]+)", re.ASCII)
_EXAMPLE = "Write it as in `extends: owner/repo@COMMIT:path/to/file.yml`"


class SharedFile(Struct, frozen=True):
    repo: str
    commit: str
    path: str

    def __str__(self) -> str:
        return f"{self.repo}@{self.commit[:7]}:{self.path}"


ReadShared = Callable[[SharedFile], bytes]  # or raises a UsageError


def shared_file(node: yaml.Node, text: str) -> SharedFile:
    found = _FORM.fullmatch(text)
    if not found:
        refuse(node, "`extends` names no file of a repository.", f"{_EXAMPLE}, with no host.")
    repo, commit, path = found[1].removesuffix(".git"), (found[2] or "").lower(), found[3].removeprefix("./")
    if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", commit):
        reason = "`extends` is not pinned to a full commit id, so its rules could change unseen."
        refuse(node, reason, f"{_EXAMPLE}, with all that `git rev-parse HEAD` prints in {repo}.")
    return SharedFile(repo, commit, path)
