"""What training minimises. Values are [N, classes] and `classes` [N], where rubbish is one past the last class."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from lenet.readers.alphabet import is_mark
from lenet_training.recipe import Loss

_NEVER = -1e4  # as a logit; minus infinity would make gradients NaN


def map_loss(distances: Tensor, classes: Tensor, rubbish_distance: float, temperature: float) -> Tensor:
    """The maximum a posteriori criterion, y_right + log(exp(-j) + sum_i exp(-y_i)), with y = distance / temperature.

    The constant j competes as one more class, the rubbish class.
    """
    with_rubbish = F.pad(distances, (0, 1), value=rubbish_distance)
    return F.cross_entropy(-with_rubbish / temperature, classes)


def distance_loss(distances: Tensor, classes: Tensor) -> Tensor:
    """The mean distance to the right prototype. Rubbish has none and counts as zero."""
    return torch.gather(F.pad(distances, (0, 1)), 1, classes[:, None]).mean()


def softmax_loss(scores: Tensor, classes: Tensor) -> Tensor:
    """Cross-entropy. For rubbish the target is all classes alike, which leaves it too unsure to be accepted."""
    targets = F.one_hot(classes, scores.shape[1] + 1).to(scores)
    return F.cross_entropy(scores, targets[:, :-1] + targets[:, -1:] / scores.shape[1])


def hinge_loss(scores: Tensor, classes: Tensor) -> Tensor:
    """The sum over the wrong classes of max(0, 1 + score - the right score). For rubbish, the best score's lead."""
    count = scores.shape[1]
    margins = count * F.multi_margin_loss(scores, classes.clamp(max=count - 1), reduction="none")
    return torch.where(classes < count, margins, scores.amax(dim=1) - scores.mean(dim=1)).mean()


def character_loss(values: Tensor, classes: Tensor, settings: Loss) -> Tensor:
    if settings.kind == "map":
        loss = map_loss(values, classes, settings.rubbish_distance, settings.temperature)
        return loss + settings.pull * distance_loss(values, classes) if settings.pull else loss
    return {"distance": distance_loss, "softmax": softmax_loss, "hinge": hinge_loss}[settings.kind](values, classes)


def ctc_loss(
    logits: Tensor, steps: Sequence[int], texts: Sequence[str], labels: Sequence[str], omit_marks: Sequence[bool]
) -> Tensor:
    """Minus the mean log probability of each text, over all ways of aligning it with its first `steps` of `logits`
    [N, T, classes]. The last class is the blank.

    Where a label omits marks, a mark counts as a blank: the network may see dots, and is not taught to lose them.
    """
    if any(omit_marks):
        marks = logits.new_tensor([is_mark(label) for label in labels[:-1]] + [True], dtype=torch.bool)
        optional = marks.new_tensor(omit_marks)[:, None, None] & marks
        as_blank = logits.masked_fill(~marks, _NEVER).logsumexp(dim=2, keepdim=True)
        merged = torch.cat([logits[:, :, :-1].masked_fill(marks[:-1], _NEVER), as_blank], dim=2)
        logits = torch.where(optional, merged, logits)
    numbers = {label: number for number, label in enumerate(labels)}
    targets = torch.tensor([numbers[character] for character in "".join(texts)], dtype=torch.int64)
    log_probabilities = logits.log_softmax(dim=2).transpose(0, 1)
    lengths = torch.tensor(steps), torch.tensor(list(map(len, texts)))
    total = F.ctc_loss(
        log_probabilities, targets.to(logits.device, non_blocking=True), *lengths, len(labels) - 1, "sum", True
    )
    return total / len(texts)
