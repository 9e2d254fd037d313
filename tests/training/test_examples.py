from collections import Counter

import numpy as np
import pytest
import torch

from lenet.model.card import Calibration
from lenet.readers.picture import confidences
from lenet_training.calibration import calibrate, least_confidence
from lenet_training.distortions import distort
from lenet_training.examples import Examples
from lenet_training.inference import outputs_from
from lenet_training.likelihood import for_classes
from lenet_training.muon import orthogonalise
from lenet_training.recipe import Distortion, Thresholds
from lenet_training.recipes import load_recipe
from lenet_training.runs import load_run
from lenet_training.synthetic import glyphs
from lenet_training.synthetic.dice import Dice
from lenet_training.tasks import Verdicts, task_of

RECIPE = load_recipe("digits")


def test_synthetic_examples_are_seeded_and_rightly_labelled(client, batch, sample):
    task = task_of(RECIPE)
    specimens = task.specimens(Examples.of(batch, sample[1].astype(np.int64)))
    first, again, other = (task.synthesise(specimens, Dice([seed]), 400) for seed in (1, 1, 2))
    assert first.sha256() == again.sha256() != other.sha256()
    assert set(first.targets.tolist()) == set(range(11))
    distances, rubbish = client.infer(first.images)["distances"], first.targets == 10
    assert np.mean(distances.argmin(axis=1)[~rubbish] == first.targets[~rubbish]) > 0.95
    assert np.mean(distances.min(axis=1)[rubbish] > client.card.calibration.rubbish_distance) > 0.9


def test_no_look_alike_of_a_digit_is_taught_as_rubbish():
    assert set("0123456789") < set(glyphs.forms())
    assert not set("OoIlSsZzbgq") & set(glyphs.forms())


def test_distortion_is_nothing_at_zero_and_keeps_the_class_at_full(client, batch, sample):
    images, generator = torch.tensor(batch), torch.Generator().manual_seed(0)
    none = Distortion(**dict.fromkeys(Distortion.model_fields, 0.0))
    torch.testing.assert_close(distort(images, none, generator), images.float(), atol=0.01, rtol=0)
    distorted = distort(images, RECIPE.distortion, generator)
    assert (distorted - images).abs().mean() > 5
    assert np.mean(client.infer(distorted.byte().numpy())["distances"].argmin(axis=1) == sample[1]) > 0.97


@pytest.mark.parametrize("shape", [(6, 25), (60, 25)])
def test_orthogonalising_evens_out_the_singular_values(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0)) * torch.logspace(0, 1, shape[1])
    assert torch.linalg.svdvals(orthogonalise(matrix)).tolist() == pytest.approx([1] * min(shape), abs=0.35)


def test_calibration_finds_the_model_that_made_the_classes_and_keeps_its_allowances():
    generator = torch.Generator().manual_seed(0)
    distances = 50 + 150 * torch.rand(30_000, 10, generator=generator)
    distances[:, 0] = 100 * torch.rand(30_000, generator=generator) ** 2
    logits = -torch.nn.functional.pad(distances, (0, 1), value=55) / 6
    classes = torch.multinomial(logits.softmax(dim=1), 1, generator=generator)[:, 0]
    wrong, rubbish = (distances.argmin(dim=1) != classes).numpy(), (classes == 10).numpy()
    sure = confidences(outputs_from(distances, 6, distances=True), Calibration(6, 55, 0))
    assert sure.mean() == pytest.approx(1 - wrong.mean(), abs=0.01)

    assert for_classes(distances.double(), classes, RECIPE.loss) == pytest.approx((6, 55), rel=0.04)
    for error, let_in in [(0.002, 1.0), (1.0, 0.01)]:
        allowed = Thresholds(accepted_error=error, accepted_rubbish=let_in)
        accepted = sure >= least_confidence(Verdicts(~wrong, np.ones_like(wrong), sure), rubbish, allowed)
        used = max(wrong[accepted & ~rubbish].mean() / error, accepted[rubbish].mean() / let_in)
        assert 0.9 < used < 1.02


@pytest.mark.parametrize(
    ("wrong", "allowed", "is_kept"),
    [(2, 0.01, True), (8, 0.01, False), (2, 0.001, False)],
    ids=["chance", "clear", "strict"],
)
def test_a_fine_tuned_model_keeps_its_starts_threshold_unless_that_is_shown_too_low(sample, wrong, allowed, is_kept):
    start, labels = load_run(), list(map(str, sample[1][:100]))
    labels[:wrong] = [str(9 - int(label)) for label in labels[:wrong]]
    thresholds = Thresholds(accepted_error=allowed, accepted_rubbish=0.01)
    task = task_of(start.recipe.model_copy(update={"thresholds": thresholds}))
    task.most_likely = lambda *_: (start.card.calibration.temperature, start.card.calibration.rubbish_distance)
    real = task.examples(np.pad(sample[0][:100, None], ((0, 0), (0, 0), (2, 2), (2, 2))), labels, Counter(labels))
    fitted, tuned = (calibrate(start.network, real, real[:0], task, one).min_confidence for one in (None, start))
    assert fitted > start.card.calibration.min_confidence
    assert tuned == (start.card.calibration.min_confidence if is_kept else fitted)


def test_calibration_finds_the_temperature_of_a_softmax():
    generator = torch.Generator().manual_seed(0)
    scores = 8 * torch.randn(20_000, 5, generator=generator, dtype=torch.float64)
    classes = torch.multinomial((scores / 2.5).softmax(dim=1), 1, generator=generator)[:, 0]
    temperature, rubbish_distance = for_classes(scores, classes, load_recipe("modern").loss)
    assert (temperature, rubbish_distance) == (pytest.approx(2.5, rel=0.04), None)


def test_what_is_a_class_is_not_taught_as_rubbish():
    assert {"A", "a", "+"} <= set(glyphs.unknown_to(tuple("0123456789")))
    assert not {"A", "a", "+"} & set(glyphs.unknown_to(("0", "A", "+")))
