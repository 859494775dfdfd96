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
from loopbot.core.settings.extends import MOST_SHARED_FILES, ReadShared, SharedFile, shared_file
from loopbot.core.settings.packages import all_gates
from loopbot.core.settings.tools_lock import locked
from loopbot.core.settings.yaml_traps import entries_of, refuse

MAX_BYTES = 64 * 1024
EXAMPLE = 'gates: {v1: ["pytest -q --junitxml={report}"]}'
_EXAMPLES = {"": EXAMPLE, "gates": EXAMPLE, "builder": "`builder: {agent: claude}`"}
_EXAMPLES["app"] = '`app: {run: "flask run -p 5000", url: "http://127.0.0.1:5000"}`'
_VERSION = r"(?:==?|[<>]=?|[!~]=)\d[\w.*]*"
_TOOL = re.compile(rf"\w[\w.+-]*(?:{_VERSION}(?:,{_VERSION})*)?")
_UNREADABLE = re.compile("[\0-\x08\x0b-\x1f\x7f\ud800-\udfff]")


def _out_of_reach(file: SharedFile) -> bytes:
    raise UsageError(f"{file} cannot be fetched here.")


def parse_settings(data: bytes, lock: bytes = b"", shared: ReadShared = _out_of_reach) -> Config:
    config = parse_draft(data, lock, shared)
    if not all_gates(config, "v0", "v1", "v2"):
        remedy = f"Add one, as in {EXAMPLE}, or run `loopbot doctor --fix`."
        raise UsageError(f"{CONFIG_PATH} names no gates, so nothing could be proved.", remedy)
    return config


def parse_draft(data: bytes, lock: bytes = b"", shared: ReadShared = _out_of_reach) -> Config:
    """Settings that may still lack gates."""
    roots = _layers(data, shared)
    config: Any = None
    for root in reversed(roots):
        config = _read(root, inspect.type_info(Config), "", config) if root else Config()
    try:
        paths = {key: _inside(key, getattr(config, key)) for key in ("dir", "backlog", "journal", "roadmap")}
        return consistent(msgspec.structs.replace(config, tools=locked(config.tools, lock), **paths))
    except Inconsistent as error:
        nearest = max((_keys_to(root, error.place) for root in roots if root), key=len)
        refuse(nearest[-1], error.reason, error.remedy)


def _layers(data: bytes, shared: ReadShared) -> list[yaml.Node | None]:
    """This file, and then each that the one before extends. None for an empty one."""
    roots = [_compose(data, CONFIG_PATH)]
    while node := _extends_in(roots[-1]):
        file = shared_file(node, _read(node, inspect.StrType(), "extends"))
        if len(roots) > MOST_SHARED_FILES:
            reason = f"`extends` goes round in a circle, or through over {MOST_SHARED_FILES} shared files."
            refuse(node, reason, "Join some of them into one.")
        try:
            data = shared(file)
        except UsageError as error:
            refuse(node, error.reason, error.remedy)
        roots.append(_compose(data, str(file)))
    return roots


def _extends_in(root: yaml.Node | None) -> yaml.Node | None:
    values = (value for key, value in (_pairs(root, "") if root else ()) if key.value.lower() == "extends")
    return next((value for value in values if not _is_null(value)), None)


def _keys_to(node: Any, place: Sequence[str]) -> list[Any]:
    """The file itself, and as many keys of this path as it has."""
    keys = [node]
    for name in place:
        pairs = list(node.value) if isinstance(node, yaml.MappingNode) else []
        pairs += [(each, None) for each in node.value] if isinstance(node, yaml.SequenceNode) else []
        key, node = next((pair for pair in pairs if pair[0].value.lower() == name.lower()), (None, None))
        keys += [key] if key else []
    return keys


def _compose(data: bytes, file: str) -> yaml.Node | None:
    if len(data) > MAX_BYTES:
        raise UsageError(f"{file} is over {MAX_BYTES // 1024} KB.", "Move long commands into a script.")
    try:
        yaml_traps.refuse_tags(data, file)
        return yaml_traps.loader_of(data, file).get_single_node()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        raise UsageError(
            f"{file}:{mark.line + 1 if mark else 1}: not valid YAML: {error.problem}.",
            "Indent with plain spaces, leave out any ``` fence, "
            "and quote a value that holds `: `, `{`, `[` or `*`.",
        ) from None
    except yaml.YAMLError:
        raise UsageError(f"{file} is not plain text.", "Save it as UTF-8.") from None
    except (OverflowError, ValueError):
        reason = f"{file} has a backslash escape that is no character."
        raise UsageError(reason, "Use single quotes.") from None
    except RecursionError:
        raise UsageError(f"{file} is nested too deeply.", "No setting is over five deep.") from None


