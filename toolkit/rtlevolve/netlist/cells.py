"""Moves on single cells: another size, and another order of interchangeable pins."""

import functools
import random
from collections.abc import Iterator, Sequence

from rtlevolve.netlist.logic import Gate, GatePatch
from rtlevolve.netlist.measure import MeasuredNetlist
from rtlevolve.netlist.tables import symmetries
from rtlevolve.ppa.liberty.cell import Cell
from rtlevolve.ppa.liberty.library import Library

_MOST_SWAPPED_PINS = 6
_CRITICAL = 0.03
"""Slack, as a share of the delay, under which a gate is made fast and not small or low in power."""


def resized(now: MeasuredNetlist, rng: random.Random) -> Iterator[GatePatch]:
    """Critical gates get a size that is faster under their load, and others the least size."""
    library = now.logic.fixed.library
    for gate in now.ordered:
        sizes = _sizes(library, gate.kind)
        if _is_critical(now, gate):
            slew = max(now.slew(net) for net in gate.inputs)
            load = max(now.load(net) for net in gate.outputs)
            # A larger cell also loads the one before it, which is taken to be the least size.
            times = {c.name: _time(c, sizes[0], slew, load) for c in sizes}
            spare = library[gate.kind].area * (rng.choice((1, 2)) if now.needs_speed else 1)
            kind = min((n for n in times if library[n].area <= spare), key=times.__getitem__)
        else:
            kind = sizes[0].name
        if kind != gate.kind:
            yield _replacing(now, gate, gate._replace(kind=kind))


def swapped(now: MeasuredNetlist, for_power: bool) -> Iterator[GatePatch]:
    """The busiest net gets the lightest pin. On critical gates the latest gets the fastest."""
    fixed = now.logic.fixed
    for gate in now.ordered:
        if not 2 <= len(gate.inputs) <= _MOST_SWAPPED_PINS:
            continue
        cell, load = fixed.library[gate.kind], max(now.load(net) for net in gate.outputs)
        orders = symmetries(fixed.tables(gate), len(gate.inputs))
        choices = [tuple(gate.inputs[pin] for pin in order) for order in orders]
        if len(choices) == 1:
            continue
        if for_power and not _is_critical(now, gate):
            energies = _pin_energies(cell, fixed.library, load)
            costs = [_dot(energies, [now.toggles[net] for net in nets]) for nets in choices]
        else:
            delays = [cell.delay(fixed.library.slew, load, pin) for pin in range(len(cell.inputs))]
            costs = [
                max(now.arrival(net) + delay for net, delay in zip(nets, delays, strict=True))
                for nets in choices
            ]
        if (best := choices[costs.index(min(costs))]) != gate.inputs:
            yield _replacing(now, gate, gate._replace(inputs=best))


def _replacing(now: MeasuredNetlist, old: Gate, new: Gate) -> GatePatch:
    window = now.logic.window([old])
    outputs = tuple(n if n in window.outputs else -1 - i for i, n in enumerate(new.outputs))
    return GatePatch(window, (new._replace(outputs=outputs),))


def _is_critical(now: MeasuredNetlist, gate: Gate) -> bool:
    return min(now.slack(net) for net in gate.outputs) < _CRITICAL * now.delay


def _time(cell: Cell, driver: Cell, slew: float, load: float) -> float:
    return cell.delay(slew, load) + driver.delay(slew, max(map(max, cell.capacitances)))


def _pin_energies(cell: Cell, library: Library, load: float) -> list[float]:
    energies = [sum(pair) / 4 * library.voltage**2 for pair in cell.capacitances]
    for term in cell.energies:
        if term.pin < len(energies):
            energies[term.pin] += term.weight * term.energy.at(library.slew, load)
    return energies


def _dot(weights: Sequence[float], values: Sequence[float]) -> float:
    return sum(weight * value for weight, value in zip(weights, values, strict=True))


@functools.lru_cache(maxsize=1024)
def _sizes(library: Library, kind: str) -> list[Cell]:
    """This cell and the usable ones with its function, the smallest and lightest first."""
    twins = next((names for names in library.sizes if kind in names), [kind])
    cells = map(library.__getitem__, twins)
    return sorted(cells, key=lambda cell: (cell.area, sum(map(sum, cell.capacitances))))
