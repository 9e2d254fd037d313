"""Putting the layouts for two vector widths under one `If`, as `lenet.model.vectors` describes."""

import copy
from collections.abc import Iterable
from itertools import starmap

import numpy as np
import onnx
from onnx import helper

from lenet.model.vectors import IS_WIDE, NARROW, WIDE

_BRANCHES = {NARROW: "else_branch", WIDE: "then_branch"}


def join(graph: onnx.GraphProto, value: str, twin: str) -> None:
    """The graph computes `value`, and in the wide layout its `twin`, which nothing reads. Let it compute either."""
    nodes = copy.deepcopy(list(graph.node))
    narrow, wide = _needed(nodes, [value]), _needed(nodes, [twin])
    after = _needed(nodes, (output.name for output in graph.output), given=value)
    before = narrow & wide | (narrow | wide) & after

    def taken(numbers: set[int]) -> list[onnx.NodeProto]:
        return [nodes[number] for number in sorted(numbers)]

    (last,) = taken({max(narrow)})
    last.output[0] = f"{value}.{NARROW}"
    branches = {
        _BRANCHES[bits]: helper.make_graph(
            taken(numbers - before),
            f"{bits} bits",
            [],
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)],
        )
        for bits, numbers, name in ((NARROW, narrow, last.output[0]), (WIDE, wide, twin))
    }
    either = helper.make_node("If", [IS_WIDE], [value], "by_vector_width")
    either.attribute.extend(starmap(helper.make_attribute, sorted(branches.items())))
    outer = [*taken(before), either, *taken(after - before)]
    names = {name for node in outer for name in node.output}
    described = [copy.deepcopy(info) for info in graph.value_info if info.name in names]
    del graph.node[:], graph.value_info[:]
    graph.node.extend(outer)
    graph.value_info.extend(described)
    graph.initializer.append(onnx.numpy_helper.from_array(np.array(False), IS_WIDE))


def _needed(nodes: list[onnx.NodeProto], values: Iterable[str], given: str = "") -> set[int]:
    """The numbers of the nodes that compute those values."""
    wanted, numbers = set(values), set()
    for number, node in reversed(list(enumerate(nodes))):
        if wanted.intersection(node.output) - {given}:
            numbers.add(number)
            wanted.update(node.input)
    return numbers


def variants(model: onnx.ModelProto) -> list[onnx.ModelProto]:
    """For each width, a copy with that branch in the place of the `If`; of any other graph, one copy."""
    places = [number for number, node in enumerate(model.graph.node) if IS_WIDE in node.input]
    if not places:
        return [copy.deepcopy(model)]
    nodes, (place,), copies = model.graph.node, places, []
    for name in _BRANCHES.values():
        branch = helper.get_node_attr_value(nodes[place], name)
        link = helper.make_node("Identity", [branch.output[0].name], nodes[place].output)
        copies.append(variant := copy.deepcopy(model))
        del variant.graph.node[place:]
        variant.graph.node.extend([*branch.node, link, *nodes[place + 1 :]])
    return copies
