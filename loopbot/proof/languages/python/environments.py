"""tox, nox and Hatch build their environments with the network, which gates lack.

So their settings are read, and turned into a script that does the same.
"""

import ast
import configparser
import re
import shlex
import tomllib
from collections.abc import Callable, Iterable
from typing import Any

from loopbot.proof.languages.shell import Command, Read

_CONDITION = re.compile(r"[\w!{},.-]+: ")  # as in "py311-django5: …"
_HATCH_ENVIRONMENTS = ("default", "test", "tests", "hatch-test")


def script_behind(command: Command, read: Read) -> str:
    """Empty unless the command runs one of them. `read` starts from the command's folder."""
    if "install" in command.words:
        return ""
    if "tox" in command.words:
        in_pyproject = _tool(read, "tox")
        in_toml = _table(_toml(read("tox.toml")) or in_pyproject, "env_run_base")
        in_ini = (read("tox.ini"), str(in_pyproject.get("legacy_tox_ini", "")), read("setup.cfg"))
        return _tox_toml(in_toml) if in_toml else _tox_ini(next((s for s in in_ini if "[testenv]" in s), ""))
    if "nox" in command.words:
        return _nox(read("noxfile.py"))
    if re.search(r"\bhatch .*(?:test|cov)", command.text):
        return _hatch(_table(_tool(read, "hatch"), "envs") or _table(_toml(read("hatch.toml")), "envs"))
    return ""


def _tox_ini(settings: str) -> str:
    """The part that all its environments share."""

    parser = configparser.ConfigParser(interpolation=None, strict=False, inline_comment_prefixes=("#",))
    try:
        parser.read_string(settings.replace("\\\n", " "))
    except configparser.Error:
        return ""

    def lines(*keys: str) -> list[str]:
        found = "\n".join(parser.get("testenv", key, fallback="") for key in keys)
        found = re.sub(r"\{posargs:?([^{}]*)\}", r"\1", re.sub(r"\{tox(?:inidir|_root)\}/", "", found))
        found = found.replace("{envpython}", "python").replace("{env_python}", "python")
        return [line for line in map(str.strip, found.splitlines()) if line and not _CONDITION.match(line)]

    pairs = [line.partition("=") for line in lines("setenv", "set_env") if "=" in line]
    variables = _assignments({name.strip(): value.strip() for name, _, value in pairs if "{" not in name})
    commands = [variables + line for line in lines("commands")]
    return "\n".join([_tox_install(lines), *commands])


def _tox_toml(settings: dict[str, Any]) -> str:
    commands = settings.get("commands")
    start = _assignments(_table(settings, "set_env"))
    lines = [start + shlex.join(_strings(each)) for each in commands] if isinstance(commands, list) else []
    return "\n".join([_tox_install(lambda key: _strings(settings.get(key))), *lines])


def _tox_install(values: Callable[[str], list[str]]) -> str:
    return _install(values("extras"), values("deps"), values("dependency_groups"))


def _nox(source: str) -> str:
    """What the session for the tests installs and how it calls pytest, as far as that is spelt out."""
    try:
        functions = [each for each in ast.parse(source).body if isinstance(each, ast.FunctionDef)]
    except (SyntaxError, ValueError, RecursionError):
        return ""
    sessions = [each for each in functions if re.fullmatch("(?:unit_?)?tests?", each.name)]
    lines = []
    for call in (node for each in sessions[:1] for node in ast.walk(each) if isinstance(node, ast.Call)):
        words = _strings([each.value for each in call.args if isinstance(each, ast.Constant)])
        method = call.func.attr if isinstance(call.func, ast.Attribute) else ""
        if method == "install":
            lines.append(f"pip install {shlex.join(words)}")
        elif method == "run" and "pytest" in words:
            lines.append(_assignments(_given_variables(call)) + shlex.join(words))
    return "\n".join(lines)


def _given_variables(call: ast.Call) -> dict[str, Any]:
    tables = [each.value for each in call.keywords if each.arg == "env" and isinstance(each.value, ast.Dict)]
    pairs = (pair for table in tables for pair in zip(table.keys, table.values, strict=True))
    constants = [(k, v) for k, v in pairs if isinstance(k, ast.Constant) and isinstance(v, ast.Constant)]
    return {str(name.value): given.value for name, given in constants}


def _hatch(environments: dict[str, Any]) -> str:
    tables = [_table(environments, name) for name in _HATCH_ENVIRONMENTS]

    def values(*keys: str) -> list[str]:
        return [value for each in tables for key in keys for value in _strings(each.get(key))]

    requirements = values("dependencies", "extra-dependencies")
    install = _install(values("features"), requirements, values("dependency-groups"))
    scripts = _strings([_table(each, "scripts").get("test") for each in tables])
    script = next((each for each in scripts if "pytest" in each), "pytest")
    test = re.sub(r"\{args:?([^{}]*)\}", r"\1", script)
    return f"{install}\n{''.join(_assignments(_table(each, 'env-vars')) for each in tables)}{test}"


def _assignments(variables: dict[str, Any]) -> str:
    plain = {name: value for name, value in variables.items() if isinstance(value, str) and "{" not in value}
    return "".join(f"{name}={shlex.quote(value)} " for name, value in plain.items())


def _install(extras: Iterable[str], requirements: Iterable[str], groups: Iterable[str]) -> str:
    names = ",".join(re.findall(r"[\w-]+", " ".join(extras)))
    wanted = [f"'.[{names}]'"] if names else []
    wanted += [_requirement(line) for line in requirements if "{" not in line and ";" not in line]
    wanted += [f"--group {group}" for group in groups]
    return f"pip install {' '.join(wanted)}"


def _requirement(line: str) -> str:
    return re.sub(r"^-r\s*", "-r ", line) if line.startswith("-") else shlex.quote(line.replace(" ", ""))


def _toml(text: str) -> dict[str, Any]:

    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return {}


def _tool(read: Read, name: str) -> dict[str, Any]:
    return _table(_table(_toml(read("pyproject.toml")), "tool"), name)


def _table(outer: dict[str, Any], key: str) -> dict[str, Any]:
    return inner if isinstance(inner := outer.get(key), dict) else {}


def _strings(value: object) -> list[str]:
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []
