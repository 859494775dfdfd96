"""The shell and the editor. Both act inside the sandbox, through one shell."""

import base64
import posixpath
import shlex
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from loopbot.agent.driver import Block
from loopbot.agent.images import kind_of
from loopbot.core.pages import View
from loopbot.core.secrets import mask
from loopbot.core.text import shorten
from loopbot.sandbox.shell import Shell

MAX_EDIT_BYTES = 2_000_000
SHELL_BYTES = MAX_VIEW_CHARACTERS = 40_000  # a source file of some hundred lines takes one turn

Harness = Callable[[Any], str]  # answers a call that the sandbox cannot
Notice = Callable[[], str]  # for the model; empty if there is none


class ToolError(Exception):
    """Goes back to the model as the call's result."""


class Shown(Struct, frozen=True):
    """A result with a picture."""

    text: str
    picture: bytes


class Bash(Struct):
    """Run a command in a shell that keeps its directory and variables."""

    command: str = ""
    restart: bool = False


class Edit(Struct):
    """View, create or edit a file."""

    command: Literal["view", "create", "str_replace", "insert"]
    path: str
    view_range: list[int] | None = None
    file_text: str | None = None
    old_str: str | None = None
    new_str: str | None = None
    insert_line: int | None = None
    insert_text: str | None = None


class Delegate(Struct):
    """Give a cheaper model a search, or a mechanical edit. It sees only `task`, and answers in brief."""

    task: str
    kind: Literal["search", "edit"] = "search"


class Read(Struct):
    """Get the text of a page from a host under "Hosts", or of a package's own page in the project's registry."""

    url: str
    part: int = 1


class TryGuards(Struct):
    """See what the harness's guards say of the tree as it stands. Costs no chance. Restarts your shell."""


class OnBoth(Struct):
    """Try one `command` or several `commands` as checks are run, and any `same` as that is run. Restarts your shell."""

    command: str = ""
    commands: list[str] = []
    same: list[str] = []


class OnBase(Struct):
    """Run a command in an installed copy of the base, which shares your /tmp. Restarts your shell."""

    command: str


_BUILT_IN = {"bash": "bash_20250124", "str_replace_based_edit_tool": "text_editor_20250728"}


