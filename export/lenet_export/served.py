"""What a graph needs before strangers call it, and a Triton config cannot give it. Both work in any backend."""

from collections.abc import Iterator

import onnx
from onnx import TensorProto, helper

from lenet.model import card, seal
from lenet.model.preprocessing import ANY
from lenet.model.repository import FINGERPRINT, MOST_PIXELS, as_number

_BOUNDED = "lenet.bounded"


def for_serving(graph: bytes) -> bytes:
    """The graph with the output `fingerprint`, and with a limit on the size of an image if that is free."""
    model = onnx.load_from_string(graph)
    if any(output.name == FINGERPRINT for output in model.graph.output):
        return graph
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    its_card = card.ModelCard.from_json(metadata[card.KEY], "the exported graph")
    if ANY in its_card.input_shape:
        _bound_input(model.graph)
    _add_fingerprint(model.graph, its_card.fingerprint)
    helper.set_model_props(model, metadata | {seal.KEY: seal.UNSEALED})
    return seal.sealed(model.SerializeToString())


def _add_fingerprint(graph: onnx.GraphProto, fingerprint: str) -> None:
    """A reply names only its version, whose number another repository uses too. With this it names its card."""
    value = helper.make_tensor("value", TensorProto.INT64, [1], [as_number(fingerprint)])
    graph.node.extend(
        [
            helper.make_node("Shape", [card.INPUT], ["lenet.count"], end=1),
            helper.make_node("Concat", ["lenet.count", _constant(graph, "one", 1)], ["lenet.column"], axis=0),
            helper.make_node("ConstantOfShape", ["lenet.column"], [FINGERPRINT], value=value),
        ]
    )
    graph.output.append(helper.make_tensor_value_info(FINGERPRINT, TensorProto.INT64, ["N", 1]))


def _bound_input(graph: onnx.GraphProto) -> None:
    """ONNX has no assertion, but a `Reshape` to fewer columns fails, before any layer has taken memory. The runtime's
    error quotes the node's name.
    """
    for node in _nodes(graph):
        node.input[:] = [_BOUNDED if name == card.INPUT else name for name in node.input]
    most, message = _constant(graph, "most_pixels", MOST_PIXELS), f"an image has at most {MOST_PIXELS:,} pixels"
    guard = [
        helper.make_node("Shape", [card.INPUT], ["lenet.kept"], end=3),
        helper.make_node("Shape", [card.INPUT], ["lenet.height"], start=2, end=3),
        helper.make_node("Shape", [card.INPUT], ["lenet.width"], start=3),
        helper.make_node("Div", [most, "lenet.height"], ["lenet.widest"]),
        helper.make_node("Min", ["lenet.width", "lenet.widest"], ["lenet.allowed"]),
        helper.make_node("Concat", ["lenet.kept", "lenet.allowed"], ["lenet.shape"], axis=0),
        helper.make_node("Reshape", [card.INPUT, "lenet.shape"], [_BOUNDED], message, allowzero=1),
    ]
    for place, node in enumerate(guard):
        graph.node.insert(place, node)
    graph.value_info.append(helper.make_value_info(_BOUNDED, graph.input[0].type))


def _constant(graph: onnx.GraphProto, name: str, *values: int) -> str:
    graph.initializer.append(helper.make_tensor(f"lenet.{name}", TensorProto.INT64, [len(values)], values))
    return f"lenet.{name}"


def _nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from _nodes(attribute.g)
