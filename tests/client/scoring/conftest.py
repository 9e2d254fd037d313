import cv2
import pytest

from lenet import Client
from lenet.datasets import open_dataset
from lenet.scoring import score
from tests.support import png, write_files


@pytest.fixture(scope="session")
def pile(sample, tmp_path_factory):
    """Class folders with enough pictures that a job takes seconds, and one that is unreadable."""
    pictures = [png(~cv2.resize(digit, (70, 70))) for digit in sample[0]]
    files = {f"{sample[1][n % 500]}/{n:05}.png": pictures[n % 500] for n in range(9000)}
    return write_files(tmp_path_factory.mktemp("pile"), files | {"3/broken.png": pictures[0][:200]})


@pytest.fixture(scope="session")
def whole_result(pile, tmp_path_factory):
    """The pile's result from a job that nothing disturbed."""
    out = tmp_path_factory.mktemp("whole") / "out.csv"
    with Client() as client:
        score(client, open_dataset(pile), out)
    return out
