"""Normalisers in the spellings that floating-point units use."""

import pytest

from support.rules import is_proved, rewrites

PORTS = "input [7:0] x, input [4:0] e, output reg [5:0] m, output reg [4:0] f"


def block(body, ports=PORTS, declared=""):
    return f"module top ({ports});\n{declared}  always @* begin\n{body}\n  end\nendmodule\n"


def arms(tail):
    rows = [
        f"      8'b{'0' * n}1{'?' * (7 - n)}: begin m = {{x[{7 - n}:0], {n - 2}'d0}}; "
        f"f = e - 5'd{n}; end"
        for n in range(3, 8)
    ]
    return "\n".join(["    m = 6'd0; f = 5'd0;", "    casez (x)", *rows, tail, "    endcase"])


def dropping_bits(n):
    return f"x[{7 - n}:{2 - n}]" if n < 3 else f"{{x[{7 - n}:0], {n - 2}'d0}}"


LADDERS = {
    "casez with a default": arms("      default: m = 6'd9;"),
    "casez with none": arms(""),
    "casez among other arms": arms("      8'b1???????: m = 6'd1;\n      default: m = 6'd9;"),
    "low bits that enter late": "    "
    + "".join(
        f"if (x[{7 - n}] == 1'b1) begin m = {dropping_bits(n)}; f = e + 5'd1 - 5'd{n}; end\n"
        "    else "
        for n in range(7)
    )
    + "begin m = 6'd0; f = 5'd0; end",
    "in place": "    m = x[5:0]; f = e;\n    if (m[5]) f = 5'd3;\n"
    + "".join(
        f"    else if (m[{5 - n}]) begin m = m << {n}; f = f - 5'd{n}; end\n" for n in range(1, 6)
    ),
    "choices": "    f = e;\n    m = "
    + "".join(f"x[{5 - n}] ? x[5:0] << {n} : " for n in range(5))
    + "6'd1;",
}


@pytest.mark.parametrize("spelling", LADDERS)
def test_a_ladder_becomes_one_shift(spelling, sound_rewrites):
    (after,) = sound_rewrites(block(LADDERS[spelling]), "normalise_ladder")
    assert after.count("<<") == 1


def test_a_rung_that_breaks_the_pattern_is_left_as_it_is(sound_rewrites):
    body = LADDERS["in place"].replace("m << 5", "m << 4")
    (after,) = sound_rewrites(block(body), "normalise_ladder")
    assert "else if (m[0]) begin m = m << 4;" in after


def test_a_priority_encoder_is_no_normaliser():
    body = "m = 0;\n" + "".join(f"if (x[{7 - n}]) f = {n}; else " for n in range(8)) + "f = 8;"
    assert rewrites(block(body), "normalise_ladder") == []


@pytest.mark.parametrize("turns", ["i = 0; i < 5; i = i + 1", "i = 8; i >= 1; i = i - 1"])
@pytest.mark.parametrize("limit", ["", " && f > 0", " && f >= 5'd3", " && m != 0", " && f != 0"])
def test_a_stepping_loop_becomes_one_shift(turns, limit, sound_rewrites):
    body = f"""    m = x[5:0]; f = e;
    for ({turns})
      if (m[5] == 1'b0{limit}) begin f = f - 1'b1; m = {{m[4:0], 1'b0}}; end"""
    (after,) = sound_rewrites(block(body, declared="  integer i;\n"), "normalise_loop")
    assert "{m, f} = normalised(m, f);" in after
    assert "integer i;" not in after


def test_a_stepping_loop_holds_at_other_widths_and_with_a_signed_exponent(sound_rewrites):
    before = """module top #(parameter W = 8) (
  input [W-1:0] x, input [5:0] e, output logic [W-1:0] m, output logic signed [5:0] f);
  always_comb begin
    m = x; f = e;
    for (int i = 0; i < W - 1; i++)
      if (!m[W-1] && f > -6) begin m = m << 1; f = f - 1; end
  end
endmodule
"""
    (after,) = sound_rewrites(before, "normalise_loop")
    assert all(is_proved(before, after, W=width) for width in (2, 13))


@pytest.mark.parametrize(
    ("turns", "test", "places"),
    [
        ("i = 0; i <= 5; i = i + 1", "x[i]", "5 - i"),
        ("i = 5; i >= 0; i = i - 1", "x[i] && !found", "5 - i"),
        ("i = 0; i < 6; i = i + 1", "found == 0 && x[5 - i] == 1", "i"),
    ],
)
def test_a_search_finds_the_place_before_it_shifts(turns, test, places, sound_rewrites):
    body = f"""    m = 0; f = 0; found = 0;
    for ({turns})
      if ({test}) begin m = x[5:0] << ({places}); f = e - ({places}); found = 1; end"""
    before = block(body, declared="  integer i;\n  reg found;\n")
    (after,) = sound_rewrites(before, "find_leading_one_first")
    assert "m = x[5:0] << leading_zeros(x[5:0]);" in after


def test_a_search_for_the_lowest_one_is_left_alone():
    body = "m = 0; f = 0; for (i = 5; i >= 0; i = i - 1) if (x[i]) m = x[5:0] >> i;"
    assert rewrites(block(body, declared="integer i;\n"), "find_leading_one_first") == []
