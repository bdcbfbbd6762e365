import numpy as np
import pytest

from rtlevolve.hdl.assumptions import assuming
from rtlevolve.hdl.design import Design
from rtlevolve.ppa.liberty.library import load_library
from rtlevolve.ppa.measure import Mapped
from rtlevolve.ppa.netlist import Netlist
from rtlevolve.ppa.power.activity import plan_activity
from rtlevolve.ppa.power.default_stimuli import default_stimuli
from rtlevolve.ppa.power.energy import estimate
from rtlevolve.ppa.power.stimulus import find_roles
from rtlevolve.ppa.power.workload import Workload
from rtlevolve.ppa.recipes import built_in
from rtlevolve.ppa.synthesis import Synthesiser
from support.scoring import numbers_in

NOISE = 0.005


def ports_of(**widths):
    inputs = {name: [0] * width for name, width in widths.items()}
    return find_roles(Netlist(3, inputs, {}, list(widths), [], [], [], {}, {}), ["clk"], {})


def test_controls_get_their_roles_from_the_words_of_their_names_and_data_gets_none():
    ports = ports_of(
        clk=1, rst_ni=1, aresetn=1, inValid=1, ce_n=1, w_load=1, acc_clr=1, scan_en=1, mode=1,
        length=1, w_in=8, act0=8, psum_in=32, shift=5, addr=6,
    )  # fmt: skip
    assert [port.role + "_n" * port.active_low for port in ports] == [
        *("clock", "reset_n", "reset_n", "valid", "valid_n", "load", "clear", "test", "setting"),
        *("data", "data", "data", "data", "setting", "data"),
    ]


def test_a_part_of_a_word_gives_no_role_and_port_b_is_not_active_low():
    ports = ports_of(pop=1, alarm=1, en_a=1, en_b=1, rst_b=1)
    roles = [port.role + "_n" * port.active_low for port in ports]
    assert roles == ["data", "data", "valid", "valid", "reset_n"]


def test_op_names_an_operand_when_it_is_wide_and_an_operation_when_it_is_narrow():
    ports = ports_of(opA_i=32, op1=8, op_i=4, opcode=8)
    assert [port.role for port in ports] == ["data", "data", "setting", "setting"]


def test_each_default_stimulus_is_what_its_name_says():
    stimulus = default_stimuli(ports_of(clk=1, rst_n=1, valid=1, x=1, w=8, a=8), 4000, 4, seed=1)

    def seen(name, port):
        steps = stimulus.part_by_step == stimulus.names.index(name)
        return np.array(numbers_in(stimulus.levels[port][steps][::2]))

    def changing(values):
        return (np.diff(values) != 0).mean()

    assert numbers_in(stimulus.levels["rst_n"][::2]) == [0] * 4 + [1] * (stimulus.steps // 2 - 4)
    for control in ("valid", "x"):
        duties = [seen(f"{how} controls", control).mean() for how in ("busy", "idle")]
        assert duties == pytest.approx([15 / 16, 1 / 4], abs=0.06)
    assert changing(seen("random inputs", "valid")) == pytest.approx(0.5, abs=0.1)
    assert set(seen("small values", "a").astype(np.int8)) == set(range(-16, 16))
    assert (seen("sparse values", "w") == 0).mean() == pytest.approx(0.5, abs=0.1)
    assert changing(seen("the upper halves of the data held", "a") >> 4) < 0.07
    assert changing(seen("w held", "w")) < 0.07 < 0.9 < changing(seen("w held", "a"))
    assert changing(seen("a held", "a")) < 0.07 < 0.9 < changing(seen("a held", "w"))


@pytest.mark.parametrize("lanes", [3, 4, 16])
def test_of_many_operands_each_factor_is_held_while_the_other_moves(lanes):
    ports = ports_of(**{f"{side}{lane:02}": 8 for side in "ab" for lane in range(lanes)})
    stimulus = default_stimuli(ports, 64, 4, seed=1)
    parts = [stimulus.parts == part for part in range(len(stimulus.names))]
    held = {
        name: {n for n, steps in enumerate(parts) if len(np.unique(bits[steps], axis=0)) == 1}
        for name, bits in stimulus.levels.items()
    }
    assert len(stimulus.names) <= 11
    for lane in range(lanes):
        a, b = held[f"a{lane:02}"], held[f"b{lane:02}"]
        assert a - b
        assert b - a


def powers(text, old, new, recipe):
    library = load_library()
    designs, synthesiser = (
        map(Design.from_text, (text, text.replace(old, new))),
        Synthesiser(library),
    )
    first = Design.from_text(text)
    stimulus = plan_activity(first, synthesiser.plain(first), None, Workload()).held_out
    mapped = [Mapped(synthesiser.mapped(each, built_in(recipe)), library) for each in designs]
    return [estimate(each.circuit, each.timing, library, stimulus) for each in mapped]


PRODUCT = "module top(input signed [7:0] a, w, output [15:0] y); assign y = a * w; endmodule"
ENABLED = """module top(input clk, en, input [15:0] d, output reg [15:0] q);
    always @(posedge clk) q <= {16{en}} & d | {16{!en}} & q; endmodule"""


def test_swapping_factors_gains_nothing_in_the_mean_and_is_doubted():
    before, after = powers(PRODUCT, "a * w", "w * a", "booth")
    assert after.total == pytest.approx(before.total, rel=0.03)
    assert min(after.changes(before).values()) < -0.1
    assert after.doubt(before, NOISE).endswith(" held")
    assert before.doubt(after, NOISE).endswith(" held")


def test_less_logic_gains_under_every_stimulus():
    before, after = powers(PRODUCT, "a * w", "a + w", "booth")
    assert np.mean(list(after.by_stimulus.values())) == pytest.approx(after.total)
    assert after.doubt(before, NOISE) is None
    assert not after.needs_clock_gating(before)


def test_a_gain_from_stopping_clocks_is_known_for_one():
    before, after = powers(ENABLED, "q <= {16{en}} & d | {16{!en}} & q", "if (en) q <= d", "booth")
    assert before.gated_off == 0
    assert after.needs_clock_gating(before)


SHIFTER = """module top(input clk, en, input [2:0] pick, input [7:0] n, a, b, output reg [7:0] q);
    always @(posedge clk) if (en) q <= (a << n) + b + pick; endmodule"""


def assumed_activity(*promises):
    design = assuming(Design.from_text(SHIFTER), promises)
    return plan_activity(design, Synthesiser(load_library()).plain(design), None, Workload())


@pytest.mark.parametrize("which", ["search", "held_out"])
def test_default_stimuli_keep_what_is_assumed_and_vary_as_far_as_it_allows(which):
    promises = "n < 6", "!en || a <= b", "pick == 1 || pick == 2 || pick == 4"
    free, held = (
        {name: np.array(numbers_in(bits)) for name, bits in getattr(each, which).levels.items()}
        for each in (assumed_activity(), assumed_activity(*promises))
    )
    assert set(held["n"]) == set(range(6))
    assert set(held["pick"]) == {1, 2, 4}
    assert (held["a"] <= held["b"])[held["en"] == 1].all()
    assert (held["en"] == free["en"]).all()
    was_legal = (free["en"] == 0) | (free["a"] <= free["b"])
    assert not was_legal.all()
    assert (held["a"] == free["a"])[was_legal].all()
    assert (np.diff(held["n"]) == 0)[np.diff(free["n"]) == 0].all()
