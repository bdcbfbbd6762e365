"""Turns Liberty groups into cells."""

import functools
import itertools
import math
import operator
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from rtlevolve.ppa.liberty import logic
from rtlevolve.ppa.liberty.cell import (
    FALL,
    RISE,
    Arc,
    Behaviour,
    Cell,
    InternalEnergy,
    Setup,
    Table,
)
from rtlevolve.ppa.liberty.syntax import Group, MalformedError, split

_MOST_INPUTS = 10
_MOST_OUTPUTS = 4
_PREFIXES = {"": 1.0, "m": 1e-3, "u": 1e-6, "n": 1e-9, "p": 1e-12, "f": 1e-15}
_SPECIAL_FLAGS = ("dont_use", "is_isolation_cell", "is_level_shifter", "always_on", "pad_cell")
_UNSIMULATED = ("bus", "bundle", "ff_bank", "latch_bank", "memory")
_SLEW_AXES = ("input_net_transition", "input_transition_time", "constrained_pin_transition")
_CLOCK_EDGES = {"rising_edge": RISE, "falling_edge": FALL}
_EDGE_NAMES = ((RISE, "rise"), (FALL, "fall"))

Pins = Sequence[tuple[str, Group]]


def quantity(text: str, unit: str) -> float | None:
    """How many of `unit` a text such as 10ps or pF stands for."""
    found = re.fullmatch(rf"(\d+\.?\d*)?\s*([munpf]?){unit}", text.lower())
    return float(found[1] or 1) * _PREFIXES[found[2]] if found else None


@dataclass(frozen=True)
class Units:
    """What the number 1 stands for in a library."""

    ns: float
    pf: float
    volts: float
    uw: float

    @classmethod
    def of(cls, library: Group) -> Self:
        def unit(name: str, default: str, base: str) -> float:
            written = library.text(name) or "".join(split(library.call(name) or default))
            if not (amount := quantity(written, base)):
                raise MalformedError(f"{name} '{written}' is not a known unit", library.start)
            return amount

        return cls(
            unit("time_unit", "1ns", "s") / 1e-9,
            unit("capacitive_load_unit", "1pf", "f") / 1e-12,
            unit("voltage_unit", "1V", "v"),
            unit("leakage_power_unit", "1nW", "w") / 1e-6,
        )

    @property
    def pj(self) -> float:
        return self.pf * self.volts**2


class _Grid(NamedTuple):
    """The axes that many tables share, and where each row's values stand among those written."""

    slews: tuple[float, ...]
    loads: tuple[float, ...]
    size: int
    rows: list[Callable[[list[float]], tuple[float, ...]]]


