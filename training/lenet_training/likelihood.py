"""Fitting the constants of a confidence by maximum likelihood."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from lenet_training.losses import softmax_loss
from lenet_training.recipe import Loss

# Pulls the fit towards the training loss's own values with the weight of a few examples. Without it, validation
# data that has no errors, or no rubbish, would send them to infinity.
_PRIOR = 5.0


def for_classes(values: Tensor, classes: Tensor, loss: Loss) -> tuple[float, float | None]:
    """The temperature, and for an RBF the rubbish distance, under which the posteriors fit the classes best."""
    if loss.kind in ("softmax", "hinge"):
        return fitted(lambda temperature: softmax_loss(values / temperature, classes), [1.0], len(classes))[0], None

    def cost(temperature: Tensor, rubbish_distance: Tensor) -> Tensor:
        distances = torch.cat([values, rubbish_distance.expand(len(values), 1)], dim=1)
        return F.cross_entropy(-distances / temperature, classes)

    temperature, rubbish_distance = fitted(cost, [loss.temperature, loss.rubbish_distance], len(classes))
    return temperature, rubbish_distance


def fitted(mean_cost: Callable[..., Tensor], start: list[float], count: int) -> list[float]:
    """The positive constants, from `start`, under which the cost of `count` examples is least."""
    first = torch.tensor(start, dtype=torch.float64)
    change = torch.zeros_like(first, requires_grad=True)
    search = torch.optim.LBFGS([change], max_iter=100, line_search_fn="strong_wolfe")

    def cost() -> Tensor:
        search.zero_grad()
        total = mean_cost(*(first * change.exp())) + _PRIOR * change.square().sum() / count
        total.backward()  # type: ignore[no-untyped-call]
        return total

    search.step(cost)  # type: ignore[no-untyped-call]
    return [float(f"{value:.6g}") for value in (first * change.detach().exp()).tolist()]
