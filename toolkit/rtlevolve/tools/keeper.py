"""The program behind a Worker: it forks the process that does the work, and cleans up after it.

The keeper does nothing that can hang or crash. Its stdin is a lifeline: when that closes, even
because its owner was killed, it ends every process below it and removes their temp folder.
"""

import contextlib
import ctypes
import os
import pickle
import select
import shutil
import signal
import sys
import time
from multiprocessing.connection import Connection
from pathlib import Path

import psutil

from rtlevolve.tools.memory import Tidier, collect_seldom

OUT_OF_MEMORY = 99
_PR_SET_CHILD_SUBREAPER = 36
_POLL_SECONDS = 0.2


def main(channel: int, folder: Path, memory: int) -> int:
    if sys.platform == "linux":
        # Tools run in sessions of their own; this makes them ours when the worker dies.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    # A batch system signals every process of a job. The owner decides what then happens.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    folder.mkdir(mode=0o700)
    try:
        if (pid := os.fork()) == 0:
            try:
                os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
                os.set_inheritable(channel, False)
                os.environ["TMPDIR"] = str(folder)
                _serve(Connection(channel), memory)
            finally:
                os._exit(1)
        os.close(channel)
        return _watch(psutil.Process(pid), memory)
    finally:
        _end_descendants()
        shutil.rmtree(folder, ignore_errors=True)


def _serve(channel: Connection, memory: int) -> None:
    """Replies are (result, what went wrong, whether this process should be replaced)."""
    collect_seldom()
    warm_up = channel.recv_bytes()
    # What fails here comes up again in a call, which can report it.
    with contextlib.suppress(Exception):
        pickle.loads(warm_up)()
    try:
        state = pickle.loads(channel.recv_bytes())
    except Exception as error:
        channel.send((None, f"{type(error).__name__}: {error}", True))
        return
    channel.send((None, None, False))
    process, tidy = psutil.Process(), Tidier()
    while True:
        tidy()
        call = channel.recv_bytes()
        try:
            result = pickle.loads(call)(state)
            channel.send((result, None, process.memory_info().rss > memory // 2))
        except Exception as error:
            channel.send((None, f"{type(error).__name__}: {error}", True))


def _watch(worker: psutil.Process, memory: int) -> int:
    while not select.select([0], [], [], _POLL_SECONDS)[0]:
        ended, status = os.waitpid(-1, os.WNOHANG)
        if ended == worker.pid:
            return _shell_status(status)
        with contextlib.suppress(psutil.Error):
            if worker.memory_info().rss > memory:
                return OUT_OF_MEMORY
    ended, status = os.waitpid(worker.pid, os.WNOHANG)
    return _shell_status(status) if ended else 0


def _shell_status(status: int) -> int:
    code = os.waitstatus_to_exitcode(status)
    return 128 - code if code < 0 else code


def _end_descendants() -> None:
    while descendants := psutil.Process().children(recursive=True):
        for process in descendants:
            with contextlib.suppress(psutil.Error):
                process.kill()
        time.sleep(0.005)
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])))