class Reader:
    """Holds what a library's cells share: units, table templates and defaults."""

    def __init__(self, library: Group) -> None:
        self._library = library
        self._templates = {
            (group.kind == "power_lut_template", group.name): group
            for group in library.groups
            if group.kind in ("lu_table_template", "power_lut_template")
        }
        self._units = Units.of(library)
        self._grids: dict[tuple[object, ...], _Grid] = {}

    @property
    def voltage(self) -> float:
        """Zero if the file states none."""
        library = self._library
        corner = library.text("default_operating_conditions")
        stated = [
            g.number("voltage") for g in library.all("operating_conditions") if g.name == corner
        ]
        return self._units.volts * (max(stated, default=0.0) or library.number("nom_voltage"))

    @property
    def wire_loads(self) -> Table | None:
        """The default wire load: capacitance in columns by fan-out, whatever the slew."""
        name = self._library.text("default_wire_load")
        model = next((g for g in self._library.all("wire_load") if g.name == name), None)
        if model is None:
            return None
        points = [model.numbers(*call) for call in model.calls if call[0] == "fanout_length"]
        lengths = {0.0: 0.0} | {point[0]: point[1] for point in points if len(point) > 1}
        lengths[max(lengths) + 1] = lengths[max(lengths)] + model.number("slope")
        fanouts = tuple(sorted(lengths))
        row = tuple(lengths[n] * model.number("capacitance") * self._units.pf for n in fanouts)
        return Table((0.0, 1.0), fanouts, (row, row))

    def cell(self, group: Group) -> Cell:
        named = [(name, pin) for pin in group.all("pin") for name in pin.names]
        inputs = [(name, pin) for name, pin in named if pin.text("direction") == "input"]
        outputs = [(name, pin) for name, pin in named if pin.text("direction") == "output"]
        pins = [*inputs, *outputs]
        enables = _clock_gate_enables(group, inputs)
        behaviour = _behaviour(group, inputs, outputs, enables)
        stateful = behaviour is not None and behaviour.held is not None
        arcs = tuple(self._arcs(pins, len(inputs), stateful))
        clocks = {arc.source for arc in arcs if arc.kind == "clock"} | {
            i
            for i, (_, pin) in enumerate(inputs)
            if pin.flag("clock_gate_clock_pin") or (pin.flag("clock") and not arcs)
        }
        return Cell(
            name=group.name,
            area=group.number("area"),
            leakage=self._leakage(group),
            inputs=tuple(name for name, _ in inputs),
            outputs=tuple(name for name, _ in outputs),
            capacitances=tuple(self._capacitance(pin) for _, pin in inputs),
            behaviour=behaviour,
            clock_pins=tuple(sorted(clocks)),
            arcs=arcs,
            setups=tuple(self._setups(inputs)),
            energies=tuple(self._energies(pins, len(inputs))),
            clock_gate_enables=enables,
            special=any(map(group.flag, _SPECIAL_FLAGS))
            or "retention_cell" in group.values
            or any(pin.text("pg_type") == "backup_power" for pin in group.all("pg_pin")),
        )

    def _leakage(self, cell: Group) -> float:
        states = [group.number("value") for group in cell.all("leakage_power")]
        default = self._library.number("default_cell_leakage_power")
        mean = sum(states) / len(states) if states else default
        return self._units.uw * cell.number("cell_leakage_power", mean)

    def _capacitance(self, pin: Group) -> tuple[float, float]:
        either = pin.number("capacitance", self._library.number("default_input_pin_cap"))
        return (
            self._units.pf * pin.number("rise_capacitance", either),
            self._units.pf * pin.number("fall_capacitance", either),
        )

    def _arcs(self, pins: Pins, inputs: int, stateful: bool) -> Iterator[Arc]:
        for target in range(inputs, len(pins)):
            for timing, (edge, word) in itertools.product(
                pins[target][1].all("timing"), _EDGE_NAMES
            ):
                delay, slew = timing.first(f"cell_{word}"), timing.first(f"{word}_transition")
                if delay is None or slew is None:
                    continue
                tables = self._table(delay, self._units.ns), self._table(slew, self._units.ns)
                if (clock_edge := _CLOCK_EDGES.get(timing.text("timing_type"))) is not None:
                    kind, source_edges = "clock", [clock_edge]
                else:
                    kind = "untimed" if stateful else "logic"
                    senses = {"positive_unate": [edge], "negative_unate": [1 - edge]}
                    source_edges = senses.get(timing.text("timing_sense"), [RISE, FALL])
                for source in _related(timing, pins[:inputs]):
                    for source_edge in source_edges:
                        yield Arc(source, source_edge, target, edge, *tables, kind)

    def _setups(self, inputs: Pins) -> Iterator[Setup]:
        for index, (_, pin) in enumerate(inputs):
            for timing, (edge, word) in itertools.product(pin.all("timing"), _EDGE_NAMES):
                table = timing.first(f"{word}_constraint")
                if table is not None and timing.text("timing_type").startswith("setup"):
                    yield Setup(index, edge, self._table(table, self._units.ns))

    def _energies(self, pins: Pins, inputs: int) -> Iterator[InternalEnergy]:
        """Toggles rise and fall equally often. Causes and states are taken as equally likely."""
        for index, (_, pin) in enumerate(pins):
            groups = pin.all("internal_power")
            by_supply = Counter(group.text("related_pg_pin") for group in groups)
            for group in groups:
                sources = _related(group, pins[:inputs]) if index >= inputs else []
                for _, word in _EDGE_NAMES:
                    if table := group.first(f"{word}_power") or group.first("power"):
                        weight = 0.5 / by_supply[group.text("related_pg_pin")]
                        energy = self._table(table, self._units.pj, power=True)
                        yield InternalEnergy(index, [*sources, index][0], weight, energy)

    def _table(self, group: Group, scale: float, *, power: bool = False) -> Table:
        calls = dict(reversed(group.calls))
        written = calls.pop("values", "")
        key = power, group.arguments, *calls.items()
        if (grid := self._grids.get(key)) is None:
            grid = self._grids[key] = self._grid(group, power=power)
        values = group.numbers("values", written)
        if len(values) != grid.size or not values:
            cause = f"this {group.kind} table has {len(values)} values"
            raise MalformedError(f"{cause}, and its axes need {grid.size}", group.start)
        scaled = values if scale == 1 else [scale * value for value in values]
        return Table(grid.slews, grid.loads, tuple([row(scaled) for row in grid.rows]))

    def _grid(self, group: Group, *, power: bool) -> _Grid:
        template = self._templates.get((power, group.name))
        if template is None and group.name != "scalar":
            raise MalformedError(f"table template '{group.name}' is not defined", group.start)
        template = template or Group("")
        variables = [name for n in "123" if (name := template.text(f"variable_{n}"))]
        axes = [
            group.numbers("index", group.call(f"index_{n}") or template.call(f"index_{n}") or "")
            for n in range(1, len(variables) + 1)
        ]
        if any(a >= b for axis in axes for a, b in itertools.pairwise(axis)):
            raise MalformedError(f"an index of this {group.kind} table does not rise", group.start)

        # A third axis is another output's load, which is taken at its lightest.
        flat: tuple[tuple[float, ...], int] = (0.0, 1.0), 0
        slews = loads = flat
        stride = size = math.prod(map(len, axes))
        for variable, axis in zip(variables, axes, strict=True):
            stride //= len(axis) or 1
            if len(axis) > 1 and variable in _SLEW_AXES:
                slews = tuple(point * self._units.ns for point in axis), stride
            elif len(axis) > 1 and not loads[1]:
                unit = self._units.ns if "transition" in variable else self._units.pf
                loads = tuple(point * unit for point in axis), stride
        columns = [j * loads[1] for j in range(len(loads[0]))]
        starts = [i * slews[1] for i in range(len(slews[0]))]
        rows = (operator.itemgetter(*(start + j for j in columns)) for start in starts)
        return _Grid(slews[0], loads[0], size, list(rows))


