"""Finding the pull request's template, on the default branch as a forge does."""

from functools import lru_cache

from loopbot.core.templates import NO_TEMPLATE, find_template
from loopbot.git.files import Tree, Unreachable
from loopbot.loop.work.context import Context
from loopbot.render.template import MOST_CHARACTERS


@lru_cache(maxsize=1)
def template_of(context: Context) -> str:
    """Empty if there is none."""
    services, base, named = context.services, context.base, context.config.pull_request.template
    if named.lower() in (NO_TEMPLATE, "false"):
        return ""
    is_the_default = base.settings_commit == base.commit
    tree = context.base_tree if is_the_default else Tree(context.store, base.settings_commit)
    name = named or find_template(tree.blobs, services.forge.name)
    try:
        if name and (path := tree.resolve(name)):
            return services.as_prose(tree.text(path, MOST_CHARACTERS))
        why = f"is not on {services.default_branch}"
    except Unreachable as unreachable:
        why = str(unreachable)
    if name:
        context.say(f"Warning: the template {name} is left out: it {why}.")
    return ""
