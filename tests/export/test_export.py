import copy
import shutil
from dataclasses import replace

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from google.protobuf import text_format
from tritonclient.grpc import model_config_pb2

from lenet import Client, InputError, ModelCard, ModelError
from lenet.model import shipped
from lenet.model.vectors import for_this_processor
from lenet.runtime.embedded import open_session
from lenet_export import export, passes
from lenet_export.graphs import plain_graph
from lenet_export.repository import export_repository


@pytest.fixture(scope="module")
def fresh(run, tmp_path_factory):
    repository = tmp_path_factory.mktemp("fresh")
    export_repository(run, repository)
    return repository / "lenet5"


def config_of(model):
    return text_format.Parse((model / "config.pbtxt").read_text(), model_config_pb2.ModelConfig())


def signature(values):
    kinds = [(value.name, value.type.tensor_type) for value in values]
    return [(name, kind.elem_type, [d.dim_param or d.dim_value for d in kind.shape.dim]) for name, kind in kinds]


@pytest.mark.parametrize("which", ["shipped", "fresh"])
def test_the_file_is_standard_onnx_and_self_contained(fresh, run, which):
    path = shipped.MODEL if which == "shipped" else fresh / "1" / "model.onnx"
    model = onnx.load(path, load_external_data=False)
    onnx.checker.check_model(model, full_check=True)
    assert [(entry.domain, entry.version) for entry in model.opset_import] == [("", 18)]
    assert model.ir_version == 8
    assert {node.domain for node in model.graph.node} == {""}
    assert not any(tensor.external_data for tensor in model.graph.initializer)
    assert signature(model.graph.input) == [("image", onnx.TensorProto.UINT8, ["N", 1, 32, 32])]
    assert signature(model.graph.output) == [
        ("probabilities", onnx.TensorProto.FLOAT, ["N", 10]),
        ("distances", onnx.TensorProto.FLOAT, ["N", 10]),
        ("fingerprint", onnx.TensorProto.INT64, ["N", 1]),
    ]
    assert b'.py"' not in path.read_bytes()
    assert b"site-packages" not in path.read_bytes()
    assert Client(path).card == run.card


def test_the_committed_repository_is_what_export_writes(fresh):
    committed = shipped.REPOSITORY / "lenet5"
    for name in ("config.pbtxt", "labels.txt", "../lenet5_image/config.pbtxt", "../lenet5_image/1/model.py"):
        assert (fresh / name).read_text() == (committed / name).read_text()
    new, old = (onnx.load(folder / "1" / "model.onnx").graph for folder in (fresh, committed))
    assert [node.op_type for node in new.node] == [node.op_type for node in old.node]
    for ours, theirs in zip(new.initializer, old.initializer, strict=True):
        np.testing.assert_allclose(onnx.numpy_helper.to_array(ours), onnx.numpy_helper.to_array(theirs), atol=1e-7)


@pytest.mark.parametrize("path", [shipped.FIELD_MODEL, *shipped.FINDERS], ids=lambda path: path.stem)
def test_the_other_shipped_files_have_the_lowest_ir_version_for_their_opset(path):
    model = onnx.load(path)
    assert model.ir_version == onnx.helper.find_min_ir_version_for(model.opset_import) == 8
    onnx.checker.check_model(model, full_check=True)


@pytest.mark.parametrize(("has_avx_512", "maps_of_c1"), [(False, 24), (True, 48)])
def test_a_processor_runs_its_own_layout_alone(has_avx_512, maps_of_c1, batch, expected, monkeypatch, tmp_path):
    monkeypatch.setattr(
        cv2, "checkHardwareSupport", lambda n: has_avx_512 and cv2.getHardwareFeatureName(n) == "AVX512F"
    )
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(tmp_path / "loaded.onnx")
    session = onnxruntime.InferenceSession(
        for_this_processor(shipped.MODEL.read_bytes()), options, ["CPUExecutionProvider"]
    )
    np.testing.assert_allclose(session.run(["distances"], {"image": batch})[0], expected, atol=1e-3, rtol=0)
    loaded = onnx.load(tmp_path / "loaded.onnx").graph
    convolutions = [node for node in loaded.node if node.op_type == "Conv"]
    assert len(convolutions) == 4
    assert {tensor.name: tensor.dims for tensor in loaded.initializer}[convolutions[0].input[1]][0] == maps_of_c1


