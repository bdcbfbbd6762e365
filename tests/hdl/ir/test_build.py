"""The builder reads the language as Yosys does, and spelling leaves no trace in its nodes."""

from dataclasses import replace

import pytest

from hunt.generator import random_module
from rtlevolve.equiv import second_reading
from rtlevolve.equiv.second_reading import compare_readings
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir.build import build
from rtlevolve.hdl.ir.nodes import Extend, Input, Mul, Select

PORTS = "input clk, rst, s, input [7:0] a, b, input signed [3:0] n, output logic [15:0] y"
CONSTRUCTS = {
    "operators": """
        wire signed [7:0] t = a;
        assign y = (t >>> n[1:0]) + (t * n) - (a / (b | 1)) ^ {2{t % 8'sd3}}
            ^ {~&a, ^b, t < n, a >= b}
            ^ (2 ** n[1:0]) ^ 16'(n) ^ $countones(a) ^ (a inside {1, [5:9], 8'b1??????1});""",
    "selects": """wire [0:7] up = a; wire [11:4] off = b; wire [3:0][3:0] w = {a, b};
        assign y = {up[b[2:0]], up[1 +: 3], off[a[3:0] -: 2], w[n[1:0]], w[n[3:2]][a[1:0]],
            up[n[2:0] +: 2], off[5:4], a[n]};""",
    "targets": """always_comb begin y = 0; y[n[1:0]*4 +: 4] = a; y[b[3:0]] = s;
        {y[15], y[1:0]} = b; y += 3; y++; end""",
    "aggregates": """typedef struct packed { logic [2:0] p; logic signed [4:0] q; } pair_t;
        localparam logic [3:0] T [4] = '{1, 7, 3, 9}; pair_t v; logic [3:0] m [1:0];
        assign v = '{q: a[4:0], p: b[2:0]}; assign m = '{0: a[3:0], 1: b[3:0]};
        wire [7:0] back = {<<2{a}}; assign y = {T[n[1:0]], m[s], back} + 16'(v.q);""",
    "cases": """always_comb begin y = 1;
        casez (a[2:0]) 3'b1??: y[7:0] = b; 3'b01?, 3'b001: y[15:8] = a; default: ; endcase
        case (1'b1) s: y[3] = 0; rst: y[4] = 1; endcase end""",
    "full_case": "always_comb casez (a) 8'b1???????: y = b; 8'b0???????: y = n; endcase",
    "exits": """function automatic [3:0] first(input [7:0] v);
            for (int i = 0; i < 8; i++) if (v[i]) return i;
            return 8; endfunction
        always_comb begin y = first(a);
            for (int i = 0; i < 8; i++) begin if (b[i]) continue; if (a[i]) break; y += i; end
        end""",
    "many_calls": """
        function automatic [1:0] f(input [1:0] p, input q); return q ? p + 1 : ~p; endfunction
        always_comb begin y = {a, b};
            for (int i = 0; i < 15; i++) y[i +: 2] = f(y[i +: 2], a[i % 8]); end""",
    "tasks": """
        task automatic less(input [7:0] p, r, output [7:0] q);
            q = r - p; endtask
        logic [1:0][7:0] v;
        always_comb begin foreach (v[i]) v[i] = b + i; less(a, v[0], v[1]); y = v; end""",
    "registers": """logic [7:0] p = 5, q, t;
        always_ff @(posedge clk or posedge rst) if (rst) q <= 3; else if (s) q <= q + a;
        always_ff @(negedge clk) begin t = p ^ b; p <= t + 1; end assign y = {p, q};""",
    "memory": """logic [7:0] m [0:5]; always_ff @(posedge clk) if (s) m[n[2:0]] <= a;
        assign y = m[b[2:0]];""",
    "hierarchy": """wire [8:0] c; assign c[0] = s; bus i(); assign i.d = a; sink k(i, y[15:9]);
        for (genvar g = 0; g < 8; g++) begin : lane half h(a[g], c[g], y[g], c[g+1]); end
        assign y[8] = c[8]; endmodule
        interface bus; logic [7:0] d; modport in(input d); endinterface
        module sink(bus.in i, output signed [3:0] q); assign q = i.d[5:2]; endmodule
        module half(input p, q, output r, t); xor (r, p, q); and (t, p, q);""",
}


