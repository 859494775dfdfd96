"""What a heading says about the items under it."""

import re
from enum import Enum, auto

from msgspec import Struct
from msgspec.structs import replace

from loopbot.backlog.doubt import about_a_heading
from loopbot.backlog.text import bare, tags_in, unstyled


class Kind(Enum):
    OTHER = auto()  # only checkboxes are tasks
    QUEUE = auto()
    HELD = auto()
    DONE = auto()
    NOTES = auto()


_QUEUES = (
    "in progress, doing, current, active, critical, urgent, p0",
    "now, ready, high, p1",
    "next, up next, next up, soon, medium, to do, todo, p2",
    "later, low, p3",
    "backlog, tasks, open, p4",
)
_RANKS = {name: rank for rank, names in enumerate(_QUEUES) for name in names.split(", ")}
_UNRANKED = len(_QUEUES) - 1
_NAMES = {
    Kind.QUEUE: ", ".join(_QUEUES),
    Kind.HELD: "proposed, proposals, decisions, blocked, optional, future, future enhancements, "
    "nice to have, on hold, waiting, icebox, someday, ideas, deferred",
    Kind.DONE: "done, completed, finished, shipped, archive, archived",
    Kind.NOTES: "notes, changelog, superseded, cancelled, out of scope, won t do",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split(", ")}
_LOOPBOT_SECTIONS = ("now", "next", "later", "proposed", "decisions")
_TITLES = ("backlog", "tasks", "todo", "to do")
_QUEUE_WORDS = re.compile(r"^(now|next|later|todo)\b|\b(priorities|todo)$")
_STATUS_HOLDS = re.compile(r"\s[—–-]\s+(blocked|skipped)\b", re.I)


class Section(Struct, frozen=True):
    name: str = ""
    kind: Kind = Kind.OTHER
    ranks: tuple[int, ...] = ()  # of each queue that it lies in, outermost first
    held: str = ""
    sounds_like: str = ""  # an unknown heading around it that suggests a queue: "Next steps"

    @property
    def rank(self) -> tuple[int, int]:
        outer, inner, *_ = (*self.ranks, _UNRANKED, _UNRANKED)
        # Beside a "High priority" subheading, what stands under none counts as medium.
        return outer, inner if len(self.ranks) > 1 else _RANKS["medium"]

    def enter(self, heading: str) -> "Section":
        """The section that a heading opens inside this one. Nothing inside a held one is free."""
        name, key = unstyled(bare(heading)), heading_key(heading)
        name = key.upper() if key in _LOOPBOT_SECTIONS else name
        kind = _KINDS.get(key, Kind.OTHER)
        if self.kind not in (Kind.OTHER, Kind.QUEUE):
            return self
        if kind is Kind.QUEUE:
            # NOW is NOW wherever it stands, and a mere "Backlog" does not outrank its subheadings.
            outer = () if key in _LOOPBOT_SECTIONS or self.ranks == (_UNRANKED,) else self.ranks
            inner = Section(self.name if outer else name, kind, (*outer, _RANKS[key]), self.held)
        elif kind is Kind.OTHER:
            sounds_like = name if _QUEUE_WORDS.search(key) else self.sounds_like
            inner = replace(self, name=self.name or name, sounds_like=sounds_like)
        else:
            return Section(name, kind, self.ranks, f"under {name}")
        # "Blocked on the vendor" is no known name, but picking from it would be the worse mistake.
        if _KINDS.get(key.partition(" ")[0]) in (Kind.HELD, Kind.NOTES) or _is_marked(heading):
            return replace(inner, held=f"under {unstyled(' '.join(heading.split()))}")
        return inner.under(heading)

    def under(self, lead: str) -> "Section":
        """For what follows a heading, or a line that does a heading's work."""
        doubt = "" if self.held or self.kind not in (Kind.OTHER, Kind.QUEUE) else about_a_heading(lead)
        return replace(self, held=doubt) if doubt else self


def heading_key(heading: str) -> str:
    """A heading's name alone: "now" for "🔥 Now (this week)", "2. NOW: sprint 4" or "Now tasks"."""
    text = re.sub(r":[a-z_]+:", "", bare(heading).casefold())
    name = re.split(r"[(:/—–]| - ", re.sub(r"^[\W\d_]+", "", text), maxsplit=1)[0]
    words = " ".join(re.findall(r"[a-z][a-z0-9]*|(?<=priority )\d", name))
    return re.sub(r"^priority (?=\d)", "p", re.sub(r" (priority|tasks|items|work)$", "", words))


def is_section_name(heading: str) -> bool:
    return heading_key(heading) in _KINDS


def is_loopbot_section(heading: str) -> bool:
    return heading_key(heading) in _LOOPBOT_SECTIONS


def could_be_title(heading: str) -> bool:
    return not is_section_name(heading) or heading_key(heading) in _TITLES


def _is_marked(heading: str) -> bool:
    return bool(tags_in(heading) or _STATUS_HOLDS.search(heading))
