"""Facts in, one step out. Pure, so a dry run shows the real decision."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from loopbot.core.events import ItemKind, Step
from loopbot.core.events.entry import ROLLING, SETUP
from loopbot.core.events.item import Item
from loopbot.core.events.lifecycle import MOST_OUTAGES
from loopbot.core.events.state import OwnMerge, State
from loopbot.core.merging import LONGEST_CHECK_SECONDS, is_on_its_way
from loopbot.core.settings.config import Config
from loopbot.core.text import count
from loopbot.loop.facts import Facts, PullFacts
from loopbot.proof.rules import awaits_a_person

SUSPECT_SECONDS, MOST_SUSPECTS = 86_400, 3


class Decision(Struct, frozen=True):
    step: Step
    why: str
    item: str | None = None
    new: ItemKind | None = None  # the item is yet to be queued
    calls_model: bool = True
    runs_gates: bool = True  # so the base branch's health must be known first
    opens_pull: bool = False


class _Load(Struct, frozen=True):
    """What is under way, to hold against the limits."""

    jobs: int
    pulls: int
    spent: float
    closing: set[str | None]  # items whose last pull request or issue is yet to be closed
    repairs: set[str]
    is_all_red: bool


def decide(state: State, facts: Facts, config: Config, only: str | None = None) -> Decision:
    """The first step that is wanted and that nothing holds back."""
    held, load = None, _load(state, facts, config)
    failing = {item.id for item in state.open_items if len(item.outages) >= MOST_OUTAGES}
    for wanted in sorted(_wanted(state, facts, config), key=lambda each: each.item in failing):
        if only in (None, wanted.item) and wanted.item not in facts.troubles:
            if not (reason := _held_back(wanted, load, facts, config)):
                return wanted
            held = held or f"{wanted.item} waits: {reason}"
    why = held or _why_idle(state, facts, config, only)
    return Decision("idle", why, calls_model=False, runs_gates=False)


def decide_to_mend(state: State, facts: Facts, config: Config) -> Decision | None:
    """For a broken set-up. A model gets one try, and another only on a person's word."""
    item = state.items.get(SETUP)
    if not item or item.closed or item.claim or item.waiting or item.delivery or item.rests_until > facts.now:
        return None
    wanted = Decision("mend", "the set-up is broken", SETUP, runs_gates=False)
    is_held = _held_back(wanted, _load(state, facts, config), facts, config) or not facts.can_branch
    return None if is_held else wanted


def fits_the_day(config: Config, spent_today: float) -> bool:
    """Whether the day's limit has room for one more run's reserve."""
    per_day = config.limits.usd_per_day
    return not per_day or spent_today + (config.limits.reserve(spent_today) or 0) <= per_day + 1e-9


def _base_health(state: State, facts: Facts) -> str | None:
    """None if it must be checked. A bad result stands only while a repair is open, so a mended set-up shows."""
    checked = state.checked
    if not checked or checked.fingerprint != facts.fingerprint:
        return None
    repairing = checked.health == "red" and any(
        item.kind in ("repair", "revert") for item in state.open_items
    )
    stands = checked.health == "green" or checked.others_go_on or repairing or facts.base_checked
    return checked.health if stands else None


def must_check_base(decision: Decision, state: State, facts: Facts) -> bool:
    is_broken = any(item.kind == "setup" for item in state.open_items)
    has_a_stake = decision.runs_gates or is_broken or bool(suspects(state, facts.now))
    return has_a_stake and _base_health(state, facts) is None


def suspects(state: State, now: float) -> list[OwnMerge]:
    """loopbot's own merges that a red base is laid to, the latest first."""
    return [each for each in reversed(state.merges) if now < each.at + SUSPECT_SECONDS][:MOST_SUSPECTS]


def needs_go_ahead(item: Item, config: Config) -> bool:
    if config.approval == "strangers":
        return item.kind == "issue" and not item.trusted
    return item.kind == "issue" or (config.approval == "always" and item.kind != "request")


def _wanted(state: State, facts: Facts, config: Config) -> Iterator[Decision]:
    """Every step that could be taken, the most pressing first."""
    free = [item for item in state.open_items if _is_free(item, facts.now)]
    ready = [item for item in free if not item.waiting and _task_allows(item, facts)]
    queued = [item for item in ready if item.state == "queued" and not item.delivery]
    queued = [item for item in queued if not item.parent or _is_steady(state.below(item), facts)]
    for item in free:
        yield from _refresh(item, facts, config)
    yield from _catch_up(ready, state, facts, config)
    yield from (Decision("repair", _why_red(config), item.id) for item in queued if item.kind == "repair")
    for item in ready:
        yield from _revise(item, facts, config)
    for item in ready:
        yield from _follow(item, state, facts, config)
    yield from _builds_and_plans(queued, config)
    yield from _new_tasks(state, facts, config)
    yield from _new_sweep(state, facts, config)


