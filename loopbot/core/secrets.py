"""The job's own secrets: which they are, and keeping them out of what is stored or shown."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from loopbot.core.tokens import redact

_SECRET_NAME = re.compile(r"(^|_)(TOKEN|SECRET|PASSWORD|API_KEY|ACCESS_KEY|PRIVATE_KEY)(_BEDROCK)?$")


def job_secrets(env: Mapping[str, str], also: Iterable[str] = ()) -> tuple[str, ...]:
    values = {value.strip() for name, value in env.items() if _SECRET_NAME.search(name)} | set(also)
    return tuple(sorted((value for value in values if _is_distinctive(value)), key=len, reverse=True))


def _is_distinctive(value: str) -> bool:
    """A password like `postgres` would also match honest text."""
    return len(value) >= (12 if value.isalpha() or value.isdigit() else 8)


def mask(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "***")
    return text


def scrub(value: Any, secrets: Sequence[str]) -> Any:
    """Text, or all the text in JSON-like data, with neither the job's secrets nor any known token."""
    if isinstance(value, str):
        return redact(mask(value, secrets)).encode(errors="replace").decode()
    if isinstance(value, dict):
        return {scrub(key, secrets): scrub(each, secrets) for key, each in value.items()}
    return [scrub(each, secrets) for each in value] if isinstance(value, list | tuple) else value
