"""Picks cells by what they do, never by name, and writes the files that recipes map onto."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rtlevolve.ppa.liberty import logic
from rtlevolve.ppa.liberty.cell import RISE, Cell

_INVERTER, _BUFFER = (logic.INVERTER,), (logic.BUFFER,)
_MOST_GATE_INPUTS = 6
_FEWEST_GATED = 4
# Names reach Yosys scripts, ABC and Verilog.
_PLAIN_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)


@dataclass(frozen=True)
class CellSelection:
    usable: tuple[Cell, ...]
    sizes: tuple[Cell, ...]
    """Gates in every size that is the fastest for its area at some load. No delay cells."""
    smallest: tuple[Cell, ...]
    """The smallest gate of each function."""
    registers: tuple[Cell, ...]
    ties: tuple[Cell, ...]
    full_adder: Cell | None
    clock_gate: Cell | None
    buffer: Cell
    load: float
    """Four of the smallest inverter: what an output is taken to drive."""
    slew: float
    """Of that inverter under that load: how inputs and clocks are taken to arrive."""


def lacking(cells: Iterable[Cell]) -> str | None:
    """A kind of gate that synthesis cannot do without, and that none of these cells is."""
    gates = _by_function(filter(_is_usable, cells))
    needed = {
        "inverter": [(1, _INVERTER)],
        "buffer": [(1, _BUFFER)],
        "two-input AND, OR, NAND or NOR": [(2, (table,)) for table in (1, 7, 8, 14)],
    }
    return next(
        (what for what, choices in needed.items() if gates.keys().isdisjoint(choices)), None
    )


def defect(cell: Cell) -> str | None:
    """What is wrong with a cell that is meant for synthesis, said of several such cells."""
    if cell.behaviour is None or cell.special or not cell.inputs:
        return None
    timed = {(arc.source, arc.target_edge) for arc in cell.arcs}
    if len(timed) < (1 if cell.has_state else 2 * len(cell.inputs)):
        return "lack delay tables"
    # A register with no area stays, so that the design that needs it is told so.
    if cell.area <= 0 and not cell.has_state:
        return "have no area"
    if not all(_PLAIN_NAME.fullmatch(name) for name in (cell.name, *cell.pins)):
        return "have names that Verilog must escape"
    return None


def select(cells: Sequence[Cell]) -> CellSelection:
    """Of cells among which nothing is `lacking`."""
    usable = [cell for cell in cells if _is_usable(cell)]
    by_function = _by_function(usable)
    inverter = min(by_function[1, _INVERTER], key=lambda c: (c.area, c.capacitances[0][RISE]))
    load = 4 * inverter.capacitances[0][RISE]
    slew = 0.0
    for _ in range(3):
        slew = sum(arc.slew.at(slew, load) for arc in inverter.arcs) / len(inverter.arcs)

    def least(choices: Iterable[Cell]) -> Cell | None:
        return min(choices, key=lambda c: (c.area, c.delay(slew, load)), default=None)

    gates = [same for (inputs, _), same in by_function.items() if inputs <= _MOST_GATE_INPUTS]
    smallest = tuple(filter(None, map(least, gates)))
    return CellSelection(
        usable=tuple(usable),
        sizes=tuple(cell for same in gates for cell in _undominated(same, slew, load)),
        smallest=smallest,
        registers=tuple(c for c in usable if c.has_state and not c.clock_gate_enables),
        ties=tuple(c for c in cells if c.behaviour and not (c.inputs or c.special)),
        full_adder=least(filter(_is_full_adder, usable)),
        clock_gate=least(cell for cell in usable if cell.clock_gate_enables),
        buffer=next(cell for cell in smallest if cell in by_function[1, _BUFFER]),
        load=load,
        slew=slew,
    )


def genlib(selection: CellSelection) -> str:
    """ABC reads this form in a fraction of the time that it takes over Liberty."""
    lines = ["GATE _const0_ 0 z=CONST0;", "GATE _const1_ 0 z=CONST1;"]
    for cell in selection.smallest:
        assert cell.behaviour is not None
        function = logic.sum_of_products(cell.behaviour.outputs[0], cell.inputs)
        if set(re.findall(r"\w+", function)) != set(cell.inputs):
            continue
        lines.append(f"GATE {cell.name} {cell.area:g} {cell.outputs[0]}={function};")
        for index, pin in enumerate(cell.inputs):
            ps = max(1.0, 1000 * cell.delay(selection.slew, selection.load / 2, index))
            lines.append(f"  PIN {pin} UNKNOWN 1 999 {ps:.1f} 0 {ps:.1f} 0")
    return "\n".join(lines) + "\n"


def adder_macro(selection: CellSelection) -> str:
    """The Verilog macro through which techmaps instantiate the library's full adder."""
    adder = selection.full_adder
    if adder is None or adder.behaviour is None:
        return "// The library has no full adder.\n"
    # The last input is the one that settles last, so it gets the fastest pin.
    order = sorted(range(3), key=lambda i: -adder.delay(selection.slew, selection.load, i))
    nets = {adder.inputs[pin]: f"_in{place}" for place, pin in enumerate(order)}
    for name, table in zip(adder.outputs, adder.behaviour.outputs, strict=True):
        nets[name] = "_sum" if table == logic.SUM else "_carry"
    pins = ", ".join(f".{pin}({net})" for pin, net in nets.items())
    return f"`define FULL_ADDER(_in0, _in1, _in2, _sum, _carry) {adder.name} adder ({pins});\n"


def clock_gate_command(selection: CellSelection) -> str:
    gate = selection.clock_gate
    if gate is None:
        return "# The library has no clock gate."
    enable, *tests = (gate.inputs[i] for i in gate.clock_gate_enables)
    ports = f"{enable}:{gate.inputs[gate.clock_pins[0]]}:{gate.outputs[0]}"
    tied = "".join(f" -tie_lo {pin}" for pin in tests)
    return f"clockgate -min_net_size {_FEWEST_GATED} -pos {gate.name} {ports}{tied}"


def _is_usable(cell: Cell) -> bool:
    return bool(cell.behaviour and cell.inputs) and not (cell.special or defect(cell))


def _by_function(cells: Iterable[Cell]) -> dict[tuple[int, tuple[int, ...]], list[Cell]]:
    gates = defaultdict(list)
    for cell in cells:
        if cell.behaviour and not cell.has_state and len(cell.outputs) == 1:
            gates[len(cell.inputs), cell.behaviour.outputs].append(cell)
    return gates


def _is_full_adder(cell: Cell) -> bool:
    return (
        cell.behaviour is not None
        and not cell.has_state
        and len(cell.inputs) == 3
        and sorted(cell.behaviour.outputs) == [logic.SUM, logic.CARRY]
    )


def _undominated(cells: Sequence[Cell], slew: float, load: float) -> list[Cell]:
    figures = [(c.area, c.delay(slew, load / 2), c.delay(slew, 16 * load)) for c in cells]
    return [
        cell
        for cell, mine in zip(cells, figures, strict=True)
        if not any(
            other != mine and all(a <= b for a, b in zip(other, mine, strict=True))
            for other in figures
        )
    ]
