"""A recipe's list of layers as a PyTorch module. LeNet-5's own list is in `recipes/digits.toml`."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from lenet.errors import TrainingError
from lenet.fields.batching import STRIDE, places_in
from lenet.model import card
from lenet.preprocessing import FIELD, INPUT_SHAPES, SIDE
from lenet_training import catalogue
from lenet_training.catalogue import MisfitError, Part, Shape
from lenet_training.layers import RBF, Centre, SparseConv2d, Subsample

MOST_PARAMETERS = 100_000_000  # an ONNX file holds 2 GB
_TAKEN = (card.INPUT, card.PROBABILITIES, card.DISTANCES)  # a layer's name is also that of its value in the graph


class Network(nn.Sequential):
    """Pixels [N, C, 32, 32] from 0 to 255, to one value for each class: a distance after an RBF, and else a score.

    For fields, [N, 1, 32, W] to [N, places, classes]. Each child is one layer of the recipe: a bare module, or with
    an activation the pair `sum` and `squash`.
    """

    def __init__(self, parts: Sequence[Part], labels: Sequence[str], preprocessing: str) -> None:
        super().__init__()
        self.labels, self.preprocessing = tuple(labels), preprocessing
        table: list[card.Layer] = []
        shape: Shape = (self.input_shape[0], SIDE, SIDE)
        for number, part in enumerate(parts, 1):
            name = part.name or f"{part.kind}_{number}"
            try:
                self._check_place(part, parts[: number - 1], parts[number:], name, shape)
                with torch.device("meta"):  # a slip of the pen must not reserve gigabytes
                    size = sum(p.numel() for p in part.build(shape, labels).parameters())
                if size + sum(layer.parameters for layer in table) > MOST_PARAMETERS:
                    raise MisfitError(f"it brings the network to over {MOST_PARAMETERS:,} parameters")
            except MisfitError as error:
                raise TrainingError(f"layer {number} ({name}) gets {_written(shape)}, but {error}") from None
            core = stage = part.build(shape, labels)
            with torch.no_grad():
                shape = tuple(core.eval()(torch.zeros(1, *shape)).shape[1:])
            if part.then:
                stage = nn.Sequential(OrderedDict(sum=core, squash=catalogue.activation(part.then, shape)))
            self.add_module(name, stage)
            parameters = sum(parameter.numel() for parameter in stage.parameters())
            table.append(card.Layer(name, type(core).__name__, shape, parameters, part.connections(core, shape)))
        self.table = tuple(table)  # for fields, on an input of one window
        if shape[-1] != len(labels) or len(shape) != 1 + (preprocessing == FIELD):
            cure = "`columns` before " * (preprocessing == FIELD) + '`rbf`, or `fully_connected` with units = "classes"'
            raise TrainingError(
                f"layer {len(parts)} ({name}) gives {_written(shape)}, but there are {len(labels)} classes; "
                f"end with {cure}"
            )
        if preprocessing == FIELD and not self._slides_like_lenet():
            raise TrainingError(
                f"layers: for fields, a place must see {SIDE} columns and lie {STRIDE} from the next, as in LeNet-5"
            )
        if not any(layer.parameters for layer in table):
            raise TrainingError("no layer has anything to learn; add a `convolution` or `fully_connected`")
        self.train()

    def _check_place(self, part: Part, before: Sequence[Part], after: Sequence[Part], name: str, shape: Shape) -> None:
        if hasattr(self, name) or name in (*_TAKEN, "table"):
            raise MisfitError("its name is taken")
        if part.takes_maps and len(shape) != 3:
            raise MisfitError("it needs maps")
        if part.takes_pixels and not all(one.takes_pixels and one.kind != "scaling" and not one.then for one in before):
            raise MisfitError("it needs pixels: crop, colour_jitter and then scaling come first")
        if part.kind == "columns" and self.preprocessing != FIELD:
            raise MisfitError("it is for fields")
        if part.kind == "rbf" and (after or part.then):
            raise MisfitError("nothing may follow it")
        if self.preprocessing == FIELD and len(shape) == 3 and (not part.slides or part.model_dump().get("padding")):
            raise MisfitError("before `columns`, a layer must take any width and add no padding")

    @torch.no_grad()
    def _slides_like_lenet(self) -> bool:
        widths = (SIDE, SIDE + STRIDE - 1, SIDE + STRIDE, 4 * SIDE)
        return all(self.eval()(torch.zeros(1, 1, SIDE, width)).shape[1] == places_in(width) for width in widths)

    @property
    def input_shape(self) -> tuple[int, ...]:
        return INPUT_SHAPES[self.preprocessing]

    @property
    def gives_distances(self) -> bool:
        return isinstance(self[-1], RBF)

    def stages(self, pixels: Tensor) -> Iterator[tuple[str, Tensor]]:
        """The name and the output of each layer in turn."""
        values = pixels
        for name, stage in self.named_children():
            values = stage(values)
            yield name, values

    @torch.no_grad()
    def initialise(self, mean_pixel: Tensor, *, as_in_paper: bool) -> None:
        """Weights of variance 1 / fan-in keep every sum in the range where f is neither linear nor flat. The paper's
        are uniform in +-2.4 / fan-in, which is far smaller.
        """
        for layer in self.modules():
            if isinstance(layer, Centre):
                layer.mean.copy_(mean_pixel)
            elif isinstance(layer, nn.Conv2d | nn.Linear | SparseConv2d | Subsample):
                inputs = _fan_in(layer)
                if as_in_paper:
                    layer.weight.uniform_(-2.4, 2.4).div_(inputs)
                    layer.get_parameter("bias").zero_()
                elif not isinstance(layer, Subsample):
                    layer.weight.uniform_(-1, 1).mul_((3 / inputs).sqrt())

    @torch.no_grad()
    def take_over(self, other: "Network") -> None:
        """Start from another network's weights. If the classes differ, those that both have keep their rows."""
        ours, theirs = self.state_dict(), other.state_dict()
        known = [label for label in self.labels if label in other.labels]
        rows, their_rows = ([network.labels.index(label) for label in known] for network in (self, other))
        # The layers at the end that have one map or unit for each class.
        by_class = set()
        for layer in reversed(self.table):
            if layer.shape[0 if len(layer.shape) == 3 else -1] != len(self.labels):
                break
            by_class.add(layer.name)
            if layer.kind in ("RBF", "Linear", "Conv2d"):
                break
        for name in sorted(ours.keys() | theirs.keys()):
            skip = int(name.partition(".")[0] in by_class and name in ours and ours[name].ndim > 0)
            if name not in ours or name not in theirs or ours[name].shape[skip:] != theirs[name].shape[skip:]:
                raise TrainingError(
                    f"the run to start from has another layer {name.partition('.')[0]} than the recipe; "
                    "the recipe fine-tune takes a run's own layers"
                )
            if skip:
                ours[name][rows] = theirs[name][their_rows]
            else:
                ours[name].copy_(theirs[name])


def parts_of(stage: nn.Module) -> tuple[nn.Module, nn.Module | None]:
    """A layer's own module, and its activation."""
    return (stage[0], stage[1]) if isinstance(stage, nn.Sequential) else (stage, None)


def _fan_in(layer: nn.Conv2d | nn.Linear | SparseConv2d | Subsample) -> Tensor:
    """How many inputs the unit reads that each weight belongs to. In C3 that differs from map to map."""
    if isinstance(layer, SparseConv2d):
        kernels = layer.table.sum(dim=1)
        return (kernels * layer.weight[0].numel()).repeat_interleave(kernels)[:, None, None]
    return torch.tensor(4 if isinstance(layer, Subsample) else layer.weight[0].numel())


def _written(shape: Shape) -> str:
    return "x".join(map(str, shape))
