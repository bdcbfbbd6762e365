"""What an attribute or a synthesis comment marks is left alone, unless it is known as harmless."""

import pytest

from rtlevolve.equiv.verdict import Proved, Refused
from support.equivalence import judge, judge_bodies, module

PORTS = "input clk, en, input [3:0] a, b, output [4:0] y, output [7:0] z"
PAIR = "always @(posedge clk) if (en) begin p <= a; q <= b; end\nreg [3:0] q;\n"
SUM = "reg [4:0] s; always @(posedge clk) if (en) s <= a + b;\n"
MARKED = [
    "reg [3:0] p /* synthesis preserve */;",
    "reg [3:0] p /* synthesis syn_keep = 1 */;",
    "reg [3:0] p; // synthesis noprune",
    "reg [3:0] p; /* dont_touch */",
    "reg [3:0] p /*verilator public*/;",
    "// cadence some_new_directive\nreg [3:0] p;",
    "reg [3:0] p;\nwire w;\n// synthesis attribute keep of p is true\nwire v;",
    '(* IOB = "true" *) reg [3:0] p;',
    "(* never_heard_of *) reg [3:0] p;",
    "`ifdef XILINX\n(* keep *)\n`endif\nreg [3:0] p;",
    "`ifdef XILINX\n`define KEEP (* keep *)\n`else\n`define KEEP\n`endif\n`KEEP reg [3:0] p;",
]
UNMARKED = [
    '(* src = "pe.py:3" *) reg [3:0] p;',
    "// Synthesis infers a flop here\nreg [3:0] p;",
    "reg [3:0] p; // synthesis will share this with the next stage",
    "/* verilator lint_off UNUSED */ reg [3:0] p;",
    "wire w; // synthesis keep\nreg [3:0] p;",
]


def with_bypass(declaration):
    """The registers are still there, and still right, but nothing reads them."""
    head = f"{declaration}\n{PAIR}"
    gold, gate = f"{head} assign y = p + q;", f"{head} {SUM} assign y = s;"
    return judge_bodies(PORTS, f"{gold} assign z = 0;", f"{gate} assign z = 0;")


@pytest.mark.parametrize("declaration", MARKED)
def test_a_marked_register_keeps_its_readers_and_the_rest_is_free(declaration):
    assert "drives or reads p, which is marked" in with_bypass(declaration).reason
    body = f"{declaration}\n{PAIR} assign y = p + q; assign z = "
    assert isinstance(judge_bodies(PORTS, body + "a * b;", body + "b * a;"), Proved)


@pytest.mark.parametrize("declaration", UNMARKED)
def test_prose_and_harmless_marks_freeze_nothing(declaration):
    assert isinstance(with_bypass(declaration), Proved)


def test_a_mark_may_not_move_to_another_signal():
    body = "{} wire [3:0] p = a; {} wire [3:0] q = b; assign y = p + q; assign z = 0;"
    verdict = judge_bodies(PORTS, body.format("(* keep *)", ""), body.format("", "(* keep *)"))
    assert isinstance(verdict, Refused)


@pytest.mark.parametrize(
    ("on_module", "in_header", "on_instance", "is_free"),
    [
        ("(* dont_touch *)", "", "", False),
        ("", "/* synthesis syn_hier = hard */", "", False),
        ("", "", '(* DONT_TOUCH = "yes" *)', False),
        ("(* keep_hierarchy *)", "", "", True),
        ("// Synopsys Design Compiler reads this\n", "", "", True),
    ],
)
def test_all_under_a_marked_module_or_instance_stays(on_module, in_header, on_instance, is_free):
    below = f"""module leaf(input [3:0] i, j, output [7:0] o); assign o = i * j; endmodule
        {on_module} module mid(input [3:0] i, j, output [7:0] o) {in_header}; leaf l(i, j, o);
        endmodule"""
    gold = module(PORTS, f"{on_instance} mid u(a, b, z); assign y = a + b;", below)
    assert isinstance(judge(gold, gold.replace("i * j", "j * i")), Proved if is_free else Refused)
    assert isinstance(judge(gold, gold.replace("a + b", "b + a")), Proved)


def test_a_marked_operator_keeps_its_statement():
    gold = "assign y = 0; assign z = a * (* use_dsp *) b;"
    assert isinstance(judge_bodies(PORTS, gold, gold.replace("a *", "(a | a) *")), Refused)


@pytest.mark.parametrize(
    ("before", "after"), [("", "// synopsys full_case parallel_case"), ("(* parallel_case *)", "")]
)
@pytest.mark.parametrize(("second", "may_go"), [("2'b01", True), ("2'b?1", False)])
def test_a_promise_may_go_with_a_case_whose_labels_keep_it(before, after, second, may_go):
    gold = f"""reg [4:0] t; assign y = t, z = 0; always @* {before} casez (a[1:0]) {after}
        2'b1?: t = 2; {second}: t = 1; 2'b00: t = 0; endcase"""
    verdict = judge_bodies(PORTS, gold, "assign y = a[1] ? 2 : a[0], z = 0;")
    assert isinstance(verdict, Proved) if may_go else "drops" in verdict.reason


def test_an_idle_promise_is_no_licence_to_drop_another():
    case = """reg [4:0] {0}; always @* case (1'b1) {1}
        a[0]: {0} = 1; a[1]: {0} = 2; default: {0} = 0; endcase
        reg u; assign y = t, z = u; always @* case (en) // synopsys parallel_case
        1'b0: u = a[0]; 1'b1: u = b[0]; endcase"""
    gold, gate = case.format("t", "// synopsys parallel_case"), case.format("t", "")
    assert "drops a pragma" in judge_bodies(PORTS, gold, gate).reason


@pytest.mark.parametrize(("encoding", "is_free"), [("none", True), ("one-hot", False)])
def test_logic_is_free_round_codes_that_synthesis_must_keep(encoding, is_free):
    gold = f"""(* fsm_encoding = "{encoding}" *) reg [1:0] s; assign y = s == 2, z = 0;
        always @(posedge clk) s <= en ? (a[0] ? 2 : 1) : 0;"""
    verdict = judge_bodies(PORTS, gold, gold.replace("a[0] ? 2 : 1", "!a[0] ? 1 : 2"))
    assert isinstance(verdict, Proved if is_free else Refused)
    recoded = gold.replace("? 2 : 1", "? 1 : 2").replace("== 2", "== 1")
    assert "which is marked" in judge_bodies(PORTS, gold, recoded).reason
