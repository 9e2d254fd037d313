"""What earlier releases stored opens whole. README.md says what the files are."""

import json
import re
import shutil

import numpy as np
import onnx
import pytest
import safetensors
import tritonclient.grpc

from lenet import Client, ModelCard
from lenet.datasets import open_dataset
from lenet.datasets.base import Opening
from lenet.model import preprocessing, shipped
from lenet.review.log import Kind
from lenet.review.pictures import Pictures
from lenet.review.results import Results
from lenet.review.review import Review
from lenet.scoring import extract, score
from lenet_export import export, parity
from lenet_export.stages import first_divergence
from lenet_serving.server import Ports, serve
from lenet_training import train
from lenet_training.defaults import completed
from lenet_training.inference import outputs_of
from lenet_training.runs import CHECKPOINT, load_run
from tests.scenes import SCENES, ink_of
from tests.support import FORMATS, Stopped, assert_same_rows, edit_weights, lenet, png, quantise, read_csv, stop_after

# The run, its ONNX file, and the fingerprint that their release gave them.
MODELS = [
    ("1/digits", "1/repository/lenet5/1/model.onnx", "698adad97d61c58c"),
    ("1/digits", "2/repository/lenet5/1/model.onnx", "698adad97d61c58c"),
    ("2/field", "2/repository/lenet5_field/1/model.onnx", "e75dbc7b571215d9"),
    ("2/tuned_field", "2/tuned_field.onnx", "b296010872d57a7d"),
    ("2/grey", "2/grey.onnx", "a30cf7edd2fbc916"),
]


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(FORMATS, tmp_path / "formats")


@pytest.mark.parametrize(("folder", "graph", "fingerprint"), MODELS)
def test_a_run_and_its_onnx_file_keep_their_fingerprint_and_outputs(batch, folder, graph, fingerprint):
    run, client = load_run(FORMATS / folder), Client(FORMATS / graph)
    assert (client.card, run.card.fingerprint) == (run.card, fingerprint)
    assert ModelCard.from_json(run.card.to_json(), "here") == run.card
    images = np.concatenate(list(batch[:4]), axis=2)[None] if client.reads_fields else batch[:4]
    with np.load(FORMATS / "2/probabilities.npz") as then:
        for now in (client.infer(images), outputs_of(run.network, images, run.card.calibration.temperature)):
            assert tuple(now) == run.card.outputs
            np.testing.assert_allclose(now["probabilities"], then[folder[2:]], atol=1e-4)


@pytest.mark.parametrize("graph", ["2/repository/lenet5_field/1/model.onnx", "2/tuned_field.onnx"])
def test_a_model_of_fields_still_reads(graph):
    with np.load(FORMATS / "2/numbers.npz") as numbers:
        readings = Client(FORMATS / graph).read_many(numbers["images"])
        assert np.mean([reading.guess for reading in readings] == numbers["labels"]) >= 0.92


def test_a_run_is_exported_in_the_present_format_with_its_fingerprint(tmp_path):
    graph = export(load_run(FORMATS / "2/tuned_field"), tmp_path / "again.onnx")
    assert Client(graph).card == Client(FORMATS / "2/tuned_field.onnx").card
    (card,) = (json.loads(entry.value) for entry in onnx.load(graph).metadata_props if entry.key == "lenet.card")
    assert (card["format"], card["geometry"]) == (3, {"window": 32, "stride": 4})


def test_a_quantised_file_is_another_model(stored):
    quantise(stored / MODELS[0][1])
    assert Client(stored / MODELS[0][1]).card.fingerprint != MODELS[0][2]


def test_an_onnx_file_is_verified_layer_by_layer(batch):
    run, path = load_run(FORMATS / MODELS[0][0]), FORMATS / MODELS[0][1]
    assert not any(result.fault for result in parity.verify(run, onnx.load(path), [str(path)]))
    run.network.output.prototypes[0] *= -1
    assert first_divergence(onnx.load(path), run, batch[:4]) == "output"


@pytest.mark.parametrize(("folder", "recipe", "least"), [("1", "recipe.toml", 0.85), ("2", "grey.toml", 0.7)])
def test_an_unfinished_run_goes_on_with_its_own_recipe_and_again_after_a_kill(stored, caplog, folder, recipe, least):
    out = stored / folder / "unfinished_run"
    with safetensors.safe_open(out / CHECKPOINT, "np") as checkpoint:
        notes = json.loads(checkpoint.metadata()["lenet"])
    done = len(notes["history"])
    with caplog.at_level("INFO"):
        with pytest.raises(Stopped):
            train(stored / folder / recipe, shipped.MNIST_SAMPLE, out=out, progress=stop_after((done + 1) / 8))
        run = train("fast", shipped.MNIST_SAMPLE, out=out)  # as if the recipe had changed since
    assert re.findall(r"going on after epoch (\d+)", caplog.text) == [str(done), str(done + 1)]
    assert (len(run.record["history"]), run.record["history"][:done]) == (8, notes["history"])
    assert run.recipe == completed(notes["setting"]["recipe"])
    assert run.record["validation"]["real"]["accuracy"] > least


