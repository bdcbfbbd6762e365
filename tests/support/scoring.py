"""Small libraries and netlists for the scoring tests."""

import re

import numpy as np

from rtlevolve.ppa.circuit import GateCircuit
from rtlevolve.ppa.liberty.bundled import bundled_liberty
from rtlevolve.ppa.liberty.library import load_library
from rtlevolve.ppa.netlist import Netlist
from rtlevolve.ppa.power.stimulus import Stimulus

MAC = """module top (
    input clk, input rst_n, input valid,
    input signed [3:0] a, input signed [3:0] w,
    output reg signed [9:0] acc
);
    wire signed [7:0] product = a * w;
    always @(posedge clk)
        if (valid) acc <= rst_n ? acc + product : 10'sd0;
endmodule
"""


def written(folder, text, name="cells.lib"):
    (folder / name).write_text(text)
    return folder / name


def bundled_without(pattern):
    """The bundled library's text, less the cells whose names match."""
    return re.sub(rf"  cell \((?:{pattern})\w*\) {{.*?\n  }}\n", "", bundled_liberty(), flags=re.S)


def circuit_of(inputs, outputs, *instances):
    """Instances read (cell, net, net, ...), with nets by name and in the order of its pins."""
    numbers = {"0": 0, "1": 1, "x": 2}

    def nets(names):
        return [numbers.setdefault(name, len(numbers)) for name in names]

    ports = [{name: nets([name]) for name in side.split()} for side in (inputs, outputs)]
    kinds, pins = [kind for kind, *_ in instances], [nets(names) for _, *names in instances]
    netlist = Netlist(len(numbers), *ports, [], kinds, pins, [""] * len(kinds), {}, {})
    return GateCircuit(netlist, load_library()), numbers


def steps_of(clocks=(), **levels):
    """One-bit inputs, each as a string of its levels."""
    columns = {n: np.array([[int(bit)] for bit in bits], np.uint8) for n, bits in levels.items()}
    steps = len(next(iter(levels.values())))
    return Stimulus(columns, frozenset(clocks), steps, 0, steps)


def numbers_in(bits):
    return [sum(int(bit) << place for place, bit in enumerate(row)) for row in bits]
