import bz2
import gzip
import json
import lzma

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from lenet import DatasetError
from lenet.datasets import open_dataset
from tests.support import contents, png, prepare, write_files

PIXELS = [f"pixel{n}" for n in range(784)]
SHAPES = {  # the header, and a row from its number, label and pixels
    "Kaggle": (["label", *PIXELS], lambda n, y, x: [y, *x]),
    "Kaggle test": (PIXELS, lambda n, y, x: x),
    "OpenML": ([*(f'"pixel{n}"' for n in range(1, 785)), '"class"'], lambda n, y, x: [*x, f"'{y}'"]),
    "1x1": (["Label", *(f"{r}x{c}" for r in range(1, 29) for c in range(1, 29))], lambda n, y, x: [y, *x]),
    "label first": (None, lambda n, y, x: [y, *x]),
    "label last": (None, lambda n, y, x: [*x, y]),
    "no label": (None, lambda n, y, x: x),
    "pandas": (["", *range(785)], lambda n, y, x: [n, y, *x]),
    "0 to 1": (None, lambda n, y, x: [f"{y}.0", *(round(value / 255, 4) for value in x)]),
    "savetxt": (None, lambda n, y, x: [f"{value:.18e}" for value in (y, *x)]),
    "one-hot": (None, lambda n, y, x: [*x, *np.eye(10, dtype=int)[y]]),
    "dark on light": (None, lambda n, y, x: [*(255 - value for value in x), y]),
}
SAVED = {
    "clean": lambda text: text,
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n" + "," * 784 + "\n", 3) + ",,,\n\n",
    "title": lambda text: "Digits, March 2026" + "," * 783 + "\n\n" + text,
    "a note below": lambda text: text + "\nSource: scans of March 2026\n",
    "sep line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "trailing columns": lambda text: text.replace("\n", ",,\n"),
    "all quoted": lambda text: "".join(
        '"' + line.replace('"', "").replace(",", '","') + '"\n' for line in text.splitlines()
    ),
    "no last newline": lambda text: text[:-1],
}


def table(shape, digits, labels):
    header, row = SHAPES[shape]
    rows = [row(n, y, x.ravel().tolist()) for n, (x, y) in enumerate(zip(digits, labels.tolist(), strict=True))]
    return "".join(",".join(map(str, cells)) + "\n" for cells in [header] * bool(header) + rows)


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_however_it_was_saved(assert_clean, digits, labels, tmp_path, shape, saved):
    (tmp_path / "t.csv").write_bytes(SAVED[saved](table(shape, digits, labels)).encode())
    ids = assert_clean(tmp_path / "t.csv", labelled=shape not in ("Kaggle test", "no label"))
    assert ids == list(map(str, range(40)))


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (None, lambda hot, x: [*hot.astype(float), *x]),
        ([*PIXELS, *(f"label_{n}" for n in range(10))], lambda hot, x: [*x, *hot]),
        ([*(f"y{n}" for n in range(10)), *PIXELS], lambda hot, x: [*hot.astype(int), *x]),
        ([*PIXELS, *range(9, -1, -1)], lambda hot, x: [*x, *hot[::-1].astype(int)]),
        ([f"V{n}" for n in range(1, 795)], lambda hot, x: [*x, *hot.astype(int)]),
    ],
)
def test_one_hot_columns(assert_clean, digits, labels, tmp_path, header, row):
    rows = [row(np.arange(10) == y, x.ravel()) for x, y in zip(digits, labels, strict=True)]
    (tmp_path / "t.csv").write_text("\n".join(",".join(map(str, cells)) for cells in [header] * bool(header) + rows))
    assert_clean(tmp_path / "t.csv")
    columns = zip(header or range(794), zip(*rows, strict=True), strict=True)
    pq.write_table(pa.table({str(name): np.array(cells) for name, cells in columns}), tmp_path / "t.parquet")
    assert_clean(tmp_path / "t.parquet")


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace(",", "\t").encode("utf-16"),
        lambda text: (text + "Quelle: März\n").encode("cp1252"),
        lambda text: text.replace("label", "Ziffer").encode(),
        lambda text: text.replace(",0,", ",\uff10,", 5).encode(),
        lambda text: bz2.compress(text.encode()),
        lambda text: lzma.compress(text.encode(), preset=0),
    ],
)
def test_other_encodings_languages_and_compressions(assert_clean, digits, labels, tmp_path, saved):
    (tmp_path / "t").write_bytes(saved(table("Kaggle", digits, labels)))
    assert_clean(tmp_path / "t")


