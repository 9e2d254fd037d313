from dataclasses import replace

import pytest

from lenet import InputError
from lenet.runtime.address import Address


def test_what_a_url_leaves_out_is_the_usual():
    base = Address("grpc", "triton", 8001, "lenet5", "")
    assert Address.parse("grpc://triton") == Address.parse("GRPC://triton:8001/") == base
    assert Address.parse("https://[::1]/mine/12") == replace(
        base, scheme="https", host="[::1]", port=443, name="mine", version="12"
    )


@pytest.mark.parametrize(
    "bad", ["ftp://triton", "grpc://", "grpc://triton:99999", "http://a/b/c", "http://a/../b", "http://me:secret@a"]
)
def test_a_bad_url_is_refused_without_being_quoted(bad):
    with pytest.raises(InputError) as refusal:
        Address.parse(bad)
    assert "secret" not in str(refusal.value)
