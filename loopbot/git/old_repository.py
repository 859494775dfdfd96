"""A repository as it stood at one commit, with not one object that came later."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from loopbot.git.checkout import Checkout
from loopbot.git.store import Edits, Store, make_git_dir
from loopbot.git.upstream import TAG_SEARCH_DEPTHS


@contextmanager
def repository_at(checkout: Checkout, commit: str, edits: Edits, branch: str) -> Iterator[Checkout]:
    """Its one branch has the edits on top of the commit. To the sandbox it stands where the checkout does."""
    with TemporaryDirectory(prefix="loopbot-past-") as name:
        folder = Path(name).resolve()
        store, git_dir = Store(folder / "store", checkout), folder / "past/.git"
        tip = store.commit(commit, edits, "Prepare the backtest")
        # A partial clone lacks its older files, and fetching those could take hours.
        depth = 2 if checkout.partial else max(TAG_SEARCH_DEPTHS)
        commits = store.git("rev-list", f"-{depth}", tip).split()
        tags = _tags_of(checkout, set(commits))
        wanted = "\n".join([*commits, *tags.values()]).encode()
        objects = store.git.raw("rev-list", "--objects", "--no-walk", "--stdin", stdin=wanted)
        make_git_dir(git_dir, checkout, [], bare=False)
        (git_dir / "objects/pack").mkdir()
        store.git("pack-objects", "-q", "--window=0", str(git_dir / "objects/pack/pack"), stdin=objects)
        if edge := _edge(store, commits):
            (git_dir / "shallow").write_text("\n".join(edge) + "\n")

        past = Checkout(git_dir.parent, stands_for=checkout)
        refs = {f"refs/heads/{branch}": tip, f"refs/remotes/origin/{branch}": tip, **tags}
        script = "".join(f"create {ref} {target}\n" for ref, target in refs.items())
        git = store.git.with_env(GIT_DIR=git_dir, GIT_ALTERNATE_OBJECT_DIRECTORIES="")
        git("update-ref", "--stdin", stdin=script.encode(errors="surrogateescape"))
        git("symbolic-ref", "refs/remotes/origin/HEAD", f"refs/remotes/origin/{branch}")
        yield past


def _tags_of(checkout: Checkout, commits: set[str]) -> dict[str, str]:
    layout = "--format=%(refname) %(objectname) %(*objectname)"
    rows = (line.split() for line in checkout.git("for-each-ref", layout, "refs/tags").splitlines())
    return {row[0]: row[1] for row in rows if row[-1] in commits}


def _edge(store: Store, commits: list[str]) -> list[str]:
    """Those with a parent that is not among them, whether it is too old or the clone never had it."""
    listed = store.git("rev-list", "--no-walk", "--parents", "--stdin", stdin="\n".join(commits).encode())
    kept, cut = set(commits), store.cuts()
    rows = (line.split() for line in listed.splitlines())
    return [commit for commit, *parents in rows if commit in cut or not kept.issuperset(parents)]
