"""One look at a page, in a browser that remembers nothing of the last."""

import asyncio
import time
from contextlib import suppress
from itertools import zip_longest
from urllib.parse import unquote, urlsplit

from msgspec.structs import replace
from playwright.async_api import Browser, Error, Locator, Page
from playwright.async_api import TimeoutError as TimedOut

from loopbot.core.pages import ONLY_LOOKING, Ending, Look, is_one_page, parts_of
from loopbot.core.text import one_line
from loopbot.sandbox.browser.inside.camera import WINDOW_HEIGHT, with_what_is_scrolled_to, with_what_is_shown
from loopbot.sandbox.browser.inside.plan import LOOK_SECONDS, Order, Plan
from loopbot.sandbox.browser.inside.watch import OUTSIDE, Watch

STEP_SECONDS, LOAD_SECONDS, TICK_SECONDS, SPARE_SECONDS = 5, 15, 2, 3
_SEEDED_RANDOM = """{
  let state = 1;
  Math.random = () => (state = state * 48271 % 2147483647) / 2147483647;
}"""
# So that all of a page's text can be read, and no secret is pictured unseen.
_OPEN_SHADOWS = """{
  const attach = Element.prototype.attachShadow;
  Element.prototype.attachShadow = function (options) { return attach.call(this, {...options, mode: 'open'}); };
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
        self._accepted = 0  # a status
        self._asked = ""  # the address that should be shown
        page.on("dialog", lambda dialog: dialog.accept())

    async def look(self, order: Order) -> Look:
        context, watch = self._page.context, self._watch
        deadline = asyncio.get_running_loop().time() + LOOK_SECONDS - SPARE_SECONDS
        await context.route(OUTSIDE, watch.keep_inside)
        await context.add_init_script(_SEEDED_RANDOM + _OPEN_SHADOWS)
        await context.clock.set_fixed_time(self._time)
        found = Look("shown")
        try:
            steps = [("go", order.view.path), *map(parts_of, order.view.steps)]
            for step, following in zip_longest(steps, steps[1:], fillvalue=("", "")):
                await self._take(*step)
                if following[0] != "opens":
                    self._require_the_same_page()
                if following != ("status", str(watch.status)):
                    self._require_a_good_status(*step)
        except _Stopped as stop:
            found = Look(stop.ending, stop.fault)
        if self._page.url.startswith("http") and not OUTSIDE.match(self._page.url):
            found = await with_what_is_shown(found, self._page, watch, order)
            address = one_line(unquote(self._page.url.removeprefix(self._origin)))
            found = replace(found, address=address, is_led_away=self._is_led_away())
            if order.scrolls:
                found = await with_what_is_scrolled_to(found, self._page, watch, deadline)
        return watch.noted_in(found)

    def _is_led_away(self) -> bool:
        return bool(self._asked) and not is_one_page(self._asked, self._page.url)

    async def _take(self, verb: str, rest: str) -> None:
        """A page that was asked for stays wanted until it is shown, or `go` names another."""
        if verb in ONLY_LOOKING:
            await self._try(verb, rest)
            return
        is_free_to_move = not self._is_led_away()
        start = self._page.url
        self._watch.moves.clear()
        self._watch.opened.clear()
        await self._try(verb, rest)
        moves = [each for each in self._watch.moves if each != start]
        if verb == "go":
            self._asked = self._origin + rest
        elif is_free_to_move and moves:
            self._asked = moves[0]

    async def _try(self, verb: str, rest: str) -> None:
        step = _quoted(verb, rest)
        try:
            await self._act(verb, rest)
            if verb not in ONLY_LOOKING:
                await self._settle()
        except Error as error:
            if self._watch.diversion:
                return
            if verb == "go":
                why = f"it takes over {LOAD_SECONDS} s" if isinstance(error, TimedOut) else _in_brief(error)
                with suppress(Error):
                    await self._page.goto("about:blank")  # or the picture would wait for it too
                raise _Stopped("broken", f"does not load: {why}.") from None
            why = "it finds nothing to act on" if isinstance(error, TimedOut) else _in_brief(error)
            raise _Stopped("unmet", f"stops at {step}: {why}.") from None
        if (
            self._page.url.startswith("chrome-error:")
            and not self._watch.diversion
            and self._watch.status < 400
        ):
            raise _Stopped("broken", f"gets no answer after {step}.")

    def _require_a_good_status(self, verb: str, rest: str) -> None:
        """Unless a step `status` has accepted this one."""
        status = self._watch.status
        if status >= 400 and status != self._accepted:
            told = f"answers {status} to {_quoted(verb, rest)}."
            raise _Stopped("broken" if status >= 500 else "diverted", told)

    def _require_the_same_page(self) -> None:
        if self._watch.diversion:
            raise _Stopped("diverted", f"{self._watch.diversion}, which is not followed.")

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
            case "status" if int(rest) == self._watch.status:
                self._accepted = self._watch.status
            case "status":
                raise _Stopped("unmet", f"stops at {_quoted(verb, rest)}: it is {self._watch.status}.")
            case "opens":
                await self._accept_a_diversion(rest)
            case _ if (value := await self._page.evaluate(rest)) is not True:
                given = "false" if value is False else f"{one_line(repr(value), 100)}, and not true"
                raise _Stopped("unmet", f"stops at {_quoted(verb, rest)}: it gives {given}.")

    async def _accept_a_diversion(self, wanted: str) -> None:
        watch, end = self._watch, time.monotonic() + STEP_SECONDS
        while not (watch.diversion and any(wanted in unquote(each) for each in watch.opened)):
            if time.monotonic() > end:
                opened = one_line(watch.opened[-1], 100) if watch.diversion and watch.opened else "nothing"
                raise _Stopped("unmet", f"stops at {_quoted('opens', wanted)}: it opens {opened}.")
            await asyncio.sleep(0.02)
        watch.diversion = ""

    async def _go(self, path: str) -> None:
        self._accepted = 0
        try:
            await self._page.goto(self._origin + path)
        except Error as error:
            await self._watch.until_quiet()  # a download is announced after this error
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
