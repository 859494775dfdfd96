"""Taking the views: the app is started from clean trees of the base and the change, with its services."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

from msgspec.structs import replace

from loopbot.core.errors import NoBrowser, SetupFailed
from loopbot.core.evidence import Compared, Finding
from loopbot.core.pages import NOT_OPENED, Look, View
from loopbot.core.settings.config import App
from loopbot.core.text import count, one_line
from loopbot.git.store import FILE
from loopbot.proof.change import Change
from loopbot.proof.collect import Collector
from loopbot.proof.pages.compare import Looks, are_alike, compare, differing_pictures, findings_of
from loopbot.proof.terms import Terms
from loopbot.sandbox.browser.inside.plan import Pair
from loopbot.sandbox.visit import Visit, side_by_side
from loopbot.sandbox.work_tree import Conditions

MOST_HEIGHT = 10_000  # of the one picture of a whole page


def first_page(app: App) -> View:
    address = urlsplit(app.url)
    return View("/" + app.url.partition(address.netloc)[2].removeprefix("/"))


def take_views(change: Change, terms: Terms, collector: Collector) -> tuple[list[Compared], list[Finding]]:
    """The first page is always among them, so that a contract cannot leave the app unseen."""
    assert collector.config.app
    home, planned = first_page(collector.config.app), list(dict.fromkeys(terms.views or ()))
    added = [] if home in planned else [home]
    views = [*added, *planned]  # so that no other view's steps have changed its data
    try:
        every = _look_until_sure(views, _Camera(change, terms, collector))
    except NoBrowser as why:
        return [], [_not_taken(str(why), collector)]
    first = (every[0].on_base[0], every[0].on_change[0])
    if all(each.ending in NOT_OPENED for each in first):
        return [], [_not_taken(first[0].fault, collector)]
    every = every[len(added) :] + [replace(each, is_added=True) for each in every[: len(added)]]
    old_errors = [error for looks in every for look in looks.on_base for error in look.errors]
    compared = [compare(looks, old_errors) for looks in every]
    findings = [each for pair in zip(every, compared, strict=True) for each in findings_of(*pair)]
    changed = sum(bool(each.changed) for each in compared)
    collector.progress.say(f"Views: {changed} of {count(len(views), 'view')} changed.")
    is_one_fault = first[1].ending in NOT_OPENED
    return _with_pictures(every, compared, change, collector), findings[:1] if is_one_fault else findings


def _not_taken(why: str, collector: Collector) -> Finding:
    message = f"No page was looked at: {one_line(why, 500)}"
    collector.progress.say(message)
    return Finding("no-views", "", message, "note")


def _look_until_sure(views: list[View], camera: "_Camera") -> list[Looks]:
    """Up to the last view that differs, all are taken again: an earlier one's steps may change the data."""
    before, after = camera.on_both(views, scrolled=views)
    differing = [index for index in range(len(views)) if not are_alike(before[index], after[index])]
    scrolled = [views[at] for at in differing if before[at].picture == after[at].picture]
    again = camera.on_both(views[: differing[-1] + 1], scrolled) if differing else [[], []]
    return [
        Looks(view, [before[at], *again[0][at : at + 1]], [after[at], *again[1][at : at + 1]])
        if at in differing
        else Looks(view, [before[at]], [after[at]])
        for at, view in enumerate(views)
    ]


class _Camera:
    def __init__(self, change: Change, terms: Terms, collector: Collector) -> None:
        self._change, self._secrets, self._collector = change, terms.secrets, collector

    def on_both(self, views: list[View], scrolled: list[View]) -> list[list[Look]]:
        commits, called_off = (self._change.base, self._change.head), threading.Event()
        jobs = min(self._collector.stage.jobs, 2)
        if jobs == 1:
            return [self._on(commit, views, scrolled, Conditions()) for commit in commits]
        conditions = Conditions(has_company=True, is_called_off=called_off.is_set)
        with ThreadPoolExecutor(jobs) as threads:
            try:
                return list(
                    threads.map(lambda commit: self._on(commit, views, scrolled, conditions), commits)
                )
            finally:
                called_off.set()

    def _on(self, commit: str, views: list[View], scrolled: list[View], conditions: Conditions) -> list[Look]:
        stage, looks = self._collector.stage, []
        try:
            layers = self._collector.installer.clean_tree(commit)
        except SetupFailed as error:
            return [Look("no app", one_line(error.reason))] * len(views)
        with closing(Visit(stage, layers, self._secrets, conditions)) as visit:
            for view in views:
                if conditions.is_called_off():
                    raise InterruptedError
                stage.progress.doing(f"view: {view.label}")
                look = visit.look(view, MOST_HEIGHT, scrolls=view in scrolled)
                looks.append(look if view in scrolled else replace(look, is_cut=True))
        if commit != self._change.base:
            stage.sandbox.traffic.add(visit.traffic)
        return looks


def _with_pictures(
    every: list[Looks], compared: list[Compared], change: Change, collector: Collector
) -> list[Compared]:
    pairs = {
        at: Pair(*pictures, looks.view.width)
        for at, looks in enumerate(every)
        if (pictures := differing_pictures(looks.on_base[0], looks.on_change[0]))
    }
    layers = collector.installer.checkouts.of(change.base, "", ())
    made = dict(zip(pairs, side_by_side(collector.stage, layers, list(pairs.values())), strict=True))
    return [
        replace(each, picture=collector.store.blob(made[at], FILE).id) if made.get(at) else each
        for at, each in enumerate(compared)
    ]
