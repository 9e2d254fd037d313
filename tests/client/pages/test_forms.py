import asyncio
import io
import multiprocessing
from contextlib import closing
from functools import partial

import cv2
import numpy as np
import pytest
from PIL import Image

from benchmarks.forms import tally_forms
from lenet import AsyncClient, Client, InputError, ModelError
from lenet.model import shipped
from lenet.pages.drafting import draft_template
from lenet.pages.extraction import Preparer
from lenet.pages.fillers import is_filler
from lenet.pages.template import read_template
from lenet.workers import cores
from tests import forms
from tests.support import framed, png


@pytest.fixture(scope="module")
def clear(client, sample):
    return forms.clear_digits(client, sample)


@pytest.fixture(scope="module")
def filled(clear):
    return partial(forms.filled, clear)


@pytest.fixture
def read(client, tmp_path):
    def read(page, text=forms.FIELDS + forms.CHECK, **options):
        (found,) = client.extract(page, template=forms.template_in(tmp_path, text), **options)
        return found

    return read


def told(readings):
    return [one.label or f"{one.guess} {one.reason}".strip() for one in readings]


def test_a_form_is_read_by_its_template(read, filled):
    page = read(filled("X42", "  7", "049", "2046"), forms.FIELDS + forms.SERIAL + forms.CHECK)
    assert told(page.fields.values()) == ["42", "7", "049", "2046"]
    assert (page.tables, page.error, page.number) == ((), "", 1)
    for field, box in zip(page.fields.values(), [*forms.COMBS.values(), forms.LINE], strict=True):
        np.testing.assert_allclose(field.box, box, atol=2)
        assert "".join(one.text for one in field.characters) == field.label
        assert all(max(one.box.gaps(box)) < 0 for one in field.characters)


@pytest.mark.parametrize("seed", range(8))
def test_however_it_was_photographed(read, filled, seed):
    rng = np.random.default_rng(seed)
    first, second = rng.integers(1, 500, 2)
    texts = [str(number) for number in (first, second, first + second)]
    page = forms.photographed(filled(*(text.rjust(3, "X") for text in texts)), rng)
    assert told(read(page).fields.values()) == texts


def test_a_wrong_sum_is_told_as_it_was_written(read, filled):
    assert told(read(filled("105", "   ", "150")).fields.values()) == ["105 check", "check", "150 check"]


def test_only_leading_boxes_may_be_unused_and_only_as_the_template_says(read, filled):
    page = filled("XXX", "4 2", "42 ")
    assert told(read(page, forms.FIELDS).fields.values()) == ["empty", "42 length", "42 length"]
    page = filled("X42", " 42", "-42")
    for filler, accepted in {"": [0, 0, 0], 'filler = ""': [0, 1, 0], 'filler = "-"': [0, 1, 1]}.items():
        fields = read(page, forms.FIELDS.replace('filler = "X"', filler)).fields.values()
        assert [field.label for field in fields] == ["42" * is_ok for is_ok in accepted]


def test_no_digit_passes_for_a_cross(sample):
    assert not any(is_filler(image[0], "X") for image in framed(sample[0]))


def test_patterns_and_ranges_hold_for_combs_and_lines(read, filled):
    text = forms.FIELDS.replace("[fields.second]", "max = 300\n[fields.second]") + r"pattern = '\d+'" + "\n"
    page = read(filled("420", "X42", "X42", "2046"), f"{text}{forms.SERIAL}min = 3000", pattern=r"\d{3,4}")
    assert told(page.fields.values()) == ["420 range", "42 pattern", "42", "2046 range"]
    with pytest.raises(InputError, match="no reading can match"):
        read(filled("420", "X42", "X42"), pattern="[a-z]+")


def test_a_page_that_does_not_fit_gives_no_answer(read, filled):
    whole = filled("X42", "  7", "049")
    same_heading = np.vstack([whole[:230], forms.blank(1)[230:]])
    for other in (forms.blank(1), same_heading, np.full((800, 600), 255, np.uint8), whole[:, ::-1], whole[:3, :200]):
        page = read(other)
        assert (page.fields, page.reason, "does not fit" in page.error) == ({}, "no_fit", True)


def test_nor_does_a_field_that_is_covered_or_off_the_page(read, filled):
    page = filled("X42", "  7", "049")
    assert told(read(page[:, :770], forms.FIELDS).fields.values()) == ["cut_off"] * 3
    page[forms.COMBS["second"].widened(20).slices] = 245
    assert told(read(page, forms.FIELDS).fields.values()) == ["42", "no_fit", "049"]


def test_columns_have_ranges_and_sums(client, clear, tmp_path):
    rows = [["Oral", "Exam", "Both"], ["20", "43", "63"], ["24", "30", "64"], ["92", "4", "96"], ["136", "77", "223"]]
    rules = "[table]\nheader_rows = 1\n[columns.oral]\nnumber = 1\nmax = 50\ntotal = true\n"
    rules += "[columns.exam]\nnumber = 2\npattern = '\\d+'\n[columns.both]\nnumber = 3\n"
    (path := tmp_path / "marks.toml").write_text(rules + "[[checks]]\nadd = ['oral', 'exam']\nequals = 'both'")
    rows[-1][-1], page = "213", forms.table(clear, rows)
    (table,) = next(client.extract(forms.table(clear, rows), template=path)).tables
    assert told(table.cells[3:]) == [*rows[1], "24 check", "30 check", "64 check", "92 range", "4", "96", *rows[4]]
    assert [cell.id for cell in table.cells[:6]] == ["", "", "", "oral", "exam", "both"]
    assert not any(cell.label or cell.reason in ("check", "pattern") for cell in table.cells[:3])

    path.write_text(rules.replace("header_rows = 1", "columns = 4"))
    (table,) = next(client.extract(page, template=path)).tables
    assert {cell.reason for cell in table.cells[3:]} == {"no_fit"}


