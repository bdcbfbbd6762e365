"""A netlist's energy, from the toggles of a timed Icarus run. It uses nothing of rtlevolve's.

OpenSTA gives the delays and slews, so glitches count. Each toggle costs half CV² for the pins on
its net, and the internal energy that the Liberty file gives for each of them, clock pins included.
As before placement, there are no wires and no clock tree, and clocks are ideal. Leakage is left
out. Registers power up at 0. The library's units must be ns and pF.
"""

import functools
import re
import statistics
import subprocess
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import libparse
import numpy as np

OUTPUT_LOAD, INPUT_SLEW = 0.01, 0.15
_HALF_PERIOD = 100
"""In ns: long enough for any netlist to settle."""

_TIMING = """read_liberty {liberty}
read_verilog timed.v
link_design top
create_clock -name tick -period 200 [get_ports {{{clocks}}}]
set_clock_transition {slew} tick
set_input_transition {slew} [all_inputs]
set_load {load} [all_outputs]
write_sdf -digits 3 delays.sdf
foreach pin [get_pins *] {{
    if {{[get_property $pin direction] == "output"}} {{
        set rise [get_property $pin actual_rise_transition_max]
        puts "slew [get_full_name $pin] $rise [get_property $pin actual_fall_transition_max]"
    }}
}}
"""
_BENCH = """`timescale 1ns/1ps
module bench;
    reg [{width}-1:0] levels [0:{cycles}-1], data = 0;
    reg clock = 0;
    integer cycle;
    {body}
    initial begin
        $readmemb("levels.txt", levels);
        data = levels[0];
        #{half} for (cycle = 0; cycle < {cycles}; cycle = cycle + 1) begin
            if (cycle == {uncounted}) begin {clear} end
            clock = 1;
            #0.002 data = levels[cycle];
            #{half} clock = 0;
            #{half} if (cycle >= {uncounted}) $display("outputs %b", {{{outputs}}});
        end
        {show}
    end
endmodule
"""


@dataclass(frozen=True)
class Measurement:
    energy: float
    """In pJ a cycle."""
    outputs: list[str]
    """All output bits, at the end of each counted cycle."""

    @property
    def share_toggling(self):
        return statistics.fmean(len(set(levels)) > 1 for levels in zip(*self.outputs, strict=True))

    @property
    def changes(self):
        return sum(old != new for old, new in zip(self.outputs, self.outputs[1:], strict=False))


class Group:
    """Of a Liberty file."""

    def __init__(self, tree):
        self.name = tree.args[0].strip('"') if tree.args else ""
        self._values, self._groups = {}, defaultdict(list)
        for child in tree.children:
            if child.children:
                self._groups[child.id].append(Group(child))
            else:
                self._values[child.id] = (child.value or ",".join(child.args)).replace('"', "")

    def __getitem__(self, name):
        return self._values.get(name, "")

    def all(self, kind):
        return self._groups.get(kind, [])

    def pins(self, direction):
        return [pin for pin in self.all("pin") if pin["direction"] == direction]

    @functools.cached_property
    def _table(self):
        slews, loads, values = (
            np.array(re.findall(r"[-+.\deE]+", self[name] or "0"), float)
            for name in ("index_1", "index_2", "values")
        )
        return slews, loads, values.reshape(len(slews), len(loads))

    def at(self, slew, load):
        slews, loads, values = self._table
        return np.interp(slew, slews, [np.interp(load, loads, row) for row in values])


@functools.cache
def read_liberty(path):
    """The supply voltage, and the cells by name."""
    with path.open() as stream:
        parser = libparse.LibertyParser(stream)
        library = Group(parser.ast)
    return float(library["nom_voltage"]), {cell.name: cell for cell in library.all("cell")}


def has_registers(module, liberty):
    _, cells = read_liberty(liberty)
    kinds = {instance["type"] for instance in module["cells"].values()}
    return any(kind not in cells or cells[kind].all("ff") for kind in kinds)


def input_widths(module):
    return {name: len(bits) for name, bits in _ports(module, "input").items()}


