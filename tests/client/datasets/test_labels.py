import datetime
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from lenet import DatasetError
from lenet.datasets import open_dataset
from tests.support import contents, png, write_files

ROWS = [("müller é 3.png", 3), ("IMG_0004.PNG", 4), ("0012.png", 5)]
EXPECTED = {name: str(label) for name, label in ROWS}


@pytest.fixture
def scans(digits, tmp_path):
    return write_files(tmp_path / "scans", dict.fromkeys(EXPECTED, png(digits[0])))


def labels_of(*arguments, **options):
    chunks = open_dataset(*arguments, **options).chunks()
    return {name: truth for chunk in chunks for name, truth in zip(chunk.ids, chunk.truths, strict=True)}


def text(header, row="{0},{1}"):
    return "".join(f"{line}\r\n" for line in [header, *(row.format(*cells) for cells in ROWS)])


def write_workbook(path, rows):
    with xlsxwriter.Workbook(path, {"default_date_format": "d.m"}) as workbook:
        workbook.add_worksheet("empty")
        workbook.add_worksheet("cover").write_column(0, 0, ["How to fill this in"] * 50)
        old, sheet = workbook.add_worksheet("old"), workbook.add_worksheet()
        old.write_row(0, 0, ["0012.png", 9])
        old.hide()
        for n, row in enumerate(rows):
            sheet.write_row(n + 2, 1, row)
    return path


TABLES = {
    "ANSI": text("file,label").encode("cp1252"),
    "ANSI, with the accent far down": text(
        "file,label" + "".join(f"\n{'x' * 200}{n}.png,1" for n in range(1500))
    ).encode("cp1252"),
    "UTF-8, with the accent far down": text(
        "file,label" + "".join(f"\n{'x' * 200}{n}.png,1" for n in range(1500))
    ).encode(),
    "Unicode Text": text("file\tlabel", "{0}\t{1}").encode("utf-16"),
    "German": text("Dateiname;Ziffer;Bemerkung", "{0};{1};x").encode(),
    "French": text("Étiquette;Fichier", "{1};{0}").encode("cp1252"),
    "Finnish": text("Tiedosto;Numero", "{0};{1}").encode(),
    "Japanese, below a title": text("三月,2026\n備考,画像,数字", "よい 字,{0},{1}").encode(),
    "another case": text("file,label").lower().encode(),
    "master list": (text("file,label") + "other.png,1\nimg_0004.png,9\n").encode(),
    "Label Studio": text("annotator,choice,id,image,lead_time", "1,{1},9,/data/upload/1/9e377a14-{0},1.5")
    .replace(" ", "_")
    .encode(),
    "Label Studio's local files": text("image,choice", "/data/local-files/?d={0},{1}").replace(" ", "%20").encode(),
    "JSON": json.dumps([{"image": name, "choice": label} for name, label in ROWS], indent=1).encode(),
    "JSON lines": "\n".join(json.dumps({"file_name": name, "label": label}) for name, label in ROWS).encode(),
    "one-hot": f"filename, 5, 4, 3\n{ROWS[0][0]}, 0, 0, 1\n{ROWS[1][0]}, 0, 1, 0\n{ROWS[2][0]}, 1, 0, 0".encode(),
}


@pytest.mark.parametrize("form", TABLES)
def test_tables_as_people_have_them(scans, tmp_path, form):
    (tmp_path / "t").write_bytes(TABLES[form])
    assert labels_of(scans, tmp_path / "t") == labels_of(str(scans), str(tmp_path / "t"), fields=True) == EXPECTED


@pytest.mark.parametrize(("encoding", "name", "noted"), [("ascii", "e", 0), ("utf-8", "é", 0), ("cp1252", "é", 1)])
def test_only_a_guess_at_the_code_page_is_noted(digits, tmp_path, encoding, name, noted):
    write_files(tmp_path, {f"{name}.png": png(digits[0]), "labels.csv": f"file,label\n{name}.png,7\n".encode(encoding)})
    assert ["Western European" in note for note in open_dataset(tmp_path).notes] == [True] * noted


def test_a_workbook_and_parquet(scans, tmp_path):
    typed = [("Checked in March",), ("file", "label"), *ROWS[:2], (12, 5)]  # 0012 became a number
    assert labels_of(scans, write_workbook(tmp_path / "t.xlsx", typed), fields=True) == EXPECTED
    assert labels_of(scans, write_workbook(tmp_path / "t.xlsx", ROWS)) == EXPECTED
    pq.write_table(pa.table({"file": list(EXPECTED), "label": [3, 4, 5]}), tmp_path / "t.parquet")
    assert labels_of(scans, tmp_path / "t.parquet") == EXPECTED


