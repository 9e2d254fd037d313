"""Fitting confidence and thresholds to validation data."""

import math

import numpy as np
from numpy.typing import NDArray

from lenet.model.card import Calibration
from lenet.review.spot_check import Estimate
from lenet_training.examples import Examples
from lenet_training.network import Network
from lenet_training.recipe import Thresholds
from lenet_training.runs import Run
from lenet_training.tasks import Task, Verdicts

# However few the errors, an answer that is more likely wrong than right is not `ok`. And a small validation part,
# which may well hold no error at all, proves little.
_LEAST_CONFIDENCE, _FEW, _LEAST_CONFIDENCE_IF_FEW = 0.5, 1000, 0.9
_MOST_FITTED = 10_000  # examples; two constants need no more


def calibrate(
    network: Network, real: Examples, synthetic: Examples, task: Task, start: Run | None = None
) -> Calibration:
    """The confidence is fitted to the mix that was trained on. The threshold must hold for all examples together,
    and for the real ones alone. `start` is the model that was fine-tuned.
    """
    both, recipe = Examples.joined([real, synthetic]), task.recipe
    mixed = both[: round((1 + recipe.synthetic.per_real) * len(real)) or len(both)]
    temperature, rubbish_distance = task.most_likely(network, mixed[:: len(mixed) // _MOST_FITTED + 1])
    verdicts, is_rubbish = (
        task.judge(network, Calibration(temperature, rubbish_distance, 0), both),
        task.are_rubbish(both),
    )
    lines = [_LEAST_CONFIDENCE if len(real or synthetic) >= _FEW else _LEAST_CONFIDENCE_IF_FEW]
    earlier = _threshold_to_keep(start, network, recipe.thresholds) if start else None
    for count in {len(real), len(both)} - {0}:
        given = verdicts[:count], is_rubbish[:count], recipe.thresholds
        line = least_confidence(*given)
        if earlier is not None and earlier < line and not _is_clearly_too_low(earlier, *given):
            line = earlier
        lines.append(line)
    return Calibration(temperature, rubbish_distance, max(lines))


def _threshold_to_keep(start: Run, network: Network, allowed: Thresholds) -> float | None:
    """The start's, where it applies. Fitted anew to a few hundred examples, it would hang on two or three of them."""
    then = start.recipe.thresholds
    was_as_strict = then.accepted_error <= allowed.accepted_error and then.accepted_rubbish <= allowed.accepted_rubbish
    return start.card.calibration.min_confidence if was_as_strict and network.labels == start.network.labels else None


def _is_clearly_too_low(
    threshold: float, verdicts: Verdicts, is_rubbish: NDArray[np.bool_], allowed: Thresholds
) -> bool:
    accepted = verdicts.accepted & (verdicts.confidences >= threshold)
    wrong, rubbish = (
        Estimate.of(one.tolist(), 0) for one in (~verdicts.right[accepted & ~is_rubbish], accepted[is_rubbish])
    )
    return wrong.least > allowed.accepted_error or rubbish.least > allowed.accepted_rubbish


def least_confidence(verdicts: Verdicts, is_rubbish: NDArray[np.bool_], allowed: Thresholds) -> float:
    """Accept answers from the surest down, for as long as the mistakes among them stay within both allowances."""
    order = np.flatnonzero(verdicts.accepted)[np.argsort(-verdicts.confidences[verdicts.accepted], kind="stable")]
    rubbish, wrong = is_rubbish[order], ~verdicts.right[order] & ~is_rubbish[order]
    # One wrong label among a few dozen must not send half of all answers to review.
    few_wrong = wrong.cumsum() <= np.maximum(allowed.accepted_error * (~rubbish).cumsum(), allowed.accepted_error > 0)
    within = np.flatnonzero(few_wrong & (rubbish.cumsum() <= allowed.accepted_rubbish * is_rubbish.sum()))
    return math.floor(verdicts.confidences[order[within[-1]]] * 1e6) / 1e6 if len(within) else 1.0
