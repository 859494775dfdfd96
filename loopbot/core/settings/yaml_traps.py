"""Settings that are valid YAML, but that YAML reads otherwise than they were meant."""

import posixpath
import re
from collections.abc import Iterable
from itertools import pairwise
from typing import NoReturn

import yaml

from loopbot.core.errors import UsageError
from loopbot.core.globs import fault_of
from loopbot.core.settings.config import CONFIG_PATH
from loopbot.core.settings.scripts import SPARED, sparing_what_is_read

_ON_THE_MACHINE = ("sandbox.read", "sandbox.share")
_LISTS_OF_PATHS = ("install_from", "protected", "pinned", "merge.paths")
_PATHS = (*_LISTS_OF_PATHS, "tests", "require", *_ON_THE_MACHINE)
_NAMES = ("operators", "install_env", "sandbox.env", "builder.env", "sandbox.allow", "docs")
_SEVERAL = re.compile(r", |\{.*,.*\}|\\\w|^-")  # a list in one string, braces, or a Windows path
_RUN_TOGETHER = re.compile(r"([/*]|\.\w+)[\s,;]+\S")  # what ends a path, and then more
_WRITE_A_LIST = "Write a list, [a, b], with / in paths. Quote a path that holds a space."
_GOES_ON = re.compile(r"[-&|;<>]")  # no command begins like this
_RUNS_ON = re.compile(r"([\\&|]|\b(if|elif|while|until))\s*$")


def loader_of(data: bytes, file: str) -> yaml.SafeLoader:
    """All that it reads is marked with the file's name, for `refuse`."""
    loader = yaml.SafeLoader(data)
    loader.name = file
    return loader


def refuse(at: yaml.Node | yaml.Token, reason: str, remedy: str) -> NoReturn:
    raise UsageError(f"{at.start_mark.name}:{at.start_mark.line + 1}: {reason}", remedy)


def refuse_tags(data: bytes, file: str) -> None:
    """`- ! grep x` would run as `grep x`: the opposite check."""
    for token in iter(loader_of(data, file).get_token, None):
        if isinstance(token, yaml.TagToken) and token.value[0] != "!!":
            refuse(token, "YAML would drop this `!`, taking it for a tag.", "Put the whole entry in quotes.")


def entries_of(node: yaml.Node, name: str) -> list[yaml.Node]:
    """Of a list. A lone value is a list of one, and a `|` block of paths or names has one a line."""
    if isinstance(node, yaml.SequenceNode):
        for item in filter(_swallows_an_entry, node.value):
            refuse(item, f"YAML joins the next line under `{name}` to this one.", "Line the dashes up.")
        return [entry for item in node.value for entry in _lines_of(item, name)]
    if isinstance(node, yaml.ScalarNode) and (_lacks_dashes(node) or _swallows_an_entry(node)):
        refuse(node, f"YAML joins these lines under `{name}` into one.", "Begin each entry with `- `.")
    is_bare = isinstance(node, yaml.ScalarNode) and not node.style
    if is_bare and name in _LISTS_OF_PATHS and re.search(r"[ ,]", node.value):
        refuse(node, f"`{node.value}` under `{name}` would match nothing.", _WRITE_A_LIST)
    return _lines_of(node, name)


def _lines_of(node: yaml.Node, name: str) -> list[yaml.Node]:
    if not isinstance(node, yaml.ScalarNode) or name not in (*_PATHS, *_NAMES, "quarantine"):
        return [node]
    lines = [line.strip() for line in node.value.split("\n")]
    entries = [line for line in lines if line and not line.startswith("#")] or [node.value]
    return [yaml.ScalarNode(node.tag, each, node.start_mark, node.end_mark, node.style) for each in entries]


def _lacks_dashes(node: yaml.ScalarNode) -> bool:
    """Whether a later line starts right under the first, and not with an option or an operator."""
    mark = node.start_mark
    if node.style or str(mark.buffer)[mark.pointer - mark.column : mark.pointer].strip():
        return False  # it is quoted or a block, or does not start its line
    right_under = [line for line in _as_typed(node)[1:] if len(line) - len(line.lstrip()) <= mark.column]
    return any(not _GOES_ON.match(line.lstrip()) for line in right_under)


def _swallows_an_entry(node: yaml.Node) -> bool:
    is_bare = isinstance(node, yaml.ScalarNode) and not node.style
    return is_bare and any(line.lstrip().startswith("- ") for line in _as_typed(node)[1:])


def _as_typed(node: yaml.Node) -> list[str]:
    typed = str(node.start_mark.buffer)[node.start_mark.pointer : node.end_mark.pointer]
    return [line for line in typed.splitlines() if line.strip()]


def refuse_unmatchable(node: yaml.ScalarNode, name: str) -> None:
    """A path or a name that matches nothing would protect, require or allow nothing, in silence."""
    if name not in (*_PATHS, *_NAMES):
        return
    text = node.value.strip()
    reason = f"`{text}` under `{name}` would match nothing"
    if _SEVERAL.search(text) or _is_run_together(node, name):
        refuse(node, f"{reason}.", _WRITE_A_LIST)
    if name in _PATHS and name not in _ON_THE_MACHINE and (fault := fault_of(text)):
        refuse(node, f"{reason}: {fault}.", "Write it as in .gitignore, from the repository's root.")


def _is_run_together(node: yaml.ScalarNode, name: str) -> bool:
    text = node.value.strip()
    if name in _NAMES:
        return bool(re.search(r"[\s,]", text))
    if node.style in ("'", '"'):
        return False
    folded = node.style != "|" and len(_as_typed(node)) > (2 if node.style else 1) and " " in text
    return folded or bool(_RUN_TOGETHER.search(text))


def refuse_idle_negation(node: yaml.ScalarNode, name: str) -> None:
    """Even under `set -e`, bash goes on after `! grep x` has failed."""
    if "gates" not in name.split(".") or "<<" in node.value:
        return
    lines = [line.strip() for line in sparing_what_is_read(node.value).split("\n")]
    last = max((at for at, line in enumerate(lines) if line not in ("", "fi", "}", ")")), default=0)
    for number, (before, line) in enumerate(pairwise(["", *lines[:last]])):
        is_idle = line.startswith("! ") and not line.endswith(SPARED)
        if is_idle and not re.search(r"\|\||[\\&|]\s*$", line) and not _RUNS_ON.search(before):
            place = node.start_mark.line + number + (2 if node.style == "|" else 1)
            reason = f"{node.start_mark.name}:{place}: bash would go on after this `!` line failed."
            raise UsageError(reason, "End it with `|| exit 1`, or make it a gate of its own.")


def misnamed(paths: Iterable[str]) -> str:
    """The remedy, if one of these looks like the settings under a name that is not read."""
    for path in sorted(paths):
        if re.fullmatch(r"(?i)(config|settings|loopbot)\.(ya?ml|yml\.txt)", posixpath.basename(path)):
            return f"Rename {path} to {CONFIG_PATH}."
    return ""