def _builds_and_plans(queued: list[Item], config: Config) -> Iterator[Decision]:
    unbuilt = [item for item in queued if item.kind != "repair"]
    for item in unbuilt:
        if item.approved:
            yield Decision("build", f"rev-{item.rev} is approved", item.id, opens_pull=True)
    for item in unbuilt:
        if item.review:
            yield Decision("review", "a review was asked for", item.id, runs_gates=False)
        elif item.kind == "request" and not item.text:
            yield Decision("verify", "its tier was asked for", item.id, calls_model=False, runs_gates=False)
        elif item.kind == "sweep":
            yield Decision("sweep", "an earlier sweep did not finish", item.id)
        elif not item.approved:
            why = "there is feedback" if item.unread else "it is queued"
            yield Decision("plan", why, item.id, opens_pull=not needs_go_ahead(item, config))


def _unstarted_tasks(state: State, facts: Facts) -> list[str]:
    return [task.id for task in facts.tasks.values() if task.actionable and state.is_unstarted(task.id)]


def _new_tasks(state: State, facts: Facts, config: Config) -> Iterator[Decision]:
    builds = config.approval != "always"
    if builds or sum(item.kind == "task" for item in state.open_items) < config.limits.open_prs:
        for task in _unstarted_tasks(state, facts):
            yield Decision("plan", "it is the top task in the backlog", task, "task", opens_pull=builds)


def _new_sweep(state: State, facts: Facts, config: Config) -> Iterator[Decision]:
    is_due = config.sweep and state.swept != facts.fingerprint
    has_tasks_to_read = facts.has_backlog and not facts.is_backlog_broken
    if is_due and has_tasks_to_read and not state.open_items and not _unstarted_tasks(state, facts):
        yield Decision("sweep", "no task is actionable", f"sweep-{facts.fingerprint[:7]}", "sweep")


def _why_red(config: Config) -> str:
    return f"{config.base or 'the default branch'} is red"


def _is_free(item: Item, now: float) -> bool:
    has_steps = item.kind != "setup" and not item.needs_no_model
    return has_steps and not item.claim and not item.suspension and item.rests_until <= now


def _task_allows(item: Item, facts: Facts) -> bool:
    task = facts.tasks.get(item.id)
    is_free = task.actionable if task else not (item.parent and item.kind == "task")
    return is_free or item.following_up or item.delivery is not None


def _is_steady(stack: list[Item], facts: Facts) -> bool:
    """It can be built on, and was seen so."""
    found = facts.pulls.get(stack[-1].id) if stack else None
    return bool(found and found.target and not found.failing) and stack[-1].can_be_built_on


def _follow(item: Item, state: State, facts: Facts, config: Config) -> Iterator[Decision]:
    """Not while the parent is about to be merged, after which it is proved again in any case."""
    found, parents = facts.pulls.get(item.id), facts.unmerged.get(item.parent)
    if not (found and item.delivery and found.target not in ("", item.delivery.base)):
        return
    is_about_to_merge = parents is not None and is_on_its_way(parents)
    if _is_steady(state.below(item), facts) and not is_about_to_merge and _has_no_conflict(found, config):
        yield Decision("refresh", "the milestone before it has changed", item.id, calls_model=False)


def _refresh(item: Item, facts: Facts, config: Config) -> Iterator[Decision]:
    found, delivery = facts.pulls.get(item.id), item.delivery
    is_stopped = item.waiting and (item.waiting.on == "retry" or item.is_altered or item.outages)
    is_halted = is_stopped or item.pauses >= config.limits.attempts
    if not found or not found.target or not delivery or is_halted:
        return
    proof = delivery.proof
    if not _has_no_conflict(found, config):
        if not item.waiting:
            yield Decision("refresh", "its code conflicts with the base", item.id)
    elif proof is None or found.head != delivery.head:
        yield Decision("refresh", "its branch has new commits", item.id, calls_model=False)
    elif found.pull.base != delivery.target:
        yield Decision("refresh", "it goes into another branch now", item.id, calls_model=False)
    elif (found.conflicts or found.ticks_a_moved_file) and found.target != delivery.base:
        yield Decision("refresh", "its bookkeeping conflicts with the base", item.id, calls_model=False)
    elif awaits_a_person(proof) and item.confirmed and item.confirmed.digest == proof.digest:
        yield Decision("refresh", "a person confirmed it", item.id, calls_model=False)


