import numpy as np
import pytest

from benchmarks.fields import in_a_row


@pytest.fixture(scope="session")
def numbers(sample):
    """100 rows of five MNIST test digits, bright on black and 28 high, and their texts."""
    rng, (images, labels) = np.random.default_rng(0), sample
    fives = rng.permutation(500).reshape(-1, 5)
    return [in_a_row(images[five], (2, 8), rng) for five in fives], ["".join(map(str, labels[five])) for five in fives]
