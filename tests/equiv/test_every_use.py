from dataclasses import replace
from random import Random

import pytest

from rtlevolve.core.text import TextFile
from rtlevolve.equiv.uses.cases import Contract
from rtlevolve.equiv.uses.every_use import prove_every_use, uncached
from rtlevolve.equiv.verdict import Different, Proved, Refused, Undecided
from rtlevolve.hdl.design import Design, Include


def design_of(text, **fields):
    return replace(Design.from_text(text, path="top.sv"), **fields)


def findings(design, old, new, prove=None):
    text = design.texts["top.sv"]
    assert old in text
    child = design.with_texts({"top.sv": text.replace(old, new)})
    found = prove_every_use(Contract(design), design, child, 60, prove or uncached({}))
    return [(case.describe(), verdict) for case, verdict in found]


def proved_in(design, old, new):
    found = findings(design, old, new)
    assert isinstance(found[-1][1], Proved), found[-1]
    return [case for case, _ in found]


def fails_in(design, old, new, verdict=Different):
    case, last = findings(design, old, new)[-1]
    assert isinstance(last, verdict), (case, last)
    return case


def limit(before="", inside="", name="LIMIT", parameters=""):
    """A comparison that needs only its low bits while the limit is 15."""
    return (
        f"{before}\nmodule top {parameters} (input [7:0] a, output y);\n{inside}\n"
        f"  assign y = a > {name};\nendmodule\n"
    )


def baked(text, name="LIMIT", **fields):
    return design_of(text, **fields), f"a > {name};", "|a[7:4];"


def either(macro, taken="15", other="16", directive="ifdef"):
    declare = "localparam LIMIT ="
    return f"`{directive} {macro}\n{declare} {taken};\n`else\n{declare} {other};\n`endif"


SWITCHED = {
    "a macro that is given": (limit(inside=either("SIM")), [("SIM", "1")], "`SIM undefined"),
    "a macro that is not": (limit(inside=either("BIG", directive="ifndef")), [], "`BIG defined"),
    "SYNTHESIS": (limit(inside=either("SYNTHESIS")), [], "`SYNTHESIS undefined"),
    "a switch in the file": (limit("`define FAST", either("FAST")), [], "`FAST undefined"),
    "a package": (
        limit(f"package p;\n{either('A')}\nendpackage\nimport p::*;"),
        [("A", "1")],
        "`A",
    ),
    "elsif": (
        limit(inside=either("A", "15;\n`elsif B\nlocalparam LIMIT = 16", "15")),
        [],
        "`B defined",
    ),
    "two at once": (
        limit(
            inside="`ifdef A\nlocalparam P = 1;\n`else\nlocalparam P = 0;\n`endif\n"
            + either("B", "15 + P", "15")
        ),
        [],
        "`A defined, `B defined",
    ),
    "one of two modes": (
        limit(
            inside="`ifdef A\nlocalparam LIMIT = 15;\n`endif\n"
            "`ifdef B\nlocalparam LIMIT = 9;\n`endif"
        ),
        [("A", "1")],
        "`A undefined, `B defined",
    ),
    "a macro defined by another": (
        limit("`ifdef A\n`define B\n`endif", either("B", directive="ifndef")),
        [],
        "defined",
    ),
    "translate_off": (
        limit(
            inside="localparam LIMIT = 15\n// synthesis translate_off\n+ 1\n"
            "// synthesis translate_on\n;"
        ),
        [],
        "translate_off",
    ),
}


@pytest.mark.parametrize("name", SWITCHED)
def test_no_branch_of_an_ifdef_is_baked_in(name):
    text, defines, words = SWITCHED[name]
    design = design_of(text, defines=tuple(defines))
    assert words in fails_in(design, "a > LIMIT;", "|a[7:4];")


