"""Reading the settings. The types in config.py steer it, so `true` can be a command and `3.10` a name."""

import difflib
import posixpath
import re
from collections.abc import Sequence
from typing import Any

import msgspec
import yaml
from msgspec import inspect

from loopbot.core.errors import UsageError
from loopbot.core.settings import yaml_traps
from loopbot.core.settings.config import CONFIG_PATH, Config, Service, Tools
from loopbot.core.settings.consistency import Inconsistent, consistent
from loopbot.core.settings.packages import all_gates
from loopbot.core.settings.tools_lock import locked
from loopbot.core.settings.yaml_traps import entries_of, refuse

MAX_BYTES = 64 * 1024
EXAMPLE = 'gates: {v1: ["pytest -q --junitxml={report}"]}'
_EXAMPLES = {"": EXAMPLE, "gates": EXAMPLE, "builder": "`builder: {agent: claude}`"}
_VERSION = r"(?:==?|[<>]=?|[!~]=)\d[\w.*]*"
_TOOL = re.compile(rf"\w[\w.+-]*(?:{_VERSION}(?:,{_VERSION})*)?")
_UNREADABLE = re.compile("[\0-\x08\x0b-\x1f\x7f\ud800-\udfff]")


def parse_settings(data: bytes, lock: bytes = b"") -> Config:
    config = parse_draft(data, lock)
    if not all_gates(config, "v0", "v1", "v2"):
        remedy = f"Add one, as in {EXAMPLE}, or run `loopbot doctor --fix`."
        raise UsageError(f"{CONFIG_PATH} names no gates, so nothing could be proved.", remedy)
    return config


def parse_draft(data: bytes, lock: bytes = b"") -> Config:
    """Settings that may still lack gates."""
    if len(data) > MAX_BYTES:
        reason = f"{CONFIG_PATH} is over {MAX_BYTES // 1024} KB."
        raise UsageError(reason, "Move long commands into a script.")
    root = _compose(data)
    config: Config = _read(root, inspect.type_info(Config), "") if root else Config()
    paths = {key: _inside(key, getattr(config, key)) for key in ("dir", "backlog", "journal", "roadmap")}
    config = msgspec.structs.replace(config, tools=locked(config.tools, lock), **paths)
    try:
        return consistent(config)
    except Inconsistent as error:
        refuse(_node_at(root, error.place), error.reason, error.remedy)


def _node_at(node: Any, place: Sequence[str]) -> Any:
    """The key at the end of this path, or the nearest that the file has."""
    found = node
    for name in place:
        pairs = list(node.value) if isinstance(node, yaml.MappingNode) else []
        pairs += [(each, None) for each in node.value] if isinstance(node, yaml.SequenceNode) else []
        found, node = next((pair for pair in pairs if pair[0].value.lower() == name.lower()), (found, None))
    return found


