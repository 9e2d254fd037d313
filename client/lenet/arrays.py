"""Names for the arrays that pass between modules."""

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Floats = NDArray[np.float32]
Outputs = dict[str, Floats]


def as_shares(pixels: Pixels, full: float = 255) -> Floats:
    shares: Floats = np.divide(pixels, full, dtype=np.float32)
    return shares
