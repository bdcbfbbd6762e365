"""Power from toggles and the Liberty energy tables. A proxy: see docs/scores.md."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rtlevolve.ppa.circuit import Figures, GateCircuit, Indices
from rtlevolve.ppa.liberty.library import Library
from rtlevolve.ppa.power.glitches import toggles_by_part
from rtlevolve.ppa.power.stimulus import Stimulus
from rtlevolve.ppa.timing.timer import Timing, look_up

CLOCK_MHZ = 100.0
"""For a design with no stated clock, so that powers compare as energies per cycle do."""


@dataclass(frozen=True)
class Power:
    """In µW."""

    parts: dict[str, float]
    by_instance: Figures
    by_stimulus: Mapping[str, float]
    """The total is their mean."""
    gated_off: float
    """What the clocks behind gates would take besides, if they never stopped."""

    @property
    def total(self) -> float:
        return sum(self.parts.values())

    def changes(self, before: "Power") -> dict[str, float]:
        """Under each stimulus, as a fraction of `before`. A gain is negative."""
        pairs = before.by_stimulus.items()
        return {name: self.by_stimulus[name] / old - 1 if old else 0.0 for name, old in pairs}

    def doubt(self, before: "Power", noise: float) -> str | None:
        """Why a gain over `before` may not be claimed, if it comes from the choice of data."""
        changes = self.changes(before)
        worst = max(changes, key=changes.__getitem__)
        if len(changes) > 1 and changes[worst] > noise:
            return f"is {changes[worst]:.1%} worse with {worst}"
        return None

    def needs_clock_gating(self, before: "Power") -> bool:
        """Whether most of a gain over `before` comes from stopping clocks."""
        return 0 < before.total - self.total < 2 * (self.gated_off - before.gated_off)


def estimate(
    circuit: GateCircuit,
    timing: Timing,
    library: Library,
    stimulus: Stimulus,
    mhz: float = CLOCK_MHZ,
) -> Power:
    toggles = toggles_by_part(circuit, timing, library.slew, stimulus)
    return add_up(circuit, timing, library, toggles, stimulus.cycles, mhz, stimulus.names)


def add_up(
    circuit: GateCircuit,
    timing: Timing,
    library: Library,
    toggles: Indices,
    cycles: int,
    mhz: float = CLOCK_MHZ,
    names: Sequence[str] = ("the workload",),
) -> Power:
    """`toggles` has a row for each of `names`, and `cycles` counts them all.

    Charging a pin is billed to the cell that owns the pin, and a wire's share with it.
    """
    count = len(circuit.netlist.kinds)
    by_part = np.atleast_2d(toggles) * (len(names) * mhz / cycles)
    rates = by_part.mean(axis=0)
    loads, slews = timing.loads.mean(axis=1), timing.slews.mean(axis=1)
    per_toggle = 0.5 * library.voltage**2 * loads
    switching = per_toggle * rates
    is_clock = np.zeros(len(rates), bool)
    is_clock[list(circuit.clock_pin_nets())] = True

    internal, clock = np.zeros(count), np.zeros(count)
    stopped = np.zeros(len(rates))
    for cell, instances, nets in circuit.groups:
        if cell.clock_gate_enables:
            stopped[nets[:, -1]] = rates[nets[:, cell.clock_pins[0]]] - rates[nets[:, -1]]
        for term in cell.energies:
            net = nets[:, term.pin]
            energy = term.weight * look_up(term.energy, slews[nets[:, term.source]], loads[net])
            clock[instances] += energy * rates[net] * is_clock[net]
            internal[instances] += energy * rates[net] * ~is_clock[net]
            per_toggle += np.bincount(net, energy, len(rates))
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
    return Power(
        {name: float(value) for name, value in parts.items()},
        billed + internal + clock + leakage,
        dict(zip(names, (by_part @ per_toggle + leakage.sum()).tolist(), strict=True)),
        float(stopped @ per_toggle),
    )
