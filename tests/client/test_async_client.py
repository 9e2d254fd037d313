import asyncio
import os
import signal

import numpy as np
import pytest

from lenet import AsyncClient, InputError, LenetError, UnavailableError


def test_gives_what_the_client_gives(server, client, sample, batch, expected):
    async def arriving():
        for digit in sample[0]:
            await asyncio.sleep(0)
            yield digit

    async def main():
        async with AsyncClient(server.url("grpc")) as remote:
            assert (remote.card, remote.device) == (client.card, "cpu")
            np.testing.assert_allclose((await remote.infer(batch))["distances"], expected, atol=1e-3)
            with pytest.raises(InputError):
                await remote.predict(b"junk")
            singly = await asyncio.gather(*map(remote.predict, sample[0]))
            listed = [row async for row in remote.predict_many(sample[0])]
            streamed = [row async for row in remote.predict_many(arriving())]
        with pytest.raises(LenetError, match="closed"):
            await remote.infer(batch)
        return singly, listed, streamed

    wanted = list(client.predict_many(sample[0]))
    singly, listed, streamed = asyncio.run(main())
    assert [row.guess for row in singly] == [row.guess for row in wanted]
    for rows in (listed, streamed):
        assert [(row.id, row.guess) for row in rows] == [(row.id, row.guess) for row in wanted]


def test_the_loop_runs_on_while_a_server_is_frozen(server, batch):
    async def main():
        async with AsyncClient(server.url("http")) as remote:
            os.kill(server.process.pid, signal.SIGSTOP)
            try:
                with pytest.raises(TimeoutError):
                    await asyncio.wait_for(remote.infer(batch), 0.2)
            finally:
                os.kill(server.process.pid, signal.SIGCONT)
            return await remote.infer(batch)

    assert len(asyncio.run(main())["distances"]) == len(batch)


def test_a_wrong_address_fails_at_the_first_call(dead_port, batch):
    with pytest.raises(UnavailableError):
        asyncio.run(AsyncClient(f"grpc://127.0.0.1:{dead_port}").infer(batch))
