"""Random changes of shape and ink that leave a character what it is, applied to a whole batch at once."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from lenet_training.recipe import Distortion

# The elastic field is drawn on a grid this coarse and interpolated, which bends strokes without tearing them.
_ELASTIC_GRID = 6


def distort(pixels: Tensor, limits: Distortion, generator: torch.Generator, strength: float = 1.0) -> Tensor:
    """Pixels [N, 1, S, S] from 0 to 255, each image distorted in its own way, as floats in the same range.

    Random numbers are drawn on the CPU, so a seed means the same distortions on every device.
    """
    count, _, _, size = pixels.shape
    half = size / 2

    def up_to(limit: float, *shape: int) -> Tensor:
        return ((torch.rand(count, *shape, generator=generator) * 2 - 1) * limit * strength).to(pixels.device)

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
    spread = F.interpolate(
        torch.eye(_ELASTIC_GRID, device=pixels.device)[None], size, mode="linear", align_corners=True
    )
    grid = (spread[0].T @ coarse @ spread[0]).permute(0, 2, 3, 1)
    ink = F.grid_sample(pixels / 255, grid, align_corners=True)

    # Bending the grey scale moves the soft edge of every stroke: it thickens or thins them.
    bend = up_to(limits.boldness, 1, 1, 1).exp()
    return 255 * bend * ink / (1 + (bend - 1) * ink)
