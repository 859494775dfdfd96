"""Which folders hold a project of their own, and in which language."""

import posixpath
import re
from collections.abc import Iterator

from msgspec.structs import replace

from loopbot.core.errors import UsageError
from loopbot.proof.languages import LANGUAGES
from loopbot.proof.languages.language import Language
from loopbot.proof.languages.project import Project, Stack

Found = tuple[str, Stack]  # with its folder
_OTHER_MANIFESTS = ("requirements.txt", "setup.py", "go.work")
_NOT_A_PROJECT = re.compile(
    r"(?:^|/)(?:\..*|docs?|website|examples?|samples?|demos?|templates?|tests?|testdata|fixtures|e2e|bench\w*"
    r"|fuzz|vendor|third.party|node_modules)(?:/|$)"
)
_DEEPEST = 2


def find_stacks(project: Project, notes: list[str]) -> list[Found]:
    """The language with the most source files comes first."""
    by_size = sorted(LANGUAGES, key=lambda each: -sum(path.endswith(each.suffixes) for path in project.files))
    found = [each for language in by_size for each in _in_language(project, language, notes)]
    if not found:
        return []
    if found[0][1].is_a_last_resort:  # and yet it is the main language
        kept = found[:1]
    else:
        tested = [(folder, stack) for folder, stack in found if stack.has_tests]
        kept = [(folder, stack) for folder, stack in tested if not stack.is_a_last_resort] or tested[:1]
        kept = kept or [(folder, stack) for folder, stack in found if folder != "."] or found[:1]
        only_checks = [each for each in found if each not in kept and each[0] != "." and each[1].v0]
        kept += [(folder, replace(stack, v1=(), focused="")) for folder, stack in only_checks]
    names = {(folder, stack.name) for folder, stack in kept}
    for folder, stack in found:
        if (folder, stack.name) not in names:
            where = "here" if folder == "." else f"in {folder}"
            notes.append(f"The gates leave out {stack.name}, which is {where} too.")
    return kept


def _in_language(project: Project, language: Language, notes: list[str]) -> Iterator[Found]:
    root = language.detect(project)
    if root:
        yield ".", root
    if not language.manifests:
        return
    taken = list(root.packages) if root else []
    lock_files = [name for names in language.manifests.values() for name in names]
    for folder in project.folders_with(*language.manifests, *_OTHER_MANIFESTS):
        inner = project.at(folder)
        is_taken = any(posixpath.commonpath([folder, each]) == each for each in taken)
        is_part_of_root = root and root.has_tests and not inner.having(*lock_files)
        if is_taken or is_part_of_root or folder.count("/") >= _DEEPEST or _NOT_A_PROJECT.search(folder):
            continue
        try:
            stack = language.detect(inner)
        except UsageError as error:
            notes.append(f"{folder} was skipped: {error}")
            continue
        if stack:
            taken.append(folder)
            yield folder, stack
