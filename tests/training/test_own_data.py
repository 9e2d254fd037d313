import json

import cv2
import numpy as np
import pytest
import torch

from lenet import Client, DatasetError
from lenet.errors import TrainingError
from lenet_export.repository import export_repository
from lenet_serving.server import Ports, serve
from lenet_training import plan, train
from lenet_training.network import Network
from lenet_training.recipes import load_recipe
from lenet_training.runs import RECORD, load_run
from lenet_training.source import Source
from tests.scenes import drawn
from tests.support import assert_one_line_error, lenet, png, write_files, write_idx

# One class has a picture for a prototype, and the other a code.
SHAPES = {"A": "A", "\u00e9toile, 5": "\u2606"}


def written(character, rng):
    return png(~np.pad(drawn(character, rng), 12))


def digit_files(sample, count, classes=range(10)):
    images, labels = sample
    return {f"{c}/{n}.png": png(~image) for c in classes for n, image in enumerate(images[labels == c][:count])}


def coloured(hue, rng):
    """Only colour tells these apart: brightness and shape are random."""
    hsv = np.stack([np.full((5, 5), hue), np.full((5, 5), 200), rng.integers(80, 255, (5, 5))], axis=2)
    return cv2.resize(cv2.cvtColor(hsv.astype(np.uint8), cv2.COLOR_HSV2RGB), (int(rng.integers(20, 60)), 40))


@pytest.fixture(scope="module")
def extended(sample, tmp_path_factory):
    """The shipped model, fine-tuned by the command on digits up to 7 and two new classes; one file is broken."""
    folder, rng = tmp_path_factory.mktemp("extended"), np.random.default_rng(0)
    files = {f"{label}/{n}.png": written(shape, rng) for label, shape in SHAPES.items() for n in range(50)}
    write_files(folder / "data", digit_files(sample, 15, range(8)) | files | {"3/broken.png": b"\x89PNG"})
    done = lenet("train", "--recipe", "fine-tune", "--data", folder / "data", "--out", folder / "run", "--passes", 14)
    return folder / "run", done


