"""Keeps a long-lived process quick, and as small as what it holds."""

import contextlib
import ctypes
import functools
import gc
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import TypeVar, TypeVarTuple

_Arguments = TypeVarTuple("_Arguments")
_Result = TypeVar("_Result")
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_SECONDS_BETWEEN_TIDYINGS = 10.0
_MOST_SHARE_OF_TIME = 0.01


def collect_seldom() -> None:
    """Proofs and netlists are millions of tuples and no cycles, which Python would sweep often."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


@contextlib.contextmanager
def uncollected() -> Iterator[None]:
    """For building a large tree, which each sweep would walk in vain."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def weighed_cache(
    weigh: Callable[[_Result], int], most: int, fewest: int
) -> Callable[[Callable[[*_Arguments], _Result]], Callable[[*_Arguments], _Result]]:
    """As `lru_cache`, but past the `fewest` latest results it keeps only `most` in weight."""

    def decorate(function: Callable[[*_Arguments], _Result]) -> Callable[[*_Arguments], _Result]:
        kept: dict[tuple[*_Arguments], _Result] = {}
        lock = threading.Lock()

        @functools.wraps(function)
        def cached(*arguments: *_Arguments) -> _Result:
            with lock:
                if arguments in kept:
                    return kept.setdefault(arguments, kept.pop(arguments))
            result = function(*arguments)
            with lock:
                kept[arguments] = result
                while len(kept) > fewest and sum(map(weigh, kept.values())) > most:
                    del kept[next(iter(kept))]
            return result

        return cached

    return decorate


class Tidier:
    """Call it at quiet moments. Old cycles are otherwise seldom swept, and free pages kept."""

    def __init__(self) -> None:
        self._due = time.monotonic() + _SECONDS_BETWEEN_TIDYINGS

    def __call__(self) -> None:
        if (began := time.monotonic()) < self._due:
            return
        gc.collect()
        if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
            trim(0)
        spent = time.monotonic() - began
        self._due = began + max(_SECONDS_BETWEEN_TIDYINGS, spent / _MOST_SHARE_OF_TIME)
