import numpy as np
import pytest

from lenet.model import card, shipped
from lenet.runtime.embedded import open_session
from lenet_export import verify
from lenet_training import load_run
from lenet_training.inference import outputs_of
from tests.support import write_idx


@pytest.mark.parametrize("path", shipped.FINDERS, ids=lambda path: path.stem)
def test_a_shipped_finder_is_the_export_of_its_shipped_run(path, batch):
    run, session = load_run(path.stem), open_session(path.read_bytes(), "cpu", path)
    assert session.get_modelmeta().custom_metadata_map[card.KEY] == run.card.to_json()
    for thumbnails in (~batch[:3], np.tile(~batch[:2], (2, 3))[:, :, :48]):
        wanted = outputs_of(run.network, thumbnails, 1)["probabilities"]
        assert np.ptp(wanted) > 0.9
        np.testing.assert_allclose(session.run(None, {"image": thumbnails})[0], wanted, atol=1e-4)


def test_verify_passes_on_a_shipped_finder(sample, tmp_path):
    result = verify("line-finder", shipped.LINE_FINDER, data=write_idx(tmp_path, sample[0][:1]))
    assert [comparison.fault for comparison in result.comparisons if comparison.fault] == []
    assert result.comparisons[-1].images > 0
