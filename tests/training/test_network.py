import copy
import string

import numpy as np
import pytest
import torch

from lenet_training.layers import Squash
from lenet_training.network import Network
from lenet_training.prototypes import prototypes_for
from lenet_training.recipes import load_recipe
from tests import reference

DIGITS = "0123456789"


def test_layers_are_those_of_the_paper():
    network = Network(load_recipe("digits").layers, DIGITS, "handwriting")
    layers = network.table[1:]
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
    assert sum(parameter.numel() for parameter in network.parameters()) == 60_000


def test_c3_stores_only_its_60_kernels(weights):
    assert weights["C3.sum.weight"].shape == (60, 5, 5)


@pytest.mark.parametrize("training", [False, True])
def test_every_stage_matches_the_numpy_reference(run, weights, batch, training):
    noise = np.random.default_rng(0).integers(0, 256, (4, 1, 32, 32), np.uint8)
    images = np.concatenate([batch[:8], noise])
    stages = dict(copy.deepcopy(run.network).double().train(training).stages(torch.tensor(images).double()))
    for name, values in reference.stages(weights, images).items():
        np.testing.assert_allclose(stages[name].detach().reshape(values.shape), values, atol=1e-10, err_msg=name)


def test_squashing_keeps_one():
    assert Squash().eval()(torch.tensor([1.0, -1.0])).tolist() == pytest.approx([1, -1], abs=1e-4)


def test_prototypes_are_pictures_that_lie_far_apart_and_stay_fixed(run):
    codes = prototypes_for(DIGITS)
    assert codes.shape == (10, 84)
    assert set(codes.flatten().tolist()) == {-1, 1}
    assert torch.pdist(codes, p=0).min() >= 20
    assert torch.equal(run.network.output.prototypes, codes)


def test_every_printable_character_has_a_picture_of_its_own():
    characters = string.digits + string.ascii_letters + string.punctuation + " "
    codes = dict(zip(characters, prototypes_for(characters), strict=True))
    assert torch.pdist(torch.stack(list(codes.values())), p=0).min() >= 6
    assert (codes[" "] == -1).all()
    assert (codes["L"].view(12, 7)[:, 0] == 1).all()
    assert (codes["O"] != codes["0"]).sum() < (codes["O"] != codes["X"]).sum() / 3


def test_other_names_get_codes_far_from_all_others():
    labels = [*DIGITS, "\u00e9", *(f"class {n}" for n in range(200))]
    codes = prototypes_for(labels)
    assert torch.equal(codes[:10], prototypes_for(DIGITS))
    assert torch.equal(codes, prototypes_for(labels))
    assert (torch.cdist(codes, codes, p=0) + 84 * torch.eye(len(codes)))[10:].min() >= 30
