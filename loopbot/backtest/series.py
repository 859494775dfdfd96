"""A whole backtest: choose the commits, try each in turn, and keep what is found."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import mkdtemp

from msgspec import structs
from msgspec.structs import astuple

from loopbot.agent import providers
from loopbot.agent.meter import require_prices
from loopbot.agent.outside.agents import require_agent
from loopbot.backtest import budget, commits, one_commit
from loopbot.backtest.case import Bench, Misfit, Unsuitable
from loopbot.backtest.commits import Commit
from loopbot.backtest.grading import last_words
from loopbot.backtest.installed_copy import installed_copy
from loopbot.backtest.notebook import Notebook
from loopbot.core.backtest import Backtest, LeftOut, Tried
from loopbot.core.errors import Cause, Halt, LoopbotError, SetupFailed, UsageError, affects_all, describe
from loopbot.core.progress import Progress
from loopbot.core.settings.config import CONFIG_PATH, Config, Tools
from loopbot.core.settings.packages import all_gates
from loopbot.core.text import count, in_a_row, one_line
from loopbot.git.checkout import Checkout
from loopbot.git.work_folder import open_work_folder
from loopbot.loop.policy import reasons_against
from loopbot.onboard.presets import draft_for
from loopbot.proof.languages.project import Project
from loopbot.render.backtest.words import result_line
from loopbot.sandbox.launch import Sandbox
from loopbot.system.folders import remove

Result = Tried | LeftOut


@dataclass(frozen=True)
class Wanted:
    last: int
    refs: Sequence[str]
    proof_only: bool
    afresh: bool


class _InBrief(Progress):
    """Keeps one commit's own steps from burying the results, and shows the cost of all commits."""

    def __init__(self, whole: Progress, spent_before: float) -> None:
        self._whole, self._spent_before = whole, spent_before

    def say(self, line: str) -> None:
        self._whole.doing(line)

    def doing(self, activity: str) -> None:
        self._whole.doing(activity)

    def spent(self, usd: float | None) -> None:
        self._whole.spent(None if usd is None else self._spent_before + usd)


def run_backtest(folder: Path, wanted: Wanted, progress: Progress) -> tuple[Backtest, Cause | None]:
    """With what stopped it early, for the caller to raise once it has shown the results so far."""
    checkout = Checkout(folder)
    config = _settings(checkout, progress)
    chosen = commits.named(checkout, wanted.refs) or commits.recent(checkout, config, wanted.last, progress)
    notebook = Notebook(checkout, config, wanted.proof_only)
    results = {each.id: kept for each in chosen if not wanted.afresh and (kept := notebook.result(each.id))}
    if results:
        progress.say(f"{count(len(results), 'result')} kept from before; --afresh tries every commit again.")
    cause: Cause | None = None
    if left := [each for each in chosen if each.id not in results]:
        _get_ready(checkout, config, wanted, len(left), notebook, progress)
        try:
            with _open_bench(checkout, config, progress) as bench:
                for result in _try_each(bench, wanted, left, notebook):
                    results[result.commit] = result
        except (Halt, LoopbotError, OSError) as stop:
            cause = stop
    found = [results[each.id] for each in reversed(chosen) if each.id in results]
    backtest = Backtest(
        proof_only=wanted.proof_only,
        commits=[_weighed(each, config) for each in found if isinstance(each, Tried)],
        left_out=[each for each in found if isinstance(each, LeftOut)],
        not_reached=[each.id for each in reversed(chosen) if each.id not in results],
        stopped=one_line(describe(cause), 400) if cause else "",
    )
    if not cause and not backtest.commits and any(each.may_be_mended for each in backtest.left_out):
        remedy = f"Mend what is named under LEFT OUT, in {CONFIG_PATH} or on this machine"
        cause = UsageError("No commit could be tried.", f"{remedy}; see `loopbot doctor`.")
    return backtest, cause


