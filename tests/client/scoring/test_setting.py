import json
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

from lenet import Client, InputError, LenetError, ModelError
from lenet.datasets import open_dataset
from lenet.model import preprocessing, shipped
from lenet.scoring import engines, score
from lenet_serving.server import Ports, serve
from tests.support import FORMATS, edit_weights, quantise, read_csv

SAMPLE = shipped.MNIST_SAMPLE


def begin(client, out):
    def only_100_rows(*arguments):
        for batch, device in engines.local(*arguments):
            yield batch[:100], device
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        score(client, open_dataset(SAMPLE), out, engine=only_100_rows)


def raise_version(monkeypatch, name):
    present = preprocessing.PREPROCESSINGS[name]
    monkeypatch.setitem(preprocessing.PREPROCESSINGS, name, present._replace(version=present.version + 1))


def test_after_a_change_of_preprocessing_all_rows_are_scored_again(client, tmp_path, monkeypatch, caplog):
    begin(client, tmp_path / "out.csv")
    raise_version(monkeypatch, "handwriting")
    with caplog.at_level("INFO"):
        figures = score(Client(min_confidence=0.3), open_dataset(SAMPLE), tmp_path / "out.csv")
    assert "beginning again" in caplog.text
    assert "going on" not in caplog.text
    assert any("100 rows of the unfinished job were scored again" in note for note in figures["notes"])
    assert [row["id"] for row in read_csv(tmp_path / "out.csv")] == list(map(str, range(500)))


def test_a_job_records_the_version_that_ran_and_a_later_releases_rows_are_kept(client, tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        raise_version(later, "handwriting")
        begin(client, tmp_path / "out.csv")
    stored = json.loads((tmp_path / "out.csv.unfinished" / "job.json").read_text())
    assert stored["preprocessing"] == ["handwriting", client.reader.version + 1]
    with pytest.raises(LenetError, match="later release"):
        score(client, open_dataset(SAMPLE), tmp_path / "out.csv")
    assert any((tmp_path / "out.csv.unfinished").glob("*.arrow"))


@pytest.mark.parametrize("change", [quantise, lambda graph: edit_weights(graph, 1.000001)])
@pytest.mark.parametrize("original", [shipped.MODEL, FORMATS / "1/repository/lenet5/1/model.onnx"])
def test_a_job_does_not_go_on_across_a_changed_file(original, change, tmp_path):
    graph = Path(shutil.copy(original, tmp_path))
    begin(Client(graph), tmp_path / "out.csv")
    change(graph)
    with pytest.raises(InputError, match="the model changed"):
        score(Client(graph), open_dataset(SAMPLE), tmp_path / "out.csv")
    assert score(Client(original), open_dataset(SAMPLE), tmp_path / "out.csv")["notes"] == []


def test_nor_across_one_that_a_server_has_under_the_same_card(tmp_path):
    repository, ports = shutil.copytree(FORMATS / "1/repository", tmp_path / "repository"), Ports.any_free()
    graph = repository / "lenet5/1/model.onnx"
    begin(Client(graph), tmp_path / "before.csv")

    def then_replace_the_graph(*arguments):
        yield from engines.local(*arguments)
        servers.close()
        quantise(graph)
        servers.enter_context(serve(repository, ports))

    with ExitStack() as servers, Client(servers.enter_context(serve(repository, ports)).url("grpc")) as client:
        with pytest.raises(ModelError, match="replaced during the job"):
            score(client, open_dataset(SAMPLE), tmp_path / "during.csv", engine=then_replace_the_graph)
        assert not list(tmp_path.glob("during*"))
        with pytest.raises(InputError, match="the model changed"):
            score(client, open_dataset(SAMPLE), tmp_path / "before.csv")
