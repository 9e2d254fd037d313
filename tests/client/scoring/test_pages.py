import json
import os
import re
import zipfile

import cv2
import numpy as np
import pyarrow.parquet
import pytest
from python_calamine import CalamineWorkbook

from lenet import InputError
from lenet.datasets import open_dataset
from lenet.scoring import engines, extract, score
from lenet.scoring.pages import sheets
from tests import forms
from tests.support import Stopped, assert_one_line_error, assert_same_rows, lenet, png, read_csv, write_files

BOTH = forms.FIELDS + forms.SERIAL + forms.CHECK


@pytest.fixture(scope="module")
def clear(client, sample):
    return forms.clear_digits(client, sample)


@pytest.fixture(scope="module")
def stack(clear, tmp_path_factory):
    """A right form, one with a wrong sum, another page and a broken file; and their template."""
    folder = tmp_path_factory.mktemp("stack")
    right, wrong = forms.filled(clear, "X42", "  7", "049", "0042"), forms.filled(clear, "X42", "   ", "X24", "72")
    files = {
        "=1+1.png": png(right),
        "b <i>.png": png(np.rot90(wrong)),
        "c.png": png(forms.blank(1)),
        "d.pdf": b"%PDF-1",
    }
    return write_files(folder / "scans", files), forms.template_in(folder, BOTH)


@pytest.fixture(scope="module")
def whole(stack, tmp_path_factory):
    out = tmp_path_factory.mktemp("whole") / "out.csv"
    more = "--summary", out.with_suffix(".json"), "--report", out.with_suffix(".html")
    return out, lenet("extract", stack[0], "--template", stack[1], "--out", out, *more)


def cells_of(path):
    book = CalamineWorkbook.from_path(path)
    return {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
        for name in book.sheet_names
    }


def pictures_in(path):
    """Their rows and columns, from 0."""
    with zipfile.ZipFile(path) as book:
        drawings = "".join(book.read(name).decode() for name in book.namelist() if re.search(r"/drawing\d+.xml$", name))
    found = re.findall(r"<xdr:from><xdr:col>(\d+)<.*?<xdr:row>(\d+)<", drawings)
    return [(int(row), int(column)) for column, row in found]


def test_there_is_a_row_for_each_field_and_for_each_page_that_has_none(whole):
    out, done = whole
    assert done.returncode == 3, done.stderr
    rows = read_csv(out)
    assert [(row["field"], row["label"], row["reason"]) for row in rows] == [
        *[("first", "42", ""), ("second", "7", ""), ("total", "049", ""), ("serial", "0042", "")],
        *[("first", "", "check"), ("second", "", "check"), ("total", "", "check"), ("serial", "72", "")],
        *[("", "", "no_fit"), ("", "", "unreadable")],
    ]
    assert [rows[0][name] for name in ("file", "page", "table", "row", "column")] == ["'=1+1.png", "1", "", "", ""]
    np.testing.assert_allclose(json.loads(rows[0]["box"]), forms.COMBS["first"], atol=2)
    assert len({row["id"] for row in rows}) == len(rows)
    figures = json.loads(out.with_suffix(".json").read_text())
    assert figures["troubled_pages"] == {"unreadable": 1, "no_table": 0, "no_fit": 1, "check": 1}
    assert "pages that have a sum that does not hold: 1, such as b <i>.png, page 1" in done.stderr


def test_the_report_draws_each_page_upright(whole):
    page = whole[0].with_suffix(".html").read_text()
    assert page.count('viewBox="0 0 900 1200"') == 2
    assert re.findall(r">([^<]*)</text>", page) == ["42", "7", "049", "0042", "42?", "?", "24?", "72"]
    assert "<i>" not in page
    assert "does not fit the template" in page


def test_other_formats_have_the_same_rows(client, stack, whole, tmp_path):
    for name in ("o.jsonl", "o.parquet"):
        extract(client, stack[0], tmp_path / name, template=stack[1])
    lines = [json.loads(line) for line in (tmp_path / "o.jsonl").read_text().splitlines()]
    assert lines == pyarrow.parquet.read_table(tmp_path / "o.parquet").to_pylist()
    assert [row["guess"] for row in lines] == [row["guess"] for row in read_csv(whole[0])]


def test_in_a_workbook_a_form_is_a_row_and_no_guess_is_a_number(client, stack, tmp_path):
    extract(client, stack[0], out := tmp_path / "o.xlsx", template=stack[1])
    ((header, right, wrong, other, broken),) = cells_of(out).values()
    assert header == ["file", "page", "first", "second", "total", "serial", "to look at"]
    assert right == ["=1+1.png", 1, 42, 7, 49, "0042", ""]
    assert wrong[2:] == ["42?", "?", "24?", 72, "a sum does not hold: first, second, total"]
    assert other[2:] == [*"????", "this page does not fit the template's page"]
    assert "d.pdf" in broken[-1]
    assert pictures_in(out) == [(2, 2), (2, 3), (2, 4)]


