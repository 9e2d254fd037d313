import base64
import io
import shutil

import numpy as np
import pillow_heif
import pytest
import tritonclient.grpc
import urllib3
from PIL import Image
from tritonclient.utils import InferenceServerException

from benchmarks.load import photo_of
from lenet import Client
from lenet_serving import install
from lenet_serving.server import Ports, serve
from lenet_serving.switch import switch
from tests.scenes import SCENES, ink_of
from tests.support import ROOT, documented_call, inferences, png, posted, wait_until

TEXTS = ("label", "guess", "status", "error", "reason")


@pytest.fixture
def plain(server):
    with tritonclient.grpc.InferenceServerClient(f"127.0.0.1:{server.ports.grpc}") as opened:
        yield opened


def ask(plain, files):
    tensor = tritonclient.grpc.InferInput("file", [len(files), 1], "BYTES")
    tensor.set_data_from_numpy(np.array(files, object)[:, None])
    reply = plain.infer("lenet5_image", [tensor])
    texts = zip(*([value.decode() for value in reply.as_numpy(name)[:, 0]] for name in TEXTS), strict=True)
    return list(texts), reply.as_numpy("confidence")[:, 0]


def assert_as_the_client(plain, client, files):
    texts, confidences = ask(plain, files)
    rows = list(client.predict_many(files))
    assert texts == [tuple(getattr(row, name) for name in TEXTS) for row in rows]
    np.testing.assert_allclose(confidences, [row.confidence for row in rows], atol=1e-4)
    return rows


def test_gives_the_clients_answers_and_a_bad_image_costs_only_its_row(plain, client, sample):
    rng, heic = np.random.default_rng(0), io.BytesIO()
    pillow_heif.from_pillow(Image.fromarray(~sample[0][0]).resize((90, 90)).convert("RGB")).save(heic)
    files = [png(scene(ink_of(digit, 45), rng)) for digit in sample[0][:12] for scene in SCENES.values()]
    files[3:3] = [b"junk", b"", files[0][:300], png(np.zeros((40, 40), "u1")), heic.getvalue()]
    rows = assert_as_the_client(plain, client, files)
    assert [row.status for row in rows[3:8]] == ["error", "error", "error", "blank", "ok"]


def test_a_file_may_come_as_base64_of_either_alphabet_or_as_a_data_url(plain, sample):
    file = png(sample[0][0])
    usual, safe = base64.encodebytes(file), base64.urlsafe_b64encode(file).rstrip(b"=")
    assert b"-" in safe or b"_" in safe
    assert ask(plain, [usual, safe, b"data:image/png;base64," + usual])[0] == [("7", "7", "ok", "", "")] * 3


def test_triton_gets_the_libraries_that_the_client_was_tested_with():
    pins = (ROOT / "constraints.txt").read_text().lower().replace("_", "-").replace("-gpu==", "==").splitlines()
    assert set(install.REQUIREMENTS) - set(pins) == {"numpy==1.26.4", "packaging", "typing-extensions"}


def test_and_on_real_files(plain, client, shared):
    assert_as_the_client(plain, client, [path.read_bytes() for path in shared.glob("faults/pictures/dim_*")])
    assert_as_the_client(plain, client, [path.read_bytes() for path in sorted(shared.glob("*digits/*/*/*"))[::20]])


def test_the_curl_call_in_the_docs(server, sample, tmp_path):
    (tmp_path / "seven.png").write_bytes(png(~np.kron(sample[0][0], np.ones((9, 9), "u1"))))
    outputs = documented_call("lenet5_image", server, tmp_path)
    assert (outputs["label"], outputs["status"], outputs["error"]) == (["7"], ["ok"], [""])


def test_an_oversized_request_is_refused(plain, sample):
    huge = io.BytesIO()
    Image.new("1", (15_000, 15_000)).save(huge, "PNG")
    for files, cause in [
        ([b"x"] * 257, "batch-size"),
        ([bytes(33 << 20)] * 2, "64 MiB"),
        ([huge.getvalue()] * 5, "pixels"),
    ]:
        with pytest.raises(InferenceServerException, match=f"INVALID_ARGUMENT.*{cause}"):
            ask(plain, files)
    assert ask(plain, [png(sample[0][0])])[0][0][0] == "7"


def test_every_network_is_one_of_the_servers_models(server, sample, clear_numbers):
    before = inferences(server)
    assert posted(server, "lenet5_image", [photo_of(sample[0][0], (320, 240))])[1]["label"] == ["7"]
    counts = inferences(server) - before
    assert counts["lenet5"] == 1
    assert any(name.endswith("finder") for name in counts)
    assert posted(server, "lenet5_field_image", [png(~clear_numbers[0][0])])[1]["label"] == [clear_numbers[1][0]]
    assert {"lenet5_field", "lenet_line_finder"} <= set(inferences(server) - before)


@pytest.mark.parametrize("rules", [{"length": 4}, {"length": "4-6"}, {"pattern": r"[0-4]\d*"}])
def test_a_length_or_pattern_is_as_for_read(server, client, clear_numbers, rules):
    files = [png(~row) for row in clear_numbers[0][:8]]
    _, outputs = posted(server, "lenet5_field_image", files, **rules)
    rows = list(client.read_many(files, **rules))
    assert [outputs[name] for name in TEXTS] == [[getattr(row, name) for row in rows] for name in TEXTS]
    assert any(outputs["reason"]) or rules == {"length": "4-6"}


@pytest.mark.parametrize(
    ("model", "parameters", "cause"),
    [
        ("lenet5_field_image", {"patern": "1"}, "not 'patern'"),
        ("lenet5_field_image", {"pattern": "("}, "not a regular expression"),
        ("lenet5_field_image", {"pattern": "abc"}, "no reading can match"),
        ("lenet5_field_image", {"length": 0}, "a length is"),
        ("lenet5_image", {"length": 1}, "reads single characters"),
    ],
)
def test_a_parameter_that_cannot_be_kept_is_refused(server, sample, model, parameters, cause):
    status, error = posted(server, model, [png(sample[0][0])], **parameters)
    assert status == 400
    assert cause in error


def test_follows_a_switch_with_all_rows_of_a_reply_from_one_version(second_version, sample, tmp_path):
    repository, files = shutil.copytree(second_version, tmp_path / "repository"), list(map(png, sample[0][:200]))
    right = {n: list(Client(repository / "lenet5" / str(n) / "model.onnx").predict_many(files)) for n in (1, 2)}

    def answering_version():
        status, outputs = posted(server, "lenet5_image", files)
        if status == 503 and "is not served" in outputs:
            return None  # the roll-back took its version away
        (version,) = (
            version
            for version, rows in right.items()
            if outputs["status"] == [row.status for row in rows]
            and np.allclose(outputs["confidence"], [row.confidence for row in rows], atol=1e-4)
        )
        return version

    with serve(repository, Ports.any_free()) as server:
        for version in (1, 2, 1):
            switch(repository, "lenet5", version)
            wait_until(lambda version=version: answering_version() == version)
        (repository / "lenet5" / "config.pbtxt").write_text("half an edit")
        assert answering_version() == 1


def test_model_control_and_log_settings_are_closed(server, plain):
    for call in (lambda: plain.unload_model("lenet5"), lambda: plain.update_log_settings({"log_verbose_level": 1})):
        with pytest.raises(InferenceServerException, match="restricted"):
            call()
    for path in ("repository/models/lenet5/unload", "logging", "trace/setting", "systemsharedmemory/region/a/register"):
        assert urllib3.request("POST", f"{server.url('http')}/v2/{path}", json={}).status == 403
