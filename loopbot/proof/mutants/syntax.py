"""Mutants from the syntax tree: a condition forced, an operand or a statement dropped, a comparison or a result changed."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from ast_grep_py import SgNode

from loopbot.proof.languages.grammar import Grammar
from loopbot.proof.lines.source import Source, span
from loopbot.proof.mutants.mutant import Mutant, quote

MOST_OPERAND_CHARACTERS = 2000  # a longer chain would be copied once for each of its links
_OPERATIONS = (
    *("boolean_operator", "comparison_operator", "binary_operator", "binary_expression", "binary"),
    *(f"{each}_expression" for each in ("comparison", "equality", "conjunction", "disjunction", "additive")),
)
_BRACKETS = ("parenthesized_expression", "condition_clause")
_BOUNDARIES = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
_OPPOSITES = {"==": "!=", "===": "!==", "is": "is not", "in": "not in"}
_OPPOSITES |= {opposite: operator for operator, opposite in _OPPOSITES.items()}
_LOGICAL = ("and", "or", "&&", "||")
_LEANING_LEFT = ("+", "-", "??")  # of which only the right operand is dropped


class _Edit(NamedTuple):
    node: SgNode
    text: str
    change: str
    named: SgNode | None = None  # the part that the change is about, if not all of the node
    silences: SgNode | None = None  # what it keeps from running


def mutants_of(source: Source, changed: Collection[int]) -> Iterator[Mutant]:
    """On these lines, the coarsest of each line first."""
    if not source.grammar:
        return
    quiet_until = 0
    for node in source.nodes():
        start, end = span(node)
        if start < quiet_until:
            continue
        if node.kind() in source.grammar.complaints:
            quiet_until = end
        for edit in _edits(node, source.grammar):
            lines = source.lines_of(edit.named or edit.node)
            if lines.start in changed and lines.start not in source.test_lines:
                settles = range(lines.start, source.lines_of(edit.silences).stop) if edit.silences else lines
                yield Mutant(source.path, lines.start, edit.change, *span(edit.node), edit.text, settles)


def _edits(node: SgNode, grammar: Grammar) -> Iterator[_Edit]:
    kind = node.kind() if node.is_named() else ""  # Ruby's `if` and `return` are kinds of keyword too
    if kind in (*grammar.branches, *grammar.loops):
        yield from _forced(node, grammar)
    elif kind in _OPERATIONS:
        yield from _operated(node, grammar)
    elif kind in grammar.returns and (values := _parts(node)):
        yield from _other_result(values[0], grammar)
    elif kind in grammar.functions and (value := _last_value(node)):
        yield from _other_result(value, grammar)
    elif kind in (*grammar.statements, *grammar.returns) and _can_be_dropped(node, grammar):
        yield _Edit(node, grammar.dropped.format(node.text()), f"without {quote(node.text())}")


def _is_filler(node: SgNode) -> bool:
    return "comment" in node.kind() or node.kind() == "line_continuation"


def _parts(node: SgNode) -> list[SgNode]:
    return [part for part in node.named_children() if not _is_filler(part)]


def _condition_of(node: SgNode) -> SgNode | None:
    parts = _parts(node)
    by_place = {"conditional_expression": 1, "if_clause": 0}  # Python's grammar names no field in these
    condition = node.field("condition") or (parts[by_place[node.kind()]] if node.kind() in by_place else None)
    while condition and condition.kind() in _BRACKETS:
        condition = _parts(condition)[-1]
    return None if not condition or condition.kind().startswith(("let_", "declaration")) else condition


def _forced(node: SgNode, grammar: Grammar) -> Iterator[_Edit]:
    if not (condition := _condition_of(node)):
        return
    text, body = condition.text(), node.field("consequence") or node.field("body")
    if node.kind().startswith("unless"):
        body = None
    if text.lower() != "false":
        yield _Edit(condition, grammar.false.format(text), f"with {quote(text)} never true", silences=body)
    if text.lower() != "true" and node.kind() in grammar.branches:
        yield _Edit(condition, grammar.true.format(text), f"with {quote(text)} always true")


def _operated(node: SgNode, grammar: Grammar) -> Iterator[_Edit]:
    parts = [part for part in node.children() if not _is_filler(part)]
    start, end = span(node)
    if len(parts) != 3 or end - start > MOST_OPERAND_CHARACTERS:
        return
    left, sign, right = parts
    operator = " ".join(sign.text().split())
    if operator in _LOGICAL:
        neutral = grammar.true if operator in ("and", "&&") else grammar.false
        for gone, kept in ((right, left), (left, right)):
            if gone.kind() == node.kind() and (inner := gone.field("operator")) and inner.text() == operator:
                continue  # its own operands are dropped one by one
            change = f"without {quote(gone.text())}"
            if grammar.keeps_operands:
                yield _Edit(gone, neutral.format(gone.text()), change)
            else:
                yield _Edit(node, kept.text(), change, named=gone)
    elif operator in _LEANING_LEFT:
        yield _Edit(node, left.text(), f"without {quote(f'{operator} {right.text()}')}", named=right)
    elif operator in _BOUNDARIES and _is_a_clamp(node, left, right):
        return
    elif other := _BOUNDARIES.get(operator) or (not _is_tested(node, grammar) and _OPPOSITES.get(operator)):
        yield _Edit(sign, other, f"with `{other}` in {quote(node.text())}")


def _is_a_clamp(comparison: SgNode, left: SgNode, right: SgNode) -> bool:
    """Whether it only picks one of its two sides, so that it cannot matter which it picks when they are equal."""
    holder = next(each for each in comparison.ancestors() if each.kind() not in _BRACKETS)
    a, b = left.text(), right.text()
    if holder.kind() in ("conditional_expression", "ternary_expression", "conditional"):
        return {part.text() for part in _parts(holder)} >= {a, b}
    body = None if holder.field("alternative") else holder.field("consequence")
    return bool(body and body.text().strip("{}; \t\r\n") in (f"{a} = {b}", f"{b} = {a}"))


def _is_tested(node: SgNode, grammar: Grammar) -> bool:
    """Whether it is a condition or an operand, whose own mutants say all that its opposite would."""
    holder = next(each for each in node.ancestors() if each.kind() not in _BRACKETS)
    condition = _condition_of(holder) if holder.kind() in grammar.branches else None
    is_an_operand = holder.kind() in _OPERATIONS and any(
        each.text() in _LOGICAL for each in holder.children()
    )
    return bool(is_an_operand or (condition and span(condition) == span(node)))


def _last_value(function: SgNode) -> SgNode | None:
    """Of a body that is an expression, or ends in one."""
    body = function.field("body")
    if body and body.kind() in ("block", "body_statement"):
        body = next(reversed(_parts(body)), None)
    is_a_value = body and not re.search("statement|declaration|item|return", body.kind())
    return body if is_a_value else None


def _other_result(value: SgNode, grammar: Grammar) -> Iterator[_Edit]:
    function = next((each for each in value.ancestors() if each.kind() in grammar.functions), None)
    declared = function and (
        function.field("result") or function.field("return_type") or function.field("type")
    )
    types = [declared] if declared else []
    if declared and declared.kind() == "parameter_list":
        types = [each.field("type") or each for each in _parts(declared)]
    values = _parts(value) if value.kind() == "expression_list" and grammar.keeps_operands else [value]
    if len(types) not in (0, len(values)):
        return
    for index, each in enumerate(values):
        described = f"{types[index].text() if types else ''} = {each.text()}"
        fitting = (to for seen, to in grammar.other_result.items() if re.fullmatch(seen, described, re.S))
        if other := next(fitting, ""):
            shown = other.replace("({})", "…")
            yield _Edit(each, other.format(each.text()), f"returning `{shown}` for {quote(each.text())}")


def _can_be_dropped(node: SgNode, grammar: Grammar) -> bool:
    """Not a compound statement, whose parts have mutants of their own, nor a part of a loop's head."""
    holder, parts = node.parent(), _parts(node)
    if grammar.bodies:
        function = holder and holder.parent()
        is_its_result = function and function.kind() in grammar.functions and not node.next()
        return bool(holder and holder.kind() in grammar.bodies and not is_its_result)
    is_compound = parts and re.match("(if|match|for|while|loop)_|block|unsafe", parts[0].kind())
    is_a_bare_name = parts and parts[0].kind() == "assignment" and not parts[0].field("right")
    is_in_a_head = holder and holder.kind() in ("for_clause", "for_statement")
    return not (is_compound or is_a_bare_name or is_in_a_head or node.kind() == "return_expression")