def test_a_run_for_fields_is_fine_tuned(tmp_path):
    options = ["--from", FORMATS / "2/tuned_field", "--data", FORMATS / "2/numbers.npz", "--passes", 1]
    done = lenet("train", "--recipe", "fine-tune", *options, "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    run, start = load_run(tmp_path), load_run(FORMATS / "2/tuned_field")
    assert (run.record["start"], run.card.preprocessing) == (start.card.fingerprint, "field")
    assert (run.card.labels, run.card.layers) == (start.card.labels, start.card.layers)
    assert run.record["validation"]["real"]["accuracy"] > 0.8


def test_a_model_of_digits_still_reads_photos(sample):
    rng = np.random.default_rng(0)
    photos = (SCENES["uneven_light"](ink_of(digit, 60), rng) for digit in sample[0][:100])
    guesses = [answer.guess for answer in Client(FORMATS / MODELS[1][1]).predict_many(photos)]
    assert np.mean(guesses == sample[1][:100].astype(str)) >= 0.97


@pytest.mark.parametrize("folder", ["1", "2"])
def test_a_repository_is_served_and_takes_a_new_version(stored, sample, folder):
    repository, run = stored / folder / "repository", load_run(FORMATS / "1/digits")
    run.network.output.prototypes[[2, 7]] = run.network.output.prototypes[[7, 2]]
    assert export(run, repository=repository).name == "2"
    with serve(repository, Ports.any_free()) as server:
        with Client(f"{server.url('grpc')}/lenet5/1") as old, Client(server.url("grpc")) as new:
            assert old.card.fingerprint == MODELS[0][2]
            assert [client.predict(sample[0][0]).label for client in (old, new)] == ["7", "2"]
        tensor = tritonclient.grpc.InferInput("file", [1, 1], "BYTES")
        tensor.set_data_from_numpy(np.array([[png(~sample[0][0])]], object))
        with tritonclient.grpc.InferenceServerClient(f"127.0.0.1:{server.ports.grpc}") as plain:
            guesses = {
                path.name: plain.infer(path.name, [tensor]).as_numpy("guess") for path in repository.glob("*_image")
            }
    assert guesses == {"lenet5_image": b"2"} | ({"lenet5_field_image": b"7"} if folder == "2" else {})


@pytest.mark.parametrize(
    ("out", "graph", "source", "rows"),
    [
        ("1/scores.csv", MODELS[0][1], shipped.MNIST_SAMPLE, 120),
        ("2/grey.csv", "2/grey.onnx", shipped.MNIST_SAMPLE, 120),
        ("2/numbers.csv", "2/tuned_field.onnx", FORMATS / "2/numbers.npz", 15),
    ],
)
def test_an_unfinished_job_goes_on_unless_its_preprocessing_has_changed(stored, caplog, out, graph, source, rows):
    client = Client(stored / graph)
    with caplog.at_level("INFO"):
        for name in (out, "fresh.csv"):
            score(client, open_dataset(source, fields=client.reads_fields), stored / name)
    assert (f"going on after {rows} rows" if client.reader.version == 1 else "beginning again") in caplog.text
    if client.reads_fields:  # whose characters have confidences too
        went_on, fresh = (
            [(row["guess"], row["reason"]) for row in read_csv(stored / name)] for name in (out, "fresh.csv")
        )
        assert went_on == fresh
    else:
        assert_same_rows(stored / out, stored / "fresh.csv")


def test_a_job_on_a_model_that_was_shipped_begins_again_on_its_successor(stored, other_repository, monkeypatch):
    changed = preprocessing.PREPROCESSINGS["handwriting"]._replace(version=99)
    monkeypatch.setitem(preprocessing.PREPROCESSINGS, "handwriting", changed)
    successor = Client(other_repository / "lenet5/1/model.onnx")
    figures = score(successor, open_dataset(shipped.MNIST_SAMPLE), stored / "1/scores.csv")
    assert (figures["count"], read_csv(stored / "1/scores.csv")[2]["guess"]) == (500, "0")
    assert "scored again" in figures["notes"][0]


def test_a_job_that_knows_only_a_fingerprint_does_not_go_on_across_a_changed_file(stored):
    edit_weights(stored / "2/grey.onnx", 1.1)
    figures = score(Client(stored / "2/grey.onnx"), open_dataset(shipped.MNIST_SAMPLE), stored / "2/grey.csv")
    assert "no longer gives the rows" in figures["notes"][0]


def test_results_are_reviewed_by_giving_their_source(stored):
    review = Review(Results(stored / "2/numbers-scored.csv", opening=Opening((stored / "2/numbers.npz",))))
    assert (review.left, review.open_after(-1, 1), review.results.row(1)["guess"]) == (14, [1], "15515")
    assert Pictures(review.results).crop(1).content
    review.answer(1, Kind.TEXT, "15515", 0)
    assert Review(Results(stored / "2/numbers-scored.csv")).left == 13


def test_a_review_goes_on_and_its_corrections_outlast_its_results(client, stored):
    results = stored / "3/review/marks.xlsx"
    review = Review(Results(results))
    assert review.corrected()["label"].to_pylist() == ["20", "30", "50", "27", "", "57"]
    assert [fault.words for fault in review.faults(4, Kind.TEXT, "31")] == ["27 + 31 makes 58, but the total is 57."]
    extract(client, results.with_name("page.png"), results, template=results.with_name("columns.toml"), overwrite=True)
    assert {row: answer.text for row, answer in Review(Results(results)).answers.items()} == {3: "27"}