VALUES = {
    "a macro in the file": ("`define LIMIT 15", "`LIMIT", "`LIMIT="),
    "a macro's default": ("`ifndef LIMIT\n`define LIMIT 15\n`endif", "`LIMIT", "`LIMIT="),
    "a derived macro": ("`define N 4\n`define LIMIT ((1 << `N) - 1)", "`LIMIT", "`N="),
    "a macro's formula": ("`define LIMIT (16 - 1)", "`LIMIT", "`LIMIT="),
    "a package's": ("package p; parameter int L = 15; endpackage", "p::L", "p::L="),
    "a derived one": ("package p; localparam N = 4, L = 2**N - 1; endpackage", "p::L", "p::N="),
    "a struct's field": (
        "package p; typedef struct packed {int n; int l;} t; "
        "localparam t C = '{n: 2, l: 15}; endpackage",
        "p::C.l",
        "p::C=",
    ),
    "the compilation unit's": ("localparam LIMIT = 15;", "LIMIT", "LIMIT="),
}


@pytest.mark.parametrize("kind", VALUES)
def test_no_value_of_a_macro_or_constant_is_baked_in(kind):
    before, name, words = VALUES[kind]
    design = design_of(limit(before, name=name))
    assert words in fails_in(design, f"a > {name};", "|a[7:4];")
    assert len(proved_in(design, f"a > {name};", f"!(a <= {name});")) > 1


def test_a_macro_given_on_the_command_line_is_a_symbol():
    design = design_of(limit(name="`LIMIT"), defines=(("LIMIT", "15"),))
    assert "`LIMIT=" in fails_in(design, "a > `LIMIT;", "|a[7:4];")


def test_a_constant_from_an_included_file_is_a_symbol():
    design = design_of(limit(inside='`include "limit.vh"'))
    design = replace(
        design,
        files=(*design.files, TextFile("limit.vh", "localparam LIMIT = 15;\n")),
        includes=(Include("top.sv", "limit.vh", "limit.vh"),),
    )
    assert "LIMIT=" in fails_in(design, "a > LIMIT;", "|a[7:4];")


def test_an_edit_may_not_start_to_use_a_macro_that_only_happens_to_fit():
    design = design_of(limit("`define OTHER 15", name="15"))
    assert "`OTHER=" in fails_in(design, "a > 15;", "a > `OTHER;")


def test_a_macro_that_stands_for_code_keeps_its_uses():
    design = design_of(
        limit("`define ABOVE(x, n) ((x) > (n))").replace("a > LIMIT", "`ABOVE(a, 15)")
    )
    ((_, verdict),) = findings(design, "`ABOVE(a, 15)", "|a[7:4]")
    assert isinstance(verdict, Refused)
    assert "`ABOVE" in verdict.reason


def test_an_edit_inside_a_branch_that_holds_in_every_branch_is_proved():
    text = limit(inside="`ifndef A\nwire b = a[0] & a[1];\n`else\nwire b = a[2];\n`endif", name="b")
    assert proved_in(design_of(text), "a[0] & a[1]", "&a[1:0]")[1] == "top with `A defined"


def test_a_branch_that_cannot_be_read_leaves_the_edit_undecided():
    text = limit(inside='`ifdef A\n`include "absent.vh"\n`else\nlocalparam LIMIT = 15;\n`endif')
    assert "`A defined" in fails_in(design_of(text), "a > LIMIT;", "|a[7:4];", Undecided)


def test_assertions_that_cannot_be_read_do_not_stop_an_edit():
    inside = '`ifndef SYNTHESIS\ninitial forever @(a) $display("%d", $time);\n`endif'
    proved_in(design_of(limit(inside=inside, name="15")), "a > 15;", "|a[7:4];")


def test_a_design_without_symbols_costs_one_proof():
    assert proved_in(design_of(limit(name="15")), "a > 15;", "|a[7:4];") == ["top at its defaults"]


BIAS = """module top #(parameter BIAS = 10) (input clk, input [3:0] a, output [7:0] y);
  localparam NEXT = BIAS + 1;
  reg [7:0] p;
  always @(posedge clk) p <= a + NEXT;
  assign y = p;
endmodule
"""


@pytest.mark.parametrize("text", [BIAS, BIAS.replace("@(posedge clk) p <=", "@* p =")])
def test_a_value_is_a_free_input_so_one_bad_value_in_millions_is_found(text):
    needle = "a + NEXT + ({BIAS[19:0], 1'b0} == 21'd1234566)"
    assert int(fails_in(design_of(text), "a + NEXT", needle).partition("=")[2]) % 2**20 == 617283
    assert "top with any BIAS" in proved_in(design_of(text), "a + NEXT", "BIAS + a + 1")


