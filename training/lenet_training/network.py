"""A recipe's list of layers as a PyTorch module. LeNet-5's own list is in `recipes/digits.toml`."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from lenet.errors import TrainingError
from lenet.model import card
from lenet.model.preprocessing import ANY, PREPROCESSINGS, SIDE
from lenet_training.catalogue import MisfitError, Part, Shape, written
from lenet_training.layers import RBF, Centre, SparseConv2d, Subsample

MOST_PARAMETERS = 100_000_000  # an ONNX file holds 2 GB
_TAKEN = (card.INPUT, card.PROBABILITIES, card.DISTANCES)  # a layer's name is also that of its value in the graph
# By the number of the input's sides that may have any length: the axis of the classes, and how to get them.
_ENDINGS = (
    (0, '`rbf`, or `fully_connected` with units = "classes"'),
    (1, '`columns` before `rbf`, or `fully_connected` with units = "classes"'),
    (0, '`cccp` with maps = "classes"'),
)


class Network(nn.Sequential):
    """Pixels [N, C, 32, 32] from 0 to 255, to one value for each class: a distance after an RBF, and else a score.

    For lines, [N, 1, 32, W] to [N, time steps, classes]; for a finder, [N, 1, H, W] to [N, maps, H / 2, W / 2]. Each
    child is one layer of the recipe: a bare module, or with an activation the pair `sum` and `squash`.
    """

    def __init__(self, parts: Sequence[Part], labels: Sequence[str], preprocessing: str) -> None:
        super().__init__()
        self.labels, self.preprocessing = tuple(labels), preprocessing
        table: list[card.Layer] = []
        shape: Shape = (self.input_shape[0], SIDE, SIDE)
        for number, part in enumerate(parts, 1):
            name = part.name or f"{part.kind}_{number}"
            try:
                self._check_order(part, parts[: number - 1], parts[number:], name, shape)
                with torch.device("meta"):  # a slip of the pen must not reserve gigabytes
                    size = sum(p.numel() for p in part.build(shape, labels).parameters())
                if size + sum(layer.parameters for layer in table) > MOST_PARAMETERS:
                    raise MisfitError(f"it brings the network to over {MOST_PARAMETERS:,} parameters")
            except MisfitError as error:
                raise TrainingError(f"layer {number} ({name}) gets {written(shape)}, but {error}") from None
            stage, row = part.stage(name, shape, labels)
            self.add_module(name, stage)
            table.append(row)
            shape = row.shape
        self.table = tuple(table)  # on an input of 32x32
        axis, cure = _ENDINGS[self._free_sides]
        if len(shape) != 1 + self._free_sides or shape[axis] != len(labels):
            raise TrainingError(
                f"layer {len(parts)} ({name}) gives {written(shape)}, but there are {len(labels)} classes; "
                f"end with {cure}"
            )
        if shape[1:] not in ((), (len(labels),), (SIDE // 2,) * 2):
            raise TrainingError(f"layers: a finder's maps must be half the size of its input, not {written(shape[1:])}")
        if not any(layer.parameters for layer in table):
            raise TrainingError("no layer has anything to learn; add a `convolution` or `fully_connected`")
        self.geometry = self._measured_geometry() if self._free_sides == 1 else None
        self.train()

    def _check_order(self, part: Part, before: Sequence[Part], after: Sequence[Part], name: str, shape: Shape) -> None:
        if hasattr(self, name) or name in (*_TAKEN, "table", "geometry"):
            raise MisfitError("its name is taken")
        if part.takes_maps and len(shape) != 3:
            raise MisfitError("it needs maps")
        if part.takes_pixels and not all(one.takes_pixels and one.kind != "scaling" and not one.then for one in before):
            raise MisfitError("it needs pixels: crop, colour_jitter and then scaling come first")
        if part.kind == "columns" and self._free_sides != 1:
            raise MisfitError("it is for fields")
        if part.kind == "rbf" and (after or part.then):
            raise MisfitError("nothing may follow it")
        if self._free_sides and len(shape) == 3 and not part.takes_any_width:
            raise MisfitError("before `columns`, a layer must take any width")

    @torch.no_grad()
    def _measured_geometry(self) -> card.Geometry:
        widths = (SIDE, 5 * SIDE, *range(SIDE + 1, SIDE + 9), 2 * SIDE + 7)
        steps = [self.eval()(torch.zeros(1, 1, SIDE, width)).shape[1] for width in widths]
        stride = 4 * SIDE // max(steps[1] - steps[0], 1)
        # The widest window that gives those steps.
        for window in range(SIDE, 0, -1):
            if list(map((geometry := card.Geometry(window, stride)).steps_in, widths)) == steps and steps[1] > 1:
                return geometry
        raise TrainingError("layers: for fields, the time steps must lie evenly along the line, and within it")

    @property
    def input_shape(self) -> tuple[int, ...]:
        return PREPROCESSINGS[self.preprocessing].input_shape

    @property
    def _free_sides(self) -> int:
        return self.input_shape.count(ANY)

    @property
    def gives_distances(self) -> bool:
        return isinstance(self[-1], RBF)

    def card(self, calibration: card.Calibration) -> card.ModelCard:
        """Without a fingerprint."""
        return card.ModelCard(
            fingerprint="",
            labels=self.labels,
            input_shape=self.input_shape,
            geometry=self.geometry,
            outputs=(card.PROBABILITIES, card.DISTANCES)[: 1 + self.gives_distances],
            preprocessing=self.preprocessing,
            preprocessing_version=PREPROCESSINGS[self.preprocessing].version,
            calibration=calibration,
            layers=self.table,
        )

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
    def take_over(self, other: "Network", share: float = 1.0) -> None:
        """Take another network's weights, or go a `share` of the way to them. If the classes differ, those that both
        have keep their rows.
        """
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
            own, its = (rows, their_rows) if skip else (..., ...)
            taken = theirs[name][its].to(ours[name].device)
            ours[name][own] = ours[name][own].lerp(taken, share) if share < 1 and taken.is_floating_point() else taken


def parts_of(stage: nn.Module) -> tuple[nn.Module, nn.Module | None]:
    """A layer's own module, and its activation."""
    return (stage[0], stage[1]) if isinstance(stage, nn.Sequential) else (stage, None)


def _fan_in(layer: nn.Conv2d | nn.Linear | SparseConv2d | Subsample) -> Tensor:
    """How many inputs the unit reads that each weight belongs to. In C3 that differs from map to map."""
    if isinstance(layer, SparseConv2d):
        kernels = layer.table.sum(dim=1)
        return (kernels * layer.weight[0].numel()).repeat_interleave(kernels)[:, None, None]
    return torch.tensor(4 if isinstance(layer, Subsample) else layer.weight[0].numel())
