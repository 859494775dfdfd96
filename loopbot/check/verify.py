"""The ladder without a model, for anyone's commits."""

import os
from pathlib import Path

from msgspec.structs import replace

from loopbot.core.config import CONFIG_PATH
from loopbot.core.errors import UsageError
from loopbot.core.evidence import Proof
from loopbot.core.progress import Progress
from loopbot.core.secrets import job_secrets
from loopbot.core.settings import parse_settings
from loopbot.core.threads import Remote
from loopbot.core.tier import kind_of
from loopbot.proof.change import Change
from loopbot.proof.gates import open_gates
from loopbot.proof.ladder import prove
from loopbot.proof.terms import Terms
from loopbot.repo.checkout import Checkout
from loopbot.repo.origin import Origin
from loopbot.repo.work_folder import open_work_folder


def verify_refs(folder: Path, base_ref: str | None, head_ref: str, asked: Terms, progress: Progress) -> Proof:
    """`asked` holds the tier and the paths that were given on the command line."""
    checkout = Checkout(folder)
    head = checkout.commit(head_ref)
    if not head:
        remedy = "Commit your work, or see `git branch -a`."
        raise UsageError(f"--head {head_ref} names no commit here.", remedy)
    base_ref = base_ref or ("origin/HEAD" if checkout.commit("origin/HEAD") else checkout.default_branch())
    if head_ref == "HEAD" and checkout.uncommitted():
        progress.say("Uncommitted work is not part of the proof.")
    with open_work_folder(checkout) as work_folder:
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
        settings = store.files(tip, [CONFIG_PATH]).get(CONFIG_PATH)
        if settings is None:
            reason = f"{base_ref} has no {CONFIG_PATH}, and the base's settings judge."
            raise UsageError(reason, "Run `loopbot init` and commit it there.")
        config = parse_settings(settings)
        if base == head:
            progress.say(f"{head_ref} adds no commit to {base_ref}.")
        kind = kind_of(store.subjects(f"{base}..{head}"))
        terms = replace(asked, kind=kind, secrets=job_secrets(os.environ))
        change = Change(store, base, head)
        gates = open_gates(work_folder, config, progress)
        return prove(change, config, terms, gates, progress)
