"""The local forge as its one user sees it: a checkout, git, and the pages on the ledger's branch."""

import subprocess
from contextlib import ExitStack, contextmanager

from loopbot.core.threads import Ref, Remote
from loopbot.forge.local import BOT, Local
from loopbot.git.checkout import Checkout
from loopbot.git.origin import Origin
from loopbot.git.work_folder import open_work_folder
from tests.rig.site import Seen, push_files


class LocalSite:
    name, bot = "local", BOT

    def __init__(self, folder, default_branch, stack):
        self.folder, self._default, self._stack = folder, default_branch, stack
        self.env = {"LOOPBOT_FORGE": "local"}
        self.clone_url = str(folder)
        self._git("init", "-b", default_branch)
        self._git("config", "receive.denyCurrentBranch", "updateInstead")

    def _git(self, *arguments):
        return subprocess.run(
            ["git", *arguments], cwd=self.folder, check=True, capture_output=True, text=True
        ).stdout

    def forge(self, user=BOT):
        checkout = Checkout(self.folder)
        origin = Origin(
            self._stack.enter_context(open_work_folder(checkout)).store, Remote(str(checkout.git_dir))
        )
        return _EverFresh(Local(origin, user), origin)

    def open_issue(self, user, title, body=""):
        return Ref("issue", self.forge(user).open_issue(title, body))

    def say(self, user, ref, text):
        self.forge(user).comment(ref, text)

    def review(self, user, ref, text, path=None, line=None):
        self.say(user, ref, f"{path}:{line}: {text}" if path else text)

    def request_changes(self, user, ref, text):
        self.say(user, ref, text)

    def push_to_fork(self, user, branch, files):
        return push_files(self.clone_url, branch, files, self.clone_url, self._default)

    def open_pull(self, user, branch, title, fork=False):
        return Ref("pull", self.forge(user).open_pull(branch, self._default, title, "", draft=False).number)

    def close(self, user, ref):
        self.forge(user).close(ref)

    def merge(self, ref, method="merge", delete_branch=False):
        branch = self.forge().pull(ref.number).branch
        try:
            if method == "rebase":
                self._git("cherry-pick", "--ff", f"HEAD..{branch}")
            else:
                self._git("merge", "--squash" if method == "squash" else "--no-ff", "--no-commit", branch)
                self._git("commit", "--no-edit")
        except subprocess.CalledProcessError:
            self._git("reset", "--hard")
            raise
        if delete_branch:
            self._git("branch", "-D", branch)

    def comments(self, ref):
        return [(each.author, each.body) for each in self.forge().comments(ref) if each.kind == "comment"]

    def inline_notes(self, ref):
        notes = [each for each in self.forge().comments(ref) if each.kind == "inline"]
        return [(note.author, note.path, note.line, note.body) for note in notes]

    def issues(self):
        pages = [page for page in self.forge().pages().values() if page.ref.kind == "issue"]
        return [Seen(page.ref, page.title, page.body, "open" if page.open else "closed") for page in pages]

    def pulls(self):
        forge = self.forge()
        pulls = [forge.pull(number) for number, page in forge.pages().items() if page.ref.kind == "pull"]
        return [
            Seen(Ref("pull", p.number), p.title, p.body, p.state, p.branch, p.base, p.draft) for p in pulls
        ]

    def status(self, commit):
        return next(
            (page.statuses[commit] for page in self.forge().pages().values() if commit in page.statuses), None
        )


class _EverFresh:
    """A job looks at the branches before it asks the local forge anything. So does this."""

    def __init__(self, forge, origin):
        self._forge, self._origin = forge, origin

    def __getattr__(self, name):
        self._origin.look()
        return getattr(self._forge, name)


@contextmanager
def open_site(folder, default_branch="main"):
    with ExitStack() as stack:
        yield LocalSite(folder, default_branch, stack)