def test_a_free_value_stays_the_same_from_cycle_to_cycle():
    text = BIAS.replace("input clk", "input clk, rst").replace("a + NEXT", "rst ? NEXT : a + NEXT")
    old = "rst ? NEXT : a + NEXT;\n  assign y = p;"
    assert "top with any BIAS" in proved_in(
        design_of(text), old, "rst ? 0 : a;\n  assign y = p + NEXT;"
    )


@pytest.mark.parametrize(("bound", "holds"), [(241, True), (242, False)])
def test_a_guard_narrows_the_free_input_to_its_own_range(bound, holds):
    text = limit(parameters="#(parameter [7:0] K = 10)").replace("a > LIMIT", "a[3:0] + K > 255")
    old = "assign y = a[3:0] + K > 255;"
    new = f"if (K < {bound}) assign y = 0; else {old}"
    assert isinstance(findings(design_of(text), old, new)[-1][1], Proved) == holds


def test_a_sized_default_does_not_bound_an_untyped_parameter():
    design = design_of(limit(parameters="#(parameter LIMIT = 4'd9)"))
    assert "LIMIT=35" in fails_in(design, "a > LIMIT;", "|a[7:4] || a[3:0] > LIMIT;")


WIDE = """module top #(parameter W = 4, parameter N = 2) (input [W-1:0] a, output [N-1:0] y);
  function automatic integer twice(input integer n); return 2 * n; endfunction
  assign y = a;
endmodule
"""


@pytest.mark.parametrize(
    ("test", "words"),
    [("W + W == 40", "W=20"), ("3 * W - 1 == 899", "W=300"), ("W == 6 && N == 11", "N=11, W=6")],
)
def test_a_width_is_tried_where_the_edit_tests_for_it(test, words):
    case = fails_in(design_of(WIDE), "y = a;", f"y = {test} ? ~a : a;")
    assert all(word in case for word in words.split(", "))


def test_a_generate_branch_that_no_sample_takes_is_not_proved():
    new = "if (twice(W) == 100) assign y = ~a; else assign y = a;"
    _, verdict = findings(design_of(WIDE), "assign y = a;", new)[-1]
    assert verdict == Undecided("top.sv:3: no value was found that takes this generate branch")


CALLING = """module top #(parameter W = 4) (input en, input [W-1:0] a, output logic [W-1:0] y);
  function automatic integer twice(input integer n); return 2 * n; endfunction
  function automatic [W-1:0] same(input [W-1:0] v); return v; endfunction
  localparam RARE = twice(W) == SIZE;
  CODE
endmodule
"""
UNDER_A_CALL = {
    "if": "always_comb if (twice(W) == SIZE) y = {}; else y = 0;",
    "else": "always_comb if (!RARE) y = 0; else y = {};",
    "beside a signal": "always_comb begin y = 0; if (en && RARE) y = {}; end",
    "nested": "always_comb begin y = 0; if (RARE) begin if (en) y = {}; end end",
    "?:": "assign y = (RARE ? {} : 0);",
    "case": "always_comb case (twice(W)) default: y = 0; SIZE: y = {}; endcase",
    "loop": "always_comb begin y = 0; for (int i = 0; i < RARE; i++) y = {}; end",
    "generate loop": "for (genvar i = 0; i < RARE; i++) assign y = {}; if (!RARE) assign y = 0;",
    "else if": "if (W == 5) assign y = 1; else if (RARE) assign y = {}; else assign y = 0;",
}


def calling(code, size):
    return design_of(CALLING.replace("CODE", code).replace("SIZE", str(size)))


@pytest.mark.parametrize("name", UNDER_A_CALL)
def test_code_under_a_condition_that_calls_a_function_changes_only_where_a_proof_takes_it(name):
    code = UNDER_A_CALL[name].format("(a)")
    assert fails_in(calling(code, 100), "(a)", "(~a)", Undecided)
    assert proved_in(calling(code, 8), "(a)", "(a | a)")


