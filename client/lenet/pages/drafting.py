"""A first template for a form: every ruled box on one of its pages, for a person to name or delete."""

import json
import math
import os
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from lenet.arrays import Pixels
from lenet.errors import InputError
from lenet.files.images import Named, decode_with_zoom
from lenet.files.pages import pages_of, split_page
from lenet.files.writing import StrPath, check_outputs, output_path, writing
from lenet.pages.alignment import Original
from lenet.pages.template import FORMAT, MOST_FIELDS
from lenet.readers.constraints import MOST_LENGTH
from lenet.vision.box import Box
from lenet.vision.thumbnails import scaled, to_grey

_SIDE = 1600  # the longer one, at which boxes are looked for; lengths below are in those pixels
_SHORTEST_RULE, _LONGEST_BREAK = 27, 13
_DOTS = 5  # a thin rule is scanned as dots, up to this far apart
_LOWEST, _NARROWEST, _HIGHEST = 18, 14, 200
_FULL = 0.93  # the share of its bounding box that a box's hull covers; the inside of a 0 has less
_THICKEST_RULE = 14  # or gap, between the boxes of a comb
_MOST_MARKS = 14  # in a box; more are words
_COLOUR = (214, 0, 90)

_HEAD = """\
# A draft: {picture} shows these boxes by their numbers.
# Name the fields that you want, and delete the others. A box is left, top, right and bottom, in the page's pixels.
format = {format}
page = {page}
"""
_FOOT = """
# A field may also have:
#   boxes = 3                 a comb, one digit to a box
#   filler = "X"              a leading box of a comb that is so marked, or empty, is no digit
#   pattern = '\\d{1,3}'
#   min = 0
#   max = 300
#
# [[checks]]
# add = ["field_1", "field_2"]
# equals = "field_3"
"""


class Drafted(NamedTuple):
    box: Box
    boxes: int  # 1, unless it is a comb


class Draft(NamedTuple):
    fields: list[Drafted]
    files: list[Path]  # the template, the picture of its boxes, and the page


def draft_template(page: StrPath, out: StrPath, *, overwrite: bool = False) -> Draft:
    """Write `out`, and beside it a copy of the page and a picture of its numbered boxes.

    `page` may end in `#page=N`. The copy keeps the template whole, wherever the scans go.
    """
    out, (file, number) = output_path(out, [".toml"]), split_page(os.fspath(page))
    files = [out, out.with_suffix(".boxes.png"), out.with_suffix(".page.png")]
    check_outputs(files, [source := Path(file).expanduser()], overwrite=overwrite)
    pages = pages_of(Named(str(source), file))
    if not 1 <= number <= len(pages):
        raise InputError(f"there is no {page}: the file's last page is {len(pages):,}")
    picture, _ = decode_with_zoom(pages[number - 1])
    if not Original.of(grey := to_grey(picture)).has_print:
        raise InputError(f"{page} has too little print for other pages to be laid on it; give a page of the form")
    fields = find_boxes(grey)[:MOST_FIELDS]

    text = _HEAD.format(picture=_quoted(files[1].name), format=FORMAT, page=_quoted(files[2].name))
    for count, (box, boxes) in enumerate(fields, 1):
        text += f"\n[fields.field_{count}]\nbox = {list(box)}\n" + f"boxes = {boxes}\n" * (boxes > 1)
    if not fields:
        text += "\n# No ruled box was found. Add each field so:\n# [fields.total]\n# box = [100, 200, 300, 250]\n"
    for path, image in ((files[2], Image.fromarray(picture)), (files[1], _numbered(picture, fields))):
        with writing(path, overwrite=overwrite) as draft:
            image.save(draft, "PNG")
    with writing(out, overwrite=overwrite) as draft:
        draft.write_text(text + _FOOT, encoding="utf-8")
    return Draft(fields, files)


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)  # which is TOML too


