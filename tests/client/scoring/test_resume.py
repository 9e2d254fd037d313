import json
import os
import subprocess
from contextlib import contextmanager

import numpy as np
import pyarrow.parquet as pq
import pytest

from lenet import Client, DatasetError, InputError, LenetError
from lenet.datasets import open_dataset
from lenet.files.writing import locked
from lenet.scoring import score
from lenet_serving.server import Ports, serve
from tests.support import (
    LENET,
    assert_one_line_error,
    assert_same_rows,
    descendants,
    is_running,
    lenet,
    png,
    read_csv,
    wait_until,
    write_files,
    write_idx,
)


def parts(out):
    return sorted(out.with_name(f"{out.name}.unfinished").glob("*.arrow"))


@contextmanager
def under_way(out, *arguments):
    """The command, once it has stored more rows than were there."""
    before, command = len(parts(out)), [*LENET, "score", "--out", *map(str, (out, *arguments))]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: len(parts(out)) > before or process.poll() is not None)
            yield process
        finally:
            process.kill()


def stop_early(client, dataset, out, **options):
    def interrupt(task, done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        score(client, dataset, out, progress=interrupt, **options)


@pytest.fixture
def long_idx(sample, tmp_path):
    return write_idx(tmp_path / "in", np.tile(sample[0], (10, 1, 1)), np.tile(sample[1], 10))


def test_after_kill_9_no_row_is_missing_or_doubled(pile, whole_result, tmp_path):
    out, summary = tmp_path / "out.csv", tmp_path / "s.json"
    with under_way(out, pile, "--summary", summary) as process:
        workers = descendants(process.pid)
    assert process.returncode == -9
    assert not out.exists()
    assert not summary.exists()
    wait_until(lambda: not any(map(is_running, workers)), 20)
    done = lenet("score", pile, "--out", out, "--summary", summary)
    assert done.returncode == 3
    assert "going on after" in done.stderr
    assert_same_rows(out, whole_result)
    assert json.loads(summary.read_text())["count"] == 9001
    assert sorted(tmp_path.iterdir()) == [out, tmp_path / "out.csv.review", summary]


def test_after_a_lost_server(pile, whole_result, tmp_path):
    out, ports = tmp_path / "out.csv", Ports.any_free()
    with serve(ports=ports) as server, under_way(out, pile, "--model", server.url("grpc"), "--timeout", 2) as process:
        server.process.kill()
        assert process.wait(90) == 1
        assert process.stderr.read().splitlines()[-1].startswith("error: gave up after 2 s: cannot reach")
    assert not out.exists()
    with serve(ports=ports) as server:
        assert "going on after" in lenet("score", pile, "--out", out, "--model", server.url("grpc")).stderr
    assert_same_rows(out, whole_result)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_after_a_write_that_fails_for_lack_of_room(client, long_idx, tmp_path, name):
    out = tmp_path / name
    stop_early(client, open_dataset(long_idx), out)

    command = ["prlimit", "--fsize=20000", *LENET, "score", long_idx, "--out", out]
    assert_one_line_error(subprocess.run(command, capture_output=True, text=True, check=False), "File too large")
    assert not out.exists()
    assert "going on after 2,048 rows" in lenet("score", long_idx, "--out", out).stderr
    score(client, open_dataset(long_idx), tmp_path / f"whole-{name}")
    read = read_csv if name.endswith("csv") else pq.read_table
    assert read(out) == read(tmp_path / f"whole-{name}")
    assert not parts(out)


def test_a_changed_source_model_or_threshold_is_refused(client, other_repository, long_idx, sample, tmp_path):
    out = tmp_path / "out.csv"
    stop_early(client, open_dataset(long_idx), out)
    with pytest.raises(InputError, match="the model changed"):
        score(Client(other_repository / "lenet5" / "1" / "model.onnx"), open_dataset(long_idx), out)
    with pytest.raises(InputError, match="least confidence changed"):
        score(Client(min_confidence=0.5), open_dataset(long_idx), out)
    with pytest.raises(InputError, match="way of reading changed"):
        score(client, open_dataset(long_idx, transposed=True), out)
    labels = long_idx.with_name("t10k-labels-idx1-ubyte")
    before = labels.stat()
    labels.write_bytes(labels.read_bytes()[:8] + b"\1" + labels.read_bytes()[9:])
    os.utime(labels, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(InputError, match=r"source changed.*--restart"):
        score(client, open_dataset(long_idx), out, overwrite=True)
    assert len(parts(out)) == 1
    score(client, open_dataset(long_idx), out, restart=True)
    assert [row["truth"] for row in read_csv(out)[:501:500]] == ["1", "7"]


@pytest.mark.parametrize("name", ["000.png", "new.png"])
def test_a_replaced_or_added_file_is_a_change_but_the_jobs_own_files_are_not(client, sample, tmp_path, name):
    folder = write_files(tmp_path, {f"{n:03}.png": png(sample[0][n]) for n in range(200)})
    for out in ("a.csv", "b.csv"):
        stop_early(client, open_dataset(folder), folder / out)
    assert score(client, open_dataset(folder), folder / "a.csv")["count"] == 200
    write_files(folder, {name: png(sample[0][300])})
    with pytest.raises(InputError, match="source changed"):
        score(client, open_dataset(folder), folder / "b.csv")


def test_a_damaged_part_is_scored_again(client, long_idx, tmp_path):
    out = tmp_path / "out.csv"
    stop_early(client, open_dataset(long_idx), out)
    (part,) = parts(out)
    part.write_bytes(part.read_bytes()[:5000])
    score(client, open_dataset(long_idx), out)
    assert [row["id"] for row in read_csv(out)] == list(map(str, range(5000)))


def test_a_source_found_cut_off_late_gives_no_result(client, long_idx, tmp_path):
    long_idx.write_bytes(long_idx.read_bytes()[:-1])
    with pytest.raises(DatasetError, match="cut off"):
        score(client, open_dataset(long_idx), tmp_path / "out.csv")
    assert not (tmp_path / "out.csv").exists()


def test_two_jobs_cannot_share_a_result(client, long_idx, tmp_path):
    with locked(tmp_path / "out.csv.unfinished" / ".lock"), pytest.raises(LenetError, match="another process"):
        score(client, open_dataset(long_idx), tmp_path / "out.csv")
