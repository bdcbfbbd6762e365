"""Runs a program under limits, and leaves nothing of it behind."""

import contextlib
import math
import os
import resource
import selectors
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from rtlevolve.core.errors import ToolError, ToolTimeoutError

DEFAULT_MEMORY = 8 << 30
_MOST_OUTPUT = 16 << 20
_LONGEST_POLL = 2_000_000
# An allow-list, so that no key reaches a tool, whatever it is called.
_INHERITED = ("PATH", "HOME", "LANG", "LC_ALL", "LD_LIBRARY_PATH", "VERILATOR_ROOT", "CXX")
# Its input closes when its owner dies. Tools that are still ending may write for a moment more.
_SWEEP = 'PATH=$PATH:/bin:/usr/bin; read -r _; rm -rf -- "$1" || { sleep 2; rm -rf -- "$1"; }'
_running: set[int] = set()

_Stream = IO[bytes] | int


@dataclass(frozen=True)
class Finished:
    status: int
    stdout: str
    stderr: str

    @property
    def output(self) -> str:
        return self.stdout + self.stderr


class _SweptFolder:
    """One temp folder for all calls under way, which goes even if this process is killed."""

    def __init__(self) -> None:
        self.forget()
        os.register_at_fork(after_in_child=self.forget)

    def forget(self) -> None:
        self.path: Path | None = None
        self._users = 0
        self._lock = threading.Lock()

    def join(self) -> None:
        with self._lock:
            if not self._users:
                self._make()
            self._users += 1

    def leave(self) -> None:
        with self._lock:
            self._users -= 1
            if self.path and not self._users:
                shutil.rmtree(self.path, ignore_errors=True)
                self.path = None
                self._sweeper.kill()
                self._sweeper.communicate()

    def _make(self) -> None:
        path = unused_scratch_path()
        quiet = (subprocess.PIPE, subprocess.DEVNULL, subprocess.DEVNULL)
        self._sweeper = start(["/bin/sh", "-c", _SWEEP, "sweeper", str(path)], Path("/"), {}, quiet)
        path.mkdir(mode=0o700)
        self.path = path


_swept = _SweptFolder()


@contextlib.contextmanager
def swept_scratch() -> Iterator[None]:
    """Scratch folders made meanwhile go even if this process is killed. Calls may overlap."""
    _swept.join()
    try:
        yield
    finally:
        _swept.leave()


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="rtlevolve-", dir=_swept.path) as name:
        yield Path(name)


def unused_scratch_path() -> Path:
    return Path(_swept.path or tempfile.gettempdir(), f"rtlevolve-{uuid.uuid4().hex[:12]}")


def run(
    command: Sequence[str],
    folder: Path,
    seconds: float,
    *,
    stdin: str = "",
    environment: Mapping[str, str] | None = None,
    memory: int | None = DEFAULT_MEMORY,
) -> Finished:
    """Run `command` in `folder`, with no shell. A failing status is returned, not raised."""
    with (
        scratch_folder() as temp,
        tempfile.TemporaryFile() as given,
        tempfile.TemporaryFile() as out,
        tempfile.TemporaryFile() as err,
    ):
        given.write(stdin.encode())
        given.seek(0)
        variables = {**(environment or {}), "TMPDIR": str(temp)}
        child = start(command, folder, variables, (given, out, err))
        try:
            with supervised(child.pid, seconds, memory):
                status = _wait(child, seconds)
        except subprocess.TimeoutExpired:
            raise ToolTimeoutError(f"{Path(command[0]).name} ran past {seconds:g} s") from None
        finally:
            child.kill()
            child.wait()
        return Finished(status, tail(out), tail(err))


def start(
    command: Sequence[str],
    folder: Path,
    environment: Mapping[str, str],
    streams: tuple[_Stream, _Stream, _Stream],
) -> subprocess.Popen[bytes]:
    """In a process group of its own, with only the variables that a tool needs."""
    inherited = {key: os.environ[key] for key in _INHERITED if key in os.environ}
    try:
        return subprocess.Popen(
            command,
            bufsize=0,
            cwd=folder,
            env={**inherited, **environment},
            stdin=streams[0],
            stdout=streams[1],
            stderr=streams[2],
            # Not a session of its own, where Linux would ignore the nice level of the run.
            process_group=0,
        )
    except OSError as error:
        raise ToolError(f"cannot start {command[0]}: {error.strerror}") from None


@contextlib.contextmanager
def supervised(pid: int, seconds: float, memory: int | None) -> Iterator[None]:
    """Limits the leader of a process group, and ends the group afterwards."""
    try:
        _running.add(pid)
        _limit(pid, seconds, memory)
        yield
    finally:
        # The whole group, since ending Yosys alone would orphan its ABC.
        _end_group(pid)
        _running.discard(pid)


def end_running() -> None:
    """End the programs that other threads are waiting for."""
    for pid in tuple(_running):
        _end_group(pid)


def is_readable(handle: int, seconds: float) -> bool:
    """Waits for it. `select` would refuse the handles of a process that has over 1,024 open."""
    with selectors.PollSelector() as selector:
        selector.register(handle, selectors.EVENT_READ)
        return bool(selector.select(min(seconds, _LONGEST_POLL)))


def _end_group(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


def _wait(child: subprocess.Popen[bytes], seconds: float) -> int:
    """Popen.wait polls in steps of up to 50 ms, which is as long as a short Yosys job."""
    with (
        contextlib.suppress(AttributeError, OSError),
        os.fdopen(os.pidfd_open(child.pid)) as handle,
    ):
        if not is_readable(handle.fileno(), seconds):
            raise subprocess.TimeoutExpired(child.args, seconds)
    return child.wait(seconds)


def _limit(pid: int, seconds: float, memory: int | None) -> None:
    if sys.platform != "linux":
        return
    # The CPU limit ends a tool even if this process is killed before it can.
    cpu = math.ceil(seconds * (os.cpu_count() or 1)) + 1
    with contextlib.suppress(ProcessLookupError, PermissionError, ValueError):
        limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_CPU: cpu, resource.RLIMIT_AS: memory}
        for kind, most in limits.items():
            inherited = resource.getrlimit(kind)[0]
            if most is not None and (inherited == resource.RLIM_INFINITY or most < inherited):
                resource.prlimit(pid, kind, (most, most))


def tail(stream: IO[bytes]) -> str:
    stream.seek(max(0, stream.seek(0, os.SEEK_END) - _MOST_OUTPUT))
    return stream.read().decode(errors="replace")
