"""With all of one main language's source made to fail on load, some gate must notice."""

from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from loopbot.core.settings.packages import Gate, all_gates
from loopbot.core.text import count
from loopbot.core.threads import Diagnosis
from loopbot.proof.change import Change, File
from loopbot.proof.collect import Collector
from loopbot.proof.judge import loading
from loopbot.proof.languages.language import RUBBISH
from loopbot.proof.outcome import Outcomes
from loopbot.proof.run import Tree, usual_run
from loopbot.proof.suite import Suite
from loopbot.setup.inventory import Inventory, language_name
from loopbot.setup.wording import OR_PROTECT


def try_each(head: str, suites: Outcomes, inventory: Inventory, collector: Collector) -> Iterator[Diagnosis]:
    """One that has no tests needs a quick check at least. A project with no tests at all has been told so."""
    tested = {language_name(file.path) for file in inventory.tests}
    if not (tested or any(outcome.named("passed") for outcome in suites.values())):
        return
    for rank, (name, sources) in enumerate(inventory.main_languages.items()):
        collector.progress.doing(f"seeing whether a gate loads the {name}")
        folder, most = _largest_folder(sources)  # or one stray script would speak for an installed package
        if _is_loaded(inventory.read(most), head, suites, collector):
            continue
        what = f"the {name} source ({count(len(sources), 'file')})"
        if most != sources and _is_loaded(inventory.read(sources), head, suites, collector):
            detail = f"no test loads the {name} in {folder}, which has {len(most):,} of {what}"
            yield Diagnosis("source", "warning", detail, f"{loading.INSTALLED_COPY} {OR_PROTECT}")
        elif name in tested:
            detail = f"no test loads {what}: they pass when all of it is made to fail on load"
            remedy = f"Add a gate that runs its tests. {loading.INSTALLED_COPY} {OR_PROTECT}"
            yield Diagnosis("source", "failed", detail, remedy)
        elif not any(
            notices_rubbish(check, sources, head, collector) for check in all_gates(collector.config, "v0")
        ):
            remedy = f"Add a gate that tests, builds or lints it. {OR_PROTECT}"
            yield Diagnosis("source", "warning" if rank else "failed", f"no gate reads {what}", remedy)


def _largest_folder(sources: list[str]) -> tuple[str, list[str]]:
    """The one at the top that has over half of them, and its files. If there is none, all of them."""
    folder, size = Counter(path.partition("/")[0] + "/" for path in sources).most_common(1)[0]
    inside = [path for path in sources if path.startswith(folder)]
    return folder, inside if inside and size * 2 > len(sources) else sources


def _is_loaded(files: list[File], head: str, suites: Outcomes, collector: Collector) -> bool:
    config, tree = collector.config, loading.failing_on_load(Tree(head), files)
    suite = Suite(Change(collector.store, head, head), config)
    working = {gate: outcome for gate, outcome in suites.items() if not outcome.ran_nothing}
    runs = [
        replace(usual_run(config, head, gate, head), tree=tree, is_meant_to_fail=True) for gate in working
    ]
    return any(loading.notices(collector.seen, run, working[run.gate], suite) for run in runs)


def notices_rubbish(check: Gate, files: Iterable[str], head: str, collector: Collector) -> bool:
    run = usual_run(collector.config, head, check, head)
    rubbish = tuple((path, RUBBISH.encode()) for path in files)
    return bool(collector.pool[replace(run, laid_over=rubbish, is_meant_to_fail=True)].exit)
