"""What each role may do is decided by the tools that it is offered."""

import re

from msgspec import Struct

from loopbot.agent.conversation import Conversation, HandOver, ModelSession, Offered, Role
from loopbot.agent.tools import Bash, Delegate, Edit, OnBoth, Read, Tools, TryGuards
from loopbot.core.contract import Contract, Finish, NoChange, Proposals, Question
from loopbot.core.verdict import Verdict

_LOOKING: Offered = {"bash": Bash, "read": Read}
_VAGUE = re.compile(
    r"(?i)\b(works? (well|correctly|properly|as expected)|(is|are) (clean|good|robust|better|improved|correct)"
    r"|as (needed|appropriate)|user-friendly|high quality|best practices?)\b|^\W*(it works|done)\W*$"
)


class Configure(Struct, frozen=True):
    """Hand in the whole settings file. The harness replays it from nothing, and tells you what it saw."""

    settings: str
    notes: list[str] = []


def configurer(session: ModelSession, tools: Tools, brief: str) -> Conversation:
    offered: Offered = {"bash": Bash, "configure": Configure}
    role = Role("configurer", session.config.models.planner, offered, shell="open_shell")
    return Conversation(session, role, tools, brief)


def plan(session: ModelSession, tools: Tools, brief: str, given_criteria: int) -> Contract | Question:
    offered: Offered = {**_LOOKING, "delegate": Delegate, "restate": Contract, "ask_human": Question}
    planner = Conversation(session, Role("planner", session.config.models.planner, offered), tools, brief)
    answer: Contract | Question = planner.run()
    if isinstance(answer, Contract) and (objection := _objection(answer, given_criteria)):
        answer = planner.push_back(objection)
    return answer


def _objection(contract: Contract, given_criteria: int) -> str | None:
    if vague := [criterion for criterion in contract.criteria if _VAGUE.search(criterion)]:
        advice = "Restate them with an input and its expected result."
        return f"No check could prove these false: {vague}. {advice}"
    if contract.kind in ("feat", "fix") and len(contract.criteria) + given_criteria < 3:
        advice = "Give at least three: the behaviour, an edge of it, and what must not change."
        return f"Too few criteria. {advice}"
    return None


def builder(session: ModelSession, tools: Tools, brief: str, hand_over: HandOver) -> Conversation:
    working: Offered = {**_LOOKING, "str_replace_based_edit_tool": Edit, "delegate": Delegate}
    answers: Offered = {"finish": Finish, "ask_human": Question, "close_item": NoChange}
    role = Role("builder", session.config.models.builder, {**working, "try_guards": TryGuards, **answers})
    return Conversation(session, role, tools, brief, hand_over)


def evaluator(session: ModelSession, tools: Tools, brief: str) -> Conversation:
    offered: Offered = {**_LOOKING, "on_both": OnBoth, "verdict": Verdict}
    return Conversation(session, Role("evaluator", session.config.models.evaluator, offered), tools, brief)


def sweep(session: ModelSession, tools: Tools, brief: str) -> Proposals:
    offered: Offered = {**_LOOKING, "delegate": Delegate, "propose": Proposals}
    role = Role("sweeper", session.config.models.sweep, offered)
    proposals: Proposals = Conversation(session, role, tools, brief).run()
    return proposals
