"""Having a model mend the settings. It proposes, and each answer is replayed and judged."""

import codecs
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from loopbot.agent import roles
from loopbot.agent.conversation import ModelSession, NoResult
from loopbot.core.errors import Cause, Halt, LoopbotError, NoBrowser, ServiceError, UsageError
from loopbot.core.settings.config import CONFIG_PATH, LOCK_PATH, Config
from loopbot.core.settings.extends import SharedFile
from loopbot.core.settings.packages import all_gates
from loopbot.core.settings.parse import parse_draft
from loopbot.core.settings.tools_lock import lock_file
from loopbot.core.text import count, one_line
from loopbot.core.threads import Diagnosis
from loopbot.sandbox.tools.shelf import MACHINE
from loopbot.setup import brief, limits
from loopbot.setup.losses import losses
from loopbot.setup.pages import MAY_HAVE_AN_APP, has_pages
from loopbot.setup.replay import Replay, Site, replay
from loopbot.setup.workbench import Workbench

MOST_ANSWERS = 5


class Version(Struct, frozen=True):
    """Of the settings, with what the judge made of it."""

    text: bytes
    config: Config
    replay: Replay
    notes: list[str] = []


class Mending(Struct):
    """It is filled in as the work goes, so that it can be told however that ends."""

    draft: Version
    shared: dict[SharedFile, bytes] = {}  # what the draft extends, nearest first
    tried: list[str] = []  # a line for each answer
    accepted: Version | None = None
    left: list[Diagnosis] = []  # what the last settings that were tried still lack
    stopped: Cause | None = None

    @property
    def files(self) -> dict[str, bytes | None]:
        """As they are to be; None for one that is not needed."""
        if not self.accepted:
            return {}
        tools, text = self.accepted.config.tools, self.accepted.text
        if MACHINE in tools.builds:
            return {CONFIG_PATH: text}
        tools = replace(tools, builds=tools.builds | {MACHINE: self.accepted.replay.builds})
        return {CONFIG_PATH: text, LOCK_PATH: lock_file(tools) if tools.wanted else None}


def mend(
    site: Site,
    text: bytes,
    lock: bytes,
    open_session: Callable[[], ModelSession],
    from_people: Sequence[str] = (),
) -> Mending:
    """The session is opened only if the draft needs it."""
    origin, shared = site.upstream.origin, dict[SharedFile, bytes]()

    def read_shared(file: SharedFile) -> bytes:
        shared[file] = site.folder.checkout.shared_file(file, origin.remote if origin else None)
        return shared[file]

    config = parse_draft(text, lock, read_shared)
    site.progress.say(f"Trying the settings as they stand, on {site.upstream.commit[:7]}.")
    try:
        found = replay(site, config, is_proposed=False)
    except ServiceError as error:  # which no setting mends
        checks = [Diagnosis.of_error("gates", error)]
        return Mending(Version(text, config, Replay(checks)), left=checks, stopped=error)
    if not all_gates(config, "v1"):
        found = replace(found, checks=[*found.checks, limits.NO_GATE])
    draft = Version(text, config, found)
    mending = Mending(draft, shared, left=[*found.faults, *found.doubts])
    mending.accepted = None if found.faults else draft
    if _may_find_an_app(site, config):
        mending.left.append(MAY_HAVE_AN_APP)
    if mending.left:
        try:
            with closing(Workbench(site, config)) as bench:
                _converse(site, mending, lock, open_session(), bench, from_people)
        except (Halt, LoopbotError, NoResult) as cause:
            mending.stopped = cause
    return mending


def _may_find_an_app(site: Site, draft: Config) -> bool:
    if draft.app or not has_pages(site.folder.store.listing(site.upstream.commit), draft):
        return False
    from loopbot.sandbox.browser.kit import find_browser

    try:
        return bool(find_browser())
    except NoBrowser as why:
        site.progress.say(f"No `app` is looked for. {why}")
        return False


