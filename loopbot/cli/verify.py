"""`loopbot verify`."""

import sys
from pathlib import Path

import click

from loopbot.check.verify import NoSettingsYet, verify_refs, warm_cache
from loopbot.cli import output
from loopbot.cli.options import allow_option, base_option, head_option, json_option
from loopbot.core.errors import UsageError
from loopbot.core.tier import TIERS, Tier
from loopbot.proof.terms import Terms
from loopbot.render import proof as render
from loopbot.render.mutants import as_annotations
from loopbot.system.signals import interruptible

_WARM_HELP = "Prove nothing: fill LOOPBOT_CACHE for changes that start at --head."
_TIER = click.Choice(TIERS, case_sensitive=False)


@click.command()
@base_option
@head_option
@click.option("--tier", type=_TIER, help="Require this tier, and climb no higher.")
@allow_option
@click.option("--strict", is_flag=True, help="Fail on a pending tier too.")
@click.option("--warm", is_flag=True, help=_WARM_HELP)
@json_option
def verify(
    base: str | None, head: str, tier: Tier | None, allow: list[str], strict: bool, warm: bool, as_json: bool
) -> None:
    """Prove anyone's commits with the ladder. Needs no model.

    \b
    Examples:
      loopbot verify --base main
      loopbot verify --base origin/main --allow pyproject.toml --strict
    """
    if warm and base:
        raise UsageError("--warm proves nothing, so it takes no --base.", "Name the commit with --head.")
    if warm:
        return _warm(head, as_json)
    try:
        with interruptible(), output.progress() as progress:
            proof = verify_refs(Path.cwd(), base, head, Terms(tier=tier, allow=allow), progress)
    except NoSettingsYet as why:
        _say_unproved(str(why), as_json)
        sys.exit(1 if strict or tier else 0)
    if as_json:
        output.show_json(render.as_json(proof))
    else:
        output.show(render.as_text(proof))
    output.annotate(as_annotations(proof), beside_json=as_json)
    output.step_summary(render.as_markdown(proof, base or "the base"))
    sys.exit(0 if proof.complete or (proof.passed and not strict) else 1)


def _say_unproved(why: str, as_json: bool) -> None:
    if as_json:
        empty = dict.fromkeys(("pending", "findings", "commands", "hosts"), ())
        output.show_json(
            {"passed": False, "tier": None, "required": None, "mutants": None, **empty, "skipped": why}
        )
    else:
        output.show(why)
    output.step_summary(why)


def _warm(head: str, as_json: bool) -> None:
    with interruptible(), output.progress() as progress:
        commit = warm_cache(Path.cwd(), head, progress)
    if as_json:
        return output.show_json({"warmed": commit})
    if not commit:
        return output.show("LOOPBOT_CACHE is not set, so nothing was run.")
    return output.show(f"The cache holds what {commit[:7]} gave.")
