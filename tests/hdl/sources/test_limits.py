import pytest

from rtlevolve.core.errors import InputError
from rtlevolve.equiv.verdict import Proved
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.sources.limits import refuse_oversized
from support.equivalence import judge_bodies


def design(body):
    return Design.from_text(f"module top(input a, output reg y); integer i, j;\n{body}\nendmodule")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("wire [2000000:0] w;", "2,000,001 bits in a vector"),
        ("wire [2047:0] p, q; wire [4095:0] r = p * q;", "2,048 bits in both operands"),
        ("always @* for (i = 0; i < 1000000000; i = i + 1) y = a;", "1,000,000,000 loop passes"),
        ("always @* for (i=0; i<1000; i++) for (int k=2000; k>0; k-=2) y = a;", "1,000,000 loop"),
        (f"always @* y = {'(' * 5000}a{')' * 5000};", "too deeply nested"),
        ("reg [7:0] m [0:1073741823]; always @(posedge a) m[0] <= a;", "bits in a memory"),
        ("reg [7:0] m [0:262143]; always @* m[i] = a;", "an array that is not used as a memory"),
        ("always @* repeat (3000000) y = !y;", "3,000,000 loop passes"),
        ("reg m [1024][1024]; always @* foreach (m[p, q]) y = a;", "1,048,576 loop passes"),
        (f"always @* y = {' + '.join('a' * 3000)};", "nest more than 1,024 deep"),
        (f"always @* y = {' ^ '.join('a' * 200_000)};", "nest more than 1,024 deep"),
        ("top again(a, );", "recursi|depth"),
        ("for (genvar g = 0; g >= 0; g++) begin end", "maximum|exceed"),
    ],
    ids=lambda text: text[:24],
)
def test_what_would_exhaust_a_tool_is_refused_with_its_line(body, message):
    with pytest.raises(InputError, match=rf"top.v:\d: .*({message})"):
        refuse_oversized(design(body))


def test_large_but_real_constructs_pass():
    body = """reg [31:0] memory [0:1048575]; wire [4095:0] wide; wire [4095:0] w = wide * 3;
      always @* for (i = 1; i < 1000000000; i = i * 2) y = a;
      if (0) begin wire [2000000:0] dead; end"""
    assert refuse_oversized(design(body)) is None


@pytest.mark.parametrize(
    "body",
    [
        f"always @* y = {' ^ '.join(f'a[{k % 8}]' for k in range(1000))} ^ LAST;",
        f"always @* {''.join(f'if (a == {k}) y = {k * 37 % 256}; else ' for k in range(255))}"
        " y = LAST;",
    ],
    ids=["operators", "else if"],
)
def test_a_long_chain_within_the_limit_is_judged(body):
    sides = (body.replace("LAST", last) for last in ("a + a", "2 * a"))
    assert isinstance(judge_bodies("input [7:0] a, output reg [7:0] y", *sides), Proved)