def find_boxes(grey: Pixels) -> list[Drafted]:
    """In reading order. Like boxes side by side, each about one digit wide, are a comb."""
    zoom = max(grey.shape) / _SIDE
    small = scaled(grey, math.ceil(grey.shape[1] / zoom), math.ceil(len(grey) / zoom))
    ink = np.asarray(
        cv2.adaptiveThreshold(small, 1, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY_INV, 25, 25), np.uint8
    )
    rules = _rules(ink) | _rules(np.ascontiguousarray(ink.T)).T
    contours, nesting = cv2.findContours(1 - rules, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    boxes, paper = [], np.percentile(small, 80)
    for contour in (contour for number, contour in enumerate(contours) if nesting[0, number, 3] < 0):  # not the holes
        (x, y, width, height), area = cv2.boundingRect(contour), cv2.contourArea(cv2.convexHull(contour))
        box = Box(x, y, x + width, y + height)
        is_inside = min(x, y) > 0 and box.right < small.shape[1] and box.bottom < len(small)
        is_box = (
            is_inside
            and _LOWEST <= height <= _HIGHEST
            and width >= _NARROWEST
            and area >= _FULL * (width - 1) * (height - 1)
        )
        if (
            is_box
            and np.median(small[box.slices]) > paper / 2
            and _marks_in(ink[box.widened(-2).slices]) <= _MOST_MARKS
        ):
            boxes.append(box)

    combs: list[list[Box]] = []
    for box in sorted(boxes):
        if any(other.joined(box) == other and other.height > 2 * box.height for other in boxes):
            continue  # the loop of a large digit
        if comb := next((comb for comb in combs if len(comb) < MOST_LENGTH and _follows(comb[-1], box)), None):
            comb.append(box)
        else:
            combs.append([box])
    joined = [Drafted(comb[0].joined(comb[-1]).widened(2), len(comb)) for comb in combs]
    limits = grey.shape[::-1] * 2
    return [
        Drafted(Box(*(min(round(zoom * side), limit) for side, limit in zip(box, limits, strict=True))), count)
        for box, count in _in_reading_order(joined)
    ]


def _rules(ink: Pixels) -> Pixels:
    """Those that run across, with their breaks closed. A rule is longer than the strokes of writing."""

    def line(length: int) -> Pixels:
        return np.ones((1, length), np.uint8)

    thick = cv2.morphologyEx(cv2.dilate(ink, np.ones((3, 1), np.uint8)), cv2.MORPH_CLOSE, line(_DOTS))
    pieces = cv2.morphologyEx(thick, cv2.MORPH_OPEN, line(_SHORTEST_RULE))
    return np.asarray(cv2.dilate(cv2.morphologyEx(pieces, cv2.MORPH_CLOSE, line(_LONGEST_BREAK)), line(5)), np.uint8)


def _marks_in(ink: Pixels) -> int:
    areas = cv2.connectedComponentsWithStats(np.ascontiguousarray(ink))[2][1:, cv2.CC_STAT_AREA]
    return int((areas >= 12).sum())


def _follows(last: Box, box: Box) -> bool:
    is_level = max(abs(last.top - box.top), abs(last.bottom - box.bottom)) <= 0.2 * box.height
    is_alike = abs(last.width - box.width) <= 0.25 * box.width and box.width <= 1.4 * box.height
    return is_level and is_alike and 0 <= box.left - last.right <= _THICKEST_RULE


def _in_reading_order(fields: list[Drafted]) -> list[Drafted]:
    fields = sorted(fields, key=lambda field: field.box.top)
    lines = np.cumsum([0, *(below.box.top - above.box.top > _LOWEST / 2 for above, below in pairwise(fields))])
    return [field for _, field in sorted(zip(lines.tolist(), fields, strict=False))]


def _numbered(picture: Pixels, fields: list[Drafted]) -> Image.Image:
    image = Image.fromarray(picture).convert("RGB")
    pen, unit = ImageDraw.Draw(image), max(max(image.size) / 700, 1)
    font = ImageFont.load_default(round(9 * unit))
    for box, boxes in fields:
        pen.rectangle(box, outline=_COLOUR, width=round(unit))
        for x in np.linspace(box.left, box.right, boxes + 1)[1:-1].tolist():
            pen.line([(x, box.top), (x, box.bottom)], _COLOUR)
    for number, (box, _) in enumerate(fields, 1):
        corner = box.left + unit, box.top + unit
        left, top, right, bottom = pen.textbbox(corner, str(number), font, anchor="lt")
        pen.rectangle((left - unit, top - unit, right + unit, bottom + unit), _COLOUR)
        pen.text(corner, str(number), "white", font, anchor="lt")
    return image
