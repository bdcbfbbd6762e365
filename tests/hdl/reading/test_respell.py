"""Each legal form is proved equal to a plain one, both ways, so that no x can stand in."""

import functools
from dataclasses import replace

import pytest

from rtlevolve.core.errors import InputError
from rtlevolve.equiv.check import check
from rtlevolve.equiv.verdict import Different, Proved, Refused
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.reading.build import build_system
from rtlevolve.hdl.reading.clocking import find_clocking
from rtlevolve.hdl.reading.respell import respelled
from support.equivalence import judge_bodies, module

PORTS = "input clk, rst, set, en, input [1:0] s, input [3:0] a, b, output logic [3:0] y"
RESET = "always_ff @(posedge clk or posedge rst)"
PLAIN_RESET = f"{RESET} if (rst) y <= 5; else y <= a;"
CHAIN = "".join(f"if ({{a, b}} <= {k}) y = {k % 16}; else " for k in range(40))
LOWEST = "always_comb begin y = 9; for (int k = 3; k >= 0; k--) if (a[k]) y = k; end"

FORMS = {
    "a register that only a reset sets": (
        f"logic [3:0] k; {RESET} if (rst) begin k <= 6; y <= 0; end else y <= a + k;",
        f"{RESET} if (rst) y <= 0; else y <= a + 6;",
    ),
    "bits that only a reset sets": (
        f"{RESET} if (rst) y <= 5; else y[0] <= a[0];",
        f"{RESET} if (rst) y <= 5; else y <= {{3'd2, a[0]}};",
    ),
    "a reset within a macro": (
        f"`define FF(q, v) {RESET} if (rst) q <= v; else if (0) q <= a;\n`FF(y, 4'd5)",
        f"{RESET} if (rst) y <= 5; else y <= y;",
    ),
    "a reset with no else": (f"{RESET} if (rst) y <= 5;", f"{RESET} if (rst) y <= 5; else y <= y;"),
    "a reset by ?:": (f"{RESET} y <= rst ? 5 : a;", PLAIN_RESET),
    "a reset last": (f"{RESET} begin y <= a; if (rst) y <= 5; end", PLAIN_RESET),
    "a reset in the else": (f"{RESET} if (!rst) y <= a; else y <= 5;", PLAIN_RESET),
    "a reset by a case": (f"{RESET} case (rst) 1: y <= 5; default y <= a; endcase", PLAIN_RESET),
    "a reset by !=": (
        f"{RESET} begin begin if (0 != rst) y <= 5; else y <= a; end end",
        PLAIN_RESET,
    ),
    "a clear beside a reset": (
        f"{RESET} if (en | rst) y <= 5; else y <= a;",
        f"{RESET} if (rst) y <= 5; else y <= en ? 5 : a;",
    ),
    "a wait at the start": (
        "always begin @(posedge clk); y <= a; end",
        "always @(posedge clk) y <= a;",
    ),
    "iff": ("always @(posedge clk iff en) y <= a;", "always @(posedge clk) if (en) y <= a;"),
    "repeat": ("always_comb begin y = a; repeat (3) y += b; end", "assign y = a + 3 * b;"),
    "repeat by a signal": (
        "always_comb begin y = a; repeat (s) y += b; end",
        "assign y = a + s * b;",
    ),
    "do": (
        "always_comb begin automatic int k = 0; y = a;"
        " do begin y += b; k++; end while (k < 0); end",
        "assign y = a + b;",
    ),
    "disable as break and continue": (
        """integer k; always @* begin y = 9; begin : all for (k = 0; k < 4; k++) begin : one
        if (!a[k]) disable one; y = k; disable all; end end end""",
        LOWEST,
    ),
    "a while that is left by break": (
        "int k; always_comb begin y = 9; k = 0;"
        " while (k < 4) begin if (a[k]) begin y = k; break; end k++; end end",
        LOWEST,
    ),
    "a do that is left by break": (
        "int k; always_comb begin y = 9; k = 0;"
        " do begin if (a[k]) begin y = k; break; end k++; end while (k < 4); end",
        LOWEST,
    ),
    "an inout argument of another width": (
        "task automatic t(inout [5:0] p); p = p * 5 >> 1; endtask"
        " always_comb begin y = a; t(y); end",
        "assign y = a * 5 >> 1;",
    ),
    "iff beside a reset": (
        "always @(posedge clk iff en or posedge rst) if (rst) y <= 5; else y <= a;",
        f"{RESET} if (rst) y <= 5; else if (en) y <= a;",
    ),
    "a parameter that is '1": ("localparam P = '1; assign y = a + P;", "assign y = a + 1;"),
    "a long else-if chain": (
        f"always_comb {CHAIN} y = 0;",
        "assign y = {a, b} < 40 ? b : 0;",
    ),
    "disable of a task": (
        "task t(input [3:0] p, output [3:0] q); q = 1; if (p == 0) disable t; q = p; endtask"
        " always @* t(a, y);",
        "assign y = a == 0 ? 1 : a;",
    ),
    "a narrow output argument": (
        "task automatic t(input [3:0] p, output [1:0] q); q = p; endtask always_comb t(a, y);",
        "assign y = a[1:0];",
    ),
    "an inout argument": (
        "task automatic t(inout [3:0] p, input [3:0] q); p += q; endtask"
        " always_comb begin y = a; t(y, b); end",
        "assign y = a + b;",
    ),
    "an inout argument in the old style": (
        "task t; inout [3:0] p; p = p + 1; endtask always @* begin y = a; t(y); end",
        "assign y = a + 1;",
    ),
    "++ of an element": (
        "logic [1:0][1:0] n; assign y = n; always_comb begin n = a; n[en]--; end",
        "assign y = {a[3:2] - {1'b0, en}, a[1:0] - {1'b0, !en}};",
    ),
    "inside signals": ("assign y = a inside {b, 4'b11??};", "assign y = a == b || a > 11;"),
    "inside an array": (
        "localparam logic [3:0] K [2] = '{3, 9}; assign y = a inside {K};",
        "assign y = a == 3 || a == 9;",
    ),
    "==? of signals": ("assign y = a !=? b;", "assign y = a != b;"),
    "a stream from more bits": (
        "assign {>>{y[1:0], y[3:2]}} = {a, b};",
        "assign y = {a[1:0], a[3:2]};",
    ),
    "supplies": ("supply1 [1:0] h; supply0 l, m; assign y = {h, l, m};", "assign y = 12;"),
    "++ within an index": (
        "logic [1:0] k; always_comb begin y = 0; k = s; y[k++] = 1; end",
        "assign y = 1 << s;",
    ),
}


