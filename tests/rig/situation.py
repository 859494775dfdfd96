"""What `decide` is given, in few words. Its tables know loopbot's modules and types only through this one."""

from loopbot.core import events
from loopbot.core.contract import Contract, Finish
from loopbot.core.events.state import State
from loopbot.core.evidence import Finding, Proof
from loopbot.core.settings.config import Config, Gates, Limits
from loopbot.core.task import Task
from loopbot.core.threads import Check, Pull
from loopbot.loop.decide import decide, must_check_base
from loopbot.loop.facts import Facts, PullFacts

DAY = 86_400
NOW = 20_000.5 * DAY


class Situation:
    """Each part is an event, a `task` or a pull request as it was `found`. Other keywords are limits."""

    def __init__(
        self,
        *parts,
        fingerprint="current",
        has_backlog=True,
        base_checked=False,
        approval="issues",
        sweep=False,
        **limits,
    ):
        self.config = Config(Gates(v1=("true",)), approval=approval, sweep=sweep, limits=Limits(**limits))
        self.state = State()
        for part in parts:
            if isinstance(part, events.Event):
                self.state.apply(part)
        self.facts = Facts(
            now=NOW,
            fingerprint=fingerprint,
            has_backlog=has_backlog,
            base_checked=base_checked,
            tasks={part.id: part for part in parts if isinstance(part, Task)},
            pulls={part.pull.branch: part for part in parts if isinstance(part, PullFacts)},
        )

    def decide(self, only=None):
        return decide(self.state, self.facts, self.config, only)

    def must_check_base(self):
        return must_check_base(self.decide(), self.state, self.facts)

    def reserve(self, spent_today):
        return self.config.limits.reserve(spent_today)


def task(item, **fields):
    return Task(id=item, title=item, **fields)


def found(item, head="head", target="base", conflicts=(), failing=False):
    """By default, just as `in_review` published it."""
    pull = Pull(number=1, url="", state="open", title="", body="", branch=item, base="main", head=head)
    checks = [Check(name="ci", state="failed")] if failing else []
    return PullFacts(pull=pull, head=head, target=target, conflicts=list(conflicts), checks=checks)


def queued(item, kind="task", text=""):
    return events.Queued(item=item, kind=kind, title=item, text=text)


def planned(item, kind="issue"):
    contract = Contract(objective=item, kind="feat", scope=["src/**"], criteria=["It is there"])
    return [queued(item, kind), events.Planned(item=item, rev=1, contract=contract, notes_read=0)]


def in_review(item, kind="task", proof="passed"):
    """`proof` is passed, failed, held (for a person) or none."""
    commits = {"base": "base", "head": "head"}
    proofs = {
        "passed": Proof(required="V2", tier="V2", digest="diff", **commits),
        "failed": Proof(required="V2", findings=[Finding("gate", "", "")], digest="diff", **commits),
        "held": Proof(
            required="V3",
            tier="V2",
            findings=[Finding("human-check", "", "", "holds")],
            digest="diff",
            **commits,
        ),
        "none": None,
    }
    delivery = events.Delivery(
        branch=item, target="main", day="", finish=Finish("", ""), proof=proofs[proof], **commits
    )
    approved = events.Approved(item=item, rev=1, digest="", by="")
    return [*planned(item, kind), approved, events.Published(item=item, delivery=delivery)]


def noted(item):
    return events.Noted(item=item, note=events.Note("operator", "Change it."))


def claimed(item, reserved=0, opens_pull=False):
    return events.Claimed(
        at=NOW,
        item=item,
        run=f"run-{item}",
        step="plan",
        expires=NOW + 60,
        reserved=reserved,
        opens_pull=opens_pull,
    )


def spent(usd, at=NOW):
    return events.Receipt(at=at, run="earlier", step="plan", decision="", usd=usd, usd_metered=usd)


def checked(health, **more):
    return events.Checked(fingerprint="current", health=health, **more)