def measure(module, liberty, values, uncounted):
    """`module` is in Yosys's JSON. `values` has each input but the clocks, by cycle."""
    voltage, cells = read_liberty(liberty)
    if unknown := {instance["type"] for instance in module["cells"].values()} - cells.keys():
        raise LookupError(f"the library lacks {', '.join(sorted(unknown))}")
    instances = [
        (cells[each["type"]], {pin: bits[0] for pin, bits in each["connections"].items() if bits})
        for each in module["cells"].values()
    ]
    inputs = _ports(module, "input")
    outputs = [net for bits in _ports(module, "output").values() for net in bits]
    clocks = [net for name, bits in inputs.items() if name not in values for net in bits]
    data = [net for name in values for net in inputs[name]]
    rows = [
        "".join(f"{each:0{len(inputs[n])}b}"[::-1] for n, each in zip(values, row, strict=True))
        for row in zip(*values.values(), strict=True)
    ]
    ideal = _clock_network(instances, clocks)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        slews, delays = _time(instances, clocks, data, outputs, liberty, folder)
        (folder / "levels.txt").write_text("\n".join(row[::-1] for row in rows))
        bench = _bench(instances, delays, ideal, clocks, data, outputs, len(rows), uncounted)
        (folder / "bench.v").write_text(bench)
        _run(["iverilog", "-gspecify", "bench.v"], folder)
        printed = _run(["vvp", "-n", "a.out"], folder)
    toggles = {int(net): int(n) for net, n in re.findall(r"(?m)^toggles (\d+) (\d+)", printed)}
    slews |= dict.fromkeys(ideal, INPUT_SLEW)
    energy = _energy(instances, outputs, defaultdict(int, toggles), slews, voltage)
    seen = re.findall(r"(?m)^outputs (\w+)", printed)
    return Measurement(energy / len(seen), seen)


def _ports(module, direction):
    ports = sorted(module["ports"].items())
    return {name: port["bits"] for name, port in ports if port["direction"] == direction}


def _wire(net):
    return f"n{net}" if isinstance(net, int) else f"1'b{net}"


def _connections(nets):
    return ", ".join(f".{pin}({_wire(net)})" for pin, net in nets.items())


def _driven(cell, nets):
    return [nets[pin.name] for pin in cell.pins("output") if pin.name in nets]


def _clock_network(instances, clocks):
    """The nets between the clock inputs and the clock pins."""
    logic = [(c, nets) for c, nets in instances if not c.all("ff") and not c.all("latch")]
    reached, count = set(clocks), 0
    while len(reached) > count:
        count = len(reached)
        for cell, nets in logic:
            if not reached.isdisjoint(nets.values()):
                reached.update(_driven(cell, nets))
    return reached


def _run(command, folder):
    ran = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if ran.returncode or re.search(r"(?m)^Error", ran.stdout + ran.stderr):
        raise RuntimeError(f"{command[0]} failed: {(ran.stdout + ran.stderr)[-500:]}")
    return ran.stdout


def _time(instances, clocks, data, outputs, liberty, folder):
    """The slew of each cell's output, and each instance's rise and fall delay along each path."""
    driven = {net for cell, nets in instances for net in _driven(cell, nets)}
    ports = dict.fromkeys(sorted(driven.intersection(outputs)), "output")
    ports |= dict.fromkeys([*clocks, *data], "input")
    lines = [f"module top ({', '.join(map(_wire, ports))});"]
    lines += [f"{ports.get(net, 'wire')} {_wire(net)};" for net in sorted(driven | ports.keys())]
    lines += [f"{c.name} u{i} ({_connections(nets)});" for i, (c, nets) in enumerate(instances)]
    (folder / "timed.v").write_text("\n".join([*lines, "endmodule\n"]))
    script = _TIMING.format(
        liberty=liberty, clocks=" ".join(map(_wire, clocks)), slew=INPUT_SLEW, load=OUTPUT_LOAD
    )
    (folder / "time.tcl").write_text(script)
    printed = _run(["sta", "-no_splash", "-exit", "time.tcl"], folder)
    slews = dict.fromkeys(data, INPUT_SLEW)
    for index, pin, rise, fall in re.findall(r"(?m)^slew u(\d+)/(\w+) (\S+) (\S+)", printed):
        slews[instances[int(index)][1].get(pin)] = (float(rise) + float(fall)) / 2
    delays = defaultdict(lambda: defaultdict(lambda: (0.0, 0.0)))
    for block in (folder / "delays.sdf").read_text().split("(INSTANCE u")[1:]:
        paths = delays[int(block.partition(")")[0])]
        for source, target, times in re.findall(r"IOPATH (?:\(\w+ )?(\w+)\)? (\w+) (.*)", block):
            found = [float(t.rpartition(":")[2] or 0) for t in re.findall(r"\(([^()]*)\)", times)]
            paths[source, target] = tuple(map(max, paths[source, target], found * 2))
    return slews, delays


