"""V0 on what is being pushed: guards on the new commits, then the `v0` gates on each tip."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from itertools import groupby

from msgspec import Struct
from msgspec.structs import replace

from loopbot.check.hook.trees import UserTree, holds_exactly, temporary_tree
from loopbot.core.errors import UsageError
from loopbot.core.evidence import Finding
from loopbot.core.progress import Progress
from loopbot.core.secrets import job_secrets
from loopbot.core.settings.config import CONFIG_PATH, Config
from loopbot.core.settings.packages import Gate, affected, gates_of
from loopbot.core.tokens import redact
from loopbot.git.checkout import Checkout
from loopbot.git.store import ABSENT, Blob, Changed, Store
from loopbot.git.work_folder import WorkFolder, open_work_folder
from loopbot.proof.attributes import attributes_at
from loopbot.proof.change import MAX_FILE_BYTES, File, TooLarge, read_files
from loopbot.proof.guards import guards
from loopbot.proof.guards.collisions import collisions
from loopbot.proof.guards.secrets import FALSE_ALARM, secrets_in
from loopbot.proof.placeholders import for_change, with_reports_in

ALLOW_ATTRIBUTE = "loopbot-allow"


class Tip(Struct, frozen=True):
    name: str
    commit: str
    base: str | None = None  # where the remote's ref stands, if that commit is here


class Verdict(Struct, frozen=True):
    tip: Tip
    findings: list[Finding]
    checked: str = "V0"


class Edit(Struct, frozen=True):
    """A file that a commit wrote, and what each of the commit's parents had there."""

    commit: str
    path: str
    befores: tuple[Blob | None, ...]
    after: Blob


def check_push(checkout: Checkout, tips: Sequence[Tip], progress: Progress) -> Iterator[Verdict]:
    """Tips are taken as if pushed one after another, so that no commit is read twice."""
    pushed = [tip.base for tip in tips if tip.base]
    checked = set()
    with open_work_folder(checkout) as work_folder:
        for tip in sorted(tips, key=lambda tip: tip.name.startswith("refs/tags/")):
            if tip.commit not in checked:
                checked.add(tip.commit)
                yield _check(work_folder, tip, pushed, progress)
                pushed.append(tip.commit)


def _check(work_folder: WorkFolder, tip: Tip, pushed: Sequence[str], progress: Progress) -> Verdict:
    store = work_folder.store
    commits, bases = _outgoing(work_folder.checkout, tip.commit, pushed)
    settings = store.files(tip.commit, [CONFIG_PATH]).get(CONFIG_PATH)
    findings = list(_in_history(store, tip.commit, commits, settings is not None, progress))
    if settings is None:
        return Verdict(tip, _not_allowed(store, tip.commit, findings), f"secrets only (no {CONFIG_PATH})")
    try:
        config = work_folder.checkout.settings_from(settings)
    except UsageError as error:
        return Verdict(tip, [*_not_allowed(store, tip.commit, findings), Finding("settings", "", str(error))])
    if commits:
        findings += _at_tip(store, tip.commit, bases, config)
    findings = _not_allowed(store, tip.commit, findings)
    return Verdict(tip, findings or _run_gates(work_folder, tip.commit, bases, config, progress))


def _outgoing(checkout: Checkout, tip: str, pushed: Sequence[str]) -> tuple[list[str], list[str]]:
    """The commits that no remote has, oldest first, and the pushed ones that they build on."""
    git = checkout.git.with_env(GIT_NO_REPLACE_OBJECTS="1")  # a push sends the originals
    walk = "\n".join([tip, *(f"^{commit}" for commit in pushed)]).encode()
    listed = git("rev-list", "--reverse", "--boundary", "--stdin", "--not", "--remotes", stdin=walk).split()
    bases = [line[1:] for line in listed if line.startswith("-")]
    if len(bases) > 1:
        bases = git("merge-base", "--independent", *bases).split()
    return [line for line in listed if not line.startswith("-")], bases


def _edits(store: Store, commits: Sequence[str]) -> list[Edit]:
    """For any number of commits, in one process. A merge wrote only what differs from all its parents."""
    asked = "".join(f"{commit}\n" for commit in commits).encode()
    options = ("--stdin", "-r", "-z", "--root", "-c", "--raw", "--no-abbrev", "--find-renames")
    fields = iter(store.git.fields("diff-tree", *options, stdin=asked))
    edits, commit = [], ""
    for field in fields:
        if not field.startswith(":"):
            commit = field
            continue
        *words, status = field.lstrip(":").split()
        sides = len(words) // 2
        entries = zip(words[:sides], words[sides:], strict=True)
        *befores, after = (None if mode == ABSENT else Blob(mode, name) for mode, name in entries)
        path = next(fields)
        if len(befores) == 1 and status.startswith("R"):
            path = next(fields)
        if after:
            edits.append(Edit(commit, path, tuple(befores), after))
    return edits


