"""What the roles hand back. These double as the schemas of their tools."""

import hashlib
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from loopbot.core.pages import MOST_VIEWS, View
from loopbot.core.tier import Kind

SomeLines = Annotated[list[str], Meta(min_length=1)]


class Measure(Struct, frozen=True):
    command: str
    faster: Annotated[float, Meta(gt=1, le=1e6)]  # how many times as quick it must become


class Contract(Struct, frozen=True, omit_defaults=True):
    """Agree what done means. Ends your run."""

    objective: str
    kind: Kind
    scope: SomeLines
    criteria: SomeLines
    oracle: str = ""
    surface: str = ""
    tests: list[str] = []
    changes_tests: list[str] = []
    constraints: list[str] = []
    human_checks: list[str] = []
    rubric: list[str] = []
    milestones: list[str] = []
    context: str = ""  # what the planner learnt, for the builder
    decisions: list[str] = []
    measures: Annotated[list[Measure], Meta(max_length=5)] = []
    covers: list[str] = []
    views: Annotated[list[View], Meta(max_length=MOST_VIEWS)] = []

    @property
    def digest(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()[:12]

    @property
    def measures_in_words(self) -> list[str]:
        return [f"{each.faster:g} times as quick: {each.command}" for each in self.measures]

    @property
    def views_in_words(self) -> list[str]:
        return [each.in_words for each in self.views]

    @property
    def decisions_by_number(self) -> dict[str, str]:
        """As `Finish.amends` names them."""
        return {str(number): text for number, text in enumerate(self.decisions, 1)}


class Finish(Struct, frozen=True, omit_defaults=True):
    """Hand the change to the harness for proof. Ends your run."""

    subject: str
    summary: str
    lessons: list[str] = []
    stale_lessons: list[str] = []
    proposals: list[str] = []
    hazards: list[str] = []  # proposals that cannot wait: data loss or a security hole
    reply: str = ""
    replies: dict[str, str] = {}  # by the number of a criterion that is an inline note
    template: dict[str, str] = {}  # by a heading of the pull request's template
    amends: dict[
        str, str
    ] = {}  # by the number of a decision of the planner's: what was done instead, and why

    @property
    def all_replies(self) -> str:
        numbered = (f"On criterion {number}: {text}" for number, text in self.replies.items())
        return "\n\n".join([self.reply, *numbered]).strip()


class Question(Struct, frozen=True):
    """Put a decision to a maintainer, with its options. Ends your run."""

    question: str
    options: list[str] = []
    covered_by: int = 0


class NoChange(Struct, frozen=True):
    """Report that no change is needed, with the evidence. Ends your run."""

    reason: str


class Stand(Struct, frozen=True):
    """Decline what the harness has sent back, and leave your last `finish` as it was. Ends your run."""


class Proposals(Struct, frozen=True):
    """Propose tasks, one line each, or none. Ends your run."""

    proposals: list[str]
