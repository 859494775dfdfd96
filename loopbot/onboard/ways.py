"""The settings by which `init` fits loopbot to a team's ways, each with what showed it."""

import re
from collections.abc import Collection, Iterator

from msgspec import Struct

from loopbot.core.settings.config import CONFIG_PATH, SIGNING_KEY
from loopbot.core.templates import find_template
from loopbot.git.checkout import Checkout
from loopbot.onboard.history import Habits, branch_that_takes_merges

_DCO = re.compile(r"(?i)(\.github/|\.gitea/|\.gitlab/|docs/)?dco(\.(md|txt|rst|ya?ml))?")
_COMMIT_LINTER = re.compile(r"\.commitlintrc(\.\w+)?|commitlint\.config\.\w+")


class Way(Struct, frozen=True):
    key: str  # with a dot, if it is in a section
    value: str
    why: str

    def __str__(self) -> str:
        return f"Set `{self.key}: {self.value}`: {self.why}."


def find_ways(files: Collection[str], habits: Habits, forge: str, is_named: bool) -> Iterator[Way]:
    """A forge that was only guessed is not written: a token goes where that setting says."""
    if forge != "local" and is_named:
        yield Way("forge", forge, "you named it, and no other command need be told")
    if why := why_sign_off(files, habits):
        yield Way("commit.signoff", "true", why)
    if habits.has_plain_subjects and not any(map(_COMMIT_LINTER.fullmatch, files)):
        yield Way("commit.subject", "plain", f"{habits.plain} have no prefix like `fix:`")
    if template := find_template(files, forge):
        yield Way("pull_request.template", template, "the model fills in the repository's own template")
    if forge != "local":
        yield Way("bookkeeping", "separate", "pull requests then never conflict over loopbot's own files")


def why_sign_off(files: Collection[str], habits: Habits) -> str:
    """Empty if nothing shows that the project asks for it."""
    if habits.signed_off.is_a_habit:
        return f"{habits.signed_off} are signed off"
    return next((f"{path} asks for a sign-off" for path in sorted(filter(_DCO.fullmatch, files))), "")


def left_to_a_person(checkout: Checkout, habits: Habits) -> Iterator[str]:
    if habits.signed.is_a_habit:
        yield (
            f"People sign their commits here. For loopbot to sign its own, put an SSH key in {SIGNING_KEY}, "
            "and register it as a signing key of the token's account."
        )
    if branch := branch_that_takes_merges(checkout):
        yield f"Most recent merges went into {branch}. If loopbot's should too, add `base: {branch}` to {CONFIG_PATH}."
