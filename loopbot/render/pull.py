"""The pull request's body. Every fact in it comes from the proof."""

import shlex

from msgspec.structs import replace

from loopbot.core.contract import Contract
from loopbot.core.events import Delivery
from loopbot.core.events.item import Item
from loopbot.core.evidence import Proof
from loopbot.render import mutants, template, verdict, views
from loopbot.render import proof as told
from loopbot.render.comments import contract_parts, found_elsewhere, reply
from loopbot.render.proof import sandbox_of
from loopbot.render.text import code, details, fit, inline, literal, mention, money, quoted

MOST_CRITERIA_CHARACTERS = 25_000  # past this, their checks are left to the ledger


def link(item: Item, below: list[Item], forge: str) -> str:
    """To what it is for, and to the pull request that it is stacked on."""
    sign = "!" if forge == "gitlab" else "#"
    stack = f" · stacked on {sign}{below[-1].pull}, so merge that first" if below else ""
    return _purpose(item, sign) + stack


def _purpose(item: Item, sign: str) -> str:
    if item.source:
        return f"holds and mends {sign}{item.source.pull}"
    if not item.home:
        return f"{item.kind} {code(item.id)}"
    if item.home.kind == "pull":
        return f"stacked on {sign}{item.home.number}"
    return f"{'part of' if item.milestones else 'closes'} #{item.home.number}"


def _decisions(contract: Contract | None, delivery: Delivery) -> str:
    planned = contract.decisions_by_number if contract else {}
    amends, lines = delivery.finish.amends, []
    for number in planned | amends:
        was, now = (literal(each.get(number, ""), 1000) for each in (planned, amends))
        if now:
            lines.append(f"- {f'~~{was}~~ ' if was else ''}**The builder decided otherwise:** {now}")
        elif was:
            lines.append(f"- {was}")
    when = ", before the feedback" if any(each.is_feedback for each in delivery.judged) else ""
    return f"#### What the planner decided for you{when}\n\n" + "\n".join(lines) if lines else ""


def _in_the_models_words(delivery: Delivery) -> str:
    summary = delivery.finish.summary.strip()
    if delivery.template:
        return template.filled_in(delivery.template, delivery.finish.template, summary)
    return summary and f"#### The model's summary\n\n{quoted(summary)}"


def _unposted_reply(delivery: Delivery) -> str:
    """One to feedback is a comment. Any other answers the evaluator."""
    return "" if any(each.is_feedback for each in delivery.judged) else reply(delivery.finish.reply)


def _criteria(delivery: Delivery) -> str:
    listed = verdict.criteria_met(delivery.judged, delivery.target)
    if len(listed) > MOST_CRITERIA_CHARACTERS:
        listed = verdict.criteria_met(delivery.judged, delivery.target, with_commands=False)
    scores = ", ".join(f"{inline(name, 80)}: {score:g}" for name, score in delivery.scores.items())
    scored = f"\n\nThe model's scores: {scores}" if scores else ""
    return details("Criteria", listed + scored) if listed else ""


def _contract(contract: Contract | None, delivery: Delivery) -> str:
    if not contract:
        return ""
    rest = replace(contract, criteria=[]) if delivery.judged else contract  # they are told once
    return details("Contract", "\n\n".join(filter(None, [inline(contract.objective), *contract_parts(rest)])))


def _for_a_person(proof: Proof, confirmable: bool) -> str:
    if proof.confirmed_by:
        steps = "".join(f"\n- [x] {inline(step)}" for step in proof.human_checks)
        return f"Confirmed by {mention(proof.confirmed_by)}.{steps}"
    if not confirmable:
        return ""
    steps = "".join(f"- [ ] {inline(step)}\n" for step in proof.human_checks)
    return f"{steps}\nWhen you have checked what is pending, comment `/loop verified`.".lstrip()


def body(item: Item, delivery: Delivery, link: str, confirmable: bool, outlook: str, may_merge: bool) -> str:
    """In the order of a reviewer's questions. `confirmable` says that `/loop verified` would lift a hold."""
    proof = delivery.proof
    assert proof
    facts = [f"**{proof.headline}** at `{delivery.head[:7]}`", link]
    if item.approved_by:
        facts.append(f"rev-{item.rev}, approved by {mention(item.approved_by)}")
    allowed = "".join(f" --allow {shlex.quote(path)}" for path in proof.steering)
    command = "review" if proof.rests_on_a_page_check else "verify"  # `verify` has no browser
    check = code(f"loopbot {command} --base {shlex.quote(delivery.target)}{allowed}")
    when = "" if delivery.judged_digest == proof.digest else " (before the latest commits)"
    criteria = verdict.tally(delivery.judged) + when if delivery.judged else ""
    compared = verdict.compared(delivery.judged, delivery.target, item.contract)
    amended = verdict.superseded(delivery.judged)
    parts = [
        told.how_far(proof, delivery.target, criteria, compared and compared + when),
        views.as_markdown(proof.views, delivery.target),
        _for_a_person(proof, confirmable),
        outlook if may_merge else "",
        verdict.untested(delivery.judged),
        _decisions(item.contract, delivery),
        amended and f"#### What feedback overruled\n\n{amended}",
        verdict.findings(delivery.raised, delivery.target, when),
        mutants.as_markdown(proof),
        found_elsewhere(delivery.finish.hazards),
        _in_the_models_words(delivery),
        _unposted_reply(delivery),
        told.evidence(proof, delivery.target),
        verdict.checks_of_findings(delivery.raised),
        _criteria(delivery),
        _contract(item.contract, delivery),
        "" if may_merge else outlook,
    ]
    footer = f"Attempt {delivery.attempt} · {money(delivery.usd)} · {sandbox_of(proof, code)}"
    return fit(" · ".join(facts), parts, f"{footer} · Check it yourself: {check}")
