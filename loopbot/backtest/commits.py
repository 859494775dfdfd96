"""Choosing the commits to try."""

import posixpath
import re
from collections.abc import Sequence
from itertools import islice

from msgspec import Struct

from loopbot.core.errors import UsageError
from loopbot.core.progress import Progress
from loopbot.core.settings.config import CONFIG_PATH, Config
from loopbot.core.text import count, one_line
from loopbot.git.checkout import Checkout
from loopbot.proof import paths
from loopbot.proof.change import text_of
from loopbot.proof.languages import language_of

MOST_SEARCHED = 5000
_CREDIT = re.compile(r"(?im)^[\w-]+-by: .*\n?")
_UNSHALLOW = "Run `git fetch --unshallow`; in CI, check out with `fetch-depth: 0` or `GIT_DEPTH: 0`."


class Commit(Struct, frozen=True):
    id: str
    parent: str  # the first
    subject: str
    body: str


def recent(checkout: Checkout, config: Config, wanted: int, progress: Progress) -> list[Commit]:
    """The last that change both source and tests, oldest first."""
    if not checkout.commit("HEAD"):
        raise UsageError(f"{checkout.root} has no commits yet.", "A backtest needs a history.")
    options = (f"-{MOST_SEARCHED}", "--date-order", "--min-parents=1", "--max-parents=1")
    searched = checkout.git("rev-list", *options, "HEAD", "--").split()
    suitable = (name for name in searched if changes_source_and_tests(checkout, config, name))
    found = [_read(checkout, name) for name in islice(suitable, wanted)]
    if not found and checkout.shallow:
        raise UsageError("This is a shallow clone, and none of its commits can be tried.", _UNSHALLOW)
    if not searched:
        raise UsageError(f"{checkout.root} has only one commit.", "A backtest needs a history.")
    if not found:
        reason = f"No commit changes both source and tests, of {count(len(searched), 'commit')} searched."
        remedy = f"If the tests are in an unusual place, name it under `tests` in {CONFIG_PATH}."
        raise UsageError(reason, remedy)
    if len(found) < wanted:
        shallow = f" This is a shallow clone. {_UNSHALLOW}" if checkout.shallow else ""
        progress.say(f"Found only {count(len(found), 'commit')} with both source and tests.{shallow}")
    return found[::-1]


def named(checkout: Checkout, refs: Sequence[str]) -> list[Commit]:
    """Each once, and none before its ancestors."""
    names = dict.fromkeys(_resolved(checkout, ref) for ref in refs)
    in_order = sorted(names, key=lambda name: int(checkout.git("rev-list", "--count", name, "--")))
    return [_read(checkout, name) for name in in_order]


def changes_source_and_tests(checkout: Checkout, config: Config, commit: str) -> bool:
    options = ("-r", "-z", "--name-only", "--no-renames")
    changed = checkout.git.fields("diff-tree", *options, f"{commit}^", commit)
    source = [path for path in changed if _is_source(path, config)]
    has_tests = any(paths.is_test(path, config) for path in changed)
    return bool(source) and (has_tests or any(_changes_inline_tests(checkout, commit, p) for p in source))


def _is_source(path: str, config: Config) -> bool:
    is_a_setting = posixpath.basename(path).startswith(".") or paths.matches(path, paths.CI_FILES)
    is_a_setting = is_a_setting or paths.is_manifest(path) or config.is_bookkeeping(path)
    return not (is_a_setting or paths.is_test(path, config) or paths.is_document(path))


def _changes_inline_tests(checkout: Checkout, commit: str, path: str) -> bool:
    language = language_of(path)
    if not language.has_inline_tests:
        return False
    names = (f"{commit}^:{path}", f"{commit}:{path}")
    versions = (checkout.git.raw("cat-file", "blob", name, ok=(0, 128)) for name in names)
    old, new = (language.inline_tests(text_of(version)) for version in versions)
    return old != new


def _resolved(checkout: Checkout, ref: str) -> str:
    name = checkout.commit(ref)
    if not name and ".." in ref:
        raise UsageError(f"--commit {ref} is a range.", "Repeat --commit for each, or use --last.")
    if name and checkout.commit(f"{name}^"):
        return name
    reason = f"--commit {ref} {'has no parent' if name else 'names no commit'} here."
    if checkout.shallow:
        raise UsageError(f"{reason} This is a shallow clone.", _UNSHALLOW)
    raise UsageError(reason, "Name one that changes source and tests; see `git log`.")


def _read(checkout: Checkout, name: str) -> Commit:
    options = ("-1", "--no-commit-header", "--encoding=UTF-8", "--format=%P%x00%s%x00%b")
    parents, subject, body = checkout.git("rev-list", *options, name, "--").split("\0", 2)
    return Commit(name, parents.split()[0], one_line(subject, 300), _CREDIT.sub("", body).strip())