def test_a_workbooks_texts_stay_and_a_date_is_no_label(scans, tmp_path):
    path = write_workbook(tmp_path / "t.xlsx", zip(EXPECTED, ["007", 10.4, "12,00"], strict=True))
    assert labels_of(scans, path, fields=True) == dict(zip(EXPECTED, ["007", "10.4", "12,00"], strict=True))
    write_workbook(path, [*ROWS[:2], ("0012.png", datetime.date(2026, 4, 10))])
    with pytest.raises(DatasetError, match=r"line 5 .* the date 2026-04-10"):
        open_dataset(scans, path)


def test_a_stray_cell_in_a_workbooks_far_corner_is_refused_at_once(scans, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("A1", "file")
        sheet.write("XFD1048576", "x")
    with pytest.raises(DatasetError, match="100 million cells"):
        open_dataset(scans, tmp_path / "t.xlsx")


def test_of_two_columns_that_could_be_the_label_the_user_names_one(scans, tmp_path):
    (tmp_path / "t").write_text(text("Tiedosto,Sivu,Numero", "{0},1{1},{1}"), encoding="utf-8")
    with pytest.raises(DatasetError, match=r"'Sivu', 'Numero'; .* --label-column"):
        open_dataset(scans, tmp_path / "t")
    assert labels_of(scans, tmp_path / "t", label_column="numero") == EXPECTED


def test_a_date_before_a_name_is_no_upload_prefix(scans, tmp_path):
    (tmp_path / "t").write_text(text("file,label", "20260101-{0},{1}"), encoding="utf-8")
    with pytest.raises(DatasetError, match="has no row for"):
        open_dataset(scans, tmp_path / "t", for_training=True)


def test_spare_rows_are_noted_but_refused_for_row_numbers(scans, digits, tmp_path):
    (tmp_path / "t").write_bytes(TABLES["master list"])
    assert "'other.png', which the source lacks (2 such)" in open_dataset(scans, tmp_path / "t").notes[0]
    (tmp_path / "t").write_text("id,label\n0,7\n1,2\n2,1\n")
    with pytest.raises(DatasetError, match="which the source lacks"):
        contents(digits[:2], tmp_path / "t")


def test_training_takes_a_list_of_only_some_images(scans, tmp_path):
    (tmp_path / "t").write_text("0012.png,5\n")
    dataset = open_dataset(scans, tmp_path / "t", for_training=True)
    assert (dataset.count, next(dataset.chunks()).truths) == (1, ["5"])
    assert "without a row in the labels: 2" in dataset.notes[0]


@pytest.mark.parametrize("for_training", [False, True])
@pytest.mark.parametrize(
    ("name", "form"),
    [("labels.csv", "Finnish"), ("Labels.CSV", "ANSI"), ("metadata.csv", "ANSI"), ("metadata.jsonl", "JSON lines")],
)
def test_a_folders_own_table_is_found(scans, name, form, for_training):
    (scans / name).write_bytes(TABLES[form])
    assert labels_of(scans, for_training=for_training) == EXPECTED
    assert open_dataset(scans).files() == [scans / name]


def test_without_labels_a_folder_is_to_a_job_what_it_was_before_it_had_a_table(scans):
    before = open_dataset(scans).identity()
    (scans / "labels.csv").write_bytes(TABLES["ANSI"])
    dataset = open_dataset(scans, "none")
    assert (dataset.identity(), dataset.labels_from, next(dataset.chunks()).truths) == (before, None, None)


@pytest.mark.parametrize(
    ("name", "content", "note"),
    [
        ("metadata.csv", text("file,writer"), "no column `label`"),
        ("labels.csv", text("id,label,guess,confidence,status", "{0},{1},{1},0.9,ok"), "a model's answers"),
        ("labels.csv", "file,label\nother.png,1\n", "has no row for"),
        ("labels.csv", "", "is empty"),
    ],
)
def test_a_table_that_holds_no_labels_does_not_stop_scoring(scans, name, content, note):
    (scans / name).write_text(content, encoding="utf-8")
    dataset = open_dataset(scans)
    assert (dataset.labels_from, dataset.count) == (None, 3)
    assert note in dataset.notes[0]


def test_a_whole_table_goes_before_class_folders_and_a_partial_one_after(digits, tmp_path):
    write_files(tmp_path, {"0/a.png": png(digits[0]), "7/b.png": png(digits[0]), "labels.csv": b"a.png,3\nb.png,4"})
    assert contents(tmp_path)[2] == ["3", "4"]
    (tmp_path / "labels.csv").write_text("a.png,3")
    assert contents(tmp_path)[2] == ["0", "7"]
