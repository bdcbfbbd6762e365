"""Runs several tools at once from one process."""

import operator
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

from rtlevolve.tools.process import end_running

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def both(
    first: Callable[[], _Item], second: Callable[[], _Result], jobs: int
) -> tuple[_Item, _Result]:
    """If both fail, the error is that of `first`."""
    works: list[Callable[[], Any]] = [first, second]
    one, other = side_by_side(operator.call, works, jobs)
    return one, other


def side_by_side(
    work: Callable[[_Item], _Result], items: Sequence[_Item], jobs: int
) -> list[_Result]:
    """`work` on each item, in order. An interrupt or an error ends the tools still running."""
    if jobs < 2 or len(items) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(jobs) as pool:
        futures = []
        try:
            futures += [pool.submit(work, item) for item in items]
            return [future.result() for future in futures]
        finally:
            started = [future for future in futures if not future.cancel()]
            while wait(started, timeout=0.02).not_done:
                end_running()
