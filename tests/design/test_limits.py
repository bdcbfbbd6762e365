import pytest

from rtlevolve.core.errors import InputError
from rtlevolve.design.design import Design
from rtlevolve.design.limits import refuse_oversized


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
        ("top again(a, );", "recursi|depth"),
        ("for (genvar g = 0; g >= 0; g++) begin end", "maximum|exceed"),
    ],
    ids=["vector", "product", "loop", "nested loops", "brackets", "recursion", "generate"],
)
def test_what_would_exhaust_a_tool_is_refused_with_its_line(body, message):
    with pytest.raises(InputError, match=rf"top.v:\d: .*({message})"):
        refuse_oversized(design(body))


def test_large_but_real_constructs_pass():
    body = """reg [31:0] memory [0:1048575]; wire [4095:0] wide; wire [4095:0] w = wide * 3;
      always @* for (i = 1; i < 1000000000; i = i * 2) y = a;
      if (0) begin wire [2000000:0] dead; end"""
    assert refuse_oversized(design(body)) is None
