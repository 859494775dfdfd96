"""`loopbot review`."""

import sys
from pathlib import Path

import click

from loopbot.cli import output
from loopbot.cli.options import allow_option, base_option, head_option, json_option
from loopbot.proof.terms import Terms
from loopbot.render import review as render
from loopbot.review.local import review_refs
from loopbot.system.signals import interruptible


@click.command()
@base_option
@head_option
@allow_option
@json_option
def review(base: str | None, head: str, allow: list[str], as_json: bool) -> None:
    """Prove anyone's commits, and have the evaluator try to break them. Changes no code.

    Exits 0 if nothing stands against the change, and 1 if the ladder fails, a criterion fails, a finding blocks or
    there is no verdict.

    \b
    Examples:
      loopbot review --base main
      loopbot review --base origin/main --json
    """
    with interruptible(), output.progress() as progress:
        found, usd = review_refs(Path.cwd(), base, head, Terms(allow=allow), progress)
    if as_json:
        output.show_json(render.as_json(found, usd))
    else:
        output.show(render.as_text(found, usd))
    output.annotate(render.as_annotations(found), beside_json=as_json)
    output.step_summary(render.as_markdown(found, base or "the base", usd))
    sys.exit(0 if found.is_clear else 1)
