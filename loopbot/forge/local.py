"""The forge for a repository that has none: branches in the checkout, threads on the ledger's branch."""

import re
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any, Literal

import msgspec
from msgspec import Struct

from loopbot.core import clock
from loopbot.core.errors import NotFound, Refused, UsageError
from loopbot.core.settings.config import BRANCH_PREFIX, LEDGER_BRANCH
from loopbot.core.threads import Check, Comment, Diagnosis, Needs, Place, Pull, Ref, Remote, Thread
from loopbot.forge import local_merge, merging
from loopbot.forge.places import not_the_head, require_in_diff
from loopbot.forge.protocol import MOST_OPEN_PULLS, StatusState
from loopbot.git.origin import Origin
from loopbot.git.pictures_on_disk import write_out
from loopbot.ledger.shared_branch import SharedBranch

BOT = "loopbot"


class Page(Struct, kw_only=True):
    """One thread, as stored in forge/<number>.json."""

    v: Literal[1] = 1
    ref: Ref
    title: str
    body: str
    author: str
    updated: float = 0
    open: bool = True
    comments: list[Comment] = []
    branch: str = ""
    base: str = ""
    fork_point: str = ""  # the base's commit, and the branch's, when it was opened
    first: str = ""
    draft: bool = False
    statuses: dict[str, tuple[StatusState, str]] = {}

    def thread(self) -> Thread:
        return Thread(
            ref=self.ref,
            title=self.title,
            body=self.body,
            author=self.author,
            open=self.open,
            updated=self.updated,
        )


