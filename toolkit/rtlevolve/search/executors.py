"""Where jobs run: in this process, or in workers on this machine."""

import contextlib
import functools
import queue
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from rtlevolve.core.errors import RtlevolveError, ToolError
from rtlevolve.search.jobs import Job, Output, Toolbox, fault, perform
from rtlevolve.tools.worker import Spares, Worker, WorkerStartError, pack


@dataclass(frozen=True)
class Done:
    number: int
    output: Output
    seconds: float


Deliver = Callable[[Done | RtlevolveError], None]
"""Called from any thread, once for each job that is not cancelled. An error ends the run."""


class Executor(Protocol):
    @property
    def slots(self) -> int:
        """How many jobs can run at once."""

    def submit(self, number: int, job: Job) -> None: ...

    def cancel(self, number: int) -> None:
        """Drop the job, or end it if it has begun."""

    def close(self) -> None:
        """Returns once no process or temp file is left."""


class InlineExecutor:
    slots = 1

    def __init__(self, toolbox: Toolbox, deliver: Deliver) -> None:
        self._toolbox = toolbox
        self._deliver = deliver

    def submit(self, number: int, job: Job) -> None:
        began = time.monotonic()
        output = perform(job, self._toolbox)
        self._deliver(Done(number, output, time.monotonic() - began))

    def cancel(self, number: int) -> None:
        """Every job has ended by the time that `submit` returns."""

    def close(self) -> None:
        """There is nothing to release."""


def run_in(
    worker: Worker, number: int, job: Job, seconds: float, cancelled: Callable[[], bool]
) -> Done | RtlevolveError:
    began = time.monotonic()
    try:
        worker.start(cancelled)
        began = time.monotonic()
        output = worker.call(functools.partial(perform, job), seconds, cancelled)
    except WorkerStartError as error:
        return error
    except Exception as error:
        output = fault(error)
    return Done(number, output, time.monotonic() - began)


class LocalExecutor:
    """A thread feeds each worker, so that no worker waits for the engine between jobs."""

    def __init__(
        self,
        toolbox: Toolbox,
        deliver: Deliver,
        slots: int,
        seconds: float,
        memory: int,
        spares: Spares | None = None,
    ) -> None:
        self.slots = slots
        self._deliver = deliver
        self._seconds = seconds
        self._waiting: queue.SimpleQueue[tuple[int, Job] | None] = queue.SimpleQueue()
        self._wanted: set[int] = set()
        self._running: dict[int, Worker] = {}
        self._lock = threading.Lock()
        self._closed = False
        state = pack(toolbox)
        self._workers = [Worker(state, memory, spares) for _ in range(slots)]
        self._threads = [
            threading.Thread(target=self._feed, args=(worker,), daemon=True)
            for worker in self._workers
        ]
        for thread in self._threads:
            thread.start()

    def submit(self, number: int, job: Job) -> None:
        self._wanted.add(number)
        self._waiting.put((number, job))

    def cancel(self, number: int) -> None:
        with self._lock:
            self._wanted.discard(number)
            if number in self._running:
                self._running[number].interrupt()

    def close(self) -> None:
        self._closed = True
        for worker in self._workers:
            self._waiting.put(None)
            worker.interrupt()
        for thread in self._threads:
            thread.join()

    def _feed(self, worker: Worker) -> None:
        try:
            # A failure here comes up again with the first job.
            with contextlib.suppress(ToolError):
                worker.start(lambda: self._closed)
            while (item := self._waiting.get()) is not None:
                self._run(worker, *item)
        finally:
            worker.stop()

    def _run(self, worker: Worker, number: int, job: Job) -> None:
        def cancelled() -> bool:
            return self._closed or number not in self._wanted

        with self._lock:
            if cancelled():
                return
            self._running[number] = worker
        done = run_in(worker, number, job, self._seconds, cancelled)
        with self._lock:
            del self._running[number]
            was_cancelled = cancelled()
            self._wanted.discard(number)
        if was_cancelled:
            worker.stop()
        else:
            self._deliver(done)
