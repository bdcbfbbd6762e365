"""Remembers an analysis for as long as its subject lives, and no longer."""

import functools
from collections.abc import Callable
from typing import TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., object])


def memoised(function: _Function) -> _Function:
    """Results are kept on the last argument. A shared cache would keep old designs alive."""

    @functools.wraps(function)
    def remembering(*arguments: object) -> object:
        known = vars(arguments[-1]).setdefault("_memo", {})
        if (key := (function, *arguments[:-1])) not in known:
            known[key] = function(*arguments)
        return known[key]

    return cast(_Function, remembering)
