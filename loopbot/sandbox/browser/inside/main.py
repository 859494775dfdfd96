"""The command `browser`. A check calls it with a path and steps, and the harness with --serve or --mark."""

import argparse
import asyncio
import os
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, redirect_stderr
from pathlib import Path

import msgspec
from msgspec.structs import replace

from loopbot.core.pages import DESKTOP_WIDTH, ENDINGS, OWN_FOLDER, STEPS, Look, View, parts_of
from loopbot.core.text import shorten
from loopbot.sandbox.browser.inside.app import App, NoApp
from loopbot.sandbox.browser.inside.plan import ANSWER, Order, Pair, Plan

# So that the same page gives the same pixels.
_STEADY = ("--disable-gpu", "--disable-partial-raster", "--disable-lcd-text", "--font-render-hinting=none")
_STILL_IMAGES = "--blink-settings=imageAnimationPolicy=2"

Looker = Callable[[Order], Awaitable[Look]]


def main(plan_file: str) -> int:
    plan = msgspec.json.decode(Path(plan_file).read_bytes(), type=Plan)
    if sys.argv[1:] == ["--mark"]:
        return _mark()
    folder = Path(os.environ[OWN_FOLDER])
    return asyncio.run(
        _serve(plan, folder) if sys.argv[1:] == ["--serve"] else _check(plan, folder, _asked())
    )


def _asked() -> View:
    parser = argparse.ArgumentParser(
        "browser", description="Fails unless the page loads and every step works."
    )
    parser.add_argument("path")
    parser.add_argument("--width", type=int, default=DESKTOP_WIDTH)
    parser.add_argument("steps", nargs="*", help=f"each is one argument: {STEPS}")
    try:
        return msgspec.convert(vars(parser.parse_intermixed_args()), View)
    except msgspec.ValidationError as error:
        parser.error(str(error))


async def _check(plan: Plan, folder: Path, view: View) -> int:
    async with _open(plan, folder) as look:
        found = await look(Order(view, most_height=0))
    with (folder / ENDINGS).open("a") as endings:
        print(found.ending, file=endings)
    is_judged = any(parts_of(step)[0] == "expect" for step in view.steps)  # so nothing needs to read the page
    print(found.as_text(600 if found.fault or is_judged else 20_000))
    return int(found.ending != "shown")


async def _serve(plan: Plan, folder: Path) -> int:
    async with _open(plan, folder) as look:
        while line := await asyncio.to_thread(sys.stdin.buffer.readline):
            _answer(await look(msgspec.json.decode(line, type=Order)))
    return 0


def _mark() -> int:
    from loopbot.sandbox.browser.inside.marking import side_by_side

    for line in sys.stdin.buffer:
        _answer(side_by_side(msgspec.json.decode(line, type=Pair)))
    return 0


def _answer(value: object) -> None:
    sys.stdout.buffer.write(ANSWER + msgspec.json.encode(value) + b"\n")
    sys.stdout.buffer.flush()


@asynccontextmanager
async def _open(plan: Plan, folder: Path) -> AsyncIterator[Looker]:
    """The app and the browser start side by side. If either cannot, every look says so."""
    app = App(plan, folder)
    starting = asyncio.get_running_loop().run_in_executor(None, app.start)
    from playwright.async_api import Error, async_playwright

    from loopbot.sandbox.browser.inside import tab

    async with AsyncExitStack() as stack:
        # Playwright's Node would make a stream that it shares non-blocking, and a long answer would be cut short.
        with (folder / "driver.log").open("a") as log, redirect_stderr(log):
            playwright = await stack.enter_async_context(async_playwright())
        failure = None
        try:
            browser = await playwright.chromium.launch(
                executable_path=plan.program, args=[*_STEADY, _STILL_IMAGES]
            )
        except Error as error:
            failure = Look("no browser", f"{plan.program} does not start: {shorten(error.message, 600)}")
        try:
            await starting
        except NoApp as why:
            failure = failure or Look("no app", str(why))

        async def look(order: Order) -> Look:
            found = failure or await tab.look(browser, plan, order)
            if found.ending != "broken":
                return found
            died = "" if app.listens() else " The app has died."
            return replace(found, fault=f"{found.fault}{died}\n{app.last_words()}".strip())

        yield look
