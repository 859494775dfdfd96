"""The guards: checks that read a change and run nothing. `guard` calls each."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from loopbot.backlog.files import Backlogs
from loopbot.backlog.roadmap import render
from loopbot.core.errors import UsageError
from loopbot.core.evidence import Finding
from loopbot.core.settings.config import Config
from loopbot.core.settings.packages import is_within, parts, relative
from loopbot.git.backlog_files import backlog_files_at
from loopbot.git.store import SUBMODULE, SYMLINK, Store
from loopbot.proof import paths
from loopbot.proof.change import MAX_FILE_BYTES, Change, File
from loopbot.proof.guards.collisions import collisions
from loopbot.proof.guards.secrets import secrets_in
from loopbot.proof.languages import LANGUAGES, language_of
from loopbot.proof.rules import RULES
from loopbot.proof.terms import Terms

LARGE_BINARY_BYTES = 1_000_000
_SPACES_MATTER = ("*.md", "*.patch", "*.diff", "*.snap", "*.golden", "*.tsv", "testdata/", "fixtures/")


def guard(change: Change, config: Config, terms: Terms) -> list[Finding]:
    """Every guard's findings, less those that a person has vouched for."""
    store, has_contract = change.store, terms.scopes is not None
    findings = list(_whitespace(store, change.base, change.head, config))
    if any(not file.before for file in change.files):
        findings += collisions(store, [change.base], change.head)
    if has_contract and not change.files:
        findings.append(Finding("empty", "", "Nothing was changed, or only files that git ignores."))
    scripts = _gate_scripts(change, config)
    for file in change.files:
        findings += secrets_in(file, terms.secrets, trust_pragma=not has_contract)
        findings += conflict_markers(file)
        findings += _escaping_link(file, change)
        findings += large_file(file)
        steers = _steers(file, config, scripts)
        if has_contract:
            findings += _contract(file, config, terms, steers)
        else:
            findings += _unvouched(file, config, steers)
    if not has_contract:  # under one, the harness writes the backlog itself
        findings += backlog(store, change.base, change.head, config, {file.path for file in change.files})
    return [f for f in findings if not (RULES[f.rule].by_vouching and paths.matches(f.path, terms.allow))]


def steering(change: Change, config: Config) -> list[str]:
    """The changed files that steer the gates."""
    scripts = _gate_scripts(change, config)
    return [file.path for file in change.files if _steers(file, config, scripts)]


def _contract(file: File, config: Config, terms: Terms, steers: bool) -> Iterator[Finding]:
    scopes = terms.scopes or ()
    on_purpose = any(paths.named(file.path, scope) for scope in scopes)
    outside = [it for it in scopes if not (paths.matches(file.path, it) or paths.named(file.path, it))]
    unnamed = "and the contract's scope does not name it."
    if paths.is_protected(file.path, config):
        yield Finding("protected", file.path, "is protected. Only a person may change it.")
    elif steers and not on_purpose:
        yield Finding("steers-gates", file.path, f"steers the gates, {unnamed}")
    elif outside and not paths.matches(file.path, terms.mentioned):
        yield Finding("scope", file.path, f"is outside the scope: {', '.join(outside[0])}")
    elif not file.after and not on_purpose:
        yield Finding("deleted", file.path, f"is deleted or moved, {unnamed}")
    elif _is_opaque(file) and not on_purpose and not paths.is_test(file.path, config):
        yield Finding("binary", file.path, f"is binary or a submodule, {unnamed}")


def _unvouched(file: File, config: Config, steers: bool) -> Iterator[Finding]:
    remedy = "so the tier stays at V0. Read the change to it, then name it with --allow."
    if config.is_bookkeeping(file.path):
        return
    if paths.is_protected(file.path, config):
        yield Finding("protected", file.path, f"is protected, {remedy}", "holds")
    elif steers:
        yield Finding("steers-gates", file.path, f"steers the gates, {remedy}", "holds")
    elif not file.after:
        yield Finding("deleted", file.path, "is deleted or moved.", "note")
    elif _is_opaque(file):
        yield Finding("binary", file.path, "is binary or a submodule, so nothing here read it.", "note")


def _is_opaque(file: File) -> bool:
    return file.binary or bool(file.after and file.after.mode == SUBMODULE)


def _steers(file: File, config: Config, scripts: set[str]) -> bool:
    for path in [relative(file.path, package) for package in parts(config) if is_within(file.path, package)]:
        is_a_stand_in = not file.before and language_of(path).shadows_a_runner(path)
        if is_a_stand_in or paths.matches(path, paths.STEERING):
            return True
    return file.path in scripts and not paths.is_test(file.path, config)


