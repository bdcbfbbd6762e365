import numpy as np
import pytest

from rtlevolve.core.errors import InputError
from rtlevolve.score.netlist import Netlist
from rtlevolve.score.stimulus import Port, find_roles, inference_stimulus
from rtlevolve.score.waveform import recorded_stimulus
from rtlevolve.tools.process import run
from support.scoring import numbers_in, written

PORTS = (Port("clk", 1, "clock"), Port("a", 70, "data"))


def vcd(cycles=20, name="a", width=70):
    """`a` takes the cycle's number, shifted up by 64, at each rising edge. It starts as x."""
    head = f"""$timescale 1ns $end $scope module bench $end $var wire 1 ! clk $end
        $scope module dut $end $var wire 1 ! clk $end
        $var wire {width} # {name} [{width - 1}:0] $end
        $upscope $end $upscope $end $enddefinitions $end\n#0\n0!\nbx #\n"""
    shift = max(0, width - 6)
    edges = (f"#{10 * n - 5}\n1!\nb{n << shift:b} #\n#{10 * n}\n0!\n" for n in range(1, cycles + 1))
    return head + "".join(edges)


def ports_of(**widths):
    inputs = {name: [0] * width for name, width in widths.items()}
    return find_roles(Netlist(3, inputs, {}, list(widths), [], [], [], {}, {}), ["clk"], {})


def test_ports_get_their_roles_from_the_words_of_their_names():
    ports = ports_of(
        clk=1, rst_ni=1, aresetn=1, inValid=1, ce_n=1, w_load=1, acc_clr=1, scan_en=1, mode=1,
        length=1, w_in=8, act0=8, psum_in=32, shift=5, addr=6,
    )  # fmt: skip
    assert [port.role + "_n" * port.active_low for port in ports] == [
        *("clock", "reset_n", "reset_n", "valid", "valid_n", "load", "clear", "test", "setting"),
        *("data", "weights", "activations", "sum", "setting", "data"),
    ]


def test_the_default_stimulus_looks_like_inference():
    ports = ports_of(clk=1, rst_n=1, valid=1, w_load=1, w=8, a=8)
    stimulus = inference_stimulus(ports, 4000, 4, seed=1)
    seen = {name: np.array(numbers_in(bits[::2])) for name, bits in stimulus.levels.items()}
    weights = seen["w"].astype(np.uint8).view(np.int8)
    assert seen["rst_n"].tolist() == [0] * 4 + [1] * (len(weights) - 4)
    assert 0.65 < seen["valid"].mean() < 0.85
    assert np.abs(np.diff(seen["valid"])).mean() < 0.1
    assert 0.05 < seen["w_load"].mean() < 0.15
    assert 0.64 < (np.abs(weights.astype(int)) <= 32).mean() < 0.73
    assert 0.47 < (seen["a"] == 0).mean() < 0.55
    assert (inference_stimulus(ports, 4000, 4, seed=2).levels["w"] != stimulus.levels["w"]).any()


def test_a_waveform_is_split_into_a_half_to_search_on_and_a_half_held_out(tmp_path):
    search, held_out = recorded_stimulus(written(tmp_path, vcd(), "run.vcd"), PORTS, [], 100)
    assert numbers_in(search.levels["clk"]) == [0, 1] * 10
    assert [value >> 64 for value in numbers_in(search.levels["a"])[:5]] == [0, 1, 1, 2, 2]
    assert (held_out.warm_up, held_out.steps, held_out.cycles) == (search.steps, 40, 10)


def test_an_fst_file_from_icarus_drives_a_design_that_has_no_clock(tmp_path):
    bench = """module bench; reg [3:0] a = 0;
        initial begin $dumpfile("run.fst"); $dumpvars; repeat (12) #1 a = a + 1; end endmodule"""
    written(tmp_path, bench, "bench.v")
    for command in (["iverilog", "bench.v"], ["vvp", "a.out", "-fst"]):
        assert run(command, tmp_path, 60).status == 0
    _, held_out = recorded_stimulus(tmp_path / "run.fst", [Port("a", 4, "data")], [], 100)
    assert numbers_in(held_out.levels["a"]) == list(range(12))
    assert (held_out.warm_up, held_out.cycles) == (6, 6)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (vcd(name="b"), "does not match the design: its scope 'bench' lacks a"),
        (vcd(width=8), "'a' has 8 bits in the waveform and 70 in the design"),
        (vcd(cycles=3), "holds 3 clock cycles, too few"),
        (vcd()[:90], "cannot be read"),
        (vcd() + "garbage\n", "cannot be read"),
        ("", "cannot be read"),
    ],
    ids=range(6),
)
def test_a_waveform_that_does_not_fit_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        recorded_stimulus(written(tmp_path, text, "run.vcd"), PORTS, [], 100)


def test_a_part_of_a_word_gives_no_role_and_port_b_is_not_active_low():
    ports = ports_of(pop=1, alarm=1, en_a=1, en_b=1, rst_b=1)
    roles = [port.role + "_n" * port.active_low for port in ports]
    assert roles == ["data", "data", "valid", "valid", "reset_n"]
