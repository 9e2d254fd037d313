from typing import get_args

import numpy as np
import onnx
import pytest
import torch
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from lenet import ModelError
from lenet.errors import TrainingError
from lenet.model.card import Calibration
from lenet.runtime.embedded import open_session
from lenet_export import parity, runners
from lenet_export.batch_norm import fold_batch_norm
from lenet_export.checks import check
from lenet_export.graphs import taps_of, tuned_graph
from lenet_export.inputs import probes
from lenet_export.repository import export_repository
from lenet_training.catalogue import Activation, AnyPart, Part
from lenet_training.network import Network
from lenet_training.recipes import load_recipe
from lenet_training.runs import Run, card_for

ACTIVATIONS = get_args(Activation)
CLASSES = {"kind": "fully_connected", "units": "classes"}
RBF = [{"kind": "fully_connected", "units": 84, "then": "scaled_tanh"}, {"kind": "rbf"}]
NORM = {"kind": "batch_normalisation"}
EVERY_PART = [
    {"kind": "crop", "size": 29},
    {"kind": "colour_jitter"},
    {"kind": "scaling"},
    {"kind": "convolution", "maps": 6, "size": [3, 4], "padding": 2},
    {"kind": "prelu"},
    NORM,
    {"kind": "max_pooling", "size": 3, "stride": 2},
    {"kind": "local_response_normalisation", "alpha": 0.3},
    {"kind": "sparse_convolution", "size": 3},
    {"kind": "leaky_relu"},
    {"kind": "subsampling"},
    {"kind": "scaled_tanh"},
    {"kind": "cccp", "maps": 9},
    {"kind": "softplus"},
    {"kind": "mean_pooling", "size": 2, "stride": 1},
    {"kind": "residual", "layers": [{"kind": "convolution", "maps": 9, "size": 3, "padding": 1}, NORM]},
    {"kind": "upsampling"},
    {"kind": "convolution", "maps": 9, "size": [1, 3], "dilation": [1, 2], "padding": [0, 2]},
    {"kind": "dropout"},
    {"kind": "global_max_pooling"},
    {"kind": "global_pooling"},
    {"kind": "fully_connected", "units": 30},
    {"kind": "relu"},
    {"kind": "fully_connected", "units": 84},
    {"kind": "sigmoid"},
    {"kind": "rbf"},
]


def run_of(layers, preprocessing="colour", labels=("a", "b", "c")):
    """With random weights, and with statistics as after training."""
    torch.manual_seed(0)
    network = Network(TypeAdapter(list[AnyPart]).validate_python(layers), labels, preprocessing)
    network.initialise(torch.full(network.input_shape[:1], 100.0), as_in_paper=False)
    for name, tensor in network.requires_grad_(False).state_dict().items():
        if tensor.ndim == 1 and not name.endswith(".mean"):
            tensor.add_(torch.rand_like(tensor) - 0.3)
    calibration = Calibration(3.0, 80.0 if network.gives_distances else None, 0.9)
    return Run(network.eval(), card_for(network, calibration), {})


@pytest.fixture(scope="module")
def every_part():
    """Each stage's values from PyTorch in float64, and from the exported graph."""
    run, images = run_of(EVERY_PART), probes((3, 32, 32))
    graph = tuned_graph(run)
    check(graph, run)
    np.testing.assert_allclose(
        *(r.run(images)["distances"] for r in (runners.onnx_reference(graph), runners.pytorch(run, "cpu"))), atol=1e-3
    )
    values = {tap.stage: tap.value for tap in taps_of(graph)} | {f"rbf_{len(EVERY_PART)}": "distances"}
    graph.graph.output.extend(onnx.helper.make_empty_tensor_value_info(tap.value) for tap in taps_of(graph))
    found = open_session(graph.SerializeToString(), "cpu", "").run(list(values.values()), {"image": images})
    return dict(run.network.double().stages(torch.tensor(images).double())), dict(zip(values, found, strict=True))


def test_that_stack_has_every_kind_but_the_one_for_fields():
    kinds = {kind for part in Part.__subclasses__() for kind in get_args(part.model_fields["kind"].annotation)}
    assert kinds - {layer["kind"] for layer in EVERY_PART} == {"columns"}


