from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.hierarchy import module_uses
from rtlevolve.hdl.elaboration.parameters import spread

ARRAY = """
module leaf #(parameter W = 4, parameter [3:0] K = 3) (input [W-1:0] a, output y);
  assign y = a[1] ^ K[0];
endmodule
module typed #(parameter type T = logic) (input T a); endmodule
module row #(parameter N = 2) (input [7:0] a);
  for (genvar i = 0; i < N; i++) begin : g leaf #(.W(8), .K(5)) u(a, ); end
  if (N == 0) leaf #(.W(2)) dead(a[1:0], );
  typed #(.T(logic [7:0])) t(a);
endmodule
module top(input [7:0] a); row #(3) r[1:0](a); leaf plain(a[3:0], ); endmodule
"""


def values(text, top="top"):
    return [dict(variant.parameters) for variant in spread(Design.from_text(text, top))]


def test_uses_are_counted_by_module_and_stated_values():
    uses = module_uses(Design.from_text(ARRAY, path="top.sv"))
    assert {(use.module, use.overrides): count for use, count in uses.items()} == {
        ("top", ()): 1,
        ("row", (("N", "3"),)): 2,
        ("leaf", (("W", "8"), ("K", "4'h5"))): 6,
        ("typed", None): 2,
        ("leaf", ()): 1,
    }


def test_a_module_that_is_given_a_type_is_judged_inside_its_owner():
    design = Design.from_text(ARRAY, path="top.sv")
    (typed,) = (use for use in module_uses(design) if use.module == "typed")
    assert (typed.as_top(design).top, typed.as_top(design).parameters) == ("row", (("N", "3"),))


def test_each_parameter_goes_odd_tiny_and_large_within_what_is_legal():
    sets = values(ARRAY, "leaf")
    assert [s["W"] for s in sets if s.keys() == {"W"}] == ["3", "9", "2"]  # a[1] rules out 1
    assert [s["K"] for s in sets if s.keys() == {"K"}] == ["4'h1", "4'h7", "4'h2", "4'hc"]
    assert {"W": "9", "K": "4'h7"} in sets


def test_the_values_that_pick_a_generate_branch_are_in_the_spread():
    text = """module top #(parameter MODE = 0, parameter KIND = "fast") (output y);
      assign y = MODE == 17 || MODE > 40 || KIND == "small"; endmodule"""
    sets = values(text)
    assert all(s in sets for s in ({"MODE": "17"}, {"MODE": "41"}, {"KIND": '"small"'}))


def test_state_codes_only_change_places():
    text = """module top(input s, output reg y); parameter IDLE = 0, RUN = 1;
      always @* case (s) IDLE: y = 0; RUN: y = 1; endcase endmodule"""
    assert values(text) == [{"IDLE": "1", "RUN": "0"}]


def test_a_width_that_is_a_power_of_a_parameter_does_not_explode():
    design = Design.from_text(
        "module top #(parameter N = 8) (input [N-1:0] n, output [(1<<N)-1:0] y);"
        " assign y = 1 << n; endmodule"
    )
    assert sorted(int(dict(each.parameters)["N"]) for each in spread(design)) == [1, 7, 10]