def _gate_scripts(change: Change, config: Config) -> set[str]:
    """Scripts that the gates, `install`, `setup` or a service run."""
    services = [line for each in config.services.values() for line in (each.run, each.ready, each.reset)]
    scripts = _scripts_run_by(change, "", (*config.install, *config.setup, *services))
    for folder, part in parts(config).items():
        lines = (*part.gates.v0, *part.gates.v1, *part.gates.v2, part.focused)
        scripts |= _scripts_run_by(change, folder, lines)
    return scripts


def _scripts_run_by(change: Change, folder: str, lines: Sequence[str]) -> set[str]:
    """Directly, or through the base's Makefile or package.json."""
    commands = "\n".join(lines)
    programs = {name: program for language in LANGUAGES for name, program in language.recipes.items()}
    used = [posixpath.join(folder, name) for name in programs if re.search(programs[name], commands)]
    recipes = (data.decode(errors="replace") for data in change.store.files(change.base, used).values())
    called = paths.scripts_in("\n".join(recipes))
    about_tests = {path for path in called if re.search(r"test|check|lint|(?<![a-z])ci", path)}
    scripts = paths.scripts_in(commands) | about_tests
    return {posixpath.normpath(posixpath.join(folder, path)) for path in scripts}


def _escaping_link(file: File, change: Change) -> Iterator[Finding]:
    if not file.after or file.after.mode != SYMLINK:
        return
    target = file.new.decode(errors="replace")
    reached = posixpath.normpath(posixpath.join(posixpath.dirname(file.path), target))
    # Git follows chains of links within the tree, and says "symlink" when one leads out of it.
    asked = f"{change.head}:{file.path}\0".encode(errors="surrogateescape")
    followed = change.store.git("cat-file", "--batch-check", "--follow-symlinks", "-z", stdin=asked)
    if reached.split("/")[0] in ("", "..", ".git") or followed.startswith("symlink "):
        yield Finding("symlink", file.path, f"is a link to {target}, outside the tree.")


def large_file(file: File) -> Iterator[Finding]:
    if file.size > (LARGE_BINARY_BYTES if file.binary else MAX_FILE_BYTES):
        kind = "a binary" if file.binary else "a file"
        size = f"{file.size / 1e6:.1f} MB"
        yield Finding("large-binary", file.path, f"is {kind} of {size}. Keep it out of git.")


def conflict_markers(file: File) -> Iterator[Finding]:
    if b"<<<<<<<" in file.new or b">>>>>>>" in file.new:
        for number, line in file.added_lines():
            if re.match(r"(<{7}|>{7})( |$)", line):
                message = f"line {number} is a conflict marker. Resolve it."
                yield Finding("conflict-marker", file.path, message)
                return


def _whitespace(store: Store, base: str, head: str, config: Config) -> Iterator[Finding]:
    """Only a note: in a string the spaces are content, and the project's own linter can tell where that is."""
    attributes = store.folder / "base-attributes"
    attributes.write_bytes(store.files(base, [".gitattributes"]).get(".gitattributes", b""))
    setting = f"core.attributesFile={attributes}"
    report = store.git("-c", setting, "diff-tree", "-r", "--check", base, head, ok=(0, 2))
    seen = set()
    for path, line, fault in re.findall(r"(?m)^(?!\+)(.+?):(\d+): ((?!leftover).+)\.$", report):
        is_content = paths.is_test(path, config) or paths.matches(path, _SPACES_MATTER)
        if not (path in seen or is_content or config.is_bookkeeping(path)):
            seen.add(path)
            yield Finding("whitespace", path, f"line {line}: {fault}.", "note")


def _faults(store: Store, commit: str, config: Config) -> set[tuple[str, str]]:
    try:
        problems = Backlogs(backlog_files_at(store, commit, config), config.backlog_path).problems()
    except UsageError:
        return set()
    return {(problem.path, problem.fault) for problem in problems}


def backlog(
    store: Store, base: str | None, head: str, config: Config, changed: set[str]
) -> Iterator[Finding]:
    is_changed = any(map(config.is_backlog, changed))
    if not is_changed and not config.roadmap:
        return
    try:
        if not (files := backlog_files_at(store, head, config)):
            return
        tasks = Backlogs(files, config.backlog_path)
    except UsageError as error:
        yield Finding("backlog", config.backlog_path, str(error))
        return
    if is_changed and (faults := [problem for problem in tasks.problems() if not problem.advice]):
        old = _faults(store, base, config) if base else set()
        for problem in faults:
            if (problem.path, problem.fault) not in old:
                yield Finding("backlog", problem.path, problem.message)
    if config.roadmap:
        written = store.files(head, [config.roadmap]).get(config.roadmap, b"")
        if written.replace(b"\r\n", b"\n") != render(tasks).encode():
            yield Finding("roadmap", config.roadmap, "is stale. Run `loopbot backlog render` and commit it.")
