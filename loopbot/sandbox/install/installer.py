"""Making a commit ready for commands: `install`, and then `setup`. Neither sees anything that it was not given."""

import os
import posixpath
import shutil
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from loopbot.core.errors import LACKS_A_FILE, SetupFailed, Unavailable
from loopbot.core.settings.config import CONFIG_PATH, Strings
from loopbot.core.settings.hosts import Host
from loopbot.git.store import SUBMODULE, Blob
from loopbot.sandbox.access import Access
from loopbot.sandbox.checkouts import Checkouts
from loopbot.sandbox.install.cache import InstallCache
from loopbot.sandbox.install.steps import ON_ANOTHER_TREE, ON_THE_BASE, HostsUnknown, Steps
from loopbot.sandbox.layers import GIT_DIR, Entries, Layers, copy_part, is_a_folder, is_the_same, merged
from loopbot.sandbox.stage import Stage
from loopbot.sandbox.work_tree import Conditions, WorkTree
from loopbot.system.folders import remove
from loopbot.system.once import Once

_READS_MORE = "reads-more"  # marks an install that reads files which `install_from` does not list
_GIT_SETTINGS = (
    "[safe]\ndirectory = *\n[user]\nname = loopbot\nemail = loopbot@example.invalid\n"  # tests commit
)
_IGNORES_THE_PROXY = (
    "It worked with the whole network, but not through the proxy at HTTPS_PROXY, which is a change's only way out. "
    "Move that part to an `install` with `install_from`, or set `sandbox.network: true`. "
    "If it calls a server of its own, set NO_PROXY and no_proxy to 127.0.0.1 in that command."
)
_TOKEN_NEEDS_A_LIST = (
    " It ran without `install_env`, since it could hand that to a change's code. "
    "Add `install_from: [{}]`, and move what needs the source to `setup`."
)


class Ecosystem(Struct, frozen=True):
    """What the languages know of installing."""

    is_input: Callable[[str], bool]  # it is under `install_from`; or, if that is not set, a manifest
    lock_files: Sequence[str]  # by name
    unlock: Callable[[str], str]  # a strict command -> one that may update its lock file


class Recipe(Struct, frozen=True):
    commit: str
    origin: str = ""  # the commit from which loopbot made it, if it did
    may_not_build: bool = False  # so a failure to is not tried again
    in_full: bool = False  # installed in a whole checkout, whatever `install_from` says
    shows_the_change: bool = False  # or git shows no difference from the base
    with_the_network: bool = False  # and not only the proxy; for the base alone
    turn: int = 0  # each later one is prepared afresh
    unlocked: bool = False  # the install may update its lock files


class Prepared(Struct, frozen=True):
    layers: Layers
    source: Layers  # those that hold the commit
    install: Layers  # the one that lies under those, with `install_from`
    own: Layers  # the folders that were made for it alone

    def tracked(self) -> Entries:
        found = merged(self.source, lambda folder: folder.startswith("tree") and folder != GIT_DIR)
        return {path: entry for path, entry in found.items() if path != GIT_DIR}

    def rewritten(self, layers: Layers) -> dict[str, Path | None]:
        """The tracked files that differ in a stack on top of this one, and where their new content is."""
        tracked = self.tracked()
        now, installed = (merged(each, tracked.__contains__) for each in (layers, self.install))
        found = {}
        for path, entry in tracked.items():
            if path.startswith("tree/") and not is_a_folder(entry):
                for other in (installed.get(path, entry), now.get(path)):
                    if not (other and is_the_same(entry, other)):
                        found[path.removeprefix("tree/")] = other and Path(other)
        return found


