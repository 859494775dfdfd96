"""Rust keeps tests inside source files. This lifts them out of one version and into another."""

import re

from msgspec import Struct

_TOKEN = re.compile(
    r"//[^\n]*|/\*(?:/\*.*?(?:\*/|\Z)|.)*?(?:\*/|\Z)"  # a comment may hold another
    r"""|\bb?r(\#*)".*?(?:"\1|\Z)|"(?:\\.|[^"\\])*"?|'(?:\\.[^']{0,8}|[^'\\])'|[{};\[\]]""",
    re.DOTALL,
)
_TEST_ATTRIBUTE = re.compile(r"#\[\s*(cfg\(\s*(all\([^()]*)?\btest\b|(\w+::)*test\s*[\](])")
_MODULE = re.compile(r"\bmod\s+(\w+)\s*$")


class _Layout(Struct):
    tests: list[tuple[tuple[str, ...], int, int]]  # the enclosing modules, and where the item stands
    ends: dict[tuple[str, ...], int]  # where each module's body ends


def _layout(source: str) -> _Layout:
    layout = _Layout([], {(): len(source)})
    modules: list[str] = []
    start = after = depth = 0  # of the item at hand; depth counts the brackets open inside it
    header = ""  # its text outside brackets' bodies, comments and strings
    in_body = False
    for token in _TOKEN.finditer(source):
        mark = token[0]
        if not in_body:
            header += source[after : token.start()] + (mark if mark in "[]" else "")
        after = token.end()
        if (
            mark == "{"
            and depth == 0
            and (module := _MODULE.search(header))
            and not _TEST_ATTRIBUTE.search(header)
        ):
            modules.append(module[1])
            start, header = after, ""
        elif not in_body and (mark[:3] in ("//!", "/*!") or (mark == "]" and header.lstrip()[:2] == "#!")):
            start, header, depth = after, "", 0  # this belongs to the module, not to the next item
        elif mark in ("{", "["):
            depth, in_body = depth + 1, in_body or mark == "{"
        elif mark == "}" and depth == 0:
            layout.ends[tuple(modules)] = token.start()
            modules, start, header = modules[:-1], after, ""
        elif mark in ("}", "]", ";"):
            depth = max(depth - (mark != ";"), 0)
            if depth == 0 and mark != "]":
                after += source.startswith(";", after) and mark == "}"  # as in `use a::{b, c};`
                if _TEST_ATTRIBUTE.search(header):
                    layout.tests.append((tuple(modules), start, after))
                start, header, in_body = after, "", False
    return layout


def inline_tests(source: str) -> list[str]:
    return [source[start:end].strip() for _, start, end in _layout(source).tests]


def graft(code: str, tests: str) -> str:
    """`code` with its test items replaced by those of `tests`."""
    mine = _layout(code)
    theirs = {(modules, tests[start:end].strip()): None for modules, start, end in _layout(tests).tests}
    edits = []
    for modules, start, end in mine.tests:
        if (modules, code[start:end].strip()) in theirs:
            del theirs[modules, code[start:end].strip()]
        else:
            edits.append((start, end, ""))
    edits += [
        (mine.ends[modules], mine.ends[modules], f"\n{item}\n")
        for modules, item in theirs
        if modules in mine.ends
    ]
    pieces, at = [], 0
    for start, end, text in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [code[at:start], text]
        at = end
    return "".join(pieces) + code[at:]