@pytest.mark.parametrize("number", range(len(EVERY_PART)), ids=lambda number: EVERY_PART[number]["kind"])
def test_each_part_gives_the_same_in_onnx(every_part, number):
    exact, exported = every_part
    names = list(exact)
    # These two do nothing at inference, so the graph has no value of their own.
    is_idle = EVERY_PART[number]["kind"] in ("dropout", "colour_jitter")
    np.testing.assert_allclose(exported[names[number - is_idle]], exact[names[number]], atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize(
    ("layers", "left"),
    [
        ([{"kind": "convolution", "maps": 6, "size": 3, "padding": 1}, NORM | {"then": "relu"}], 0),
        ([{"kind": "cccp", "maps": 6}, {"kind": "sparse_convolution", "size": 3}, NORM, {"kind": "relu"}], 0),
        ([{"kind": "subsampling"}, NORM | {"then": "relu"}], 0),
        ([{"kind": "fully_connected", "units": 5}, NORM | {"then": "relu"}], 0),
        ([{"kind": "relu"}, NORM, {"kind": "convolution", "maps": 2, "size": 3}], 0),
        ([{"kind": "max_pooling", "size": 4}, NORM], 0),
        ([{"kind": "relu"}, NORM, {"kind": "convolution", "maps": 2, "size": 3, "padding": 1}], 1),
    ],
)
def test_batch_normalisation_folds_into_its_neighbour_where_that_is_exact(layers, left):
    network, pixels = run_of([{"kind": "scaling"}, *layers, CLASSES]).network, torch.tensor(probes((3, 32, 32))).float()
    folded, _ = fold_batch_norm(network)
    assert sum("BatchNorm" in type(module).__name__ for module in folded.modules()) == left
    torch.testing.assert_close(folded(pixels), network(pixels), atol=1e-4, rtol=1e-5)


def test_the_fast_network_becomes_two_convolutions():
    run = run_of([part.model_dump() for part in load_recipe("fast").layers], "handwriting")
    graph = tuned_graph(run)
    check(graph, run)
    assert [tap.stage for tap in taps_of(graph)] == [*["S2", "S4"] * 2, "C5", "F6"]  # in each layout


def test_the_versions_of_a_model_share_their_preprocessing(other_repository):
    with pytest.raises(ModelError, match="another preprocessing"):
        export_repository(run_of([{"kind": "scaling"}, CLASSES], "grey", "0123456789"), other_repository)


def kind(name, **keys):
    return st.fixed_dictionaries({"kind": st.just(name) if isinstance(name, str) else st.sampled_from(name), **keys})


SIZE, MAPS, THEN = st.integers(1, 4), st.integers(1, 9), st.none() | st.sampled_from(ACTIVATIONS)
SQUASH = st.sampled_from([None, "scaled_tanh"])
ANY = st.one_of(
    kind("convolution", maps=MAPS, size=SIZE, stride=st.integers(1, 2), padding=st.integers(0, 2), then=THEN),
    kind(["max_pooling", "mean_pooling"], size=SIZE, stride=st.integers(1, 2)),
    kind("cccp", maps=MAPS, then=THEN),
    kind("local_response_normalisation", n=SIZE),
    kind(["batch_normalisation", "subsampling", "dropout", *ACTIVATIONS], then=THEN),
)
# These take the passes for networks of the paper's kind.
PAPERS = st.one_of(
    kind("convolution", maps=MAPS, size=SIZE, stride=st.integers(1, 2), then=SQUASH), kind("subsampling", then=SQUASH)
)
ENDINGS = st.sampled_from([[CLASSES], [{"kind": "cccp", "maps": "classes"}, {"kind": "global_pooling"}], RBF])
STACKS = st.one_of(
    st.tuples(st.just("mean"), st.lists(ANY, min_size=3, max_size=7), ENDINGS),
    st.tuples(st.just("paper"), st.lists(PAPERS, min_size=2, max_size=5), st.just(RBF)),
)


@settings(max_examples=10, suppress_health_check=[HealthCheck.too_slow])
@given(STACKS, st.sampled_from(["grey", "colour"]))
def test_random_stacks_export_with_parity(stack, preprocessing):
    rule, middle, ending = stack
    try:
        run = run_of([{"kind": "scaling", "rule": rule}, *middle, *ending], preprocessing)
    except TrainingError:  # a window is larger than what is left of the maps
        assume(False)
    graph, images = tuned_graph(run), probes(run.card.input_shape)
    onnx.checker.check_model(graph, full_check=True)
    assert {node.domain for node in graph.graph.node} == {""}
    (result,) = parity.compare(run, {"": lambda: runners.onnx_runtime(graph, "cpu")}, [images[:1], images])
    assert (result.fault, result.images) == ("", 9)
