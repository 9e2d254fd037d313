"""PyTorch to standard ONNX: the two custom ops, written in operators of the default domain."""

import logging
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import onnx
import torch
from onnxscript import opset18
from torch import nn
from torch.export import Dim

import lenet_training.ops  # noqa: F401 - registers the ops
from lenet.model.card import INPUT
from lenet.model.preprocessing import ANY, SIDE
from lenet.vision.thumbnails import GRID

OPSET = 18  # the oldest that the exporter writes
# A runtime refuses an IR version that is newer than itself, whatever the graph holds.
IR_VERSION = onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", OPSET)])
op: Any = opset18  # its annotations do not allow for the Python constants that it accepts


def _sparse_conv2d(maps: Any, kernels: Any, bias: Any, table: Any) -> Any:
    """A dense convolution, whose bank is gathered from the kernels and one kernel of zeros.

    All but `maps` are constants, so the exporter folds this to a single Conv.
    """
    connected = op.Cast(op.Reshape(table, [-1]), to=onnx.TensorProto.INT64)
    indices = op.Mul(op.CumSum(connected, op.Constant(value_int=0)), connected)  # 1, 2, 3... and 0 where absent
    with_zeros = op.Pad(kernels, [1, 0, 0, 0, 0, 0])
    return op.Conv(maps, op.Gather(with_zeros, op.Reshape(indices, list(table.shape)), axis=0), bias)


def _rbf(features: Any, prototypes: Any) -> Any:
    """|x - w|^2 = |x|^2 - 2 x.w + |w|^2: one matrix product, in place of a difference of size [N, classes, 84]."""
    lengths = op.ReduceSumSquare(prototypes, [1], keepdims=0)
    crossed = op.Gemm(features, prototypes, lengths, alpha=-2.0, transB=1)
    return op.Add(crossed, op.ReduceSumSquare(features, [1], keepdims=1))


# The `custom_translation_table` for `torch.onnx.export`, of any model that uses the ops.
TRANSLATIONS: dict[Callable[..., Any], Callable[..., Any]] = {
    torch.ops.lenet.sparse_conv2d.default: _sparse_conv2d,
    torch.ops.lenet.rbf.default: _rbf,
}


def lower(module: nn.Module, input_shape: Sequence[int], outputs: Sequence[str]) -> onnx.ModelProto:
    """Export a module that takes uint8 [N, *input_shape] and returns one tensor for each name in `outputs`.

    A width of -1 is any. If the height is -1 too, both are any multiples of 16, as a finder's thumbnails are.
    """
    channels, height, width = input_shape
    axes: dict[int, Any] = {0: "N"} | ({3: "W"} if width == ANY else {})
    if height == ANY:
        axes = {0: Dim("N"), 2: GRID * Dim("rows", min=2), 3: GRID * Dim("columns", min=2)}
    sides = (2 * SIDE if height == ANY else height, 3 * SIDE if width == ANY else width)
    example = torch.zeros(2, channels, *sides, dtype=torch.uint8)  # a batch of 1 would freeze that axis
    # The exporter lists optional packages that it misses, and passes on notices meant for PyTorch's own developers.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        warnings.simplefilter("ignore", DeprecationWarning)
        program = torch.onnx.export(
            module.eval(),
            (example,),
            input_names=[INPUT],
            output_names=list(outputs),
            dynamic_shapes=(axes,),
            opset_version=OPSET,
            custom_translation_table=TRANSLATIONS,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    model.ir_version = IR_VERSION
    graph = model.graph
    # The exporter's notes hold stack traces, and with them the paths of the machine that ran it.
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer]
    for item in parts:
        item.ClearField("metadata_props")
        item.ClearField("doc_string")
    used = {node.domain for node in graph.node}
    imports = [entry for entry in model.opset_import if entry.domain in used]
    del model.opset_import[:]
    model.opset_import.extend(imports)
    return model
