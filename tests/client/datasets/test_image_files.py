import os
import shutil
import tarfile
import unicodedata

import pytest

from lenet import DatasetError
from lenet.datasets import open_dataset
from tests.support import contents, png, prepare, write_files

LITTER = {".DS_Store": b"\0", "__MACOSX/7/._a.png": b"\0\5", "7/Thumbs.db": b"\xd0", "7/._a.png": b"\0\5"}


@pytest.fixture
def flat(digits, tmp_path):
    return write_files(tmp_path / "scans", {f"batch/{n:02}.png": png(digit) for n, digit in enumerate(digits)})


@pytest.mark.parametrize("form", ["folder", "glob", "zip", "tar", "gztar", "xztar"])
def test_class_folders_in_every_container(digits, labels, tmp_path, form):
    names = [f"{label}/{'数字é'[n % 3]} {n}{('.png', '.JPG', '')[n % 3]}" for n, label in enumerate(labels)]
    folder = write_files(
        tmp_path / "set", dict(zip(names, map(png, digits), strict=True)) | LITTER | {"read me": b"hello"}
    )
    source = {"folder": folder, "glob": folder / "**" / "*"}.get(form) or shutil.make_archive(
        tmp_path / "a", form, folder
    )
    ids, pixels, truths = contents(source)
    assert sorted(ids) == sorted(names)
    assert "tar" in form or ids == sorted(names)
    for name, seen, truth in zip(ids, pixels, truths, strict=True):
        assert (seen[0, 2:30, 2:30] == digits[names.index(name)]).all()
        assert truth == name[0]
    dataset = open_dataset(source)
    assert (dataset.count, dataset.labels_from) == (40, "folder names")
    assert dataset.notes == ("files passed over as not images: 1, such as read me",)


@pytest.mark.parametrize(
    ("folders", "note"),
    [
        (["2025", "2026"], None),
        (["1", "2", "3"], "just be numbered"),
        (["0", "7", "unsorted"], "unsorted/a.png is not in a folder named for a class"),
        (["4"], "only one"),
    ],
)
def test_a_folders_name_is_a_label_only_where_that_is_evident(digits, tmp_path, folders, note):
    dataset = open_dataset(write_files(tmp_path, {f"{name}/a.png": png(digits[0]) for name in folders}))
    assert dataset.labels_from is None
    assert note in dataset.notes[0] if note else not dataset.notes
    assert contents(tmp_path, "folders")[2] == folders


TABLES = {
    "plain": lambda rows: "file,label\n" + "".join(f"batch/{n}.png,{y}\n" for n, y in rows),
    "no header": lambda rows: "".join(f"batch/{n}.png,{y}\n" for n, y in rows),
    "label first": lambda rows: "".join(f"{y},batch/{n}.png\n" for n, y in rows),
    "names alone": lambda rows: "Filename,Digit\n" + "".join(f"{n}.png,{y}.0\n" for n, y in rows),
    "notes of two lines": lambda rows: (
        "Details,Result\nfile,label,note\n" + "".join(f'{n}.png,{y}E+00,"a\nb"\n' for n, y in rows)
    ),
    "no extension": lambda rows: "id,label\n" + "".join(f"{n},{y}\n" for n, y in rows),
    "Windows paths": lambda rows: "file,label\n" + "".join(f"C:\\work\\scans\\batch\\{n}.png,{y}\n" for n, y in rows),
    "with pandas' index": lambda rows: ",file,label\n" + "".join(f"{int(n)},./batch/{n}.png,{y}\n" for n, y in rows),
    "from Excel": lambda rows: (
        "\ufeffChecked, March;;\r\n;;\r\nLabel;File;Who\r\n" + "".join(f'{y} ;"{n}.png";\r\n' for n, y in rows)
    ),
}


@pytest.mark.parametrize("form", TABLES)
def test_a_table_of_labels(assert_clean, flat, labels, form):
    (flat / "labels.csv").write_bytes(TABLES[form]([(f"{n:02}", y) for n, y in enumerate(labels)][::-1]).encode())
    assert_clean(flat, flat / "labels.csv")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a/x.png,1", "no row for b/x.png"),
        ("x.png,1", "fits both a/x.png and b/x.png"),
        ("a/x.png,1\nb/x.png,2\na/x.png,3", "two labels, on lines 2 and 4"),
    ],
)
def test_a_table_that_does_not_fit_is_refused_at_once(digits, tmp_path, rows, cause):
    write_files(
        tmp_path, {"a/x.png": png(digits[0]), "b/x.png": png(digits[1]), "l.csv": f"file,label\n{rows}".encode()}
    )
    with pytest.raises(DatasetError, match=cause):
        open_dataset(tmp_path, tmp_path / "l.csv")


