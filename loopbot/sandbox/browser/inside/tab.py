"""One look at a page, in a browser that remembers nothing of the last."""

import asyncio
from contextlib import suppress
from urllib.parse import urlsplit

from msgspec.structs import replace
from playwright.async_api import Browser, Error, Locator, Page
from playwright.async_api import TimeoutError as TimedOut

from loopbot.core.pages import Ending, Look, parts_of
from loopbot.core.text import one_line
from loopbot.sandbox.browser.inside.plan import LOOK_SECONDS, Order, Plan
from loopbot.sandbox.browser.inside.watch import OUTSIDE, Watch

WINDOW_HEIGHT = 800
STEP_SECONDS, LOAD_SECONDS, TICK_SECONDS = 5, 15, 2
MOST_PICTURE_BYTES = 8_000_000
MOST_OUTLINE_CHARACTERS = 200_000
_SEEDED_RANDOM = """{
  let state = 1;
  Math.random = () => (state = state * 48271 % 2147483647) / 2147483647;
}"""
_MEASURE = """() => {
  for (const each of document.querySelectorAll('[loading=lazy]')) each.loading = 'eager';
  for (const each of document.querySelectorAll('video')) { each.pause(); each.currentTime = 0; }
  const root = document.scrollingElement || document.documentElement;
  return [root.scrollWidth, root.scrollHeight];
}"""


class _Stopped(Exception):
    def __init__(self, ending: Ending, fault: str) -> None:
        self.ending, self.fault = ending, fault


async def look(browser: Browser, plan: Plan, order: Order) -> Look:
    context = await browser.new_context(
        viewport={"width": order.view.width, "height": WINDOW_HEIGHT},
        locale="en-US",
        timezone_id="UTC",
        accept_downloads=False,
        service_workers="block",
    )
    try:
        context.set_default_timeout(STEP_SECONDS * 1000)
        context.set_default_navigation_timeout(LOAD_SECONDS * 1000)
        return await asyncio.wait_for(_Tab(await context.new_page(), plan).look(order), LOOK_SECONDS)
    except (TimeoutError, TimedOut):
        return Look("broken", "never comes to rest.")
    except Error as error:
        return Look("broken", f"cannot be shown: {_in_brief(error)}.")
    finally:
        await context.close()


class _Tab:
    def __init__(self, page: Page, plan: Plan) -> None:
        self._page, self._watch, self._time = page, Watch(page), plan.moment
        self._origin = f"http://{urlsplit(plan.url).netloc}"
        page.on("dialog", lambda dialog: dialog.accept())

    async def look(self, order: Order) -> Look:
        context, watch = self._page.context, self._watch
        await context.route(OUTSIDE, watch.keep_inside)
        await context.add_init_script(_SEEDED_RANDOM)
        await context.clock.set_fixed_time(self._time)
        found = Look("shown")
        try:
            await self._take("go", order.view.path)
            for step in order.view.steps:
                await self._take(*parts_of(step))
        except _Stopped as stop:
            found = Look(stop.ending, stop.fault)
        if self._page.url.startswith("http") and not OUTSIDE.match(self._page.url):
            found = await self._with_what_is_shown(found, order)
        return replace(found, status=watch.status, errors=watch.errors, hosts=watch.hosts)

    async def _take(self, verb: str, rest: str) -> None:
        step, watch = _quoted(verb, rest), self._watch
        try:
            await self._act(verb, rest)
            if verb not in ("expect", "wait"):
                await self._settle()
        except Error as error:
            self._require_inside()
            if verb == "go":
                why = f"it takes over {LOAD_SECONDS} s" if isinstance(error, TimedOut) else _in_brief(error)
                with suppress(Error):
                    await self._page.goto("about:blank")  # or the picture would wait for it too
                raise _Stopped("broken", f"does not load: {why}.") from None
            why = "it finds nothing to act on" if isinstance(error, TimedOut) else _in_brief(error)
            raise _Stopped("unmet", f"stops at {step}: {why}.") from None
        self._require_inside()
        if self._page.url.startswith("chrome-error:") and watch.status < 400:
            raise _Stopped("broken", f"gets no answer after {step}.")
        if watch.status >= (400 if verb == "go" else 500):  # a form may well be answered with a 4xx
            raise _Stopped("broken" if watch.status >= 500 else "unmet", f"answers {watch.status} to {step}.")

    def _require_inside(self) -> None:
        if self._watch.left_for:
            raise _Stopped("unmet", f"leaves the app for {self._watch.left_for}, which is not followed.")

    async def _act(self, verb: str, rest: str) -> None:
        match verb:
            case "go":
                await self._go(rest)
            case "click":
                await self._visible(rest).click()
            case "fill":
                selector, _, text = f"{rest} ".partition(" = ")
                await _fill(self._visible(selector), text.strip())
            case "press":
                await self._page.keyboard.press(rest)
            case "wait":
                await self._visible(rest).wait_for()
            case _ if (value := await self._page.evaluate(rest)) is not True:
                given = "false" if value is False else f"{one_line(repr(value), 100)}, and not true"
                raise _Stopped("unmet", f"stops at {_quoted(verb, rest)}: it gives {given}.")

    async def _go(self, path: str) -> None:
        try:
            await self._page.goto(self._origin + path)
        except Error as error:
            if "ERR_HTTP_RESPONSE_CODE_FAILURE" not in error.message:  # an error's status, with no page
                raise

    def _visible(self, selector: str) -> Locator:
        return self._page.locator(selector).filter(visible=True).first

    async def _settle(self) -> None:
        """The clock moves only here. If it never did, no debounced handler would ever run."""
        await self._watch.until_quiet()
        self._time += TICK_SECONDS
        await self._page.context.clock.set_fixed_time(self._time)
        await self._page.wait_for_load_state()

    async def _with_what_is_shown(self, found: Look, order: Order) -> Look:
        page, window = self._page, order.view.width
        await page.evaluate(_MEASURE)
        await self._watch.until_quiet()
        whole_width, whole_height = map(int, await page.evaluate(_MEASURE))
        width = min(max(whole_width, window), 2 * window, 2000)
        height = min(max(whole_height, WINDOW_HEIGHT), order.most_height)
        picture = b""
        while height and len(picture := await self._still_picture(width, height)) > MOST_PICTURE_BYTES:
            height //= 2
        return replace(
            found,
            address=one_line(page.url.removeprefix(self._origin)),
            picture=picture,
            is_cut=whole_height > height or whole_width > width,
            overflow=max(whole_width - window, 0),
            outline=(await page.locator(":root").aria_snapshot())[:MOST_OUTLINE_CHARACTERS],
        )

    async def _still_picture(self, width: int, height: int) -> bytes:
        """The first that comes twice in a row, or else the last."""
        last = b""
        for _ in range(4):
            picture = await self._page.screenshot(
                clip={"x": 0, "y": 0, "width": width, "height": height},
                full_page=True,
                animations="disabled",
                timeout=LOAD_SECONDS * 1000,
            )
            if picture == last:
                break
            last = picture
        return last


async def _fill(field: Locator, text: str) -> None:
    if await field.evaluate("each => each.tagName") == "SELECT":
        await field.select_option(text)
    else:
        await field.fill(text)


def _quoted(verb: str, rest: str) -> str:
    return f"`{verb} {one_line(rest, 70)}`"


def _in_brief(error: Error) -> str:
    """Without the name of the call, or its log."""
    first = error.message.partition("\n")[0]
    return one_line(first.partition(": ")[2] or first).rstrip(".")