@pytest.mark.parametrize(("form", "plain"), FORMS.values(), ids=FORMS)
def test_a_form_is_read_as_its_plain_spelling(form, plain):
    for sides in ((form, plain), (plain, form)):
        verdict = judge_bodies(PORTS, *sides, path="top.sv")
        assert isinstance(verdict, Proved), verdict


def test_a_load_that_a_comparison_rules_out_may_be_dropped():
    form = f"{RESET} if (rst) y <= 5; else if (a > 15) y <= b;"
    plain = f"{RESET} if (rst) y <= 5; else y <= y;"
    assert isinstance(judge_bodies(PORTS, form, plain, path="top.sv"), Proved)


# What is frozen as text stays on both sides, and the rewrite says what it must come to.
KEPT = {
    "a case at power-up": (
        "logic [3:0] t [4]; initial for (int i = 0; i < 4; i++)"
        " case (i) default: t[i] = 8; 0: t[i] = 3; 2, 0: t[i] = 5; endcase",
        "t[s]",
        "s == 0 ? 3 : s == 2 ? 5 : 8",
    ),
    "a casez in a function at power-up": (
        "function [3:0] f(input [1:0] p); casez (p) 2'b1?: f = 7; 1: f = 2; default: f = 0; endcase"
        " endfunction logic [3:0] t [4]; initial foreach (t[i]) t[i] = f(i);",
        "t[s]",
        "s[1] ? 7 : s[0] ? 2 : 0",
    ),
    "forever": (
        "logic [3:0] t; always_comb begin automatic int k = 0; t = a;"
        " forever begin if (k == 2) break; t += b; k++; end end",
        "t",
        "a + 2 * b",
    ),
    "a case whose arm changes a label": (
        "logic [3:0] t; initial begin t = 0; case (1) t == 0: t = 3; default: t = 9; endcase end",
        "t",
        "3",
    ),
    "a table that reads its own words": (
        "logic [3:0] t [4]; initial begin t[0] = 1; for (int i = 1; i < 4; i++)"
        " t[i] = 2 * t[i - 1]; t[3]++; end",
        "t[s]",
        "s == 3 ? 9 : 1 << s",
    ),
    "a pulled net": ("tri1 [3:0] t; tri0 [3:0] u; assign u = a;", "t - u", "~a"),
    "<= at power-up": ("logic [3:0] t; initial t <= 6;", "t", "6"),
    "checks at power-up": ('initial begin #1 if (a) $error("%t", $time); end', "a + a", "2 * a"),
    "system tasks": (
        'always @(posedge clk) if (en) begin $error("%m"); $finish; end',
        "a + a",
        "2 * a",
    ),
    "= beside <=": (
        "logic [3:0] t; always @(posedge clk) if (en) t = 5; else t <= t + a; wire [3:0] u = t;",
        "u + u",
        "2 * u",
    ),
    "a set and a reset": (
        "logic [3:0] t; always @(posedge clk or posedge rst or negedge set)"
        " if (rst) t <= 0; else if (!set) t <= '1; else t <= a;",
        "t + t",
        "2 * t",
    ),
    "a signed address": (
        "logic [3:0] m [4]; always @(posedge clk) m[a[1:0]] <= b; wire [3:0] t = m[$signed(s)];",
        "s[1] ? t : 0",
        "0",
    ),
}


