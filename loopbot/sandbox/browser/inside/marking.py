"""Before beside after, with a frame around each difference. No picture is decoded outside the sandbox."""

from io import BytesIO

from PIL import Image, ImageChops, ImageDraw, ImageFont

from loopbot.sandbox.browser.inside.plan import Pair

MOST_HEIGHT, LEAST_HEIGHT, LEAST_WIDTH = 1600, 300, 480
MOST_BYTES = 1_000_000
MARGIN, HEADING, NEARBY, CONTEXT = 16, 44, 24, 240
PAPER, INK, MARK = "#e4e7eb", "#1f2328", "#e5007d"

Box = tuple[int, int, int, int]


def side_by_side(pair: Pair) -> bytes:
    given = {"Before": pair.before, "After": pair.after}
    sides = {
        name: Image.open(BytesIO(data), formats=["PNG"]).convert("RGB")
        for name, data in given.items()
        if data
    }
    size = max(each.width for each in sides.values()), max(each.height for each in sides.values())
    boxes = _differences(*(_padded(each, size) for each in sides.values())) if len(sides) == 2 else []
    top, bottom = _part_to_show(boxes, size[1])
    for name, side in sides.items():
        _draw_on(side, boxes if name == "After" else [], pair.window)
    blank = min(map(_blank_on_both_edges, sides.values()))
    panels = {}
    for name, side in sides.items():
        notes = [f"from {top:,} px down"] * bool(top) + ["wider than the window"] * (side.width > pair.window)
        part = (blank, top, side.width - blank, max(min(bottom, side.height), top))
        panels[", ".join([name, *notes])] = side.crop(part)
    sheet = _in_a_row(panels)
    while len(data := _encoded(sheet)) > MOST_BYTES:
        sheet = sheet.resize((sheet.width * 3 // 4, sheet.height * 3 // 4))
    return data


def _in_a_row(panels: dict[str, Image.Image]) -> Image.Image:
    width = MARGIN + sum(each.width + MARGIN for each in panels.values())
    height = HEADING + max(each.height for each in panels.values()) + MARGIN
    sheet, left = Image.new("RGB", (width, height), PAPER), MARGIN
    for heading, panel in panels.items():
        sheet.paste(panel, (left, HEADING))
        ImageDraw.Draw(sheet).text((left, 12), heading, INK, ImageFont.load_default(20))
        left += panel.width + MARGIN
    return sheet


def _blank_on_both_edges(side: Image.Image) -> int:
    """How much may go from each, so that a narrow page in a wide window is shown large enough to read."""
    background = Image.new("RGB", side.size, side.getpixel((0, 0)))
    left, _, right, _ = ImageChops.difference(side, background).getbbox() or (0, 0, side.width, 0)
    return max(min(left - NEARBY, side.width - right - NEARBY, (side.width - LEAST_WIDTH) // 2), 0)


def _padded(picture: Image.Image, size: tuple[int, int]) -> Image.Image:
    """With its own background, so that room which one side lacks is no difference."""
    panel = Image.new("RGB", size, picture.getpixel((picture.width - 1, picture.height - 1)))
    panel.paste(picture)
    return panel


def _draw_on(side: Image.Image, boxes: list[Box], window: int) -> None:
    pen = ImageDraw.Draw(side)
    for row in range(0, side.height, 12) if side.width > window else ():
        pen.line((window, row, window, row + 6), INK)
    for left, top, right, bottom in boxes:
        right, bottom = min(right, side.width - 1), min(bottom, side.height - 1)
        pen.rectangle((min(left, right - 3), min(top, bottom - 3), right, bottom), outline=MARK, width=3)


def _differences(before: Image.Image, after: Image.Image) -> list[Box]:
    """One for each band of rows that differ, from the top down."""
    red, green, blue = ImageChops.difference(before, after).split()
    differs = ImageChops.lighter(ImageChops.lighter(red, green), blue)
    bands: list[list[int]] = []
    for row, is_different in enumerate(differs.getprojection()[1]):
        if is_different and bands and row - bands[-1][1] <= NEARBY:
            bands[-1][1] = row
        elif is_different:
            bands.append([row, row])
    boxes = []
    for first, last in bands:
        left, _, right, _ = differs.crop((0, first, differs.width, last + 1)).getbbox() or (0, 0, 0, 0)
        boxes.append((max(left - 6, 0), max(first - 6, 0), right + 5, last + 6))
    return boxes


def _part_to_show(boxes: list[Box], height: int) -> tuple[int, int]:
    """From the top, if the first difference is in the window."""
    first, last = (boxes[0][1], boxes[-1][3]) if boxes else (0, height)
    top = 0 if first < MOST_HEIGHT // 2 else first - CONTEXT
    return top, min(max(last + CONTEXT, top + LEAST_HEIGHT), top + MOST_HEIGHT, height)


def _encoded(picture: Image.Image) -> bytes:
    picture.save(file := BytesIO(), "PNG")
    return file.getvalue()
