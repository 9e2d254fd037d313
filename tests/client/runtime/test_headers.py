import gc
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import pytest

from lenet import Client, InputError
from lenet.runtime.headers import Headers

TOKEN = {"Authorization": "Bearer s3cret"}


def test_a_pickled_client_holds_no_value_and_still_has_it_in_this_process(server, sample):
    with Client(server.url("http"), headers=TOKEN) as client:
        stored = pickle.dumps(client.pinned())
        assert b"s3cret" not in stored
        with pickle.loads(stored) as copy:
            assert dict(copy.settings.headers) == TOKEN
            assert copy.predict(sample[0][0]).label == "7"


def test_the_values_reach_the_workers_of_a_process_pool():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(dict, Headers(TOKEN)).result() == TOKEN


def test_elsewhere_they_come_from_the_environment_or_are_missed_by_name(server, sample, monkeypatch):
    with Client(server.url("http"), headers=TOKEN) as client:
        stored = pickle.dumps(client)
    del client
    gc.collect()
    with pytest.raises(InputError, match=r"Authorization.*LENET_HEADERS"):
        pickle.loads(stored).predict(sample[0][0])
    monkeypatch.setenv("LENET_HEADERS", "authorization: Bearer other\nUnrelated: 1")
    assert dict(pickle.loads(stored).settings.headers) == {"Authorization": "Bearer other"}
