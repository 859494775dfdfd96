"""What `env` asks of a built-in service."""

import re
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import SplitResult, urlsplit

from loopbot.core.errors import Unavailable
from loopbot.core.settings.config import CONFIG_PATH


def port_in(urls: list[SplitResult], numbers: list[str], usual: int) -> int:
    given = [*(url.port for url in urls), *(int(number) for number in numbers if number.isdecimal())]
    return next((port for port in given if port and port < 65536), usual)


def values_in(env: Mapping[str, str], *names: str) -> list[str]:
    return [env[name] for name in names if env.get(name)]


def urls_in(env: Mapping[str, str], schemes: str) -> list[SplitResult]:
    """Those that lead to this machine."""
    urls = []
    for value in env.values():
        with suppress(ValueError):
            url = urlsplit(re.sub(r"^(?:jdbc:)?(\w+?)(?:\+\w+)?://", r"\1://", value))
            if re.match(schemes, url.scheme) and url.hostname in (None, "localhost", "127.0.0.1", "::1"):
                urls += [url] if url.port != 0 else []  # reading the port refuses one that is no number
    return urls


def missing(service: str, program: str, package: str) -> Unavailable:
    reason = f"`services.{service}` in {CONFIG_PATH} needs {program}, which this machine lacks."
    return Unavailable(reason, remedy=f"Add {package} to `tools`.")
