"""Setup slack under constraints: which clock edges a path runs between, and its exceptions."""

import functools
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from rtlevolve.ppa.circuit import Figures, GateCircuit
from rtlevolve.ppa.liberty.cell import RISE
from rtlevolve.ppa.liberty.library import Library
from rtlevolve.ppa.netlist import UNKNOWN, bit_name
from rtlevolve.ppa.timing import timer
from rtlevolve.ppa.timing.constraints import EDGES, Clock, Constraints, PathException, Points
from rtlevolve.ppa.timing.timer import INSTANCE, KIND, NEVER, SOURCE, TARGET, Timing

_RANKS = {"multicycle": 0, "max_delay": 1, "false": 2}


@dataclass(frozen=True)
class Slack:
    worst: float
    """Infinite where no path is constrained."""
    total: float
    """The sum of the negative slacks."""
    endpoints: dict[str, float]
    """By output or register, each bit counted from the least significant."""
    start: str
    end: str
    path: tuple[tuple[int, float], ...]
    """The worst path's nets, each with its arrival after the launching edge."""
    unconstrained: tuple[str, ...] = ()
    """Ports with no delay, and registers that no clock reaches."""


class _Edge(NamedTuple):
    """Of a clock. None stands for a port that has no clock."""

    clock: Clock | None
    edge: int


class _Group(NamedTuple):
    """Startpoints, or endpoints, that are timed alike."""

    edge: _Edge
    exceptions: tuple[tuple[int, bool], ...]
    """Each one that may apply, and whether it names the point itself, not just its clock."""
    is_port: bool = False


class _Point(NamedTuple):
    name: str
    node: int
    time: float
    """A startpoint's arrival, or what an endpoint needs before the clock."""


