"""A long-lived Python process that runs calls under hard limits, and is replaced when it breaks."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any

import cloudpickle

from rtlevolve.core.errors import ToolError, ToolTimeoutError
from rtlevolve.tools import keeper
from rtlevolve.tools.scratch import unused_scratch_path

_START_SECONDS = 300
_CLEANUP_SECONDS = 30
# One core to a worker, and the same order of sets in every worker.
_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONHASHSEED": "0"}


class WorkerStartError(ToolError):
    """No call can succeed, since the worker's state does not load."""


def pack(state: object) -> bytes:
    """The state of a Worker, which may hold closures and classes of the main script."""
    packed: bytes = cloudpickle.dumps(state)
    return packed


@dataclass(frozen=True)
class _Running:
    keeper: subprocess.Popen[bytes]
    channel: Connection
    folder: Path

    def cut_lifeline(self) -> None:
        assert self.keeper.stdin is not None
        self.keeper.stdin.close()

    def stop(self) -> int:
        self.cut_lifeline()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.keeper.wait(_CLEANUP_SECONDS)
        if self.keeper.returncode is None or self.keeper.returncode < 0:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.keeper.pid, signal.SIGKILL)
            shutil.rmtree(self.folder, ignore_errors=True)
        self.channel.close()
        return self.keeper.wait()


class Spares:
    """Processes that load code while their owner still works out the state for its Workers."""

    def __init__(self) -> None:
        self._waiting: list[_Running] = []

    def add(self, count: int, memory: int, warm_up: Callable[[], object]) -> None:
        for _ in range(count):
            self._waiting.append(_spawn(memory, warm_up))

    def take(self) -> _Running | None:
        with contextlib.suppress(IndexError):
            # It sends nothing before it has a state, so this means that it died.
            while (spare := self._waiting.pop()).channel.poll():
                spare.stop()
            return spare
        return None

    def close(self) -> None:
        while spare := self.take():
            spare.stop()


class Worker:
    """One thread makes the calls; any thread may interrupt them."""

    def __init__(self, state: bytes, memory: int, spares: Spares | None = None) -> None:
        self._state = state
        self._memory = memory
        self._spares = spares or Spares()
        self._running: _Running | None = None
        self._lock = threading.Lock()

    def start(self, cancelled: Callable[[], bool] = bool) -> Connection:
        """Raises ToolError if `cancelled`, which is read in step with `interrupt`."""
        if self._running is not None and self._running.channel.poll():
            self.stop()  # It died while idle, which should cost nothing.
        with self._lock:
            if cancelled():
                raise ToolError("the call was cancelled")
            if self._running is not None:
                return self._running.channel
            self._running = self._spares.take() or _spawn(self._memory)
        channel = self._running.channel
        _, fault, _ = self._exchange(channel, lambda: channel.send_bytes(self._state), None)
        if fault is not None:
            self.stop()
            raise WorkerStartError(f"a worker cannot start: {fault}")
        return channel

    def call(
        self, function: Callable[[Any], Any], seconds: float, cancelled: Callable[[], bool] = bool
    ) -> Any:
        """`function(state)`. Raises ToolError if it fails, crashes, hangs or grows too large."""
        channel = self.start(cancelled)
        result, fault, worn = self._exchange(channel, lambda: channel.send(function), seconds)
        if worn:
            self.stop()
        if fault is not None:
            raise ToolError(fault)
        return result

    def interrupt(self) -> None:
        with self._lock:
            if self._running is not None:
                self._running.cut_lifeline()

    def stop(self) -> int:
        """Returns once nothing of the worker is left, with the status that it ended with."""
        with self._lock:
            running, self._running = self._running, None
        return 0 if running is None else running.stop()

    def _exchange(
        self, channel: Connection, send: Callable[[], None], seconds: float | None
    ) -> tuple[Any, str | None, bool]:
        seconds = seconds or _START_SECONDS
        try:
            send()
            if channel.poll(seconds):
                reply: tuple[Any, str | None, bool] = channel.recv()
                return reply
        except (EOFError, OSError):
            # Give the keeper a moment to learn how the worker ended.
            with contextlib.suppress(subprocess.TimeoutExpired):
                if self._running is not None:
                    self._running.keeper.wait(2)
            raise ToolError(self._cause(self.stop())) from None
        self.stop()
        raise ToolTimeoutError(f"the worker ran past {seconds:g} s")

    def _cause(self, status: int) -> str:
        if status == keeper.OUT_OF_MEMORY:
            return f"the worker grew past {self._memory >> 20} MiB"
        if 128 < status < 128 + signal.NSIG:
            return f"the worker died: {signal.strsignal(status - 128)}"
        return "the worker died"


def _spawn(memory: int, warm_up: Callable[[], object] = object) -> _Running:
    ours, theirs = Pipe()
    ours.send(warm_up)
    # Named here but made by the keeper, so that it never exists without someone to remove it.
    folder = unused_scratch_path()
    inherited = {name: value for name, value in os.environ.items() if "API_KEY" not in name}
    arguments = [str(theirs.fileno()), str(folder), str(memory)]
    with theirs:
        try:
            process = subprocess.Popen(
                [sys.executable, "-P", keeper.__file__, *arguments],
                env={**inherited, **_ENVIRONMENT, "PYTHONPATH": os.pathsep.join(sys.path)},
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=0,
            )
        except OSError as error:
            ours.close()
            raise WorkerStartError(f"a worker cannot start: {error.strerror}") from None
    return _Running(process, ours, folder)
