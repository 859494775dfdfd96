"""Variables' values: filling in those that refer to others, and telling which can be copied."""

import re
from collections.abc import Mapping

_REFERENCE = re.compile(r"\$\{\{\s*env\.(\w+)\s*\}\}|\$\{(\w+)(?::?-([^}]*)|:?\?[^}]*)?\}|\$(\w+)")
# The sandbox sets the first few. The rest steer CI's own tools, installs and colours.
_NOT_FOR_GATES = re.compile(
    r"(?:HOME|PATH|CI|TERM|LANG|LC_ALL|TMPDIR|TE?MP|PGDATA|NODE_OPTIONS|GOPATH|GOPROXY|GOCACHE|PYTEST_ADDOPTS|POSTGRES_HOST_AUTH_METHOD)$"
    r"|(?:CI|GIT|GITHUB|GH|DOCKER|FF|UV|PIP|POETRY|NPM_CONFIG|YARN|PNPM|COREPACK|CARGO|RUSTUP|TURBO|NX|TOX)_"
    r"|(?:COVERAGE|CODECOV|COVERALLS|ANTHROPIC|LOOPBOT)_|.*(?:COLORS?|_CACHE_DIR|_CACHE_HOME)$",
    re.IGNORECASE,
)


def expanded(value: str, known: Mapping[str, str]) -> str:
    """A reference to what is not known stays as it is."""

    def fill(found: re.Match[str]) -> str:
        default = found[0] if found[3] is None else found[3]
        return known.get(found[1] or found[2] or found[4], default)

    return _REFERENCE.sub(fill, value)


def plain_values(env: Mapping[str, str]) -> dict[str, str]:
    filled = {name: expanded(value, env) for name, value in env.items() if is_for_gates(name)}
    return {name: text for name, text in filled.items() if not re.search("[$`]", text) and text.isprintable()}


def is_for_gates(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)) and not _NOT_FOR_GATES.match(name)
