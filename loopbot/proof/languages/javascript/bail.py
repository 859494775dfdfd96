"""`bail` in a runner's settings, which ends a run at its first failure."""

import posixpath
import re

from loopbot.proof.languages.shell import Command, Read, values_of

TURNED_OFF = r"--no-bail\b|--bail[= ](?:0|false)\b"

_CODE = ("js", "cjs", "mjs", "ts", "mts", "cts")
_SETTINGS = {
    "mocha": [f".mocharc.{end}" for end in ("js", "cjs", "mjs", "json", "jsonc", "yml", "yaml")],
    "jest": [f"jest.config.{end}" for end in (*_CODE, "json")],
    "vitest": [f"{name}.config.{end}" for name in ("vitest", "vite") for end in _CODE],
}
_RUNNER = re.compile(r"(?:^|[ /])_?(mocha|jest|vitest)(?:\.m?js)?(?: |$)")
_SET = re.compile(r"""(?m)^(?![ \t]*(?://|#|\*)).{0,500}?\bbail["']?[ \t]*[:=][ \t]*(?!false|0\b|["'])\S""")


def is_set(read: Read, command: Command) -> bool:
    runner = _RUNNER.search(command.text)
    if not runner:
        return False
    names = [*_SETTINGS[runner[1]], "package.json", *values_of(command.words, "--config", "-c")]
    return any(_SET.search(read(posixpath.normpath(posixpath.join(command.folder, name)))) for name in names)


def turned_off(read: Read, command: Command) -> str:
    """The option that this runner needs to go on to the end, with a space after it; or nothing."""
    if not is_set(read, command):
        return ""
    return "--no-bail " if "mocha" in command.text else "--bail=0 "
