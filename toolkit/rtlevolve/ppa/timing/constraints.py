"""Timing constraints as a value, in ns and pF. `sdc.read_sdc` makes one from a file."""

import functools
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Literal, Self

from rtlevolve.core.digest import digest
from rtlevolve.core.wording import first_few
from rtlevolve.ppa.liberty.cell import FALL, RISE

EDGES = (RISE, FALL)
_MOST_LINES = 20

PortBit = tuple[str, int]
"""A port, and a position in it counted from its least significant bit."""


@dataclass(frozen=True)
class Clock:
    name: str
    period: float
    ports: tuple[PortBit, ...] = ()
    """Empty for a virtual clock."""
    waveform: tuple[float, float] | None = None
    """When it rises and falls. None for 0 and half the period."""
    latency: float = 0.0
    source_latency: float = 0.0
    transition: float = 0.0
    uncertainty: float = 0.0
    registers: tuple[PortBit, ...] = ()
    """Those that drive it, as in a divider."""

    def edge_time(self, edge: int) -> float:
        return (self.waveform or (0.0, self.period / 2))[edge]


@dataclass(frozen=True)
class PortDelay:
    """An input delay or an output delay."""

    port: PortBit
    edge: int
    delay: float
    clock: str | None
    clock_edge: int = RISE


@dataclass(frozen=True)
class Drive:
    """What drives one edge of an input: a library cell, or else an ideal source."""

    port: PortBit
    edge: int
    transitions: tuple[float, float]
    """Rising and falling, at the cell's input or else at the port."""
    cell: str | None = None
    pin: str | None = None
    from_pin: str | None = None


@dataclass(frozen=True)
class Points:
    """Where paths start, pass or end."""

    clocks: tuple[str, ...] = ()
    ports: tuple[PortBit, ...] = ()
    registers: tuple[PortBit, ...] = ()
    """Bits of the signals that they hold, each named by its path under the top."""
    every_register: bool = False
    pins: tuple[tuple[PortBit, str], ...] = ()
    """Registers of which only one data pin is meant."""


@dataclass(frozen=True)
class PathException:
    kind: Literal["false", "max_delay", "multicycle"]
    value: float = 0.0
    """The delay, or the number of cycles."""
    start: Points | None = None
    """None for anywhere, as with `end`."""
    end: Points | None = None
    counts_launch_clock: bool = False
    counts_latency: bool = True


@dataclass(frozen=True)
class Ignored:
    """A command or an option that has no effect on slack here."""

    place: str
    what: str
    reason: str

    def __str__(self) -> str:
        return f"{self.place}: {self.what} is not honoured: {self.reason}"


@dataclass(frozen=True)
class Constraints:
    clocks: tuple[Clock, ...] = ()
    input_delays: tuple[PortDelay, ...] = ()
    output_delays: tuple[PortDelay, ...] = ()
    uncertainties: tuple[tuple[str, str, float], ...] = ()
    """From one clock to another. These outrank the capturing clock's own."""
    loads: tuple[tuple[PortBit, float], ...] = ()
    drives: tuple[Drive, ...] = ()
    exceptions: tuple[PathException, ...] = ()
    aliases: tuple[tuple[PortBit, tuple[PortBit, ...]], ...] = ()
    """The other names of each register that is named. Synthesis keeps any one of them."""
    delay_derate: float = 1.0
    setup_derate: float = 1.0
    ignored: tuple[Ignored, ...] = ()
    files: tuple[str, ...] = ()
    """The SDC file, and those that it sources. Empty for a bare clock period."""

    @classmethod
    def of_period(cls, period: float) -> Self:
        """One clock for every register. Inputs arrive at its edge, and outputs are due at the
        next; loads and slews are the library's usual ones."""
        return cls((Clock("clock", period),))

    @property
    def period(self) -> float | None:
        """Of the fastest clock; with none, the least that `set_max_delay` allows."""
        limits = [each.value for each in self.exceptions if each.kind == "max_delay"]
        return min([clock.period for clock in self.clocks] or limits, default=None)

    def spellings(self, registers: Iterable[PortBit]) -> list[PortBit]:
        return [each for bit in registers for each in (bit, *self._aliases.get(bit, ()))]

    @functools.cached_property
    def _aliases(self) -> dict[PortBit, tuple[PortBit, ...]]:
        return dict(self.aliases)

    @property
    def notes(self) -> list[str]:
        """`ignored` for a reader: what recurs is told once, with its lines."""
        lines: dict[Ignored, list[str]] = {}
        for each in self.ignored:
            file, _, line = each.place.rpartition(":")
            lines.setdefault(replace(each, place=file), []).append(line)
        return [
            str(replace(each, place=f"{each.place}:{first_few(at, _MOST_LINES)}"))
            for each, at in lines.items()
        ]

    @property
    def key(self) -> str:
        """Of all that decides slack."""
        return digest(asdict(replace(self, ignored=(), files=())), bool(self.files))
