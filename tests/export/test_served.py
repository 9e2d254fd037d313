import re
import subprocess
import sys

import numpy as np
import onnx
import pytest

from lenet import Client
from lenet.model import repository, shipped
from lenet.model.preprocessing import MAX_WIDTH
from lenet.readers import READERS, Prepared
from lenet.runtime.embedded import open_session
from lenet.vision.thumbnails import thumbnail_size
from lenet_export import shipped as regenerating
from lenet_export.served import for_serving
from tests.support import FORMATS


def test_the_shipped_files_are_up_to_date():
    """If not, run `python -m lenet_export.shipped`."""
    stale = [path for path, content in regenerating.files().items() if not same(path.read_bytes(), content)]
    assert stale == []


def same(one, other):
    """But for a config's last line, the response to the probe, whose last digits depend on the processor."""
    return one.partition(b"lenet.probe.")[0] == other.partition(b"lenet.probe.")[0]


def test_a_graph_keeps_its_answers_and_its_card_and_names_that_in_every_row(batch, tmp_path):
    original = FORMATS / "2" / "tuned_field.onnx"
    (served := tmp_path / "served.onnx").write_bytes(for_serving(original.read_bytes()))
    onnx.checker.check_model(served, full_check=True)
    before, after, lines = Client(original), Client(served), np.tile(batch[:3], 3)
    assert after.card == before.card
    np.testing.assert_array_equal(after.infer(lines)["distances"], before.infer(lines)["distances"])
    (numbers,) = open_session(served.read_bytes(), "cpu", served).run(["fingerprint"], {"image": lines})
    assert [repository.fingerprint_in({"fingerprint": row[None]}) for row in numbers] == [before.card.fingerprint] * 3


@pytest.mark.parametrize("path", [shipped.FIELD_MODEL, *shipped.FINDERS], ids=lambda path: path.stem)
def test_the_graph_itself_refuses_an_image_larger_than_any_that_a_reader_makes(path):
    session = open_session(path.read_bytes(), "cpu", path)
    line = Prepared.of("field", [np.zeros((32, MAX_WIDTH), "u1")])
    widest = max(lines.shape[3] for lines in READERS["field"].batch(line))
    assert max(32 * widest, np.prod(thumbnail_size((1, 65_535), 60 * 60))) <= repository.MOST_PIXELS
    session.run(None, {"image": np.zeros((1, 1, 32, repository.MOST_PIXELS // 32), "u1")})
    for shape in [(32, repository.MOST_PIXELS // 32 + 16), *[(400, 400), (1 << 18, 16)] * (path in shipped.FINDERS)]:
        with pytest.raises(Exception, match="an image has at most 147,456 pixels"):
            session.run(None, {"image": np.zeros((1, 1, *shape), "u1")})


def test_the_largest_request_for_fields_takes_bounded_memory_when_run_whole_as_nvidias_backend_does():
    size = re.search(r"^max_batch_size: (\d+)", repository.read_config(shipped.FIELD_MODEL.parents[1]), re.M)[1]
    program = f"""
import numpy, onnxruntime, pathlib
session = onnxruntime.InferenceSession({str(shipped.FIELD_MODEL)!r}, providers=["CPUExecutionProvider"])
session.run(None, {{"image": numpy.zeros(({size}, 1, 32, {repository.MOST_PIXELS // 32}), "u1")}})
print(pathlib.Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
"""
    kilobytes = int(subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout)
    assert kilobytes < 600_000