def _in_batches(store: Store, changes: list[Changed]) -> Iterator[File]:
    """The limits on one change only bound the memory here: a push may be of any size."""
    try:
        yield from read_files(store, changes)
    except TooLarge:
        half = len(changes) // 2
        yield from _in_batches(store, changes[:half])
        yield from _in_batches(store, changes[half:])


def _read(store: Store, edits: Sequence[Edit]) -> Iterator[tuple[Edit, File]]:
    """Each edit's file, in which a line is old if any parent had it."""
    pairs = [(edit, Changed(edit.path, before, edit.after)) for edit in edits for before in edit.befores]
    files = _in_batches(store, [change for _, change in pairs])
    for edit, sides in groupby(edit for edit, _ in pairs):
        against = [next(files) for _ in sides]
        yield edit, replace(against[0], old=b"\n".join(file.old for file in against))


def _in_history(
    store: Store, tip: str, commits: Sequence[str], check_sizes: bool, progress: Progress
) -> Iterator[Finding]:
    """What a later commit cannot take back: secrets and large files."""
    own = job_secrets(os.environ)
    for edit, file in _read(store, _edits(store, commits)):
        found = list(secrets_in(file, own, trust_pragma=True))
        if found:
            found = list(secrets_in(_less_marked_lines(store, tip, file), own, trust_pragma=True))
        if file.size > MAX_FILE_BYTES:
            progress.say(f"{file.path} is over {MAX_FILE_BYTES // 10**6} MB and was not read for secrets.")
        if check_sizes and not any(before and before.id == edit.after.id for before in edit.befores):
            found += guards.large_file(file)
        for finding in found:
            yield replace(finding, message=f"{finding.message} (commit {edit.commit[:7]})")


def _less_marked_lines(store: Store, tip: str, file: File) -> File:
    """A false alarm that is marked at the tip is one in earlier commits too."""
    at_tip = store.files(tip, [file.path]).get(file.path, b"")
    marked = b"\n".join(line for line in at_tip.splitlines() if FALSE_ALARM.encode() in line)
    vouched = [line for line in file.new.splitlines() if line.strip() in marked]
    return replace(file, old=b"\n".join([file.old, *vouched]))


def _at_tip(store: Store, tip: str, bases: Sequence[str], config: Config) -> Iterator[Finding]:
    """What a later commit can mend, judged on the sum of the new commits."""
    edits = _edits(store, [store.commit(tip, {}, "the push as one commit", bases)])
    for _, file in _read(store, edits):
        yield from guards.conflict_markers(file)
    yield from collisions(store, bases, tip)
    yield from guards.backlog(store, next(iter(bases), None), tip, config, {edit.path for edit in edits})


def _not_allowed(store: Store, tip: str, findings: list[Finding]) -> list[Finding]:
    """Less those whose rule the tip's .gitattributes allow for the path."""
    allowed = attributes_at(store, tip, [finding.path for finding in findings], ALLOW_ATTRIBUTE)
    return [finding for finding in findings if finding.rule not in allowed[finding.path]]


def _run_gates(
    work_folder: WorkFolder, tip: str, bases: Sequence[str], config: Config, progress: Progress
) -> list[Finding]:
    checkout, store = work_folder.checkout, work_folder.store
    base = bases[0] if bases else store.commit(None, {})
    changed = [each.path for each in store.changes(base, tip)] if config.packages else []
    packages = affected(config, [path for path in changed if not config.is_bookkeeping(path)])
    filled = [for_change(gate, store, base, tip, config) for gate in gates_of(config, packages, "v0")]
    gates = [("gate", gate) for gate in filled if gate]
    if not gates:
        return []
    if holds_exactly(checkout, tip):
        return _first_failure(UserTree(checkout, checkout.root), gates, config, progress)
    progress.say(f"The checkout is not exactly {tip[:7]}, so the gates run in a temporary tree.")
    setup = [("setup", Gate(command)) for command in (*config.install, *config.setup)]
    with temporary_tree(checkout, tip, work_folder.path / "tree" / checkout.root.name) as tree:
        return _first_failure(tree, setup + gates, config, progress)


def _first_failure(
    tree: UserTree, steps: Sequence[tuple[str, Gate]], config: Config, progress: Progress
) -> list[Finding]:
    minutes = config.limits.gate_minutes
    for rule, gate in steps:
        progress.doing(f"{rule}: {gate.run}")
        with tempfile.TemporaryDirectory(prefix="loopbot-") as reports:
            result = tree.run(with_reports_in(reports, gate.run), minutes, gate.package, config.env)
        if result.exit:
            late = f"was ended after {minutes:g} minutes (`limits.gate_minutes`)"
            fault = late if result.timed_out else f"exited {result.exit}"
            return [Finding(rule, "", f"{gate} {fault}.\n{redact(result.output)}".rstrip())]
    return []
