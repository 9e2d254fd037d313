"""Each part against its formula, written out in NumPy."""

import itertools
import math

import numpy as np
import pytest
import torch
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import TypeAdapter

from lenet_training import losses
from lenet_training.catalogue import AnyPart
from lenet_training.network import Network
from lenet_training.recipes import load_recipe
from lenet_training.tasks.transcription import Text

X = np.random.default_rng(0).normal(0, 3, (4, 7, 9, 9))
PIXELS = np.random.default_rng(1).uniform(0, 255, (200, 3, 32, 32))


def module(x, **keys):
    torch.manual_seed(0)
    return TypeAdapter(AnyPart).validate_python(keys).build(x.shape[1:], "abc").double().requires_grad_(False).eval()


def assert_gives(layer, x, formula):
    np.testing.assert_allclose(layer(torch.tensor(x)), formula, atol=1e-8)


def windows(x, size, stride):
    return sliding_window_view(x, size, axis=(2, 3))[:, :, ::stride, ::stride]


def test_crop_takes_the_centre_and_in_training_any_window_inside():
    crop = module(PIXELS, kind="crop", size=30)
    assert_gives(crop, PIXELS, PIXELS[:, :, 1:31, 1:31])
    cropped = crop.train()(torch.tensor(PIXELS)).numpy()
    same = (windows(PIXELS, (30, 30), 1) == cropped[:, :, None, None]).all(axis=(1, 4, 5))
    assert (same.sum(axis=(1, 2)) == 1).all()
    assert same.any(axis=0).all()


def test_jitter_changes_one_channel_of_each_pixel_by_up_to_20_and_only_in_training():
    jitter = module(PIXELS, kind="colour_jitter")
    assert_gives(jitter, PIXELS, PIXELS)
    change = jitter.train()(torch.tensor(PIXELS)).numpy() - PIXELS
    assert (np.count_nonzero(change, axis=1) == 1).all()
    assert (change != 0).mean(axis=(0, 2, 3)) == pytest.approx([1 / 3] * 3, abs=0.01)
    assert np.quantile(change.sum(axis=1), [0, 0.25, 0.5, 1]) == pytest.approx([-20, -10, 0, 20], abs=0.2)


def test_scaling():
    scaling = module(PIXELS, kind="scaling")
    scaling.mean.copy_(torch.tensor([100, 120, 140]))
    assert_gives(scaling, PIXELS, (PIXELS - np.array([100, 120, 140])[:, None, None]) / 128)
    assert_gives(module(PIXELS, kind="scaling", rule="paper"), np.array([0.0, 255.0]), [-0.1, 1.175])


def test_convolution_with_padding_and_stride():
    layer = module(X, kind="convolution", maps=5, size=[3, 4], stride=2, padding=1)
    seen = windows(np.pad(X, ((0, 0), (0, 0), (1, 1), (1, 1))), (3, 4), 2)
    assert_gives(layer, X, np.einsum("ncyxij,mcij->nmyx", seen, layer.weight) + layer.bias.numpy()[:, None, None])


def test_convolution_with_a_pair_each_for_padding_and_dilation():
    layer = module(X, kind="convolution", maps=5, size=[2, 3], dilation=[1, 4], padding=[0, 4])
    seen = windows(np.pad(X, ((0, 0), (0, 0), (0, 0), (4, 4))), (2, 9), 1)[..., ::4]
    assert seen.shape[2:] == (8, 9, 2, 3)
    assert_gives(layer, X, np.einsum("ncyxij,mcij->nmyx", seen, layer.weight) + layer.bias.numpy()[:, None, None])


def test_global_max_pooling_gives_maps_of_one_pixel():
    assert_gives(module(X, kind="global_max_pooling"), X, X.max(axis=(2, 3), keepdims=True))


def test_upsampling_doubles_each_pixel():
    assert_gives(module(X, kind="upsampling"), X, X.repeat(2, axis=2).repeat(2, axis=3))


def test_residual_adds_what_its_layers_give():
    layer = module(X, kind="residual", layers=[{"kind": "cccp", "maps": 7, "then": "relu"}])
    weight, bias = (parameter.numpy() for parameter in layer.parameters())
    assert_gives(layer, X, X + np.maximum(np.einsum("ncyx,mc->nmyx", X, weight[:, :, 0, 0]) + bias[:, None, None], 0))


def test_residual_adds_a_single_pixel_at_every_position():
    layer = module(X, kind="residual", layers=[{"kind": "global_max_pooling"}])
    assert_gives(layer, X, X + X.max(axis=(2, 3), keepdims=True))


def test_residual_counts_each_layer_within_at_its_own_size():
    inner = {"kind": "residual", "layers": [{"kind": "cccp", "maps": 5}]}
    down = {"kind": "convolution", "maps": 5, "size": 3, "stride": 2, "padding": 1}
    layers = [down, inner, {"kind": "upsampling"}, {"kind": "cccp", "maps": 2}]
    _, row = TypeAdapter(AnyPart).validate_python({"kind": "residual", "layers": layers}).stage("R", (2, 8, 8), "abc")
    small, large = 5 * (2 * 9 + 1) + 5 * (5 + 1), 2 * (5 + 1)
    assert (row.shape, row.parameters, row.connections) == ((2, 8, 8), small + large, 16 * small + 64 * large)


def test_cccp_mixes_channels_at_each_position():
    layer = module(X, kind="cccp", maps="classes")
    assert_gives(layer, X, np.einsum("ncyx,mc->nmyx", X, layer.weight[:, :, 0, 0]) + layer.bias.numpy()[:, None, None])


