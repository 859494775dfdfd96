"""What the looks at one view come to. Pure."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from loopbot.core.evidence import Compared, Finding
from loopbot.core.pages import NOT_OPENED, Look, View, is_one_page
from loopbot.core.text import in_a_row, one_line

_DOWN = ("broken", "no app")
_INCIDENTAL = re.compile(r"-(?![a-z-]{8})[\w-]{8}(?=\.\w+\b)|\b(?=\w*\d)\w{8,}|\d{4,}|(?<=:)\d+")


class Looks(Struct, frozen=True):
    """One from each run of each tree. There is a second run only where the first ones differ."""

    view: View
    on_base: Sequence[Look]
    on_change: Sequence[Look]
    is_added: bool = False  # the first page, which no plan named, is whatever its address leads to


def are_alike(before: Look, after: Look) -> bool:
    """The outline and the text count too: they have what lies beyond the picture, and what only a screen reader gets."""
    return not _differ(before, after) and _gists(after.errors) <= _gists(before.errors)


def _differ(one: Look, other: Look) -> bool:
    """How far a page that is cut was scrolled depends on the machine's speed."""
    reach = min(len(one.sights), len(other.sights)) if one.is_cut or other.is_cut else None
    return _as_seen(one, reach) != _as_seen(other, reach)


def _as_seen(look: Look, reach: int | None) -> tuple[object, ...]:
    return look.ending, look.picture, look.outline, look.text, look.sights[:reach]


def differing_pictures(before: Look, after: Look) -> tuple[bytes, bytes] | None:
    """The first two that differ."""
    one, other = ([look.picture, *(each.picture for each in look.sights)] for look in (before, after))
    return next((pair for pair in zip(one, other, strict=False) if pair[0] != pair[1]), None)


def _gists(errors: Sequence[str]) -> set[str]:
    """A hash, a time or a line's number may differ, and the error be the same."""
    return {_INCIDENTAL.sub("#", each) for each in errors}


def compare(looks: Looks, errors_elsewhere: Sequence[str]) -> Compared:
    """A page that the base cannot show inherits the errors of the base's other views."""
    before, after = looks.on_base[0], looks.on_change[0]
    own_errors = [error for each in looks.on_base for error in each.errors]
    old = _gists(own_errors) | (set() if before.ending == "shown" else _gists(errors_elsewhere))
    steady = set.intersection(*(_gists(each.errors) for each in looks.on_change)) - old
    is_unsteady = any(_differ(runs[0], runs[-1]) for runs in (looks.on_base, looks.on_change))
    differs, is_cut = _differ(before, after), before.is_cut or after.is_cut
    is_led_away = after.ending == "shown" and after.is_led_away and not looks.is_added
    is_reached = after.ending == "shown" and not is_led_away
    is_seen_whole = bool(before.picture and after.picture) and not is_cut and is_reached
    return Compared(
        looks.view.path,
        changed=None if is_unsteady else True if differs else False if is_seen_whole else None,
        new_errors=[each for each in after.errors if _gists([each]) <= steady],
        view=looks.view,
        ends_at="" if is_one_page(looks.view.path, after.address) else after.address,
        is_led_away=is_led_away,
        is_unsteady=is_unsteady,
        is_cut=is_cut,
        on_base=_why_short(before),
        on_change=_why_short(after),
    )


def _why_short(look: Look) -> str:
    fault = one_line(look.fault.partition("\n")[0], 400)
    return f"is not there, as {fault}" if look.ending in NOT_OPENED else fault


def findings_of(looks: Looks, compared: Compared) -> Iterator[Finding]:
    """What cannot have been meant fails the change. What may have been is held for a person."""
    name, after = f"The view `{compared.label}`", looks.on_change[0]
    loaded = all(each.ending not in _DOWN for each in looks.on_base)
    lacking = after.hosts_for_scripts
    if loaded and all(each.ending in _DOWN for each in looks.on_change):
        output = after.fault.partition("\n")[2]
        yield Finding("page", "", f"Proven regression. {name} {compared.on_change}\n{output}".strip())
    elif compared.new_errors and loaded and not lacking:
        errors = in_a_row(compared.new_errors, 3)
        yield Finding("page", "", f"Proven regression. {name} has a new error in the console: {errors}")
    elif compared.new_errors:
        cause = f"cannot load from {in_a_row(lacking, 3)} here, and " if lacking else ""
        yield Finding("view", "", f"{name} {cause}has new errors in the console.", "holds")
    elif after.ending != "shown" and not _answer_alike(looks.on_base[0], after):
        yield Finding("view", "", f"{name} {compared.on_change}", "holds")


def _answer_alike(before: Look, after: Look) -> bool:
    """Such as with a 404 or a download, which the change has then not caused."""
    return before.ending != "unmet" and before.fault.partition("\n")[0] == after.fault.partition("\n")[0]
