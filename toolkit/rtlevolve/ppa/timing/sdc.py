"""Reads an SDC file into constraints on setup timing, with the meaning that OpenSTA gives it."""

import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from rtlevolve.core.errors import InputError
from rtlevolve.hdl.design import Design
from rtlevolve.ppa.liberty.cell import FALL, RISE
from rtlevolve.ppa.liberty.library import Library
from rtlevolve.ppa.liberty.reader import quantity
from rtlevolve.ppa.timing.constraints import (
    EDGES,
    Clock,
    Constraints,
    Drive,
    Ignored,
    PathException,
    Points,
    PortBit,
    PortDelay,
)
from rtlevolve.ppa.timing.sdc_objects import EVERY_REGISTER, Kind, Objects, SdcObject, aliases
from rtlevolve.ppa.timing.sdc_queries import (
    QUERIES,
    CommandOptions,
    UnhonouredError,
    items,
    query,
    resolve,
)
from rtlevolve.tools.tcl import run_tcl

SECONDS = 60
_SETUP_ONLY = "only setup times are checked"
_BOTH_EDGES = "it is taken for rising and falling edges alike"
_REASONS = {
    **dict.fromkeys(
        ("set_max_fanout", "set_max_transition", "set_max_capacitance", "set_max_area"),
        "design rules are not checked",
    ),
    **dict.fromkeys(("set_propagated_clock", "set_ideal_network"), "clocks alone are ideal"),
    **dict.fromkeys(
        ("set_wire_load_mode", "set_wire_load_model", "set_operating_conditions"),
        "the library's default is used",
    ),
    **dict.fromkeys(("set_case_analysis", "set_disable_timing"), "every arc is timed"),
    "set_min_delay": _SETUP_ONLY,
    "group_path": "paths are not weighted",
}
_EDGE_POINTS = "-rise_from -fall_from -rise_to -fall_to"
_THROUGH = "-through -rise_through -fall_through"


def read_sdc(
    path: str | Path,
    design: Design | None,
    library: Library,
    environment: Mapping[str, str] | None = None,
    seconds: float = SECONDS,
) -> Constraints:
    """Numbers are in the library's units. With no design, only the clocks' periods mean much."""
    reader = _SdcReader(Objects(design), library)
    files = run_tcl(str(path), reader.run, environment or {}, seconds)
    constraints = replace(reader.constraints(), files=tuple(files))
    if constraints.period is None:
        fix = "add create_clock, or give the period with --clock-period"
        raise InputError("it defines no clock", str(path), fix)
    if design and reader.stray_clock and reader.has_unclocked_design:
        cause = f"this clock is on no port of '{design.top}', so no register would be timed"
        fix = "give the SDC that is written for this top, or just --clock-period"
        raise InputError(cause, reader.stray_clock, fix)
    points = [end for each in constraints.exceptions for end in (each.start, each.end) if end]
    named = [bit for clock in constraints.clocks for bit in clock.registers]
    named += [bit for each in points for bit in each.registers]
    named += [bit for each in points for bit, _ in each.pins]
    return replace(constraints, aliases=aliases(design, named)) if design and named else constraints