class Installer:
    def __init__(self, stage: Stage, ecosystem: Ecosystem) -> None:
        self.stage, self.ecosystem, self.checkouts = stage, ecosystem, Checkouts(stage)
        self._config, self._base = stage.config, stage.upstream.commit
        self._toolchains = stage.sandbox.languages
        self._downloads = [each for toolchain in self._toolchains for each in toolchain.download_caches]
        self._home = self._write_home()
        self._cache: Once[None, InstallCache] = Once()
        self._steps = Steps(stage, lambda: self.cache)
        self._lookups: Once[None, None] = Once()
        self._from_inputs: Once[str, Layers] = Once()
        self._installed: Once[Recipe, Prepared] = Once()
        self._prepared: Once[Recipe, Prepared] = Once()
        self._failures: dict[Recipe, SetupFailed] = {}

    @property
    def cache(self) -> InstallCache:
        return self._cache.get(None, lambda: InstallCache(self.stage, self._inputs(self._base)))

    def prepared(self, recipe: Recipe, conditions: Conditions = Conditions()) -> Prepared:  # noqa: B008
        """Raises SetupFailed. Unless it has company, that is after a try on a plain copy, and is remembered."""
        if recipe in self._failures:
            raise self._failures[recipe]
        try:
            return self._prepared.get(recipe, lambda: self._set_up(recipe, conditions))
        except HostsUnknown as unknown:
            self.learn_hosts(unknown.hosts, conditions)
            return self.prepared(recipe, conditions)
        except SetupFailed as error:
            if conditions.has_company or recipe.may_not_build:
                raise
            if self.stage.has_overlays and not conditions.plain:
                return self.prepared(recipe, replace(conditions, plain=True))
            self._failures[recipe] = self._explained(error, recipe)
            raise self._failures[recipe] from None

    def clean_tree(self, commit: str, origin: str = "", may_not_build: bool = False) -> Layers:
        """Installed and set up, where git shows no change. Raises SetupFailed."""
        prepared = self.prepared(Recipe(commit, origin, may_not_build))
        return (self.checkouts.refs(commit, hides_the_change=True), *prepared.layers)

    def learn_hosts(self, wanted: Collection[Host], conditions: Conditions = Conditions()) -> None:  # noqa: B008
        """Run what it takes on the base to tell whether its install uses these."""
        layers = (*self.checkouts.of(self._base, "", ()), self._home)
        with suppress(SetupFailed):
            layers = self.prepared(Recipe(self._base), conditions).layers

        def look_up() -> None:
            self._steps.look_up_a_package(self._work_tree(Recipe(self._base), layers, conditions))

        if not all(host.is_among(list(self.stage.sandbox.hosts_of_the_base)) for host in wanted):
            self._lookups.get(None, look_up)

    def forget(self, commit: str) -> None:
        """Free the disk of what was made for this commit."""
        for store in (self._prepared.made, self._installed.made):
            for recipe in [each for each in list(store) if each.commit == commit]:
                for folder in store.pop(recipe).own:
                    remove(folder)

    def is_a_lock_file(self, path: str) -> bool:
        return posixpath.basename(path) in self.ecosystem.lock_files

    def _set_up(self, recipe: Recipe, conditions: Conditions) -> Prepared:
        installed = self._installed.get(recipe, lambda: self._install(recipe, conditions))
        if not self._config.setup:
            return replace(installed, own=())
        tree = self._work_tree(recipe, installed.layers, conditions)
        self._steps.run("setup", self._config.setup, tree, self._access(recipe))
        if recipe == Recipe(self._base):
            self.cache.share("setup", tree.written(), self._downloads)
        return replace(installed, layers=(tree.written(), *installed.layers), own=(tree.room.own,))

    def _install(self, recipe: Recipe, conditions: Conditions) -> Prepared:
        config, commit = self._config, recipe.commit
        by_inputs = bool(config.install_from) and not recipe.in_full
        under = self._install_from_inputs(recipe, conditions) if by_inputs else ()
        if under and (under[0] / _READS_MORE).exists():
            by_inputs, under = False, self._downloads_of_the_base(conditions)
        shared = self.cache.shared
        source = self.checkouts.of(commit, recipe.origin, shared)
        layers = tuple(dict.fromkeys((*source, *shared, *under, self._home)))
        if by_inputs or not config.install:
            return Prepared(layers, source, under[:1], own=source[:-1])
        is_trusted = recipe.in_full and commit == self._base
        tree = self._work_tree(recipe, layers, conditions)
        self._run_install(recipe, tree, self._access(recipe), is_trusted)
        if recipe == Recipe(self._base):
            self.cache.share("install", tree.written(), self._downloads)
        return Prepared((tree.written(), *layers), source, (), own=(tree.room.own, *source[:-1]))

    def _install_from_inputs(self, recipe: Recipe, conditions: Conditions) -> Layers:
        """In a tree that holds only the files under `install_from`, so it holds for any commit with the same."""
        inputs, of_base = self._inputs(recipe.commit), self._inputs(self._base)
        if not inputs:
            reason = f"`install_from` in {CONFIG_PATH} matches no file of {recipe.commit[:7]}."
            raise Unavailable(reason, remedy="List the manifests and lock files that `install` reads.")
        changed = {path for path, _ in inputs.items() ^ of_base.items()}
        is_trusted = all(map(self.stage.upstream.is_vouched, changed))
        # No other tree repeats the base's, so it may use tools that ignore the proxy.
        access = ON_ANOTHER_TREE if changed else replace(ON_THE_BASE, network=True)

        def install_on(under: Layers, watched: Strings = ()) -> WorkTree:
            tree = WorkTree(self.stage, (*under, self._home), conditions)
            self.checkouts.write_some(recipe.commit, inputs, tree.upper)
            self.stage.hand_over(tree.upper)
            self._run_install(recipe, tree, replace(access, watched=watched), is_trusted)
            return tree

        def reads_more(*starts: Layers) -> bool:
            """With the other files there, it fails or opens one. Not every install can run on top of itself."""
            others = self.checkouts.empty_files(self.stage.store.listing(recipe.commit).keys() - inputs)
            for start in starts:
                with suppress(Unavailable):
                    install_on((others, *start), self.stage.store.others(recipe.commit, inputs)).close()
                    return False
            return True

        def install(under: Layers) -> Path:
            layer = install_on(under).written()
            if reads_more((layer, *under), under):
                (layer / _READS_MORE).touch()
            return layer

        def make() -> Layers:
            if not changed:
                return (self.cache.install or self.cache.keep_install(install(())),)
            downloads = self._downloads_of_the_base(conditions)
            return (install(downloads), *downloads)

        key = ascii((inputs, is_trusted, recipe.unlocked)) if changed else ""
        return self._from_inputs.get(key, make)

    def _downloads_of_the_base(self, conditions: Conditions) -> Layers:
        """With these, a private package needs no token. The change may be what mends the base's install."""
        layer = self.stage.new_folder()
        with suppress(Unavailable):
            copy_part(self._install_from_inputs(Recipe(self._base), conditions)[0], self._downloads, layer)
        return (layer,)

    def _inputs(self, commit: str) -> dict[str, Blob]:
        files = self.stage.store.listing(commit).items()
        is_input = self.ecosystem.is_input
        return {path: blob for path, blob in files if blob.mode != SUBMODULE and is_input(path)}

    def _work_tree(self, recipe: Recipe, layers: Layers, conditions: Conditions) -> WorkTree:
        refs = self.checkouts.refs(recipe.commit, hides_the_change=not recipe.shows_the_change)
        return WorkTree(self.stage, (refs, *layers), conditions)

    def _access(self, recipe: Recipe) -> Access:
        is_the_base = recipe.commit == self._base
        return replace(ON_THE_BASE, network=recipe.with_the_network) if is_the_base else ON_ANOTHER_TREE

    def _run_install(self, recipe: Recipe, tree: WorkTree, access: Access, is_trusted: bool) -> None:
        """Only trusted files meet `install_env`."""
        config, key = self._config, "trying install_from" if access.watched else "install"
        commands = [self.ecosystem.unlock(each) if recipe.unlocked else each for each in config.install]
        try:
            self._steps.run(
                key, commands, tree, replace(access, env=config.install_env if is_trusted else ())
            )
        except SetupFailed as error:
            raise Unavailable(error.reason + self._lacked(is_trusted), error.output) from None

    def _lacked(self, is_trusted: bool) -> str:
        names = self._config.install_env
        if names and not self._config.install_from:
            manifests = ", ".join(f"/{path}" for path in list(self._inputs(self._base))[:20])
            return _TOKEN_NEEDS_A_LIST.format(manifests or "its manifests")
        if names and not is_trusted:
            return " It ran without `install_env`, which a changed manifest gets only if a person names it."
        indexes = self.stage.sandbox.indexes()
        if shortened := [name for name, given in indexes.items() if given != os.environ[name]]:
            return f" It got {shortened[0]} without its login. To give it that, name it under `install_env`."
        unset = [name for name in names if not os.environ.get(name)]
        return f" The job has no {' or '.join(unset)}, which `install_env` names." if unset else ""

    def _explained(self, error: SetupFailed, recipe: Recipe) -> SetupFailed:
        """Find out whether `install_from` or the proxy is why the base fails."""
        trials = {LACKS_A_FILE: replace(recipe, in_full=True)} if self._config.install_from else {}
        if self.stage.sandbox.is_guarded:
            trials[_IGNORES_THE_PROXY] = replace(recipe, with_the_network=True)
        for remedy, trial in trials.items() if recipe == Recipe(self._base) and not error.advice else ():
            with suppress(SetupFailed):
                self._set_up(trial, Conditions())
                return Unavailable(error.reason, error.output, remedy)
        return error

    def _write_home(self) -> Path:
        layer, files = self.stage.new_folder(), {".gitconfig": _GIT_SETTINGS}
        for toolchain in self._toolchains:
            files |= toolchain.home_files
        for name, text in files.items():
            (layer / "home" / name).parent.mkdir(parents=True, exist_ok=True)
            (layer / "home" / name).write_bytes(os.fsencode(text.format(home=self.stage.work / "home")))
        (layer / "home/.loopbot").mkdir()
        for helper in (helper for toolchain in self._toolchains for helper in toolchain.helpers):
            shutil.copyfile(helper, layer / "home/.loopbot" / helper.name)
        return self.stage.hand_over(layer)
