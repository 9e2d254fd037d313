"""Fitting confidence and thresholds to validation data."""

import math
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from lenet.fields.batching import slid
from lenet.model.card import Calibration
from lenet_training.evaluation import Verdicts, are_rubbish, judge
from lenet_training.examples import Examples
from lenet_training.inference import values_of
from lenet_training.losses import ctc_loss, softmax_loss
from lenet_training.network import Network
from lenet_training.recipe import Loss, Recipe, Thresholds

# However few the errors, an answer that is more likely wrong than right is not `ok`. And a small validation part,
# which may well hold no error at all, proves little.
_LEAST_CONFIDENCE, _FEW, _LEAST_CONFIDENCE_IF_FEW = 0.5, 1000, 0.9
# Pulls the fit towards the training loss's own values with the weight of a few examples. Without it, validation
# data that has no errors, or no rubbish, would send them to infinity.
_PRIOR = 5.0


def calibrate(network: Network, real: Examples, synthetic: Examples, recipe: Recipe) -> Calibration:
    """The confidence is fitted to the mix that was trained on. The threshold must hold for all examples together,
    and for the real ones alone.
    """
    labels, both = network.labels, Examples.joined([real, synthetic])
    mixed = both[: round((1 + recipe.synthetic.per_real) * len(real)) or len(both)]
    if mixed.are_fields:
        temperature, rubbish_distance = _field_temperature(network, mixed, recipe.loss), None
    else:
        values, classes = values_of(network, mixed.images).double(), torch.from_numpy(mixed.classes)
        temperature, rubbish_distance = most_likely(values, classes, recipe.loss)
    lines = [_LEAST_CONFIDENCE if len(real or synthetic) >= _FEW else _LEAST_CONFIDENCE_IF_FEW]
    for examples in (both, real) if len(real) and len(synthetic) else (both,):
        verdicts = judge(network, Calibration(temperature, rubbish_distance, 0), examples, labels)
        lines.append(least_confidence(verdicts, are_rubbish(examples, labels), recipe.thresholds))
    return Calibration(temperature, rubbish_distance, max(lines))


def least_confidence(verdicts: Verdicts, is_rubbish: NDArray[np.bool_], allowed: Thresholds) -> float:
    """Accept answers from the surest down, for as long as the mistakes among them stay within both allowances."""
    order = np.flatnonzero(verdicts.accepted)[np.argsort(-verdicts.confidences[verdicts.accepted], kind="stable")]
    rubbish, wrong = is_rubbish[order], ~verdicts.right[order] & ~is_rubbish[order]
    # One wrong label among a few dozen must not send half of all answers to review.
    few_wrong = wrong.cumsum() <= np.maximum(allowed.accepted_error * (~rubbish).cumsum(), allowed.accepted_error > 0)
    within = np.flatnonzero(few_wrong & (rubbish.cumsum() <= allowed.accepted_rubbish * is_rubbish.sum()))
    return math.floor(verdicts.confidences[order[within[-1]]] * 1e6) / 1e6 if len(within) else 1.0


def most_likely(values: Tensor, classes: Tensor, loss: Loss) -> tuple[float, float | None]:
    """The temperature, and for an RBF the rubbish distance, under which the posteriors fit the classes best."""
    if loss.kind in ("softmax", "hinge"):
        return _fitted(lambda temperature: softmax_loss(values / temperature, classes), [1.0], len(classes))[0], None

    def cost(temperature: Tensor, rubbish_distance: Tensor) -> Tensor:
        distances = torch.cat([values, rubbish_distance.expand(len(values), 1)], dim=1)
        return F.cross_entropy(-distances / temperature, classes)

    temperature, rubbish_distance = _fitted(cost, [loss.temperature, loss.rubbish_distance], len(classes))
    return temperature, rubbish_distance


def _field_temperature(network: Network, fields: Examples, loss: Loss) -> float:
    rows = slid(list(fields.images), lambda batches: (values_of(network, batch).numpy() for batch in batches))
    values = torch.nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], batch_first=True).double()
    logits, start = (-values, loss.temperature) if network.gives_distances else (values, 1.0)
    places, texts = list(map(len, rows)), list(fields.classes)
    return _fitted(lambda t: ctc_loss(logits / t, places, texts, network.labels), [start], len(fields))[0]


def _fitted(mean_cost: Callable[..., Tensor], start: list[float], count: int) -> list[float]:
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
