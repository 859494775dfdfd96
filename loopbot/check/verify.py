"""The ladder without a model, for anyone's commits."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from loopbot.check.results import ResultCache
from loopbot.core.errors import UsageError
from loopbot.core.evidence import Proof
from loopbot.core.progress import Progress
from loopbot.core.secrets import job_secrets
from loopbot.core.settings.config import CONFIG_PATH, LOCK_PATH
from loopbot.core.settings.packages import all_gates
from loopbot.core.threads import Remote
from loopbot.git.checkout import Checkout
from loopbot.git.origin import Origin
from loopbot.git.upstream import Upstream
from loopbot.git.work_folder import cache_folder, open_work_folder
from loopbot.proof import paths
from loopbot.proof.change import Change
from loopbot.proof.collect import Collector, require_packages
from loopbot.proof.ladder import prove
from loopbot.proof.packages import try_each_alone
from loopbot.proof.terms import Terms


class NoSettingsYet(UsageError):
    """The change is the one that adds loopbot."""


def verify_refs(folder: Path, base_ref: str | None, head_ref: str, asked: Terms, progress: Progress) -> Proof:
    """`asked` holds the tier and the paths that were given on the command line."""
    with open_change(folder, base_ref, head_ref, asked, progress) as (change, terms, collector):
        if change.base == change.head:
            progress.say(f"{head_ref} adds no commit to {base_ref or collector.stage.upstream.branch}.")
        return prove(change, terms, collector)


def warm_cache(folder: Path, ref: str, progress: Progress) -> str | None:
    """Run the gates on a commit that later changes will start from. Returns it, or None with no cache."""
    if not cache_folder():
        return None
    with open_change(folder, ref, ref, Terms(), progress) as (change, _, collector):
        for gate in all_gates(collector.config, "v0", "v1"):
            outcome = collector.outcome(change.base, gate, change.base)
            progress.say(f"{gate} {'passed' if outcome.ok else outcome.fault}.")
        try_each_alone(change.base, collector)
        return change.base


@contextmanager
def open_change(
    folder: Path, base_ref: str | None, head_ref: str, asked: Terms, progress: Progress
) -> Iterator[tuple[Change, Terms, Collector]]:
    checkout = Checkout(folder)
    head = checkout.commit(head_ref)
    if not head:
        remedy = "Commit your work, or see `git branch -a`."
        raise UsageError(f"--head {head_ref} names no commit here.", remedy)
    base_ref, judge = _with_the_base_setting(checkout, base_ref)
    if head_ref == "HEAD" and checkout.uncommitted():
        progress.say("Uncommitted work is not part of the proof.")
    with open_work_folder(checkout, cache=cache_folder()) as work_folder:
        store = work_folder.store
        url = checkout.setting("remote.origin.url")
        token = os.environ.get("LOOPBOT_TOKEN", "")
        origin = Origin(store, Remote(url, "x-access-token", token)) if url else None
        tip = checkout.commit(base_ref) or checkout.commit(f"origin/{base_ref}")
        if not tip and origin and checkout.shallow:  # a CI checkout often holds one commit of one branch
            branch = base_ref.removeprefix("origin/")
            tip = origin.look(branch).get(branch)
        if not tip:
            raise UsageError(f"--base {base_ref} names no commit here.", "Fetch it, or see `git branch -a`.")
        base = origin.merge_base(tip, head) if origin else store.merge_base(tip, head)
        if not base:
            raise UsageError(f"{base_ref} and {head_ref} share no history.", "Name the right --base.")
        checkout.fill_in(*filter(checkout.commit, {tip, base, head, judge or tip}))
        files = store.files(judge or tip, [CONFIG_PATH, LOCK_PATH])
        settings = files.get(CONFIG_PATH)
        if settings is None and (added := store.files(head, [CONFIG_PATH]).get(CONFIG_PATH)) is not None:
            checkout.settings_from(added)
            raise NoSettingsYet(
                f"Nothing was proved: {base_ref} has no {CONFIG_PATH} yet, and a change never sets its own rules.",
                "The settings that this one adds are valid, and will judge changes once it is merged.",
            )
        if settings is None:
            reason = f"{base_ref} has no {CONFIG_PATH}, and the base's settings judge."
            raise UsageError(reason, "Run `loopbot init` and commit it there.")
        config = checkout.settings_from(settings, files.get(LOCK_PATH, b""))
        asked = asked.with_the_claim_of(store.subjects(f"{base}..{head}"))
        require_packages(store, tip, config)
        terms = replace(asked, secrets=job_secrets(os.environ, named=config.install_env))
        change = Change(store, base, head)

        def is_vouched(path: str) -> bool:
            return paths.matches(path, asked.allow) or paths.named(path, asked.allow)

        upstream = Upstream(base, _branch_name(checkout, base_ref), tip, origin, is_vouched)
        results = ResultCache(work_folder.cache)
        collector = Collector(work_folder, config, upstream, progress, results.recall)
        yield change, terms, collector
        results.store(collector.known.files(base))


def _with_the_base_setting(checkout: Checkout, given: str | None) -> tuple[str, str | None]:
    """The base, and the default branch's commit if its settings name that as `base`, since they judge work there."""
    is_known = bool(checkout.commit("origin/HEAD"))
    if given and not is_known and checkout.setting("remote.origin.url"):
        return given, None  # a guess at the default branch could be the very one that is judged
    default = "origin/HEAD" if is_known else ""
    with suppress(UsageError):
        default = default or checkout.default_branch()
        settings = checkout.git.raw("cat-file", "blob", f"{default}:{CONFIG_PATH}", ok=(0, 128))
        branch = checkout.settings_from(settings).base
        if branch and (not given or _branch_name(checkout, given) == branch):
            named = f"origin/{branch}" if checkout.commit(f"origin/{branch}") else branch
            return given or named, checkout.commit(default)
    return given or default or checkout.default_branch(), None


def _branch_name(checkout: Checkout, ref: str) -> str:
    """The branch that the ref stands for, or the default one if it is a tag or a commit."""
    options = ("--symbolic-full-name", "--verify", "-q", "--end-of-options")
    full = checkout.git("rev-parse", *options, ref, ok=(0, 1, 128))
    if found := re.fullmatch(r"refs/(?:heads|remotes/[^/]+)/(.+)", full):
        return found[1]
    if not checkout.commit(ref):  # it was found on the origin
        return ref.removeprefix("origin/")
    return checkout.default_branch_or("")