def test_a_pattern_is_for_every_cell(client, clear):
    page = forms.table(clear, [["20", "430", "63"], ["24", "30", "6"], ["92", "42", "96"]])
    (table,) = next(client.extract(page, pattern=r"\d\d")).tables
    assert told(table.cells) == ["20", "430 pattern", "63", "24", "30", "6 pattern", "92", "42", "96"]


def test_pages_come_from_files_and_from_memory(client, filled, tmp_path):
    template, one, other = forms.template_in(tmp_path), filled("X42", "  7", "049"), filled("XX2", "XX3", "XX5")
    Image.fromarray(one).save(pdf := io.BytesIO(), "PDF", save_all=True, append_images=[Image.fromarray(other)])
    (tmp_path / "scans.pdf").write_bytes(pdf.getvalue())

    def totals(source):
        pages = client.extract(source, template=template)
        return [(page.file, page.number, page.reason or page.fields["total"].label) for page in pages]

    assert totals(tmp_path / "scans.pdf") == [("scans.pdf", 1, "049"), ("scans.pdf", 2, "5")]
    mixed = [pdf.getvalue(), b"junk", Image.fromarray(other), io.BytesIO(png(one))]
    assert totals(mixed) == [("0", 1, "049"), ("0", 2, "5"), ("1", 1, "unreadable"), ("2", 1, "5"), ("3", 1, "049")]

    async def in_asyncio():
        async with AsyncClient() as other:
            return [page.fields["total"].label async for page in other.extract(pdf.getvalue(), template=template)]

    assert asyncio.run(in_asyncio()) == ["049", "5"]


@pytest.mark.skipif(cores() < 2, reason="with one core no worker is started")
def test_a_long_stack_goes_on_in_other_processes_and_in_order(client, filled, tmp_path, monkeypatch):
    monkeypatch.setattr("lenet.workers._PATIENCE", 1e-9)
    here, prepared = [], Preparer._prepared
    monkeypatch.setattr(Preparer, "_prepared", lambda *given: here.append(1) or prepared(*given))
    (scans := tmp_path / "scans").mkdir()
    for number, content in enumerate([png(filled("X42", "  7", "049")), png(filled("XX2", "XX3", "XX5"))] * 200):
        (scans / f"{number:03}.png").write_bytes(content)
    others = set(multiprocessing.active_children())
    with closing(client.extract(scans, template=forms.template_in(tmp_path))) as pages:
        for number, page in enumerate(pages):
            assert (page.file, page.fields["total"].label) == (f"{number:03}.png", ("049", "5")[number % 2])
            if number > len(here) + 4:
                break
    assert number > len(here) + 4
    del pages
    assert set(multiprocessing.active_children()) <= others


def test_a_named_model_reads_its_kind_and_the_usual_one_the_other(other_repository, filled, tmp_path):
    page, both = filled("X42", "X20", "X62", "2046"), forms.template_in(tmp_path, forms.FIELDS + forms.SERIAL)
    with Client(other_repository / "lenet5" / "1" / "model.onnx") as client:  # which takes a 0 for a 1
        assert told(next(client.extract(page, template=both)).fields.values()) == ["42", "21", "62", "2046"]
        with pytest.raises(ModelError, match="reads single characters"):
            client.extract(page)
    with Client(shipped.FIELD_MODEL) as client:
        assert told(next(client.extract(page, template=both)).fields.values()) == ["42", "20", "62", "2046"]
        with pytest.raises(ModelError, match="for combs"):
            client.extract(page, template=forms.template_in(tmp_path))


def test_a_draft_finds_the_boxes_and_reads_as_it_is(client, filled, tmp_path):
    cv2.imwrite(str(page := tmp_path / "page.png"), filled("142", "217", "359", "2046"))
    draft = draft_template(page, out := tmp_path / "forms" / "tally.toml")
    assert [path.name for path in draft.files if path.exists()] == ["tally.toml", "tally.boxes.png", "tally.page.png"]
    fields = read_template(out).fields
    assert [field.boxes for field in fields] == [3, 3, 3, 0]
    np.testing.assert_allclose([field.box for field in fields], [*forms.COMBS.values(), forms.LINE], atol=4)
    assert told(next(client.extract(filled("420", "203", "623", "72"), template=out)).fields.values()) == [
        "420",
        "203",
        "623",
        "72",
    ]

    out.write_text("# my own work")
    with pytest.raises(InputError, match="already exists"):
        draft_template(page, out)
    assert out.read_text() == "# my own work"


def test_real_tally_forms(client, shared):
    counts = tally_forms(client, folder := shared / "pages" / "tally_forms")
    assert counts["right"] >= 0.93 * counts["legible"]
    assert counts["ok"] >= 0.7 * counts["fields"]
    assert not counts["wrong"]
    for page in client.extract([folder / "13.jpg", folder / "16.jpg"], template=folder / "template.toml"):
        assert page.fields["total"].reason == "check"
