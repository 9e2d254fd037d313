import copy

import numpy as np
import pytest
import torch
from numpy.lib.stride_tricks import sliding_window_view

from lenet.errors import TrainingError
from lenet_training import train
from lenet_training.levenberg_marquardt import LevenbergMarquardt, curvatures
from lenet_training.network import Network
from lenet_training.recipes import load_recipe
from tests import reference
from tests.support import write_idx

PAPER = load_recipe("paper")


def test_first_weights_are_uniform_within_2_4_over_the_fan_in():
    torch.manual_seed(0)
    network = Network(PAPER.layers, "0123456789", "handwriting")
    network.initialise(torch.zeros(1), as_in_paper=True)
    c3 = network.C3.sum.weight
    groups = [
        (network.C1.sum.weight, 25),
        (c3[:18], 75),
        (c3[18:54], 100),
        (c3[54:], 150),
        (network.C5.sum.weight, 400),
    ]
    for weights, fan_in in groups:
        assert 0.93 < weights.abs().max() * fan_in / 2.4 <= 1


def test_curvature_is_the_papers_backward_pass_of_second_derivatives(run, weights, batch):
    images = batch[:3]
    found = curvatures(copy.deepcopy(run.network).double(), torch.tensor(images).double())
    out, w = reference.stages(weights, images), {name: np.float64(array) for name, array in weights.items()}

    def through_f(second, name):
        return second * (2 / 3 * (1.7159 - out[name] ** 2 / 1.7159)) ** 2

    f6 = through_f(2, "F6")
    c5 = through_f(f6 @ w["F6.sum.weight"] ** 2, "C5")
    s4 = through_f(np.einsum("nu,umij->nmij", c5, w["C5.sum.weight"] ** 2), "S4")
    c3 = through_f((s4 * w["S4.sum.weight"][:, None, None] ** 2).repeat(2, axis=2).repeat(2, axis=3), "C3")
    blocks = (out["C3"] ** 2).reshape(3, 16, 5, 2, 5, 2).sum(axis=(3, 5))
    first_kernel = np.einsum("nyx,nyxij->ij", c3[:, 0], sliding_window_view(out["S2"][:, 0] ** 2, (5, 5), (1, 2)))
    np.testing.assert_allclose(found["F6.sum.weight"], f6.T @ out["C5"] ** 2 / 3, rtol=1e-6)
    np.testing.assert_allclose(found["C5.sum.bias"], c5.mean(axis=0), rtol=1e-6)
    np.testing.assert_allclose(found["S4.sum.weight"], (s4 * blocks).sum(axis=(0, 2, 3)) / 3, rtol=1e-6)
    np.testing.assert_allclose(found["C3.sum.weight"][0], first_kernel / 3, rtol=1e-6)


@pytest.mark.parametrize(("number", "eta"), [(1, 5e-4), (2, 2e-4), (7, 1e-4), (11, 5e-5), (12, 1e-5), (30, 1e-5)])
def test_the_step_is_eta_over_mu_plus_the_curvature(batch, number, eta):
    network, pixels = Network(PAPER.layers, "01", "handwriting").double(), torch.tensor(batch[:4]).double()
    optimiser, bias = LevenbergMarquardt(network, PAPER.schedule.rate, 0), network.F6.sum.bias
    optimiser.start_epoch(number, [pixels])
    expected = bias.detach() - eta / 84 / (0.02 + curvatures(network, pixels)["F6.sum.bias"] / 84)
    for parameter in network.parameters():
        parameter.grad = torch.ones_like(parameter)
    optimiser.start_step(0.0, 1)
    optimiser.update()
    torch.testing.assert_close(bias.detach(), expected, atol=1e-12, rtol=0)


def test_other_kinds_of_layer_are_refused_by_name():
    with pytest.raises(TrainingError, match="crop_1"):
        LevenbergMarquardt(Network(load_recipe("modern").layers, "01", "grey"), 1e-3, 0)


def test_the_recipe_learns(sample, tmp_path):
    write_idx(tmp_path, *sample, split="train")
    (tmp_path / "r.toml").write_text('base = "paper"\n[data]\nvalidation = 0.2\n[schedule]\npasses = 8')
    history = train(tmp_path / "r.toml", tmp_path, out=tmp_path / "run").record["history"]
    assert history[-1]["validation_error"] < 0.6