def _bench(instances, delays, ideal, clocks, data, outputs, cycles, uncounted):
    driven = [net for cell, nets in instances for net in _driven(cell, nets)]
    counted = [*clocks, *data, *driven]
    body = [f"wire n{net} = clock;" for net in clocks]
    body += [f"wire n{net} = data[{place}];" for place, net in enumerate(data)]
    body += [f"wire n{net};" for net in driven]
    body += [f"integer t{net}; always @(n{net}) t{net} = t{net} + 1;" for net in counted]
    models = []
    for index, (cell, nets) in enumerate(instances):
        paths = delays[index] if ideal.isdisjoint(_driven(cell, nets)) else {}
        models.append(_model(f"cell{index}", cell, paths))
        body.append(f"cell{index} u{index} ({_connections(nets)});")
    bench = _BENCH.format(
        width=len(data),
        cycles=cycles,
        uncounted=uncounted,
        half=_HALF_PERIOD,
        body="\n".join(body),
        clear="\n".join(f"t{net} = 0;" for net in counted),
        outputs=", ".join(map(_wire, outputs)),
        show="\n".join(f'$display("toggles {net} %0d", t{net});' for net in counted),
    )
    return bench + "".join(models)


def _model(name, cell, paths):
    def verilog(function):
        return function.replace("*", "&").replace("+", "|")

    inputs, outputs = cell.pins("input"), cell.pins("output")
    ports = [f"{pin['direction']} {pin.name}" for pin in (*inputs, *outputs)]
    lines = [f"module {name} ({', '.join(ports)});"]
    functions = {pin.name: verilog(pin["function"]) for pin in outputs}
    if cell["clock_gating_integrated_cell"]:
        clock, enable = (
            next(pin.name for pin in inputs if pin[f"clock_gate_{kind}_pin"])
            for kind in ("clock", "enable")
        )
        lines.append(f"reg open = 0; always @* if (!{clock}) open = {enable};")
        functions = dict.fromkeys(functions, f"{clock} & open")
    for flop in cell.all("ff"):
        forced = [(verilog(flop[k]), at) for at, k in enumerate(("clear", "preset")) if flop[k]]
        edges = [verilog(flop["clocked_on"]), *(when for when, _ in forced)]
        choices = "".join(f"({when}) ? 1'b{level} : " for when, level in forced)
        lines.append(f"reg {flop.name} = 0; wire {flop.name}_N = !{flop.name};")
        lines.append(f"always @({' or '.join(f'posedge ({edge})' for edge in edges)})")
        lines.append(f"{flop.name} <= #0.001 {choices}{verilog(flop['next_state'])};")
    lines += [f"assign {pin} = {function};" for pin, function in functions.items()]
    timed = " ".join(f"({a} => {b}) = {times};" for (a, b), times in paths.items())
    return "\n".join([*lines, f"specify {timed} endspecify", "endmodule\n"])


def _energy(instances, outputs, toggles, slews, voltage):
    loads = defaultdict(float, dict.fromkeys(outputs, OUTPUT_LOAD))
    for cell, nets in instances:
        for pin in cell.pins("input"):
            loads[nets[pin.name]] += float(pin["capacitance"])
    total = sum(toggles[net] * load * voltage**2 / 2 for net, load in loads.items())
    for cell, nets in instances:
        for pin in (*cell.pins("input"), *cell.pins("output")):
            if not toggles[net := nets.get(pin.name)]:
                continue
            # An output's toggles are shared among its causes, as often as those toggle.
            spent = weights = 0.0
            for group in pin.all("internal_power"):
                cause = nets[group["related_pin"] or pin.name]
                if toggles[cause]:
                    tables = [*group.all("rise_power"), *group.all("fall_power")]
                    mean = statistics.fmean(table.at(slews[cause], loads[net]) for table in tables)
                    spent, weights = spent + toggles[cause] * mean, weights + toggles[cause]
            total += toggles[net] * spent / weights if weights else 0.0
    return total