def test_pixels_in_a_workbook(assert_clean, digits, labels, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for n, row in enumerate([["label", *PIXELS], *np.c_[labels, digits.reshape(40, -1)].tolist()]):
            sheet.write_row(n, 0, row)
    assert_clean(tmp_path / "t.xlsx")


@pytest.mark.parametrize("name", ["emnist_digits_test.csv", "EMNIST Digits.csv"])
def test_emnist_under_a_respelt_name(assert_clean, digits, labels, tmp_path, name):
    (tmp_path / name).write_text(table("label first", digits.transpose(0, 2, 1), labels))
    assert_clean(tmp_path / name)
    assert_clean(tmp_path)


def test_gzip_an_id_column_and_columns_sorted_as_text(assert_clean, digits, labels, tmp_path):
    order = np.argsort(PIXELS)
    rows = [["ImageId", "label", *sorted(PIXELS)]]
    rows += [[f"00{n}", y, *x.ravel()[order]] for n, (x, y) in enumerate(zip(digits, labels, strict=True))]
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress("\n".join(",".join(map(str, row)) for row in rows).encode()))
    assert assert_clean(tmp_path / "t.csv.gz")[:2] == ["000", "001"]


def test_where_the_label_could_be_at_either_end_the_user_says(digits, tmp_path):
    (tmp_path / "t.csv").write_text(table("label last", digits[:3], np.zeros(3, int)))
    with pytest.raises(DatasetError, match="--label-column"):
        contents(tmp_path / "t.csv")
    assert np.array_equal(contents(tmp_path / "t.csv", label_column="last")[1][:, 0, 2:30, 2:30], digits[:3])


def test_a_column_of_unknown_meaning_is_not_guessed_at(assert_clean, digits, labels, tmp_path):
    (tmp_path / "t.csv").write_text(table("Kaggle", digits, labels).replace("label", "Seite"))
    with pytest.raises(DatasetError, match="'Seite'"):
        contents(tmp_path / "t.csv")
    assert_clean(tmp_path / "t.csv", label_column="Seite")


def test_a_bad_row_is_an_error_of_its_own(digits, labels, tmp_path):
    lines = table("Kaggle", digits, labels).splitlines()
    lines[3], lines[5], lines[7] = lines[3].replace(",0,", ",#N/A,", 1), lines[5][:-20], lines[7] + ",0"
    (tmp_path / "t.csv").write_text("\n".join(lines))
    (chunk,) = open_dataset(tmp_path / "t.csv").chunks()
    assert len(chunk) == 40
    assert prepare(chunk.images).errors == {
        2: "line 4 has the pixel '#N/A'",
        4: "line 6 has 775 cells, not 785",
        6: "line 8 has 786 cells, not 785",
    }


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:-700].encode(), "cut off"),
        (lambda text: text[:-2].encode(), "cut off"),
        (lambda text: gzip.compress(text.encode())[:-30], "cut off"),
        (lambda text: text.partition("\n")[2].replace(",0\n", ",\n").encode(), "lacks one of its 784"),
        (lambda text: b"\n\n", "empty"),
        (lambda text: text.split("\n")[0].encode(), "only a header"),
        (lambda text: b"file,label\na.png,1\n", "--labels"),
    ],
)
def test_damage_to_the_whole_is_never_a_short_result(digits, labels, tmp_path, damage, cause):
    (tmp_path / "t.csv").write_bytes(damage(table("Kaggle", digits, labels)))
    with pytest.raises(DatasetError, match=cause):
        contents(tmp_path / "t.csv")


