"""The pull request's body and its commit message. Every fact in them comes from the proof."""

import re
import shlex
import textwrap

from loopbot.core.events import Delivery
from loopbot.core.evidence import Proof
from loopbot.core.item import Item
from loopbot.core.markers import unmarked
from loopbot.core.text import one_line
from loopbot.core.tier import Kind
from loopbot.records import proof as told
from loopbot.records.comments import contract_parts, mention
from loopbot.records.text import code, details, fit, inline, money, plain, quoted

_KINDS = "feat|fix|refactor|test|docs|chore|perf|build|ci|style"
_CONVENTIONAL = re.compile(rf"(?i)(?:{_KINDS})(\([^)]{{1,30}}\))?(!)?:\s*")
_FIRST_LINE = re.compile(r"\*\*[^*\n]{1,500}\*\* at `[0-9a-f]{7}` · ")
_LAST_LINE = re.compile(r"(?m)^Attempt \d+ · .{1,200} · Check it yourself: .*")
_MEANINGS = {
    "V0": "guards and quick checks",
    "V1": "the test suite",
    "V2": "a test that fails without the change",
    "V3": "a person's check",
}


def subject(proposed: str, kind: Kind) -> str:
    """A conventional subject whose type is the agreed one, whatever the builder called it."""
    line = one_line(proposed)
    found = _CONVENTIONAL.match(line)
    scope, breaking = found.groups("") if found else ("", "")
    return one_line(plain(f"{kind}{scope}{breaking}: {line[found.end() if found else 0 :]}"), 100)


def commit_message(title: str, summary: str, item: Item, proof: Proof, run: str) -> str:
    wrapper = textwrap.TextWrapper(72, break_long_words=False, break_on_hyphens=False)
    lines = map(wrapper.fill, summary.splitlines())
    trailers = f"Loop-Item: {item.id}\nLoop-Tier: {proof.tier}\nLoop-Run: {run}"
    return "\n\n".join(filter(None, (title, plain("\n".join(lines)).strip(), trailers))) + "\n"


def _link(item: Item, forge: str) -> str:
    if not item.home:
        return f"{item.kind} {code(item.id)}"
    if item.home.kind == "pull":
        return f"stacked on {'!' if forge == 'gitlab' else '#'}{item.home.number}"
    return f"{'part of' if item.milestones else 'closes'} #{item.home.number}"


def _criteria(delivery: Delivery, proof: Proof) -> str:
    if not delivery.judged:
        return ""
    met = sum(ruling.passed for ruling in delivery.judged)
    when = "" if delivery.judged_digest == proof.digest else ", before the latest commits"
    evidence = [(each.criterion, inline(each.evidence, 400) or "no evidence") for each in delivery.judged]
    lines = [f"1. {inline(criterion)} — _{text}_" for criterion, text in evidence]
    scores = ", ".join(f"{inline(name, 80)}: {score:g}" for name, score in list(delivery.scores.items())[:20])
    body = "\n".join(lines) + (f"\n\nScores: {scores}" if scores else "")
    return details(f"Criteria {met}/{len(delivery.judged)} (model-evaluated{when})", body)


def _for_a_person(proof: Proof, confirmable: bool) -> str:
    if proof.confirmed_by:
        steps = "".join(f"\n- [x] {inline(step)}" for step in proof.human_checks)
        return f"Confirmed by {mention(proof.confirmed_by)}.{steps}"
    if not confirmable:
        return ""
    steps = "".join(f"- [ ] {inline(step)}\n" for step in proof.human_checks)
    return f"{steps}\nWhen you have checked what is pending, comment `/loop verified`.".lstrip()


def body(item: Item, delivery: Delivery, proof: Proof, forge: str, confirmable: bool) -> str:
    """`confirmable` says that `/loop verified` would lift a hold."""
    facts = [f"**{proof.headline}** at `{delivery.head[:7]}`", _link(item, forge)]
    if item.approved_by:
        facts.append(f"rev-{item.rev}, approved by {mention(item.approved_by)}")
    parts = [inline(item.contract.objective), *contract_parts(item.contract)] if item.contract else []
    contract = "\n\n".join(filter(None, parts))
    allowed = "".join(f" --allow {shlex.quote(path)}" for path in proof.steering[:5])
    check = code(f"loopbot verify --base {shlex.quote(delivery.target)}{allowed}")
    return fit(
        " · ".join(facts),
        [
            f"The model's summary:\n\n{quoted(delivery.finish.summary)}" if delivery.finish.summary else "",
            told.table(proof, delivery.target),
            f"<sub>{' · '.join(f'{tier}: {what}' for tier, what in _MEANINGS.items() if tier <= proof.required)}</sub>",
            told.findings(proof),
            _for_a_person(proof, confirmable),
            _criteria(delivery, proof),
            details("Contract", contract) if contract else "",
            *told.evidence(proof, delivery.target),
        ],
        f"Attempt {delivery.attempt} · {money(delivery.usd)} · sandbox: {proof.sandbox} · Check it yourself: {check}",
    )


def amid(text: str, new_body: str) -> str:
    """A pull request's text with loopbot's part replaced. People and other bots write above and below that."""
    text = unmarked(text.replace("\r\n", "\n"))
    first = _FIRST_LINE.search(text)
    ends = [line.end() for line in _LAST_LINE.finditer(text, first.start())] if first else []
    if first and not ends:  # where it ended is lost, so only its claim goes
        ends = [first.start() + len(text[first.start() :].partition("\n")[0])]
    above, below = (text[: first.start()], text[ends[-1] :]) if first else ("", text)
    return "\n\n".join(filter(None, (above.lstrip("\n").rstrip(), new_body, below.strip("\n"))))
