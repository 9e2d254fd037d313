import pytest
import torch

from lenet.errors import TrainingError
from lenet.model.card import Geometry
from lenet_training.network import Network
from lenet_training.recipes import built_in, load_recipe
from lenet_training.runs import load_run
from tests.support import FORMATS

SOFTMAX = '[loss]\nkind = "softmax"'
LAST = '{ kind = "fully_connected", units = "classes" }'


def built(tmp_path, text):
    (tmp_path / "r.toml").write_text(text)
    recipe = load_recipe(str(tmp_path / "r.toml"))
    return Network(recipe.layers, recipe.data.labels, recipe.preprocessing)


@pytest.mark.parametrize("name", built_in())
def test_every_built_in_recipe_gives_a_network(name):
    recipe = load_recipe(name)
    labels = list("0123456789") if recipe.data.labels == "found" else recipe.data.labels
    network = Network(recipe.layers, labels, "grey" if recipe.preprocessing == "auto" else recipe.preprocessing)
    parameters = sum(layer.parameters for layer in network.table)
    assert parameters == sum(parameter.numel() for parameter in network.parameters())
    most = {"modern": 100_000, "colour": 100_000, "field": 999_999, "line-finder": 250_000, "character-finder": 250_000}
    most["quick-finder"] = 50_000
    assert parameters <= most[name] if name in most else parameters == 60_000


def test_fine_tuning_takes_all_else_from_the_run_that_it_starts_from():
    recipe, theirs = load_recipe("fine-tune", start="field"), load_run("field").recipe
    assert (recipe.layers, recipe.loss, recipe.preprocessing) == (theirs.layers, theirs.loss, "line")
    assert (recipe.start, recipe.data.composed) == ("field", False)


def test_a_file_may_build_on_any_built_in_recipe(tmp_path):
    (tmp_path / "r.toml").write_text('base = "paper-distorted"\n[schedule]\npasses = 3')
    recipe = load_recipe(str(tmp_path / "r.toml"), seed=5)
    assert (recipe.schedule.passes, recipe.schedule.batch, recipe.distortion.shift, recipe.seed) == (3, 1, 1.0, 5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[schedule]\npases = 3", "schedule.pases"),
        ("[schedule]\nrate = -1", "schedule.rate"),
        ("[schedule]\nrate = nan", "schedule.rate"),
        ('[data]\nlabels = ["1", "1"]', "stands twice"),
        ('[data]\nlabels = ["1", "a\\nb"]', "data.labels"),
        ("schedule = 3", "schedule"),
        ("passes: 3", "not TOML"),
        ('base = "moden"', "base: it is one of .*colour"),
        ("base = []", "base: it is one of .*colour"),
        ('network = "lenet7"', "network"),
        ('layers = [{ kind = "scaling" }, { kind = "pool" }]', "layer 2: .*max_pooling"),
        ('layers = [{ kind = "convolution", maps = 4, sise = 3 }]', r"layer 1 \(convolution\): sise"),
        ('layers = [{ kind = "dropout", p = 1.0 }]', r"layer 1 \(dropout\): p"),
        (f"layers = [{LAST}]", 'loss.kind: "map" needs an `rbf`'),
        (SOFTMAX, 'loss.kind: "softmax" is not for an `rbf`'),
        ('preprocessing = "field"', 'loss.kind: "ctc"'),
        ('base = "modern"\n[schedule]\nbatch = 1', "schedule.batch"),
        ('base = "colour"\n[distortion]\nshear = 0.1', "distortion: it is for handwriting"),
    ],
)
def test_a_mistake_is_named_by_key(tmp_path, text, cause):
    with pytest.raises(TrainingError, match=cause):
        built(tmp_path, text)


