"""What the looks at one view come to. Pure."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from loopbot.core.evidence import Compared, Finding
from loopbot.core.pages import NOT_OPENED, Look, View
from loopbot.core.text import in_a_row, one_line

_DOWN = ("broken", "no app")


class Looks(Struct, frozen=True):
    """One from each run of each tree. There is a second run only where the first ones differ."""

    view: View
    on_base: Sequence[Look]
    on_change: Sequence[Look]


def are_alike(before: Look, after: Look) -> bool:
    """The outline counts too: it has what lies beyond the picture, and what only a screen reader gets."""
    return _as_seen(before) == _as_seen(after) and _gists(after.errors) <= _gists(before.errors)


def _as_seen(look: Look) -> tuple[object, ...]:
    return look.ending, look.picture, look.outline


def _gists(errors: Sequence[str]) -> set[str]:
    """A bundle's hash or a line's number may differ, and the error be the same."""
    return {re.sub(r"-[\w-]{8}(?=\.\w+\b)|\w*\d\w*", "#", each) for each in errors}


def compare(looks: Looks, old_errors: Sequence[str]) -> Compared:
    """`old_errors` are those of all the base's views, since a new page inherits them."""
    before, after = looks.on_base[0], looks.on_change[0]
    old = _gists(old_errors)
    steady = set.intersection(*(_gists(each.errors) for each in looks.on_change)) - old
    is_unsteady = any(len({*map(_as_seen, runs)}) > 1 for runs in (looks.on_base, looks.on_change))
    differs, is_cut = _as_seen(before) != _as_seen(after), before.is_cut or after.is_cut
    is_seen_whole = bool(before.picture and after.picture) and not is_cut and after.ending == "shown"
    return Compared(
        looks.view.path,
        changed=None if is_unsteady else True if differs else False if is_seen_whole else None,
        new_errors=[each for each in after.errors if _gists([each]) <= steady],
        view=looks.view,
        ends_at=after.address if looks.view.steps else "",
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
    new_hosts = [host for host in after.hosts if all(host not in each.hosts for each in looks.on_base)]
    if loaded and all(each.ending in _DOWN for each in looks.on_change):
        output = after.fault.partition("\n")[2]
        yield Finding("page", "", f"Proven regression. {name} {compared.on_change}\n{output}".strip())
    elif compared.new_errors and loaded and not new_hosts:
        errors = in_a_row(compared.new_errors, 3)
        yield Finding("page", "", f"Proven regression. {name} has a new error in the console: {errors}")
    elif compared.new_errors:
        cause = f"cannot load from {in_a_row(new_hosts, 3)} here, and " if new_hosts else ""
        yield Finding("view", "", f"{name} {cause}has errors in the console.", "holds")
    elif after.ending != "shown" and not _answer_alike(looks.on_base[0], after):
        yield Finding("view", "", f"{name} {compared.on_change}", "holds")


def _answer_alike(before: Look, after: Look) -> bool:
    """As for a view of the page for "not found"."""
    return before.status >= 400 and before.status == after.status
