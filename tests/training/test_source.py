import numpy as np
import pytest

from lenet_training.source import Source
from tests.support import png, write_files, write_idx

TEN = [str(n) for n in range(10)]


def test_a_test_split_is_trained_on_only_by_name(sample, tmp_path):
    files = dict.fromkeys(["train/cat/a.png", "train/dog/a.png", "test/cow/a.png"], png(sample[0][0]))
    folder = str(write_files(tmp_path / "data", files))
    assert Source(folder).texts == Source(folder, split="train").texts == {"cat": 1, "dog": 1}
    assert Source(folder, split="test").texts == {"cow": 1}


def test_a_list_of_only_some_images_says_what_it_left_out(sample, tmp_path, caplog):
    write_files(tmp_path, {"a.png": png(sample[0][0]), "b.png": b"", "labels.csv": b"a.png,7"})
    source = Source(tmp_path)
    assert (source.texts, source.dataset.count) == ({"7": 1}, 1)
    assert "such as b.png" in caplog.text


def test_transposed(sample, tmp_path):
    source = Source(write_idx(tmp_path, sample[0].transpose(0, 2, 1), sample[1]), transposed=True)
    assert np.array_equal(next(source.dataset.chunks()).images, sample[0])


@pytest.mark.parametrize(
    ("labels", "start"),
    [
        (["21", "37", "10.4"] * 8, "field"),
        (["21", "37"] * 8, "field"),
        ([*TEN * 6, "12", "7.5", "-3"], "field"),
        ([str(n) for n in range(21)] * 5, "field"),
        ([f"A{n}" for n in range(10, 40)], "field"),
        (TEN * 6, "digits"),
        ([f"{n}.0" for n in TEN] * 6, "digits"),
        ([*TEN * 6, "77"], "digits"),
        ([*TEN[1:], "10"] * 6, "digits"),
        (["class 10", "class 11"] * 6, "digits"),
    ],
)
def test_labels_of_several_digits_are_fields(tmp_path, labels, start):
    table = "".join(f"{n}.png,{label}\n" for n, label in enumerate(labels))
    write_files(tmp_path, {f"{n}.png": b"" for n in range(len(labels))} | {"labels.csv": table.encode()})
    assert Source(tmp_path).shipped_start() == start


def test_an_arrays_class_numbers_are_not(sample, tmp_path):
    assert Source(write_idx(tmp_path, sample[0], np.arange(500) % 47)).shipped_start() == "digits"
