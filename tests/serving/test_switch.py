import shutil

import pytest

from lenet import Client, DeadlineError
from lenet.model import shipped
from lenet_serving.server import Ports, serve
from lenet_serving.switch import switch, wait_for
from tests.support import assert_one_line_error, edit_weights, lenet


@pytest.fixture
def repository(second_version, tmp_path):
    return shutil.copytree(second_version, tmp_path / "models")


def answering_version(server, batch):
    with Client(server.url("grpc")) as client:
        client.infer(batch[:1])
        return client.model.version


def test_without_a_server_nothing_is_said_to_be_live(repository):
    done = lenet("switch", 2, "--repository", repository)
    assert done.returncode == 0
    assert "is now set to version 2" in done.stderr
    assert "is live" not in done.stderr


def test_after_waiting_the_very_next_request_gets_the_version(repository, batch):
    with serve(repository, Ports.any_free()) as server:
        urls = [server.url("grpc"), server.url("http")]
        wait_for(urls, "lenet5", 2, switch(str(repository), "lenet5", 2))
        assert answering_version(server, batch) == "2"
        done = lenet("switch", 1, "--repository", repository, "--wait", urls[0], "--wait", urls[1])
        assert done.stderr.splitlines()[-1] == f"version 1 of lenet5 is live on {urls[0]}, {urls[1]}"
        assert answering_version(server, batch) == "1"
        done = lenet("export", "field", "--repository", repository, "--name", "new", "--wait", urls[0])
        assert done.stderr.splitlines()[-1] == f"version 1 of new is live on {urls[0]}"
        with Client(f"{urls[0]}/new") as client:
            assert client.reads_fields


def test_a_version_that_was_changed_after_export_is_waited_for_under_its_new_fingerprint(repository):
    exported = Client(graph := repository / "lenet5" / "2" / "model.onnx").card.fingerprint
    edit_weights(graph, 1.1)
    with serve(repository, Ports.any_free()) as server:
        wait_for([server.url("grpc")], "lenet5", 2, fingerprint := switch(repository, "lenet5", 2))
        with Client(server.url("grpc")) as client:
            assert client.card.fingerprint == fingerprint != exported


def test_a_server_on_another_repository_runs_out_the_time(repository, server):
    done = lenet("switch", 2, "--repository", repository, "--wait", server.url("grpc"), "--timeout", 0.5)
    assert_one_line_error(done, "version 2 is not live after 0.5 s", "answers with version 1")
    assert "is now set to version 2" in done.stderr


def test_the_same_number_is_not_enough_and_every_server_counts(server, client, dead_port):
    with pytest.raises(DeadlineError, match=f"version 1, model {client.card.fingerprint}"):
        wait_for([server.url("http")], "lenet5", 1, "another", timeout=0.1)
    with pytest.raises(DeadlineError, match="cannot reach"):
        wait_for(
            [server.url("http"), f"grpc://127.0.0.1:{dead_port}"], "lenet5", 1, client.card.fingerprint, timeout=0.1
        )


@pytest.mark.parametrize("url", ["127.0.0.1:{}", "grpc://127.0.0.1:{}/lenet5/2", "grpc://127.0.0.1:{}/other"])
def test_a_url_that_cannot_show_the_switch_is_refused_before_it(repository, dead_port, url):
    config = repository / shipped.MODEL_NAME / "config.pbtxt"
    before = config.read_text()
    assert_one_line_error(lenet("switch", 2, "--repository", repository, "--wait", url.format(dead_port)), "grpc://")
    assert config.read_text() == before