@pytest.mark.parametrize(("kept", "value", "plain"), KEPT.values(), ids=KEPT)
def test_what_stays_as_it_is_gives_the_right_value(kept, value, plain):
    def judge(rewritten):
        gold, gate = (f"{kept}\nassign y = {each};" for each in (value, rewritten))
        return judge_bodies(PORTS, gold, gate, path="top.sv")

    assert isinstance(judge(plain), Proved), judge(plain)
    assert not isinstance(judge(f"({plain}) + 1"), Proved)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("bits that only a reset sets", "bits of y that only an asynchronous reset sets"),
        ("a reset by ?:", "an asynchronous reset that is not written"),
        ("repeat", "`repeat`"),
    ],
)
def test_a_patch_may_keep_or_drop_such_a_form_but_not_add_it(name, cause):
    form, plain = (Design.from_text(module(PORTS, each), path="top.sv") for each in FORMS[name])
    judge = functools.partial(check, clocking=find_clocking(plain), as_patch=True)
    assert f"top.sv:3: the rewrite adds {cause}" in judge(plain, form).reason
    assert isinstance(judge(form, plain), Proved)
    assert isinstance(judge(form, form), Proved)


def test_every_line_keeps_its_number():
    body = f"{RESET}\nif (rst)\nbegin\ny <= 5;\nend else\nrepeat (\n2)\ny[0] <= a;\nwire last;"
    text = module(PORTS, body)
    (changed,) = respelled(Design.from_text(text, path="top.sv")).parsed.design.texts.values()
    assert changed != text
    assert changed.split("\n").index("wire last;") == text.split("\n").index("wire last;")