class Local:
    name = "local"

    def __init__(self, origin: Origin, user: str = BOT) -> None:
        self._origin, self._user = origin, user
        self._branch = SharedBranch(origin)
        self._pages: dict[int, Page] = {}
        self._default = origin.store.checkout.default_branch()

    def pages(self) -> dict[int, Page]:
        if self._branch.catch_up():
            self._pages = {}
            for path, data in self._branch.read("forge").items():
                try:
                    page = msgspec.json.decode(data, type=Page)
                except ValueError as error:
                    reason = f"{LEDGER_BRANCH}:{path} is damaged, or from a later release ({error})."
                    raise UsageError(reason, "Upgrade loopbot, or restore that file.") from None
                self._pages[page.ref.number] = page
        return dict(sorted(self._pages.items()))

    def _page(self, number: int) -> Page:
        if page := self.pages().get(number):
            return page
        raise NotFound(f"The local forge has no thread {number}.")

    def _save(self, make: Callable[[], Page]) -> Page:
        """`make` runs again, on fresh pages, after a lost race."""

        def attempt() -> Page:
            page = msgspec.structs.replace(make(), updated=clock.now())
            text = msgspec.json.format(msgspec.json.encode(page)) + b"\n"
            self._branch.swap({f"forge/{page.ref.number}.json": text}, f"thread {page.ref.number}")
            return page

        page = self._branch.until_won(attempt)
        self._pages[page.ref.number] = page
        return page

    def _edit(self, number: int, **fields: object) -> None:
        self._save(lambda: msgspec.structs.replace(self._page(number), **fields))

    def default_branch(self) -> str:
        return self._default

    def remote(self) -> Remote:
        return Remote(str(self._origin.store.checkout.git_dir))

    def login(self) -> str:
        return BOT

    def author(self) -> str:
        return ""

    def can_write(self, user: str) -> bool:
        return bool(user)  # whoever can comment here can write to the repository

    def changed(self, since: float) -> list[Thread]:
        return [page.thread() for page in self.pages().values() if page.updated >= since]

    def thread(self, ref: Ref) -> Thread:
        return self._page(ref.number).thread()

    def requested(self, label: str) -> list[Thread]:
        return []

    def requesters(self, issue: Thread, label: str) -> list[str]:
        return []

    def comments(self, ref: Ref) -> list[Comment]:
        return self._page(ref.number).comments

    def comment(self, ref: Ref, body: str) -> None:
        self._say(ref, body)

    def note(self, ref: Ref, body: str, place: Place) -> None:
        pull = self.pull(ref.number)
        if pull.head != place.commit:
            raise not_the_head(place)
        base = self._tip(pull.base)
        start = self._origin.merge_base(base, pull.head) if base else None
        require_in_diff(self._origin.store.patch(start, pull.head, "--find-renames") if start else b"", place)
        self._say(ref, body, kind="inline", path=place.path, line=place.line)

    def _say(self, ref: Ref, body: str, **fields: Any) -> None:
        def with_comment() -> Page:
            page = self._page(ref.number)
            key = f"{ref.number}.{len(page.comments)}"
            new = Comment(id=key, author=self._user, body=body, created=clock.now(), **fields)
            return msgspec.structs.replace(page, comments=[*page.comments, new])

        self._save(with_comment)

    def reply(self, ref: Ref, to: Comment, body: str) -> None:
        self.comment(ref, body)

    def image(self, url: str, most_bytes: int, by_an_operator: bool) -> bytes:
        raise Refused("The local forge hosts no images.")

    def picture_url(self, commit: str, path: str) -> str:
        return write_out(self._origin.store, f"{commit}:{path}", path).as_uri()

    def _next(self, kind: Literal["issue", "pull"]) -> Ref:
        return Ref(kind, max(self.pages(), default=0) + 1)

    def open_issue(self, title: str, body: str) -> int:
        page = self._save(lambda: Page(ref=self._next("issue"), title=title, body=body, author=self._user))
        return page.ref.number

    def edit_issue(self, number: int, body: str) -> None:
        self._edit(number, body=body)

    def close(self, ref: Ref) -> None:
        if self._page(ref.number).open:
            self._edit(ref.number, open=False)

    def pull(self, number: int) -> Pull:
        page = self._page(number)
        if page.ref.kind != "pull":
            raise NotFound(f"Thread {number} of the local forge is not a pull request.")
        head = self._tip(page.branch)
        merged = self._merged(page, head or page.first)
        return Pull(
            number=number,
            url=page.branch,
            state="merged" if merged else "open" if page.open and head else "closed",
            title=page.title,
            body=page.body,
            branch=page.branch,
            base=page.base,
            head=merged or head or page.first,
            draft=page.draft,
            author=page.author,
        )

    def _tip(self, branch: str) -> str | None:
        return self._origin.heads.get(branch) or self._origin.look(branch).get(branch)

    def _merged(self, page: Page, head: str) -> str | None:
        """The branch commit that landed: as an ancestor, or by its trailers after a squash or a rebase."""
        store, target = self._origin.store, self._tip(page.base)
        if not target or target == page.fork_point:
            return None
        head = head if self._tip(page.branch) else next(reversed(page.statuses), head)
        here = None not in store.sizes([page.first, head])
        if here and store.merge_base(page.first, target) == page.first:
            return store.merge_base(head, target)
        landed = store.git("log", "--format=%B", f"{page.fork_point}..{target}")
        item = re.sub(r"--\d+$", "", page.branch.removeprefix(BRANCH_PREFIX))
        if not re.search(rf"(?m)^\s*Loop-Item: {re.escape(item)}\s*$", landed):
            return None
        layout = "--format=%H %P|%(trailers:key=Loop-Run)"
        runs = store.git("log", layout, f"{page.fork_point}..{head}") if here else ""
        fixes = re.findall(r"(?m)^(\w+) (\w+)\|(Loop-Run: \S+)", runs)
        # A squash that has the run before the last, and not the last, was made just before that fix.
        lost_a_fix = len(fixes) > 1 and fixes[0][2] not in landed and fixes[1][2] in landed
        return fixes[0][1] if lost_a_fix else head

    def find_pull(self, branch: str) -> Pull | None:
        numbers = [number for number, page in self.pages().items() if page.branch == branch]
        return self.pull(numbers[-1]) if numbers else None

    def open_pulls(self) -> list[Pull]:
        pages = sorted(self.pages().values(), key=lambda page: page.updated, reverse=True)
        pulls = (self.pull(page.ref.number) for page in pages if page.ref.kind == "pull" and page.open)
        return list(islice((pull for pull in pulls if pull.state == "open"), MOST_OPEN_PULLS))

    def has_pull_into(self, branch: str) -> bool:
        numbers = [number for number, page in self.pages().items() if page.base == branch]
        return any(self.pull(number).state == "open" for number in numbers)

    def open_pull(self, branch: str, base: str, title: str, body: str, draft: bool) -> Pull:
        first, fork_point = self._tip(branch), self._tip(base)
        if not first or not fork_point or ((found := self.find_pull(branch)) and found.state == "open"):
            raise Refused(f"{branch} or {base} is missing, or {branch} has a pull request already.")
        page = Page(ref=Ref("pull", 0), title=title, body=body, author=self._user, draft=draft, branch=branch)
        page.base, page.first, page.fork_point = base, first, fork_point
        return self.pull(self._save(lambda: msgspec.structs.replace(page, ref=self._next("pull"))).ref.number)

    def update_pull(self, number: int, title: str, body: str, draft: bool) -> None:
        self._edit(number, title=title, body=body, draft=draft)

    def retarget(self, number: int, base: str) -> None:
        self._edit(number, base=base)

    def only_rebases(self, base: str) -> bool:
        return False

    def objectors(self, number: int) -> list[str]:
        return []  # it has comments, and no verdicts

    def merge(self, number: int, head: str, is_current: bool) -> bool:
        page = self._page(number)
        self._origin.look(page.branch, page.base)
        if not merging.is_merged(pull := self.pull(number), head):
            local_merge.land(self._origin, pull, is_current)
        return True

    def add_labels(self, number: int, labels: Sequence[str]) -> list[str]:
        return []

    def request_reviews(self, number: int, logins: Sequence[str]) -> list[str]:
        return []

    def set_status(self, commit: str, state: StatusState, description: str) -> None:
        pages = [page for page in self.pages().values() if self._origin.heads.get(page.branch) == commit]
        for page in pages[-1:]:
            self._edit(page.ref.number, statuses={**page.statuses, commit: (state, description)})

    def checks(self, commit: str) -> list[Check]:
        return []

    def log_tail(self, check: Check) -> str:
        return check.summary

    def dispatch(self) -> bool:
        return False

    def diagnose(self, needs: Needs) -> list[Diagnosis]:
        remedy = "To use a hosted forge, set LOOPBOT_TOKEN."
        lines = [Diagnosis("forge", "warning", "local: pull requests are branches in this checkout", remedy)]
        if needs.config.merge:
            detail = (
                f"loopbot moves {needs.base} itself; while that is checked out, only if its files are clean"
            )
            lines.append(Diagnosis("merging", "ok", detail))
        return lines
