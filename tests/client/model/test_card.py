import json

import pytest
import torch

from lenet import ModelCard, ModelError
from lenet.model.card import Geometry


@pytest.mark.parametrize("width", [32, 35, 36, 48, 131])
def test_geometry_holds_a_network_that_pads_and_one_that_does_not(width):
    columns = torch.arange(width, dtype=torch.float32)[None] + 0.5
    for geometry in (Geometry(window=32, stride=4), Geometry(window=4, stride=4)):
        middles = torch.nn.functional.avg_pool1d(columns, geometry.window, geometry.stride)[0].tolist()
        assert [geometry.column_of(step) for step in range(geometry.steps_in(width))] == middles
    assert (Geometry(4, 4).steps_in(width), Geometry(4, 4).column_of(3)) == (width // 4, 14)


def test_a_card_is_written_in_the_present_format_and_read_back(client):
    for card in (client.card, client.for_fields().card):
        assert json.loads(card.to_json())["format"] == 3
        assert ModelCard.from_json(card.to_json(), "here") == card


@pytest.mark.parametrize("change", [{"format": 4}, {"preprocessing": "new"}, {"preprocessing_version": 99}])
def test_a_card_from_a_later_release_asks_for_an_upgrade(client, change):
    with pytest.raises(ModelError, match="upgrade"):
        ModelCard.from_json(json.dumps(json.loads(client.card.to_json()) | change), "here")
