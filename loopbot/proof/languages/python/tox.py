"""tox builds its environments with the network, which gates lack. So its settings are read for what it would do."""

import configparser
import re
import shlex

_CONDITION = re.compile(r"[\w!{},.-]+: ")  # as in "py311-django5: …"


def as_a_script(settings: str) -> str:
    """The part of tox.ini that all its environments share."""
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

    extras = ",".join(re.findall(r"[\w-]+", " ".join(lines("extras"))))
    wanted = [f"'.[{extras}]'"] if extras else []
    wanted += [f"--group {group}" for group in lines("dependency_groups")]
    wanted += [_requirement(line) for line in lines("deps") if "{" not in line and ";" not in line]
    pairs = [line.partition("=") for line in lines("setenv", "set_env") if "=" in line and "{" not in line]
    variables = "".join(f"{name.strip()}={shlex.quote(value.strip())} " for name, _, value in pairs)
    commands = [variables + line for line in lines("commands")]
    return "\n".join([f"pip install {' '.join(wanted)}", *commands])


def _requirement(line: str) -> str:
    return re.sub(r"^-r\s*", "-r ", line) if line.startswith("-") else shlex.quote(line.replace(" ", ""))
