"""The views of a proof: as Markdown with their pictures, and as text."""

from collections.abc import Callable, Iterator, Sequence
from urllib.parse import quote

from loopbot.core.evidence import Compared, Proof
from loopbot.core.text import count, in_a_row, one_line
from loopbot.render.text import block, code, details, inline

Quote = Callable[[str], str]


def state(each: Compared) -> str:
    if each.is_unsteady:
        return (
            "is unsteady: it differs between two runs of one tree, so no difference can be laid to the change"
        )
    if each.changed:
        return "has changed" if each.picture or each.on_change else "has changed, but not in what is pictured"
    if each.is_cut:
        return "is the same as far as it was scrolled, and goes on beyond that"
    if each.is_led_away:
        return "leads to another page than was asked for, so it could not be compared"
    return (
        "could not be compared"
        if each.changed is None
        else "looks the same"
        if each.new_errors
        else "is the same"
    )


def _remarks(each: Compared, base: str, say: Quote, quote_it: Quote) -> Iterator[str]:
    if each.on_base:
        yield f"On {base} it {say(each.on_base)}"
    if each.on_change:
        yield f"Here it {say(each.on_change)}"
    if each.new_errors:
        yield f"New in the console: {in_a_row(each.new_errors, 5, quote_it)}."


def _is_plain(each: Compared) -> bool:
    return each.changed is False and not each.new_errors


def as_markdown(views: Sequence[Compared], base: str) -> str:
    parts = []
    for each in [each for each in views if not _is_plain(each)]:
        title = f"**{_name(each)}** {state(each)}."
        parts += [" ".join([title, *_remarks(each, code(base), inline, code)]), _picture(each), _steps(each)]
    if same := [_name(each) + _after(each) for each in views if _is_plain(each)]:
        parts.append(f"The same as on {code(base)}: {', '.join(same)}.")
    return "\n\n".join(filter(None, parts))


def _name(each: Compared) -> str:
    return f"{code(each.way)} at {each.view.width} px"


def _after(each: Compared) -> str:
    return f" after {count(len(each.view.steps), 'step')}" if each.view.steps else ""


def _steps(each: Compared) -> str:
    lines = "\n".join([f"go {each.path}", *each.view.steps])
    return details(f"Taken{_after(each)}", block(lines, 2000)) if each.view.steps else ""


def _picture(each: Compared) -> str:
    if not each.url:
        return "_Its picture could not be published._" if each.picture else ""
    url = quote(each.url, safe=":/%?=")
    return f"![Before and after]({url})" if url.startswith("http") else f"Before and after: <{url}>"


def as_text(views: Sequence[Compared]) -> list[str]:
    def quote_it(text: str) -> str:
        return f"`{one_line(text, 300)}`"

    lines = []
    for each in views:
        told = [
            f"{one_line(each.label)}{_after(each)} {state(each)}.",
            *_remarks(each, "the base", str, quote_it),
            each.url,
        ]
        lines.append(f"  view  {' '.join(filter(None, told))}")
    return lines


def page_checks(proof: Proof, base: str) -> list[str]:
    """The command is with the others that were run."""
    seen = f"A check of the evaluator's fails in a browser on {base}, and passes here."
    return [f"{seen} It is not a test in the repository."] if proof.page_checks else []