def test_and_a_table_is_as_on_the_paper(client, clear, tmp_path, monkeypatch):
    page = png(forms.table(clear, [["Name", "42", "7"], ["Maria", "", "007"], ["Karim", "20", "63"]]))
    empty = png(np.full((600, 400), 250, np.uint8))
    write_files(tmp_path, {"a/[1].png": page, "b/[1].png": page, "b/empty.png": empty})
    sources, out = [tmp_path / "a" / "[1].png", tmp_path / "b"], tmp_path / "o.xlsx"
    assert extract(client, sources, out)["tables"] == 2
    cells, table = cells_of(out), [["", 42, 7], ["", "", "007"], ["", 20, 63]]
    assert list(cells) == ["_1_ p1", "_1_ p1 (2)", "empty p1", "pages"]
    assert cells["_1_ p1"] == cells["_1_ p1 (2)"] == table
    assert cells["empty p1"] == [["b/empty.png, page 1: no ruled table was found on this page"]]
    assert [row[:3] for row in cells["pages"][1:]] == [["a/[1].png", 1, 1], ["b/[1].png", 1, 1], ["b/empty.png", 1, 0]]
    assert pictures_in(out) == [(0, 0), (1, 0), (2, 0)] * 2

    monkeypatch.setattr(sheets, "MOST_SHEETS", 2)
    monkeypatch.setattr(sheets, "MOST_PICTURES", 3)
    assert "only the first 3" in extract(client, sources, out, overwrite=True)["notes"][-1]
    stacked = cells_of(out)["tables"]
    assert (stacked[0][0], stacked[1:4], stacked[5][0]) == ("a/[1].png, page 1", table, "b/[1].png, page 1")
    assert (stacked[6], pictures_in(out)) == (["?", 42, 7], [(1, 0), (2, 0), (3, 0)])


@pytest.mark.parametrize(
    ("text", "number"),
    {
        **{"42": (42, "General"), "-12,50": (-12.5, "0.00"), "07": (7, "00"), "0": (0, "General"), "0.5": (0.5, "0.0")},
        **{"123456789012": (123456789012, "0")},
        **dict.fromkeys(["007", "1.234", "1234567890123456", "1/2", "12-3"]),
    }.items(),
)
def test_an_answer_is_a_number_only_where_that_loses_nothing(text, number):
    assert sheets.as_number(text, "", is_quantity=False) == number


def test_a_job_goes_on_from_the_page_where_it_stopped(client, stack, whole, tmp_path):
    out, template, starts = tmp_path / "out.csv", forms.template_in(tmp_path, BOTH), []

    def one_page(client, dataset, done, work):
        starts.append(done)
        for batch in engines.local(client, dataset, done, work):
            yield batch
            if len(starts) < 3:
                raise Stopped

    for _ in range(2):
        with pytest.raises(Stopped):
            extract(client, stack[0], out, template=template, engine=one_page)
    with pytest.raises(InputError, match="the template changed"):
        extract(client, stack[0], out, template=forms.template_in(tmp_path, BOTH + "# edited"))
    with pytest.raises(InputError, match="command"):
        score(client, open_dataset(stack[0]), out)
    extract(client, stack[0], out, template=forms.template_in(tmp_path, BOTH), engine=one_page)
    assert starts == [0, 1, 2]
    assert_same_rows(out, whole[0])
    assert not out.with_suffix(".csv.unfinished").exists()


def test_nothing_is_replaced_unasked(stack, whole):
    assert_one_line_error(lenet("extract", stack[0], "--out", whole[0]), "already exists")


def test_an_archive_gives_the_rows_of_its_folder(client, stack, whole, tmp_path):
    with zipfile.ZipFile(tmp_path / "scans.zip", "w") as archive:
        for path in stack[0].iterdir():
            archive.write(path, path.name)
    extract(client, tmp_path / "scans.zip", tmp_path / "o.csv", template=stack[1])
    assert_same_rows(tmp_path / "o.csv", whole[0])


@pytest.mark.parametrize("engine", ["local", "ray"])
def test_and_so_do_triton_and_ray(engine, server, stack, whole, tmp_path):
    own_ray = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}
    options = "--template", stack[1], "--model", server.url("grpc"), "--engine", engine
    done = lenet("extract", stack[0], "--out", tmp_path / "o.csv", *options, env=own_ray)
    assert done.returncode == 3, done.stderr
    told = [
        [(row["id"], row["guess"], row["reason"]) for row in read_csv(out)] for out in (tmp_path / "o.csv", whole[0])
    ]
    assert told[0] == told[1]


def test_the_command_drafts_a_template(tmp_path):
    cv2.imwrite(str(tmp_path / "blank.png"), forms.blank())
    done = lenet("template", tmp_path / "blank.png", "--out", tmp_path / "form.toml")
    assert done.returncode == 0, done.stderr
    assert "with 4 fields" in done.stdout
    assert_one_line_error(lenet("template", tmp_path / "lost.png", "--out", tmp_path / "other.toml"), "lost.png")