def test_parquet(assert_clean, digits, labels, tmp_path):
    flat, path = digits.reshape(40, -1), tmp_path / "t.parquet"
    files = [{"bytes": png(digit), "path": None} for digit in digits]
    names = {"huggingface": json.dumps({"info": {"features": {"label": {"names": list("9876543210")}}}})}
    for parquet in [
        pa.table({"y": labels} | {f"x{n}": flat[:, n] for n in range(784)}),
        pa.table({str(n): column for n, column in enumerate([*flat.T / 255, labels])}),
        pa.table({"image": files, "label": labels}),
        pa.table({"image": files, "label": 9 - labels}, metadata=names),
        pa.table({"label": labels, "png": [png(digit) for digit in digits]}),
        pa.table({"pixels": flat.tolist(), "class": labels.astype(str)}),
    ]:
        pq.write_table(parquet, path, row_group_size=16)
        assert_clean(path)
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(DatasetError, match="cut off"):
        contents(path)


def test_parquet_shards(assert_clean, digits, labels, tmp_path):
    whole = pa.table({"image": [{"bytes": png(digit)} for digit in digits], "label": np.eye(10)[labels].tolist()})
    folder = write_files(tmp_path / "set", {"README.md": b"", "logo.png": png(digits[0]), "data/.keep": b""})
    paths = [folder / f"data/test-{n:05}-of-00002.parquet" for n in range(2)]
    pq.write_table(whole[:25], paths[0])
    pq.write_table(whole[25:], paths[1])
    for source in (folder, folder / "data", folder / "data/*.parquet"):
        assert assert_clean(source) == list(map(str, range(40)))
        assert (open_dataset(source).count, open_dataset(source).files()) == (40, paths)
    paths[0].unlink()
    with pytest.raises(DatasetError, match="1 of the 2 shards"):
        open_dataset(folder)
    assert open_dataset(folder / "data/*.parquet").count == 15


@pytest.mark.parametrize("cell", [lambda path: path, lambda path: {"bytes": None, "path": path}])
def test_parquet_that_holds_paths(assert_clean, digits, labels, tmp_path, cell):
    files = {f"images/{n}.png": png(digit) for n, digit in enumerate(digits)}
    path = write_files(tmp_path, files) / "t.parquet"
    pq.write_table(pa.table({"image": list(map(cell, files)), "label": labels}), path)
    assert_clean(path)
    before = open_dataset(path).identity()
    (tmp_path / "images/3.png").unlink()
    assert list(prepare(next(open_dataset(path).chunks()).images).errors) == [3]
    assert open_dataset(path).identity() != before


def test_a_missing_image_or_label_in_parquet_costs_only_its_row(digits, tmp_path):
    images = [{"bytes": png(digits[0])}, {"bytes": None}, {"bytes": b"junk"}]
    pq.write_table(pa.table({"image": images, "label": [-1, 3, None]}), tmp_path / "t.parquet")
    (chunk,) = open_dataset(tmp_path / "t.parquet").chunks()
    assert (chunk.truths, list(prepare(chunk.images).errors)) == (["", "3", ""], [1, 2])


@pytest.mark.parametrize(
    ("name", "count"),
    [("kaggle_header_500.csv", 500), ("mnist_train_100_noheader.csv", 100), ("mnist_test_wide_x0.parquet", 10_000)],
)
def test_tables_found_in_the_wild(shared, client, name, count):
    _, pixels, truths = contents(shared / "formats" / "tables" / name)
    assert len(truths) == count
    assert np.mean(client.infer(pixels)["distances"].argmin(axis=1).astype(str) == truths) > 0.98
