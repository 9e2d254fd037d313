from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont

from benchmarks.synthetic_page import Form, drawn, photographed
from lenet.pages.grids import find_grids

NUMBERS = Form(rows=8, widths=(130,) * 4, words=False, empty=0)


def only_grid(sheet):
    (grid,) = find_grids(sheet.picture)
    assert grid.corners.shape == sheet.corners.shape
    assert np.abs(grid.corners - sheet.corners)[1:-1, 1:-1].max(initial=0) < 5
    return grid


def miscounted(grid):
    return [np.flatnonzero(mask).tolist() for mask in grid.miscounted]


@st.composite
def photos(draw):
    height = draw(st.integers(32, 60))
    form = Form(
        rows=draw(st.integers(3, 10)),
        widths=tuple(draw(st.lists(st.integers(2 * height, 3 * height), min_size=3, max_size=6))),
        height=height,
        words=draw(st.booleans()),
        border=draw(st.booleans()),
        thickness=draw(st.integers(1, 4)),
        darkness=draw(st.floats(0.35, 0.9)),
        empty=draw(st.floats(0, 0.6)),
        writing=draw(st.floats(0.4, 0.75)),
        stray=draw(st.floats(0, 0.25)),
    )
    seed = draw(st.integers(0, 1000))
    limits = {"degrees": (-35, 35), "perspective": (0, 0.1), "curve": (0, 0.02), "shade": (0, 0.5)}
    return photographed(drawn(form, seed), seed, **{name: draw(st.floats(*ends)) for name, ends in limits.items()})


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(photos())
def test_a_table_that_is_drawn_and_warped_comes_back(sheet):
    assert miscounted(only_grid(sheet)) == [[], []]


@pytest.mark.parametrize(
    "change",
    [
        {"darkness": 0.08},
        {"worn": 0.2},
        {"dotted": True},
        {"thickness": 9},
        {"border": False, "rows": 2},
        {"empty": 1},
        {"writing": 0.85, "stray": 0.25},
        {"height": 18, "widths": (45,) * 20, "rows": 40, "thickness": 1},
        {"height": 300, "widths": (700,) * 4, "thickness": 8},
    ],
    ids=str,
)
def test_rules_of_every_kind_are_found(change):
    assert miscounted(only_grid(drawn(replace(NUMBERS, **change)))) == [[], []]


@pytest.mark.parametrize("seed", range(12))
def test_a_broken_rule_is_not_taken_for_writing_and_lost(seed):
    only_grid(drawn(replace(NUMBERS, worn=0.25), seed))


def test_a_column_of_ones_is_no_rule():
    sheet = drawn(replace(NUMBERS, empty=1))
    for x, y in sheet.middles.reshape(-1, 2).astype(int):
        sheet.picture[y - 20 : y + 20, x - 2 : x + 2] = 30
    assert not only_grid(sheet).doubtful.any()


def test_a_double_rule_is_one():
    sheet = drawn(NUMBERS)
    (left, y), (right, _) = sheet.corners[1, [0, -1]].astype(int)
    sheet.picture[y + 10, left:right] = 60
    assert miscounted(only_grid(sheet)) == [[], []]


@pytest.mark.parametrize("has_shadow", [False, True])
def test_rules_that_run_on_to_the_papers_edge_make_no_row(has_shadow):
    sheet = drawn(NUMBERS)
    sheet.picture[:55] = 90
    sheet.picture[53:55] = 20 if has_shadow else 90
    for x in sheet.corners[0, :, 0].astype(int):
        sheet.picture[55:90, x - 1 : x + 1] = 50
    assert miscounted(only_grid(sheet)) == [[], []]


def test_a_lost_rule_is_put_back_and_doubted():
    assert miscounted(only_grid(drawn(replace(NUMBERS, without=(4,))))) == [[3, 4], []]


def test_a_stroke_through_a_row_does_not_double_it():
    sheet = drawn(NUMBERS)
    y = int(sheet.middles[3, 0, 1])
    sheet.picture[y : y + 2, 80:-80] = 40
    grid = only_grid(sheet)
    assert miscounted(grid) == [[], []]
    assert grid.doubtful.sum(axis=1).tolist() == [0, 0, 0, 4, 0, 0, 0, 0]


def test_a_number_across_merged_cells_puts_both_in_doubt():
    sheet = drawn(replace(NUMBERS, empty=1))
    (x, top), (_, bottom) = sheet.corners[2:4, 2].astype(int)
    sheet.picture[top + 2 : bottom - 2, x - 3 : x + 3] = 245
    cv2.putText(sheet.picture, "2750", (x - 40, bottom - 15), cv2.FONT_HERSHEY_SIMPLEX, 1.2, 30, 2)
    assert np.argwhere(only_grid(sheet).doubtful).tolist() == [[2, 1], [2, 2]]


def test_a_cell_whose_writing_the_picture_cuts_is_in_doubt():
    sheet = drawn(NUMBERS)
    (grid,) = find_grids(sheet.picture[:, int(sheet.middles[0, 0, 0]) :])
    assert grid.doubtful[:, 0].sum() >= 6
    assert not grid.doubtful[:, 1:].any()


@pytest.mark.parametrize("gap", [24, 70])
@pytest.mark.parametrize("is_framed", [False, True])
def test_neighbouring_tables_are_kept_apart(gap, is_framed):
    page = np.full((1000, 800), 245, np.uint8)
    page[:628, :700] = drawn(NUMBERS).picture
    small = drawn(replace(NUMBERS, rows=3, widths=(100, 110))).picture[88:]
    page[538 + gap : 538 + gap + len(small), : small.shape[1]] = small
    if is_framed:
        cv2.rectangle(page, (50, 50), (750, 950), 40, 2)
    assert sorted(grid.written.shape for grid in find_grids(page)) == [(3, 2), (8, 4)]


def test_a_page_without_a_table_has_no_grid():
    text = Image.new("L", (900, 700), 240)
    for top in range(60, 640, 30):
        words = "The little mill fell idle in 1911, till Bill filled it. " * 2
        ImageDraw.Draw(text).text((40, top), words, 20, ImageFont.load_default(18))
    lined = np.array(text)
    lined[84::30] = 120
    noise = np.random.default_rng(0).integers(0, 256, (500, 500), np.uint8)
    pages = np.asarray(text), lined, noise, noise[:1], noise[:30, :3], noise * 0, noise | 255
    assert [len(find_grids(page)) for page in pages] == [0] * len(pages)
