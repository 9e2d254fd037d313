import numpy as np
import pytest

from lenet.readers import READERS
from tests.support import framed, png

READER = READERS["handwriting"]


@pytest.mark.parametrize("given_as", [np.asarray, list, lambda images: map(png, images)])
def test_mnists_form_passes_untouched_in_either_polarity_and_at_either_size(sample, given_as):
    wanted = framed(sample[0])
    for images in (sample[0], ~sample[0], wanted[:, 0]):
        prepared = READER.prepare(given_as(images))
        assert np.array_equal(prepared.inputs, wanted)
        assert not prepared.reasons.any()


def test_an_array_taken_at_once_gives_what_its_images_give_one_by_one(sample):
    images = sample[0] / 255
    images[3], images[9, 0, 0], images[20] = 0, np.nan, np.roll(images[20], 4, axis=1)
    assert READER.prepare_at_once(images).rows.tolist() == [row for row in range(500) if row not in (3, 9)]
    assert np.array_equal(READER.prepare_at_once(images).inputs, READER.prepare(list(images)).inputs)
