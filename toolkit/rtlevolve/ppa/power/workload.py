"""The user's choice of the activity that power is measured on."""

import math
import re
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Self

from rtlevolve.core.errors import InputError

_EXPONENTS = {"s": 0, "ms": -3, "us": -6, "ns": -9, "ps": -12, "fs": -15}
_TIME = re.compile(r"((?:\d+\.?\d*|\.\d+)(?:e\d{1,2})?)([munpf]?s)?", re.ASCII)


@dataclass(frozen=True)
class TimeWindow:
    """A span of a recording, in seconds. An end that is None is the recording's own."""

    start: Fraction | None = None
    end: Fraction | None = None

    @classmethod
    def parse(cls, typed: str | None) -> Self:
        if typed is None:
            return cls()
        text = re.sub("[\u00b5\u03bc]", "u", "".join(typed.lower().split()))
        ends = re.split(r":|\.\.|[-,\u2013]", text)
        times = [_TIME.fullmatch(end) for end in ends]
        units = [time[2] for time in times if time and time[2]]
        fix = "give FROM:TO with units, as in 2us:10us, 2us: or :500ns"
        if (
            len(ends) != 2
            or not units
            or any(e and not t for e, t in zip(ends, times, strict=True))
        ):
            raise InputError(f"--waveform-window cannot be {typed!r}", fix=fix)
        start, end = (
            Fraction(time[1]) * Fraction(10) ** _EXPONENTS[time[2] or units[0]] if time else None
            for time in times
        )
        if end is not None and end <= (start or 0):
            raise InputError(f"--waveform-window {typed!r} does not end after it starts", fix=fix)
        return cls(start, end)

    def in_ticks(self, tick: Fraction) -> tuple[float, float]:
        """Counted in steps of `tick` seconds."""
        return float((self.start or 0) / tick), float(self.end / tick) if self.end else math.inf


@dataclass(frozen=True)
class Workload:
    """With no `path`, the default stimuli stand in."""

    path: str | Path | None = None
    """A VCD or FST file that holds the top's inputs."""
    scope: str | None = None
    window: str | None = None
    testbench: str | None = None
    """The tests that wrote the file, if it is ours."""

    def __post_init__(self) -> None:
        TimeWindow.parse(self.window)

    @property
    def place(self) -> str:
        """The user's file, for a message."""
        return self.testbench or str(self.path)

    def or_recording(self, recording: Path, testbench: str | None) -> Self:
        """What the user's tests did, unless a waveform is given."""
        if self.path is not None:
            return self
        if testbench is not None:
            return replace(self, path=recording, testbench=testbench)
        if self.scope is not None or self.window is not None:
            flag = "--waveform-window" if self.scope is None else "--waveform-scope"
            raise InputError(f"{flag} needs a recording", fix="give --waveform or --testbench")
        return self


def spelled(seconds: Fraction) -> str:
    """As a window is typed."""
    unit = next((u for u, power in _EXPONENTS.items() if seconds >= Fraction(10) ** power), "ns")
    return f"{float(seconds / Fraction(10) ** _EXPONENTS[unit]):g}{unit}"