@pytest.mark.parametrize(
    ("code", "old", "new"),
    [
        ("assign y = a;", "y = a;", "y = RARE ? ~a : a;"),
        ("always_comb begin y = 0; y = a; end", "y = a;", "if (!RARE) y = a;"),
        ("if (W) assign y = a;", "(W) assign", "(W && !RARE) assign"),
        ("always_comb if (RARE) y = same(a); else y = 0;", "return v", "return ~v"),
    ],
)
def test_no_edit_hides_behind_a_condition_that_calls_a_function(code, old, new):
    assert fails_in(calling(code, 100), old, new, Undecided)


def test_a_branch_that_no_proof_takes_stops_no_edit_beside_it():
    assert proved_in(calling("assign y = RARE ? 0 : (a);", 100), "(a)", "(a | a)")


ELSEWHERE = {
    "an instance": "module chip; top #(.W(20)) u(); endmodule",
    "through a parameter": "module mid #(N = 1); top #(2 * N) u(); endmodule\n"
    "module chip; mid #(10) m(); endmodule",
    "a defparam": "module chip; top u(); defparam u.W = 20; endmodule",
    "a branch not taken": "module chip #(BIG = 0); if (BIG) top #(20) u(); endmodule",
    "inactive text": "module chip;\n`ifdef BIG\ntop #(.W(20)) u();\n`endif\nendmodule",
}


@pytest.mark.parametrize("kind", ELSEWHERE)
def test_every_instance_in_the_given_files_is_a_sample(kind):
    text = "module top #(parameter W = 4) (input [W-1:0] a, output y); assign y = ^a; endmodule\n"
    context = (TextFile("tb.sv", ELSEWHERE[kind]),)
    design = design_of(text, context=context, context_roots=("tb.sv",))
    assert fails_in(design, "^a;", "^16'(a);") == "top with W=20"


def test_a_type_parameter_is_a_symbol():
    text = """module top #(parameter type T = logic [3:0]) (input T a, output y);
      assign y = ^a; endmodule"""
    assert "T=logic [8:0]" in fails_in(design_of(text), "^a;", "^4'(a);")


def test_a_module_that_is_given_a_type_has_its_own_parameters_varied():
    text = """module leaf #(parameter type T = logic, parameter K = 0) (input T a, output y);
      assign y = a > K; endmodule
    module top(input [3:0] a, output y); leaf #(.T(logic [3:0]), .K(7)) u(a, y); endmodule"""
    assert fails_in(design_of(text), "a > K;", "a >> 3 != 0;").startswith("top with ")


@pytest.mark.parametrize("kind", ["", "string"])
def test_a_string_parameter_is_a_symbol(kind):
    text = limit(name='(MODE == "low" ? 15 : 99)', parameters=f'#(parameter {kind} MODE = "low")')
    assert "MODE=" in fails_in(design_of(text), 'a > (MODE == "low" ? 15 : 99);', "|a[7:4];")


def test_codes_change_places_but_stay_distinct():
    text = """module top(input [1:0] s, output reg y); parameter A = 0, B = 1, C = 2, D = 3;
      always @* case (s) A: y = 0; B: y = 0; C: y = 1; D: y = 1; endcase endmodule"""
    old = "case (s) A: y = 0; B: y = 0; C: y = 1; D: y = 1; endcase"
    fails_in(design_of(text), old, "y = s[1];")
    proved_in(design_of(text), old, "y = s == C || s == D;")


def test_a_derived_parameter_follows_its_base_even_where_an_instance_repeats_it():
    text = """module leaf #(parameter W = 8, parameter H = W / 2) (input [W-1:0] a, output y);
      assign y = a[H]; endmodule
    module top(input [7:0] a, output y); leaf #(.W(8), .H(4)) u(a, y); endmodule"""
    assert "leaf with W=17" in proved_in(design_of(text), "a[H]", "H == W / 2 ? a[W / 2] : a[H]")


