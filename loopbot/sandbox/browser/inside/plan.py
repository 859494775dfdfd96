"""What the sandbox's side is told, and how it answers."""

from msgspec import Struct

from loopbot.core.pages import View

ANSWER = b"\nloopbot-answer:"  # goes before one line of JSON, apart from whatever else is printed
LOOK_SECONDS = 30


class Plan(Struct, frozen=True):
    program: str
    run: str
    seed: str
    url: str
    start_seconds: float
    moment: float  # at which every page's clock starts


class Order(Struct, frozen=True):
    view: View
    most_height: int  # of the picture; 0 for none
    scrolls: bool = False  # and pictures what that shows


class Pair(Struct, frozen=True):
    """Two pictures to be set side by side. One may be missing."""

    before: bytes
    after: bytes
    window: int  # its width
