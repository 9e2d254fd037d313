"""Floors on real writing, a little under what the shipped models reach. They run where ../shared/data is present."""

import numpy as np
import pytest

from lenet.datasets import open_dataset
from lenet.readers.alphabet import without_marks

MOST = 300  # images of each set, spread evenly over it


def answered(client, dataset):
    """Each row, with its label. No real image is an error."""
    chunks = list(dataset.chunks())
    pairs = [pair for chunk in chunks for pair in zip(chunk.images, chunk.truths or chunk.ids, strict=True)]
    images, truths = zip(*pairs[:: -(-len(pairs) // MOST)], strict=True)
    rows = list(client.answer_many(images))
    assert [row.error for row in rows if row.error] == []
    return list(zip(rows, truths, strict=True))


def assert_at_least(pairs, right, accepted, most_wrong):
    verdicts = np.array([(without_marks(row.guess) == without_marks(text), row.status == "ok") for row, text in pairs])
    assert verdicts[:, 0].mean() >= right
    assert verdicts[:, 1].mean() >= accepted
    assert (verdicts[:, 1] & ~verdicts[:, 0]).sum() <= most_wrong


@pytest.mark.parametrize(
    ("name", "right", "accepted", "most_wrong"),
    [
        ("photo_pen", 0.96, 0.88, 3),
        ("canvas", 0.97, 0.92, 2),
        ("form_scans", 0.97, 0.93, 1),
        ("hwd1000", 0.99, 0.98, 1),
        ("dida", 0.87, 0.62, 4),
        ("usps_test.npz", 0.97, 0.94, 1),
    ],
)
def test_digits(shared, client, name, right, accepted, most_wrong):
    dataset = open_dataset(shared / "digits" / name, classes=client.card.labels)
    assert_at_least(answered(client, dataset), right, accepted, most_wrong)


@pytest.mark.parametrize(("name", "most_accepted"), [("photo_letters", 0.035), ("canvas_symbols", 0.03)])
def test_what_is_no_digit(shared, client, name, most_accepted):
    pairs = answered(client, open_dataset(shared / "non_digits" / name))
    assert np.mean([row.status == "ok" for row, _ in pairs]) <= most_accepted


@pytest.mark.parametrize(
    ("name", "right", "accepted", "most_wrong"),
    [
        ("orand_car_a", 0.78, 0.42, 6),
        ("orand_car_b", 0.89, 0.45, 5),
        ("clinic_cells", 0.88, 0.62, 4),
        ("mark_cells", 0.97, 0.91, 2),
        ("register_numbers", 0.88, 0.74, 4),
    ],
)
def test_fields(shared, client, name, right, accepted, most_wrong):
    folder = shared / "fields" / name
    dataset = open_dataset(folder / "images", folder / "labels.csv", fields=True)
    assert_at_least(answered(client.for_fields(), dataset), right, accepted, most_wrong)