def test_one_text_serves_instances_of_any_width():
    unit = (
        """module part #(W = 1) (input [7:0] i, output [W-1:0] o); assign {>>{o}} = i; endmodule"""
    )
    form = "part #(1) u({a, b}, y[3]); part #(3) v({b, a}, y[2:0]);"
    assert isinstance(
        judge_bodies(PORTS, form, "assign y = {a[3], b[3:1]};", unit, path="top.sv"), Proved
    )


def boxed(gold, gate, before="", path="top.sv"):
    sides = (Design.from_text(module(PORTS, body, before), path=path) for body in (gold, gate))
    gold, gate = (replace(each, blackboxes=("box",)) for each in sides)
    return check(gold, gate, find_clocking(gold))


@pytest.mark.parametrize("path", ["top.v", "top.sv"])
def test_a_black_box_with_no_source_keeps_its_inputs_and_parameters(path):
    def body(value, period="2.5"):
        return f"wire [3:0] t = {value}, o; box #(.T({period})) u(.i(t), .o(o)); assign y = o;"

    assert isinstance(boxed(body("a + a"), body("2 * a"), path=path), Proved)
    assert "goes into the black box u" in boxed(body("a + a"), body("a"), path=path).reason
    assert "changes the black box u" in boxed(body("a"), body("a", "2.6"), path=path).reason


@pytest.mark.parametrize("path", ["top.v", "top.sv"])
def test_a_black_box_has_the_same_values_whether_they_are_given_or_not(path):
    box = "module box #(parameter P = 1, R = 1.5) (input [3:0] i, output [3:0] o); endmodule"
    assert isinstance(boxed("box u(a, y);", "box #(1) u(a, y);", box, path), Proved)
    assert isinstance(boxed("box u(a, y);", "box #(1, 1.6) u(a, y);", box, path), Refused)


@pytest.mark.parametrize(
    ("case", "plain"),
    [
        ("case (en) 0, 3: y = a; default: y = b; endcase", "en ? b : a"),
        ("case (1'b1) en, set: y = a; default: y = b; endcase", "en | set ? a : b"),
        ("unique case ($signed(en)) 0, 1: y = a; endcase", "en ? 4'd9 : a"),
    ],
)
def test_a_case_with_as_many_labels_as_values_need_not_be_full(case, plain):
    ports = f"{PORTS}, output z"
    form, right, wrong = (
        f"always_comb begin y = 9; {each} end assign z = s[a];"
        for each in (case, f"y = {plain};", "y = a;")
    )
    assert isinstance(judge_bodies(ports, form, right, path="top.sv"), Proved)
    assert isinstance(judge_bodies(ports, form, wrong, path="top.sv"), Different)


@pytest.mark.parametrize(
    "statement",
    [
        "y = (en ? $signed(s) : $signed(a)) inside {[4'd3:4'd13]};",
        "y = (s + s) inside {4'd4, 2'd0};",
        "case (a) inside [1:2]: y = 1; $signed(s): y = 2; default: y = 0; endcase",
    ],
)
def test_a_set_that_tools_size_differently_is_frozen(statement):
    other = statement.replace("$signed", "$unsigned").replace("s + s", "2 * s")
    form, unsigned = (f"always_comb {each}" for each in (statement, other))
    assert isinstance(judge_bodies(PORTS, form, unsigned, path="top.sv"), Refused)


def test_a_case_that_is_full_in_one_instance_keeps_its_default_in_another():
    unit = """module part #(W = 1) (input [W-1:0] i, output logic [3:0] o);
        always_comb begin o = 9; case (i) 0: o = 1; 1: o = 2; default: o = 3; endcase end
        endmodule"""
    both = (
        "wire [3:0] p, q; part #(1) u(en, p); part #(2) v(s, q); assign z = s[a];\nassign y = {};"
    )

    def judge(value):
        sides = (both.format(each) for each in ("p + q", value))
        return judge_bodies(f"{PORTS}, output z", *sides, unit, path="top.sv")

    assert isinstance(judge("p + (s > 1 ? 3 : q)"), Proved)
    assert isinstance(judge("p + (s > 1 ? 9 : q)"), Different)


