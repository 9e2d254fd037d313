import gzip
import hashlib
import io

import numpy as np
import pytest

from lenet import DatasetError
from lenet_training import train
from lenet_training.synthetic.specimens import Specimens, read_specimens
from tests.support import write_files, write_idx

UNIPEN = """.COMMENT the second 7 is a slip of the pen
.SEGMENT DIGIT 0-1 ? "7"
.PEN_DOWN
 0 100
 60 100
 20 0
.PEN_UP
.DT 100
.PEN_DOWN
 20 50
 60 50
.PEN_UP
.SEGMENT DIGIT 2 ? "7"
.PEN_DOWN
 0 0
 5 5
.PEN_UP
"""


def npz(**arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def test_pictures_become_bright_on_black_and_each_set_is_kept_apart(sample, tmp_path):
    files = {
        "a.npz": npz(images=~sample[0][:3], labels=[7, 2, 7]),
        "b.npz": npz(images=~sample[0][3:5], labels=["7", "plus"]),
    }
    specimens, hashes = read_specimens(write_files(tmp_path, files | {"README.md": b"no specimens"}))
    assert {label: list(map(len, sets)) for label, sets in specimens.pictures.items()} == {
        "2": [1],
        "7": [2, 1],
        "+": [1],
    }
    assert np.array_equal(specimens.pictures["7"][0], sample[0][[0, 2]])
    assert hashes == {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_unipen_gives_strokes_with_y_downwards(tmp_path, newline):
    specimens, _ = read_specimens(
        write_files(tmp_path, {"pen.gz": gzip.compress(UNIPEN.replace("\n", newline).encode())})
    )
    ((stem, bar),) = specimens.paths["7"]
    assert (stem.tolist(), bar.tolist()) == ([-100j, 60 - 100j, 20], [20 - 50j, 60 - 50j])


BAD = {
    "empty.npz": b"",
    "text.npz": b"not an archive",
    "cut.npz": npz(images=np.zeros((2, 9, 9), np.uint8), labels=[1, 2])[:-30],
    "unlabelled.npz": npz(images=np.zeros((2, 9, 9), np.uint8)),
    "floats.npz": npz(images=np.zeros((2, 9, 9)), labels=[1, 2]),
    "uneven.npz": npz(images=np.zeros((2, 9, 9), np.uint8), labels=[1]),
    "plain.gz": UNIPEN.encode(),
    "cut.gz": gzip.compress(UNIPEN.encode())[:-12],
    "damaged.gz": gzip.compress(UNIPEN.encode())[:10] + b"\xff" * 30,
    "other.gz": gzip.compress(b"1,2,3"),
    "words.gz": gzip.compress(UNIPEN.replace("60 100", "sixty 100").encode()),
    "odd.gz": gzip.compress(UNIPEN.replace("60 100", "60").encode()),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_is_named(tmp_path, name):
    with pytest.raises(DatasetError, match=f"cannot read specimens from .*{name}"):
        read_specimens(write_files(tmp_path, {name: BAD[name]}))


def test_a_folder_without_any_is_named(tmp_path):
    with pytest.raises(DatasetError, match="missing holds no specimens"):
        read_specimens(tmp_path / "missing")


def test_the_last_of_each_set_are_held_out_and_no_others():
    numbered = np.arange(15, dtype=np.uint8).reshape(-1, 1, 1)
    paths = [[np.array([complex(n)])] for n in range(5)]
    parts = Specimens({"1": [numbered[:10], numbered[10:]]}, {"2": paths}).split(0.2)
    assert [[images.ravel().tolist() for images in part.pictures["1"]] for part in parts] == [
        [list(range(8)), [10, 11, 12, 13]],
        [[8, 9], [14]],
    ]
    assert [[path[0].item() for path in part.paths["2"]] for part in parts] == [[0, 1, 2, 3], [4]]


def test_a_run_learns_from_them_and_records_which(sample, tmp_path):
    files = {"a.npz": npz(images=~sample[0][400:], labels=sample[1][400:]), "pen.gz": gzip.compress(UNIPEN.encode())}
    folder, data = write_files(tmp_path / "more", files), write_idx(tmp_path, sample[0][:100], sample[1][:100], "train")
    plain, richer = (
        train("fast", data, out=tmp_path / name, specimens=more, passes=1)
        for name, more in (("a", None), ("b", folder))
    )
    assert (plain.record["specimens"], list(richer.record["specimens"])) == ({}, list(files))
    assert plain.card.fingerprint != richer.card.fingerprint
