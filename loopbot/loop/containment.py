"""Keeping a failure with the item or the thread that it came from."""

from collections.abc import Callable
from typing import TypeVar

from msgspec import Struct

from loopbot.core.errors import affects_all, describe
from loopbot.core.text import one_line
from loopbot.loop.services import Services

T = TypeVar("T")


class Trouble(Struct, frozen=True):
    why: str


def contained(services: Services, work: Callable[..., T], *arguments: object) -> T | Trouble:
    """What `work` returns, or why it failed. Only a fault that every item shares is raised."""
    try:
        return work(*arguments)
    except Exception as error:
        if affects_all(error):
            raise
        return Trouble(one_line(services.as_prose(describe(error)), 600))
