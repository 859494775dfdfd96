"""`loopbot hook`."""

import os
import re
import shlex
import sys
from pathlib import Path

import click

from loopbot.check.hook.install import Hook
from loopbot.check.hook.prepush import ALLOW_ATTRIBUTE, Tip, Verdict, check_push
from loopbot.cli import output
from loopbot.core.errors import UsageError
from loopbot.git.checkout import Checkout
from loopbot.system.signals import interruptible

MOST_FINDINGS = 20

# The local ref may hold spaces, as in `main@{1 hour ago}`.
_REF_LINE = re.compile(r"(.+) ([0-9a-f]{40,64}) \S+ ([0-9a-f]{40,64})")


@click.group()
def hook() -> None:
    """Check V0 before every push. Needs no key and no forge.

    \b
    Examples:
      loopbot hook install
      loopbot hook pre-push --head HEAD    check without pushing
    """


@hook.command()
def install() -> None:
    """Install the pre-push hook, for this repository only. One that is already there keeps running.

    \b
    Example:
      loopbot hook install
    """
    output.show("\n".join(Hook(Checkout(Path.cwd())).install()))


@hook.command()
def uninstall() -> None:
    """Remove the pre-push hook and put back the one that it replaced.

    \b
    Example:
      loopbot hook uninstall
    """
    output.show("\n".join(Hook(Checkout(Path.cwd())).uninstall()))


@hook.command("pre-push")
@click.argument("remote", required=False)
@click.argument("url", required=False, expose_value=False)
@click.option("--head", metavar="REF", help="Check this commit, and read no refs from standard input.")
@click.option("--base", metavar="REF", help="Count this commit as already pushed.")
def pre_push(remote: str | None, head: str | None, base: str | None) -> None:
    """Check what is being pushed: the refs that git or pre-commit names, or else HEAD.

    \b
    Examples:
      loopbot hook pre-push --head HEAD
      loopbot hook pre-push --head topic --base main
    """
    checkout = Checkout(Path.cwd())
    tips = [_named(checkout, head or "HEAD", base)] if head or base else _pushed(checkout, remote)
    failed = False
    with interruptible():
        for verdict in check_push(checkout, tips, output.Lines()):
            output.tell(_told(verdict))
            failed = failed or bool(verdict.findings)
    sys.exit(1 if failed else 0)


def _named(checkout: Checkout, head: str, base: str | None) -> Tip:
    def commit(ref: str) -> str:
        if found := checkout.commit(ref):
            return found
        raise UsageError(f"{ref} names no commit here.", "See `git branch -a`.")

    return Tip(head, commit(head), commit(base) if base else None)


def _pushed(checkout: Checkout, remote: str | None) -> list[Tip]:
    given = b"" if sys.stdin.isatty() else sys.stdin.buffer.read().strip()
    if not given:
        # pre-commit names no range for a push that holds a root commit, only the branch.
        head = os.environ.get("PRE_COMMIT_TO_REF") or os.environ.get("PRE_COMMIT_LOCAL_BRANCH")
        if remote and not head:
            return []  # git has nothing to push
        return [_named(checkout, head or "HEAD", os.environ.get("PRE_COMMIT_FROM_REF"))]
    tips = []
    for number, line in enumerate(given.splitlines(), 1):
        if not (found := _REF_LINE.fullmatch(os.fsdecode(line))):
            reason = f"Line {number} of the input is not `LOCAL-REF SHA REMOTE-REF SHA`, as git gives it."
            raise UsageError(reason, "To check a commit by hand, use --head.")
        name, ours, theirs = found.groups()
        if commit := checkout.commit(ours):
            tips.append(Tip(name, commit, checkout.commit(theirs)))
        elif ours.strip("0") and not checkout.git("cat-file", "-t", ours, ok=(0, 128)):
            raise UsageError(f"Line {number} of the input names {ours}, which is not here.", "Fetch it.")
    return tips


def _told(verdict: Verdict) -> str:
    tip, findings = verdict.tip, verdict.findings
    about = f"{tip.name.removeprefix('refs/heads/')} at {tip.commit[:7]}"
    if not findings:
        return f"loopbot: {about} passed {verdict.checked}."
    lines = [f"loopbot: {about} failed {verdict.checked}.", ""]
    lines += [f"  {f.rule}: {f.path + ' ' if f.path else ''}{f.message}" for f in findings[:MOST_FINDINGS]]
    if len(findings) > MOST_FINDINGS:
        lines.append(f"  … and {len(findings) - MOST_FINDINGS:,} more")
    lines.append("")
    if any(finding.rule in ("secret", "large-binary") for finding in findings):
        lines.append("Amend or rebase the commit named: a later one would leave it in the history.")
    options = ["--head", tip.name, "--base", tip.base[:12]] if tip.base else ["--head", tip.name]
    lines.append(f"Run it again: loopbot hook pre-push {shlex.join(options)}")
    if example := next((finding for finding in findings if finding.path), None):
        pattern = re.sub(r'[\s"\[\\]', "?", example.path)  # an attributes file cannot take these plainly
        allowance = f"/{pattern} {ALLOW_ATTRIBUTE}={example.rule}"
        lines.append(f"A false alarm? Commit this in .gitattributes: {allowance}")
    lines.append("To skip every pre-push hook once: git push --no-verify")
    return "\n".join(lines)
