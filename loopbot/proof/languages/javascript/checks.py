"""Which of a package's scripts are its quick checks."""

import re

from loopbot.proof.languages.javascript.scripts import Scripts, delegates
from loopbot.proof.languages.project import Project, once

_USUAL = ("lint", "typecheck", "type-check", "check-types")
_CHECK = re.compile(
    r"lint|types?\b|typecheck|ts.?check|^tsc$|^check$|(?:format|fmt|prettier).check|check.format"
)
_A_SITE = re.compile(r"^(?:docs?|website|examples?|playgrounds?)(?:/|$)")  # checked only if CI does that
# These download, or judge the commits and not the code.
_NOT_A_GATE = re.compile(r"\bnpx (?:-p|-y|--yes|--package)\b|\bdlx\b|npm audit|commitlint|lint-staged")


def find_checks(project: Project, scripts: Scripts, guess: bool) -> list[str]:
    """The scripts that only read: those that CI runs and, with `guess`, the usual ones."""
    in_ci = [name for command in project.commands for name in scripts.called_by(command)]
    binding = {name for each in project.commands if not each.may_fail for name in scripts.called_by(each)}
    wanted = [*filter(_CHECK.search, in_ci)]
    wanted += ["check"] if "check" in scripts.reached_from("test") else []
    wanted += _USUAL if guess and not _A_SITE.search(project.folder) else []
    names = [name for name in once(wanted) if name in binding or name not in in_ci]
    names = [name for name in names if name in scripts.by_name and not scripts.rewrites(name)]
    names = [name for name in names if not scripts.mentions(name, _NOT_A_GATE)]
    names = [name for name in names if not scripts.has_a_runner(name)]
    called = {inner for name in names for inner in scripts.reached_from(name)[1:]}
    return [name for name in names if name not in called]


def root_checks_all(root: Project, scripts: Scripts) -> bool:
    """Whether CI checks from the root alone. A package's own `lint` may then be long broken."""
    called = [name for command in root.commands for name in scripts.called_by(command) if _CHECK.search(name)]
    handed_on = any(delegates(command) and _CHECK.search(command.text) for command in root.commands)
    return bool(called) and not handed_on and not any(map(scripts.delegates, called))