def test_the_plain_lowering_of_both_custom_ops_matches_the_reference(run, batch, expected):
    graph = plain_graph(run)
    assert {node.domain for node in graph.graph.node} == {""}
    distances = open_session(graph.SerializeToString(), "cpu", "plain").run(["distances"], {"image": batch})[0]
    np.testing.assert_allclose(distances, expected, atol=1e-3, rtol=0)


def test_a_wrong_lowering_writes_nothing(run, tmp_path, monkeypatch):
    fold = passes.fold_constants

    def fold_wrongly(layers):
        return [replace(layer, bias=layer.bias + 0.01 * (layer.stage == "S4")) for layer in fold(layers)]

    monkeypatch.setattr(passes, "fold_constants", fold_wrongly)
    (tmp_path / "model.onnx").write_bytes(b"the old one")
    with pytest.raises(ModelError, match="first diverges at S4"):
        export(run, tmp_path / "model.onnx", overwrite=True)
    with pytest.raises(ModelError, match="nothing was written"):
        export_repository(run, tmp_path / "repository")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("model.onnx", b"the old one")]


def test_the_config_has_the_gpu_settings_that_parity_needs(fresh):
    config = config_of(fresh)
    (cuda,) = config.optimization.execution_accelerators.gpu_execution_accelerator
    assert (cuda.name, dict(cuda.parameters)) == ("cuda", {"use_tf32": "0"})
    assert config.parameters["cudnn_conv_algo_search"].string_value == "1"
    assert config.instance_group[0].kind == model_config_pb2.ModelInstanceGroup.KIND_AUTO
    assert config.HasField("dynamic_batching")
    assert [warmup.batch_size for warmup in config.model_warmup] == [1, config.max_batch_size]
    assert [output.label_filename for output in config.output] == ["labels.txt", "", ""]


def test_a_later_export_adds_a_version_and_keeps_the_users_edits(fresh, run, other_run, tmp_path):
    model = shutil.copytree(fresh, tmp_path / "lenet5")
    config = model / "config.pbtxt"
    config.write_text(config.read_text().replace("count: 1", "count: 3"))
    assert export_repository(other_run, tmp_path, switch=False) == model / "2"
    assert list(config_of(model).version_policy.specific.versions) == [1]
    assert export_repository(other_run, tmp_path) == model / "2"
    assert (model / "1" / "model.onnx").read_bytes() == (fresh / "1" / "model.onnx").read_bytes()
    parsed = config_of(model)
    assert parsed.instance_group[0].count == 3
    assert list(parsed.version_policy.specific.versions) == [1, 2]
    cards = [ModelCard.from_json(parsed.parameters[f"lenet.card.{n}"].string_value, "") for n in (1, 2)]
    assert cards == [run.card, other_run.card]


def test_versions_of_one_model_share_their_labels(fresh, run, tmp_path):
    shutil.copytree(fresh, tmp_path / "lenet5")
    relabelled = replace(copy.copy(run), card=replace(run.card, labels=run.card.labels[::-1]))
    with pytest.raises(ModelError, match="--name"):
        export_repository(relabelled, tmp_path)
    assert not (tmp_path / "lenet5" / "2").exists()


@pytest.mark.parametrize("name", ["../up", "", 'a"b', ".hidden"])
def test_a_models_name_is_one_plain_folder(run, tmp_path, name):
    with pytest.raises(InputError):
        export_repository(run, tmp_path, name)
