"""A backtest as one HTML page, with each commit's diff beside loopbot's."""

from html import escape

from loopbot.core.backtest import Backtest, Tried
from loopbot.render.backtest import words
from loopbot.render.report import page
from loopbot.render.report.tables import Column, Table

_STYLE_OF_LINE = {"diff ": "file", "@@": "hunk", "+": "added", "-": "removed"}


def as_html(backtest: Backtest) -> str:
    caveats = "".join(f"<li>{escape(each)}</li>" for each in words.caveats(backtest))
    rows = [(each.commit[:7], each.subject, each.reason) for each in backtest.left_out]
    left_out = Table("Left out", (Column("Commit"), Column("Subject"), Column("Reason")), rows)
    parts = [
        page.card("Stopped early", f"<p>{escape(backtest.stopped)}</p>") if backtest.stopped else "",
        page.card("Read with care", f"<ul>{caveats}</ul>"),
        *(page.table(each) for each in (words.table(backtest), left_out) if each.rows),
        *(_commit(each, backtest.proof_only) for each in backtest.commits),
    ]
    return page.whole(words.TITLE, words.extent(backtest), words.headlines(backtest), parts)


def _commit(tried: Tried, proof_only: bool) -> str:
    """Open where there is most to learn."""
    needs_a_look = tried.outcome == "refused" or (tried.verified and tried.solved is False)
    title = f"<code>{tried.commit[:7]}</code> <b>{escape(tried.subject)}</b>"
    result = f'<span class="result {words.grade(tried) or tried.outcome}">{words.result_line(tried)}</span>'
    failing = "".join(f"<li><code>{escape(test)}</code></li>" for test in tried.failing[3:])
    sides = [_side("The real commit", tried.real_diff)]
    sides += [] if proof_only else [_side("loopbot's change", tried.own_diff)]
    return (
        f'<details class="card"{" open" * needs_a_look}><summary>{title} {result}</summary>'
        f"<p>{escape(tried.detail)}</p>{failing and f'<ul>{failing}</ul>'}"
        f'<div class="sides">{"".join(sides)}</div></details>\n'
    )


def _side(title: str, diff: str) -> str:
    lines, is_a_header = [], False
    for line in diff.removesuffix("\n").split("\n"):
        is_a_header = line.startswith("diff ") or (is_a_header and not line.startswith(("@@", "Binary ")))
        style = next((name for start, name in _STYLE_OF_LINE.items() if line.startswith(start)), "")
        if style == "file":
            lines.append(f'<span class="file">{escape(line.rpartition(" b/")[2])}</span>')
        elif not (is_a_header and line.startswith(("index ", "--- ", "+++ "))):
            lines.append(f'<span class="{style}">{escape(line) or " "}</span>')
    body = f"<pre>{''.join(lines)}</pre>" if diff else "<p>Nothing was published.</p>"
    return f"<div><h3>{escape(title)}</h3>{body}</div>"