@pytest.mark.parametrize(("kind", "formula"), [("max_pooling", np.max), ("mean_pooling", np.mean)])
def test_pooling(kind, formula):
    assert_gives(module(X, kind=kind, size=3, stride=2), X, formula(windows(X, (3, 3), 2), axis=(4, 5)))
    assert_gives(module(X, kind=kind, size=2), X, formula(windows(X, (2, 2), 2), axis=(4, 5)))


def test_global_pooling():
    assert_gives(module(X, kind="global_pooling"), X, X.mean(axis=(2, 3)))


@pytest.mark.parametrize(
    ("kind", "formula"),
    [
        ("sigmoid", 1 / (1 + np.exp(-X))),
        ("scaled_tanh", 1.7159 * np.tanh(2 * X / 3)),
        ("relu", np.maximum(X, 0)),
        ("leaky_relu", np.where(X > 0, X, 0.01 * X)),
        ("softplus", np.log(1 + np.exp(X))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_activations(kind, formula):
    assert_gives(module(X, kind=kind), X, formula)


def test_prelu_learns_a_slope_for_each_map():
    layer = module(X, kind="prelu")
    (slopes,) = layer.parameters()
    slopes.copy_(torch.arange(7) / 4)
    assert_gives(layer, X, np.where(X > 0, X, X * np.arange(7)[:, None, None] / 4))


def test_dropout_zeroes_with_its_probability_and_gives_the_expectation_at_inference():
    dropout, ones = module(PIXELS, kind="dropout", p=0.3), torch.ones(100_000)
    assert torch.equal(dropout(ones), ones)
    dropped = dropout.train()(ones)
    assert ((dropped == 0).float().mean(), dropped.mean()) == pytest.approx((0.3, 1), abs=0.01)


def test_fully_connected():
    layer = module(X, kind="fully_connected", units=6)
    assert_gives(layer, X, X.reshape(4, -1) @ layer.weight.numpy().T + layer.bias.numpy())


def test_local_response_normalisation_does_not_divide_alpha_by_n():
    x = 30 * X
    squares = np.stack([np.square(x[:, max(c - 2, 0) : c + 3]).sum(axis=1) for c in range(7)], axis=1)
    assert_gives(module(x, kind="local_response_normalisation"), x, x / (2 + 1e-4 * squares) ** 0.75)


def test_batch_normalisation_uses_the_batch_in_training_and_its_memory_of_batches_after():
    layer = module(X, kind="batch_normalisation").train()
    mean, variance = X.mean(axis=(0, 2, 3), keepdims=True), X.var(axis=(0, 2, 3), keepdims=True)
    for _ in range(200):
        assert_gives(layer, X, (X - mean) / np.sqrt(variance + 1e-5))
    assert_gives(layer.eval(), X + 1, (X + 1 - mean) / np.sqrt(variance * 324 / 323 + 1e-5))


def test_columns_are_time_steps():
    assert_gives(module(X, kind="columns"), X, np.stack([X[..., x].reshape(4, -1) for x in range(9)], axis=1))


Y, CLASSES = np.array([[3.0, 9.0], [8.0, 1.0], [7.0, 6.5]]), torch.tensor([0, 0, 2])  # the last is rubbish


def test_the_rbf_losses_follow_the_papers_formulas():
    formula = np.array([3, 8, 5]) / 2 + np.log(np.exp(-5 / 2) + np.exp(-Y / 2).sum(axis=1))
    assert losses.map_loss(torch.tensor(Y), CLASSES, 5.0, temperature=2).item() == pytest.approx(formula.mean())
    assert losses.distance_loss(torch.tensor(Y), CLASSES).item() == pytest.approx(11 / 3)


def test_softmax_loss():
    formula = np.log(np.exp(Y).sum(axis=1)) - [3, 8, (7 + 6.5) / 2]
    assert losses.softmax_loss(torch.tensor(Y), CLASSES).item() == pytest.approx(formula.mean())


def test_hinge_loss():
    assert losses.hinge_loss(torch.tensor(Y), CLASSES).item() == pytest.approx(((1 + 9 - 3) + 0 + 0.25) / 3)


@pytest.mark.parametrize("text", [Text("11"), Text("1.2"), Text(""), Text("12", False), Text("11", False)], ids=repr)
def test_ctc_sums_over_all_paths_and_lets_marks_pass_where_labels_omit_them(text):
    labels = ["1", "2", ".", "blank"]
    logits = torch.randn(1, 6, 4, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    shares, total = logits[0].softmax(dim=1).tolist(), 0.0
    for path in itertools.product(range(4), repeat=5):
        spelt = "".join(labels[number] for number, _ in itertools.groupby(path) if number < 3)
        if text.characters == (spelt if text.has_all_marks else spelt.replace(".", "")):
            total += math.prod(shares[step][number] for step, number in enumerate(path))
    loss = losses.ctc_loss(logits, [5], [text.characters], labels, [not text.has_all_marks])
    assert loss.item() == pytest.approx(-math.log(total))


def test_a_network_goes_a_share_of_the_way_to_another():
    recipe = load_recipe("modern")
    ours, theirs = (Network(recipe.layers, list("012"), "grey") for _ in range(2))
    wanted = [0.75 * own + 0.25 * its for own, its in zip(ours.parameters(), theirs.parameters(), strict=True)]
    ours.take_over(theirs, 0.25)
    torch.testing.assert_close(list(ours.parameters()), wanted)