def test_a_reset_that_only_one_instance_tests_is_not_given_to_both():
    unit = """module part #(R = 1) (input c, r, i, output logic o);
        always @(posedge c or posedge r) if (r && R) o <= 0; else o <= i; endmodule"""
    both = "part #(1) u(clk, rst, en, y[0]); part #(0) v(clk, rst, en, y[1]);"
    with pytest.raises(InputError, match="clock and reset cannot be told apart"):
        judge_bodies(PORTS, both, both, unit, path="top.sv")


@pytest.mark.parametrize("test", ["v ==? p", "v inside {p}"])
def test_a_wildcard_that_comes_by_a_signal_is_not_taken_for_a_value(test):
    form = f"function automatic f(input [3:0] v, p); return {test}; endfunction\n"
    with pytest.raises(InputError, match="matches against a signal"):
        judge_bodies(
            PORTS, f"{form} assign y = f(a, 4'b1xx0);", "assign y = a == 8;", path="top.sv"
        )


def test_a_constant_test_that_tools_disagree_on_is_refused():
    form = "assign y = 5'sd31 inside {3'b01?, 1'sh1};"
    with pytest.raises(InputError, match="sv:3: tools disagree"):
        judge_bodies(PORTS, form, "assign y = 0;", path="top.sv")


@pytest.mark.parametrize(
    "body",
    [
        "if ({{2'b0, {}}} < 3)\ny = a;\nelse y = 9;",
        "y = {};\nif (y < 7)\ny = a;\nelse y = 9;",
        "if (en * {} != 4'd12)\ny = a;\nelse y = 9;",
        "casez ({{{}, en}})\n2'b1?: y = a;\n2'b0?: y = b;\ndefault: y = 9;\nendcase",
        "case ({}) inside\n0: y = a;\n1: y = b;\ndefault: y = 9;\nendcase",
        "case ({})\n0: y = a;\n1: y = b;\ndefault: y = 9;\nendcase",
        "case ({{1'b0, {}}})\n0: y = a;\n1: y = b;\ndefault: y = 9;\nendcase",
        "y = a;\ncase ({})\n0, 1: ;\ndefault: y = 9;\nendcase",
        "y = 9;\ncase ({})\n0: y = a;\n1: y = b;\nendcase",
    ],
)
def test_code_that_only_an_x_reaches_may_change_only_if_no_x_can_come(body):
    for tested, is_free in (("s[a]", False), ("s[en]", True)):
        gold = f"always_comb begin\n{body.format(tested)}\nend"
        verdict = judge_bodies(PORTS, gold, gold.replace("9", "3"), path="top.sv")
        assert isinstance(verdict, Proved) == is_free, verdict


def test_an_x_on_a_wildcard_still_matches_in_a_full_casez():
    gold = "always_comb\ncasez ({en, s[a]})\n2'b1?: y = a;\n2'b0?: y = b;\ndefault: y = 9;\nendcase"
    assert isinstance(judge_bodies(PORTS, gold, "assign y = en ? a : b;", path="top.sv"), Proved)


def test_a_full_case_with_no_default_holds_its_value_at_an_x():
    gold = "always_comb\ncase (s[a])\n0: y = a;\n1: y = b;\nendcase"
    gate = gold.replace("endcase", "default: y = 0; endcase")
    assert not isinstance(judge_bodies(PORTS, gold, gate, path="top.sv"), Proved)
    assert isinstance(judge_bodies(PORTS, gold, gold, path="top.sv"), Proved)


