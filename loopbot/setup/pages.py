"""Whether `app` starts, and what a browser makes of its first page."""

from collections.abc import Iterable, Iterator
from contextlib import closing

from loopbot.core.errors import NoBrowser
from loopbot.core.settings.config import Config
from loopbot.core.text import in_a_row, one_line
from loopbot.core.threads import Diagnosis
from loopbot.proof import paths
from loopbot.proof.collect import Collector
from loopbot.setup.wording import with_output

_PAGES = (
    "*.html",
    "*.jinja*",
    "*.j2",
    "*.erb",
    "*.haml",
    "*.slim",
    "*.twig",
    "*.blade.php",
    "*.ejs",
    "*.pug",
)
_PAGES_TOO = (
    "*.hbs",
    "*.njk",
    "*.gohtml",
    "*.templ",
    "*.heex",
    "*.cshtml",
    "*.vue",
    "*.svelte",
    "*.astro",
    "*.[jt]sx",
)
_ASIDE = ("doc/", "docs/", "example*/", "vendor/", "third_party/")
MAY_HAVE_AN_APP = Diagnosis(
    "app",
    "warning",
    "the repository has pages, and `app` is not set",
    "Set it if this is a web application. Otherwise say so in `notes`.",
)


def has_pages(files: Iterable[str], config: Config) -> bool:
    pages = filter(paths.matcher(*_PAGES, *_PAGES_TOO), files)
    return any(not (paths.is_test(path, config) or paths.matches(path, _ASIDE)) for path in pages)


def try_the_app(head: str, collector: Collector) -> Iterator[Diagnosis]:
    if not (app := collector.config.app):
        return
    from loopbot.proof.pages.views import first_page  # most projects have no `app`
    from loopbot.sandbox.visit import Visit

    collector.progress.say(f"Opening {app.url}.")
    try:
        with closing(Visit(collector.stage, collector.installer.clean_tree(head), secrets=())) as visit:
            look = visit.look(first_page(app), most_height=0)
    except NoBrowser as why:
        yield Diagnosis("browser", "warning", f"no page can be looked at. {why.reason}", why.remedy)
        return
    fault, _, output = look.fault.partition("\n")
    if look.ending == "no browser":
        remedy = "The sandbox's user must be able to run loopbot's Python and the browser, which LOOPBOT_BROWSER can name."
        yield Diagnosis("browser", "warning", with_output(fault, output), remedy)
    elif look.ending != "shown":
        detail = with_output(fault if look.ending == "no app" else f"{app.url} {fault}", output)
        remedy = (
            "`app.run` must stay in the foreground and serve `app.url`, offline, after `app.seed` has run."
        )
        yield Diagnosis("app", "failed", detail, remedy)
    elif not look.outline.removeprefix("- document").strip():
        detail = f"{app.url} loads, and shows nothing. {in_a_row(look.errors, 3)}".strip()
        yield Diagnosis(
            "app", "warning", detail, "Build its scripts under `setup`, or give it data in `app.seed`."
        )
    elif look.errors:
        detail = f"{app.url} loads, with errors in the console: {in_a_row(look.errors, 3)}"
        yield Diagnosis(
            "app", "warning", detail, "Only new ones count against a change, but a view may lack parts."
        )
    else:
        yield Diagnosis("app", "ok", f"{app.url} shows {one_line(look.address)} in a browser")
    if look.hosts:
        remedy = "Add those that its pages need to `sandbox.allow`."
        yield Diagnosis(
            "app hosts", "warning", f"its first page could not load from {in_a_row(look.hosts)}", remedy
        )
