"""What a model's settings may not do to the draft. Pure."""

import re
from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from loopbot.core.errors import UsageError
from loopbot.core.settings.config import Config
from loopbot.core.settings.extends import SharedFile
from loopbot.core.settings.packages import all_gates
from loopbot.core.text import in_a_row
from loopbot.core.threads import Diagnosis
from loopbot.proof import paths
from loopbot.proof.languages import is_code

MAY_SET = (
    *("tools", "install", "install_from", "setup", "env", "services", "app"),
    *("submodules", "packages", "gates", "focused", "tests"),
)
_WITH_THE_NETWORK = ("tools", "install", "install_from", "setup", "env")
NO_GATE = Diagnosis("settings", "failed", "there is no `v1` gate", "Add the command that runs the tests.")
_SUGGEST = "Put it back as the draft has it. You can suggest the change in `notes`."


def oversteps(draft: Config, answer: Config, files: Iterable[str]) -> Iterator[Diagnosis]:
    """What can be told without running anything."""
    for key in Config.__struct_fields__:
        if key not in MAY_SET and getattr(answer, key) != getattr(draft, key):
            yield Diagnosis("settings", "failed", f"only a person may change `{key}`", _SUGGEST)
    for name, service in answer.services.items():
        if service.port and service != draft.services.get(name):
            yield Diagnosis(
                "settings", "failed", f"only a person may open a port of the job for `{name}`", _SUGGEST
            )
    if draft.app and not answer.app:
        yield Diagnosis("settings", "failed", "only a person may remove `app`", _SUGGEST)
    if not all_gates(answer, "v1"):
        yield NO_GATE
    moved = [
        path for path in files if is_code(path) and paths.is_test(path, answer) != paths.is_test(path, draft)
    ]
    if wrong := [
        path for path in moved if paths.is_test(path, draft) or not re.search("(?i)test|spec", path)
    ]:
        detail = f"`tests` would take source for tests, or tests for source: {in_a_row(wrong)}"
        yield Diagnosis("settings", "failed", detail, "It must keep the usual paths, and add only tests.")


def one_of(drafts: Mapping[SharedFile, bytes], file: SharedFile) -> bytes:
    """Nothing is fetched on a model's word: an error could show it a file that only the token may read."""
    if file not in drafts:
        raise UsageError("only a person may change `extends`.", _SUGGEST)
    return drafts[file]


def brings_new_steps(draft: Config, answer: Config) -> bool:
    """Whether what runs with the network is no longer what a person has read."""
    return any(getattr(answer, key) != getattr(draft, key) for key in _WITH_THE_NETWORK)


def without_secrets(config: Config) -> Config:
    return replace(config, install_env=(), sandbox=replace(config.sandbox, env=()))