def _related(group: Group, inputs: Pins) -> list[int]:
    related = group.text("related_pin").split()
    return [index for index, (name, _) in enumerate(inputs) if name in related]


def _clock_gate_enables(cell: Group, inputs: Pins) -> tuple[int, ...]:
    """Only for the usual gate: a latch, and a clock that rests low."""
    if not cell.text("clock_gating_integrated_cell").startswith("latch_posedge"):
        return ()
    enable, test, clock = (
        [i for i, (_, pin) in enumerate(inputs) if pin.flag(f"clock_gate_{role}_pin")]
        for role in ("enable", "test", "clock")
    )
    whole = len(enable) == len(clock) == 1 and len(inputs) == 2 + len(test)
    return (*enable, *test) if whole else ()


def _behaviour(
    cell: Group, inputs: Pins, outputs: Pins, enables: Sequence[int]
) -> Behaviour | None:
    storage = cell.all("ff") + cell.all("latch")
    if (
        len(inputs) > _MOST_INPUTS
        or not 0 < len(outputs) <= _MOST_OUTPUTS
        or len(storage) > 1
        or any(group.kind in _UNSIMULATED for group in cell.groups)
        or any("three_state" in pin.values for _, pin in outputs)
    ):
        return None
    names = [name for name, _ in inputs] + [""] * bool(storage or enables)
    variables, true = logic.columns(names), logic.ones(len(names))
    if enables:
        enable = functools.reduce(operator.or_, (variables[names[i]] for i in enables))
        clock = next(variables[name] for i, name in enumerate(names) if i not in enables)
        held = clock & variables[""] | ~clock & enable
        return Behaviour((clock & variables[""],), held) if len(outputs) == 1 else None
    if cell.all("statetable") or not all(pin.text("function") for _, pin in outputs):
        return None

    def table(group: Group, attribute: str) -> int:
        function = group.text(attribute) or "0"
        try:
            return logic.truth_table(function, variables, true)
        except logic.FunctionError as error:
            cause = f'in its {attribute} "{function[:60]}", {error}'
            raise MalformedError(cause, group.start) from None

    if not storage:
        return Behaviour(tuple(table(pin, "function") for _, pin in outputs))
    (state,) = storage
    held = variables[""]
    variables.update(zip(state.names, (held, true ^ held), strict=False))
    functions = tuple(table(pin, "function") for _, pin in outputs)
    # Some enable flip-flops name their own output in their next state.
    variables.update(zip((name for name, _ in outputs), functions, strict=True))
    enable, clear, preset = (table(state, name) for name in ("enable", "clear", "preset"))
    held = held & ~enable | table(state, "data_in") & enable
    held = (
        held & ~clear | preset
        if state.text("clear_preset_var1") == "H"
        else (held | preset) & ~clear
    )
    return Behaviour(functions, held, table(state, "clocked_on"), table(state, "next_state"))