@pytest.fixture(scope="module")
def colour(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("colour"), np.random.default_rng(0)
    hues = {"red": 0, "green": 60, "blue": 120}
    write_files(
        folder / "data", {f"{name}/{n}.png": png(coloured(hues[name], rng)) for name in hues for n in range(40)}
    )
    train("colour", folder / "data", out=folder / "run", passes=12)
    return folder


def test_fine_tuning_ends_with_figures_before_and_after_and_names_what_it_left_out(extended):
    folder, done = extended
    assert done.returncode == 3, done.stderr
    assert "left out: 3/broken.png" in done.stderr
    assert {"real before", "real after", "rubbish after"} <= {line.split("  ")[0] for line in done.stdout.splitlines()}
    record = json.loads((folder / RECORD).read_text())
    assert record["before"]["real"]["accuracy"] < 0.75 < 0.9 < record["validation"]["real"]["accuracy"]
    assert (record["start"], record["left_out"]["unreadable"]) == (load_run().card.fingerprint, 1)


def test_new_labels_and_a_colour_model_reach_the_client_through_triton(extended, colour, sample, tmp_path):
    run, rng = load_run(extended[0]), np.random.default_rng(1)
    assert run.card.labels == (*"0123456789", *SHAPES)
    assert run.card.calibration != load_run().card.calibration
    export_repository(run, tmp_path)
    export_repository(load_run(colour / "run"), tmp_path, "colour")
    with serve(tmp_path, Ports.any_free()) as server:
        with Client(server.url("grpc")) as client:

            def answers(character):
                return list(client.predict_many(written(character, rng) for _ in range(30)))

            for label, shape in SHAPES.items():
                assert sum(answer.guess == label for answer in answers(shape)) >= 26
            assert sum(answer.status == "ok" for shape in "KW+" for answer in answers(shape)) <= 4
            eights_and_nines = sample[1] >= 8  # of which the data had none
            guesses = [
                int(a.guess) if a.guess.isdigit() else -1 for a in client.predict_many(sample[0][eights_and_nines])
            ]
            assert np.mean(guesses == sample[1][eights_and_nines]) > 0.85

        url = f"{server.url('http')}/colour"
        with Client(url) as client:
            assert client.card.input_shape == (3, 32, 32)
            assert [client.predict(coloured(hue, rng)).guess for hue in (0, 60, 120)] == ["red", "green", "blue"]
            assert list(client.infer(np.zeros((2, 3, 32, 32), np.uint8))) == ["probabilities"]
        out = ["--out", tmp_path / "out.csv", "--summary", tmp_path / "s.json", "--report", tmp_path / "r.html"]
        assert lenet("score", colour / "data", "--model", url, *out).returncode == 0
        assert json.loads((tmp_path / "s.json").read_text())["accuracy"] > 0.95
        assert lenet("verify", colour / "run", "--data", colour / "data", "--model", url).returncode == 0


def test_info_counts_any_runs_layers(colour):
    rows = {line.split()[0]: line.split()[1:] for line in lenet("info", colour / "run").stdout.splitlines() if line}
    assert rows["convolution_4"] == ["Conv2d", "24x28x28", "1,824", f"{1824 * 28 * 28:,}"]
    assert rows["labels"] == ["blue", "green", "red"]


def test_scaling_takes_the_mean_of_the_training_images(colour):
    assert load_run(colour / "run").network.scaling_3.mean.tolist() == pytest.approx([80] * 3, abs=12)


def test_classes_that_a_softmax_knows_keep_their_weights(colour):
    start = load_run(colour / "run")
    network = Network(start.recipe.layers, ["red", "pink", "blue", "green"], "colour")
    network.take_over(start.network)
    pixels = torch.rand(2, 3, 32, 32) * 255
    torch.testing.assert_close(network.eval()(pixels)[:, [2, 3, 0]], start.network(pixels))
    with pytest.raises(TrainingError, match="another layer C1"):
        network.take_over(load_run().network)


def test_the_hinge_loss_trains(sample, tmp_path):
    layers = '{ kind = "scaling" }, { kind = "fully_connected", units = "classes" }'
    (tmp_path / "r.toml").write_text(f'preprocessing = "grey"\nlayers = [{layers}]\n[loss]\nkind = "hinge"')
    run = train(tmp_path / "r.toml", write_idx(tmp_path, *sample), out=tmp_path / "run", passes=30)
    assert run.record["validation"]["real"]["accuracy"] > 0.7
    assert run.card.calibration.min_confidence >= 0.9  # 30 images prove little


def test_auto_preprocessing_tells_handwriting_from_other_pictures(sample, tmp_path):
    rng, recipe = np.random.default_rng(0), load_recipe("modern")
    photos = {
        f"{label}/{n}.png": png(~np.pad(image, rng.integers(0, 40, (2, 2))))
        for n, (image, label) in enumerate(zip(sample[0][:200], sample[1][:200], strict=True))
    }
    assert plan.settled(recipe, Source(write_files(tmp_path / "photos", photos)), None).preprocessing == "handwriting"
    tones = (np.arange(200) % 4)[:, None, None]
    source = Source(write_idx(tmp_path, 50 * tones + rng.integers(0, 40, (200, 28, 28)), tones.ravel()))
    assert plan.settled(recipe, source, None).preprocessing == "grey"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda files: {n: c for n, c in files.items() if n[0] == "4"}, "only one class, '4'"),
        (lambda files: files | {"X/only.png": files["4/0.png"]}, "too few .* 'X' has 1, and each needs 5"),
        (lambda files: files | {f"cat/{n}.png": b"" for n in range(6)}, "too few usable .* 'cat' has 0"),
        (lambda files: dict.fromkeys(files, b"damaged"), "60 are unreadable .* 0/0.png"),
        (lambda files: {n.replace("/", "_"): c for n, c in files.items()}, "needs labels"),
    ],
)
def test_data_that_cannot_be_trained_on_are_refused_with_the_cause(sample, tmp_path, change, cause):
    with pytest.raises(DatasetError, match=cause):
        train("fine-tune", write_files(tmp_path / "data", change(digit_files(sample, 6))), out=tmp_path / "run")


def test_fine_tuning_needs_data(tmp_path):
    assert_one_line_error(lenet("train", "--recipe", "fine-tune", "--out", tmp_path), "--data")


@pytest.mark.parametrize(("count", "passes", "expected"), [(6, None, 200), (40, None, 125), (40, 3, 3)])
def test_fine_tuning_makes_more_epochs_of_fewer_images(sample, tmp_path, count, passes, expected):
    images, labels = np.resize(sample[0], (10 * count, 28, 28)), np.arange(10 * count) % 10
    source = Source(write_idx(tmp_path, images, labels))
    (tmp_path / "r.toml").write_text('base = "fine-tune"\n[synthetic]\nper_real = 2.0\n[schedule]\nexamples = 150_000')
    assert plan.settled(load_recipe(str(tmp_path / "r.toml"), passes=passes), source, None).schedule.passes == expected
