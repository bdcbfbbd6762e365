import random
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtlevolve.core.errors import InputError
from rtlevolve.hdl.design import Design
from rtlevolve.ppa.liberty.library import load_library
from rtlevolve.ppa.power.activity import plan_activity
from rtlevolve.ppa.power.workload import TimeWindow, Workload, spelled
from rtlevolve.ppa.settle import settle, settled_toggles
from rtlevolve.ppa.synthesis import Synthesiser
from rtlevolve.tools.process import run
from support.scoring import numbers_in, written

ADDER = """module top(input clk, en, input [7:0] a, output reg [7:0] y = 0);
    always @(posedge clk) if (en) y <= y + a; endmodule"""


def vcd(**scopes):
    """Each scope maps `name:width` to its values, which change at rising edges 10 ns apart."""
    head, columns = ["$timescale 1ns $end $scope module tb $end $var wire 1 ! clk $end"], {}
    for scope, variables in scopes.items():
        head.append(f"$scope module {scope} $end $var wire 1 ! clk $end")
        for declared, values in variables.items():
            name, width = declared.rsplit(":", 1)
            columns[code := f"v{len(columns)}"] = values
            head.append(f"$var wire {width} {code} {name} $end")
        head.append("$upscope $end")
    lines = [*head, "$upscope $end $enddefinitions $end", "#0", "0!", *(f"bx {c}" for c in columns)]
    for cycle, row in enumerate(zip(*columns.values(), strict=True)):
        changes = (f"b{value:b} {code}" for code, value in zip(columns, row, strict=True))
        lines += [f"#{10 * cycle + 5}", "1!", *changes, f"#{10 * cycle + 10}", "0!"]
    return "\n".join(lines) + "\n"


def phases(*lengths):
    """Idle and busy by turns."""
    rng, en = random.Random(1), [n % 2 for n, length in enumerate(lengths) for _ in range(length)]
    return {"en:1": en, "a:8": [busy * rng.randrange(256) for busy in en]}


def measured(folder, text, rtl=ADDER, **choice):
    design = Design.from_text(rtl, path="top.sv")
    plain = Synthesiser(load_library()).plain(design)
    path = written(folder, text, "run.vcd") if isinstance(text, str) else text
    return plain, plan_activity(design, plain, None, Workload(path, **choice))


def busy_share(stimulus):
    return stimulus.levels["en"][stimulus.part_by_step == 0].mean()


def test_a_short_recording_is_reported_whole_and_half_of_it_is_searched_on(tmp_path):
    text = vcd(dut={"en:1": [1] * 20, "a:8": range(1, 21)})
    _, activity = measured(tmp_path, text)
    assert numbers_in(activity.held_out.levels["clk"]) == [0, 1] * 20
    assert numbers_in(activity.held_out.levels["a"])[:5] == [0, 1, 1, 2, 2]
    assert (activity.search.cycles, activity.held_out.cycles) == (10, 20)
    assert activity.description == "all 20 cycles of run.vcd (scope tb.dut)"


@pytest.mark.parametrize("lengths", [(5000, 20000), (0, 3000, 9000), (300, 100) * 30, (9700, 300)])
def test_a_long_recording_is_sampled_from_end_to_end(tmp_path, lengths):
    _, activity = measured(tmp_path, vcd(dut=phases(*lengths)))
    for stimulus in (activity.search, activity.held_out):
        assert busy_share(stimulus) == pytest.approx(sum(lengths[1::2]) / sum(lengths), rel=0.1)
    assert lengths[-1] == 300 or activity.search.steps < sum(lengths) / 2


def test_a_setting_that_is_written_once_reaches_the_sample(tmp_path):
    rtl = """module top(input clk, en, input [7:0] a, output reg [7:0] y = 0); reg [7:0] mask = 0;
        always @(posedge clk) if (en) mask <= a; else y <= a & mask; endmodule"""
    data = phases(0, 12000)["a:8"]
    data[777] = 255
    plain, activity = measured(
        tmp_path, vcd(dut={"en:1": [n == 777 for n in range(12000)], "a:8": data}), rtl
    )
    assert activity.search.steps < 6000
    assert settle(plain, activity.search).outputs["y"][-500:].mean() == pytest.approx(0.5, abs=0.1)


def test_a_design_whose_state_a_sample_would_miss_is_simulated_whole(tmp_path):
    rtl = """module top(input clk, en, input [7:0] a, output reg [7:0] y = 0); reg [12:0] t = 0;
        always @(posedge clk) if (t[12]) y <= y * a + 1; else t <= t + 1; endmodule"""
    text = vcd(dut=phases(0, 8000))
    plain, activity = measured(tmp_path, text, rtl)
    late = measured(tmp_path, text, rtl, window="50us:")[1].held_out
    assert activity.held_out.cycles == 8000
    assert settled_toggles(plain, late) > settled_toggles(plain, activity.held_out)


