import numpy as np
import pytest

from tests.support import contents, framed


@pytest.fixture(scope="session")
def digits(sample):
    return sample[0][:40]


@pytest.fixture(scope="session")
def labels(sample):
    return sample[1][:40]


@pytest.fixture(scope="session")
def assert_clean(digits, labels):
    """Whatever the form, the network must get the very pixels of the clean one, with the same labels."""

    def check(source, *arguments, labelled=True, **options):
        ids, pixels, truths = contents(source, *arguments, **options)
        assert np.array_equal(pixels, framed(digits))
        assert truths == (list(map(str, labels)) if labelled else None)
        return ids

    return check