@pytest.mark.parametrize(
    ("layers", "cause"),
    [
        ('{ kind = "max_pooling", size = 8 }, { name = "C", kind = "convolution", maps = 2, size = 5 }',
         r"layer 2 \(C\) gets 1x4x4, but its window of 5x5"),
        ('{ kind = "crop", size = 33 }', r"layer 1 \(crop_1\) gets 1x32x32"),
        ('{ kind = "colour_jitter" }', "three channels"),
        (f'{LAST}, {{ kind = "cccp", maps = 2 }}', r"layer 2 \(cccp_2\) gets 10, but it needs maps"),
        ('{ kind = "relu" }, { kind = "scaling" }', "layer 2 .* needs pixels"),
        ('{ kind = "sparse_convolution", size = 5 }', "layer 1 .* `reads` must name"),
        ('{ kind = "rbf" }', "layer 1 .* nothing may follow"),
        ('{ name = "a", kind = "relu" }, { name = "a", kind = "relu" }', "layer 2 .* name is taken"),
        ('{ name = "forward", kind = "relu" }', "layer 1 .* name is taken"),
        ('{ kind = "cccp", maps = 8192 }, { kind = "fully_connected", units = 8192 }', "layer 2 .* over 100,000,000"),
        ('{ kind = "columns" }', "layer 1 .* is for fields"),
        ('{ kind = "convolution", maps = 2, size = 5, dilation = 8 }', "layer 1 .* its window of 5x5"),
        ('{ kind = "convolution", maps = 2, size = [40, 1], padding = [0, 8] }', "layer 1 .* its window of 40x1"),
        ('{ kind = "convolution", maps = 2, size = 3, padding = [1, 1, 1] }', r"layer 1 \(convolution\): padding"),
        ('{ name = "R", kind = "residual", layers = [{ kind = "cccp", maps = 2 }] }',
         r"layer 1 \(R\) gets 1x32x32, but its layers give 2x32x32"),
        ('{ kind = "residual", layers = [{ kind = "upsampling" }, { kind = "global_pooling" }] }',
         r"layer 1 .* its layer 2 \(global_pooling\) gets 1x64x64"),
        ('{ kind = "residual", layers = [{ kind = "relu" }, { kind = "max_pooling", size = 40 }] }',
         r"layer 1 .* its layer 2 \(max_pooling\) gets 1x32x32, and its window"),
        ('{ kind = "residual", layers = [{ kind = "relu" }, { kind = "cccp", mpas = 1 }] }',
         r"layer 1 \(residual\): its layer 2 \(cccp\): mpas"),
    ],
)  # fmt: skip
def test_a_shape_that_does_not_fit_is_named_by_layer(tmp_path, layers, cause):
    with pytest.raises(TrainingError, match=cause):
        built(tmp_path, f"layers = [{layers}, {LAST}]\n{SOFTMAX}")


def test_the_last_layer_must_give_one_value_for_each_class(tmp_path):
    with pytest.raises(TrainingError, match=r"layer 1 \(fully_connected_1\) gives 7, but there are 10 classes"):
        built(tmp_path, f'layers = [{{ kind = "fully_connected", units = 7 }}]\n{SOFTMAX}')


def for_fields(first):
    return f'base = "field"\nlayers = [{{ kind = "convolution", maps = 8, {first} }}, {{ kind = "columns" }}, {LAST}]'


@pytest.mark.parametrize(
    ("text", "geometry"),
    [
        ('base = "field-1998"', Geometry(32, 4)),
        ('base = "field"', Geometry(4, 4)),
        (for_fields("size = 32, stride = 2"), Geometry(32, 2)),
        (for_fields("size = 32, stride = 4, padding = [0, 1]"), Geometry(30, 4)),
        (for_fields("size = [32, 3], padding = [0, 1]"), Geometry(1, 1)),
    ],
)
def test_the_geometry_of_a_network_for_fields_is_measured(tmp_path, text, geometry):
    network = built(tmp_path, text).eval()
    assert network.geometry == geometry
    for width in range(32, 60):
        assert network(torch.zeros(1, 1, 32, width)).shape[1] == geometry.steps_in(width)


def test_time_steps_beyond_the_line_are_refused(tmp_path):
    with pytest.raises(TrainingError, match="evenly along the line, and within it"):
        built(tmp_path, for_fields("size = [32, 3], padding = [0, 8]"))


def test_a_finders_maps_are_half_the_size_of_its_input(tmp_path):
    with pytest.raises(TrainingError, match="half the size of its input, not 32x32"):
        built(tmp_path, 'base = "line-finder"\nlayers = [{ kind = "cccp", maps = "classes" }]')


@pytest.mark.parametrize(("start", "batch"), [("digits", 11), ("field", 22), (str(FORMATS / "2/field"), 33)])
def test_a_when_table_holds_only_for_the_preprocessing_that_it_names(tmp_path, start, batch):
    tables = "[schedule]\nbatch = 11\nrate = 0.5\n[when.line.schedule]\nbatch = 22\n[when.field.schedule]\nbatch = 33"
    (tmp_path / "r.toml").write_text(f'base = "fine-tune"\n{tables}')
    schedule = load_recipe(str(tmp_path / "r.toml"), start=start).schedule
    assert (schedule.batch, schedule.rate) == (batch, 0.5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('base = "fine-tune"\n[when.line.schedule]\npases = 3', "schedule.pases"),
        ('base = "fine-tune"\n[when.lines.schedule]\nbatch = 3', "when"),
        ('base = "fine-tune"\nwhen = 3', "when"),
        ('base = "field"\n[when.line.schedule]\nbatch = 3', "when"),
    ],
)
def test_a_mistake_in_a_when_table_is_named(tmp_path, text, cause):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(TrainingError, match=cause):
        load_recipe(str(tmp_path / "r.toml"), start="field")


def test_the_epochs_asked_for_overrule_a_when_table(tmp_path):
    (tmp_path / "r.toml").write_text('base = "fine-tune"\n[when.line.schedule]\nexamples = 999')
    schedule = load_recipe(str(tmp_path / "r.toml"), start="field", passes=3).schedule
    assert (schedule.passes, schedule.examples) == (3, 0)


def test_a_recipe_saved_by_notepad_loads(tmp_path):
    (tmp_path / "r.toml").write_bytes(b"\xef\xbb\xbf[schedule]\r\nrate = 1\r\n")
    assert load_recipe(str(tmp_path / "r.toml")).schedule.rate == 1
