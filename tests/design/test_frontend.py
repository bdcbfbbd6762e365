import re

import pytest

from rtlevolve.design.design import Design
from rtlevolve.design.frontend import run_on_design


def evaluate(text, folder, path="top.v"):
    """The output y for a = 4'b1000, as bits."""
    script = "proc; flatten; eval -set a 8 -show y"
    log = run_on_design(Design.from_text(text, path=path), script, folder, 120)
    return re.search(r"\\y = \d+'([01]+)", log)[1]


@pytest.mark.parametrize(
    ("declared", "cast", "bits"), [("signed", "$unsigned", "001000"), ("", "$signed", "111000")]
)
def test_a_cast_on_a_port_is_read_where_only_read_verilog_will_do(tmp_path, declared, cast, bits):
    text = f"""
    module pass(input [5:0] i, output [5:0] o); assign o = i; endmodule
    module top(input clk, rst, en, input {declared} [3:0] a, output [5:0] y, output reg q);
      always @(posedge clk or posedge rst) if (rst || !en) q <= 0; else q <= a[0];
      pass p(.i({cast}(a)), .o(y));
    endmodule"""
    assert evaluate(text, tmp_path, "top.sv") == bits


def test_an_unused_module_that_yosys_cannot_read_does_no_harm(tmp_path):
    text = """
    module bench; event go; initial fork #1 -> go; wait (1) $finish; join endmodule
    module top(input clk, rst, en, input [3:0] a, output [3:0] y, output reg q);
      always @(posedge clk or posedge rst) if (rst || !en) q <= 0; else q <= a[0];
      assign y = ~a;
    endmodule"""
    assert evaluate(text, tmp_path) == "0111"
