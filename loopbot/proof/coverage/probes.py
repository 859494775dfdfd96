"""The changed source, with a probe before each statement that holds a changed line."""

import json
import re
from collections.abc import Callable, Container, Iterable, Iterator
from itertools import count, takewhile
from string import Template

from ast_grep_py import SgNode

from loopbot.proof import probe_log
from loopbot.proof.languages import language_of
from loopbot.proof.languages.probing import Probing
from loopbot.proof.lines.edited import Edited
from loopbot.proof.lines.source import Source, span
from loopbot.proof.run import Tree
from loopbot.sandbox.stage import Stage

MOST_FILES, MOST_BYTES = 200, 2_000_000  # the smallest files get probes


class Probes:
    def __init__(
        self,
        stage: Stage,
        edited: Iterable[Edited],
        lines_of: Callable[[Edited], set[int]] = lambda each: each.added,
    ) -> None:
        self._store, self._log, self._numbers = stage.store, stage.work / probe_log.PATH, count()
        self.of_lines: dict[str, dict[int, int]] = {}  # by path and changed line, its statement's probe
        self.on_load: dict[str, int] = {}
        self.deferred: dict[str, set[int]] = {}  # lines whose probe may run without them
        self._edits = {}
        room = MOST_BYTES
        usable = [(each, probing) for each in edited if (probing := language_of(each.path).probing)]
        for each, probing in sorted(usable, key=lambda pair: pair[0].file.size)[:MOST_FILES]:
            room -= each.file.size
            if room >= 0 and each.new.root and each.file.after:
                content = self._probed(each, lines_of(each), probing).encode(errors="surrogateescape")
                self._edits[each.path] = self._store.content(content, each.file.after.mode)

    def __bool__(self) -> bool:
        return bool(self._edits)

    def within(self, tree: Tree) -> Tree:
        return Tree(tree.commit, tree.with_files(self._edits).edits, may_not_build=True)

    def of_file(self, path: str) -> set[int]:
        return {self.on_load[path], *self.of_lines[path].values()} if path in self.on_load else set()

    def shows_a_line_run(self, hits: Container[int]) -> bool:
        lines = ((path, *pair) for path, probes in self.of_lines.items() for pair in probes.items())
        return any(number in hits and line not in self.deferred[path] for path, line, number in lines)

    def unhit(self, hits: Container[int]) -> dict[str, set[int]]:
        """By path, the lines whose probes are not among these."""
        found: dict[str, set[int]] = {}
        for path, probes in self.of_lines.items():
            if lines := {line for line, number in probes.items() if number not in hits}:
                found[path] = lines
        return found

    def _probed(self, edited: Edited, lines: set[int], probing: Probing) -> str:
        source, on_load = edited.new, next(self._numbers)
        starts = _statements_by_line(source, lines, probing)
        numbers = {start: next(self._numbers) for start in sorted(set(starts.values()))}
        self.on_load[edited.path] = on_load
        self.of_lines[edited.path] = {line: numbers[start] for line, start in sorted(starts.items())}
        self.deferred[edited.path] = set(_in_functions_with_no_probe(source, starts, probing))
        name = f"_loopbot{on_load}"
        values = {"name": name, "on_load": on_load, "size": on_load + len(numbers) + 1}
        values["log"] = json.dumps(str(self._log), ensure_ascii=False)
        head, tail = (Template(each).substitute(values) for each in (probing.head, probing.tail))
        additions = [(_after_the_preamble(source, probing), f"\n{head}\n")]
        additions += [(at, f"{name}({number});\n{_before(source, at)}") for at, number in numbers.items()]
        pieces, done = [], 0
        for at, addition in additions:
            pieces += [source.text[done:at], addition]
            done = at
        return "".join([*pieces, source.text[done:], tail])


def _statements_by_line(source: Source, changed: set[int], probing: Probing) -> dict[int, int]:
    """For each changed line that says something, where the innermost statement around it starts."""
    wanted = {line for line in changed if re.search(r"\w", "".join(source.tokens.get(line, ())))}
    first = _after_the_preamble(source, probing)
    starts: dict[int, int] = {}
    for node in source.nodes():
        if span(node)[0] >= first and _takes_a_probe(node, source, probing):
            starts |= dict.fromkeys(wanted.intersection(source.lines_of(node)), span(node)[0])
    return starts


def _in_functions_with_no_probe(source: Source, starts: dict[int, int], probing: Probing) -> Iterator[int]:
    """As in a lambda. Their statement only defines the function."""
    for node in source.nodes():
        if node.kind() in probing.functions and (body := node.field("body")):
            parts = body.named_children() if "block" in body.kind() else [body]
            lines = (line for part in parts for line in source.lines_of(part))
            yield from (line for line in lines if line in starts and starts[line] <= span(node)[0])


def _takes_a_probe(node: SgNode, source: Source, probing: Probing) -> bool:
    holder = node.parent()
    if not (holder and holder.kind() in probing.blocks and re.fullmatch(probing.statement, node.kind())):
        return False
    start = span(node)[0]
    before = _before(source, start)
    goes_on = source.text.endswith(("\\\n", "\\\r\n"), 0, start - len(before))
    return not (before.strip() or goes_on or re.compile(probing.must_be_first).match(source.text, start))


def _before(source: Source, offset: int) -> str:
    """On the same line."""
    return source.text[source.starts[source.line_at(offset) - 1] : offset].removeprefix("\ufeff")


def _after_the_preamble(source: Source, probing: Probing) -> int:
    assert source.root
    nodes = [node for node in source.root.named_children() if node.kind() != "comment"]
    is_preamble = re.compile(probing.preamble).match
    if preamble := list(takewhile(lambda node: is_preamble(source.text, span(node)[0]), nodes)):
        return span(preamble[-1])[1]
    return span(nodes[0])[0] if nodes else len(source.text)
