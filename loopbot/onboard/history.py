"""What a project's history shows of how its people commit and where they merge."""

import re

from msgspec import Struct

from loopbot.git.checkout import Checkout

MOST_READ, RECENT = 300, 50  # bots may have made most of those that are read
FEWEST, FEWEST_SUBJECTS = 5, 10  # early subjects are a poor guide
HABIT = 0.8
RECENT_MERGES = 10
_BOT = re.compile(r"(?i)\[bot\]|\b(bot|dependabot|renovate(bot)?|loopbot|github.actions|weblate)\b|_bot_")
_CONVENTIONAL = re.compile(
    r"(?i)(feat|fix|docs|style|refactor|perf|tests?|build|ci|chore|revert)(\(.*\))?!?: "
)
_MERGED = re.compile(r"Merge (pull request|branch) .*|Merged in .*|.*\([#!]\d+\)")


class Share(Struct, frozen=True):
    some: int
    of: int

    @property
    def is_a_habit(self) -> bool:
        return self.of >= FEWEST and self.some >= HABIT * self.of

    def __str__(self) -> str:
        return f"{self.some} of the last {self.of} commits by people"


class Habits(Struct, frozen=True):
    signed_off: Share
    plain: Share
    signed: Share  # of those that their authors committed: a forge signs what it merges

    @property
    def has_plain_subjects(self) -> bool:
        return self.plain.of >= FEWEST_SUBJECTS and self.plain.is_a_habit


class _Commit(Struct, frozen=True):
    author: str
    committer: str
    is_signed: bool
    message: str


def habits(checkout: Checkout) -> Habits:
    head = checkout.commit("HEAD")
    listed = checkout.git.fields("rev-list", "--header", "--no-merges", f"-{MOST_READ}", head) if head else []
    commits = [commit for commit in map(_commit, listed) if _is_a_persons(commit)][:RECENT]
    return Habits(
        signed_off=_share([bool(re.search(r"(?mi)^Signed-off-by: .+@", each.message)) for each in commits]),
        plain=_share([not _CONVENTIONAL.match(each.message) for each in commits]),
        signed=_share([each.is_signed for each in commits if each.committer == each.author]),
    )


def _share(answers: list[bool]) -> Share:
    return Share(sum(answers), len(answers))


def _commit(raw: str) -> _Commit:
    header, _, message = raw.partition("\n\n")
    people = dict(re.findall(r"(?m)^(author|committer) (.*>)", header))
    message = re.sub(r"(?m)^    ", "", message)
    return _Commit(people.get("author", ""), people.get("committer", ""), "\ngpgsig" in header, message)


def _is_a_persons(commit: _Commit) -> bool:
    """git words a revert itself, and a shallow clone shows its oldest merge with no parents."""
    is_generated = commit.message.startswith(('Revert "', "Merge ")) or "\nLoop-Item: " in commit.message
    return not (is_generated or _BOT.search(commit.author))


def branch_that_takes_merges(checkout: Checkout) -> str:
    """One like `develop`, if it took more of the latest merges than the default branch."""
    tips = {name: _tip(checkout, name) for name in ("develop", "development", "dev")}
    if not any(tips.values()):
        return ""
    default = checkout.commit("refs/remotes/origin/HEAD")
    default = default or _tip(checkout, "main") or _tip(checkout, "master")
    theirs = _merges(checkout, default) if default else set()
    for name, tip in tips.items() if default else ():
        own = _merges(checkout, tip) if tip else set()
        latest = sorted(own ^ theirs, reverse=True)[:RECENT_MERGES]
        if len(own.intersection(latest)) > max(1, len(latest) / 2):
            return name
    return ""


def _tip(checkout: Checkout, branch: str) -> str | None:
    return checkout.commit(f"refs/remotes/origin/{branch}") or checkout.commit(f"refs/heads/{branch}")


def _merges(checkout: Checkout, tip: str) -> set[tuple[int, str]]:
    """The time and id of each, squashed ones too."""
    layout = ("--no-commit-header", "--format=%ct %H %s")
    lines = checkout.git("rev-list", "--first-parent", f"-{MOST_READ}", *layout, tip).split("\n")
    fields = (line.split(" ", 2) for line in lines)
    return {(int(time or 0), commit) for time, commit, subject in fields if _MERGED.fullmatch(subject)}
