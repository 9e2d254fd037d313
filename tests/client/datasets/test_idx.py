import gzip

import numpy as np
import pytest

from lenet import DatasetError
from lenet.datasets import open_dataset
from tests.support import idx_bytes, write_idx


def read(path):
    chunks = list(open_dataset(path).chunks())
    return np.concatenate([chunk.images for chunk in chunks]), [t for chunk in chunks for t in chunk.truths or []]


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize(
    ("images", "labels"),
    [
        ("t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte"),
        ("t10k-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte.gz"),
        ("t10k-images.idx3-ubyte", "t10k-labels.idx1-ubyte"),
        ("T10K-IMAGES-IDX3-UBYTE", "t10k-labels-idx1-ubyte.gz"),
    ],
)
def test_usual_spellings_read_alike_whatever_the_name_says_of_gzip(sample, tmp_path, images, labels, zipped):
    pixels, truths = np.tile(sample[0], (3, 1, 1)), np.tile(sample[1], 3)
    for name, array in ((images, pixels), (labels, truths), ("train-labels-idx1-ubyte", truths[::-1])):
        (tmp_path / name).write_bytes(gzip.compress(idx_bytes(array), 1) if zipped else idx_bytes(array))
    found, found_truths = read(tmp_path / images)
    assert np.array_equal(found, pixels)
    assert found_truths == list(map(str, truths))


def test_labels_are_optional(sample, tmp_path):
    assert read(write_idx(tmp_path, sample[0]))[1] == []


def test_counts_must_match(sample, tmp_path):
    with pytest.raises(DatasetError, match=r"499 labels but .* 500 images"):
        read(write_idx(tmp_path, sample[0], sample[1][:-1]))


@pytest.mark.parametrize("part", ["images-idx3", "labels-idx1"])
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:-1], "cut off after 499 of 500"),
        (lambda data: data + b"\0", "goes on after"),
        (lambda data: gzip.compress(data)[:-20], "cut off"),
        (lambda data: gzip.compress(data)[:-8] + bytes(8), "corrupt"),
        (lambda data: data[:4] + bytes(4) + data[8:16], "holds no"),
        (lambda data: data[:2] + b"\x0d" + data[3:], "not an IDX file"),
    ],
)
def test_damage_is_an_error_and_never_a_short_result(sample, tmp_path, part, damage, cause):
    images = write_idx(tmp_path, *sample)
    path = tmp_path / f"t10k-{part}-ubyte"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(DatasetError, match=cause):
        read(images)


def test_a_wild_header_is_refused_before_memory_is_reserved(tmp_path):
    (tmp_path / "x-images-idx3-ubyte").write_bytes(b"\0\0\x08\x03" + b"\xff" * 12)
    with pytest.raises(DatasetError, match="the limit"):
        read(tmp_path / "x-images-idx3-ubyte")


def test_the_labels_file_as_a_source_points_to_the_images(sample, tmp_path):
    write_idx(tmp_path, *sample)
    with pytest.raises(DatasetError, match="give the images file"):
        read(tmp_path / "t10k-labels-idx1-ubyte")
