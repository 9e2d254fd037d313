"""Draws docs/pictures/table.png: the demo's page, and the table that the shipped model makes of it."""

from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from benchmarks.synthetic_page import demo
from lenet import Client, Status
from lenet.pages.outlines import cut_out

PATH = Path(__file__).parents[1] / "docs" / "pictures" / "table.png"
_WIDTH, _HEIGHT, _GAP = 120, 52, 110  # of a cell, and between the page and the table
_FILLS = {Status.REVIEW: "#ffe699", Status.REJECTED: "#e7e6e6"}


def main() -> None:
    photo = demo().picture
    with Client() as client:
        (page,) = client.extract(photo)
    (table,) = page.tables
    left, top = photo.shape[1] + _GAP, (len(photo) - table.rows * _HEIGHT) // 2
    canvas = Image.new("RGB", (left + table.columns * _WIDTH + 20, len(photo)), "white")
    canvas.paste(Image.fromarray(photo))
    pen, font, middle = ImageDraw.Draw(canvas), ImageFont.load_default(26), len(photo) // 2
    pen.regular_polygon((left - _GAP // 2, middle, 24), 3, -90, "#555555")
    for cell in table.cells:
        x, y = left + (cell.column - 1) * _WIDTH, top + (cell.row - 1) * _HEIGHT
        pen.rectangle((x, y, x + _WIDTH, y + _HEIGHT), _FILLS.get(cell.status, "white"), "#b0b0b0")
        if cell.status in _FILLS:
            picture = Image.fromarray(cut_out(photo, cell.outline, margin=-0.1))
            picture.thumbnail((_WIDTH - 16, _HEIGHT - 16))
            canvas.paste(picture, (x + (_WIDTH - picture.width) // 2, y + (_HEIGHT - picture.height) // 2))
        pen.text((x + _WIDTH - 10, y + _HEIGHT / 2), cell.label, "black", font, "rm")
    canvas.resize((1200, 1200 * canvas.height // canvas.width), Image.Resampling.LANCZOS).quantize(48).save(PATH)


if __name__ == "__main__":
    main()
