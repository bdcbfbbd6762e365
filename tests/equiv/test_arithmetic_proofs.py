"""Restructured multipliers, far too wide to enumerate, and faults hidden in them."""

import re

import pytest

from rtlevolve.equiv.check import check
from rtlevolve.equiv.verdict import Different, Proved, Undecided
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.reading.clocking import find_clocking
from support.equivalence import judge_bodies

SIGNED = "input signed [15:0] a, b, output signed [31:0] y"
PRODUCT = "assign y = a * b;"
RIPPLE = """wire [32:0] k; assign k[0] = 0; assign y = u ^ v ^ k[31:0];
    assign k[32:1] = u & v | (u ^ v) & k[31:0];"""
PREFIX = (
    "wire [31:0] p0 = u ^ v, g0 = u & v;"
    + "".join(
        f"wire [31:0] g{i + 1} = g{i} | p{i} & g{i} << {1 << i};"
        f"wire [31:0] p{i + 1} = p{i} & p{i} << {1 << i};"
        for i in range(5)
    )
    + "assign y = p0 ^ g5 << 1;"
)


def booth(last_adder):
    """Radix-4 rows, summed in carry-save form into u and v."""
    text = "wire [16:0] e = {b, 1'b0}; wire [31:0] wide = a, s0 = 0;"
    text += f"wire [31:0] c0 = {' | '.join(f'e[{2 * i + 2}] << {2 * i}' for i in range(8))};"
    for i in range(8):
        text += f"""
        wire one{i} = e[{2 * i}] ^ e[{2 * i + 1}], two{i} = !one{i} && e[{2 * i + 2}] != e[{2 * i}];
        wire [31:0] r{i} = ((one{i} ? wide : two{i} ? wide << 1 : 0) ^ {{32{{e[{2 * i + 2}]}}}})
            << {2 * i};
        wire [31:0] s{i + 1} = s{i} ^ c{i} ^ r{i};
        wire [31:0] c{i + 1} = (s{i} & c{i} | s{i} & r{i} | c{i} & r{i}) << 1;"""
    return f"{text} wire [31:0] u = s8, v = c8; {last_adder}"


@pytest.mark.parametrize(
    "adder", ["assign y = u + v;", RIPPLE, PREFIX], ids=["+", "ripple", "prefix"]
)
def test_a_booth_multiplier_is_proved_whatever_its_last_adder(adder):
    verdict = judge_bodies(SIGNED, PRODUCT, booth(adder))
    assert isinstance(verdict, Proved)
    assert "algebra" in verdict.engines


def test_a_booth_multiplier_that_lacks_a_carry_in_is_different():
    faulty = booth(PREFIX).replace("e[16] << 14", "0")
    assert isinstance(judge_bodies(SIGNED, PRODUCT, faulty), Different)


def test_a_fault_at_one_input_in_four_billion_is_found():
    faulty = "assign y = (a * b) ^ $signed({1'b0, a == 16'sh2b71 && b == 16'sh5c0d});"
    verdict = judge_bodies(SIGNED, PRODUCT, faulty)
    assert verdict.trace.moments[-1].inputs == {"a": 0x2B71, "b": 0x5C0D}
    assert verdict.trace.gold == f"32'h{0x2B71 * 0x5C0D:x}"


def test_running_out_of_time_is_no_proof():
    verdict = judge_bodies(SIGNED, PRODUCT, booth(PREFIX), seconds=0)
    assert isinstance(verdict, Undecided)
    assert verdict.timed_out


@pytest.mark.parametrize(
    ("gold", "gate"),
    [
        ("s ? a * b : c * d", "(s ? a : c) * (s ? b : d)"),
        ("a * c + b * c", "(a + b) * c"),
        ("a < 16 ? a * b : c", "a < 16 ? a[3:0] * b : c"),
        ("s ? (a * b) >> d[3:0] : 0", "s ? ((a & {16{s}}) * b) >> d[3:0] : 0"),
        ("a * 16'd23637", "a * 16'd23552 + a * 16'd85"),
    ],
)
def test_algebraic_rewrites_are_proved(gold, gate):
    ports = "input s, input [15:0] a, b, c, d, output [33:0] y"
    assert isinstance(judge_bodies(ports, f"assign y = {gold};", f"assign y = {gate};"), Proved)


