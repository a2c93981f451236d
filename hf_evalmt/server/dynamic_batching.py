"""Dynamic batching: combines concurrent requests into one model call."""

import asyncio
import math
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from threading import Event

from ..inference.batching import ProgressCallback

MAX_BATCH_SIZE = 256  # a batch with this many items accepts no further request
BATCH_TIMEOUT_SECONDS = 0.003  # an incomplete batch starts after this long without a new request


class _BatchAbortedError(Exception):
    """Raised by the progress callback, to stop a model call."""


@dataclass(eq=False)
class _PendingRequest[Item, Result]:
    items: Sequence[Item]
    cost: int
    future: asyncio.Future[list[Result]]


class DynamicBatcher[Item, Result]:
    """Calls `process_batch(items, progress_callback, worker_count)` on `executor`, up to `worker_count` at a time.

    The clients are divided evenly among the workers, so that no core waits for another's longest sentence. A client
    usually sends its next request right after a response, so a batch waits briefly for its expected number of requests.
    A single client never waits, and its batch gets all workers. Use an instance from one event loop only.
    """

    def __init__(
        self,
        process_batch: Callable[[list[Item], ProgressCallback, int], list[Result]],
        executor: Executor,
        worker_count: int,
    ) -> None:
        self._process_batch = process_batch
        self._executor = executor
        self._worker_count = worker_count
        self._pending_requests: deque[_PendingRequest[Item, Result]] = deque()
        self._running_batches: dict[asyncio.Task[None], int] = {}  # each with its request count
        self._request_arrived = asyncio.Event()
        self._recent_client_count = 0  # when the last batch finished
        self._dispatcher: asyncio.Task[None] | None = None

    @property
    def _client_count(self) -> int:
        return len(self._pending_requests) + sum(self._running_batches.values())

    @property
    def _requests_per_batch(self) -> int:
        return math.ceil(max(self._recent_client_count, self._client_count) / self._worker_count)

    async def submit_request(self, items: Sequence[Item], cost: int) -> list[Result]:
        """Queue `items` as one request, and return their results. Cancelling the caller cancels the request.

        `cost` is the request's amount of work, relative to other requests.
        """
        if not items:
            return []
        request = _PendingRequest[Item, Result](items, cost, asyncio.get_running_loop().create_future())
        self._pending_requests.append(request)
        self._request_arrived.set()
        if self._dispatcher is None or self._dispatcher.done():
            self._dispatcher = asyncio.create_task(self._dispatch_batches())
        try:
            return await request.future
        except asyncio.CancelledError:
            if request in self._pending_requests:
                self._pending_requests.remove(request)
            raise

    async def _dispatch_batches(self) -> None:
        """Start batches until no request is pending."""
        while self._pending_requests:
            while len(self._running_batches) == self._worker_count:
                await asyncio.wait(self._running_batches, return_when=asyncio.FIRST_COMPLETED)
            with suppress(TimeoutError):
                while len(self._pending_requests) < min(self._requests_per_batch, MAX_BATCH_SIZE):
                    self._request_arrived.clear()
                    await asyncio.wait_for(self._request_arrived.wait(), BATCH_TIMEOUT_SECONDS)
            worker_count = self._worker_count if self._client_count == 1 else 1
            batch = self._dequeue_batch(self._requests_per_batch)
            task = asyncio.create_task(self._run_batch(batch, worker_count))
            self._running_batches[task] = len(batch)
            task.add_done_callback(self._on_batch_done)

    def _dequeue_batch(self, max_request_count: int) -> list[_PendingRequest[Item, Result]]:
        batch: list[_PendingRequest[Item, Result]] = []
        item_count = 0
        while self._pending_requests and len(batch) < max_request_count and item_count < MAX_BATCH_SIZE:
            batch.append(self._pending_requests.popleft())
            item_count += len(batch[-1].items)
        return batch

    def _on_batch_done(self, task: asyncio.Task[None]) -> None:
        self._recent_client_count = self._client_count
        del self._running_batches[task]

    def _process_until_aborted(self, items: list[Item], worker_count: int, aborted: Event) -> list[Result] | None:
        """Return the results of `items`, or None if `aborted` is set in the meantime. This runs on the executor."""

        def check_aborted(_completed_count: int) -> None:
            if aborted.is_set():
                raise _BatchAbortedError

        # Suppressing it in this thread frees the traceback, which closes the model's generators and thread pools.
        with suppress(_BatchAbortedError):
            check_aborted(0)
            return self._process_batch(items, check_aborted, worker_count)
        return None

    async def _run_batch(self, batch: list[_PendingRequest[Item, Result]], worker_count: int) -> None:
        """Resolve each request's future.

        A failed batch is retried request by request, to isolate the failure. A batch restarts without its cancelled
        requests once they make up half of its cost, so restarts at most double the work.
        """
        batch = [request for request in batch if not request.future.cancelled()]
        if not batch:
            return
        aborted = Event()

        def abort_if_mostly_cancelled(future: asyncio.Future[list[Result]]) -> None:
            if future.cancelled():
                cancelled_cost = sum(request.cost for request in batch if request.future.cancelled())
                if 2 * cancelled_cost >= sum(request.cost for request in batch):
                    aborted.set()

        for request in batch:
            request.future.add_done_callback(abort_if_mostly_cancelled)
        items = list(chain.from_iterable(request.items for request in batch))
        loop = asyncio.get_running_loop()
        try:
            results = await loop.run_in_executor(
                self._executor, self._process_until_aborted, items, worker_count, aborted
            )
        except Exception as error:
            if len(batch) > 1:
                for request in batch:
                    await self._run_batch([request], worker_count)
            elif not batch[0].future.cancelled():
                batch[0].future.set_exception(error)
            return
        if results is None:
            await self._run_batch(batch, worker_count)
            return
        result_iterator = iter(results)
        for request in batch:
            request_results = list(islice(result_iterator, len(request.items)))
            if not request.future.cancelled():
                request.future.set_result(request_results)
