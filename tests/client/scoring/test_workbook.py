import json
import subprocess
import tracemalloc
import zipfile
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pytest
from python_calamine import CalamineWorkbook

from lenet import InputError
from lenet.datasets import open_dataset
from lenet.model import shipped
from lenet.scoring import score, workbook
from tests.support import LENET, assert_one_line_error, read_csv, write_idx

TEXTS = ["007", "12.00", "-7", "1-2", "=1+1", "{=A1}", "https://example.com", "'a", " 1", "a\x1bb", "<r><t>1</t></r>"]


def table(path):
    names, *rows = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
    return [dict(zip(names, row, strict=True)) for row in rows]


def part(path, name):
    with zipfile.ZipFile(path) as archive:
        return ElementTree.fromstring(archive.read(f"xl/{name}.xml"))


def test_a_workbook_holds_the_same_rows_as_the_exact_formats(client, tmp_path):
    for name in ("o.jsonl", "o.XLSX"):
        score(client, open_dataset(shipped.MNIST_SAMPLE), tmp_path / name)
    assert table(tmp_path / "o.XLSX") == [json.loads(line) for line in (tmp_path / "o.jsonl").read_text().splitlines()]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["o.XLSX", "o.XLSX.review", "o.jsonl", "o.jsonl.review"]


def test_text_stays_text_and_nothing_is_a_formula_or_a_link(tmp_path):
    workbook.write([pa.record_batch({"status": ["ok"] * len(TEXTS), "label": TEXTS})], path := tmp_path / "o.xlsx")
    sheet = part(path, "worksheets/sheet1")
    cells = [row[1] for row in sheet.findall(".//{*}row")[1:]]
    assert ["".join(cell.itertext()).replace("_x001B_", "\x1b") for cell in cells] == TEXTS
    assert {cell.get("t") for cell in cells} == {"inlineStr"}
    assert not sheet.findall(".//{*}f") + sheet.findall(".//{*}hyperlink")


def test_doubtful_rows_are_coloured_and_every_cell_is_formatted_as_text(tmp_path):
    statuses = ["ok", "review", "rejected", "blank", "error"]
    workbook.write([pa.record_batch({"status": statuses, "label": ["7", "", "", "", ""]})], path := tmp_path / "o.xlsx")
    styles = part(path, "styles")
    formats = {one.get("numFmtId"): one.get("formatCode") for one in styles.findall(".//{*}numFmt")} | {"49": "@"}
    colours = []
    for row in part(path, "worksheets/sheet1").findall(".//{*}row")[1:]:
        (style,) = {styles.find("{*}cellXfs")[int(cell.get("s"))] for cell in row}
        assert (len(row), formats[style.get("numFmtId")]) == (2, "@")
        colours.append(
            [fill.get("rgb") for fill in styles.find("{*}fills")[int(style.get("fillId"))].findall(".//{*}fgColor")]
        )
    assert colours == [[], ["FFFFEB9C"], ["FFFFC7CE"], [], ["FFFFC7CE"]]


def test_memory_does_not_grow_with_the_rows(tmp_path):
    def peak(batches):
        rows = ({"status": ["ok"] * 200, "id": [f"{n}/{m}.png" for m in range(200)]} for n in range(batches))
        tracemalloc.start()
        try:
            workbook.write(map(pa.record_batch, rows), tmp_path / "o.xlsx")
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)  # the imports
    assert peak(40) < 1.5 * peak(4)


def test_too_many_rows_are_refused_before_the_work(client, tmp_path):
    source = write_idx(tmp_path, np.zeros((1_048_576, 5, 5), "u1"))
    with pytest.raises(InputError, match=r"holds 1,048,575 rows.*o\.csv"):
        score(client, open_dataset(source), tmp_path / "o.xlsx", progress=lambda *_: pytest.fail("the work began"))
    assert list(tmp_path.iterdir()) == [source]


def test_a_source_of_unknown_length_stops_at_the_limit_and_can_go_on(client, sample, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(workbook, "MAX_ROWS", 9)
    np.savetxt(source := tmp_path / "pixels.csv", sample[0][:10].reshape(10, -1), "%d", ",")
    with pytest.raises(InputError, match=r"renaming .*o\.xlsx\.unfinished to .*o\.csv\.unfinished"):
        score(client, open_dataset(source), tmp_path / "o.xlsx")
    (tmp_path / "o.xlsx.unfinished").rename(tmp_path / "o.csv.unfinished")
    with caplog.at_level("INFO"):
        score(client, open_dataset(source), tmp_path / "o.csv")
    assert "going on after 10 rows" in caplog.text
    assert len(read_csv(tmp_path / "o.csv")) == 10


@pytest.mark.parametrize(("images", "room"), [(500, 40_000), (1, 4000)], ids=["in the rows", "in packing"])
def test_a_full_disk_is_one_line_and_the_job_goes_on(client, sample, tmp_path, images, room):
    source, out = write_idx(tmp_path / "in", sample[0][:images]), tmp_path / "o.xlsx"
    command = ["prlimit", f"--fsize={room}", *LENET, "score", source, "--out", out]
    assert_one_line_error(subprocess.run(command, capture_output=True, text=True, check=False), "File too large")
    assert not out.exists()
    score(client, open_dataset(source), out)
    assert len(table(out)) == images
