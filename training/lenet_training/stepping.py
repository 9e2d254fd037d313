"""One step of training: forward, loss, backward, update."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from lenet_training.network import Network

Criterion = Callable[[Tensor], Tensor]  # from the network's values to the loss


@dataclass
class Step:
    network: Network
    update: Callable[[], None]  # of the weights, from their gradients

    def __call__(self, pixels: Tensor, criterion: Criterion) -> Tensor:
        """Returns the loss."""
        loss = criterion(self._forward(pixels))
        loss.backward()  # type: ignore[no-untyped-call]
        self._update()
        return loss.detach()

    def _forward(self, pixels: Tensor) -> Tensor:
        values: Tensor = self.network(pixels)
        return values

    def _update(self) -> None:
        self.update()


class _Recording(NamedTuple):
    pixels: Tensor
    forward: torch.cuda.CUDAGraph
    values: Tensor
    gradient: Tensor  # of the loss, by those values
    backward: torch.cuda.CUDAGraph  # and the update


@dataclass
class ReplayedStep(Step):
    """On a GPU, launching a small network's kernels takes longer than running them. So they are recorded as CUDA
    graphs, once for each shape of batch. The loss is left out, since CTC's lengths come from the host.

    All calls must be on one stream, which is not the default one.
    """

    half_precision: bool = False
    _recordings: dict[torch.Size, _Recording] = field(default_factory=dict)

    def __call__(self, pixels: Tensor, criterion: Criterion) -> Tensor:
        if (recording := self._recordings.get(pixels.shape)) is None:
            loss = super().__call__(pixels, criterion)  # which lets cuDNN make its plans
            self._recordings[pixels.shape] = self._recorded(pixels.clone())
            return loss
        recording.pixels.copy_(pixels)
        recording.forward.replay()
        loss = criterion(values := recording.values.detach().requires_grad_())
        recording.gradient.copy_(torch.autograd.grad(loss, values)[0])
        recording.backward.replay()
        return loss.detach()

    def _recorded(self, pixels: Tensor) -> _Recording:
        forward, backward = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        forward.capture_begin()
        values = self._forward(pixels)
        forward.capture_end()
        gradient = torch.empty_like(values)
        backward.capture_begin(forward.pool())
        values.backward(gradient)  # type: ignore[no-untyped-call]
        self._update()
        backward.capture_end()
        return _Recording(pixels, forward, values.detach(), gradient, backward)

    def _precision(self) -> torch.autocast:
        return torch.autocast("cuda", torch.bfloat16, self.half_precision, cache_enabled=False)

    def _forward(self, pixels: Tensor) -> Tensor:
        with self._precision():
            return super()._forward(pixels).float()

    def _update(self) -> None:
        with self._precision():
            super()._update()