def test_a_name_as_macos_spells_it_and_a_label_left_empty(digits, tmp_path):
    files = {unicodedata.normalize("NFD", "é.png"): png(digits[0]), "z.png": png(digits[1])}
    write_files(tmp_path, files | {"l.csv": "file,label\né.png,007\nz.png,\n".encode()})
    assert contents(tmp_path, tmp_path / "l.csv")[2] == ["007", ""]


@pytest.mark.parametrize("form", ["folder", "glob", "zip"])
def test_debug_pictures_are_never_scans(digits, tmp_path, form):
    names = ["a.png", "a.seen.png", "a.2.seen.png", "debug/a.seen.png"]
    folder = write_files(tmp_path / "scans", dict.fromkeys(names, png(digits[0])))
    source = {"folder": folder, "glob": folder / "**/*.png"}.get(form) or shutil.make_archive(folder, "zip", folder)
    dataset = open_dataset(source)
    assert (next(dataset.chunks()).ids, dataset.notes) == (["a.png"], ("pictures from --debug passed over: 3",))


def test_webdataset_shards(assert_clean, digits, labels, tmp_path):
    for shard, rows in enumerate((range(25), range(25, 40))):
        files = {f"{n:03}.input.png": png(digits[n]) for n in rows} | {f"{n:03}.cls": b"%d\n" % labels[n] for n in rows}
        folder = write_files(tmp_path / f"files{shard}", files)
        shutil.make_archive(tmp_path / "shards" / f"shard-{shard:06}", "tar", folder)
    assert contents(tmp_path / "shards/shard-000001.tar")[2] == contents(folder)[2] == list(map(str, labels[25:]))
    assert assert_clean(tmp_path / "shards")[-1] == "shard-000001.tar/039.input.png"
    assert_clean(tmp_path / "shards/*.tar")


def test_image_files_can_be_transposed(assert_clean, digits, tmp_path):
    write_files(tmp_path, {f"{n:02}.png": png(digit.T) for n, digit in enumerate(digits)})
    assert_clean(tmp_path, transposed=True, labelled=False)


def test_a_damaged_header_in_a_tar_is_not_its_end(flat, tmp_path):
    path = tmp_path / shutil.make_archive(tmp_path / "a", "tar", flat)
    with tarfile.open(path) as archive:
        place = archive.getmembers()[20].offset
    content = bytearray(path.read_bytes())
    content[place] ^= 1
    path.write_bytes(content)
    with pytest.raises(DatasetError, match="corrupt"):
        contents(path)


def test_odd_things_in_a_folder_neither_hang_nor_vanish(digits, tmp_path):
    write_files(tmp_path, {os.fsdecode(b"caf\xe9.png"): png(digits[0]), "empty.jpg": b"", "scan.pdf": b"%PDF-1.4"})
    os.mkfifo(tmp_path / "pipe.png")
    (tmp_path / "circle").symlink_to(tmp_path)
    (tmp_path / "gone.png").symlink_to("nowhere")
    (chunk,) = open_dataset(tmp_path).chunks()
    assert chunk.ids == ["caf\\xe9.png", "empty.jpg", "gone.png", "scan.pdf"]
    assert list(prepare(chunk.images).errors) == [1, 2, 3]


@pytest.mark.parametrize("form", ["zip", "tar", "gztar", "bztar", "xztar"])
@pytest.mark.parametrize("kept", [0.3, 0.7])
def test_a_cut_off_archive_is_an_error(flat, tmp_path, form, kept):
    path = tmp_path / shutil.make_archive(tmp_path / "a", form, flat)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(DatasetError, match="cut off"):
        contents(path)


def test_even_a_tar_cut_between_two_members(flat, tmp_path):
    path = tmp_path / shutil.make_archive(tmp_path / "a", "tar", flat)
    with tarfile.open(path) as archive:
        cut = archive.getmembers()[20].offset
    path.write_bytes(path.read_bytes()[:cut])
    with pytest.raises(DatasetError, match="cut off"):
        contents(path)


def test_an_empty_or_missing_source_is_an_error(flat, tmp_path):
    write_files(tmp_path / "empty", LITTER)
    causes = {
        "empty": "holds no images",
        "none": "No such file",
        "*/*.jpg": "no images match",
        "scans/batch/00.png": "lenet predict",
    }
    for name, cause in causes.items():
        with pytest.raises(DatasetError, match=cause):
            open_dataset(tmp_path / name)
