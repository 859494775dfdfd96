"""What each role may do is decided by the tools that it is offered."""

import re
from collections.abc import Callable

from loopbot.agent.conversation import Conversation, Role, Stage, Tools
from loopbot.agent.tools import Bash, Delegate, Edit, Hands
from loopbot.core.contract import Contract, Finish, NoChange, Proposals, Question, Verdict

_VAGUE = re.compile(
    r"(?i)\b(works? (well|correctly|properly|as expected)|(is|are) (clean|good|robust|better|improved|correct)"
    r"|as (needed|appropriate)|user-friendly|high quality|best practices?)\b|^\W*(it works|done)\W*$"
)


def plan(stage: Stage, hands: Hands, brief: str, given_criteria: int) -> Contract | Question:
    tools: Tools = {"bash": Bash, "delegate": Delegate, "restate": Contract, "ask_human": Question}
    planner = Conversation(stage, Role("planner", stage.config.models.planner, tools), hands, brief)
    answer: Contract | Question = planner.run()
    if isinstance(answer, Contract) and (objection := _objection(answer, given_criteria)):
        answer = planner.push_back(objection)
    return answer


def _objection(contract: Contract, given_criteria: int) -> str | None:
    if vague := [criterion for criterion in contract.criteria if _VAGUE.search(criterion)]:
        return (
            f"No check could prove these false: {vague}. Restate them with an input and its expected result."
        )
    if contract.kind in ("feat", "fix") and len(contract.criteria) + given_criteria < 3:
        return (
            "Too few criteria. Give at least three: the behaviour, an edge of it, and what must not change."
        )
    return None


def builder(stage: Stage, hands: Hands, brief: str, hand_over: Callable[[str], str]) -> Conversation:
    working: Tools = {"bash": Bash, "str_replace_based_edit_tool": Edit, "delegate": Delegate}
    endings: Tools = {"finish": Finish, "ask_human": Question, "close_item": NoChange}
    return Conversation(
        stage, Role("builder", stage.config.models.builder, {**working, **endings}), hands, brief, hand_over
    )


def evaluate(stage: Stage, hands: Hands, brief: str) -> Verdict:
    role = Role("evaluator", stage.config.models.evaluator, {"bash": Bash, "verdict": Verdict})
    verdict: Verdict = Conversation(stage, role, hands, brief).run()
    return verdict


def sweep(stage: Stage, hands: Hands, brief: str) -> Proposals:
    role = Role(
        "sweeper", stage.config.models.sweep, {"bash": Bash, "delegate": Delegate, "propose": Proposals}
    )
    proposals: Proposals = Conversation(stage, role, hands, brief).run()
    return proposals
