"""The trial simulator against the gate's, which reads the source through Yosys."""

import numpy as np
import pytest

from rtlevolve.design.design import Design
from rtlevolve.design.machine import build_machine
from rtlevolve.rewrite.trial.bench import bench_for
from rtlevolve.rewrite.trial.frame import Change
from rtlevolve.sim.bits import pack, unpack
from rtlevolve.sim.simulate import simulate
from support.rules import view

EXPRESSIONS = [
    "a + b * s", "a - s", "s * t", "-s", "~a ^ b", "a ~^ b", "a << n", "s >>> n", "s >> n",
    "a / (b | 1)", "s / (t | 1)", "s % (t | 1)", "s < t", "a >= s", "a != b", "!a || &n",
    "^a && ~|n", "n[0] ? s : t", "{a[2:1], {3{n}}, s}", "a[n[1:0] +: 2]", "$signed(a) + s",
]  # fmt: skip
STATEMENTS = """
module inc(input [3:0] x, output [3:0] y);
    assign y = x + 4'd1;
endmodule
module top(input [7:0] a, input [2:0] n, output reg [3:0] count, output reg [1:0] first,
           output [7:0] chain, output [3:0] more, output [7:0] picked, output [7:0] mirrored);
    integer i;
    function [7:0] mirror(input [7:0] x);
        integer k;
        for (k = 0; k < 8; k = k + 1) mirror[k] = x[7 - k];
    endfunction
    always @* begin
        count = 0;
        for (i = 0; i < 8; i = i + 1) if (a[i]) count = count + 1;
        casez (n)
            3'b1??: first = 3;
            3'b01?: first = 2;
            default: first = {1'b0, n[0]};
        endcase
    end
    genvar g;
    for (g = 7; g > 0; g = g - 1) begin : g_chain
        assign chain[g] = chain[g - 1] ^ a[g];
    end
    assign chain[0] = a[0];
    inc u_inc(.x(count), .y(more));
    wire [7:0] choices [0:1];
    assign choices[0] = a;
    assign choices[1] = chain;
    assign picked = choices[n[0]];
    assign mirrored = mirror(a);
endmodule
"""


def assert_agrees(text):
    module = view(text)
    bench = bench_for(module)
    ports = module.ports.values()
    given = {
        port.name: pack([bench.of(port).tolist()], port.size.value)
        for port in ports
        if port.direction == "input"
    }
    waves = simulate(build_machine(Design.from_text(text)), given)
    for name, wave in waves.items():
        ours = bench.of(module.ports[name]).tolist()
        assert ours == unpack(wave.value)[0, : len(ours)].tolist(), name


@pytest.mark.parametrize("width", [8, 70])
def test_operators_agree_with_yosys(width):
    outputs = "".join(f", output [{width + 7}:0] y{n}" for n in range(len(EXPRESSIONS)))
    body = "".join(
        f"assign y{n} = {text};\n"
        if width == 8 or not set(text) & set("/%")
        else f"assign y{n} = 0;"
        for n, text in enumerate(EXPRESSIONS)
    )
    assert_agrees(
        f"module top(input [{width - 1}:0] a, b, input signed [5:0] s, t,\n"
        f"input [2:0] n{outputs});\n{body}endmodule\n"
    )


def test_loops_cases_functions_arrays_and_instances_agree_with_yosys():
    assert_agrees(STATEMENTS)


def test_a_change_that_shows_only_in_a_later_cycle_is_not_hidden():
    module = view("""
        module top(input clk, input [3:0] a, output reg [3:0] y);
            reg [3:0] first, second, spare;
            always @(posedge clk) begin first <= a; second <= first; y <= second; spare <= a; end
        endmodule
    """)
    loads = {each.target.text: each.value for each in module.assignments}

    def hidden(name):
        return bench_for(module).hides(Change({loads[name]: lambda *_: np.array([0])}))

    assert hidden("spare")
    assert not hidden("first")


def test_an_endless_loop_spends_its_work_and_gives_no_bench():
    module = view("""
        module top(input a, output reg y);
            reg [1:0] i;
            always @* for (i = 0; i < 4; i = i + 1) y = a;
        endmodule
    """)
    assert bench_for(module) is None
