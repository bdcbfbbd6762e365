"""Our reading of each operator, x included, against Icarus's."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtlevolve.hdl.design import Design
from rtlevolve.hdl.reading.build import build_system
from rtlevolve.hdl.sim.bits import to_bits
from rtlevolve.hdl.sim.simulate import simulate
from rtlevolve.tools.process import run
from support.planes import pack, unpack

BINARY = "+ - * / % ** & | ^ ~^ << >> <<< >>> < <= > >= == != && ||"
EXPRESSIONS = [
    *(f"{a} {op} {b}" for op in BINARY.split() for a in ("a", "s") for b in ("b", "t")),
    *(f"{op}{a}" for op in ("-", "~", "!", "&", "|", "^", "~^") for a in ("a", "s", "u")),
    *(f"u {op} a" for op in ("&", "|", "^", "+", "==", "<", "&&", "||", ">>")),
    *("a[b]", "a[b +: 2]", "a[t -: 3]", "u[1] ? a : s", "a << u", "{2{b}} * {s, 1'b0}"),
]


@pytest.mark.parametrize("suffix", [".v", ".sv"])
def test_every_operator_agrees_with_icarus_on_every_input(suffix, tmp_path):
    chosen = [e for e in EXPRESSIONS if suffix == ".v" or "**" not in e]
    ports = ", ".join(f"output [5:0] y{i}" for i in range(len(chosen)))
    text = f"""module top(input [3:0] a, input [2:0] b, {ports});
        wire signed [3:0] s = a; wire signed [2:0] t = b; wire [2:0] u = {{b[1], a[b], b[0]}};
        {"".join(f"assign y{i} = {e};" for i, e in enumerate(chosen))} endmodule"""
    shown = "".join(f'$write("%b ", top.y{i});' for i in range(len(chosen)))
    (tmp_path / "bench.v").write_text(
        f"""{text} module bench; reg [7:0] i; top top(.a(i[3:0]), .b(i[6:4]));
        initial for (i = 0; i < 128; i = i + 1) begin #1 {shown} $display; end endmodule"""
    )
    assert run(["iverilog", "bench.v"], tmp_path, 300).status == 0
    expected = [line.split() for line in run(["vvp", "a.out"], tmp_path, 300).stdout.splitlines()]
    counting = np.arange(128)[None]
    system = build_system(Design.from_text(text, path=f"top{suffix}"))
    waves = simulate(system, {"a": pack(counting, 4), "b": pack(counting >> 4, 3)})
    wrong = []
    for i, expression in enumerate(chosen):
        digits = np.where(to_bits(waves[f"y{i}"].unknown), 2, to_bits(waves[f"y{i}"].value))[0]
        ours = ["".join("01x"[digit] for digit in lane[::-1]) for lane in digits.T]
        wrong += [
            (expression, n, a, b[i])
            for n, (a, b) in enumerate(zip(ours, expected, strict=True))
            if a != b[i]
        ][:1]
    assert wrong == []


def test_a_register_is_unknown_until_it_is_loaded():
    text = """module top(input clk, en, input [3:0] d, output reg [3:0] y, output reg [3:0] n = 9);
        always @(posedge clk) begin if (en) y <= d; n <= n + 1; end endmodule"""
    inputs = {"en": pack([[0], [1], [0], [0]], 1), "d": pack([[1], [2], [3], [4]], 4)}
    waves = simulate(build_system(Design.from_text(text)), inputs)
    assert unpack(waves["y"].unknown)[:, 0].tolist() == [15, 15, 0, 0]
    assert unpack(waves["y"].value)[2:, 0].tolist() == [2, 2]
    assert unpack(waves["n"].value)[:, 0].tolist() == [9, 10, 11, 12]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.data(), st.integers(1, 100))
def test_packing_keeps_signed_values_of_any_width(data, width):
    numbers = st.integers(-(1 << width - 1), (1 << width - 1) - 1)
    values = data.draw(st.lists(numbers, min_size=1, max_size=70))
    assert unpack(pack([values], width), signed=True)[0, : len(values)].tolist() == values
