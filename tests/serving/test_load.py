"""The endpoints of the real Triton, with more work than they can do. `benchmarks.load` has the times and the memory."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tritonclient.grpc

from benchmarks.load import photo_of
from lenet.workers import cores
from lenet_serving.lanes import Lane
from tests.support import inferences, png, posted, wait_until

MODEL = "lenet5_image"


@pytest.fixture(scope="module")
def photo(sample):
    """Of 12 megapixels, and slow to decode for its few bytes."""
    return png(np.kron(np.pad(~sample[0][0], ((1, 1), (6, 6)), constant_values=255), np.ones((100, 100), "u1")))


@pytest.fixture
def sending(server):
    """Starts a request over gRPC, and gives what cancels it. Each outcome goes to the queue."""
    outcomes, calls = queue.Queue(), []

    def send(files):
        tensor = tritonclient.grpc.InferInput("file", [len(files), 1], "BYTES")
        tensor.set_data_from_numpy(np.array(files, object)[:, None])
        calls.append(plain.async_infer(MODEL, [tensor], lambda result, error: outcomes.put(error or result)))
        return calls[-1]

    with tritonclient.grpc.InferenceServerClient(f"127.0.0.1:{server.ports.grpc}") as plain:
        yield send, outcomes
        for call in calls:
            call.cancel()


def test_others_pass_a_long_request_and_its_work_ends_when_its_caller_hangs_up(server, sending, photo, sample):
    (send, outcomes), before = sending, inferences(server)["lenet5"]
    call = send([photo] * 80)
    wait_until(lambda: inferences(server)["lenet5"] > before)
    for file in (png(sample[0][0]), photo):
        assert posted(server, MODEL, [file])[1]["label"] == ["7"]
    assert outcomes.empty()
    call.cancel()
    # Large requests take turns, so this one ends after as many of the other's photos, unless those are dropped.
    at_the_end = inferences(server)["lenet5"]
    assert posted(server, MODEL, [photo] * 8 * cores())[0] == 200
    assert inferences(server)["lenet5"] - at_the_end - 8 * cores() <= 2 * cores()


def test_what_does_not_fit_is_refused_with_a_status_to_retry_and_small_requests_go_on(server, sending, photo, sample):
    send, outcomes = sending
    calls = [send([photo] * 80) for _ in range(33)]
    refusal = outcomes.get(timeout=60)
    assert (refusal.status(), refusal.message()) == (
        "StatusCode.UNAVAILABLE",
        f"{MODEL} has a full queue; try again shortly",
    )
    assert posted(server, MODEL, [photo])[0] == 503
    assert posted(server, MODEL, [png(sample[0][0])])[1]["label"] == ["7"]
    for call in calls:
        call.cancel()
    wait_until(lambda: posted(server, MODEL, [photo])[0] == 200)


def test_callers_at_once_each_get_their_own_rows_in_order(server, client, sample):
    files = [photo_of(digit, (320, 240)) for digit in sample[0][:12]]
    guesses = [row.guess for row in client.predict_many(files)]
    orders = [np.random.default_rng(seed).integers(12, size=size) for seed, size in enumerate((1, 3, 16, 70, 2, 40))]
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda order: posted(server, MODEL, [files[n] for n in order]), orders))
    assert [outputs["guess"] for _, outputs in replies] == [[guesses[n] for n in order] for order in orders]


def test_a_lane_is_bounded_in_requests_and_in_bytes_and_a_failure_frees_its_place():
    lane, go, answered = Lane(1, most_requests=3, most_bytes=100), threading.Event(), threading.Event()

    def failing():
        go.wait(60)
        raise MemoryError

    assert [lane.take(size, failing) for size in (60, 41, 40, 0, 0)] == [True, False, True, True, False]
    go.set()
    wait_until(lambda: lane.take(100, answered.set))
    lane.drain()
    assert answered.is_set()
