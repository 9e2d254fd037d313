"""Lowering a run, and refusing the result unless it is portable and agrees with PyTorch."""

from functools import partial

import onnx

from lenet.errors import ModelError
from lenet_export import runners
from lenet_export.branches import variants
from lenet_export.graphs import tuned_graph
from lenet_export.inputs import batches_from
from lenet_export.lowering import IR_VERSION, OPSET
from lenet_export.parity import compare
from lenet_training.runs import Run


def check(graph: onnx.ModelProto, run: Run) -> None:
    onnx.checker.check_model(graph, full_check=True)
    opsets = {entry.domain: entry.version for entry in graph.opset_import}
    if opsets != {"": OPSET} or graph.ir_version > IR_VERSION or graph.functions:
        raise ModelError(f"the exporter gave opsets {opsets} and IR {graph.ir_version}, not plain opset {OPSET}")
    backends = {str(number): partial(runners.onnx_runtime, one, "cpu") for number, one in enumerate(variants(graph))}
    for result in compare(run, backends, batches_from(None, run.card)):
        if result.fault:
            raise ModelError(f"nothing was written, since the graph disagrees with PyTorch: {result.fault}")


def checked_graph(run: Run) -> bytes:
    graph = tuned_graph(run)
    check(graph, run)
    return bytes(graph.SerializeToString())
