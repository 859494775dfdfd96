"""Before beside after, with a frame around each difference. No picture is decoded outside the sandbox."""

from io import BytesIO

from PIL import Image, ImageChops, ImageDraw, ImageFont

from loopbot.sandbox.browser.inside.plan import Pair

MOST_HEIGHT, LEAST_HEIGHT = 1600, 300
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
    width, height = max(each.width for each in sides.values()), max(each.height for each in sides.values())
    panels = {name: _padded(each, width, height) for name, each in sides.items()}
    boxes = _differences(*panels.values()) if len(panels) == 2 else []
    top, bottom = _part_to_show(boxes, height)
    sheet = Image.new(
        "RGB", (MARGIN + len(panels) * (width + MARGIN), HEADING + bottom - top + MARGIN), PAPER
    )
    for index, (name, panel) in enumerate(panels.items()):
        left = MARGIN + index * (width + MARGIN)
        for box in boxes if name == "After" else ():
            ImageDraw.Draw(panel).rectangle(box, outline=MARK, width=3)
        sheet.paste(panel.crop((0, top, width, bottom)), (left, HEADING))
        title = f"{name}, from {top:,} px down" if top else name
        ImageDraw.Draw(sheet).text((left, 10), title, INK, ImageFont.load_default(22))
    while len(data := _encoded(sheet)) > MOST_BYTES:
        sheet = sheet.resize((sheet.width * 3 // 4, sheet.height * 3 // 4))
    return data


def _padded(picture: Image.Image, width: int, height: int) -> Image.Image:
    panel = Image.new("RGB", (width, height), PAPER)
    panel.paste(picture)
    return panel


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
        right, bottom = min(right + 5, differs.width - 1), min(last + 6, differs.height - 1)
        boxes.append((max(left - 6, 0), max(first - 6, 0), right, bottom))
    return boxes


def _part_to_show(boxes: list[Box], height: int) -> tuple[int, int]:
    """From the top, if the first difference is in the window."""
    first, last = (boxes[0][1], boxes[-1][3]) if boxes else (0, height)
    top = 0 if first < MOST_HEIGHT // 2 else first - CONTEXT
    return top, min(max(last + CONTEXT, top + LEAST_HEIGHT), top + MOST_HEIGHT, height)


def _encoded(picture: Image.Image) -> bytes:
    picture.save(file := BytesIO(), "PNG")
    return file.getvalue()
