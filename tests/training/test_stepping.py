from functools import partial

import pytest
import torch

from lenet_training import load_run
from lenet_training.devices import own_stream, torch_device
from lenet_training.losses import distance_loss
from lenet_training.muon import Muon
from lenet_training.stepping import ReplayedStep, Step


def trained(kind, device, batch, labels):
    """By batches of two sizes and at a falling rate, so that two recordings are each replayed with new values."""
    network, losses = load_run("digits").network.to(device).train(), []
    optimiser = Muon(network, 0.001, 0.01)
    step = kind(network, optimiser.update)
    with own_stream(device):
        for number, size in enumerate([16, 16, 8, 16, 8, 8]):
            rows = slice(16 * number, 16 * number + size)
            pixels, classes = torch.tensor(batch[rows]).float().to(device), torch.tensor(labels[rows]).long().to(device)
            optimiser.start_step((number + 1) / 8, size)
            losses.append(step(pixels, partial(distance_loss, classes=classes)).item())
        return losses, {name: weights.detach().cpu() for name, weights in network.named_parameters()}


def test_a_step_gives_the_loss_before_it_and_changes_every_weight(run, batch, sample, expected):
    losses, weights = trained(Step, torch.device("cpu"), batch, sample[1])
    assert losses[0] == pytest.approx(expected[range(16), sample[1][:16]].mean(), abs=1e-3)
    assert [name for name, before in run.network.named_parameters() if torch.equal(before, weights[name])] == []


@pytest.mark.cuda
def test_replayed_steps_give_the_same_weights(batch, sample):
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        plain, replayed = (trained(kind, torch_device("cuda"), batch, sample[1]) for kind in (Step, ReplayedStep))
    assert replayed[0] == pytest.approx(plain[0], rel=1e-4)
    torch.testing.assert_close(replayed[1], plain[1], atol=1e-5, rtol=0)
