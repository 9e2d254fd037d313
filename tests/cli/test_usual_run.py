import shutil

from lenet import Client
from lenet_training.runs import SHIPPED, load_run
from tests.support import lenet


def test_no_run_means_the_shipped_one_even_beside_a_run_called_digits(tmp_path, monkeypatch):
    shipped = load_run().card.fingerprint
    shutil.copytree(SHIPPED["field"], tmp_path / "digits")
    monkeypatch.chdir(tmp_path)
    assert lenet("export", "--out", "model.onnx").returncode == 0
    with Client(tmp_path / "model.onnx") as client:
        assert client.card.fingerprint == shipped
    assert f"against model {shipped}" in lenet("verify").stderr