@pytest.mark.parametrize(
    ("form", "plain"),
    [
        ("always_comb {<<{y}} = {a, s};", "assign y = {a[0], a[1], a[2], a[3]};"),
        (
            "task t(input i, output signed o); o = i; endtask always_comb t(en, y);",
            "assign y = {4{en}};",
        ),
        (
            "logic [3:0] v[2]; always_comb v = '{0: {>>{s}}, default: a}; assign y = v[0];",
            "assign y = {s, 2'b0};",
        ),
        (
            "typedef enum logic [1:0] {P, Q} e; struct packed {e [1:0] m;} v;"
            " assign v = '{default: 4'd9}; assign y = v;",
            "assign y = 5;",
        ),
    ],
)
def test_a_form_that_verilator_runs_otherwise_than_the_standard_is_frozen(form, plain):
    assert isinstance(judge_bodies(PORTS, form, plain, path="top.sv"), Refused)
    assert isinstance(judge_bodies(PORTS, form, form, path="top.sv"), Proved)


def test_a_select_of_a_constant_whose_unsigned_index_wraps_is_refused():
    form = "localparam integer P = 1; assign y = P[P[5:2] - 1 +: 3];"
    with pytest.raises(InputError, match="sv:3: tools disagree on an unsigned index"):
        judge_bodies(PORTS, form, "assign y = 2;", path="top.sv")


def test_an_x_at_an_if_of_an_initial_block_takes_the_second_branch():
    form = (
        "logic [2:0] t [5:7]; initial begin t[5] = 0; y = 12; if (t[y] < 5) y = 1; else y -= 5; end"
    )
    bits = build_system(Design.from_text(module(PORTS, form), path="top.sv")).outputs["y"]
    assert bits == (1, 1, 1, 0)


def test_a_write_at_an_index_with_a_written_x_is_frozen():
    form = "logic [1:0] i; always_comb begin i = 2'b1x; y = a; y[i] = en; end"
    assert isinstance(judge_bodies(PORTS, form, "assign y = a[1:0];", path="top.sv"), Refused)


def test_a_reversed_part_select_is_named():
    form = "parameter W = 1; always @* begin y = a * b;\ny[W-2:0] = b[W-2:0]; end"
    with pytest.raises(InputError, match="sv:4: this part-select is reversed"):
        judge_bodies(PORTS, form, form, path="top.sv")


def test_a_comparison_that_widths_settle_still_passes_an_x_on():
    body = "always_comb\nif ({} <= 3) y = 1; else y = 2;".format
    assert isinstance(judge_bodies(PORTS, body("s"), "assign y = 1;", path="top.sv"), Proved)
    assert not isinstance(judge_bodies(PORTS, body("s[a]"), "assign y = 1;", path="top.sv"), Proved)


@pytest.mark.parametrize("promise", ["unique0", "(* parallel_case *)"])
def test_an_empty_arm_of_a_parallel_case_does_not_fall_to_the_default(promise):
    body = (
        f"always_comb begin y = a; {promise} case (s) 0: y = 1; 1: @; default: y = b; endcase end"
    )
    sides = (body.replace("@", arm) for arm in ("", "y = b"))
    assert isinstance(judge_bodies(PORTS, *sides, path="top.sv"), Different)


def test_a_sum_that_sets_a_wider_enum_is_not_taken_to_lose_its_carry():
    body = "enum logic [3:0] {{A, B}} e; assign e = {}; assign y = e;".format
    assert isinstance(judge_bodies(PORTS, body("s + s"), body("{s + s}"), path="top.sv"), Refused)


@pytest.mark.parametrize("start", ["{<< 2 {t}} = 5'd1;", "t = 0; t[t[1:0] - 1 +: 3] = 7;"])
def test_a_power_up_value_that_tools_disagree_on_is_refused(start):
    form = f"logic [4:0] t; initial begin {start} end assign y = t;"
    with pytest.raises(InputError, match="tools disagree on this initial block"):
        judge_bodies(PORTS, form, form, path="top.sv")


