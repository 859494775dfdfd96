"""A receipt, for the end of a log, a step summary and a workflow's outputs."""

from loopbot.core.events import Receipt
from loopbot.core.text import one_line
from loopbot.render.proof import sandbox_of
from loopbot.render.text import code, inline, money


def as_text(receipt: Receipt) -> str:
    if not receipt.sandbox:
        return receipt.detail if receipt.step != "idle" else f"idle: {receipt.detail}"
    facts = [receipt.item, receipt.pull_request, money(receipt.usd)]
    facts += [f"{receipt.seconds:g} s", sandbox_of(receipt)]
    return f"{receipt.outcome}: {receipt.detail}\n{' · '.join(filter(None, facts))}"


def as_markdown(receipt: Receipt) -> str:
    facts = (receipt.item and code(receipt.item), receipt.pull_request, money(receipt.usd))
    caught = "".join(f"\n- Caught: {inline(claim)}" for claim in receipt.caught)
    return f"**loopbot: {receipt.outcome}** · {' · '.join(filter(None, facts))}\n\n{inline(receipt.detail, 1000)}\n{caught}"


def as_outputs(receipt: Receipt) -> dict[str, str]:
    cost = "" if receipt.usd is None else f"{receipt.usd:.4f}"
    values = {"outcome": receipt.outcome, "item": receipt.item, "tier": receipt.tier}
    values |= {"pull-request": receipt.pull_request, "cost": cost}
    return {name: one_line(value or "", 1000) for name, value in values.items()}