def test_a_window_counts_only_its_own_cycles(tmp_path):
    _, activity = measured(tmp_path, vcd(dut=phases(100, 50, 100)), window="1.01us : 1500ns")
    assert (activity.held_out.cycles, busy_share(activity.held_out)) == (49, 1)
    assert "window 1.01us" in activity.description


def test_where_several_instances_fit_one_must_be_named(tmp_path):
    text = vcd(pe0=phases(20), pe1=phases(0, 20))
    with pytest.raises(InputError, match=r"several scopes .*: tb.pe0, tb.pe1\n.*--waveform-scope"):
        measured(tmp_path, text)
    for scope in ("tb.pe1", "/tb/pe1", "pe1"):
        _, activity = measured(tmp_path, text, scope=scope)
        assert busy_share(activity.held_out) > 0.9
        assert (activity.description[-14:], activity.notes) == ("(scope tb.pe1)", ())
    assert measured(tmp_path, text, scope="pe0")[1].notes == (
        "in run.vcd some data inputs never change (a)",
    )


def test_scopes_with_the_same_activity_or_fewer_of_the_tops_names_are_no_rivals(tmp_path):
    busy = phases(0, 20)
    assert busy_share(measured(tmp_path, vcd(pe0=busy, pe1=busy))[1].held_out) > 0.9
    text = vcd(dut={**busy, "y:8": [0] * 20}, monitor=phases(20))
    assert measured(tmp_path, text)[1].description.endswith("(scope tb.dut)")


def test_arrays_and_structs_are_put_together_from_their_parts(tmp_path):
    rtl = """typedef struct packed {logic [3:0] hi, lo;} pair;
        module top(input clk, input [3:0] up [2], down [2:1], input b [2], input pair s,
                   input [3:0] m [2][1], output reg [19:0] y);
        always @(posedge clk) y <= {up[0], down[1], s.hi, m[1][0], 3'b0, b[0]}; endmodule"""
    values = {"up[0]:4": 1, "up[1]:4": 9, "down(1):4": 2, "down(2):4": 9, "s.hi:4": 3, "s.lo:4": 9}
    values |= {"m[0][0]:4": 9, "\\m[1][0]:4": 4, "b[0]:1": 1, "b[1]:1": 0}
    text = vcd(dut={name: [value] * 10 for name, value in values.items()})
    plain, activity = measured(tmp_path, text, rtl)
    assert numbers_in(settle(plain, activity.held_out).outputs["y"])[-1] == 0x12341


def test_an_fst_file_from_icarus_drives_a_design_that_has_no_clock(tmp_path):
    bench = """module bench; reg [3:0] a = 0;
        initial begin $dumpfile("run.fst"); $dumpvars; repeat (12) #1 a = a + 1; end endmodule"""
    written(tmp_path, bench, "bench.v")
    for command in (["iverilog", "bench.v"], ["vvp", "a.out", "-fst"]):
        assert run(command, tmp_path, 60).status == 0
    rtl = "module top(input [3:0] a, output y); assign y = ^a; endmodule"
    _, activity = measured(tmp_path, tmp_path / "run.fst", rtl)
    assert numbers_in(activity.held_out.levels["a"]) == list(range(12))


GOOD = vcd(dut=phases(0, 20))


@pytest.mark.parametrize(
    ("text", "choice", "cause"),
    [
        (GOOD.replace(" a ", " b "), {}, "does not match the design: its scope 'tb.dut' lacks a"),
        (GOOD.replace("wire 8", "wire 9"), {}, "'a' has 9 bits in the waveform and 8 in the"),
        (vcd(dut=phases(3)), {}, "holds 3 clock cycles, too few"),
        (GOOD.replace("\n1!", "").replace("\n0!", ""), {}, "holds 0 clock cycles"),
        (GOOD, {"window": "1us:2us"}, "holds 0 clock cycles.*\n.*ends at 200ns"),
        (GOOD, {"scope": "tb.dot"}, "no scope 'tb.dot'\n.*one of: tb.dut"),
        (GOOD, {"scope": "tb"}, "its scope 'tb' lacks"),
        (GOOD, {"window": "5:10"}, "FROM:TO with units"),
        (GOOD, {"window": "2us:1us"}, "does not end after it starts"),
        (GOOD[:90], {}, "cannot be read"),
        (GOOD + "garbage\n", {}, "cannot be read"),
        ("", {}, "cannot be read"),
    ],
    ids=range(12),
)
def test_a_waveform_that_cannot_be_used_is_refused_with_the_cause(tmp_path, text, choice, cause):
    with pytest.raises(InputError, match=cause):
        measured(tmp_path, text, **choice)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.integers(1, 499), st.integers(0, 14), st.sampled_from([":", " - ", ".."]))
def test_a_window_reads_back_as_it_is_spelled(count, exponent, between):
    start = Fraction(count, 10**exponent)
    assert TimeWindow.parse(spelled(start) + between + spelled(2 * start)) == TimeWindow(
        start, 2 * start
    )
    assert np.isinf(TimeWindow.parse(spelled(start) + between).in_ticks(start)[1])
