import shutil

import pytest

import busy_and_idle
from busy_and_idle import COUNTED, ROUNDS, STRETCH, UNCOUNTED, as_vcd, workload
from icarus_energy import measure
from rtlevolve.hdl.design import Design
from rtlevolve.ppa.liberty.library import load_library
from rtlevolve.ppa.power.activity import plan_activity
from rtlevolve.ppa.power.workload import Workload
from rtlevolve.ppa.synthesis import Synthesiser
from support.scoring import numbers_in, written

WIDTHS = {"clk_i": 1, "rst_ni": 1, "inValid": 1, "out_rdy": 1, "push": 1, "cfg": 16, "a": 32}
PORTS = """module top(input clk_i, rst_ni, inValid, out_rdy, push, input [15:0] cfg, input [31:0] a,
    output reg [31:0] q);
    always @(posedge clk_i) q <= !rst_ni ? 0 : inValid && out_rdy && push ? a ^ cfg : q;
endmodule"""


def pin(name, capacitance, energy=0, more=""):
    return f"""pin ({name}) {{ direction : input; capacitance : {capacitance}; {more}
        {power(energy)} }}"""


def power(energy, more=""):
    edges = (f'{edge}_power (scalar) {{ values ("{energy}"); }}' for edge in ("rise", "fall"))
    return f"internal_power () {{ {more} {' '.join(edges)} }}"


def output(name, function, sources, energy, arc=""):
    tables = " ".join(
        f'{table} (scalar) {{ values ("0.1"); }}'
        for table in ("cell_rise", "cell_fall", "rise_transition", "fall_transition")
    )
    related = [f'related_pin : "{source}";' for source in sources]
    groups = [f"timing () {{ {each} {arc} {tables} }} {power(energy, each)}" for each in related]
    return f"pin ({name}) {{ direction : output; {function} {' '.join(groups)} }}"


THRESHOLDS = " ".join(
    f"{kind}_threshold_pct_{edge} : {percent};"
    for kind, percent in (("input", 50), ("output", 50), ("slew_lower", 20), ("slew_upper", 80))
    for edge in ("rise", "fall")
)
LIBERTY = f"""library (tiny) {{
    delay_model : table_lookup; time_unit : "1ns"; capacitive_load_unit (1, pf); nom_voltage : 2;
    {THRESHOLDS}
    cell (flop) {{
        ff (IQ, IQ_N) {{ clocked_on : "CLK"; next_state : "D"; }}
        {pin("CLK", 0.5, 3, "clock : true;")} {pin("D", 0.25)}
        {output("Q", 'function : "IQ";', ["CLK"], 7, "timing_type : rising_edge;")}
    }}
    cell (gate) {{
        clock_gating_integrated_cell : latch_posedge;
        {pin("CLK", 0.5, 1, "clock_gate_clock_pin : true;")}
        {pin("GATE", 0, 0, "clock_gate_enable_pin : true;")}
        {output("GCLK", "", ["CLK"], 0)}
    }}
    cell (differ) {{ {pin("A", 0)} {pin("B", 0)} {output("X", 'function : "A^B";', "AB", 1)} }}
    cell (delay) {{ {pin("A", 0)} {output("X", 'function : "A";', "A", 0)} }}
}}
"""
CLK, D, EN, Q, INNER, LATER = range(2, 8)
needs_tools = pytest.mark.skipif(
    not (shutil.which("sta") and shutil.which("iverilog")), reason="needs opensta and Icarus"
)


def measured(folder, enable, *instances):
    """With `d` changing in every cycle."""
    ports = {"clk": CLK, "d": D, "en": EN, "q": Q}
    module = {
        "ports": {
            name: {"direction": "output" if net == Q else "input", "bits": [net]}
            for name, net in ports.items()
        },
        "cells": {
            index: {"type": kind, "connections": {name: [net] for name, net in nets.items()}}
            for index, (kind, nets) in enumerate(instances)
        },
    }
    return measure(module, written(folder, LIBERTY), {"d": [0, 1] * 6, "en": [enable] * 12}, 4)


@needs_tools
def test_energy_is_that_of_the_pins_that_toggle_and_a_stopped_clock_costs_nothing(tmp_path):
    gated = (
        ("gate", {"CLK": CLK, "GATE": EN, "GCLK": INNER}),
        ("flop", {"CLK": INNER, "D": D, "Q": Q}),
    )
    running, stopped = (measured(tmp_path, enable, *gated) for enable in (1, 0))
    assert (running.outputs, running.share_toggling, running.changes) == (["1", "0"] * 4, 1, 7)
    assert (stopped.share_toggling, stopped.changes) == (0, 0)
    # At 2 V a toggle takes 2 pJ for each pF, and a clock toggles twice a cycle.
    assert stopped.energy == pytest.approx(2 * (2 * 0.5 + 1) + 2 * 0.25)
    assert running.energy - stopped.energy == pytest.approx(2 * (2 * 0.5 + 3) + 7 + 2 * 0.01)


@needs_tools
def test_a_glitch_costs_energy_though_no_cycle_ends_with_it(tmp_path):
    late = ("delay", {"A": D, "X": INNER}), ("delay", {"A": INNER, "X": LATER})
    found = measured(tmp_path, 0, *late, ("differ", {"A": D, "B": LATER, "X": Q}))
    assert found.changes == 0
    assert found.energy == pytest.approx(2 * (1 + 2 * 0.01))


def test_controls_rest_while_idle_and_the_buses_go_on_changing():
    values = workload(WIDTHS, 1)
    busy, idle = (
        {name: each[start : start + STRETCH] for name, each in values.items()}
        for start in (UNCOUNTED, UNCOUNTED + STRETCH)
    )
    assert "clk_i" not in values
    assert values["rst_ni"] == [0] * 8 + [1] * (UNCOUNTED + COUNTED - 8)
    assert (set(busy["inValid"]), set(idle["inValid"])) == ({1}, {0})
    assert (set(busy["push"]), set(idle["push"])) == ({0, 1}, {0})
    assert STRETCH > sum(idle["out_rdy"]) > 0.7 * STRETCH
    assert len(set(idle["a"])) == STRETCH
    assert len(set(values["cfg"][UNCOUNTED:])) == ROUNDS
    assert values == workload(WIDTHS, 1) != workload(WIDTHS, 2)


def test_the_product_reads_from_the_waveform_the_values_that_the_judge_plays(tmp_path):
    design, values = Design.from_text(PORTS), workload(WIDTHS, 1)
    path = written(tmp_path, as_vcd("top", WIDTHS, values), "workload.vcd")
    recorded = Workload(path, window=busy_and_idle.window())
    plain = Synthesiser(load_library()).plain(design)
    stimulus = plan_activity(design, plain, None, recorded).held_out
    assert stimulus.cycles == COUNTED
    assert {name: numbers_in(stimulus.levels[name][::2]) for name in values} == values
