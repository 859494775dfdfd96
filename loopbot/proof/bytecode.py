"""A clean tree compiles every module again, which can be most of a short run. Mutants share that work."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from loopbot.core.settings.packages import Gate
from loopbot.proof.languages import LANGUAGES, is_code
from loopbot.proof.run import Run
from loopbot.sandbox.layers import copy_part, mark_as_removed, merged
from loopbot.sandbox.stage import Stage
from loopbot.sandbox.work_tree import WorkTree

_FOLDERS = [each for language in LANGUAGES for each in language.toolchain.bytecode]


class Bytecode:
    """An interpreter may trust a file's size and its time to the second, so an edited file's is never used."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._layers: dict[tuple[str, Gate], Path] = {}  # by commit and gate

    @contextmanager
    def warming(self, run: Run, tree: WorkTree) -> Iterator[None]:
        key = (run.tree.commit, run.gate)
        if layer := self._layers.get(key) if run.is_warm else None:
            tree.layers = (layer, *tree.layers)
            for file in _compiled_from(_edited_in(run), layer):
                mark_as_removed(tree.upper / file.relative_to(layer))
        yield
        if run.is_warm and not layer:
            copy_part(tree.written(), _FOLDERS, layer := self._stage.new_folder())
            written = merged([tree.written()])  # a gate may build its own copy, too
            sources = [path.removeprefix("tree/") for path in written if is_code(path)]
            for file in _compiled_from([*_edited_in(run), *sources], layer):
                file.unlink(missing_ok=True)
            self._layers[key] = layer


def _edited_in(run: Run) -> list[str]:
    return [path for path, _ in (*run.tree.edits, *run.laid_over)]


def _compiled_from(paths: list[str], layer: Path) -> list[Path]:
    sources = (PurePosixPath(glob.escape(path)) for path in paths)
    found = (file for each in sources for file in layer.glob(f"tree/{each.parent}/*/{each.stem}.*"))
    return [file for file in found if file.resolve() == file and file.is_file()]
