"""Which packages a change may skip: those that passed in a tree with nothing of the others, if that tree is the same."""

from contextlib import suppress
from hashlib import sha256

from msgspec.structs import replace

from loopbot.core.errors import SetupFailed
from loopbot.core.settings.config import Config, Gates
from loopbot.core.settings.packages import Gate, affected, all_gates, gates_before, is_within
from loopbot.proof.change import Change
from loopbot.proof.collect import Collector
from loopbot.proof.languages.project import reached
from loopbot.proof.run import Run, Tree


def skipped_by(change: Change, collector: Collector) -> list[str]:
    config = collector.config
    touched = affected(config, [file.path for file in change.files if not config.is_bookkeeping(file.path)])
    trees = _own_trees(change.head, [name for name in config.packages if name not in touched], collector)
    known = collector.known.passes_alone
    return [name for name, tree in trees.items() if known.get(_key(name, tree, collector))]


def try_each_alone(base: str, collector: Collector) -> None:
    """Find out which packages need nothing but their `needs`."""
    config, known = collector.config, collector.known.passes_alone
    trees = _own_trees(base, list(config.packages), collector) if len(config.packages) > 1 else {}
    keys = {name: _key(name, tree, collector) for name, tree in trees.items()}
    runs = {key: _trials(name, trees[name], collector) for name, key in keys.items() if key not in known}
    with collector.pool.open():
        collector.begin(run for trials in runs.values() for run in trials)
        for key in keys.values():
            known[key] = known.pop(key) if key in known else all(_passes(run, collector) for run in runs[key])
    collector.runner.forget(but=Tree(base))


def _trials(package: str, own: Tree, collector: Collector) -> list[Run]:
    """Without the others, and again with them watched, since a test may read their files only if they are there."""
    config = replace(collector.config, gates=Gates())  # no top-level gate goes first
    alone = [Run(own, gate, own.commit, gates_before(config, gate)) for gate in _gates(package, config)]
    return [*alone, *(replace(run, tree=Tree(own.commit), watched=_others(own, collector)) for run in alone)]


def _others(own: Tree, collector: Collector) -> tuple[str, ...]:
    return collector.store.others(own.commit, collector.store.listing(collector.runner.commit_of(own)))


def _passes(run: Run, collector: Collector) -> bool:
    """With every test that passes in the whole tree, so that none is quietly skipped for lack of a package."""
    with suppress(SetupFailed):
        alone = collector.pool[run]
        whole = collector.outcome(run.base, run.gate, run.base)
        is_idle = alone.ran_nothing and "{files}" not in run.gate.run  # it may go by git's changes
        has_all = len(alone.named("passed")) >= len(whole.named("passed"))
        return alone.ok and whole.ok and has_all and not is_idle
    return False


def _gates(package: str, config: Config) -> list[Gate]:
    return [gate for gate in all_gates(config, "v0", "v1", "v2") if gate.package == package]


def _own_trees(commit: str, packages: list[str], collector: Collector) -> dict[str, Tree]:
    """The other packages keep only the files that say what is installed, so that the install still fits."""
    config, is_input = collector.config, collector.installer.ecosystem.is_input
    packages = [name for name in packages if _gates(name, config)]
    listed = collector.store.listing(commit) if packages else {}
    inputs = [(path, blob) for path, blob in listed.items() if is_input(path)]
    needs = {name: package.needs for name, package in config.packages.items()}
    trees = {}
    for name in packages:
        kept = reached(needs, name)
        outside = [other for other in config.packages if not any(is_within(other, each) for each in kept)]
        others = [other for other in outside if not any(is_within(each, other) for each in kept)]
        manifests = {path: blob for path, blob in inputs if any(is_within(path, other) for other in others)}
        trees[name] = Tree(commit).with_files({**dict.fromkeys(others), **manifests})
    return trees


def _key(package: str, tree: Tree, collector: Collector) -> str:
    """With all that was watched, since a folder that was not there could not be seen to be opened."""
    asked = ascii((_gates(package, collector.config), _others(tree, collector))).encode()
    return f"{collector.known.key(collector.runner.commit_of(tree))} {sha256(asked).hexdigest()[:24]}"