def _catch_up(ready: list[Item], state: State, facts: Facts, config: Config) -> Iterator[Decision]:
    """One at a time, since each merge puts all the others behind again."""
    about = {name: {each.about for each in why} for name, why in facts.unmerged.items() if name != ROLLING}
    is_anothers_turn = any(
        kinds <= {"checks", "moment"} and facts.now < state.items[name].pushed_at + LONGEST_CHECK_SECONDS
        for name, kinds in about.items()
    )
    for item in [] if is_anothers_turn else ready:
        is_only_behind = about.get(item.id, set()) - {"checks"} == {"behind"}
        if (
            is_only_behind
            and is_on_its_way(facts.unmerged[item.id])
            and _has_no_conflict(facts.pulls.get(item.id), config)
        ):
            yield Decision(
                "refresh", "it is to be merged, and the base has moved", item.id, calls_model=False
            )


def _has_no_conflict(found: PullFacts | None, config: Config) -> bool:
    return found is not None and all(map(config.is_bookkeeping, found.conflicts))


def _on_their_way(state: State, facts: Facts, config: Config) -> int:
    """Pull requests that nobody has to review, as far as today's merges go."""
    coming = sum(is_on_its_way(why) for name, why in facts.unmerged.items() if name != ROLLING)
    return min(coming, max(config.merge.per_day - state.merged_on(facts.now), 0)) if config.merge else 0


def is_red(item: Item, found: PullFacts) -> bool:
    """Its checks or its proof fail on a head that the builder has not yet answered for."""
    delivery = item.delivery
    if not delivery or not delivery.proof or found.head != delivery.head or found.head == item.revised_head:
        return False
    return bool(found.failing) or not delivery.proof.passed


def _revise(item: Item, facts: Facts, config: Config) -> Iterator[Decision]:
    found, delivery = facts.pulls.get(item.id), item.delivery
    if not found or not found.target or not delivery or not delivery.proof:
        return
    if item.unread:
        yield Decision("revise", "it has review feedback", item.id)
    elif is_red(item, found) and item.check_rounds < config.limits.attempts:
        yield Decision("revise", "its checks fail", item.id)


def _load(state: State, facts: Facts, config: Config) -> _Load:
    items = [item for item in state.open_items if not item.needs_no_model]
    items = [item for item in items if not (item.suspension and item.suspension.about == "merged elsewhere")]
    # One pull request that the forge refuses is its item's trouble. With more, the rest would fare no better.
    one_was_refused = any(item.delivery and not item.pull and item.is_stuck for item in items)
    pulls = sum(bool(item.delivery or (item.claim and item.claim.opens_pull)) for item in items)
    red = state.checked if _base_health(state, facts) == "red" else None
    return _Load(
        jobs=sum(item.claim is not None for item in state.items.values()),
        pulls=pulls - one_was_refused - _on_their_way(state, facts, config),
        spent=state.spent(facts.now),
        closing={each.item for each in state.intents.values() if each.action == "close"},
        repairs={item.id for item in items if item.kind == "repair"},
        is_all_red=red is not None and not red.others_go_on,
    )


def _held_back(wanted: Decision, load: _Load, facts: Facts, config: Config) -> str | None:
    limits, spent = config.limits, load.spent
    if load.jobs >= limits.active:
        return f"{count(limits.active, 'job')} at work already (`limits.active`)"
    if wanted.calls_model and not fits_the_day(config, spent):
        needed = config.limits.reserve(spent)
        return f"${spent:.2f} of today's ${limits.usd_per_day:g} is spent, and a run reserves ${needed:g}"
    if wanted.opens_pull and load.pulls >= limits.open_prs:
        return f"{count(load.pulls, 'pull request')} open (`limits.open_prs`)"
    makes_a_branch = wanted.opens_pull or wanted.step in ("repair", "sweep")
    if makes_a_branch and not facts.can_branch:
        return "a branch is called `loopbot`"
    if makes_a_branch and wanted.item in load.closing:
        return "its last pull request is yet to be closed"
    only_plans = wanted.step == "plan" and not wanted.opens_pull
    if wanted.runs_gates and load.is_all_red and not (wanted.item in load.repairs or only_plans):
        return _why_red(config)
    return None


def _why_idle(state: State, facts: Facts, config: Config, only: str | None) -> str:
    if item := state.items.get(only or ""):
        return f"{item.id} is {item.state}: {item.why}"
    if task := facts.tasks.get(only or ""):
        return f"{task.id} is {'done' if task.done else f'held: {task.held}'}"
    states = Counter(item.state for item in state.open_items)
    waiting = "".join(f"; {number} {name}" for name, number in states.items())
    if facts.is_backlog_broken:
        return f"{config.backlog_path} cannot be read, and no issue is queued{waiting}"
    if facts.has_backlog:
        return f"no task is left to start, and no issue is queued{waiting}"
    return f"there is no {config.backlog_path} on the default branch, and no issue is queued{waiting}"
