"""The paper's optimiser, stochastic diagonal Levenberg-Marquardt: each weight k has the step eta / (mu + h_kk)."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.func import functional_call

from lenet.errors import TrainingError
from lenet_training.layers import RBF, Linear, Scale, SparseConv2d, Squash, Subsample
from lenet_training.network import Network

_MU = 0.02  # keeps the step bounded where the curvature is small
_SAMPLES = 500
# Eta in each epoch as a share of the first, which is 5e-4 in the paper. The last holds for all further epochs.
_SCHEDULE = 2 * [1.0] + 3 * [0.4] + 3 * [0.2] + 4 * [0.1] + [0.02]
# The paper does not say whether its loss is the sum or the mean over F6's units. With the sum, and its rates and
# first weights, every unit saturates in the first epoch.
_PER_UNIT = 1 / 84
_WEIGHTED = (nn.Conv2d, Linear, SparseConv2d, Subsample)


def _modules(network: Network) -> list[tuple[str, nn.Module]]:
    return [(name, module) for name, module in network.named_modules() if not isinstance(module, nn.Sequential)]


def curvatures(network: Network, pixels: Tensor) -> dict[str, Tensor]:
    """h_kk of every parameter, for the squared distance to a prototype, as the mean over the images.

    Second derivatives are propagated back like first ones, with all cross terms and f'' dropped. Through f they are
    multiplied by f'^2, and through a weighted sum by the squared weights; a weight's is the sum over its connections
    of the squared input times its unit's. So a layer's own backward pass gives them, if it is run on squares.
    """
    *layers, _ = _modules(network)
    inputs = [pixels]
    with torch.no_grad():
        for _, layer in layers:
            inputs.append(layer(inputs[-1]))
    second, found = torch.full_like(inputs.pop(), 2 / len(pixels)), dict[str, Tensor]()
    for (name, layer), values in zip(reversed(layers), reversed(inputs), strict=True):
        if isinstance(layer, _WEIGHTED):
            squares = {key: p.detach().square().requires_grad_() for key, p in layer.named_parameters()}
            values = values.square().requires_grad_()
            second, *own = torch.autograd.grad(
                functional_call(layer, squares, (values,)), [values, *squares.values()], second
            )
            found |= {f"{name}.{key}": curvature for key, curvature in zip(squares, own, strict=True)}
        else:
            (slopes,) = torch.autograd.grad(layer(values.requires_grad_()).sum(), values)
            second = second * slopes.square()
    return found


class LevenbergMarquardt:
    """The steps are worked out anew before each epoch, so a checkpoint has nothing of them to keep."""

    def __init__(self, network: Network, rate: float, weight_decay: float) -> None:
        for name, module in _modules(network):
            if not isinstance(module, (*_WEIGHTED, Scale, Squash, RBF)) or not network.gives_distances:
                raise TrainingError(
                    f"schedule.optimiser: levenberg_marquardt is for the paper's kinds of layer, ending in an rbf; "
                    f"see the layer {name.partition('.')[0]}"
                )
        self._network, self._rate, self._weight_decay = network, rate, weight_decay
        self._parameters = dict(network.named_parameters())
        self._steps = [torch.zeros_like(parameter) for parameter in self._parameters.values()]
        self._examples = 1
        self.state: dict[str, Tensor] = {}

    def start_epoch(self, number: int, sample: Iterable[Tensor]) -> None:
        """`sample` is batches of the epoch's images."""
        images: list[Tensor] = []
        for batch in sample:
            images.extend(batch)
            if len(images) >= _SAMPLES:
                break
        found = curvatures(self._network, torch.stack(images[:_SAMPLES]))
        eta = self._rate * _SCHEDULE[min(number, len(_SCHEDULE) - 1)]
        for step, name in zip(self._steps, self._parameters, strict=True):
            step.copy_(eta * _PER_UNIT / (_MU + _PER_UNIT * found[name]))

    def start_step(self, progress: float, examples: int) -> None:
        self._examples = examples

    @torch.no_grad()
    def update(self) -> None:
        """Use up the gradients, which are the mean over the step's examples: each of those counts as one step."""
        for parameter, step in zip(self._parameters.values(), self._steps, strict=True):
            grad, parameter.grad = parameter.grad, None
            assert grad is not None
            if self._weight_decay:
                grad.add_(parameter, alpha=self._weight_decay)
            parameter.addcmul_(grad, step, value=-self._examples)
