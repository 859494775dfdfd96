"""The job's own secrets: which they are, and keeping them out of what is stored or shown.

Text is masked where it enters, before it is cut, quoted or escaped. Ids and other keys never are.
"""

import base64
import html
import json
import os
import re
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from urllib.parse import quote, quote_plus, unquote

from loopbot.core.text import printable
from loopbot.core.tokens import redact

SHORTEST = 8
_SECRET_NAME = re.compile(
    r"(?i)((^|_)(TOKEN|SECRET|PASSPHRASE|PAT)|PASSWORD|PASSWD"
    r"|(^|_)(API|ACCESS|PRIVATE|SECRET|SIGNING|DEPLOY|SSH|ENCRYPTION)_?KEY)(_BEDROCK|_BASE)?$"
)
_TELLING_WORD = re.compile(
    r"(?i)(^|_)(TOKEN|SECRET|PASSWORD|PASS|PWD|(API)?KEY|AUTH|CREDENTIALS?|DSN|WEBHOOK)(_|$)"
)
_HARMLESS_WORD = re.compile(
    r"(?i)(^|_)(PUBLIC|PUBLISHABLE|CACHE|PROJECT|GPG|SITE|ISSUE)_"
    r"|(_(FILE|PATH|DIR|ID|NAME|USER(NAME)?|HOST|DOMAIN|ARN|PREFIX|HEADER|TYPE|ENDPOINT|ISSUER)|(?<!WEBHOOK)_UR[LI])$"
)
_PROSE = re.compile(r"(?i)_(MESSAGE|TITLE|DESCRIPTION|BODY)$")
_IN_A_URL = re.compile(r"://(?P<user>[^\s/:@]*):(?P<password>[^\s/<$]+)@|://(?P<token>[\w-]{20,})@")
_IN_A_CONNECTION_STRING = re.compile(r"(?i)[?&; ](?:password|pwd)=([^\s;&<$]+)")
_NAMES_AN_INDEX = re.compile(r"(?i)(_INDEX(_URL)?|_REGISTRY|^GOPROXY)$")
_LOGIN = re.compile(r"(?<=://)[^\s/]*@")
# `echo` and `jq -r` rewrite these, as in a key inside JSON, and print what lies between them as it is.
_AN_ESCAPE = re.compile(r"\\+[abefnrtv]?")


def job_secrets(
    env: Mapping[str, str], also: Iterable[str] = (), named: Collection[str] = ()
) -> tuple[str, ...]:
    """In every form that `forms_of` knows. The variables that are `named` hold one, whatever they look like."""
    values = {value.strip() for name, value in env.items() if name in named or _is_a_secret(name, value)}
    values |= {value.strip() for value in also}
    others = [value for name, value in env.items() if not _PROSE.search(name)]
    values |= _passwords_in("\n".join([*others, *values]))
    values |= in_addresses(value for name, value in env.items() if _NAMES_AN_INDEX.search(name))
    return forms_of(*sorted(filter(_is_distinctive, values)))


def without_logins(addresses: str) -> str:
    return _LOGIN.sub("", addresses)


def in_addresses(values: Iterable[str]) -> set[str]:
    """Any part of an index's path may be a token. One that could be a name is hidden only after its host."""
    found = set()
    for address in re.findall(r"://([^\s,|]+)", without_logins(" ".join(values))):
        for part in list(re.finditer(r"[^/?&=]+", address))[1:]:
            if _is_distinctive(part[0]):
                found.add(address[: part.end()])
            if _looks_made_up(part[0]):
                found.add(part[0])
    return found


def _is_a_secret(name: str, value: str) -> bool:
    """A name like `STRIPE_KEY` is less sure than `API_KEY`, so its value must look the part too."""
    if _SECRET_NAME.search(name):
        return True
    is_a_path = value.startswith(("/", ".", "~")) or re.search(r"\.(json|pem|key)$", value)
    is_telling = _TELLING_WORD.search(name) and not _HARMLESS_WORD.search(name)
    return bool(is_telling and _looks_made_up(value) and not is_a_path)


def _looks_made_up(value: str) -> bool:
    return bool(len(value) >= 12 and re.search(r"\d", value) and re.search(r"[A-Z]|[a-z\d]{16}", value))


def _passwords_in(text: str) -> set[str]:
    """One that is also the user's name is no secret."""
    in_urls = _IN_A_URL.findall(text)
    found = [token or password for user, password, token in in_urls if token or password != user]
    found += _IN_A_CONNECTION_STRING.findall(text)
    return {*found, *map(unquote, found)}


@lru_cache(maxsize=8)
def forms_of(*values: str) -> tuple[str, ...]:
    """Each value and each of its lines, as it is and as programs print it. The longest come first."""
    lines = {line.strip() for value in values for line in value.splitlines()}
    parts = lines | {part.strip() for line in lines for part in _AN_ESCAPE.split(line)}
    telling = {part for part in parts if _is_distinctive(part) and not part.startswith("-----")}
    forms = {form for text in {*values, *telling} for form in _spellings(text) if len(form) >= SHORTEST}
    return tuple(sorted(forms, key=lambda form: (-len(form), form)))


def _spellings(text: str) -> set[str]:
    data = os.fsencode(text)
    unaligned = [data[offset:] for offset in range(3)]  # as in a Basic header, after a name of any length
    return {
        *(text, printable(text), data.decode(errors="replace")),
        *(" ".join(text.split()), text.replace("\r\n", "\n"), re.sub("\r?\n", "\r\n", text)),
        *(json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]),
        *(repr(text)[1:-1], repr(data)[2:-1], shlex.quote(text).strip("'")),
        *(html.escape(text), html.escape(text, quote=False), quote(data, safe=""), quote_plus(data)),
        *(base64.b64encode(part[: len(part) // 3 * 3]).decode() for part in unaligned),
    }


def _is_distinctive(value: str) -> bool:
    """A password like `postgres` would also match honest text."""
    return len(value) >= (12 if value.isalpha() or value.isdigit() else SHORTEST)


def mask(text: str, secrets: Iterable[str]) -> str:
    """Line numbers stay true."""
    for secret in secrets:
        if secret in text:
            text = text.replace(secret, "***" + "\n" * secret.count("\n"))
    return text


def scrub(text: str, secrets: Sequence[str]) -> str:
    """Printable, with neither the job's secrets nor any known token. A colour code may split a secret."""
    return redact(mask(printable(mask(text, secrets)), secrets))
