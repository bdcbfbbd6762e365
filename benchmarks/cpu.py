"""CPU time, for benchmarks that compare it."""

import contextlib
import resource

import psutil


def cpu_seconds():
    """Of this process and all that it started, the Yosys servers that are still there included."""
    own = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    seconds = sum(usage.ru_utime + usage.ru_stime for usage in own)
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            seconds += sum(child.cpu_times()[:4])
    return seconds
