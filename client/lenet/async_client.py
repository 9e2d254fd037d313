"""`Client` for asyncio programs."""

import os
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, Self, TypeVar

from lenet.arrays import Outputs, Pixels
from lenet.client import Client, check_is_many
from lenet.errors import LenetError
from lenet.files.images import ImageLike
from lenet.files.writing import StrPath
from lenet.model.card import ModelCard
from lenet.pages.results import Page
from lenet.readers.constraints import LengthLike
from lenet.readers.many import CHUNK
from lenet.results import Prediction, Reading

if TYPE_CHECKING:
    from lenet.datasets.stack import Sources

Result = TypeVar("Result")
Images = Iterable[ImageLike] | AsyncIterable[ImageLike]

_MOST_CALLS = 128  # at once; further ones wait their turn


class AsyncClient:
    """Takes the arguments of `Client`, and connects on entering `async with` or at the first call.

    Normalising an image is work for a CPU, which would hold up the event loop. So each call runs the one `Client`
    in a thread. A cancelled call returns at once, and its thread at the call's deadline or on `aclose`.
    """

    def __init__(self, model: str | os.PathLike[str] | None = None, **options: Any) -> None:
        self._threads = ThreadPoolExecutor(_MOST_CALLS)
        self._opening = partial(Client, model, **options)
        self._client: Client | None = None
        self._closed = False

    async def _in_thread(self, call: Callable[[], Result]) -> Result:
        import asyncio  # slow to import, and a program that gets here has it already

        if self._closed:
            raise LenetError("this AsyncClient is closed; make a new one")
        return await asyncio.wrap_future(self._threads.submit(call))

    async def _connected(self) -> Client:
        if self._client is None:
            opened = await self._in_thread(self._opening)
            if self._client is None:
                self._client = opened
            else:  # another call was quicker
                opened.close()
        return self._client

    def _open_client(self) -> Client:
        if self._client is None:
            raise LenetError("this AsyncClient has not connected yet; use it in `async with`")
        return self._client

    @property
    def card(self) -> ModelCard:
        return self._open_client().card

    @property
    def device(self) -> str:
        return self._open_client().device

    async def predict(self, image: ImageLike) -> Prediction:
        return await self._in_thread(partial((await self._connected()).predict, image))

    async def infer(self, batch: Pixels) -> Outputs:
        return await self._in_thread(partial((await self._connected()).infer, batch))

    async def read(self, image: ImageLike, *, length: LengthLike | None = None, pattern: str | None = None) -> Reading:
        return await self._in_thread(partial((await self._connected()).read, image, length=length, pattern=pattern))

    def predict_many(self, images: Images) -> AsyncIterator[Prediction]:
        return self._many(images, Client.predict_many)

    def read_many(
        self, images: Images, *, length: LengthLike | None = None, pattern: str | None = None
    ) -> AsyncIterator[Reading]:
        return self._many(images, partial(Client.read_many, length=length, pattern=pattern))

    async def extract(
        self, source: "Sources", *, template: StrPath | None = None, pattern: str | None = None
    ) -> AsyncIterator[Page]:
        client = await self._connected()
        pages = await self._in_thread(partial(client.extract, source, template=template, pattern=pattern))
        while page := await self._in_thread(lambda: next(pages, None)):
            yield page

    async def _many(
        self, images: Images, call: Callable[[Client, Iterable[ImageLike]], Iterator[Result]]
    ) -> AsyncIterator[Result]:
        import asyncio

        check_is_many(images)
        loop = asyncio.get_running_loop()

        def pulled(source: AsyncIterator[ImageLike]) -> Iterable[ImageLike]:
            """The images of an asynchronous source, for the thread."""

            async def one() -> list[ImageLike]:
                async for image in source:
                    return [image]
                return []

            while found := asyncio.run_coroutine_threadsafe(one(), loop).result():
                yield found[0]

        client = await self._connected()
        source = pulled(aiter(images)) if isinstance(images, AsyncIterable) else images
        rows = await self._in_thread(partial(call, client, source))  # it may have a model to open
        while chunk := await self._in_thread(lambda: list(islice(rows, CHUNK))):
            for prediction in chunk:
                yield prediction

    async def aclose(self) -> None:
        self._closed = True
        if self._client:
            self._client.close()
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def __aenter__(self) -> Self:
        await self._connected()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
