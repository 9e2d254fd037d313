import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lenet import DatasetError
from lenet.datasets import open_dataset
from tests.support import contents, png, write_files, write_idx

SPLITS = {"train": ["3", "7"], "val": ["4", "8"], "test": ["0", "9"]}
ROWS = [(split, label) for split, labels in SPLITS.items() for label in labels]
NAMES = {"train": "Training", "val": "validation", "test": "testSet"}


def files(pattern):
    def write(folder, digit):
        return write_files(folder, {pattern.format(split=s, long=NAMES[s], label=y): png(digit) for s, y in ROWS})

    return write


def packed(form):
    return lambda folder, digit: shutil.make_archive(folder, form, files("set/{split}/{label}/a.png")(folder, digit))


def with_tables(tables):
    return lambda folder, digit: write_files(files("{split}/{label}.png")(folder, digit), tables)


def a_file_each(write):
    def write_all(folder, digit):
        for split, labels in SPLITS.items():
            write(folder, split, np.stack([digit] * 2), np.array(labels, int))
        return folder

    return write_all


def parquet(name):
    def write(folder, split, images, labels):
        (path := folder / name.format(split)).parent.mkdir(exist_ok=True)
        pq.write_table(pa.table({"image": list(map(png, images)), "label": labels}), path)

    return a_file_each(write)


def csv_with_a_column(folder, digit):
    rows = [["label", "split", *(f"pixel{n}" for n in range(784))], *([y, s, *digit.ravel()] for s, y in ROWS)]
    (folder / "t.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
    return folder / "t.csv"


def parquet_with_a_column(folder, digit):
    splits, labels = zip(*ROWS, strict=True)
    pq.write_table(pa.table({"image": [png(digit)] * 6, "split": splits, "label": labels}), folder / "t.parquet")
    return folder / "t.parquet"


def listed_with_a_column(folder, digit):
    table = "file,label,split\n" + "".join(f"{y}.png,{y},{s}\n" for s, y in ROWS)
    return write_files(files("{label}.png")(folder, digit), {"labels.csv": table.encode()})


LAYOUTS = {
    "folders": files("{split}/{label}/a.png"),
    "other spellings": files("images/{long}/{label}/a.png"),
    "with the dataset's name": files("mnist_{split}/{label}/a.png"),
    "inside the classes": lambda folder, digit: write_files(
        files("{label}/{split}/{label}.png")(folder, digit),
        {"labels.csv": "".join(f"{y}.png,{y}\n" for _, y in ROWS).encode()},
    ),
    "glob": lambda folder, digit: files("{split}/{label}/a.png")(folder, digit) / "*/*/*.png",
    "zip": packed("zip"),
    "tar": packed("gztar"),
    "one table": with_tables({"labels.csv": "".join(f"{s}/{y}.png,{y}\n" for s, y in ROWS).encode()}),
    "a table in each": with_tables(
        {f"{s}/metadata.csv": f"file_name,label\n{a}.png,{a}\n{b}.png,{b}".encode() for s, (a, b) in SPLITS.items()}
    ),
    "Parquet shards": parquet("data/{}-00000-of-00001.parquet"),
    "Parquet in folders": parquet("{}/0000.parquet"),
    "CSV files": a_file_each(
        lambda f, s, x, y: np.savetxt(f / f"mnist_{s}.csv", np.c_[y, x.reshape(2, -1)], "%d", ",")
    ),
    "npz files": a_file_each(lambda f, s, x, y: np.savez(f / f"{s}.npz", images=x, labels=y)),
    "npy files": a_file_each(lambda f, s, x, y: (np.save(f / f"x_{s}.npy", x), np.save(f / f"y_{s}.npy", y))),
    "IDX files": a_file_each(lambda f, s, x, y: write_idx(f, x, y, f"qmnist-{s}")),
    "a column of a CSV file": csv_with_a_column,
    "a column of Parquet": parquet_with_a_column,
    "a column of the labels": listed_with_a_column,
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_training_takes_its_split_and_scoring_asks(digits, folder, layout):
    source = LAYOUTS[layout](folder, digits[0])
    assert sorted(contents(source, for_training=True)[2]) == SPLITS["train"]
    for split, labels in SPLITS.items():
        for for_training in (False, True):
            assert sorted(contents(source, split=split, for_training=for_training)[2]) == labels
        assert open_dataset(source, split=split).count in (2, None)
    assert len({open_dataset(source, split=split).identity() for split in SPLITS}) == 3
    for split in (None, "other"):
        with pytest.raises(DatasetError, match="choose one with --split"):
            open_dataset(source, split=split)
    if layout != "IDX files":
        assert len(contents(source, split="all")[0]) == 6


@pytest.mark.parametrize("layout", ["folders", "Parquet shards", "CSV files", "IDX files"])
def test_a_test_split_alone_is_scored_but_trained_on_only_by_name(digits, folder, layout, monkeypatch):
    monkeypatch.delitem(SPLITS, "train")
    monkeypatch.delitem(SPLITS, "val")
    monkeypatch.setitem(globals(), "ROWS", ROWS[4:])
    source = LAYOUTS[layout](folder, digits[0])
    with pytest.raises(DatasetError, match="only a test split"):
        open_dataset(source, for_training=True)
    assert contents(source)[2] == contents(source, split="test", for_training=True)[2] == ["0", "9"]
    assert contents(folder.rename(folder.with_name("test")), for_training=True)[2] == ["0", "9"]


@pytest.mark.parametrize(
    ("folders", "trained_on"),
    [
        (["bus", "train", "tram"], ["bus", "train", "tram"]),
        (["Maths test", "latest", "test 1", "test 2"], ["Maths test", "latest", "test 1", "test 2"]),
        (["0", "7", "test"], ["0", "7"]),
    ],
)
def test_folders_that_are_not_evidently_splits_are_all_scored(digits, folder, folders, trained_on):
    write_files(folder, {f"{name}/a.png": png(digits[0]) for name in folders})
    assert open_dataset(folder).count == len(folders)
    assert contents(folder, for_training=True)[2] == trained_on


def test_the_rows_of_one_split_never_label_the_images_of_another(digits, folder):
    images = dict.fromkeys(["train/1.png", "test/1.png", "test/2.png"], png(digits[0]))
    write_files(folder, images | {"t.csv": b"train/1.png,3\ntrain/2.png,4\ntest/1.png,5\n"})
    ids, _, truths = contents(folder / "test", folder / "t.csv", for_training=True)
    assert (ids, truths) == (["1.png"], ["5"])


def test_nor_does_a_found_table_whose_bare_names_fit_both(digits, folder):
    write_files(folder, dict.fromkeys(["train/1.png", "test/1.png"], png(digits[0])) | {"labels.csv": b"1.png,3"})
    dataset = open_dataset(folder, split="test")
    assert dataset.labels_from is None
    assert "fits both" in dataset.notes[-1]
    assert contents(folder, folder / "labels.csv", split="train")[2] == ["3"]


def test_a_source_without_parts_has_none_to_choose(digits, folder):
    with pytest.raises(DatasetError, match="leave out --split"):
        open_dataset(write_files(folder, {"a.png": png(digits[0])}), split="test")
