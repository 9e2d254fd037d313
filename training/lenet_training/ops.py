"""The two operations of LeNet-5 that PyTorch lacks, as `torch.library` custom ops.

Each has a kernel, a shape rule for tracing and a gradient. The exporter sees them as single nodes, which
`lenet_export.lowering` turns into standard ONNX.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F


def dense_kernels(kernels: Tensor, table: Tensor) -> Tensor:
    """Spread kernels [K, h, w] over a full bank [out, in, h, w], with zeros where `table` [out, in] is false.

    Kernels are stored in the table's reading order: those of output map 0 first, by rising input map.
    """
    bank = kernels.new_zeros(*table.shape, *kernels.shape[1:])
    return bank.masked_scatter(table[:, :, None, None], kernels)


@torch.library.custom_op("lenet::sparse_conv2d", mutates_args=())
def sparse_conv2d(maps: Tensor, kernels: Tensor, bias: Tensor, table: Tensor) -> Tensor:
    """Convolve maps [N, in, H, W] with one kernel for each true entry of `table` [out, in]."""
    # One dense call with zeros is several times quicker than a call for each output map.
    return F.conv2d(maps, dense_kernels(kernels, table), bias)


@sparse_conv2d.register_fake
def _sparse_conv2d_shape(maps: Tensor, kernels: Tensor, bias: Tensor, table: Tensor) -> Tensor:
    return F.conv2d(maps, kernels.new_empty(*table.shape, *kernels.shape[1:]), bias)


def _keep_inputs(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


def _sparse_conv2d_gradient(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
    maps, kernels, bias, table = ctx.saved_tensors
    grad_maps, grad_bank, grad_bias = torch.ops.aten.convolution_backward(
        grad, maps, dense_kernels(kernels, table), bias.shape, [1, 1], [0, 0], [1, 1], False, [0, 0], 1, [True] * 3
    )
    # A stable sort finds the true entries without a result whose shape depends on data.
    connected = torch.argsort(~table.flatten(), stable=True)[: len(kernels)]
    return grad_maps, grad_bank.flatten(0, 1)[connected], grad_bias, None


sparse_conv2d.register_autograd(_sparse_conv2d_gradient, setup_context=_keep_inputs)


@torch.library.custom_op("lenet::rbf", mutates_args=())
def rbf(features: Tensor, prototypes: Tensor) -> Tensor:
    """Squared Euclidean distances [N, classes] from features [N, D] to prototypes [classes, D]."""
    # |x - w|^2 = |x|^2 - 2 x.w + |w|^2. The difference itself would be [N, classes, D].
    lengths = features.square().sum(dim=1, keepdim=True) + prototypes.square().sum(dim=1)
    return torch.addmm(lengths, features, prototypes.T, alpha=-2)


@rbf.register_fake
def _rbf_shape(features: Tensor, prototypes: Tensor) -> Tensor:
    return features.new_empty(features.shape[0], prototypes.shape[0])


def _rbf_gradient(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
    features, prototypes = ctx.saved_tensors
    return (
        2 * (grad.sum(dim=1)[:, None] * features - grad @ prototypes),
        2 * (grad.sum(dim=0)[:, None] * prototypes - grad.T @ features),
    )


rbf.register_autograd(_rbf_gradient, setup_context=_keep_inputs)
# Under autocast both stay in single precision. A distance is a small difference of large sums.
torch.library.register_autocast("lenet::rbf", "cuda", torch.float32)
torch.library.register_autocast("lenet::sparse_conv2d", "cuda", torch.float32)
