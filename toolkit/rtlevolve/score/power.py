"""Power from toggles and the Liberty energy tables. A proxy: see docs/scores.md."""

from dataclasses import dataclass

import numpy as np

from rtlevolve.score.circuit import Circuit, Figures, Indices
from rtlevolve.score.liberty.library import Library
from rtlevolve.score.timing import Timing, look_up

CLOCK_MHZ = 100.0
"""Every design is taken to run at one rate, so that powers compare as energies per cycle do."""


@dataclass(frozen=True)
class Power:
    """In µW."""

    parts: dict[str, float]
    by_instance: Figures

    @property
    def total(self) -> float:
        return sum(self.parts.values())


def add_up(
    circuit: Circuit, timing: Timing, library: Library, toggles: Indices, cycles: int
) -> Power:
    """Charging a pin is billed to the cell that owns the pin, and a wire's share with it."""
    count = len(circuit.netlist.kinds)
    rates = toggles * CLOCK_MHZ / cycles
    loads, slews = timing.loads.mean(axis=1), timing.slews.mean(axis=1)
    switching = 0.5 * library.voltage**2 * loads * rates
    is_clock = np.zeros(len(rates), bool)
    is_clock[list(circuit.clock_pin_nets())] = True

    internal, clock = np.zeros(count), np.zeros(count)
    for cell, instances, nets in circuit.groups:
        for term in cell.energies:
            net = nets[:, term.pin]
            energy = term.weight * look_up(term.energy, slews[nets[:, term.source]], loads[net])
            clock[instances] += energy * rates[net] * is_clock[net]
            internal[instances] += energy * rates[net] * ~is_clock[net]
    leakage = circuit.by_instance([group.cell.leakage for group in circuit.groups])

    wiring = circuit.wiring
    fanouts = np.diff(wiring.first_reader)
    shares = (switching / fanouts.clip(min=1))[wiring.pin_net]
    billed = np.bincount(wiring.pin_cell, shares, count).astype(float)
    unread = (fanouts == 0) & (circuit.driver >= 0)
    np.add.at(billed, circuit.driver[unread], switching[unread])
    parts = {
        "switching": switching[~is_clock].sum(),
        "internal": internal.sum(),
        "clock": clock.sum() + switching[is_clock].sum(),
        "leakage": leakage.sum(),
    }
    return Power({k: float(v) for k, v in parts.items()}, billed + internal + clock + leakage)