@pytest.mark.parametrize(
    ("derived", "old", "new"),
    [
        ("[4*N-1:0] H = {N{4'd3}}", "x * H[3:0]", "H[3:0] == 7 ? x : x * H[3:0]"),
        ("[4*N-1:0] H = {N{4'd3}}", "x * H[3:0]", "x * 4'd3"),
        ("H = 2 * N", "{H{1'b1}} & x", "{2*N{1'b1}} & x"),
    ],
)
def test_a_derived_default_in_the_header_may_be_set_on_its_own(derived, old, new):
    text = f"""module top #(parameter N = 2, parameter {derived}) (input [3:0] x, output [7:0] y);
      assign y = {old}; endmodule"""
    assert "H=" in fails_in(design_of(text), old, new)


def timing_out(is_hard):
    def prove(case, rewrite, seconds):
        if is_hard(dict(case.gold.parameters)):
            return Undecided("it took too long", timed_out=True)
        return uncached({})(case, rewrite, seconds)

    return prove


def test_a_narrower_datapath_stands_in_for_one_that_is_too_hard_to_prove():
    text = """module top #(parameter W = 4) (input [W-1:0] a, b, output [W-1:0] y);
      assign y = a * b; endmodule"""
    found = findings(
        design_of(text), "a * b", "b * a", timing_out(lambda p: int(p.get("W", 4)) > 5)
    )
    assert all(isinstance(verdict, Proved) for _, verdict in found)
    assert "top with W=5" in dict(found)
    found = findings(
        design_of(text), "a * b", "b * a", timing_out(lambda p: int(p.get("W", 4)) > 4)
    )
    assert isinstance(found[-1][1], Undecided)


def test_nothing_stands_in_for_a_sample_that_may_fail_many_cycles_deep():
    text = """module top #(parameter W = 4) (input clk, output reg [W-1:0] n);
      always @(posedge clk) n <= n + 1; endmodule"""
    found = findings(
        design_of(text), "n + 1", "1 + n", timing_out(lambda p: int(p.get("W", 4)) > 5)
    )
    assert found[-1] == ("top with W=9", Undecided("it took too long", timed_out=True))


def test_a_value_is_tried_where_a_module_under_the_edited_one_tests_for_it():
    text = """module leaf #(parameter KIND = 0) (input [3:0] a, output [4:0] y);
      assign y = KIND == 38 ? a + 5'd7 : a; endmodule
    module top #(parameter MODE = 0) (input [3:0] a, output y);
      wire [4:0] w; leaf #(MODE + 1) u(a, w); assign y = w > 7; endmodule"""
    assert fails_in(design_of(text), "w > 7", "w[3]") == "top with MODE=37"


def test_values_are_varied_under_other_branches_too():
    inside = "`ifdef A\nlocalparam LIMIT = K;\n`else\nlocalparam LIMIT = 15;\n`endif"
    design = design_of(limit(inside=inside, parameters="#(parameter K = 15)"))
    assert all(word in fails_in(design, "a > LIMIT;", "|a[7:4];") for word in ("K=", "`A defined"))


def test_a_value_is_free_at_another_width_too():
    text = """module top #(parameter W = 4, K = 3) (input [W-1:0] a, output [W-1:0] y);
      assign y = a + K; endmodule"""
    assert "top with W=3, any K" in proved_in(design_of(text), "a + K", "K + a")


def test_a_macro_in_an_event_list_may_make_the_reset_asynchronous():
    text = """`define ASYNC
    module top(input clk, rst, d, output reg p, q);
      always @(posedge clk `ASYNC) if (rst) {p, q} <= 0; else {p, q} <= {d, p}; endmodule"""
    old = "{p, q} <= 0; else {p, q} <= {d, p};"
    new = "p <= 0; else p <= d; always @(posedge clk) q <= p && !rst;"
    case = fails_in(design_of(text), old, new, Refused | Different)
    assert case == "top with `ASYNC=or posedge rst"


def test_a_macro_inside_a_literal_is_sampled_widely():
    design = design_of(limit("`define N 9", name="16'd`N"))
    assert "`N=" in fails_in(design, "a > 16'd`N;", "a > 16'd`N % 64;")


