import pickle
import zipfile

import pyarrow as pa
import pyarrow.feather
import pytest
import torch

from lenet import DatasetError
from lenet.datasets import open_dataset
from lenet.datasets.base import reading
from tests.support import contents, png, write_files


def word_document(path):
    with zipfile.ZipFile(path, "w") as archive:
        for name in ("[Content_Types].xml", "word/document.xml"):
            archive.writestr(name, "")


@pytest.mark.parametrize(
    ("write", "kind"),
    [
        (lambda path: path.write_bytes(b"MATLAB 5.0 MAT-file" + bytes(200)), "a MATLAB file"),
        (lambda path: path.write_bytes(b"\x89HDF\r\n\x1a\n" + bytes(200)), "an HDF5 file"),
        (lambda path: path.write_bytes(pickle.dumps([1])), "a Python pickle"),
        (lambda path: torch.save(torch.zeros(1), path), "a PyTorch file"),
        (lambda path: pyarrow.feather.write_feather(pa.table({"a": [1]}), path), "Feather"),
        (lambda path: path.write_text("% MNIST\n@RELATION mnist\n"), "an ARFF file"),
        (lambda path: path.write_text("<!DOCTYPE html>"), "a web page"),
        (lambda path: path.write_text("version https://git-lfs.github.com/spec/v1\n"), "Git LFS pointer"),
        (word_document, "a Word"),
    ],
)
def test_a_format_that_is_not_read_is_named(digits, tmp_path, write, kind):
    write(path := tmp_path / "file.bin")
    with pytest.raises(DatasetError, match=kind):
        open_dataset(path)
    with pytest.raises(DatasetError, match=kind):
        open_dataset(write_files(tmp_path / "scans", {"a.png": png(digits[0])}), path)


def test_so_is_one_that_a_folder_holds(tmp_path):
    with pytest.raises(DatasetError, match=r"train\.mat is a MATLAB file"):
        open_dataset(write_files(tmp_path, {"README": b"hello", "train.mat": b"MATLAB 5.0 MAT-file"}))


def test_arrow_out_of_memory_is_not_called_corrupt():
    with pytest.raises(DatasetError, match="not enough memory"), reading("t.parquet", pa.ArrowException):
        pa.allocate_buffer(1 << 60)


@pytest.mark.parametrize("name", ["labels.xlsx", "cp1252.csv", "utf16.txt", "german.csv", "three.csv", "case.csv"])
def test_real_office_files(shared, name):
    office = shared / "faults/files/office"
    assert contents(office / "images", office / name)[2] == ["5", "4", "3"]


@pytest.mark.parametrize(
    "names",
    [
        ["hugging_face/shards"],
        ["hugging_face/shards/*.parquet"],
        ["hugging_face/paths.parquet"],
        ["webdataset"],
        ["webdataset/shard-000000.tar"],
        ["one_hot/onehot.data"],
        ["label_studio/imgs", "label_studio/export.csv"],
        ["emnist_named/emnist_digits_test.csv"],
    ],
    ids=lambda names: names[0],
)
def test_real_files_of_other_tools(shared, client, names):
    _, pixels, truths = contents(*(shared / "faults/files" / name for name in names))
    assert "".join(truths) == "72104149590690159734"
    assert (client.infer(pixels)["distances"].argmin(axis=1).astype(str) == truths).sum() >= 17
