import numpy as np
import pytest
import torch
from torch.nn import functional as F

from lenet.model.vectors import VECTOR_BITS
from lenet_export import passes
from lenet_training.network import Network
from lenet_training.recipes import load_recipe
from tests import reference


@pytest.fixture(scope="module")
def images():
    return np.random.default_rng(0).integers(0, 256, (3, 1, 32, 32), np.uint8)


def assert_stages_match(layers, maps, squash, gain, stages):
    for layer in layers:
        maps = squash(F.conv2d(maps, layer.weight, layer.bias, layer.stride))
        expected = torch.tensor(stages[layer.stage])
        expected = passes.to_blocks(expected, layer.block) if expected.ndim == 4 else expected[:, :, None, None]
        torch.testing.assert_close(gain * maps, expected, atol=1e-10, rtol=0)


def test_every_stage_is_a_dense_convolution(run, weights, images):
    layers, scaled = passes.as_convolutions(run.network), torch.tensor(images / 255 * 1.275 - 0.1)
    assert [layer.stage for layer in layers] == ["C1", "S2", "C3", "S4", "C5", "F6"]
    assert_stages_match(layers, scaled, lambda a: 1.7159 * torch.tanh(2 * a / 3), 1, reference.stages(weights, images))


@pytest.mark.parametrize(
    "blocks",
    [
        {},
        {"C1": (2, 2), "C3": (1, 2)},
        {"C1": (4, 2), "S2": (2, 1), "C3": (2, 1)},
        {"C1": (4, 2), "S2": (2, 1), "C3": (2, 2)},
        {"C1": (1, 2), "C3": (1, 2)},
    ],
    ids=str,
)
def test_folded_constants_and_blocks_change_no_stage(run, weights, images, blocks):
    layers = passes.fold_constants(passes.as_convolutions(run.network))
    layers = passes.compute_in_blocks(layers, blocks) if blocks else layers
    assert_stages_match(layers, torch.tensor(images).double(), torch.tanh, 1.7159, reference.stages(weights, images))


def test_fusing_gives_one_convolution_of_6x6_for_each_pair_and_the_same_values(images):
    torch.manual_seed(0)
    network = Network(load_recipe("fast").layers, "01", "handwriting").double().eval().requires_grad_(False)
    network.initialise(torch.zeros(1), as_in_paper=False)
    network.S2.sum.bias += 0.3
    stages = {name: values.numpy() for name, values in network.stages(torch.tensor(images).double())}
    layers = passes.fuse_subsampling(passes.fold_constants(passes.as_convolutions(network)))
    assert [(layer.stage, layer.weight.shape[2:], layer.stride) for layer in layers[:2]] == [
        (stage, (6, 6), (2, 2)) for stage in ("S2", "S4")
    ]
    for bits in VECTOR_BITS:
        blocks = passes.blocks_for(layers, bits)
        assert blocks["S2"] != (1, 1)
        assert_stages_match(
            passes.compute_in_blocks(layers, blocks), torch.tensor(images).double(), torch.tanh, 1.7159, stages
        )


def test_blocks_fill_whole_vectors_of_either_width(run):
    layers = passes.as_convolutions(run.network)
    for bits in VECTOR_BITS:
        c1, _, c3, *_ = passes.compute_in_blocks(layers, passes.blocks_for(layers, bits))
        assert len(c1.bias) % (bits // 32) == len(c3.bias) % (bits // 32) == 0
