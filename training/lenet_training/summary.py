"""The network's table of layers, counted from the network itself."""

from collections.abc import Sequence

from torch import nn

from lenet.card import Layer
from lenet_training.layers import RBF, Subsample
from lenet_training.network import LeNet5


def layers_of(network: LeNet5, input_shape: Sequence[int]) -> tuple[Layer, ...]:
    layers = []
    for name, output in network.stages(next(network.parameters()).new_zeros(1, *input_shape)):
        stage = network.get_submodule(name)
        layer = stage.get_submodule("sum") if isinstance(stage, nn.Sequential) else stage
        parameters = sum(parameter.numel() for parameter in layer.parameters())
        # As in the paper, a bias counts as a connection.
        if isinstance(layer, Subsample):
            connections = (4 + 1) * output.numel()
        elif isinstance(layer, RBF):
            connections = layer.prototypes.numel()
        else:
            connections = parameters * output[0, 0].numel()  # every weight is used once at every place
        layers.append(Layer(name, type(layer).__name__, tuple(output.shape[1:]), parameters, connections))
    return tuple(layers)
