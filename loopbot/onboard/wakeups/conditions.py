"""GitLab's `if` expressions, where only some variables are known."""

import re
from collections import deque
from collections.abc import Iterable, Mapping

Verdict = bool | None  # None: it depends on something that the files do not say
Known = Mapping[str, str | None]  # None: the variable is not set

_TOKEN = re.compile(r"""\$\w+|"[^"]*"|'[^']*'|/(?:\\.|[^/\\])+/[ismU]*|[=!][=~]|&&|\|\||null|\S""")
_PATTERN = re.compile(r"/(.+)/([ismU]*)")


def all_of(verdicts: Iterable[Verdict]) -> Verdict:
    found = set(verdicts)
    return False if False in found else None if None in found else True


def any_of(verdicts: Iterable[Verdict]) -> Verdict:
    return opposite(all_of(map(opposite, verdicts)))


def opposite(verdict: Verdict) -> Verdict:
    return None if verdict is None else not verdict


def matches(value: str, pattern: str) -> Verdict:
    """Against `/pattern/flags`. GitLab's RE2 has a few forms that Python lacks or reads otherwise."""
    parts = _PATTERN.fullmatch(pattern)
    if not parts or "[[" in pattern:
        return None
    try:
        return bool(re.search(parts[1], value, re.IGNORECASE if "i" in parts[2] else 0))
    except (re.error, OverflowError):
        return None


def holds(expression: str, known: Known) -> Verdict:
    if "$[[" in expression:  # an input, which can stand for any part of it
        return None
    tokens = deque(_TOKEN.findall(expression))
    try:
        verdict = _either(tokens, known)
    except (IndexError, ValueError, RecursionError):
        return None
    return None if tokens else verdict


def _take(tokens: deque[str], *wanted: str) -> str:
    return tokens.popleft() if tokens and tokens[0] in wanted else ""


def _either(tokens: deque[str], known: Known) -> Verdict:
    verdicts = [_both(tokens, known)]
    while _take(tokens, "||"):
        verdicts.append(_both(tokens, known))
    return any_of(verdicts)


def _both(tokens: deque[str], known: Known) -> Verdict:
    verdicts = [_term(tokens, known)]
    while _take(tokens, "&&"):
        verdicts.append(_term(tokens, known))
    return all_of(verdicts)


def _term(tokens: deque[str], known: Known) -> Verdict:
    if _take(tokens, "("):
        verdict = _either(tokens, known)
        if not _take(tokens, ")"):
            raise ValueError
        return verdict
    first = tokens.popleft()
    operator = _take(tokens, "==", "!=", "=~", "!~")
    operands = [first, tokens.popleft()] if operator else [first]
    try:
        values = [_value(operand, known) for operand in operands]
    except KeyError:
        return None
    if not operator:
        return bool(values[0])
    left, right = values
    verdict = matches(left or "", right or "") if "~" in operator else left == right
    return opposite(verdict) if "!" in operator else verdict


def _value(token: str, known: Known) -> str | None:
    if token == "null":
        return None
    if len(token) == 1:
        raise ValueError
    if token[0] == "$":
        return known[token[1:]]
    if token[0] in "\"'":
        return token[1:-1]
    if token[0] == "/":
        return token
    raise ValueError