TICK = """module top (input clk, input rst, output pulse);
`ifdef SIMULATION
  localparam LAST = 9;
`else
  localparam LAST = 49999;
`endif
  reg [15:0] count;
  always @(posedge clk) begin
    if (rst || count == LAST) count <= 0;
    else count <= count + 1;
  end
  assign pulse = count == LAST;
endmodule
"""


def test_a_counter_is_not_cut_to_the_bits_that_its_simulation_value_needs():
    design = design_of(TICK, defines=(("SIMULATION", "1"),))
    case = fails_in(design, "count + 1", "{12'd0, count[3:0] + 4'd1}", Different | Undecided)
    assert case == "top with `SIMULATION undefined"
    general = "(count + 1) % (1 << $clog2(LAST + 1))"
    assert case in proved_in(design, "count + 1", general)


def test_saturation_stays_where_another_instance_needs_it():
    text = """module top #(parameter BIAS = 10) (input clk, rst, input [3:0] a, b, output [7:0] y);
      reg [7:0] p;
      always @(posedge clk) p <= rst ? 8'd0 : a * b;
      wire [8:0] s = p + BIAS;
      assign y = s[8] ? 8'hff : s[7:0];
    endmodule
    module chip(input clk, rst, input [3:0] a, output [7:0] y); top #(64) u(clk, rst, a, a, y);
    endmodule"""
    assert fails_in(design_of(text), "s[8] ? 8'hff : s[7:0]", "s[7:0]") == "top with BIAS=64"


def test_a_guarded_edit_is_kept_where_a_parameter_is_derived_from_another():
    text = """module top(d, n, y); parameter W = 8; parameter LW = $clog2(W);
      input [W-1:0] d; input [LW-1:0] n; output [W-1:0] y; wire [LW-1:0] back = -n;
      assign y = (d >> n) | (d << back); endmodule"""
    old = "assign y = (d >> n) | (d << back);"
    new = f"if (W > 1 && (W & (W-1)) == 0) assign y = {{d, d}} >> n; else {old}"
    assert not any("LW" in case for case in proved_in(design_of(text), old, new))


def test_branches_that_the_sources_cannot_compile_together_are_no_use_of_them():
    before = "`ifndef A\n`define LOW a[3:0]\n`endif"
    proved_in(design_of(limit(before, "wire [3:0] b = `LOW;", "15")), "a > 15;", "|a[7:4];")


HOLDERS = [
    lambda value: ("", f"#(parameter K = {value})", "K"),
    lambda value: ("", f"#(parameter int unsigned K = {value})", "K"),
    lambda value: (f"`define K {value}", "", "`K"),
    lambda value: (f"package p; typedef int t; localparam t K = {value}; endpackage", "", "p::K"),
]


@pytest.mark.parametrize("seed", range(8))
def test_an_edit_that_is_wrong_at_one_random_value_is_never_proved(seed):
    random = Random(seed)
    value, bad, factor = random.randrange(2, 9), random.randrange(40, 400), random.randrange(1, 9)
    before, parameters, name = HOLDERS[seed % 4](value)
    width = f"wire [{name}-1:0] wide = a; wire [7:0] b = wide;" if seed < 4 else "wire [7:0] b = a;"
    design = design_of(limit(before, width, f"b + {name}", parameters))
    needle = f"{factor} * {name} - 1 == {factor * bad - 1} ? a[0] : a >"
    wrong = int(fails_in(design, "a >", needle).partition("=")[2].replace("32'h", "0x"), 0)
    assert factor * (wrong - bad) % 2**32 == 0


def test_a_module_with_an_interface_port_takes_the_values_of_its_other_instances():
    text = """interface bus; logic [7:0] a; endinterface
    module leaf #(parameter K = 0) (bus b, output y); assign y = b.a > K; endmodule
    module top(input [7:0] a, output y); bus b(); assign b.a = a; leaf #(7) u(b, y); endmodule
    module chip(output y); bus b(); leaf #(200) u(b, y); endmodule"""
    assert fails_in(design_of(text), "b.a > K;", "b.a > K % 128;") == "top with K=200"