def _converse(
    site: Site,
    mending: Mending,
    lock: bytes,
    session: ModelSession,
    bench: Workbench,
    from_people: Sequence[str],
) -> None:
    """A warning stands once the model has heard of it, and has said why."""
    draft = mending.draft
    site.progress.say(f"Asking {session.config.models.planner}: {_in_brief(mending.left)}")
    bench.equip(draft.config, draft.replay)
    text = draft.text.decode("utf-8-sig", "replace")
    checks = [*draft.replay.checks, *(each for each in mending.left if each is MAY_HAVE_AN_APP)]
    opening = brief.opening(site, text, mending.shared, checks, from_people)
    conversation = roles.configurer(session, bench.tools, opening)
    heard, known = {each.name for each in mending.left}, [draft]
    answer: roles.Configure = conversation.run()
    for number in range(1, MOST_ANSWERS + 1):
        bench.tools.close_shell()  # its services would be in the way of the replay's
        site.progress.say(f"Replaying answer {number} of at most {MOST_ANSWERS}.")
        version = _judged(site, mending, answer, lock, known)
        known.append(version)
        found = version.replay
        mending.left = [*found.faults, *found.doubts]
        mending.tried.append(_in_brief(mending.left) or "It passed.")
        site.progress.say(f"Answer {number}: {mending.tried[-1]}")
        if not found.faults:
            mending.accepted = version
            if not found.doubts or (answer.notes and heard.issuperset(each.name for each in found.doubts)):
                return
        if number < MOST_ANSWERS:
            heard |= {each.name for each in found.doubts}
            is_new_tree = found.has_run and bench.equip(version.config, found)
            answer = conversation.push_back(_objection(found, MOST_ANSWERS - number, is_new_tree))
    raise NoResult(f"All {MOST_ANSWERS} answers are used.")


def _judged(
    site: Site, mending: Mending, answer: roles.Configure, lock: bytes, known: list[Version]
) -> Version:
    draft = mending.draft
    text = _saved_like(draft.text, answer.settings)
    try:
        config = parse_draft(text, lock, partial(limits.one_of, mending.shared))
    except UsageError as error:
        return Version(text, draft.config, Replay([Diagnosis.of_error("settings", error)]))
    files = site.folder.store.listing(site.upstream.commit)
    if oversteps := list(limits.oversteps(draft.config, config, files)):
        return Version(text, draft.config, Replay(oversteps))
    for earlier in known:
        if earlier.config == config and earlier.replay.has_run:
            return replace(earlier, notes=answer.notes)
    is_proposed = limits.brings_new_steps(draft.config, config)
    to_try = limits.without_secrets(config) if is_proposed else config
    found = replay(site, to_try, is_proposed, partial(losses, draft.config, draft.replay.outcomes))
    if config.app != draft.config.app and not (found.faults or found.passes("app")):
        untried = Diagnosis("app", "failed", "it could not be tried here", "Leave it as the draft has it.")
        found = replace(found, checks=[*found.checks, untried])
    return Version(text, config, found, answer.notes)


def _saved_like(draft: bytes, settings: str) -> bytes:
    """With its byte order mark and its line endings, so that the difference holds only what has changed."""
    mark = codecs.BOM_UTF8 if draft.startswith(codecs.BOM_UTF8) else b""
    ending = b"\r\n" if b"\r\n" in draft else b"\n"
    return mark + b"".join(line + ending for line in settings.strip("\ufeff\r\n").encode().splitlines())


def _objection(found: Replay, answers_left: int, is_new_tree: bool) -> str:
    warned = "It passes, with warnings. Mend them, or answer the same with `notes` on why not."
    shell = "a new checkout, with these settings' tools and services" if is_new_tree else "been restarted"
    rest = f"You have {count(answers_left, 'answer')} left. Your shell has {shell}."
    return f"{'Refused.' if found.faults else warned} {rest}\n{brief.seen(found.checks)}"


def _in_brief(checks: Sequence[Diagnosis]) -> str:
    lines = [f"{each.name}: {one_line(each.detail.splitlines()[0]).rstrip('.')}." for each in checks]
    return " ".join(lines[:3]) + (f" And {len(lines) - 3} more." if len(lines) > 3 else "")
