import copy

import numpy as np
import pytest
import torch

from lenet.errors import TrainingError
from lenet_training.layers import Squash
from lenet_training.losses import distance_loss, map_loss
from lenet_training.network import LeNet5
from lenet_training.prototypes import prototypes_for
from lenet_training.summary import layers_of
from tests import reference

DIGITS = "0123456789"


def test_layers_are_those_of_the_paper():
    layers = layers_of(LeNet5(DIGITS), (1, 32, 32))[1:]
    assert [(layer.name, layer.shape, layer.parameters, layer.connections) for layer in layers] == [
        ("C1", (6, 28, 28), 156, 122_304),
        ("S2", (6, 14, 14), 12, 5_880),
        ("C3", (16, 10, 10), 1_516, 151_600),
        ("S4", (16, 5, 5), 32, 2_000),
        ("C5", (120, 1, 1), 48_120, 48_120),
        ("F6", (84,), 10_164, 10_164),
        ("output", (10,), 0, 840),
    ]
    assert sum(layer.connections for layer in layers) == 340_908
    assert sum(parameter.numel() for parameter in LeNet5(DIGITS).parameters()) == 60_000


def test_c3_stores_only_its_60_kernels(weights):
    assert weights["C3.sum.weight"].shape == (60, 5, 5)


@pytest.mark.parametrize("training", [False, True])
def test_every_stage_matches_the_numpy_reference(run, weights, batch, training):
    noise = np.random.default_rng(0).integers(0, 256, (4, 1, 32, 32), np.uint8)
    images = np.concatenate([batch[:8], noise])
    stages = dict(copy.deepcopy(run.network).double().train(training).stages(torch.tensor(images).double()))
    for name, values in reference.stages(weights, images).items():
        np.testing.assert_allclose(stages[name].reshape(values.shape), values, atol=1e-10, err_msg=name)


def test_squashing_keeps_one():
    assert Squash().eval()(torch.tensor([1.0, -1.0])).tolist() == pytest.approx([1, -1], abs=1e-4)


def test_prototypes_are_pictures_that_lie_far_apart_and_stay_fixed(run):
    codes = prototypes_for(DIGITS)
    assert codes.shape == (10, 84)
    assert set(codes.flatten().tolist()) == {-1, 1}
    assert torch.pdist(codes, p=0).min() >= 20
    assert torch.equal(run.network.output.prototypes, codes)


def test_a_label_without_a_prototype_is_named():
    with pytest.raises(TrainingError, match="cat"):
        prototypes_for(["0", "cat"])


def test_losses_follow_the_papers_formulas():
    y, j = np.array([[3.0, 9.0], [8.0, 1.0], [7.0, 6.0]]), 5.0
    classes = torch.tensor([0, 0, 2])  # the last is rubbish
    formula = np.array([3, 8, j]) / 2 + np.log(np.exp(-j / 2) + np.exp(-y / 2).sum(axis=1))
    assert map_loss(torch.tensor(y), classes, j, temperature=2).item() == pytest.approx(formula.mean())
    assert distance_loss(torch.tensor(y), classes).item() == pytest.approx(11 / 3)
