from rtlevolve.rewrite.view.formulas import formula
from rtlevolve.rewrite.view.ranges import Range, ranges_of
from rtlevolve.rewrite.view.sizes import Atom, Size
from support.rules import value_of, view

W = Size.of(Atom("W", 8))
N = Size.of(Atom("N", 4))


def test_a_size_prints_as_a_designer_would_write_it():
    assert [str(each) for each in (W * 2 - 1, Size(32) - W, W + N - W, W - W)] == [
        "2*W-1",
        "32-W",
        "N",
        "0",
    ]


def test_a_size_is_never_negative_only_if_that_holds_at_every_value():
    assert (W - 1).never_negative()
    assert not (W - 2).never_negative()
    assert not (W - N).never_negative()
    assert (W - N).never_negative([W - N * 2])


def test_operands_take_the_width_of_their_context_by_name():
    module = view("""module top #(parameter W = 4) (input [W-1:0] a, b, output [2*W:0] y);
        assign y = a * b + {a, b}; endmodule""")
    product, joined = value_of(module, "y").args
    assert (str(product.size), str(product.args[0].written.size)) == ("2*W+1", "W")
    assert str(joined.written.size) == "2*W"


def test_what_a_generate_branch_selects_is_known_only_inside_it():
    module = view("""module top #(parameter W = 8) (input [W-1:0] a, output y, z);
        if (W > 4) begin : g assign y = a[4]; end else begin : h assign y = a[0]; end
        assign z = a[0]; endmodule""")
    needs_five = module.ports["a"].size - 5
    assert needs_five.never_negative(module.facts_at(value_of(module, "y").span))
    assert not needs_five.never_negative(module.facts_at(value_of(module, "z").span))


def test_ranges_pass_through_registers_and_instances():
    module = view("""module top (input clk, input [3:0] a, output [15:0] y);
        wire [15:0] mid;
        stage one (clk, a, 16'd0, mid), two (clk, a, mid, y); endmodule
        module stage (input clk, input [3:0] x, input [15:0] i, output reg [15:0] o);
        always @(posedge clk) o <= i + x; endmodule""")
    assert ranges_of(module).of_signal(module.ports["y"]) == Range(0, 30)


def test_an_accumulator_may_hold_anything():
    module = view("""module top (input clk, input [3:0] a, output reg [7:0] y);
        always @(posedge clk) y <= y + a; endmodule""")
    assert ranges_of(module).of_signal(module.ports["y"]).read_as(8, False) == Range(0, 255)


def test_a_measured_width_becomes_a_formula_or_nothing():
    module = view("""module top #(parameter W = 6, N = 4) (input [W-1:0] a, output [63:0] y);
        assign y = a * N; endmodule""")

    def bits(each):
        return ranges_of(each).of_signal(each.ports["y"]).bits

    assert str(formula(module, bits(module), bits)) == "W+$clog2(N)"
    assert formula(module, 36, lambda each: each.ports["a"].size.value ** 2) is None
