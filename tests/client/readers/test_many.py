"""`predict_many` and `read_many` on several cores."""

import io
import itertools
import multiprocessing.resource_tracker
import multiprocessing.spawn
import threading

import cv2
import numpy as np
import pytest
from PIL import Image

from lenet import Client
from lenet.files import detached
from lenet.files.images import decode_with_zoom
from lenet.readers import many, prepared
from lenet.workers import cores

needs_cores = pytest.mark.skipif(cores() < 2, reason="with one core no worker is started")


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("lenet.workers._PATIENCE", 1e-9)
    monkeypatch.setattr(many, "CHUNK", 9)


@pytest.fixture(scope="module")
def pictures(sample):
    return [cv2.resize(~digit, (56, 56)) for digit in sample[0][:7]]


def in_every_form(pictures, path):
    """Without end. Each image is spoilt as soon as the next is asked for, and the ninth is none."""
    array, caller = np.empty_like(pictures[0]), threading.get_ident()
    for picture in itertools.cycle(pictures):
        assert threading.get_ident() == caller
        Image.fromarray(picture).save(path)
        array[:] = picture
        with path.open("rb") as file, Image.open(path) as opened:
            content = path.read_bytes()
            yield from (path, str(path), file, opened, array, bytearray(content), {"bytes": content}, picture.tolist())
        yield io.StringIO("no image")


def rows_of(rows):
    return [(row.guess, row.status, row.error, round(row.confidence, 3)) for row in rows]


@needs_cores
@pytest.mark.parametrize("call", [Client.predict_many, Client.read_many])
def test_workers_give_what_one_core_does_in_order_for_every_form(
    client, pictures, tmp_path, impatient, call, monkeypatch
):
    with Client(threads=1) as alone:
        wanted = rows_of(call(alone, itertools.islice(in_every_form(pictures, tmp_path / "a.png"), 63)))
    assert [len(set(wanted[start : start + 8])) for start in range(0, 63, 9)] == [1] * 7
    assert len({guess for guess, *_ in wanted}) > 4

    here = []
    normalised = prepared._normalised
    monkeypatch.setattr(prepared, "_normalised", lambda *given: here.append(1) or normalised(*given))
    others, taken = set(multiprocessing.active_children()), itertools.count()
    rows = call(client, (image for image, _ in zip(in_every_form(pictures, tmp_path / "a.png"), taken, strict=False)))
    given = 0
    while given < 200_000:
        given += 63
        here.clear()
        assert rows_of(itertools.islice(rows, 63)) == wanted
        if not here:
            break
    assert not here
    assert next(taken) - given <= 9 * (2 * cores() + 5)
    assert set(multiprocessing.active_children()) - others
    del rows
    assert set(multiprocessing.active_children()) <= others


def never(*_):
    raise AssertionError("a process was started")


def test_a_small_call_starts_no_process(client, pictures, monkeypatch):
    monkeypatch.setattr("lenet.workers.ProcessPoolExecutor", never)
    monkeypatch.setattr(many, "CHUNK", 1)
    monkeypatch.setattr("lenet.workers._PATIENCE", 60)
    assert len(list(client.predict_many(pictures))) == 7


def test_one_thread_means_no_process_and_no_other_thread(pictures, impatient, monkeypatch):
    monkeypatch.setattr("lenet.workers.ProcessPoolExecutor", never)
    counts, before, resize = set(), cv2.getNumThreads(), cv2.resize
    monkeypatch.setattr(cv2, "resize", lambda *a, **k: counts.add(cv2.getNumThreads()) or resize(*a, **k))
    with Client(threads=1) as alone:
        monkeypatch.setattr(threading.Thread, "start", never)
        assert len(list(alone.predict_many(pictures * 9))) == 63
        alone.predict(pictures[0])
    assert (counts, cv2.getNumThreads()) == ({1}, before)


@needs_cores
def test_where_no_worker_can_start_the_caller_does_it_all(client, pictures, impatient):
    python = multiprocessing.spawn.get_executable()
    multiprocessing.resource_tracker.ensure_running()
    multiprocessing.set_executable("/bin/false")
    try:
        assert rows_of(client.predict_many(pictures * 30)) == rows_of(map(client.predict, pictures)) * 30
    finally:
        multiprocessing.set_executable(python)


def test_a_large_file_is_decoded_and_not_held(pictures, tmp_path, monkeypatch):
    Image.fromarray(pictures[0]).save(tmp_path / "a.bmp")
    monkeypatch.setattr(detached, "_LARGEST_FILE", 1000)
    assert np.array_equal(detached.detached(tmp_path / "a.bmp").picture, pictures[0])


def test_a_file_without_end_and_an_odd_cell_cost_only_their_rows(client, pictures, tmp_path):
    rows = list(client.predict_many(["/dev/zero", {"bytes": pictures[0]}, tmp_path, pictures[0]]))
    assert [row.status for row in rows] == ["error", "error", "error", "ok"]
    assert ("not a picture" in rows[0].error, "is a folder" in rows[2].error) == (True, True)


def test_an_array_of_images_gives_what_their_list_does(client, sample):
    for images in (sample[0][:300], sample[0][:300, 2:, 2:]):
        assert [(row.id, row.guess) for row in client.predict_many(images)] == [
            (row.id, row.guess) for row in client.predict_many(list(images))
        ]


def test_a_12_megapixel_jpeg_is_read_at_half_its_size_and_placed_at_its_own(client, clear_numbers):
    number, text = cv2.resize(~clear_numbers[0][0], None, fx=2, fy=2), clear_numbers[1][0]
    height, width = number.shape[:2]
    photo = np.full((3000, 4000), np.median(number), np.uint8)
    photo[2000 : 2000 + height, 3000 : 3000 + width] = number
    file = cv2.imencode(".jpg", photo)[1].tobytes()
    assert decode_with_zoom(file, reduced=True).picture.shape == (1500, 2000)
    assert decode_with_zoom(file).picture.shape == (3000, 4000)
    reduced, whole = client.read(file), client.read(photo)
    assert reduced.guess == whole.guess == text
    np.testing.assert_allclose(*([one.box for one in row.characters] for row in (reduced, whole)), atol=6)
