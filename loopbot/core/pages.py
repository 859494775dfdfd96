"""A page that is asked for, and what a browser made of it. The sandbox's side loads this too."""

import re
from typing import Annotated, Literal
from urllib.parse import unquote

from msgspec import Meta, Struct

from loopbot.core.text import one_line, shorten

DESKTOP_WIDTH = 1280
MOST_STEPS, MOST_VIEWS = 20, 8
STEPS = (
    "`click SELECTOR`, `fill SELECTOR = TEXT`, `press KEY`, `wait SELECTOR`, `go /PATH`, "
    "`status CODE`, `opens ADDRESS` or `expect JAVASCRIPT`"
)
OWN_FOLDER = "LOOPBOT_BROWSER_FOLDER"  # the variable that names a folder for one command's own files
ENDINGS = "endings"  # a file there, with a line as each call of `browser` begins and ends
BEGUN = "begun"
ONLY_LOOKING = ("wait", "status", "opens", "expect")
_STEP = re.compile(r"(?is)(click|press|wait|go|opens|expect) .+|fill .+ =( .*)?|status [1-5][0-9][0-9]")

Width = Annotated[int, Meta(ge=240, le=1920)]


class View(Struct, frozen=True, omit_defaults=True):
    """Open a page of the app in a browser, take the steps, and see it."""

    path: Annotated[str, Meta(max_length=2000)]
    width: Width = DESKTOP_WIDTH
    steps: Annotated[tuple[Annotated[str, Meta(max_length=2000)], ...], Meta(max_length=MOST_STEPS)] = ()

    def __post_init__(self) -> None:
        for path in (self.path, *(rest for verb, rest in map(parts_of, self.steps) if verb == "go")):
            if not path.startswith("/"):
                raise ValueError(f"`{one_line(path, 80)}` is no path of the app. Start it with a slash")
        for step in self.steps:
            if not _STEP.fullmatch(" ".join(parts_of(step))):
                raise ValueError(f"`{one_line(step, 80)}` is no step. Write {STEPS}")

    @property
    def label(self) -> str:
        return f"{self.path} at {self.width} px"

    @property
    def in_words(self) -> str:
        return "; ".join([self.label, *self.steps])


def parts_of(step: str) -> tuple[str, str]:
    verb, _, rest = step.strip().partition(" ")
    return verb.lower(), rest.strip()


def is_one_page(asked: str, shown: str) -> bool:
    (path, fragment), (found_path, found_fragment) = _place(asked), _place(shown)
    return path == found_path and fragment in ("", found_fragment)


def _place(address: str) -> tuple[str, str]:
    path, _, fragment = unquote(address).partition("#")
    return path.partition("?")[0].rstrip("/"), fragment


# "unmet": a step failed. "diverted": the app answered 4xx, or led where the browser does not follow.
# "broken": it answered 5xx, or not at all.
Ending = Literal["shown", "unmet", "diverted", "broken", "no app", "no browser"]
NOT_OPENED = ("no app", "no browser")


class Sight(Struct, frozen=True):
    """The window or a panel, at one place that it is scrolled to."""

    picture: bytes
    text: str


class Look(Struct, frozen=True):
    ending: Ending
    fault: str = ""  # why it ended so; it follows the page's name
    status: int = 0  # of the last page that was loaded
    address: str = ""  # its path
    is_led_away: bool = False  # as to a login, so that the page that was asked for is not seen
    picture: bytes = b""  # a PNG
    sights: list[Sight] = []
    is_cut: bool = False  # the page goes on beyond its pictures
    overflow: int = 0  # how much wider than the window it is
    outline: str = ""  # its text and roles
    text: str = ""  # that a person can read, in any of its frames
    errors: list[str] = []
    hosts: list[str] = []  # outside the app, that it could not load from
    hosts_for_scripts: list[str] = []  # those among them whose lack can make a script fail

    def as_text(self, most_of_the_outline: int) -> str:
        lines = [
            f"It failed: {self.fault}" if self.fault else "",
            f"At {self.address}, with status {self.status}." if self.status else "",
            f"The page is {self.overflow} px wider than the window." if self.overflow else "",
            *(f"Console error: {error}" for error in self.errors),
            f"Not loaded, as they are outside the app: {', '.join(self.hosts)}" if self.hosts else "",
            shorten(self.outline, most_of_the_outline),
        ]
        return "\n".join(filter(None, lines))
