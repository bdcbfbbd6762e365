"""Each function's text computes what its node means, at odd and even widths and with any signs."""

import itertools
import re

import pytest

from rtlevolve.equiv.check import check
from rtlevolve.equiv.verdict import Proved
from rtlevolve.hdl.ir.build import build
from rtlevolve.hdl.ir.circuit import Change
from rtlevolve.hdl.ir.nodes import Extend, Slice
from rtlevolve.hdl.ir.simulate import Simulation
from rtlevolve.hdl.reading.clocking import find_clocking
from rtlevolve.rewrite import library
from rtlevolve.rewrite.matches import Dropped
from support.edits import assert_mergeable, design_of, edited, outcomes, text_of

BOTH = (False, True)


def calls(a, b):
    exact = a.width + b.width
    for signs in itertools.product(BOTH, BOTH):
        forms = [("booth_multiply", "^"), ("dadda_multiply", "^"), ("booth_multiply", "")]
        forms += [("radix4_multiply", "|")] * (not any(signs))
        for (form, tree), width in itertools.product(forms, (exact - 3, exact, exact + 5)):
            yield library.Multiplier(a, b, width, signs, form, tree)
            if tree and width != exact:
                yield library.MultiplyAdder(a, b, width, signs, form, tree, Extend(b, width, True))
        yield library.Multiplier(a, b, 21, signs, "booth_multiply", "|")
        yield library.Multiplier(a, b, exact, signs, "radix4_array_multiply", "")
    for flags in itertools.product(BOTH, BOTH, BOTH):
        yield library.Shifter(a, b, 5, *flags)
    yield from (library.LeftShifter(a, b, 5, signed) for signed in BOTH)
    yield from (library.Square(a, 2 * a.width, signed) for signed in BOTH)
    yield from (library.Divider(a, b, a.width, False), library.Divider(a, b, b.width, True))
    yield from (library.Mirror(a), library.Decoder(b, 20), library.LeadingZeros(a, 3))
    yield from (library.Normaliser(a, 3, False), library.Normaliser(a, 3 + a.width, True))
    yield library.StagedLeftShifter(a, b)
    other = Extend(b, a.width, True)
    yield from (library.Comparator(a, other, signed) for signed in BOTH)
    yield from (library.FastAdder(a, other, Slice(b, 1, 1), selects) for selects in BOTH)


@pytest.mark.parametrize(("n", "m"), [(7, 4), (6, 5)])
def test_a_function_computes_what_its_node_means(n, m):
    ports = f"input [{n - 1}:0] a, input [{m - 1}:0] b"
    inputs = build(design_of(f"module top ({ports}); endmodule")).inputs
    samples = Simulation(count=4096)
    for call in calls(inputs["a"], inputs["b"]):
        design = design_of(f"""
            module top ({ports}, output [{call.width - 1}:0] y);
                assign y = a - b;
            endmodule""")

        def by_call(circuit, call=call):
            yield Change({circuit.outputs["y"]: call})

        written = build(edited(design, by_call)).outputs["y"]
        assert (samples[written] == samples[call]).all(), call


def test_a_multiplier_is_one_changed_line_that_holds_at_other_widths():
    design = design_of("""
        module top #(parameter N = 8, M = 6) (
            input signed [N-1:0] row, input signed [M-1:0] b, output signed [N+M-1:0] y
        );
            assign y = row * b;
        endmodule""")
    for outcome in outcomes(design, "multiply_in_radix_4"):
        assert not isinstance(outcome, Dropped), outcome
        assert re.search(r"y = \w+_multiply\((row, b|b, row)\);", text_of(outcome[1]))
        assert_mergeable(design, outcome[1], N=9, M=5)


def test_a_function_is_declared_once_and_then_left_alone():
    design = design_of("""
        module top (input [7:0] a, b, c, d, output [15:0] y, z);
            assign y = a * b;
            assign z = c * d;
        endmodule""")
    child = edited(design, "multiply_in_radix_4")
    assert text_of(child).count("endfunction") == 1 and " * " not in text_of(child)
    assert not any(outcomes(child, rule) for rule in ("collect_terms", "add_narrow_terms_first"))


