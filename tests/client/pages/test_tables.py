import pickle

import cv2
import numpy as np
import pytest

from benchmarks.pages import cases_in, tally
from benchmarks.synthetic_page import Form, demo, drawn
from lenet import Reading, Reason, Status
from lenet.pages import doubts
from lenet.pages.crops import MARGIN
from lenet.pages.grids import Grid
from lenet.pages.outlines import cut_out
from lenet.pages.tables import prepare_tables, read_tables, read_variants


@pytest.fixture(scope="module")
def reader(client):
    return client.for_fields()


def tables_of(reader, picture, zoom=1.0):
    prepared = pickle.loads(pickle.dumps(prepare_tables(reader.reader, picture, zoom)))
    return read_tables(prepared, reader.answer)


@pytest.mark.parametrize("turns", range(4))
def test_a_photo_becomes_its_table_whichever_way_up(reader, turns):
    sheet = demo()
    (table,) = tables_of(reader, np.rot90(sheet.picture, turns))
    assert (table.rows, table.columns, table.turns) == (8, 5, -turns % 4)
    pairs = [(cell, sheet.texts[cell.row - 1][cell.column - 1]) for cell in table.cells]
    assert np.mean([cell.guess == text for cell, text in pairs if text.isdigit()]) > 0.85
    assert not [cell for cell, text in pairs if cell.status is Status.OK and cell.label != text]
    assert [cell.status is Status.BLANK for cell, _ in pairs] == [not text for _, text in pairs]


def test_boxes_and_outlines_are_in_the_pixels_of_the_page_as_given(reader):
    sheet = drawn(Form(empty=0))
    page = np.ascontiguousarray(np.rot90(sheet.picture, 2))
    prepared = prepare_tables(reader.reader, page, 3.0)
    cell = read_tables(prepared, reader.answer)[0].cell(2, 3)
    (right, bottom), (left, top) = 3 * (page.shape[::-1] - sheet.corners[[1, 2], [2, 3]])
    assert cell.box == pytest.approx((left, top, right, bottom), abs=4)
    assert cell.characters
    assert all(one.box.joined(cell.box) == cell.box for one in cell.characters)
    assert np.abs(cut_out(page, cell.outline, 3.0, MARGIN) - prepared.picture(cell).astype(int)).mean() < 1


def test_no_cell_after_a_lost_rule_is_accepted(reader):
    (table,) = tables_of(reader, drawn(Form(without=(4,))).picture)
    assert {cell.row for cell in table.cells if cell.status is Status.OK} == {2, 3}
    assert {cell.row for cell in table.cells if cell.reason is Reason.GRID} == {4, 5, 6, 7, 8}


def test_no_cell_is_accepted_where_the_first_two_rows_run_together(reader):
    (table,) = tables_of(reader, drawn(Form(words=False, empty=0, without=(1,))).picture)
    assert not [cell for cell in table.cells if cell.status is Status.OK]


def test_a_column_can_have_rules_of_its_own_and_only_it_is_read_twice(reader):
    page, counts = prepare_tables(reader.reader, drawn(Form(empty=0)).picture), []

    def counting(client):
        return lambda prepared: counts.append(len(prepared)) or client.answer(prepared)

    usual, own = counting(reader), counting(reader.for_fields(pattern=r"\d{7}"))
    (tables,) = read_variants(page, reader.answer, [lambda _: usual, lambda column: own if column == 3 else usual])
    accepted = [{cell.column for cell in table.cells if cell.status is Status.OK} for table in tables]
    assert accepted == [{2, 3, 4, 5}, {2, 4, 5}]
    assert counts == [len(tables[0].cells), tables[0].rows]


def test_tables_come_in_reading_order_on_a_turned_page(reader):
    one, two, three = (drawn(Form(rows=rows, widths=(130, 130), words=False), rows).picture for rows in (5, 4, 3))
    page = np.full((900, 900), 245, np.uint8)
    for picture, top, left in ((one, 20, 0), (two, 0, 440), (three, 500, 100)):
        page[top : top + len(picture), left : left + picture.shape[1]] = picture
    assert [table.rows for table in tables_of(reader, cv2.cvtColor(np.rot90(page), cv2.COLOR_GRAY2RGB))] == [5, 4, 3]


def test_a_page_without_a_table_gives_none(reader):
    assert tables_of(reader, np.full((600, 400), 230, np.uint8)) == ()


def doubted(*columns):
    """The guesses that their column puts in doubt."""
    shape = len(columns[0]), len(columns)
    corners = np.stack(np.meshgrid(np.arange(shape[1] + 1.0), np.arange(shape[0] + 1.0)), axis=-1)
    grid = Grid(corners, np.ones(shape, bool), np.zeros(shape, bool), tuple(np.zeros(n, bool) for n in shape))
    letter = Reading("", Status.REJECTED, guess="?", reason=Reason.NOT_A_DIGIT)
    readings = [letter if text == "?" else Reading("", Status.OK, text, text) for text in np.ravel(columns, "F")]
    after = doubts.applied(readings, grid, is_upright=True)
    return [one.guess for one in after if one.status is Status.REVIEW and not one.label]


def test_a_number_in_a_column_of_letters_is_not_accepted():
    assert doubted(list("?12?3"), list("????8")) == ["8"]


def test_a_point_at_the_end_of_a_number_is_doubted_unless_it_is_the_columns_habit():
    assert doubted(["12", ".47", "4.5", "3"], [".1", ".2", "1.0", ".3"]) == [".47"]


@pytest.mark.parametrize(("name", "unlisted", "least"), [("mark_sheets", 1, 0.95), ("sudoku", 0, 0.85)])
def test_real_tables(shared, reader, name, unlisted, least):
    counts = tally(reader, cases_in(shared / "pages" / name, unlisted))
    assert counts["right"] >= least * counts["numbers"] > 0
    assert counts["wrong"] <= 0.01 * counts["ok"]
