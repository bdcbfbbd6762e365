"""Mapped netlists on the bundled library."""

import functools
from pathlib import Path

from netlist_gains import synthesise
from rtlevolve.core.text import TextFile
from rtlevolve.netlist.partition import partition
from rtlevolve.netlist.reader import read_source
from rtlevolve.netlist.run import NetlistJob, prepare
from rtlevolve.netlist.writer import write_netlist
from rtlevolve.ppa.liberty.library import load_library
from rtlevolve.ppa.recipes import built_in, export
from rtlevolve.ppa.settings import ScoreSettings
from rtlevolve.search.settings import SearchSettings

MAC = """module top (input clk, input en, input [4:0] a, b, input [11:0] c, output reg [11:0] y);
  always @(posedge clk) if (en) y <= a * b + c;
endmodule
"""


@functools.cache
def mapped(rtl=MAC):
    return synthesise(rtl, export(built_in("stock"), load_library(), "top"))


def opened(netlist, objective="area", max_delay="none"):
    """The netlist as measured, and a function that writes a later version of it."""
    source = read_source(TextFile("top.v", netlist), None, load_library())
    parted = partition(source, load_library())
    scoring = ScoreSettings(None, max_delay, objective)
    evaluator, _ = prepare(NetlistJob("top.v", None, scoring, SearchSettings(), Path(), 30), parted)
    return evaluator.measured(evaluator.start()), lambda now: write_netlist(
        source, parted, now.logic
    )
