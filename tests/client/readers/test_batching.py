from dataclasses import replace

import numpy as np
import pytest
import torch

from lenet.model.card import Geometry
from lenet.readers import READERS, Prepared
from lenet.readers.batching import batched, unbatched

WIDTHS = (32, 33, 47, 48, 49, 64, 130, 40)


@pytest.fixture
def lines():
    return [np.random.default_rng(width).integers(0, 256, (32, width), np.uint8) for width in WIDTHS]


def padding_network(batch):
    """One time step for four columns, each of which depends on the whole width."""
    steps = torch.nn.functional.avg_pool2d(torch.tensor(batch).float(), (32, 4))[:, 0, 0]
    return torch.softmax(torch.stack([steps, steps.mean(1, keepdim=True).expand_as(steps)], -1) / 4, -1).numpy()


def test_only_lines_of_one_padded_width_share_a_batch(lines):
    assert [batch.shape for batch in batched(lines)] == [
        (1, 1, 32, 32),
        (4, 1, 32, 48),
        (2, 1, 32, 64),
        (1, 1, 32, 144),
    ]


def test_a_network_that_pads_gives_a_line_the_same_outputs_in_any_company(lines):
    together = unbatched(map(padding_network, batched(lines)), WIDTHS, Geometry(4, 4))
    for line, width, values in zip(lines, WIDTHS, together, strict=True):
        (alone,) = unbatched(map(padding_network, batched([line])), [width], Geometry(4, 4))
        assert len(values) == width // 4
        np.testing.assert_allclose(values, alone, atol=1e-6)


def test_the_line_reader_takes_its_geometry_from_the_card(client):
    def inked_steps(batch):
        ink = (torch.nn.functional.max_pool2d(torch.tensor(batch).float(), (32, 4))[:, 0, 0] > 128).float()
        return {"probabilities": torch.stack([ink, 1 - ink], -1).numpy()}

    line = np.zeros((32, 80), np.uint8)
    line[:, [5, 6, 37, 38, 73, 74]] = 255
    card = replace(client.for_fields().card, labels=("1", "blank"), geometry=Geometry(4, 4))
    answers = READERS["field"].answer(Prepared.of("field", [line]), inked_steps, card)
    assert (answers.guesses.tolist(), answers.accepted.tolist()) == (["111"], [True])
