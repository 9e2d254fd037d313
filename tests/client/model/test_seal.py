import shutil
from functools import partial
from pathlib import Path

import onnx
import pytest

from lenet import Client
from lenet.model import shipped
from tests.support import edit_weights, quantise


def edit_threshold(graph):
    model = onnx.load(graph)
    for entry in model.metadata_props:
        entry.value = entry.value.replace('"min_confidence": 0.', '"min_confidence": 0.0')
    onnx.save(model, graph)


@pytest.mark.parametrize("change", [quantise, partial(edit_weights, factor=1.000001), edit_threshold])
def test_a_file_changed_after_export_has_a_fingerprint_of_its_own(client, sample, tmp_path, change):
    change(graph := Path(shutil.copy(shipped.MODEL, tmp_path)))
    changed = Client(graph)
    assert Client(graph).card.fingerprint == changed.card.fingerprint != client.card.fingerprint
    assert changed.predict(sample[0][0]).label == "7"


def test_a_file_that_was_only_loaded_and_saved_keeps_its_own(client, tmp_path):
    onnx.save(onnx.load(shipped.MODEL), tmp_path / "copy.onnx")
    assert Client(tmp_path / "copy.onnx").card == client.card
