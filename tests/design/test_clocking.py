import pytest

from rtlevolve.core.errors import InputError
from rtlevolve.design.clocking import Clock, Clocking, Reset, find_clocking
from rtlevolve.design.design import Design


def clocking_of(inputs, body, **stated):
    text = f"module top(input {inputs}, input [3:0] d, output reg [3:0] y, z); {body} endmodule"
    return find_clocking(Design.from_text(text), **stated)


@pytest.mark.parametrize(
    ("events", "condition", "expected"),
    [
        ("", "q", Reset("q", 1, asynchronous=False)),
        ("", "!q", Reset("q", 0, asynchronous=False)),
        ("or posedge q", "q", Reset("q", 1, asynchronous=True)),
        ("or negedge q", "!q", Reset("q", 0, asynchronous=True)),
    ],
)
def test_a_reset_is_found_whatever_its_name(events, condition, expected):
    body = f"always @(negedge p {events}) if ({condition}) y <= 5; else if (r) y <= y + d;"
    assert clocking_of("p, q, r", body) == Clocking((Clock("p", ("falling",)),), (expected,), 1)


def test_a_name_alone_makes_no_reset():
    assert clocking_of("clk, rst", "always @(posedge clk) y <= rst ? d : y;").resets == ()


def test_a_clear_is_not_a_reset():
    body = "always @(posedge clk) y <= clear ? 0 : y + d;"
    assert clocking_of("clk, clear", body).resets == ()
    assert clocking_of("clk, clear", body, resets=["clear"]).resets == (Reset("clear", 1, False),)


def test_of_two_inputs_that_clear_the_one_that_clears_more_is_the_reset():
    body = "always @(posedge c) if (p) {y, z} <= 0; else begin z <= z + 1; y <= q ? 0 : y + d; end"
    assert [reset.name for reset in clocking_of("c, p, q", body).resets] == ["p"]


def test_bits_that_are_constant_out_of_reset_do_not_turn_its_polarity():
    body = "always @(posedge clk) if (!rst_n) y[0] <= 0; else begin y[0] <= d[0]; z <= 0; end"
    assert clocking_of("clk, rst_n", body).resets == (Reset("rst_n", 0, False),)


def test_several_clocks_are_found_and_survive_storing():
    found = clocking_of("p, q", "always @(posedge p) y <= d; always @(negedge q) z <= y;")
    assert (
        found.describe() == "clock p (rising), clock q (falling), no reset, compared from cycle 0"
    )
    assert Clocking.from_json(found.to_json()) == found


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        ({"resets": ["d"]}, "not a one-bit input"),
        ({"resets": ["clk=1"]}, "is a clock"),
        ({"resets": ["en"]}, "at which level"),
        ({"reset_cycles": 0}, "cannot last 0 cycles"),
    ],
)
def test_a_wrong_statement_is_an_input_error(stated, message):
    with pytest.raises(InputError, match=message):
        clocking_of("clk, en", "always @(posedge clk) if (en) y <= d;", **stated)