def _settings(checkout: Checkout, progress: Progress) -> Config:
    """The working tree's. Before `init` has been run, those that it would write, with this machine's programs."""
    if checkout.misnamed_settings() or (checkout.root / CONFIG_PATH).exists():
        config = checkout.settings()
    else:
        config = structs.replace(draft_for(Project(checkout)).config, tools=Tools())
        if gates := all_gates(config, "v1"):
            found = ", ".join(map(str, gates[:3]))
            progress.say(f"There is no {CONFIG_PATH}, so this uses what `loopbot init` would write: {found}.")
    if not all_gates(config, "v1"):
        remedy = f"Put it under `gates.v1` in {CONFIG_PATH}, which `loopbot init` writes."
        raise UsageError("No command that runs the tests is known.", remedy)
    return config


def _weighed(tried: Tried, config: Config) -> Tried:
    return (
        structs.replace(tried, would_merge=not reasons_against(tried.offer, config)) if tried.offer else tried
    )


def _get_ready(
    checkout: Checkout, config: Config, wanted: Wanted, left: int, notebook: Notebook, progress: Progress
) -> None:
    """Fail on what would stop every commit, and say what it can cost."""
    with open_work_folder(checkout) as place:
        sandbox = Sandbox(config, place, (), progress)
    if wanted.proof_only:
        return progress.say(f"{count(left, 'commit')} to try. No model is called, so it costs nothing.")
    try:
        providers.provider(config)
    except UsageError as error:
        raise UsageError(error.reason, f"{error.remedy} `--proof-only` needs none.") from None
    require_prices(config, astuple(config.models))
    require_agent(config)
    risk = "so a model could find the real fix"
    if "open" in sandbox.description():
        progress.say(f"The sandbox is not closed ({sandbox.description()}), {risk}.")
    if hosts := [*config.sandbox.allow, *config.docs]:
        progress.say(f"The roles can read from {in_a_row(hosts)}, {risk}.")
    if copy := installed_copy(checkout, config):
        progress.say(f"The sandbox shows {copy}, which holds today's source, {risk}.")
    return progress.say(budget.in_words(config, left, notebook.spent_today()))


def _try_each(bench: Bench, wanted: Wanted, left: list[Commit], notebook: Notebook) -> Iterator[Result]:
    """Oldest first, so that nothing built from a later commit is in the cache that they share."""
    progress, spent, at_the_start = bench.progress, 0.0, notebook.spent_today()
    for number, commit in enumerate(left, 1):
        # Midnight does not raise the cost that was stated.
        today = max(notebook.spent_today(), at_the_start + spent)
        allowed = None if wanted.proof_only else budget.allowance(bench.config, today)
        progress.say(f"{number}/{len(left)} {commit.id[:7]} {one_line(commit.subject, 80)}")
        result = _try(replace(bench, progress=_InBrief(progress, spent)), commit, wanted, allowed, notebook)
        if isinstance(result, Tried) or not result.may_be_mended:
            notebook.keep(result, allowed)
        spent += (result.usd or 0) if isinstance(result, Tried) else 0
        yield result
        progress.say(f"  {result_line(result)}")


def _try(bench: Bench, commit: Commit, wanted: Wanted, allowed: float | None, notebook: Notebook) -> Result:
    try:
        if not commits.changes_source_and_tests(bench.checkout, bench.config, commit.id):
            raise Unsuitable("It does not change both source and tests.")
        if wanted.proof_only:
            return one_commit.with_the_proof(bench, commit)
        return one_commit.with_a_model(bench, commit, allowed, notebook.reserve)
    except Unsuitable as error:
        return LeftOut(commit.id, commit.subject, one_line(str(error), 700), isinstance(error, Misfit))
    except UsageError as error:
        if affects_all(error):
            raise
        more = last_words(error.output) if isinstance(error, SetupFailed) else error.remedy
        reason = f"The settings do not fit it: {error.reason} {more}"
        return LeftOut(commit.id, commit.subject, one_line(reason, 700), may_be_mended=True)


@contextmanager
def _open_bench(checkout: Checkout, config: Config, progress: Progress) -> Iterator[Bench]:
    """Its cache is not LOOPBOT_CACHE, which holds what today's code built."""
    cache = Path(mkdtemp(prefix="loopbot-cache-")).resolve()
    try:
        yield Bench(checkout, config, config.base or checkout.default_branch_or("main"), cache, progress)
    finally:
        remove(cache)
