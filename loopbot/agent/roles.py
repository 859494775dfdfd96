"""What each role may do is decided by the tools that it is offered."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from loopbot.agent.conversation import Conversation, HandOver, ModelSession, Offered, Role
from loopbot.agent.tools import Bash, Delegate, Edit, OnBase, OnBoth, Read, Tools, TryGuards
from loopbot.core.contract import Contract, Finish, NoChange, Proposals, Question, Stand
from loopbot.core.verdict import Verdict

_LOOKING: Offered = {"bash": Bash, "read": Read}
Vetting = Callable[[Contract], str]  # gives an objection, or nothing


class Configure(Struct, frozen=True):
    """Hand in the whole settings file. The harness replays it from nothing, and tells you what it saw."""

    settings: str
    notes: list[str] = []


def configurer(session: ModelSession, tools: Tools, brief: str) -> Conversation:
    offered: Offered = {"bash": Bash, "configure": Configure}
    role = Role("configurer", session.config.models.planner, offered, shell="open_shell")
    return Conversation(session, role, tools, brief)


def plan(session: ModelSession, tools: Tools, brief: str, vet: Vetting) -> Contract | Question:
    offered: Offered = {**_LOOKING, "delegate": Delegate, "restate": Contract, "ask_human": Question}
    planner = Conversation(session, Role("planner", session.config.models.planner, offered), tools, brief)
    answer: Contract | Question = _vetted(planner, tools, vet)
    return answer


def read(session: ModelSession, tools: Tools, brief: str, vet: Vetting) -> Contract:
    """The contract that somebody else's change claims to meet."""
    role = Role("reader", session.config.models.planner, {"bash": Bash, "restate": Contract})
    contract: Contract = _vetted(Conversation(session, role, tools, brief), tools, vet)
    return contract


def _vetted(conversation: Conversation, tools: Tools, vet: Vetting) -> Any:
    answer = conversation.run()
    tools.close_shell()
    objection = vet(answer) if isinstance(answer, Contract) else ""
    return conversation.push_back(objection) if objection else answer


def builder(session: ModelSession, tools: Tools, brief: str, hand_over: HandOver) -> Conversation:
    working: Offered = {**_LOOKING, "str_replace_based_edit_tool": Edit, "delegate": Delegate}
    answers: Offered = {"finish": Finish, "ask_human": Question, "close_item": NoChange, "decline": Stand}
    role = Role("builder", session.config.models.builder, {**working, "try_guards": TryGuards, **answers})
    return Conversation(session, role, tools, brief, hand_over)


def evaluator(session: ModelSession, tools: Tools, brief: str) -> Conversation:
    offered: Offered = {**_LOOKING, "on_base": OnBase, "on_both": OnBoth, "verdict": Verdict}
    return Conversation(session, Role("evaluator", session.config.models.evaluator, offered), tools, brief)


def sweep(session: ModelSession, tools: Tools, brief: str) -> Proposals:
    offered: Offered = {**_LOOKING, "delegate": Delegate, "propose": Proposals}
    role = Role("sweeper", session.config.models.sweep, offered)
    proposals: Proposals = Conversation(session, role, tools, brief).run()
    return proposals
