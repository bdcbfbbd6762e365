"""Reads VCD and FST files."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pywellen

from rtlevolve.core.errors import InputError

Changes = list[tuple[int, int]]
"""Times and values. A bit that is x or z reads as 0."""


@dataclass(frozen=True)
class Variable:
    path: str
    width: int
    handle: Any

    def changes(self, most: int) -> Changes:
        with _explained(self.path):
            signal = self.handle.signal
            return [
                (time, int(re.sub("[^1]", "0", value), 2) if isinstance(value, str) else int(value))
                for time, value in signal[: min(most, len(signal))]
            ]


def read_scopes(path: str) -> dict[str, dict[str, Variable]]:
    """The variables of each scope, by name."""
    if not Path(path).is_file():
        raise InputError("no such file", path, "check the path of the waveform")
    scopes: dict[str, dict[str, Variable]] = defaultdict(dict)
    with _explained(path):
        for found in pywellen.Waveform(path, multi_threaded=False).all_vars():
            if not found.is_real and not found.is_string:
                scope = found.full_name.removesuffix(found.name).rstrip(".")
                scopes[scope][found.name.lstrip("\\")] = Variable(path, found.bitwidth, found)
    return scopes


@contextlib.contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # A panic in the reader's Rust code is no Exception, and its class cannot be imported.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        cause = str(error).strip().rpartition("\n")[2][:120]
        fix = "give a whole VCD or FST file"
        raise InputError(f"the waveform cannot be read ({cause})", path, fix) from None
