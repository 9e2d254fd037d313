import numpy as np
import pytest
import torch
from torch.nn import functional as F

from lenet_export import passes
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
    "blocks", [{}, passes.BLOCKS, {"C1": (4, 2), "S2": (2, 1), "C3": (2, 2)}, {"C1": (1, 2), "C3": (1, 2)}], ids=str
)
def test_folded_constants_and_blocks_change_no_stage(run, weights, images, blocks):
    layers = passes.fold_constants(passes.as_convolutions(run.network))
    layers = passes.compute_in_blocks(layers, blocks) if blocks else layers
    assert_stages_match(layers, torch.tensor(images).double(), torch.tanh, 1.7159, reference.stages(weights, images))