def analyse_slack(
    circuit: GateCircuit, library: Library, constraints: Constraints, timing: Timing | None = None
) -> Slack:
    """`timing` saves work, and must come from `timing.analyse` under the same constraints."""
    timed = timing or timer.analyse(circuit, library, constraints)
    points = _Points(circuit, timed, constraints)
    endpoints: dict[str, float] = {}
    worst, start, end, path = math.inf, "", "", timed.path[:0]
    ends = {
        g: (np.array([p.node for p in e]), np.array([p.time for p in e]))
        for g, e in points.ends.items()
    }
    for launch, starts in points.starts.items():
        arrivals = np.full(timed.arrivals.size, NEVER)
        np.maximum.at(arrivals, [p.node for p in starts], [p.time for p in starts])
        causes = timer.propagate_arrivals(timed, arrivals)
        for capture, (nodes, needs) in ends.items():
            if (allowed := _allowed(launch, capture, constraints)) is None:
                continue
            slacks: Figures = allowed - needs - arrivals[nodes]
            for point, slack in zip(points.ends[capture], slacks.tolist(), strict=True):
                if slack < endpoints.get(point.name, -NEVER / 2):
                    endpoints[point.name] = slack
            if (least := float(slacks.min())) < min(worst, -NEVER / 2):
                last = points.ends[capture][int(slacks.argmin())]
                worst, end, path = least, last.name, timer.trace(arrivals, causes, last.node)
                start = next(p.name for p in starts if p.node // 2 == path[0][0])
    total = sum(min(slack, 0.0) for slack in endpoints.values())
    return Slack(worst, total, endpoints, start, end, path, tuple(points.unconstrained))


def _allowed(launch: _Group, capture: _Group, constraints: Constraints) -> float | None:
    """The time from the launching edge to the capturing one, or None if that is not checked."""
    (first, first_edge), (second, second_edge) = launch.edge, capture.edge
    exception = _exception(launch, capture, constraints)
    if exception and exception.kind == "false":
        return None
    margin = second.uncertainty if second else 0.0
    for source, target, between in constraints.uncertainties if first and second else ():
        margin = between if (source, target) == (first.name, second.name) else margin  # type: ignore[union-attr]
    skew = _latency(second) - _latency(first)
    if exception and exception.kind == "max_delay":
        # As in OpenSTA, which counts nothing of an output's clock here.
        clocks = -_latency(first) if capture.is_port else skew - margin
        return exception.value + clocks * exception.counts_latency
    if first is None or second is None:
        return None
    # The closest that a capturing edge ever follows a launching one.
    step = _common_divisor(_exact(first.period), _exact(second.period))
    apart = _exact(second.edge_time(second_edge)) - _exact(first.edge_time(first_edge))
    allowed = float(apart % step or step)
    if exception:
        allowed += (exception.value - 1) * (
            first if exception.counts_launch_clock else second
        ).period
    return allowed + skew - margin


def _exception(launch: _Group, capture: _Group, constraints: Constraints) -> PathException | None:
    """By kind, then the one that is most specific, then the latest."""
    starts, ends = dict(launch.exceptions), dict(capture.exceptions)

    def priority(number: int) -> tuple[int, ...]:
        exception = constraints.exceptions[number]
        named = exception.start is not None, exception.end is not None
        return _RANKS[exception.kind], starts[number], ends[number], *named, number

    numbers = starts.keys() & ends.keys()
    return constraints.exceptions[max(numbers, key=priority)] if numbers else None


def _latency(clock: Clock | None) -> float:
    return clock.latency + clock.source_latency if clock else 0.0


def _exact(time: float) -> Fraction:
    return Fraction(time).limit_denominator(10**6)


def _common_divisor(a: Fraction, b: Fraction) -> Fraction:
    scale = a.denominator * b.denominator
    return Fraction(math.gcd(int(a * scale), int(b * scale)), scale)


class _Points:
    """A netlist's startpoints and endpoints, in groups."""

    def __init__(self, circuit: GateCircuit, timed: Timing, constraints: Constraints) -> None:
        self.starts: dict[_Group, list[_Point]] = defaultdict(list)
        self.ends: dict[_Group, list[_Point]] = defaultdict(list)
        self.unconstrained: dict[str, None] = {}
        self._circuit, self._timed, self._constraints = circuit, timed, constraints
        self._clocks = {clock.name: clock for clock in constraints.clocks}
        self._is_bare = not constraints.files
        exceptions = constraints.exceptions
        self._from = _ExceptionMatcher([each.start for each in exceptions], circuit, constraints)
        self._to = _ExceptionMatcher([each.end for each in exceptions], circuit, constraints)
        self._add_ports()
        self._add_registers()

    def _add_ports(self) -> None:
        netlist, constraints = self._circuit.netlist, self._constraints
        clock_ports = {port for clock in constraints.clocks for port in clock.ports}
        # A black box's pins are timed as a register's are, by the fastest clock.
        fastest = _Edge(min(constraints.clocks, key=lambda c: c.period, default=None), RISE)
        for ports, delays, groups, matcher in (
            (netlist.inputs, constraints.input_delays, self.starts, self._from),
            (netlist.outputs, constraints.output_delays, self.ends, self._to),
        ):
            given = defaultdict(list)
            for each in delays:
                clock = self._clocks.get(each.clock or "")
                given[each.port, each.edge].append((_Edge(clock, each.clock_edge), each.delay))
            for port, nets in ports.items():
                usual = fastest if self._is_bare or "/" in port else _Edge(None, RISE)
                for position, net in enumerate(nets):
                    if net <= UNKNOWN or (
                        groups is self.starts and (port, position) in clock_ports
                    ):
                        continue
                    name = bit_name(port, position, len(nets))
                    for edge in EDGES:
                        driving = (
                            self._timed.arrivals[net, edge]
                            if groups is self.starts
                            else self._timed.output_delays[port, position]
                        )
                        for timed_by, delay in given.get(((port, position), edge), [(usual, 0.0)]):
                            group = _Group(
                                timed_by, matcher.of_port((port, position), timed_by), True
                            )
                            groups[group].append(_Point(name, 2 * net + edge, delay + driving))
                            if timed_by.clock is None and not any(n for _, n in group.exceptions):
                                self.unconstrained[port] = None

    def _add_registers(self) -> None:
        circuit, timed = self._circuit, self._timed
        names = circuit.netlist.register_names()
        launches = defaultdict(list)
        clocked = timed.arcs[:, KIND] == timer.CLOCK
        for arc, delay in zip(
            timed.arcs[clocked].tolist(), timed.arc_delays[clocked].tolist(), strict=True
        ):
            launches[arc[INSTANCE]].append((arc[SOURCE], arc[TARGET], delay))
        for cells in circuit.groups:
            cell, instances, connected = cells
            if not cell.has_state:
                continue
            needs = timer.setup_times(circuit, cells, timed).T.tolist()
            for instance, nets, times in zip(
                instances.tolist(), connected.tolist(), needs, strict=True
            ):
                outputs = nets[len(cell.inputs) :]
                name = next((names[n] for n in outputs if n in names), f"{cell.name} #{instance}")
                # A clock gate launches nothing, and takes its enable as the clock rises.
                active = {source for source, _, _ in launches[instance]} or {
                    2 * nets[pin] + RISE for pin in cell.clock_pins
                }
                edges = {node: self._edges_at(node) for node in active}
                if not any(edges.values()):
                    self.unconstrained[name.rpartition("[")[0] or name] = None
                for source, target, delay in launches[instance]:
                    for edge in edges[source]:
                        group = _Group(edge, self._from.of_register(outputs, edge))
                        self.starts[group].append(_Point(name, target, delay))
                for edge in dict.fromkeys(edge for each in edges.values() for edge in each):
                    for setup, time in zip(cell.setups, times, strict=True):
                        group = _Group(
                            edge, self._to.of_register(outputs, edge, cell.pins[setup.pin])
                        )
                        self.ends[group].append(
                            _Point(name, 2 * nets[setup.pin] + setup.edge, time)
                        )

    def _edges_at(self, node: int) -> Sequence[_Edge]:
        if self._is_bare:
            return [_Edge(self._constraints.clocks[0], RISE)]
        return [_Edge(*each) for each in self._timed.clock_edges.get(node, ())]


class _ExceptionMatcher:
    """Tells which exceptions take in a point, by one of their ends."""

    def __init__(
        self, ends: Sequence[Points | None], circuit: GateCircuit, constraints: Constraints
    ) -> None:
        self._ends = ends
        self._ports, self._nets = defaultdict(set), defaultdict(set)
        for number, points in enumerate(ends):
            for port in points.ports if points else ():
                self._ports[port].add(number)
            for net in (
                circuit.netlist.nets_of(constraints.spellings(points.registers)) if points else ()
            ):
                self._nets[net, ""].add(number)
            for bit, pin in points.pins if points else ():
                for net in circuit.netlist.nets_of(constraints.spellings([bit])):
                    self._nets[net, pin].add(number)
        self._registers = {n for n, points in enumerate(ends) if points and points.every_register}
        self._match = functools.cache(self._matching)

    def of_port(self, port: tuple[str, int], edge: _Edge) -> tuple[tuple[int, bool], ...]:
        return self._match(frozenset(self._ports.get(port, ())), edge.clock and edge.clock.name)

    def of_register(
        self, outputs: Sequence[int], edge: _Edge, pin: str = ""
    ) -> tuple[tuple[int, bool], ...]:
        keys = ((net, which) for net in outputs for which in ("", pin))
        named = frozenset(self._registers).union(*(self._nets.get(key, ()) for key in keys))
        return self._match(named, edge.clock and edge.clock.name)

    def _matching(self, named: frozenset[int], clock: str | None) -> tuple[tuple[int, bool], ...]:
        return tuple(
            (number, number in named)
            for number, points in enumerate(self._ends)
            if points is None or number in named or clock in points.clocks
        )
