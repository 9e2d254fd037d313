import numpy as np
import pytest
import torch

from lenet import DatasetError
from lenet.datasets import open_dataset
from lenet.readers import READERS
from tests.support import contents, idx_bytes, write_idx

FORMS = {
    "square": lambda x: x,
    "flat": lambda x: x.reshape(len(x), -1),
    "0 to 1": lambda x: x / 255,
    "flat float32": lambda x: x.reshape(len(x), -1).astype(np.float32),
    "channels first": lambda x: x[:, None].astype(np.int64),
    "channels last": lambda x: x[..., None] / np.float32(255),
    "big-endian": lambda x: x.astype(">i2"),
    "from pandas": lambda x: np.asfortranarray(x.reshape(len(x), -1)),
    "Fortran square": np.asfortranarray,
    "dark on light": lambda x: 255 - x,
}


@pytest.mark.parametrize("form", FORMS)
def test_npy_and_npz(assert_clean, digits, labels, tmp_path, form):
    np.save(tmp_path / "X_test.npy", FORMS[form](digits))
    np.save(tmp_path / "y_test.npy", labels)
    np.save(tmp_path / "y_train.npy", labels[::-1])
    assert assert_clean(tmp_path / "X_test.npy") == list(map(str, range(40)))
    np.savez_compressed(tmp_path / "a.npz", images=FORMS[form](digits), labels=labels)
    assert_clean(tmp_path / "a.npz")


@pytest.mark.parametrize(
    "form",
    [
        lambda y: y.astype(float),
        lambda y: y[:, None],
        lambda y: np.eye(10)[y],
        lambda y: y.astype("U1"),
        lambda y: y.astype("S1"),
    ],
)
def test_labels_in_any_usual_form(assert_clean, digits, labels, tmp_path, form):
    np.savez(tmp_path / "a.npz", digits, form(labels))
    assert_clean(tmp_path / "a.npz")


def test_the_user_picks_among_kerass_splits(assert_clean, digits, labels, tmp_path):
    np.savez(tmp_path / "mnist.npz", x_train=digits[::-1], y_train=labels[::-1], x_test=digits, y_test=labels)
    assert_clean(tmp_path / "mnist.npz", split="test")
    assert contents(tmp_path / "mnist.npz", usual_split="train")[2] == list(map(str, labels[::-1]))
    for split in (None, "valid"):
        with pytest.raises(DatasetError, match="test, train; choose one with --split"):
            contents(tmp_path / "mnist.npz", split=split)


def test_and_among_those_of_a_folder_of_idx_files(assert_clean, digits, labels, tmp_path):
    write_idx(tmp_path / "MNIST" / "raw", digits, labels)
    assert_clean(tmp_path)
    write_idx(tmp_path / "MNIST" / "raw", digits[:5], labels[:5], split="train")
    assert_clean(tmp_path, split="test")
    with pytest.raises(DatasetError, match="--split"):
        contents(tmp_path)


def test_labels_given_apart(assert_clean, digits, labels, tmp_path):
    np.save(tmp_path / "a.npy", digits)
    np.save(tmp_path / "b.npy", labels)
    (tmp_path / "c").write_bytes(idx_bytes(labels))
    (tmp_path / "d.txt").write_text("".join(f"{label}\n" for label in labels))
    (tmp_path / "e.csv").write_text("id,label\n" + "".join(f"{row},{labels[row]}\n" for row in range(39, -1, -1)))
    assert_clean(tmp_path / "a.npy", labelled=False)
    for name in ("b.npy", "c", "d.txt", "e.csv"):
        assert_clean(tmp_path / "a.npy", tmp_path / name)
    for wrong in (labels[1:], np.tile(labels, 2)):
        np.save(tmp_path / "b.npy", wrong)
        with pytest.raises(DatasetError, match=f"holds {len(wrong)} labels"):
            contents(tmp_path / "a.npy", tmp_path / "b.npy")


def test_emnist_is_turned_upright_and_its_letters_are_not_digits(assert_clean, digits, labels, tmp_path):
    stored = digits.transpose(0, 2, 1)
    assert_clean(write_idx(tmp_path, stored, labels, split="emnist-digits-test"))
    assert_clean(write_idx(tmp_path, stored, labels, split="renamed"), transposed=True)
    assert contents(write_idx(tmp_path, stored[:2], np.array([1, 26]), split="emnist-letters-test"))[2] == ["A", "Z"]


def test_an_array_that_may_be_emnist_gets_a_note(assert_clean, digits, labels, tmp_path):
    np.savez(tmp_path / "emnist_digits.npz", digits, labels)
    assert_clean(tmp_path / "emnist_digits.npz")
    assert "--transposed" in open_dataset(tmp_path / "emnist_digits.npz").notes[0]


@pytest.mark.parametrize("form", FORMS)
def test_an_array_in_memory(assert_clean, digits, labels, form):
    assert_clean(FORMS[form](digits), labels)


def test_tensors_and_lists(assert_clean, digits, labels):
    assert_clean(torch.tensor(digits / 255, requires_grad=True)[:, None], torch.tensor(labels))
    assert_clean(list(digits), labels.tolist())
    assert_clean(digits, labelled=False)
    assert contents(digits[:3], ["007", None, 4])[2] == ["007", "", "4"]
    with pytest.raises(DatasetError, match="holds 39 labels"):
        contents(digits, labels[1:])
    with pytest.raises(DatasetError, match="one array of images"):
        contents([digits[0], digits[1, 1:]])


def test_a_job_can_tell_one_array_from_another(digits, labels):
    same, *others = [(digits.copy(), labels), (digits[::-1], labels), (digits, labels[::-1])]
    identity = open_dataset(digits, labels).identity()
    assert identity == open_dataset(*same).identity()
    assert identity not in [open_dataset(*other).identity() for other in others]


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a pickle was loaded",)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.array([Trap()]), "pickled"),
        (np.zeros((0, 28, 28)), "no images"),
        (np.zeros((5, 785)), "save any labels apart"),
        (np.zeros((28, 28)), r"\[N, H, W\]"),
        (np.zeros((64, 64)), r"\[N, H, W\]"),
        (np.zeros((90, 60, 3)), r"\[N, H, W\]"),
    ],
)
def test_what_is_no_set_of_images_is_named(tmp_path, array, cause):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(DatasetError, match=cause):
        contents(tmp_path / "a.npy")


@pytest.mark.parametrize("name", ["a.npy", "fortran.npy", "a.npz"])
@pytest.mark.parametrize("kept", [0.002, 0.5, 0.9999])
def test_a_cut_off_file_is_an_error(digits, tmp_path, name, kept):
    path = tmp_path / name
    (np.savez if name.endswith("z") else np.save)(path, np.asfortranarray(digits) if "fortran" in name else digits)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(DatasetError, match="cut off"):
        contents(path)


@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_the_quick_way_for_arrays_gives_what_the_slow_way_does(sample, dtype):
    images = sample[0].astype(dtype)
    images[3], images[4], images[5], images[6] = 0, 255 - images[4], np.roll(images[5], 4, axis=1), images[6] // 16
    if dtype is np.float64:
        images[7, 0, 0], images[8] = np.nan, images[8] / 255
    quick, slow = READERS["handwriting"].prepare_at_once(images), READERS["handwriting"].prepare(list(images))
    assert np.array_equal(quick.inputs, slow.inputs)
    assert np.array_equal(quick.reasons, slow.reasons)
    assert quick.errors == slow.errors
