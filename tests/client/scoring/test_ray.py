import os

from tests.support import assert_same_rows, lenet

# Never somebody's cluster: each test starts a Ray of its own, on loopback.
LOCAL = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}


def test_ray_gives_the_same_rows(pile, whole_result, tmp_path):
    done = lenet("score", pile, "--out", tmp_path / "out.csv", "--engine", "ray", env=LOCAL)
    assert done.returncode == 3, done.stderr
    assert done.stdout.startswith("images")
    assert_same_rows(tmp_path / "out.csv", whole_result)


def test_and_so_does_ray_against_triton(server, pile, tmp_path):
    arguments = ("score", pile / "[37]" / "*0.png", "--model", server.url("grpc"), "--out")
    done = lenet(*arguments, tmp_path / "ray.csv", "--engine", "ray", env=LOCAL)
    assert done.returncode == 0, done.stderr
    lenet(*arguments, tmp_path / "local.csv")
    assert_same_rows(tmp_path / "ray.csv", tmp_path / "local.csv")
