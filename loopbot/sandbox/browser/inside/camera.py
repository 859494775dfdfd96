"""What a page shows once its steps are taken, and then what scrolling brings into sight."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress

from msgspec.structs import replace
from playwright.async_api import ElementHandle, Error, Page

from loopbot.core.pages import Look, Sight
from loopbot.sandbox.browser.inside.plan import Order
from loopbot.sandbox.browser.inside.watch import MOST_RESTLESS_SECONDS, Watch

WINDOW_HEIGHT, MOST_WIDTH = 800, 2000
PICTURE_SECONDS = 15
MOST_PICTURE_BYTES = 8_000_000  # of the page, and again of all that is scrolled to
MOST_CHARACTERS = 200_000
MOST_SCROLLS = 60

_ELEMENTS = """(function within(root) {
  return [...root.querySelectorAll('*')].flatMap(each => [each, ...each.shadowRoot ? within(each.shadowRoot) : []]);
})(document)"""
_PREPARE = """() => {
  for (const each of ELEMENTS) {
    if (each.loading === 'lazy') each.loading = 'eager';
    if (each instanceof HTMLVideoElement) { each.pause(); each.currentTime = 0; }
  }
  const root = document.scrollingElement || document.documentElement;
  return [root.scrollWidth, root.scrollHeight];
}""".replace("ELEMENTS", _ELEMENTS)
_TEXT = """() => {
  const all = ELEMENTS;
  const shadows = all.flatMap(each => [...each.shadowRoot?.childNodes ?? []])
    .filter(each => !each.matches?.('style, script'));
  const fields = all.filter(each => each.matches('textarea, input:not([type=hidden], [type=password])'));
  const texts = [document.body, ...shadows].map(each => each?.innerText ?? each?.textContent);
  return [document.title, ...texts, ...fields.map(each => each.value)].join('\\n');
}""".replace("ELEMENTS", _ELEMENTS)
# Scrolls each panel of a frame from end to end, and then its page. Yields the panel at each stop, or true for the page.
_STOPS = """function* stops() {
  const page = document.scrollingElement || document.documentElement;
  function* along(box, side, size) {
    const place = () => side === 'top' ? box.scrollTop : box.scrollLeft;
    box.scrollTo({[side]: -1e9, behavior: 'instant'});
    for (let last; place() !== last; box.scrollBy({[side]: Math.ceil(size * 0.9), behavior: 'instant'})) {
      last = place();
      yield;
    }
  }
  const isPanel = each => {
    const style = getComputedStyle(each), scrolls = /auto|scroll/;
    const down = scrolls.test(style.overflowY) && each.scrollHeight > each.clientHeight + 1;
    const across = scrolls.test(style.overflowX) && each.scrollWidth > each.clientWidth + 1;
    return (down || across) && each.checkVisibility({visibilityProperty: true});
  };
  for (const box of [...ELEMENTS.filter(each => each !== page && isPanel(each)), page]) {
    if (box !== page && !isPanel(box)) throw Error('Scrolling has closed a panel.');
    const [width, height] = box === page ? [innerWidth, innerHeight] : [box.clientWidth, box.clientHeight];
    const start = {left: box.scrollLeft, top: box.scrollTop, behavior: 'instant'};
    for (const _ of along(box, 'top', height)) for (const _ of along(box, 'left', width)) {
      if (box.scrollLeft !== start.left || box.scrollTop !== start.top) yield box === page || box;
    }
    box.scrollTo(start);
  }
}""".replace("ELEMENTS", _ELEMENTS)


async def with_what_is_shown(found: Look, page: Page, watch: Watch, order: Order) -> Look:
    """The window comes first. To picture the whole page resizes it, which may close what a step has opened."""
    window = order.view.width
    whole_width, whole_height = map(int, await page.evaluate(_PREPARE))
    width = min(max(whole_width, window), 2 * window, MOST_WIDTH)
    height = min(max(whole_height, WINDOW_HEIGHT), order.most_height)
    in_the_window = await _still_picture(page, watch) if height else b""
    found = replace(
        found,
        picture=in_the_window,
        is_cut=whole_height > WINDOW_HEIGHT or whole_width > window,
        overflow=max(whole_width - window, 0),
        outline=(await page.locator(":root").aria_snapshot())[:MOST_CHARACTERS],
        text=await _text_of_all_frames(page),
    )
    if not (height and found.is_cut):
        return found
    while len(whole := await _top_of(page, width, height)) > MOST_PICTURE_BYTES:
        height //= 2
    if await _picture(page) != in_the_window or await _text_of_all_frames(page) != found.text:
        return found
    sights = [Sight(in_the_window, "")]
    return replace(found, picture=whole, sights=sights, is_cut=whole_height > height or whole_width > width)


async def with_what_is_scrolled_to(found: Look, page: Page, watch: Watch, deadline: float) -> Look:
    """It is cut unless everything was scrolled to its end."""
    if found.is_cut and not found.sights:  # the page is no longer as the steps left it
        return found
    sights = list(found.sights)
    with suppress(TimeoutError, Error):
        async with asyncio.timeout_at(deadline):
            async for part in _scrolled(page):
                sight = Sight(await _still_picture(part, watch), await _text_of_all_frames(page))
                size = sum(len(each.picture) + len(each.text) for each in (*sights, sight))
                if len(sights) > MOST_SCROLLS or size > MOST_PICTURE_BYTES:
                    break
                sights.append(sight)
            else:
                return replace(found, sights=sights, is_cut=False)
    return replace(found, sights=sights, is_cut=True)


async def _scrolled(page: Page) -> AsyncIterator[Page | ElementHandle]:
    """The part to picture, each time that it shows something else."""
    for frame in filter(lambda each: each.url, reversed(page.frames)):
        window = await frame.frame_element() if frame.parent_frame else page
        if isinstance(window, ElementHandle) and not await window.is_visible():
            continue
        stops = await frame.evaluate_handle(f"({_STOPS})()")
        while True:
            stop = await stops.evaluate_handle("stops => stops.next().value")
            if not await stop.evaluate("stop => Boolean(stop)"):
                break
            yield stop.as_element() or window


async def _top_of(page: Page, width: int, height: int) -> bytes:
    return await page.screenshot(
        clip={"x": 0, "y": 0, "width": width, "height": height},
        full_page=True,
        animations="disabled",
        timeout=PICTURE_SECONDS * 1000,
    )


async def _picture(part: Page | ElementHandle) -> bytes:
    return await part.screenshot(animations="disabled", timeout=PICTURE_SECONDS * 1000)


async def _still_picture(part: Page | ElementHandle, watch: Watch) -> bytes:
    """The first that comes twice in a row, or else the last."""
    last, end = await _picture(part), time.monotonic() + MOST_RESTLESS_SECONDS
    while True:
        await watch.until_quiet()
        picture = await _picture(part)
        if picture == last or time.monotonic() > end:
            return picture
        last = picture


async def _text_of_all_frames(page: Page) -> str:
    texts = []
    for frame in page.frames:
        with suppress(Error):  # it has gone meanwhile
            texts.append(str(await frame.evaluate(_TEXT))[:MOST_CHARACTERS] if frame.url else "")
    return "\n".join(texts)[: 5 * MOST_CHARACTERS]