def _compose(data: bytes) -> yaml.Node | None:
    try:
        yaml_traps.refuse_tags(data)
        root: yaml.Node | None = yaml.compose(data, Loader=yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        raise UsageError(
            f"{CONFIG_PATH}:{mark.line + 1 if mark else 1}: not valid YAML: {error.problem}.",
            "Indent with plain spaces, leave out any ``` fence, "
            "and quote a command that holds `: `, `{` or `*`.",
        ) from None
    except yaml.YAMLError:
        raise UsageError(f"{CONFIG_PATH} is not plain text.", "Save it as UTF-8.") from None
    except (OverflowError, ValueError):
        reason = f"{CONFIG_PATH} has a backslash escape that is no character."
        raise UsageError(reason, "Use single quotes.") from None
    except RecursionError:
        raise UsageError(f"{CONFIG_PATH} is nested too deeply.", "No setting is over five deep.") from None
    return root


def _inside(key: str, path: str) -> str:
    clean = posixpath.normpath(path.replace("\\", "/")) if path else ""
    if clean.split("/")[0] in ("..", ".git") or clean.startswith("/") or (clean == "." and key != "dir"):
        raise UsageError(f"{CONFIG_PATH}: `{key}: {path}` must be a relative path inside the repository.")
    return clean


def _is_null(node: yaml.Node) -> bool:
    return str(node.tag).endswith(":null")


def _read(node: yaml.Node, kind: inspect.Type, name: str) -> Any:
    match kind:
        case inspect.UnionType(types=(inner, _)):
            return None if _is_null(node) else _read(node, inner, name)
        case inspect.StructType() if name.startswith("services."):
            return _read_service(node, kind, name)
        case inspect.StructType() if name == "tools":
            return Tools(tuple(map(_read_tool, entries_of(node, name))))
        case inspect.StructType():
            return _read_struct(node, kind, name)
        case inspect.DictType() if name == "services" and not isinstance(node, yaml.MappingNode):
            return dict.fromkeys(_read(node, inspect.VarTupleType(kind.key_type), name), Service())
        case inspect.DictType():
            entries = {_read(key, kind.key_type, name): value for key, value in _pairs(node, name)}
            return {key: _read(value, kind.value_type, f"{name}.{key}") for key, value in entries.items()}
        case inspect.VarTupleType():
            return tuple(_read(entry, kind.item_type, name) for entry in entries_of(node, name))
    if not isinstance(node, yaml.ScalarNode):
        refuse(node, f"`{name}` takes plain text here.", "Quote it if it holds `: `, `{` or `[`.")
    return _read_scalar(node, kind, name)


def _pairs(node: yaml.Node, name: str) -> list[tuple[yaml.Node, yaml.Node]]:
    if not isinstance(node, yaml.MappingNode):
        example = _EXAMPLES.get(name, f"`{name}: {{key: value}}`")
        refuse(node, f"`{name or 'the file'}` must hold keys with values.", f"Write it as in {example}")
    seen = set()
    for key, _ in node.value:
        if not isinstance(key, yaml.ScalarNode):
            refuse(key, "a key must be a plain word.", "Put it in quotes.")
        word = key.value if name == "env" else key.value.lower()
        if word in seen:
            refuse(key, f"`{key.value}` is set twice.", "Keep one.")
        seen.add(word)
    return list(node.value)


def _read_tool(node: yaml.Node) -> str:
    """No channel and no address, so that a package comes from conda-forge alone."""
    text = "".join(node.value.lower().split()) if isinstance(node, yaml.ScalarNode) else ""
    if not _TOOL.fullmatch(text) or re.fullmatch(r"\S+ +\d\S*", node.value):
        remedy = "Write a package of conda-forge as in `nodejs`, `nodejs=22` or `'python>=3.11,<3.13'`."
        refuse(node, "`tools` has an entry that is no package's name with a version.", remedy)
    return text


def _read_service(node: yaml.Node, kind: inspect.StructType, name: str) -> Any:
    """People write here what their CI or compose file has."""
    if _is_null(node):
        return Service()
    remedy = "Write `{}` for one that is built in, `{run: …, ready: …}` to start it, or `{port: …}` for the job's own."
    if not isinstance(node, yaml.MappingNode):
        refuse(node, f"`{name}` must hold keys with values.", remedy)
    for key, _ in _pairs(node, name):
        if key.value.lower() in ("image", "env", "environment", "options", "volumes"):
            refuse(key, f"unknown key `{name}.{key.value}`: loopbot starts no container.", remedy)
    return _read_struct(node, kind, name)


def _read_struct(node: yaml.Node, kind: inspect.StructType, name: str) -> Any:
    fields = {field.name: field for field in kind.fields}
    prefix = f"{name}." if name else ""
    values = {}
    for key, value in _pairs(node, name):
        field = fields.get(key.value.lower())
        if field is None:
            nearest = difflib.get_close_matches(key.value.lower(), fields, n=1, cutoff=0)[0]
            refuse(key, f"unknown key `{prefix}{key.value}`.", f"Did you mean `{prefix}{nearest}`?")
        # A key with nothing after it keeps its default; only a written `null` lifts a limit.
        if not _is_null(value) or (value.value and isinstance(field.type, inspect.UnionType)):
            values[field.name] = _read(value, field.type, prefix + field.name)
    for field in fields.values():
        if field.required and field.name not in values:
            refuse(node, f"`{prefix}{field.name}` is missing.", "Add it." if name else f"Add it: {EXAMPLE}")
    return kind.cls(**values)


def _read_scalar(node: yaml.ScalarNode, kind: inspect.Type, name: str) -> Any:
    text = node.value.strip()
    choices: dict[str, Any]
    match kind:
        case inspect.BoolType():
            choices = {"true": True, "false": False, "yes": True, "no": False, "on": True, "off": False}
        case inspect.LiteralType():
            choices = {str(value).lower(): value for value in kind.values}
        case inspect.IntType() | inspect.FloatType():
            return _read_number(node, kind, name)
        case _:
            if not (text or name.startswith("env.")) or _UNREADABLE.search(text):
                refuse(node, f"`{name}` has an empty or unreadable entry.", "Fill it in or remove it.")
            yaml_traps.refuse_unmatchable(node, name)
            yaml_traps.refuse_idle_negation(node, name)
            return text
    if text.lower() not in choices:
        refuse(node, f"`{name}` cannot be `{text}`.", f"Use one of: {', '.join(choices)}.")
    return choices[text.lower()]


def _read_number(node: yaml.ScalarNode, kind: inspect.IntType | inspect.FloatType, name: str) -> float:
    whole = isinstance(kind, inspect.IntType)
    try:
        number = int(node.value) if whole else float(node.value)
    except ValueError:
        number = -1
    if not (number > 0 or number == kind.ge) or number > (kind.le or 10**9):
        wanted = "a whole number from 1" if whole else "a positive number, such as 2.5"
        wanted += ", or 0" if kind.ge == 0 else ""
        refuse(node, f"`{name}` cannot be `{node.value}`.", f"Use {wanted}.")
    return number