def _inside(key: str, path: str) -> str:
    clean = posixpath.normpath(path.replace("\\", "/")) if path else ""
    if clean.split("/")[0] in ("..", ".git") or clean.startswith("/") or (clean == "." and key != "dir"):
        raise Inconsistent((key,), f"`{key}: {path}` must be a relative path inside the repository.", "")
    return clean


def _is_null(node: yaml.Node) -> bool:
    return str(node.tag).endswith(":null")


def _read(node: yaml.Node, kind: inspect.Type, name: str, under: Any = None) -> Any:
    """`under` is what the shared files give here. A mapping is laid over it, and all else replaces it."""
    match kind:
        case inspect.UnionType(types=(inner, _)):
            return None if _is_null(node) else _read(node, inner, name, under)
        case inspect.StructType() if name.startswith("services."):
            return _read_service(node, kind, name, under)
        case inspect.StructType() if name == "tools":
            return Tools(tuple(map(_read_tool, entries_of(node, name))))
        case inspect.StructType():
            return _read_struct(node, kind, name, under)
        case inspect.DictType() if name == "services" and not isinstance(node, yaml.MappingNode):
            return dict.fromkeys(_read(node, inspect.VarTupleType(kind.key_type), name), Service())
        case inspect.DictType():
            return _read_dict(node, kind, name, under)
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


def _read_dict(node: yaml.Node, kind: inspect.DictType, name: str, under: dict[str, Any] | None) -> Any:
    entries = dict(under or {})
    for written, value in _pairs(node, name):
        key = _read(written, kind.key_type, name)
        if under is not None and _is_null(value) and value.value:
            entries.pop(key, None)
        elif not (_is_null(value) and key in entries):
            entries[key] = _read(value, kind.value_type, f"{name}.{key}", entries.get(key))
    return entries


def _read_tool(node: yaml.Node) -> str:
    """No channel and no address, so that a package comes from conda-forge alone."""
    text = "".join(node.value.lower().split()) if isinstance(node, yaml.ScalarNode) else ""
    if not _TOOL.fullmatch(text) or re.fullmatch(r"\S+ +\d\S*", node.value):
        remedy = "Write a package of conda-forge as in `nodejs`, `nodejs=22` or `'python>=3.11,<3.13'`."
        refuse(node, "`tools` has an entry that is no package's name with a version.", remedy)
    return text


def _read_service(node: yaml.Node, kind: inspect.StructType, name: str, under: Any) -> Any:
    """People write here what their CI or compose file has."""
    if _is_null(node):
        return Service()
    remedy = "Write `{}` for one that is built in, `{run: …, ready: …}` to start it, or `{port: …}` for the job's own."
    if not isinstance(node, yaml.MappingNode):
        refuse(node, f"`{name}` must hold keys with values.", remedy)
    for key, _ in _pairs(node, name):
        if key.value.lower() in ("image", "env", "environment", "options", "volumes"):
            refuse(key, f"unknown key `{name}.{key.value}`: loopbot starts no container.", remedy)
    return _read_struct(node, kind, name, under)


def _read_struct(node: yaml.Node, kind: inspect.StructType, name: str, under: Any) -> Any:
    fields = {field.name: field for field in kind.fields}
    prefix = f"{name}." if name else ""
    values = msgspec.structs.asdict(under) if under else {}
    for key, value in _pairs(node, name):
        field = fields.get(key.value.lower())
        if field is None:
            nearest = difflib.get_close_matches(key.value.lower(), fields, n=1, cutoff=0)[0]
            refuse(key, f"unknown key `{prefix}{key.value}`.", f"Did you mean `{prefix}{nearest}`?")
        # A key with nothing after it changes nothing; only a written `null` lifts a limit or a shared value.
        if not _is_null(value) or (value.value and isinstance(field.type, inspect.UnionType)):
            values[field.name] = _read(value, field.type, prefix + field.name, values.get(field.name))
        elif value.value:
            values.pop(field.name, None)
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
        if whole:
            wanted = f"a whole number from {kind.ge}" + (f" to {kind.le}" if kind.le else "")
        else:
            wanted = "a positive number, such as 2.5" + (", or 0" if kind.ge == 0 else "")
        refuse(node, f"`{name}` cannot be `{node.value}`.", f"Use {wanted}.")
    return number