@pytest.mark.parametrize(("kind", "value"), [("", "7"), ("[2:0]", "15"), ("", "3'b111")])
def test_a_defparam_is_read_rightly_or_refused(kind, value):
    unit = f"module part(output [3:0] o); parameter {kind} P = 2; assign o = ~P; endmodule"
    form = f"part u(.o(t)); defparam u.P = {value};\nassign y = {{}};".format
    sides = [f"wire [3:0] t; {form(each)}" for each in ("t", "8")]
    if "'" not in value:
        assert isinstance(judge_bodies(PORTS, *sides, unit, path="top.sv"), Proved)
        return
    with pytest.raises(InputError, match="a defparam that gives P another width"):
        judge_bodies(PORTS, *sides, unit, path="top.sv")


def test_a_signed_constant_pattern_is_not_widened_with_zeros():
    form = """typedef struct packed signed {{ logic [1:0] m; }} t;
        function t f(input i); return '{{2}}; endfunction assign y = {};""".format
    with pytest.raises(InputError, match="a signed constant"):
        judge_bodies(PORTS, form("f(0)"), "assign y = 2;", path="top.sv")
    verdict = judge_bodies(PORTS, form("$signed(f(0))"), "assign y = 14;", path="top.sv")
    assert isinstance(verdict, Proved)


def test_a_negative_power_frees_nothing():
    power = "$signed(a) ** $signed(s)"
    sides = (f"assign y = {each};" for each in (power, f"a == 0 && s[1] ? 7 : {power}"))
    assert isinstance(judge_bodies(PORTS, *sides, path="top.sv"), Refused)


def test_an_output_may_not_be_connected_past_the_end_of_its_net():
    unit = "module part(input [3:0] i, output [3:0] o); assign o = i; endmodule"
    sides = (f"wire [3:0] t; part u(a, t[{top}:0]); assign y = t;" for top in (3, 4))
    assert "bits that its net lacks" in judge_bodies(PORTS, *sides, unit, path="top.sv").reason


def test_a_rewrite_must_keep_the_promise_of_an_if():
    def judge(gold, gate):
        return judge_bodies(PORTS, gold, gate, path="top.sv")

    chain = "always_comb unique if (s == 0) y = a; else if ({}) y = b; else y = 0;".format
    assert isinstance(judge(chain("s == 1"), chain("1 == s")), Proved)
    assert "not as synthesis" in judge(chain("s == 1"), chain("s < 2")).reason
    lone = "always_comb begin y = b; {} if (en) y = a; end".format
    assert "not as synthesis" in judge(lone(""), lone("priority")).reason


def test_one_unportable_form_is_no_licence_for_another():
    first = f"logic r; {RESET} r <= rst ? 0 : en; assign z = r;\n"
    sides = (first + each for each in (PLAIN_RESET, f"{RESET} y <= rst ? 5 : a;"))
    verdict = judge_bodies(f"{PORTS}, output z", *sides, path="top.sv", as_patch=True)
    assert "top.sv:4: the rewrite adds an asynchronous reset" in verdict.reason


def test_a_static_function_under_a_condition_is_no_clock_gate():
    call = "function [3:0] f(input [3:0] i); f = i + 1; endfunction"
    gold, gate = (f"always @* if (en) y = {each}; else y = b;" for each in ("a + 1", "f(a)"))
    assert isinstance(judge_bodies(PORTS, gold, call + " " + gate, as_patch=True), Proved)


def test_an_output_that_may_float_stays_wired_to_its_driver():
    body = "wire [3:0] w; assign w = en ? a : 'z;\nassign y = {};".format
    assert isinstance(judge_bodies(PORTS, body("w"), body("w[3:0]"), path="top.sv"), Proved)
    assert "tri-state" in judge_bodies(PORTS, body("w"), body("~(~w)"), path="top.sv").reason


def test_an_index_that_wraps_back_into_range_frees_nothing():
    def judge(select):
        sides = (f"assign y = {each};" for each in (select, f"s ? {select} : 0"))
        return judge_bodies(PORTS, *sides, path="top.sv")

    assert "an unsigned index" in judge("a[s - 1 +: 2]").reason
    assert isinstance(judge("a[s - 1]"), Proved)
