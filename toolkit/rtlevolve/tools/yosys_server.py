"""The program that loads Yosys once and forks for each script, as loading outlasts most scripts.

It reads a line that names a job, and writes two: the fork's process id, and then its exit status.
When its input closes, even because its owner was killed, it ends the job and itself. It runs
without site-packages, and so imports nothing of ours.
"""

import contextlib
import json
import os
import resource
import select
import signal
import sys
import traceback
from collections.abc import Iterator
from typing import Any, NoReturn


def main(packages: str) -> None:
    requests, replies = os.dup(0), os.dup(1)
    for number in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), number)
    sys.path.append(packages)
    from pyosys import libyosys

    libyosys.log_flush()
    for job in _jobs(requests):
        ended, running = os.pipe()
        if (pid := os.fork()) == 0:
            os.close(replies)
            _work(libyosys, **job)
        os.close(running)
        try:
            with contextlib.suppress(OSError):
                os.setpgid(pid, pid)
            os.write(replies, b"%d\n" % pid)
            if requests in select.select([ended, requests], [], [])[0]:
                raise BrokenPipeError
        except BrokenPipeError:
            with contextlib.suppress(OSError):
                os.killpg(pid, signal.SIGKILL)
            raise
        finally:
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        os.close(ended)
        os.write(replies, b"%d\n" % status)


def _jobs(requests: int) -> Iterator[dict[str, Any]]:
    with os.fdopen(requests, "rb") as lines:
        yield from map(json.loads, lines)


def _work(
    yosys: Any, script: str, folder: str, temp: str, log: str, limits: list[list[int]]
) -> NoReturn:
    status = 1
    try:
        os.setpgid(0, 0)
        for kind, most in limits:
            resource.setrlimit(kind, (most, most))
        # Python ignores this, and Yosys would then cut a file short in silence.
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), 1)
        os.dup2(1, 2)
        os.chdir(folder)
        os.environ["TMPDIR"] = temp
        yosys.run_pass(f"script {script}")
        yosys.log_flush()
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


if __name__ == "__main__":
    with contextlib.suppress(BrokenPipeError):
        main(sys.argv[1])
    os._exit(0)
