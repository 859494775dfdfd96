"""What reading a gate's result may have to look up in the tree that it ran on."""

import re

from msgspec import Struct

from loopbot.git.store import Store
from loopbot.proof import paths
from loopbot.proof.languages import language_of


class Sources(Struct, frozen=True):
    store: Store
    commit: str

    def declares(self, dependency: str) -> bool:
        """Whether a manifest has this name, in any spelling: the module `a_b` comes from `A-B` or `PyA-B`."""
        pattern = f"(^|[^a-z0-9_]|py){re.sub('[_.-]', '[_.-]', dependency)}([^a-z0-9_.]|$)"
        return any(map(paths.is_manifest, self._having("-iE", pattern)))

    def planned_tests(self) -> set[str]:
        files = self.store.files(self.commit, self._having("-F", ".todo("))
        texts = {path: data.decode("utf-8-sig", "replace") for path, data in files.items()}
        todos = (todo for path, text in texts.items() for todo in re.finditer(language_of(path).todo, text))
        return {todo.groups()[-1] for todo in todos}

    def _having(self, kind: str, pattern: str) -> list[str]:
        names = self.store.git.fields("grep", "-Ilz", kind, "-e", pattern, self.commit, ok=(0, 1))
        return [name.removeprefix(f"{self.commit}:") for name in names]