def test_a_call_under_a_condition_infers_no_latch():
    design = design_of("""
        module top (input s, input [5:0] a, b, output reg [11:0] y);
            always @* if (s) y = a * b; else y = 12'd0;
        endmodule""")
    assert_mergeable(design, edited(design, "multiply_in_radix_4"))


def test_one_edit_gives_all_its_multipliers_one_form():
    design = design_of("""
        module top (input [31:0] a, b, input [5:0] c, d, output [63:0] y, output [11:0] z);
            assign y = a * b;
            assign z = c * d;
        endmodule""")
    text = text_of(edited(design, "multiply_in_radix_4"))
    assert "y = booth_multiply(" in text and "radix4" not in text


MAC = """
    module top #(parameter W = 6, A = 16) (
        input clk, input signed [W-1:0] a, b, output reg signed [A-1:0] acc
    );
        wire signed [2*W-1:0] product = a * b;
        always @(posedge clk) acc <= acc + product;
    endmodule"""


@pytest.mark.parametrize("sizes", [{}, {"W": 1}, {"W": 9, "A": 7}])
def test_an_accumulator_is_a_row_of_its_multipliers_tree_at_every_width(sizes):
    child = edited(design := design_of(MAC), "multiply_in_radix_4")
    assert "acc <= booth_multiply_add(a, b, acc);" in text_of(child)
    assert_mergeable(design, child, lint=not sizes, **sizes)


def test_an_addend_that_arrives_late_stays_out_of_the_tree():
    design = design_of("""
        module top (input [7:0] a, b, input [15:0] c, d, output [15:0] y);
            assign y = a * b + c / d;
        endmodule""")
    texts = [text_of(child) for _, child in outcomes(design, "multiply_in_radix_4")]
    assert texts and not any("_multiply_add" in text for text in texts)


def test_a_multiplier_has_at_most_four_offers_and_the_array():
    design = design_of("""
        module top (input [11:0] a, b, output [23:0] y);
            assign y = a * b;
        endmodule""")
    assert 2 <= len(outcomes(design, "multiply_in_radix_4")) <= 5


def test_the_best_form_is_also_offered_with_its_factors_swapped():
    design = design_of("""
        module top (input signed [7:0] a, b, output signed [15:0] y);
            assign y = a * b;
        endmodule""")
    texts = "".join(text_of(child) for _, child in outcomes(design, "multiply_in_radix_4"))
    assert "booth_multiply(a, b)" in texts and "booth_multiply(b, a)" in texts


def test_products_with_one_factor_in_common_share_its_multiples():
    design = design_of("""
        module top (input [7:0] a, b, c, output [15:0] y, z);
            assign y = a * b;
            assign z = c * a;
        endmodule""")
    assert text_of(edited(design, "multiply_in_radix_4")).count("_multiply(a, ") == 2


def test_a_multiply_accumulate_array_in_loops_gets_one_edit():
    design = design_of(
        """
        module top (input clk, input [3:0][5:0] a, b, output logic [3:0][3:0][15:0] acc);
            always_ff @(posedge clk)
                for (int i = 0; i < 4; i++)
                    for (int j = 0; j < 4; j++)
                        acc[i][j] <= $signed(acc[i][j]) + $signed(a[i]) * $signed(b[j]);
        endmodule""",
        "top.sv",
    )
    child = edited(design, "multiply_in_radix_4")
    assert text_of(child).count("_multiply_add(") == 1 and " * " not in text_of(child)
    assert_mergeable(design, child, lint=False)


def test_products_that_share_a_bus_and_a_factor_are_proved_lane_by_lane():
    design = design_of("""
        module top (input [47:0] a, input [15:0] w, output [95:0] y);
            genvar i;
            for (i = 0; i < 3; i = i + 1) begin : lane
                assign y[32*i +: 32] = $signed(a[16*i +: 16]) * $signed(w);
            end
        endmodule""")
    child = edited(design, "multiply_in_radix_4")
    verdict = check(design, child, find_clocking(design), {}, 60)
    assert isinstance(verdict, Proved)
    assert "algebra" in verdict.engines
    assert "SAT" not in verdict.engines
    wrong = child.with_texts({p: t.replace("i < 3", "i < 2") for p, t in child.texts.items()})
    assert not isinstance(check(design, wrong, find_clocking(design), {}, 60), Proved)