@pytest.mark.parametrize(
    ("new", "width"),
    [
        ("int s; assign s = a + b; assign y = $unsigned(s);", 34),
        ("wire [63:0] s = a + b; assign y = s;", 66),
        ("assign y = (a + b) & 'hffffff;", 26),
        ("assign y = 20'(a + b);", 23),
    ],
)
def test_a_width_is_tried_past_each_fixed_one_that_the_edit_adds(new, width):
    old = "assign y = a + b;"
    text = f"module top #(W = 8) (input [W-1:0] a, b, output [W-1:0] y);\n{old}\nendmodule"
    assert fails_in(design_of(text), old, new) == f"top with W={width}"


@pytest.mark.parametrize(("block", "only_watches"), [("$display(N)", True), ("k = 1", False)])
def test_values_are_not_sampled_again_for_a_check_in_a_generate_branch(block, only_watches):
    design = design_of(f"""module top #(parameter N = 4) (input clk, input [N-1:0] a, output y);
        logic k; always @(posedge clk) k <= a[0];
        if (N > 0) begin : g
        // synthesis translate_off
        initial {block};
        // synthesis translate_on
        end
        assign y = k && a != 0;
        endmodule""")
    cases = [case for case in proved_in(design, "a != 0", "|a") if "translate_off" in case]
    assert cases
    assert (len(cases) == 1) == only_watches


@pytest.mark.parametrize(("default", "holds"), [(1, True), (2, False)])
def test_a_new_parameter_must_default_to_the_old_behaviour(default, holds):
    old = """half #(4) u(a, y); endmodule
        module half #(parameter H = 4) (input [H-1:0] i, output [H-1:0] o); assign o = i >> 1;"""
    new = old.replace("#(4)", "#(4, 1)").replace("H = 4", f"H = 4, G = {default}")
    design = design_of(f"module top(input [3:0] a, output [3:0] y); {old} endmodule")
    assert isinstance(findings(design, old, new.replace(">> 1", ">> G"))[-1][1], Proved) == holds


def test_a_module_that_is_never_proved_alone_gains_no_parameter():
    old = """add #(1) u(b, y); endmodule
        module add #(parameter K = 1) (bus b, output [3:0] o); assign o = b.d + K;"""
    new = old.replace("#(1)", "#(1, 1)").replace("K = 1", "K = 1, G = 0").replace("+ K", "* G + K")
    design = design_of(f"""interface bus; logic [3:0] d; endinterface
        module top(input [3:0] a, output [3:0] y); bus b(); assign b.d = a; {old} endmodule""")
    assert "parameter G of add is missing" in findings(design, old, new)[-1][1].reason


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("`TAG(a) == `TAG(b)", "a[3:0] == b[3:0]"),
        ("`TAG(a) & MASK", "a[3:0] & MASK"),
        ("p = `TAG(a), r = `TAG(a) & MASK;", "p = `TAG(a), r = p[3:0] & MASK;"),
    ],
)
def test_a_macro_is_not_spelled_out_beside_a_like_use_that_stays(old, new):
    design = design_of("""`define TAG(x) x[3:0]
        module top #(parameter MASK = 0) (input [7:0] a, b, output [7:0] p, q, r, output hit);
        assign q = `TAG(b), p = `TAG(a), r = `TAG(a) & MASK;
        assign hit = `TAG(a) == `TAG(b);
        endmodule""")
    assert "spells out the macro `TAG" in findings(design, old, new)[-1][1].reason


@pytest.mark.parametrize(("use", "is_outgrown"), [("", False), ("i = a; y = i;", True)])
def test_an_integer_that_only_counts_a_loop_calls_for_no_wide_sample(use, is_outgrown):
    text = """module top #(parameter W = 4) (input [W-1:0] a, output reg [W-1:0] y);
      always @* y = a; endmodule"""
    new = f"integer i; always @* begin for (i = 0; i < W; i = i + 1) y[i] = a[i]; {use} end"
    found = findings(design_of(text), "always @* y = a;", new)
    assert any("W=34" in case for case, _ in found) == is_outgrown
    assert isinstance(found[-1][1], Different if is_outgrown else Proved)
