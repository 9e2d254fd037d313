"""Orthogonalised momentum for weight matrices, Adam for the rest, on one schedule."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

_MOMENTUM, _VARIANCE_MEMORY = 0.95, 0.99
_WARM_UP = 0.02  # share of the run over which the rate rises; it then falls in a straight line to zero


def orthogonalise(matrix: Tensor) -> Tensor:
    """Bring all singular values of a matrix near 1, by five steps of a quintic Newton-Schulz iteration.

    The iteration and its coefficients are those of Muon (Jordan et al., 2024). `torch.optim.Muon` takes no
    convolution kernels.
    """
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix


class Muon:
    """Its whole memory is `state`, a flat dict of tensors, so that a checkpoint needs no pickle."""

    def __init__(self, network: nn.Module, rate: float, weight_decay: float) -> None:
        self._parameters = {name: p for name, p in network.named_parameters() if p.requires_grad}
        self._peak, self._weight_decay = rate, weight_decay
        self.state = {f"{name}.mean": torch.zeros_like(p) for name, p in self._parameters.items()}
        self.state |= {f"{name}.square": torch.zeros_like(p) for name, p in self._parameters.items() if p.ndim == 1}
        self._rate = next(network.parameters()).new_zeros(())  # a tensor, so that a replayed update sees it change

    def start_epoch(self, number: int, sample: Iterable[Tensor]) -> None:
        """It needs no look ahead at the data."""

    def start_step(self, progress: float, examples: int) -> None:
        """`progress` runs from 0 to 1 over the whole of training."""
        self._rate.fill_(self._peak * min(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP)))

    @torch.no_grad()
    def update(self) -> None:
        """Use up the gradients."""
        for name, parameter in self._parameters.items():
            grad, parameter.grad = parameter.grad, None
            assert grad is not None
            mean = self.state[f"{name}.mean"].lerp_(grad, 1 - _MOMENTUM)
            if parameter.ndim == 1:
                square = self.state[f"{name}.square"].lerp_(grad.square(), 1 - _VARIANCE_MEMORY)
                parameter.addcdiv_(mean * self._rate, square.sqrt() + 1e-8, value=-1)
            else:
                direction = orthogonalise(grad.lerp(mean, _MOMENTUM).flatten(1)).to(grad)
                # This length gives each weight about the step that Adam would, so one rate serves both.
                step = 0.2 * max(direction.shape) ** 0.5 * direction.view(parameter.shape)
                parameter.addcmul_(step.add_(parameter, alpha=self._weight_decay), self._rate, value=-1)
