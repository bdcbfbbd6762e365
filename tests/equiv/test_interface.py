"""`check` matches ports by name and names any other difference; a patch may have none."""

import pytest

from rtlevolve.equiv.verdict import Proved, Refused
from support.equivalence import judge

GOLD = """module top #(parameter W = 4, parameter signed [3:0] K = 1) (
    input [W-1:0] a, input [W-1:0] b, output signed [W-1:0] y);
    localparam N = 4;
    half #(W) u (.i(a - b), .o(y));
endmodule
module half #(parameter H = 4) (input [H-1:0] i, output [H-1:0] o);
    assign o = i >> 1;
endmodule
"""
CHANGES = {
    "the ports of top are in another order": ("] a, input [W-1:0] b", "] b, input [W-1:0] a"),
    "`output logic signed[3:0]` in the original": ("output signed", "output"),
    "`input logic[4:1]` in the rewrite": ("input [W-1:0] a", "input [W:1] a"),
    "`input logic[0:3]` in the rewrite": ("input [W-1:0] a", "input [0:W-1] a"),
    "declared with `[3:0]` in the rewrite": ("input [W-1:0] b", "input [3:0] b"),
    "parameter K of top is `signed[3:0] K=1`": ("parameter signed [3:0] K", "parameter K"),
    "parameter Z of top is missing": ("K = 1", "K = 1, parameter Z = 0"),
    "parameter H of half": ("H = 4", "H = 5"),
    "port o of half": ("output [H-1:0] o", "output signed [H-1:0] o"),
}


@pytest.mark.parametrize("difference", CHANGES)
def test_check_names_the_difference_and_a_patch_is_refused_for_it(difference):
    gate = GOLD.replace(*CHANGES[difference])
    verdict = judge(GOLD, gate)
    assert isinstance(verdict, Proved)
    assert difference in verdict.describe()
    refusal = judge(GOLD, gate, as_patch=True)
    assert isinstance(refusal, Refused)
    assert difference in refusal.reason


def test_what_no_instance_can_see_may_change():
    gate = GOLD.replace("output [H-1:0] o", "output reg [H - 1 : 0] o")
    gate = gate.replace("assign o", "always @* o").replace("N = 4", "N = 5")
    assert judge(GOLD, gate, as_patch=True).differences == ()


@pytest.mark.parametrize(
    ("parameters", "given", "is_kept"),
    [("H = 4, G = 1", "W", True), ("G = 1, H = 4", ".H(W)", False), ("H = 4, G", "W, 1", False)],
)
def test_a_submodule_may_gain_a_last_parameter_with_a_default(parameters, given, is_kept):
    gate = GOLD.replace("H = 4", parameters).replace("#(W)", f"#({given})").replace(">> 1", ">> G")
    verdict = judge(GOLD, gate, path="top.sv", as_patch=True)
    assert isinstance(verdict, Proved) if is_kept else "keep the interface" in verdict.reason
