"""Where the files that come with the package are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]  # inside Triton it is reached by a link
# A wheel carries the repository inside this package. In a checkout it stands where Docker mounts it from.
_IN_WHEEL = _PACKAGE / "model_repository"

REPOSITORY = _IN_WHEEL if _IN_WHEEL.is_dir() else _PACKAGE.parents[1] / "serving" / "model_repository"
MODEL_NAME, FIELD_MODEL_NAME = "lenet5", "lenet5_field"
MNIST_SAMPLE = _PACKAGE / "sample" / "sample-images-idx3-ubyte.gz"


def graph_of(name: str) -> Path:
    return REPOSITORY / name / "1" / "model.onnx"


MODEL, FIELD_MODEL = graph_of(MODEL_NAME), graph_of(FIELD_MODEL_NAME)
# They are a part of preprocessing, and so belong to the release and not to a repository.
CHARACTER_FINDER, LINE_FINDER = (_PACKAGE / "vision" / f"{name}-finder.onnx" for name in ("character", "line"))
QUICK_FINDER = _PACKAGE / "vision" / "quick-finder.onnx"
FINDERS = tuple(sorted(_PACKAGE.glob("vision/*-finder.onnx")))
