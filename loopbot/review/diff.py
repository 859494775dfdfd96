"""A diff that fits a role's brief. Whole files are left out, the least telling first, and they are named."""

from msgspec import Struct

from loopbot.core.settings.config import Config
from loopbot.git.store import Store
from loopbot.proof import paths
from loopbot.render import briefs
from loopbot.studio.guidance import some_paths

MOST_CHARACTERS = 120_000


class Diff(Struct, frozen=True):
    text: str
    left_out: list[str] = []

    def for_a_role(self) -> str:
        parts = [briefs.data("diff", self.text, MOST_CHARACTERS)] if self.text else []
        if self.left_out:
            parts += ["These did not fit. Read what matters of them with git:", some_paths(self.left_out)]
        return "\n".join(parts) or "Nothing."


def diff_of(store: Store, base: str, head: str, config: Config, room: int = MOST_CHARACTERS) -> Diff:
    whole = store.patch(base, head).decode(errors="replace")
    if len(whole) <= room:
        return Diff(whole)
    headed: dict[str, str] = {}  # a file whose type changes has two parts, under one heading
    for part in f"\n{whole}".split("\ndiff --git ")[1:]:
        heading = part.partition("\n")[0]
        headed[heading] = f"{headed.get(heading, '')}diff --git {part}\n"
    parts = dict(zip((each.path for each in store.changes(base, head)), headed.values(), strict=True))

    def rank(path: str) -> tuple[bool, bool, int]:
        return not paths.is_source(path, config), not paths.is_test(path, config), len(parts[path])

    kept = set()
    for path in sorted(parts, key=rank):
        if len(parts[path]) <= room:
            kept.add(path)
            room -= len(parts[path])
    text = "".join(parts[path] for path in parts if path in kept)
    return Diff(text, [path for path in parts if path not in kept])
