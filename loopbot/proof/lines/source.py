"""One version of a source file, as lines and, where it can be parsed, as a syntax tree."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, chain

from ast_grep_py import SgNode, SgRoot

from loopbot.proof.languages import language_of

MOST_PARSED_CHARACTERS = 200_000
_COMMENT = re.compile(r"\s*(#(\s|$)|//|/\*|\*(\s|/|$)|--\s|<!--)")
_LAYOUT = (",", ";", "(", ")", '"', "'")  # what a formatter adds, moves or swaps
_SHAPES = re.compile(r"^(arguments|argument_list|tuple|binary_\w+|\w+_operator)$")


class Source:
    def __init__(self, path: str, text: str) -> None:
        self.path, self.text = path, text
        self.lines: list[str] = re.findall(r"[^\n]*\n|[^\n]+", text)
        self.starts = [0, *accumulate(map(len, self.lines))]
        self.grammar = language_of(path).grammar_for(path)

    @cached_property
    def root(self) -> SgNode | None:
        """None for another language, a very large file, or one of which nothing parses."""
        if not self.grammar or len(self.text) > MOST_PARSED_CHARACTERS:
            return None
        root = SgRoot(self.text.encode(errors="replace").decode(), self.grammar.name).root()
        return None if root.kind() == "ERROR" else root

    @cached_property
    def unparsed(self) -> list[SgNode]:
        """The parts that the grammar does not know, as may be newer syntax. Each counts as one token."""
        return self.root.find_all(kind="ERROR") if self.root else []

    def line_at(self, offset: int) -> int:
        return bisect_right(self.starts, offset)

    def lines_of(self, node: SgNode) -> range:
        start, end = span(node)
        return range(self.line_at(start), self.line_at(max(end - 1, start)) + 1)

    @cached_property
    def test_lines(self) -> set[int]:
        spans = language_of(self.path).inline_test_spans(self.text)
        starts = ((end - len(self.text[start:end].lstrip()), end) for start, end in spans)
        return {n for start, end in starts for n in range(self.line_at(start), self.line_at(end - 1) + 1)}

    def nodes(self) -> Iterator[SgNode]:
        """Those that have a say in behaviour, each before its parts."""
        pending = [self.root] if self.root else []
        while pending:
            node = pending.pop()
            if not self._is_inert(node):
                yield node
                pending += reversed(node.children()) if node.kind() != "ERROR" else ()

    def _is_inert(self, node: SgNode) -> bool:
        assert self.grammar
        kind = node.kind()
        if kind in self.grammar.inert and node.is_named():
            return True
        if kind in (":", "->"):  # of an annotation
            return bool((following := node.next()) and following.kind() == "type")
        if kind == "if_statement" and self._only_logs(node):
            return True
        is_a_statement = kind in (*self.grammar.statements, "macro_invocation") or kind.endswith("_statement")
        is_a_statement &= kind not in self.grammar.bodies
        start, end = span(node) if is_a_statement else (0, 0)
        return is_a_statement and bool(re.compile(self.grammar.inert_statement).match(self.text, start, end))

    def _only_logs(self, branch: SgNode) -> bool:
        body, condition = branch.field("consequence"), branch.field("condition")
        if not body or not condition or branch.field("alternative") or branch.field("initializer"):
            return False
        statements = body.named_children() if re.search("block|compound", body.kind()) else [body]
        lists = [each.named_children() if each.kind() == "statement_list" else [each] for each in statements]
        statements = list(chain.from_iterable(lists))
        may_act = "(" in condition.text().removeprefix("(") or ":=" in condition.text()
        is_simple = all(each.kind() != "if_statement" for each in statements)
        return not may_act and is_simple and all(map(self._is_inert, statements))

    @cached_property
    def tokens(self) -> dict[int, list[str]]:
        """By line, what has a say in behaviour."""
        assert self.grammar
        found: dict[int, list[str]] = {}
        for node in self.nodes():
            if node.kind() in self.grammar.indented:
                for child in (each for each in node.named_children() if not self._is_inert(each)):
                    start = child.range().start
                    found.setdefault(self.line_at(start.index), []).append(" " * start.column)
            else:
                for number, part in enumerate(_token(node), self.line_at(span(node)[0])):
                    found.setdefault(number, []).append(part.removesuffix("\r"))
        return {number: line for number, line in found.items() if number not in self.test_lines}

    def words(self, number: int) -> list[str]:
        """What stands in for a line's tokens where there is no tree."""
        line = self.lines[number - 1].rstrip()
        return [line] if line and not _COMMENT.match(line) and number not in self.test_lines else []


def _token(node: SgNode) -> list[str]:
    """Line by line. Brackets are layout, so a call, a tuple or an operation also counts by where it begins.

    Only a variable's token reads as an identifier.
    """
    kind = node.kind()
    if kind.endswith(("_content", "_fragment")) or kind in ("regex_pattern", "ERROR"):
        return f"'{node.text()}'".split("\n")
    if node.is_leaf():
        is_a_name = kind == "identifier" or not node.text().isidentifier()
        return [] if node.text() in _LAYOUT else (node.text() if is_a_name else f"{node.text()}:").split("\n")
    return [f"<{kind}>"] if _SHAPES.search(kind) else []


def span(node: SgNode) -> tuple[int, int]:
    """In characters."""
    where = node.range()
    return where.start.index, where.end.index
