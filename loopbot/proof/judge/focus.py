"""Handing test files to `focused`, whose runner may take `app/[id]/` for a pattern.

Behind `npm test` nobody knows which runner that is, so each spelling is tried.
"""

from collections.abc import Callable

from loopbot.core.settings.packages import Gate, relative
from loopbot.proof.change import File
from loopbot.proof.outcome import Outcome
from loopbot.proof.placeholders import SPECIAL, has_report
from loopbot.proof.suite import for_files, has_a_test_of

# Any one character in a regular expression, the same in a glob, and the path as it is.
# That comes last, since it can work for some of the files and not for the others.
WILDCARDS = (".", "?", "")


def focus(template: Gate, files: list[File], run: Callable[[Gate], Outcome]) -> Gate | None:
    """The command that runs these files. None if there is no such command, so that the whole gates must speak."""
    odd = [file for file in files if SPECIAL.search(relative(file.path, template.package))]
    if not (odd and "{tests}" in template.run):
        return for_files(template, files) if template.run else None
    for wildcard in WILDCARDS if has_report(template.run) else ():
        reported = run(for_files(template, odd, wildcard)).tests or ()
        if all(has_a_test_of(file, reported) for file in odd):
            return for_files(template, files, wildcard)
    return None
