"""Guards for a run that starts from a trained model: labels that are plainly wrong, and a result that is worse."""

import logging
import re
from collections import Counter

from lenet.errors import DatasetError, TrainingError
from lenet.review.spot_check import Estimate
from lenet_training.examples import Examples
from lenet_training.network import Network
from lenet_training.runs import Run
from lenet_training.tasks import Reading, Task

log = logging.getLogger(__name__)

_NUMBER = re.compile(r"[-.,/:0-9]*[0-9][-.,/:0-9]*")
_MOST_CHECKED = 2000  # images
_LEAST_SURE = 5  # answers, from which a disagreement is no accident
_NEARLY_ALL = 0.9
_CLEARLY_WORSE = 0.05, 3  # by so large a share of the held-out images, and by so many


def check_labels(start: Run, task: Reading, real: Examples, source: object) -> None:
    """Stop if the starting model is sure of most images, or of most with one label, and reads something else in them.

    Only numbers, and labels that the model has, can contradict it: a class called "seven" is the user's own name.
    """
    if not (task.recipe.synthetic.mix.drawn or task.recipe.synthetic.mix.printed):
        return  # the recipe says that the labels do not stand for their Latin shapes
    sample = real[:: len(real) // _MOST_CHECKED + 1]
    answers = task.answers(start.network, start.card.calibration, sample)
    rows = zip(task.truths(sample), answers.guesses, task.are_right(sample, answers), answers.accepted, strict=True)
    pairs = [row for row in rows if row[0] in start.card.labels or _NUMBER.fullmatch(row[0])]
    counts, sure = Counter(row[0] for row in pairs), Counter(row[0] for row in pairs if row[3])
    against = Counter((truth, guess) for truth, guess, right, accepted in pairs if accepted and not right)

    def is_plain(disagreeing: int, accepted: int, among: int, share: float) -> bool:
        return disagreeing >= _LEAST_SURE and 2 * accepted >= among and disagreeing > share * accepted

    named = [pair for pair, n in against.most_common() if is_plain(n, sure[pair[0]], counts[pair[0]], _NEARLY_ALL)]
    if named or is_plain(against.total(), sure.total(), counts.total(), 0.5):
        cases = ", ".join(f"{truth!r} as {guess!r}" for truth, guess in (named or list(against))[:4])
        raise DatasetError(
            f"the labels of {source} contradict the model that training starts from, which is sure that it reads "
            f"{cases}; look for labels that count from 1, or that belong to other rows. If they are right, as for "
            "another script, name the classes by their own characters"
        )


def keep_the_better(network: Network, start: Run, task: Task, held_out: Examples) -> bool:
    """Give the network its starting weights back if those read more of the held-out images. Returns whether it did."""
    calibration = start.card.calibration
    before, after = (int(task.judge(one, calibration, held_out).right.sum()) for one in (start.network, network))
    if after >= before:
        return False
    told = f"of the {len(held_out)} held-out images, the starting model reads {before} and the trained one {after}"
    if before - after >= max(_CLEARLY_WORSE[0] * len(held_out), _CLEARLY_WORSE[1]):
        raise TrainingError(f"training made the model worse: {told}; check the labels, or lower schedule.rate")
    if network.labels != start.network.labels:
        log.warning("training gained nothing but the new classes: %s", told)
        return False
    log.warning("training gained nothing, so the run keeps the starting weights: %s", told)
    network.take_over(start.network)
    return True


def keep_only_a_gain(network: Network, start: Run, task: Task, hard: Examples) -> tuple[bool, dict[str, float]]:
    """As `keep_the_better`, for a network that keeps the start's calibration. Also returns its figures as trained.

    Each right guess counts, and once more if it is accepted: among a few dozen, the guesses alone are much a matter of
    luck. And it must not be wrong, among what it accepts, clearly more often than an answer on the threshold may be.
    """
    calibration = start.card.calibration
    before, after = (task.judge(one, calibration, hard) for one in (start.network, network))
    had, has = (one.right.sum() + (one.right & one.accepted).sum() for one in (before, after))
    wrong = Estimate.of((~after.right[after.accepted]).tolist(), 0)
    if keeps_start := has <= had or wrong.least > 1 - calibration.min_confidence:
        network.take_over(start.network)
    return bool(keeps_start), after.figures()