def test_a_chain_of_sums_that_drop_their_carries_is_proved():
    rows = """reg [31:0] sum; reg [17:0] row; integer i;
    wire [17:0] triple = a + (a << 1);
    always @* begin
        sum = 0;
        for (i = 0; i < 16; i = i + 2) begin
            row = {18{b[i+:2] == 1}} & a | {18{b[i+:2] == 2}} & a << 1
                | {18{b[i+:2] == 3}} & triple;
            sum[i+:18] = sum[i+:16] + row;
        end
    end
    assign y = sum;"""
    verdict = judge_bodies("input [15:0] a, b, output [31:0] y", PRODUCT, rows)
    assert isinstance(verdict, Proved)


@pytest.mark.parametrize(("width", "expected"), [(41, Proved), (39, Different)])
def test_logic_after_a_multiplier_is_judged_on_its_whole_range(width, expected):
    ports = "input signed [31:0] a, input [7:0] b, input [4:0] n, output signed [40:0] y"
    product = "wire signed [40:0] p = a * $signed({1'b0, b});"
    gold = f"{product} assign y = (p + ((41'sd1 <<< n) >>> 1)) >>> n;"
    gate = f"""{product} wire signed [{width}:0] t = $signed({{p, 1'b0}}) >>> n;
        assign y = (t >>> 1) + $signed({{1'b0, t[0]}});"""
    assert isinstance(judge_bodies(ports, gold, gate), expected)


def test_where_the_original_gives_x_anything_goes_but_not_the_reverse():
    ports = "input [3:0] a, b, output [3:0] y"
    loose, guarded = "assign y = b ? a / b : 4'bx;", "assign y = b ? a / b : 0;"
    assert isinstance(judge_bodies(ports, loose, guarded), Proved)
    assert judge_bodies(ports, guarded, loose).trace.gate == "4'bxxxx"


def test_a_division_by_zero_frees_no_rewrite():
    """A synthesised divider gives some fixed value for it, which the chip may rely on."""
    ports = "input [3:0] a, b, output [3:0] y"
    divide, guarded = "assign y = a / b;", "assign y = b ? a / b : 0;"
    assert "a division by zero" in judge_bodies(ports, divide, guarded).reason
    assert judge_bodies(ports, guarded, divide).trace.gate == "4'bxxxx"


NORMALISED = """module top(input [7:0] a, b, c, input [4:0] n, input minus, output [7:0] y);
  wire [31:0] p = (a * b) << n, q = {c, 24'd0} >> n;
  wire swap = p < q;
  wire [31:0] s = SUM;
  wire [31:0] s1 = |s[31:16] ? s : s << 16, s2 = |s1[31:24] ? s1 : s1 << 8;
  wire [31:0] s3 = |s2[31:28] ? s2 : s2 << 4, s4 = |s3[31:30] ? s3 : s3 << 2;
  assign y = (s4[31:24] + {7'd0, s4[23] & |s4[22:0]}) * c;
endmodule
"""
THREE_ADDERS = NORMALISED.replace("SUM", "minus ? (swap ? q - p : p - q) : p + q")
ONE_ADDER = NORMALISED.replace(
    "SUM", "(p ^ {32{minus & swap}}) + (q ^ {32{minus & !swap}}) + minus"
)


