"""Keeps servers that have Yosys loaded: one for each thread that needs it at the same time."""

import atexit
import contextlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from rtlevolve.core.errors import ToolError, ToolTimeoutError
from rtlevolve.tools import process, yosys_server
from rtlevolve.tools.process import DEFAULT_MEMORY, Finished
from rtlevolve.tools.scratch import scratch_folder

_START_SECONDS = 300
_CLOSE_SECONDS = 10


class _Server:
    def __init__(self, packages: Path) -> None:
        self._complaints = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = process.start(
            [sys.executable, "-IS", yosys_server.__file__, str(packages)],
            Path("/"),
            {},
            (subprocess.PIPE, subprocess.PIPE, self._complaints),
        )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def run(self, script: str, folder: Path, seconds: float) -> Finished:
        with scratch_folder() as temp, (temp / "log").open("w+b") as log:
            job = {
                "script": script,
                "folder": folder.absolute(),
                "temp": temp,
                "log": log.name,
                "limits": list(process.limits(seconds, DEFAULT_MEMORY).items()),
            }
            assert self._process.stdin is not None
            with contextlib.suppress(BrokenPipeError):
                self._process.stdin.write(json.dumps(job, default=str).encode() + b"\n")
            try:
                with process.supervised(self._reply(_START_SECONDS)):
                    status = self._reply(seconds)
            except BaseException:
                # Before its folders go, and as its next reply would belong to this job.
                self.close()
                raise
            return Finished(status, process.tail(log), "")

    def close(self) -> None:
        try:
            self._process.communicate(timeout=_CLOSE_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._complaints.close()

    def _reply(self, seconds: float) -> int:
        assert self._process.stdout is not None
        if not process.is_readable(self._process.stdout.fileno(), seconds):
            raise ToolTimeoutError(f"Yosys ran past {seconds:g} s")
        if not (line := self._process.stdout.readline()):
            last = process.tail(self._complaints).strip().rpartition("\n")[2]
            raise ToolError(f"Yosys crashed with status {self._process.wait()}: {last}")
        return int(line)


_idle: list[_Server] = []


def run_script(packages: Path, script: str, folder: Path, seconds: float) -> Finished:
    """As `process.run`, for a script in `folder` and the pyosys that lies in `packages`."""
    server = _take() or _Server(packages)
    finished = server.run(script, folder, seconds)
    _idle.append(server)
    return finished


def close_idle() -> None:
    while server := _take():
        server.close()


def _take() -> _Server | None:
    with contextlib.suppress(IndexError):
        while not (server := _idle.pop()).is_alive:
            server.close()
        return server
    return None


atexit.register(close_idle)
os.register_at_fork(after_in_child=_idle.clear)
