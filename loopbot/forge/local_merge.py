"""Merging on the local forge: one push to the base, in the checkout itself."""

from loopbot.core.errors import Refused
from loopbot.core.threads import Pull
from loopbot.git.origin import Origin


def land(origin: Origin, pull: Pull, is_current: bool) -> None:
    moved = Refused(f"{pull.base} has moved.")
    if not (tip := origin.heads.get(pull.base)):
        raise Refused(f"{pull.base} is gone.")
    if origin.merge_base(tip, pull.head) != tip and is_current:
        raise moved
    landing = pull.head
    own_line = origin.store.git("rev-list", "--first-parent", "--parents", f"{tip}..{pull.head}").splitlines()
    if not own_line or own_line[-1].split()[1:2] != [tip]:  # the base's own commits stay its first parents
        tree, conflicts = origin.store.merge(tip, pull.head)
        if conflicts:
            raise Refused(f"{pull.branch} conflicts with {pull.base} in {', '.join(conflicts)}.")
        message = f"Merge branch '{pull.branch}' into {pull.base}\n\n"
        landing = origin.commit(tree, {}, message, [tip, pull.head])
    try:
        is_pushed = origin.push({pull.base: landing}, with_work_tree=True)
    except Refused as refusal:
        remedy = (
            f"If {pull.base} is checked out, commit or stash the changes there, or switch to another branch."
        )
        raise Refused(refusal.reason, remedy) from None
    if not is_pushed:
        raise moved
