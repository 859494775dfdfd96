"""The lines that a forge adds to `loopbot doctor`."""

from functools import partial
from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """A line, less its name."""

    state: Literal["ok", "warning", "failed"]
    detail: str
    remedy: str = ""


ok = partial(Finding, "ok")
warning = partial(Finding, "warning")
failed = partial(Finding, "failed")