def test_an_edit_deep_in_a_datapath_is_proved_once_for_every_top():
    def checked(old, new, lemmas, seconds):
        gold, gate = Design.from_text(old), Design.from_text(new)
        return check(gold, gate, find_clocking(gold), seconds=seconds, lemmas=lemmas)

    lemmas = {}
    assert isinstance(checked(THREE_ADDERS, ONE_ADDER, lemmas, 120), Proved)
    known = dict(lemmas)
    assert known
    renamed = (text.replace("swap", "less") for text in (THREE_ADDERS, ONE_ADDER))
    assert isinstance(checked(*renamed, lemmas, 120), Proved) and lemmas == known
    # There the sum is 1, so the wrong carry is not rounded away.
    rarely_wrong = ONE_ADDER.replace("+ minus", "+ (minus ^ ({a, b, c, n} == 29'hb03f))")
    assert not isinstance(checked(THREE_ADDERS, rarely_wrong, lemmas, 10), Proved)


def test_a_parameter_that_is_given_is_a_signed_integer():
    def verdict(gate_value):
        head = "module top #(parameter K = 1) (input signed [3:0] a, output [7:0] y); assign y ="
        gold, gate = (
            Design.from_text(f"{head} {value}; endmodule").with_parameters({"K": "3"})
            for value in ("a * K", gate_value)
        )
        return check(gold, gate, find_clocking(gold))

    assert isinstance(verdict("a * 3"), Proved)
    assert isinstance(verdict("$unsigned(a) * 3"), Different)


def carried_digits(term):
    """Radix-4 digits of -1 to 2, in which 3 carries into the next. The top one may be -2."""
    text = "wire [17:0] once = a, twice = a <<< 1; wire c0 = 0;"
    for i in range(8):
        low, high, c = f"b[{2 * i}]", f"b[{2 * i + 1}]", f"c{i}"
        text += f"wire c{i + 1} = {high} & ({low} | {c});" if i < 7 else "wire c8 = b[15];"
        text += f"wire signed [31:0] t{i}; {term(i, low, high, c)}"
    return f"{text} assign y = {' + '.join(f'(t{i} << {2 * i})' for i in range(8))};"


def digit_product(i, low, high, c):
    return f"""wire signed [3:0] d{i} = {{{high}, {low}}} + {c} - {{c{i + 1}, 2'b00}};
        wire signed [19:0] p{i} = a * d{i}; assign t{i} = p{i};"""


def selected_row(i, low, high, c):
    even = f"{high} & ~{low} & ~{c}"
    plus, minus = (f"~{high} & {low} & {c}" + f" | {even}" * (i < 7), even if i == 7 else "0")
    return f"""wire odd{i} = {low} ^ {c}, up{i} = {plus}, down{i} = {minus};
        wire signed [17:0] r{i} = {{18{{odd{i} & ~{high}}}}} & once | {{18{{up{i}}}}} & twice
            | {{18{{odd{i} & {high}}}}} & ~once | {{18{{down{i}}}}} & ~twice;
        wire signed [19:0] p{i} = r{i} + $signed({{1'b0, odd{i} & {high} | down{i}}});
        assign t{i} = p{i};"""


@pytest.mark.parametrize("gold", [PRODUCT, carried_digits(digit_product)], ids=["*", "digits"])
def test_rows_whose_selects_carry_from_digit_to_digit_are_proved(gold):
    rows = carried_digits(selected_row)
    assert isinstance(judge_bodies(SIGNED, gold, rows, seconds=20), Proved)
    # Two selects are then true together, but too seldom for simulation to see.
    rare = rows.replace("up3 = ", "up3 = {a, b} == 32'h2b715c4d | ")
    assert not isinstance(judge_bodies(SIGNED, gold, rare, seconds=2), Proved)


def test_adders_whose_xors_are_spelled_in_other_gates_are_proved():
    spelled = "function [31:0] odd(input [31:0] p, q); odd = (p | q) & ~(p & q); endfunction "
    spelled += re.sub(r"(\w+) \^ (\w+) \^ (r\d|k\[31:0\])", r"odd(odd(\1, \2), \3)", booth(RIPPLE))
    assert spelled.count("odd(odd(") == 9
    assert isinstance(judge_bodies(SIGNED, PRODUCT, spelled, seconds=20), Proved)
    assert isinstance(judge_bodies(SIGNED, PRODUCT, spelled.replace("p & q", "p & ~q")), Different)