class _SdcReader:
    """A later command replaces what an earlier one set on the same thing."""

    def __init__(self, objects: Objects, library: Library) -> None:
        self.stray_clock = ""
        """Where a clock is created on something that the design lacks."""
        self._objects = objects
        self._library = library
        self._ns, self._pf = library.units.ns, library.units.pf
        self._clocks: dict[str, Clock] = {}
        self._delays: dict[str, dict[tuple[PortBit, int], list[PortDelay]]] = {
            "input": {},
            "output": {},
        }
        self._uncertainties: dict[tuple[str, str], float] = {}
        self._loads: dict[tuple[PortBit, bool], float] = {}
        self._drives: dict[tuple[PortBit, int], Drive] = {}
        self._exceptions: list[PathException] = []
        self._derates = {"-cell_delay": 1.0, "-cell_check": 1.0}
        self._ignored: list[Ignored] = []
        self._commands: dict[str, Callable[[CommandOptions], None]] = {
            "create_clock": self._create_clock,
            "create_generated_clock": self._create_generated_clock,
            "set_clock_latency": self._set_clock_latency,
            "set_clock_transition": self._set_clock_transition,
            "set_clock_uncertainty": self._set_clock_uncertainty,
            "set_clock_groups": self._set_clock_groups,
            "set_input_delay": lambda call: self._set_port_delay(call, "input"),
            "set_output_delay": lambda call: self._set_port_delay(call, "output"),
            "set_load": self._set_load,
            "set_driving_cell": self._set_driving_cell,
            "set_input_transition": self._set_input_transition,
            "set_false_path": lambda call: self._add_exception(call, "false"),
            "set_max_delay": lambda call: self._add_exception(call, "max_delay"),
            "set_multicycle_path": lambda call: self._add_exception(call, "multicycle"),
            "set_timing_derate": self._set_timing_derate,
            "set_units": self._set_units,
            "unset_propagated_clock": lambda _: None,
        }

    @property
    def has_unclocked_design(self) -> bool:
        is_clocked = any(clock.ports for clock in self._clocks.values())
        return not is_clocked and bool(self._objects.matching("register", "*"))

    def run(self, place: str, name: str, words: list[str]) -> str | list[str]:
        if not words and re.fullmatch(r"[\d:*?]+", name):
            return f"[{name}]"  # The index in an unbraced a[3], as in every tool.
        known = (*self._commands, *QUERIES, *_REASONS)
        if name not in known and len(fitting := [k for k in known if k.startswith(name)]) == 1:
            (name,) = fitting
        call = CommandOptions(place, name, words, self._ignored)
        try:
            if name in QUERIES:
                ports = {port for clock in self._clocks.values() for port in clock.ports}
                return query(call, self._objects, ports)
            if name not in self._commands:
                raise UnhonouredError("", _REASONS.get(name, "the command is not known"))
            self._commands[name](call)
        except UnhonouredError as error:
            call.ignore(*error.args)
        return ""

    def constraints(self) -> Constraints:
        loads: dict[PortBit, float] = {}
        for (port, _), load in self._loads.items():
            loads[port] = loads.get(port, 0.0) + load
        inputs, outputs = (tuple(itertools.chain(*side.values())) for side in self._delays.values())
        return Constraints(
            clocks=tuple(self._clocks.values()),
            input_delays=tuple(d for d in inputs if d.clock in (None, *self._clocks)),
            output_delays=tuple(d for d in outputs if d.clock in (None, *self._clocks)),
            uncertainties=tuple((*pair, value) for pair, value in self._uncertainties.items()),
            loads=tuple(loads.items()),
            drives=tuple(self._drives.values()),
            exceptions=tuple(self._exceptions),
            delay_derate=self._derates["-cell_delay"],
            setup_derate=self._derates["-cell_check"],
            ignored=tuple(dict.fromkeys(self._ignored)),
        )

    def _create_clock(self, call: CommandOptions) -> None:
        call.parse("-add", "-name -period -waveform -comment")
        if "-period" not in call or (period := self._time(call, call["-period"])) <= 0:
            raise InputError("create_clock needs a period above 0", fix="add -period")
        times = [self._time(call, word) for word in items(call["-waveform"])]
        if len(times) not in (0, 2):
            call.ignore("-waveform", "only one rise and one fall are read")
        self._define(call, Clock("", period, waveform=(times[0], times[1]) if times[1:] else None))

    def _create_generated_clock(self, call: CommandOptions) -> None:
        valued = "-name -source -master_clock -divide_by -multiply_by -comment"
        call.parse("-add -invert -combinational", valued, least=1)
        sources = {each.bit for each in self._find(call, call["-source"], "port", "register")}
        masters = self._clocks_in(call, call["-master_clock"]) or [
            clock for clock in self._clocks.values() if sources & {*clock.ports, *clock.registers}
        ]
        if not masters:
            raise UnhonouredError("", "no clock is defined on its source; add -master_clock")
        divisor, factor = (call.number(call[o] or "1") for o in ("-divide_by", "-multiply_by"))
        if min(divisor, factor) < 1:
            raise InputError("a clock's divisor or factor is at least 1", fix="correct it")
        master, scale = masters[0], divisor / factor
        rise, fall = master.edge_time(RISE), master.edge_time(FALL)
        period = master.period * scale
        edges = (rise, rise + period / 2) if divisor % 2 == 0 else (rise * scale, fall * scale)
        waveform = (edges[1], edges[0] + period) if "-invert" in call else edges
        self._define(call, Clock("", period, waveform=waveform))

    def _define(self, call: CommandOptions, clock: Clock) -> None:
        sources = self._find(call, " ".join(call.arguments), "port", "register")
        if call.arguments and not sources:
            self.stray_clock = call.place
        name = call["-name"] or next((each.name for each in sources), "".join(call.arguments))
        if not name and not call.arguments:
            raise InputError(f"{call.name} needs a port or a name", fix="add -name")
        points = _points(sources)
        for old in [] if "-add" in call else list(self._clocks.values()):
            left = tuple(port for port in old.ports if port not in points.ports)
            self._clocks[old.name] = replace(old, ports=left)
            if old.ports and not left:
                del self._clocks[old.name]
        name = name or "clock"
        self._clocks[name] = replace(
            clock, name=name, ports=points.ports, registers=points.registers
        )
        self._objects.add(SdcObject("clock", name))

    def _set_clock_latency(self, call: CommandOptions) -> None:
        call.parse("-source -rise -fall -min -max -early -late", most=2, least=2)
        _require_late(call)
        call.ignore_options("-rise -fall", _BOTH_EDGES)
        if ("-max" in call) != ("-min" in call) or ("-late" in call) != ("-early" in call):
            call.ignore_options("-max -late", "it is taken for launch and capture alike")
        self._update_clocks(call, "source_latency" if "-source" in call else "latency")

    def _set_clock_transition(self, call: CommandOptions) -> None:
        call.parse("-rise -fall -min -max", most=2, least=2)
        _require_late(call)
        call.ignore_options("-rise -fall", _BOTH_EDGES)
        self._update_clocks(call, "transition")

    def _set_clock_uncertainty(self, call: CommandOptions) -> None:
        call.parse("-setup -hold -rise -fall", f"-from -to {_EDGE_POINTS}", most=2, least=1)
        _require_late(call)
        call.ignore_options(f"-rise -fall {_EDGE_POINTS}", _BOTH_EDGES)
        if len(call.arguments) == 2:
            self._update_clocks(call, "uncertainty")
            return
        launching, capturing = (
            self._clocks_in(call, call[f"-{end}"] or call[f"-rise_{end}"] or call[f"-fall_{end}"])
            for end in ("from", "to")
        )
        if not launching or not capturing:
            raise UnhonouredError("", "it names no clock")
        for a, b in itertools.product(launching, capturing):
            self._uncertainties[a.name, b.name] = self._time(call, call.arguments[0])

    def _update_clocks(self, call: CommandOptions, key: str) -> None:
        value = self._time(call, call.arguments[0])
        for clock in self._clocks_in(call, call.arguments[1]):
            self._clocks[clock.name] = replace(clock, **{key: value})  # type: ignore[arg-type]

    def _set_clock_groups(self, call: CommandOptions) -> None:
        flags = "-asynchronous -logically_exclusive -physically_exclusive -exclusive -allow_paths"
        call.parse(flags, "-name -group -comment", most=0)
        texts = [] if "-allow_paths" in call else call.options.get("-group", [])
        groups = [tuple(clock.name for clock in self._clocks_in(call, text)) for text in texts]
        if len(groups) == 1:
            groups.append(tuple(name for name in self._clocks if name not in groups[0]))
        for start, end in itertools.permutations(filter(None, groups), 2):
            self._exceptions.append(PathException("false", 0, Points(start), Points(end)))

    def _set_port_delay(self, call: CommandOptions, side: str) -> None:
        included = "-source_latency_included -network_latency_included"
        flags = f"-rise -fall -min -max -clock_fall -add_delay -level_sensitive {included}"
        call.parse(flags, "-clock -reference_pin", most=2, least=2)
        _require_late(call)
        call.ignore_options(
            f"{included} -reference_pin -level_sensitive",
            "the delay counts from the ideal clock's edge, after its latency",
        )
        clocks = self._clocks_in(call, call["-clock"])
        if "-clock" in call and not clocks:
            raise InputError(
                f"{call.name} names a clock that is not defined", fix="create it first"
            )
        clock = clocks[0].name if clocks else None
        if clock is None:
            call.ignore("with no -clock", "it counts only under set_max_delay")
        time = self._time(call, call.arguments[0])
        clock_edge = FALL if "-clock_fall" in call else RISE
        for port in self._ports(call, call.arguments[1], side):
            known = self._delays[side]
            for edge in [] if "-add_delay" in call else EDGES:
                kept = known.get((port, edge), [])
                known[port, edge] = [
                    d
                    for d in kept
                    if (d.clock, d.clock_edge) == (clock, clock_edge) and edge not in _edges(call)
                ]
            for edge in _edges(call):
                known.setdefault((port, edge), []).append(
                    PortDelay(port, edge, time, clock, clock_edge)
                )

    def _set_load(self, call: CommandOptions) -> None:
        call.parse("-rise -fall -min -max -pin_load -wire_load -subtract_pin_load", most=2, least=2)
        _require_late(call)
        call.ignore_options("-rise -fall", _BOTH_EDGES)
        call.ignore_options("-subtract_pin_load -wire_load", "it is added to the net's own load")
        for port in self._ports(call, call.arguments[1], ""):
            self._loads[port, "-wire_load" in call] = call.number(call.arguments[0]) * self._pf

    def _set_driving_cell(self, call: CommandOptions) -> None:
        slews = ("-input_transition_rise", "-input_transition_fall")
        valued = f"-lib_cell -cell -library -pin -from_pin -multiply_by {' '.join(slews)}"
        call.parse("-rise -fall -min -max -dont_scale -no_design_rule", valued, least=1)
        _require_late(call)
        call.ignore_options("-multiply_by", "the cell drives as the library says")
        name = (call["-lib_cell"] or call["-cell"]).rpartition("/")[2]
        if name not in self._library:
            raise UnhonouredError(name, "the library has no such cell")
        cell, pin, from_pin = self._library[name], call["-pin"] or None, call["-from_pin"] or None
        if (
            not cell.arcs
            or pin not in (None, *cell.outputs)
            or from_pin not in (None, *cell.inputs)
        ):
            raise UnhonouredError(name, "the cell has no arc between those pins")
        rise, fall = (self._time(call, call[option] or "0") for option in slews)
        for port, edge in itertools.product(
            self._ports(call, call.arguments[0], "input"), _edges(call)
        ):
            self._drives[port, edge] = Drive(port, edge, (rise, fall), name, pin, from_pin)

    def _set_input_transition(self, call: CommandOptions) -> None:
        call.parse("-rise -fall -min -max -clock_fall", "-clock", most=2, least=2)
        _require_late(call)
        call.ignore_options("-clock -clock_fall", "it is taken for every clock")
        time = self._time(call, call.arguments[0])
        for port, edge in itertools.product(
            self._ports(call, call.arguments[1], "input"), _edges(call)
        ):
            self._drives[port, edge] = Drive(port, edge, (time, time))

    def _add_exception(
        self, call: CommandOptions, kind: Literal["false", "max_delay", "multicycle"]
    ) -> None:
        flags = (
            "-setup -hold -rise -fall -start -end -reset_path -ignore_clock_latency -datapath_only"
        )
        count = int(kind != "false")
        call.parse(flags, f"-from -to -comment {_EDGE_POINTS} {_THROUGH}", most=count, least=count)
        _require_late(call)
        call.refuse_options(_THROUGH, "nets have no lasting names through synthesis")
        call.refuse_options(f"-rise -fall {_EDGE_POINTS}", "exceptions for one edge are not read")
        call.ignore_options("-reset_path", "earlier exceptions stay")
        start, end = (
            _points(resolve(call, " ".join(call.options[option]), self._objects))
            if option in call
            else None
            for option in ("-from", "-to")
        )
        if Points() in (start, end):
            raise UnhonouredError("", "its -from or its -to is empty")
        value = call.number(call.arguments[0]) if count else 0.0
        self._exceptions.append(
            PathException(
                kind,
                value * (self._ns if kind == "max_delay" else 1),
                start,
                end,
                counts_launch_clock="-start" in call,
                counts_latency=not ("-ignore_clock_latency" in call or "-datapath_only" in call),
            )
        )

    def _set_timing_derate(self, call: CommandOptions) -> None:
        flags = "-early -late -rise -fall -clock -data -cell_delay -cell_check -net_delay"
        call.parse(flags, most=2, least=1)
        if call.arguments[1:]:
            raise UnhonouredError("", "only a factor for the whole design is read")
        if "-clock" in call and "-data" not in call:
            raise UnhonouredError("-clock", "clocks are ideal")
        _require_late(call)
        call.ignore_options("-rise -fall", _BOTH_EDGES)
        call.ignore_options("-net_delay", "a wire takes the factor of the cell that it leads to")
        kinds = [k for k in (*self._derates, "-net_delay") if k in call] or ["-cell_delay"]
        for kind in self._derates.keys() & kinds:
            self._derates[kind] = call.number(call.arguments[0])

    def _set_units(self, call: CommandOptions) -> None:
        call.parse(
            valued="-time -capacitance -resistance -voltage -current -power -distance", most=0
        )

        def unit(option: str, base: str) -> float:
            if amount := quantity(call[option], base):
                return amount
            raise InputError(f"'{call[option]}' is not a unit", fix="write one such as ns or pF")

        self._ns = unit("-time", "s") / 1e-9 if "-time" in call else self._ns
        self._pf = unit("-capacitance", "f") / 1e-12 if "-capacitance" in call else self._pf

    def _time(self, call: CommandOptions, text: str) -> float:
        return call.number(text) * self._ns

    def _find(self, call: CommandOptions, text: str, *kinds: Kind) -> list[SdcObject]:
        return resolve(call, text, self._objects, kinds)

    def _clocks_in(self, call: CommandOptions, text: str) -> list[Clock]:
        names = (each.name for each in self._find(call, text, "clock"))
        return [self._clocks[name] for name in names if name in self._clocks]

    def _ports(self, call: CommandOptions, text: str, direction: str) -> list[PortBit]:
        ports = self._find(call, text, "port")
        fitting = [
            port.bit for port in ports if not direction or port.direction in (direction, "inout")
        ]
        if len(fitting) < len(ports):
            call.ignore(f"on a port that is no {direction}", "it has no meaning there")
        return fitting


def _require_late(call: CommandOptions) -> None:
    for early, late in (("-min", "-max"), ("-hold", "-setup"), ("-early", "-late")):
        if early in call and late not in call:
            raise UnhonouredError(early, _SETUP_ONLY)


def _edges(call: CommandOptions) -> list[int]:
    chosen = [edge for edge, flag in ((RISE, "-rise"), (FALL, "-fall")) if flag in call]
    return chosen or list(EDGES)


def _points(objects: Sequence[SdcObject]) -> Points:
    registers = [each for each in objects if each.kind == "register" and each != EVERY_REGISTER]
    return Points(
        clocks=tuple(each.name for each in objects if each.kind == "clock"),
        ports=tuple(each.bit for each in objects if each.kind == "port"),
        registers=tuple(each.bit for each in registers if not each.pin),
        pins=tuple((each.bit, each.pin) for each in registers if each.pin),
        every_register=EVERY_REGISTER in objects,
    )
