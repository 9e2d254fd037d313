"""Fitting confidence and thresholds to validation data."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lenet.card import Calibration
from lenet.prediction import confidences
from lenet_training.inference import outputs_from
from lenet_training.recipe import Loss, Thresholds

# However few the errors, an answer that is more likely wrong than right is not `ok`.
_LEAST_CONFIDENCE = 0.5
# Pulls the fit towards the training loss's own values with the weight of a few examples. Without it, validation
# data that has no errors, or no rubbish, would send them to infinity.
_PRIOR = 5.0


def calibrate(distances: Tensor, classes: Tensor, loss: Loss, allowed: Thresholds) -> Calibration:
    """From validation distances [N, classes] and true classes [N], rubbish being one past the last."""
    temperature, rubbish_distance = _most_likely(distances.double(), classes, loss)
    sure = confidences(outputs_from(distances, temperature), Calibration(temperature, rubbish_distance, 0))
    order = np.argsort(-sure, kind="stable")
    rubbish = (classes == distances.shape[1]).numpy()[order]
    wrong = (distances.argmin(dim=1) != classes).numpy()[order] & ~rubbish
    # Accept answers from the surest down, for as long as the mistakes among them stay within both allowances.
    few_wrong = wrong.cumsum() <= allowed.accepted_error * (~rubbish).cumsum()
    within = np.flatnonzero(few_wrong & (rubbish.cumsum() <= allowed.accepted_rubbish * rubbish.sum()))
    min_confidence = float(sure[order[within[-1]]]) if len(within) else 1.0
    return Calibration(temperature, rubbish_distance, max(math.floor(min_confidence * 1e6) / 1e6, _LEAST_CONFIDENCE))


def _most_likely(distances: Tensor, classes: Tensor, loss: Loss) -> tuple[float, float]:
    """The temperature and rubbish distance under which the MAP criterion's posteriors fit the classes best."""
    start = torch.tensor([loss.temperature, loss.rubbish_distance], dtype=torch.float64)
    change = torch.zeros_like(start, requires_grad=True)
    search = torch.optim.LBFGS([change], max_iter=100, line_search_fn="strong_wolfe")

    def cost() -> Tensor:
        search.zero_grad()
        temperature, rubbish_distance = start * change.exp()
        logits = -torch.cat([distances, rubbish_distance.expand(len(distances), 1)], dim=1) / temperature
        total = (F.cross_entropy(logits, classes, reduction="sum") + _PRIOR * change.square().sum()) / len(classes)
        total.backward()  # type: ignore[no-untyped-call]
        return total

    search.step(cost)  # type: ignore[no-untyped-call]
    temperature, rubbish_distance = (start * change.detach().exp()).tolist()
    return round(temperature, 4), round(rubbish_distance, 4)
