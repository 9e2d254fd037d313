"""The guards, on the real server."""

import json
import socket
from urllib.parse import urlsplit

import pytest
import urllib3

from benchmarks.browser import reviewed
from lenet.review.app import create_app
from lenet.review.learner import Learner
from lenet.review.results import Results
from lenet.review.review import Review
from tests.support import assert_one_line_error, lenet


@pytest.fixture
def app(jobs):
    return create_app(Review(Results(jobs / "digits.csv")), Learner([]), "key", "ticket").test_client()


def post(app, path, body):
    return app.post(f"/key/{path}", json=body, headers={"Origin": "http://localhost"})


def test_only_loopback_with_the_key_the_host_and_the_origin_is_answered(jobs):
    with reviewed(jobs / "digits.csv") as served, urllib3.PoolManager(retries=False) as pool:
        address = urlsplit(served.address)
        root, body = f"http://{address.netloc}", json.dumps({"kind": "text", "text": "1"})

        def status(url, method="GET", **headers):
            headers |= {"Content-Type": "application/json"}
            return pool.request(method, url, body=body if method == "POST" else None, headers=headers).status

        with open("/proc/net/tcp") as table:  # noqa: PTH123
            assert f"0100007F:{address.port:04X} 00000000:0000 0A" in table.read()
        assert len(address.path) > 30
        for path in ("", "state", "items/0/crop", "static/main.js", "download/csv"):
            assert status(served.address + path) == 200
            assert status(f"{root}/{path}") == status(f"{root}/{'x' * 32}/{path}") == 403
            assert status(served.address + path, Host="example.test") in (400, 403)
            assert status(served.address + path, Origin="http://example.test") == 403
        answer = f"{served.address}items/0/answer"
        assert status(answer, "POST") == status(answer, "POST", Origin="http://127.0.0.1:1") == 403
        assert status(answer, "POST", Origin=root) == 200
        assert_one_line_error(lenet("review", jobs / "digits.csv", "--no-browser"), "already being reviewed")
    with reviewed(jobs / "digits.csv") as again:
        assert urlsplit(again.address).path != address.path


def test_a_port_that_is_taken_is_named(jobs):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = lenet("review", jobs / "digits.csv", "--no-browser", "--port", taken.getsockname()[1])
    assert_one_line_error(done, "choose another --port")


def test_the_browsers_ticket_works_once(app):
    assert app.get("/ticket/").location == "/key/"
    assert app.get("/ticket/").status_code == 403


def test_only_this_jobs_images_are_served(jobs):
    (jobs / "secret.png").write_bytes((jobs / "digits/3.png").read_bytes())
    (jobs / "digits.csv").write_text((jobs / "digits.csv").read_text().replace("3.png", "../secret.png"))
    results = Results(jobs / "digits.csv")
    app = create_app(Review(results), Learner([]), "key", "ticket").test_client()
    assert app.get(f"/key/items/{results.by_name['../secret.png']}/crop").status_code == 422
    for path in ("items/12/crop", "items/-1/crop", "images/12", "sheets/1", "static/../app.py", "static/%2e%2e/app.py"):
        assert app.get(f"/key/{path}").status_code == 404
    assert app.get("/key/items/0/crop").headers["Cache-Control"] == "no-store"


def test_what_is_no_answer_is_refused_and_what_was_pasted_is_cleaned(app):
    for body in ([], {}, {"kind": "undo"}, {"kind": "text", "text": 7}, {"kind": []}):
        assert post(app, "items/0/answer", body).status_code == 400
    for text in ("", " ", "a\nb", "\x00", "\ud800", "1" * 201):
        assert post(app, "items/0/answer", {"kind": "text", "text": text, "overrule": True}).status_code == 422
    assert post(app, "undo", {"number": "0"}).status_code == 404
    assert app.get("/key/state").json["answered"] == 0
    pasted = "\N{NO-BREAK SPACE}\N{MINUS SIGN}\N{FULLWIDTH DIGIT SEVEN} "
    assert post(app, "items/0/answer", {"kind": "text", "text": pasted, "overrule": True}).status_code == 200
    assert app.get("/key/items/0").json["text"] == "-7"
