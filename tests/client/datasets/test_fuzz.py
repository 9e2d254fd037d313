"""Whatever is done to a file, it gives rows or a `DatasetError`."""

import datetime
import io
import json
import os
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from lenet import DatasetError
from lenet.datasets import open_dataset
from tests.support import idx_bytes, png, write_files

ROUNDS = 60
SOURCES = ["csv", "bare csv", "npy", "npz", "idx", "parquet", "pixel parquet", "zip", "tar"]
LABELS = ["csv labels", "utf-16 labels", "json labels", "xlsx labels", "npy labels", "parquet labels"]
PIECES = [b",", b";", b"\t", b'"', b"\n", b"\r", b"\0", b"\xff", b"-", b"9" * 12, b" ", b"e", b"/", b"."]


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def workbook(file):
    with xlsxwriter.Workbook(file) as book:
        book.set_properties({"created": datetime.datetime(2026, 1, 1)})
        sheet = book.add_worksheet()
        for n in range(3):
            sheet.write_row(n, 0, [f"{n}.png", n])


@pytest.fixture(scope="module")
def originals(digits, tmp_path_factory):
    images, labels = digits[:3, 10:18, 10:18], np.array([7, 2, 1])
    folder = write_files(tmp_path_factory.mktemp("fuzz") / "scans", {f"{n}.png": png(images[n]) for n in range(3)})
    for path in (folder, *folder.iterdir()):
        os.utime(path, (1e9, 1e9))
    names, rows = ["label", *(f"p{n}" for n in range(64))], np.c_[labels, images.reshape(3, -1)]
    bare = written(lambda file: np.savetxt(file, rows, "%d", ","))
    listed = {"file": ["0.png", "1.png", "2.png"], "label": labels.tolist()}
    text = "file,label,note\n0.png,7,a\n1.png,2,b\n2.png,1,\n"
    cells = pa.table(
        {"image": [{"bytes": png(image)} for image in images], "label": labels},
        metadata={"huggingface": '{"info": {}}'},
    )
    return folder, {
        "csv": ",".join(names).encode() + b"\n" + bare,
        "bare csv": bare,
        "npy": written(lambda file: np.save(file, images)),
        "npz": written(lambda file: np.savez(file, images=images, labels=labels)),
        "idx": idx_bytes(images),
        "parquet": written(lambda file: pq.write_table(cells, file)),
        "pixel parquet": written(lambda file: pq.write_table(pa.table(list(rows.T), names), file, store_schema=False)),
        **{form: Path(shutil.make_archive(folder, form, folder)).read_bytes() for form in ("zip", "tar")},
        "csv labels": text.encode(),
        "utf-16 labels": text.encode("utf-16"),
        "json labels": json.dumps([{"file": f"{n}.png", "label": n} for n in range(3)]).encode(),
        "xlsx labels": written(workbook),
        "npy labels": written(lambda file: np.save(file, labels)),
        "parquet labels": written(lambda file: pq.write_table(pa.table(listed), file)),
    }


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.integers(1, 4)):
        place, piece = int(rng.integers(len(content) + 1)), PIECES[rng.integers(len(PIECES))]
        match rng.integers(5):
            case 0:
                content[place:place] = piece
            case 1:
                del content[place : place + rng.geometric(0.02)]
            case 2:
                content[place : place + len(piece)] = piece
            case _:
                content[place : place + 1] = rng.bytes(1)
    return content


def read(kind, path, folder):
    source = np.zeros((3, 8, 8)) if kind == "npy labels" else folder
    with suppress(DatasetError):
        dataset = open_dataset(source, path) if kind in LABELS else open_dataset(path)
        chunks = list(dataset.chunks())
        assert all(len(chunk.ids) == len(chunk.images) == len(chunk.truths or chunk.ids) for chunk in chunks)
        assert dataset.count in (None, sum(map(len, chunks)))
        return len(chunks[0])
    return None


@pytest.mark.parametrize("kind", SOURCES + LABELS)
def test_random_damage(originals, tmp_path, kind):
    (folder, files), path, rng = originals, tmp_path / "file", np.random.default_rng(0)
    path.write_bytes(files[kind])
    assert read(kind, path, folder) == 3
    for _ in range(ROUNDS):
        path.write_bytes(damaged(files[kind], rng))
        read(kind, path, folder)


@pytest.mark.parametrize(("old", "new"), [(b"(3, 8", b"(-3,8"), (b"8), }", b"8,  }"), (b"|u1", b"|S0")])
def test_a_damaged_npy_header(originals, tmp_path, old, new):
    (tmp_path / "a.npy").write_bytes(originals[1]["npy"].replace(old, new))
    with pytest.raises(DatasetError, match="corrupt"):
        open_dataset(tmp_path / "a.npy")
