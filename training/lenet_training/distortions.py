"""Random changes of shape and ink that leave a character what it is, applied to a whole batch at once."""

import math
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from lenet.readers.batching import padded_width
from lenet_training.recipe import Distortion

# The elastic field is drawn on a grid this coarse and interpolated, which bends strokes without tearing them.
_ELASTIC_GRID = 6


def distort(pixels: Tensor, limits: Distortion, generator: torch.Generator, strength: float = 1.0) -> Tensor:
    """Pixels [N, 1, S, S] from 0 to 255, each image distorted in its own way, as floats in the same range.

    Random numbers are drawn on the CPU, so a seed means the same distortions on every device.
    """
    count, _, _, size = pixels.shape
    half = size / 2
    up_to = partial(_random, pixels, generator, strength)
    angle, shear = up_to(math.radians(limits.rotation)), up_to(limits.shear)
    zoom = up_to(limits.scale)
    across, down = (zoom + up_to(limits.stretch)).exp(), zoom.exp()
    cos, sin = angle.cos(), angle.sin()
    linear = torch.stack([across * cos, across * (shear - sin), down * sin, down * cos], dim=1).view(-1, 2, 2)
    affine = torch.cat([linear, up_to(limits.shift / half, 2, 1)], dim=2)

    # An affine map is linear, so its values at the coarse grid's knots interpolate to the whole of it.
    knots = torch.linspace(-1, 1, _ELASTIC_GRID, device=pixels.device)
    points = torch.stack([*torch.meshgrid(knots, knots, indexing="xy"), knots.new_ones(len(knots), len(knots))])
    coarse = (affine @ points.flatten(1)).view(count, 2, _ELASTIC_GRID, _ELASTIC_GRID)
    coarse = coarse + up_to(limits.elastic / half, 2, _ELASTIC_GRID, _ELASTIC_GRID)
    return _resampled(pixels, coarse, size, up_to(limits.boldness, 1, 1, 1))


def distort_lines(
    pixels: Tensor, limits: Distortion, generator: torch.Generator, strength: float = 1.0
) -> tuple[Tensor, float]:
    """The same for lines [N, 1, S, W]. A line is not turned as a whole: its slant, size and height drift along it.
    All are stretched alike, by the factor that is returned, and padded as a batch is.
    """
    _, _, height, width = pixels.shape
    up_to = partial(_random, pixels, generator, strength)
    columns = round((_ELASTIC_GRID - 1) * width / height) + 1

    def drifting(limit: float) -> Tensor:
        """[N, 1, columns]: half of it holds for the whole line, and half changes from character to character."""
        local = F.interpolate(up_to(limit / 2, 1, columns // 4 + 2), columns, mode="linear", align_corners=True)
        return up_to(limit / 2, 1, 1) + local

    down = torch.linspace(-1, 1, _ELASTIC_GRID, device=pixels.device)[:, None]
    across = torch.linspace(-1, 1, columns, device=pixels.device)
    x = across + drifting(limits.shear) * down * height / width + up_to(limits.shift * 2 / width, 1, 1)
    y = down * drifting(limits.scale).exp() + drifting(limits.shift * 2 / height)
    x, y = (axis + up_to(limits.elastic * 2 / side, _ELASTIC_GRID, columns) for axis, side in ((x, width), (y, height)))
    stretch = math.exp(limits.stretch * strength * (2 * torch.rand((), generator=generator).item() - 1))
    stretched = max(height, round(width * stretch))
    lines = _resampled(pixels, torch.stack([x, y], dim=1), stretched, up_to(limits.boldness, 1, 1, 1))
    return F.pad(lines, (0, padded_width(stretched) - stretched)), stretched / width


def _random(pixels: Tensor, generator: torch.Generator, strength: float, limit: float, *shape: int) -> Tensor:
    numbers = torch.empty(len(pixels), *shape).uniform_(-limit * strength, limit * strength, generator=generator)
    return numbers.to(pixels.device, non_blocking=True)


def _resampled(pixels: Tensor, coarse: Tensor, width: int, boldness: Tensor) -> Tensor:
    """`coarse` [N, 2, rows, columns] says where each knot of a grid over the result lies in its image."""
    down, across = (
        F.interpolate(torch.eye(knots, device=pixels.device)[None], side, mode="linear", align_corners=True)[0]
        for knots, side in zip(coarse.shape[2:], (pixels.shape[2], width), strict=True)
    )
    ink = F.grid_sample(pixels / 255, (down.T @ coarse @ across).permute(0, 2, 3, 1), align_corners=True)
    # Bending the grey scale moves the soft edge of every stroke: it thickens or thins them.
    bend = boldness.exp()
    return 255 * bend * ink / (1 + (bend - 1) * ink)
