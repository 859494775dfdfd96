"""What a page shows once its steps are taken: its picture, its roles and its text."""

from contextlib import suppress

from msgspec.structs import replace
from playwright.async_api import Error, Page

from loopbot.core.pages import Look
from loopbot.sandbox.browser.inside.plan import Order
from loopbot.sandbox.browser.inside.watch import Watch

WINDOW_HEIGHT, MOST_WIDTH = 800, 2000
PICTURE_SECONDS = 15
MOST_PICTURE_BYTES = 8_000_000
MOST_CHARACTERS = 200_000
# The page's size, and the most that a panel which scrolls by itself hides, downwards and sideways.
_MEASURE = """() => {
  const root = document.scrollingElement || document.documentElement;
  let below = 0, beside = 0;
  for (const each of document.querySelectorAll('body, body *')) {
    const down = each.scrollHeight - each.clientHeight, across = each.scrollWidth - each.clientWidth;
    if (down < 2 && across < 2 || each === root || !each.checkVisibility({visibilityProperty: true})) continue;
    const style = getComputedStyle(each);
    if (/auto|scroll/.test(style.overflowY)) below = Math.max(below, down);
    if (/auto|scroll/.test(style.overflowX)) beside = Math.max(beside, across);
  }
  return [root.scrollWidth, root.scrollHeight, below > 1 ? below : 0, beside > 1 ? beside : 0];
}"""
# Down the page and back, for whatever appears only once it is scrolled to.
_WAKE = """async most => {
  for (const each of document.querySelectorAll('[loading=lazy]')) each.loading = 'eager';
  for (const each of document.querySelectorAll('video')) { each.pause(); each.currentTime = 0; }
  const start = scrollY, end = Math.min(document.documentElement.scrollHeight, most);
  for (let top = innerHeight; top < end; top += innerHeight) {
    scrollTo({top, behavior: 'instant'});
    await new Promise(done => setTimeout(done, 50));
  }
  scrollTo({top: start, behavior: 'instant'});
}"""
_TEXT = """() => {
  const fields = document.querySelectorAll('textarea, input:not([type=hidden], [type=password])');
  return [document.title, document.body?.innerText, ...Array.from(fields, each => each.value)].join('\\n');
}"""


async def with_what_is_shown(found: Look, page: Page, watch: Watch, order: Order) -> Look:
    window = order.view.width
    await page.evaluate(_WAKE, order.most_height)
    await watch.until_quiet()
    await _unfold_panels(page, watch, order)
    whole_width, whole_height, below, beside = await _measure(page)
    width = min(max(whole_width, window), 2 * window, MOST_WIDTH)
    height = min(max(whole_height, WINDOW_HEIGHT), order.most_height)
    picture = b""
    while height and len(picture := await _still_picture(page, width, height)) > MOST_PICTURE_BYTES:
        height //= 2
    return replace(
        found,
        picture=picture,
        is_cut=whole_height > height or whole_width > width or bool(below or beside),
        overflow=max(whole_width - window, 0),
        outline=(await page.locator(":root").aria_snapshot())[:MOST_CHARACTERS],
        text=await _text_of_all_frames(page),
    )


async def _measure(page: Page) -> list[int]:
    return list(map(int, await page.evaluate(_MEASURE)))


async def _unfold_panels(page: Page, watch: Watch, order: Order) -> None:
    """A panel that fills the window shows all that it holds in a taller one."""
    _, _, hidden, _ = await _measure(page)
    height = min(WINDOW_HEIGHT + hidden, order.most_height)
    if height <= WINDOW_HEIGHT:
        return
    await page.set_viewport_size({"width": order.view.width, "height": height})
    await watch.until_quiet()
    _, _, still_hidden, _ = await _measure(page)
    if still_hidden >= hidden:
        await page.set_viewport_size({"width": order.view.width, "height": WINDOW_HEIGHT})
        await watch.until_quiet()


async def _still_picture(page: Page, width: int, height: int) -> bytes:
    """The first that comes twice in a row, or else the last."""
    last = b""
    for _ in range(4):
        picture = await page.screenshot(
            clip={"x": 0, "y": 0, "width": width, "height": height},
            full_page=True,
            animations="disabled",
            timeout=PICTURE_SECONDS * 1000,
        )
        if picture == last:
            break
        last = picture
    return last


async def _text_of_all_frames(page: Page) -> str:
    texts = []
    for frame in page.frames:
        with suppress(Error):  # it has gone meanwhile
            texts.append(str(await frame.evaluate(_TEXT))[:MOST_CHARACTERS] if frame.url else "")
    return "\n".join(texts)[: 5 * MOST_CHARACTERS]
