"""No file of the user's is lost or opened up."""

import json
import os
import shutil
import stat
from pathlib import Path

import pytest

from lenet import Client, InputError
from lenet.datasets import open_dataset
from lenet.model import shipped
from lenet.scoring import results, score
from lenet_training.runs import SHIPPED
from tests.support import assert_one_line_error, lenet, read_csv

NAMES = {"out": "o.csv", "summary": "s.json", "html": "r.html"}


@pytest.fixture
def digits():
    return open_dataset(shipped.MNIST_SAMPLE)


@pytest.fixture
def outputs(tmp_path):
    return {key: tmp_path / name for key, name in NAMES.items()}


def no_work(*_):
    pytest.fail("the work began")


def test_strings_serve_as_paths(client, digits, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    score(client, digits, "o.csv", summary="~/s.json", html="pages/r.html")
    assert len(read_csv(tmp_path / "o.csv")) == json.loads((tmp_path / "s.json").read_text())["count"] == 500
    assert "Scores for" in (tmp_path / "pages" / "r.html").read_text()


@pytest.mark.parametrize("taken", NAMES)
def test_each_output_is_refused_before_the_work(client, digits, outputs, tmp_path, taken):
    outputs[taken].write_text("mine")
    with pytest.raises(InputError, match=f"{NAMES[taken]} already exists.*--overwrite"):
        score(client, digits, **outputs, progress=no_work)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(NAMES[taken], "mine")]


@pytest.mark.parametrize("taken", NAMES)
def test_a_file_that_appears_during_the_job_stays_and_so_do_the_rows(client, digits, outputs, caplog, taken):
    with pytest.raises(InputError, match=f"{NAMES[taken]} already exists"):
        score(client, digits, **outputs, progress=lambda *_: outputs[taken].write_text("mine"))
    assert outputs[taken].read_text() == "mine"
    outputs[taken].unlink()
    with caplog.at_level("INFO"):
        score(client, digits, **outputs)
    assert "going on after 500 rows" in caplog.text


def test_overwriting_keeps_modes_and_links_and_the_job_is_private(client, digits, outputs, tmp_path):
    (tmp_path / "kept").mkdir()
    for path in outputs.values():
        path.symlink_to(f"kept/{path.name}")
        path.touch(0o600)
    modes = set()
    job = tmp_path / "o.csv.unfinished"
    score(client, digits, **outputs, overwrite=True, progress=lambda *_: modes.add(stat.S_IMODE(job.stat().st_mode)))
    assert modes == {0o700}
    assert all(path.is_symlink() and path.stat().st_size for path in outputs.values())
    assert [stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "kept").iterdir()] == [0o600] * 3


@pytest.mark.parametrize("last", NAMES)
def test_a_job_stopped_between_its_outputs_finishes(client, digits, outputs, tmp_path, monkeypatch, last):
    def link_and_stop(path, draft):
        os.link(draft, path)
        if path.name == NAMES[last]:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Path, "hardlink_to", link_and_stop)
        with pytest.raises(KeyboardInterrupt):
            score(client, digits, **outputs)
    assert outputs[last].exists()
    score(client, digits, **outputs)
    assert set(tmp_path.iterdir()) == {*outputs.values(), tmp_path / "o.csv.review"}
    assert len(read_csv(outputs["out"])) == 500


def test_an_output_that_was_edited_after_the_stop_is_the_users(client, digits, outputs, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setitem(results.WRITERS, ".csv", stop)
    with pytest.raises(KeyboardInterrupt):
        score(client, digits, **outputs)
    outputs["summary"].write_text("my notes")
    with pytest.raises(InputError, match=r"s\.json already exists"):
        score(client, digits, **outputs, progress=no_work)


def test_the_model_another_output_and_the_jobs_folder_are_refused_even_with_overwrite(digits, tmp_path):
    model, out = shutil.copy(shipped.MODEL, tmp_path), tmp_path / "o.csv"
    (tmp_path / "model.json").symlink_to(model)
    (tmp_path / "out.json").symlink_to(out)
    causes = {"model.json": "being read", "out.json": "one file", "o.csv.unfinished/s.json": "job's own folder"}
    with Client(model) as client:
        for name, cause in causes.items():
            with pytest.raises(InputError, match=cause):
                score(client, digits, out, summary=tmp_path / name, overwrite=True, progress=no_work)


def test_a_summary_never_destroys_a_run(tmp_path):
    record = shutil.copytree(SHIPPED["digits"], tmp_path / "mine") / "run.json"
    done = lenet("score", shipped.MNIST_SAMPLE, "--out", tmp_path / "o.csv", "--summary", record, "--overwrite")
    assert_one_line_error(done, "part of a trained run")
    assert record.read_bytes() == (SHIPPED["digits"] / "run.json").read_bytes()
