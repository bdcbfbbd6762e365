"""Counters keep the bits that they reach."""

import pytest

from support.rules import is_proved, rewrites


def counter(step, ports="output last", declared="reg [7:0] k;", read="assign last = k == 3;"):
    return f"""module top #(parameter N = 6) (input clk, rst, go, {ports});
  {declared}
  always @(posedge clk)
    if (rst) k <= 0;
    else {step}
  {read}
endmodule
"""


@pytest.mark.parametrize(
    ("step", "bits"),
    [
        ("if (k == 7) k <= 0; else k <= k + 1;", 3),
        ("if (k <= 7) k <= k + 1;", 4),
        ("k <= 8 > k ? k + 1 : 0;", 4),
        ("if (go) k <= 12; else if (k != 0) k <= k - 1;", 4),
    ],
)
def test_the_declaration_holds_the_greatest_count(step, bits, sound_rewrites):
    (after,) = sound_rewrites(counter(step), "narrow_counter")
    assert f"reg [{bits - 1}:0] k;" in after


def test_a_port_keeps_its_width_and_the_step_follows_the_parameter(sound_rewrites):
    before = counter("if (k < N) k <= k + 8'd1;", "output reg [7:0] k", "", "")
    (after,) = sound_rewrites(before, "narrow_counter")
    assert "output reg [7:0] k" in after
    assert all(is_proved(before, after, N=n) for n in (1, 16))


@pytest.mark.parametrize("step", ["k <= k + 1;", "if (k >= 0) k <= k + 1;", "if (go) k <= k - 1;"])
def test_a_counter_that_runs_on_is_left_alone(step):
    assert rewrites(counter(step), "narrow_counter") == []
