import pytest

from benchmarks import check_gpu
from lenet_serving.server import Ports


def test_every_step_but_docker_and_the_gpu_passes_against_lenet_serve(tmp_path, capsys):
    assert check_gpu.main(["--cpu", "--quick", "--plot", str(tmp_path / "plot.png")]) == 0
    printed = capsys.readouterr().out
    for title in (
        "Where it ran",
        "Parity",
        "Alternating shapes",
        "The graph",
        "One picture",
        "Bulk",
        "The whole job",
        "Where the time goes",
    ):
        assert f"### {title}" in printed
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_a_server_that_fell_back_on_the_cpu_fails(server):
    with pytest.raises(check_gpu.CheckError, match="Triton runs lenet5 on cpu, not on cuda"):
        check_gpu.check_device(server.ports, "cuda")
    with pytest.raises(check_gpu.CheckError, match="finder as KIND_CPU, not on cuda"):
        check_gpu.check_endpoints(server.ports, "cuda")


def test_a_server_that_is_slowed_by_more_than_is_allowed_fails(server):
    with pytest.raises(check_gpu.CheckError, match="a change of shape slows lenet5 and lenet5_field"):
        check_gpu.check_shapes(server.ports, most=0, rounds=1)


def test_a_server_that_does_not_answer_fails_parity(dead_port):
    with pytest.raises(check_gpu.CheckError, match=r"field on grpc://.* cannot reach"):
        check_gpu.check_parity(Ports(dead_port, dead_port, dead_port), "cpu")
