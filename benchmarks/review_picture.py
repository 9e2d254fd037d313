"""Draws docs/pictures/review.png: the review of the demo's page, in a real browser."""

import io
import tempfile
from pathlib import Path

from PIL import Image

from benchmarks.browser import chromium, reviewed
from benchmarks.synthetic_page import Form, drawn, photographed
from lenet import Client
from lenet.scoring import extract

PATH = Path(__file__).parents[1] / "docs" / "pictures" / "review.png"


def main() -> None:
    sheet = photographed(drawn(Form(12), 2), 2, degrees=-3, perspective=0.03, curve=0.01, shade=0.2)
    with tempfile.TemporaryDirectory() as scratch, Client() as client:
        Image.fromarray(sheet.picture).save(photo := Path(scratch, "trees.jpg"))
        extract(client, photo, results := Path(scratch, "trees.xlsx"))
        with reviewed(results) as served, chromium() as browser:
            page = browser.new_page(viewport={"width": 1366, "height": 620})
            page.goto(served.address)
            page.wait_for_selector("body:not([aria-busy]) #context img")
            Image.open(io.BytesIO(page.screenshot())).convert("RGB").quantize(256).save(PATH)


if __name__ == "__main__":
    main()
