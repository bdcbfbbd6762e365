"""Shares the job slots of a GNU make that started us."""

import contextlib
import os
import re
import select
import stat
from collections.abc import Iterator


@contextlib.contextmanager
def job_slots(wanted: int) -> Iterator[int]:
    """Hold as many of `wanted` slots as are free now. One is ours already, so it never waits."""
    flags = os.environ.get("MAKEFLAGS", "").partition(" -- ")[0]
    offers = re.findall(r"--jobserver-(?:auth|fds)=(\S+)", flags)
    if not offers:
        yield 1 if "-j1" in flags.split() else wanted
        return
    with contextlib.ExitStack() as stack:
        tokens = 0
        # make names its pipe even to a recipe that it keeps the pipe from.
        with contextlib.suppress(OSError, ValueError):
            reader, writer = _connect(offers[-1], stack)
            if wanted > 1 and select.select([reader], [], [], 0)[0]:
                taken = os.read(reader, wanted - 1)
                stack.callback(os.write, writer, taken)
                tokens = len(taken)
        yield 1 + tokens


def _connect(offer: str, stack: contextlib.ExitStack) -> tuple[int, int]:
    def opened(path: str, mode: int) -> int:
        handle = os.open(path, mode | os.O_NONBLOCK)
        stack.callback(os.close, handle)
        return handle

    if offer.startswith("fifo:"):
        reader = writer = opened(offer.removeprefix("fifo:"), os.O_RDWR)
    else:
        reader, writer = map(int, offer.split(","))
    if not all(stat.S_ISFIFO(os.fstat(handle).st_mode) for handle in (reader, writer)):
        raise ValueError("not make's pipe")
    # A handle of our own can be non-blocking without changing make's.
    with contextlib.suppress(OSError):
        reader = opened(f"/proc/self/fd/{reader}", os.O_RDONLY)
    return reader, writer
