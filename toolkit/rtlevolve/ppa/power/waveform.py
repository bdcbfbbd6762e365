"""The top's inputs as a VCD or FST file recorded them, cycle by cycle."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from rtlevolve.core.errors import InputError
from rtlevolve.hdl.elaboration.port_shapes import PortShape
from rtlevolve.ppa.circuit import Indices
from rtlevolve.ppa.power.stimulus import UNCOUNTED, Port, Stimulus, random_levels
from rtlevolve.ppa.power.wavefile import Changes, read_wavefile
from rtlevolve.ppa.power.wavescope import find_scope
from rtlevolve.ppa.power.workload import TimeWindow, Workload, spelled

_FEWEST_CYCLES = 8


class TooShortError(InputError):
    """The recording holds too few cycles to say anything of power."""


@dataclass(frozen=True)
class Recording:
    """Where the design has no clock, each change of an input starts a cycle."""

    scope: str
    ports: Sequence[Port]
    changes: Mapping[str, Sequence[tuple[Changes, bool]]]
    """The pieces of each input, least significant first, and whether each is reversed."""
    steps: Indices
    """When each step starts, and the last one ends."""
    cycles: Indices
    """The same for cycles, as numbers of steps."""
    first: int
    """The first cycle of the window. Those before it only set the design's state."""

    @classmethod
    def read(
        cls,
        workload: Workload,
        ports: Sequence[Port],
        shapes: Mapping[str, PortShape],
        signals: Collection[str],
    ) -> Self:
        """`signals` are names that the top's scope holds. An input with no shape is a vector."""
        assert workload.path is not None
        file = read_wavefile(workload.path, workload.place)
        own = {port.name: PortShape(port.width) for port in ports if "/" not in port.name}
        own |= {n: shape for n, shape in shapes.items() if n in own and shape.width == own[n].width}
        scope, inputs = find_scope(file, workload, own, signals)
        changes = {
            name: [(piece.variable.changes(), piece.is_reversed) for piece in pieces]
            for name, pieces in inputs.items()
        }
        clocks = [port.name for port in ports if port.role == "clock" and port.name in own]
        beats = [each.times for name in clocks or own for each, _ in changes[name]]
        steps = np.unique(np.array([time for times in beats for time in times], np.int64))
        ticks = np.array(max(beats, key=len)[::2], np.int64) if clocks else steps

        start, end = TimeWindow.parse(workload.window).in_ticks(file.tick)
        cycles = np.searchsorted(steps, ticks[ticks <= end])
        first = int(np.searchsorted(ticks, start))
        if (count := max(len(cycles) - 1 - first, 0)) < _FEWEST_CYCLES:
            what = f"{count} {'clock cycles' if clocks else 'changes of the inputs'}"
            source = "the tests run for" if workload.testbench else "the waveform holds"
            fix = f"record at least {_FEWEST_CYCLES}; hundreds are better"
            if workload.window is not None:
                source = f"the window {workload.window} holds"
                fix = f"the recording ends at {spelled(int(steps.max(initial=0)) * file.tick)}"
            raise TooShortError(f"{source} {what}, too few to estimate power", workload.place, fix)
        return cls(scope, ports, changes, steps, cycles, first)

    def __len__(self) -> int:
        """Its cycles, up to the end of the window."""
        return len(self.cycles) - 1

    def changed_cycles(self) -> dict[str, Indices]:
        """For each input but the clocks, the cycles in which it takes a new value."""
        starts, changed = self.steps[self.cycles], {}
        for port in self.ports:
            if port.role != "clock" and port.name in self.changes:
                times = [time for each, _ in self.changes[port.name] for time in each.times[1:]]
                cycles = np.unique(np.searchsorted(starts, times, side="right") - 1)
                changed[port.name] = cycles[(cycles >= 0) & (cycles < len(self))]
        return changed

    def stimulus(self, played: np.ndarray, counted: np.ndarray) -> Stimulus:
        """The `played` cycles, end to end. Both masks have a truth value for each cycle."""
        cycle_of_step = np.repeat(np.arange(len(self)), np.diff(self.cycles))
        chosen = np.flatnonzero(played[cycle_of_step])
        # Data takes the value that the next edge will see.
        times = self.steps[self.cycles[0] + chosen + 1] - 1
        # No recording is asked for what black boxes drive.
        levels = random_levels([p for p in self.ports if p.name not in self.changes], len(chosen))
        for name, pieces in self.changes.items():
            columns = [each.at(times)[:, :: -1 if turned else 1] for each, turned in pieces]
            levels[name] = np.hstack(columns)
        clocks = frozenset(port.name for port in self.ports if port.role == "clock")
        parts = np.where(counted[cycle_of_step[chosen]], 0, UNCOUNTED)
        warm_up = int(np.argmax(parts != UNCOUNTED))
        return Stimulus(levels, clocks, len(chosen), warm_up, int(counted.sum()), parts)