def design_of(body):
    return Design.from_text(f"module top({PORTS});\n{body}\nendmodule\n", path="top.sv")


@pytest.mark.parametrize("name", CONSTRUCTS)
def test_the_ir_is_proved_equal_to_the_reading_of_yosys(name):
    design = design_of(CONSTRUCTS[name])
    assert not build(design).boundaries
    agreement = compare_readings(design)
    assert agreement.is_proved, agreement


@pytest.mark.parametrize(
    ("old", "new"), [("q + a", "q - a"), ("q <= 3", "q <= 2"), ("p = 5", "p = 4"), ("neg", "pos")]
)
def test_a_different_reading_is_found(monkeypatch, old, new):
    other = build(design_of(CONSTRUCTS["registers"].replace(old, new)))
    monkeypatch.setattr(second_reading, "build", lambda _: other)
    doubt, is_sure = second_reading.second_opinion(design_of(CONSTRUCTS["registers"]))
    assert is_sure
    assert doubt.startswith("Yosys and slang read the ")


@pytest.mark.parametrize(
    "body",
    [
        "assign y = s ? a * b : b * b;",
        "always_comb begin y = b * b; if (s) y = a * b; end",
        "always_comb case (s) 0: y = b * b; 1: y = a * b; endcase",
        "wire [15:0] p = a * b, q = b * b; assign y = {16{s}} & p | q & ~{16{s}};",
        """function automatic [15:0] f(input c, input [7:0] p, q);
            if (!c) return q * q; return p * q; endfunction assign y = f(s, a, b);""",
    ],
)
def test_spelling_leaves_no_trace(body):
    a, b = (Extend(Input(name, 8), 16, False) for name in "ab")
    assert build(design_of(body)).outputs["y"] is Select(Input("s", 1), Mul(a, b), Mul(b, b))


@pytest.mark.parametrize(
    "body",
    [
        "always_latch if (s) y = a;",
        "assign y = y + a;",
        "assign y = s ? a : 'z;",
        "vendor u (.p(a), .q(y), .open());",
        "real r; always @* begin r = a; y = r; end",
    ],
)
def test_what_is_not_modelled_is_opaque_and_its_inputs_are_observed(body):
    circuit = build(replace(design_of(body), blackboxes=("vendor",)))
    assert isinstance(circuit.outputs["y"], ir.Opaque)
    assert circuit.inputs["a"] in circuit.nodes


def test_random_modules_are_read_as_yosys_reads_them():
    modules = [each for each in map(random_module, range(24)) if each.is_synthesisable]
    for module in modules:
        design = Design.from_text(module.text, module.name, module.path)
        assert compare_readings(design).is_proved, module.text
    assert len(modules) > 20


def test_a_long_expression_does_not_overflow_the_stack():
    circuit = build(design_of(f"assign y = {' + '.join(['a'] * 900)};"))
    assert sum(isinstance(node, ir.Add) for node in circuit.nodes) == 899


def test_a_node_knows_its_text_its_name_and_its_parameters():
    body = "`define K 3\nparameter W = 9; wire [W-1:0] t = a + `K; assign y = t;"
    circuit = build(design_of(body))
    node, source = circuit.signals["t"], circuit.source
    assert circuit.name(node) == "t"
    assert source.text(source.span(source.of(node)[0])) == "a + `K"
    assert source.symbols(node) == {"W", "`K"}


def test_an_array_of_two_dimensions_is_matched_though_yosys_holds_it_by_rows():
    text = """module top (input clk, input [2:0] d, output [2:0] q);
  reg [2:0] m[0:1][2:1];
  always @(posedge clk) begin
    m[0][1] <= d;
    m[0][2] <= m[0][1] + 3'd1;
    m[1][1] <= m[0][2] ^ d;
    m[1][2] <= m[1][1] - m[0][1];
  end
  assign q = m[1][2];
endmodule
"""
    assert compare_readings(Design.from_text(text)).is_proved