def definition(name: str, shape: type[Struct], model: str, without: Collection[str] = ()) -> Block:
    if name in _BUILT_IN and "claude" in model:  # other servers may not know the built-in types
        return {"type": _BUILT_IN[name], "name": name}
    (root,), parts = msgspec.json.schema_components([shape], ref_template="{name}")

    def lean(node: Any) -> Any:
        if isinstance(node, list):
            return [lean(each) for each in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            return lean(parts[node["$ref"]])
        # Bounds are checked when the call arrives, and need not be paid for on every turn.
        left_out = ("title", "default", "min", "max")
        return {key: lean(value) for key, value in node.items() if not key.startswith(left_out)}

    schema = lean(root)
    schema["properties"] = {key: each for key, each in schema["properties"].items() if key not in without}
    return {"name": name, "description": schema.pop("description"), "input_schema": schema}


class Tools:
    def __init__(
        self, shell: Shell, root: Path, seconds: float, harness: Harness, before_call: Notice, read: Harness
    ) -> None:
        self._shell, self._root, self._seconds = shell, str(root), seconds
        self._before_call, self._harness, self.read = before_call, harness, read
        self.browser: Callable[[View], Shown] | None = None  # where there is an `app`

    def ask_harness(self, call: TryGuards | OnBoth | OnBase) -> str:
        self.close_shell()
        return self._harness(call)

    def close_shell(self) -> None:
        """Nothing of the model's may be running while a tree is read or laid out."""
        self._shell.close()

    def bash(self, call: Bash) -> str:
        if call.restart:
            self._shell.close()
            return "The shell was restarted."
        notice = self._get_ready()
        result = self._shell.run(call.command, self._seconds, SHELL_BYTES)
        if result.exit:
            raise ToolError(f"{notice}{result.output}\n[exit {result.exit}]".lstrip())
        return notice + result.output

    def _get_ready(self) -> str:
        self._shell.start()
        return self._before_call()

    def edit(self, call: Edit) -> str | Shown:
        notice, result = self._get_ready(), self._edit(call)
        return Shown(notice + result.text, result.picture) if isinstance(result, Shown) else notice + result

    def _edit(self, call: Edit) -> str | Shown:
        path = posixpath.normpath(posixpath.join(self._root, call.path))
        if call.command == "view":
            return self._view(path, call.view_range)
        if not path.startswith(self._root + "/"):
            raise ToolError(f"{call.path} is outside the repository, {self._root}.")
        if call.command == "create":
            text = _given(call.file_text, "file_text")
        elif call.command == "str_replace":
            text = _replaced(self._read(path), _given(call.old_str, "old_str"), call.new_str or "")
        else:
            new = call.new_str if call.insert_text is None else call.insert_text
            text = _inserted(self._read(path), call.insert_line, _given(new, "insert_text"))
        encoded = base64.b64encode(text.encode(errors="surrogateescape")).decode()
        folder = shlex.quote(posixpath.dirname(path))
        self._run(f"mkdir -p {folder} && printf %s '{encoded}' | base64 -d > {shlex.quote(path)}")
        return f"Wrote {call.path}."

    def _run(self, command: str, masked: bool = True) -> str:
        result = self._shell.run(command, self._seconds, keep=MAX_EDIT_BYTES * 2, masked=masked)
        if result.exit:
            raise ToolError(shorten(result.output, 1000))
        return result.output

    def _read(self, path: str) -> str:
        # Braces and a closed stderr keep a `set -x` of the model's out of the file's bytes.
        name = shlex.quote(path)
        self._run(f"[ -f {name} ] || {{ echo No such file: {name}; false; }}")
        encode = f"{{ head -c {MAX_EDIT_BYTES + 1} {name} | base64; }} 2>/dev/null"
        data = base64.b64decode(self._run(encode, masked=False))  # an edit writes all of it back
        if len(data) > MAX_EDIT_BYTES:
            raise ToolError(f"The file is over {MAX_EDIT_BYTES // 10**6} MB. Use the shell.")
        return data.decode(errors="surrogateescape")

    def _view(self, path: str, span: list[int] | None) -> str | Shown:
        name = shlex.quote(path)
        find = f"find {name} -maxdepth 2 -not -path '*/.*/*'"
        if listing := self._run(f"{{ [ ! -d {name} ] || {find}; }} 2>/dev/null"):
            return shorten(listing, MAX_VIEW_CHARACTERS)
        text = self._read(path)
        if "\0" in text[:8000]:  # as git tells them apart
            data = text.encode(errors="surrogateescape")
            told = f"This is a binary file of {len(data):,} bytes."
            return Shown(told, data) if kind_of(data) else told
        lines = mask(text, self._shell.start().secrets).removesuffix("\n").split("\n")
        if span is not None and (len(span) != 2 or not 1 <= span[0] <= len(lines)):
            raise ToolError(f"view_range must be [first, last], from 1 to {len(lines)}, or -1 for the end.")
        first, last = span or (1, -1)
        numbered = [f"{number}\t{line}" for number, line in enumerate(lines, 1)]
        return shorten("\n".join(numbered[first - 1 : None if last == -1 else last]), MAX_VIEW_CHARACTERS)


def _given(value: str | None, name: str) -> str:
    if value is None:
        raise ToolError(f"`{name}` is missing.")
    return value


def _in_style_of(text: str, piece: str) -> str:
    """The model writes LF; a file that has only CRLF keeps it."""
    is_crlf = "\r\n" in text and text.count("\r\n") == text.count("\n")
    return piece.replace("\r\n", "\n").replace("\n", "\r\n") if is_crlf else piece


def _replaced(text: str, old: str, new: str) -> str:
    old, new = _in_style_of(text, old), _in_style_of(text, new)
    if (found := text.count(old)) != 1:
        raise ToolError(f"old_str must match exactly once, and matches {found} times.")
    return text.replace(old, new)


def _inserted(text: str, after: int | None, new: str) -> str:
    lines = [line + "\n" for line in text.removesuffix("\n").split("\n")] if text else []
    if after is None or not 0 <= after <= len(lines):
        raise ToolError(f"insert_line must be from 0 to {len(lines)}.")
    return "".join([*lines[:after], _in_style_of(text, new.removesuffix("\n") + "\n"), *lines[after:]])
