import re

import pytest

from rtlevolve.hdl.design import Design
from rtlevolve.hdl.reading.frontend import by_read_verilog, run_on_design


def evaluate(text, folder):
    """The output y for a = 4'b1000, as bits."""
    script = "proc; flatten; eval -set a 8 -show y"
    log = run_on_design(Design.from_text(text), script, folder, 120)
    return re.search(r"\\y = \d+'([01]+)", log)[1]


@pytest.mark.parametrize(
    ("declared", "cast", "bits"), [("signed", "$unsigned", "001000"), ("", "$signed", "111000")]
)
def test_a_cast_on_a_port_keeps_its_meaning(tmp_path, declared, cast, bits):
    text = f"""
    module pass(input [5:0] i, output [5:0] o); assign o = i; endmodule
    module top(input {declared} [3:0] a, output [5:0] y);
      pass p(.i({cast}(a)), .o(y));
    endmodule"""
    assert evaluate(text, tmp_path) == bits


def test_an_unused_module_that_yosys_cannot_read_does_no_harm(tmp_path):
    text = """
    module bench; event go; initial fork #1 -> go; wait (1) $finish; join endmodule
    module top(input [3:0] a, output [3:0] y);
      assign y = ~a;
    endmodule"""
    assert evaluate(text, tmp_path) == "0111"


@pytest.mark.parametrize("path", ["top.v", "top.sv"])
def test_a_clear_joined_to_an_asynchronous_reset_stays_synchronous(tmp_path, path):
    text = """
    module top(input clk, rst, en, a, output reg q);
      always @(posedge clk or posedge rst) begin
        if (rst || !en) begin q <= 0; // clear
        end else q <= a;
      end
    endmodule"""
    script = "proc; opt; select -assert-count 1 t:$adff; async2sync; "
    script += "sat -seq 2 -set rst 0 -set a 1 -set-at 1 en 0 -prove-skip 1 -prove q 0 -verify"
    assert "SUCCESS" in run_on_design(Design.from_text(text, path=path), script, tmp_path, 120)


@pytest.mark.parametrize("given", ["a[3]", "words[0]"])
def test_read_verilog_ends_on_a_defparam_that_follows_its_instance(tmp_path, given):
    text = f"""
    module plus(input i, output [3:0] o); parameter P = 1, Q = 1; assign o = i + P * Q; endmodule
    module top(input signed [3:0] a, output [3:0] y);
      wire words [0:1]; assign words[0] = a[3];
      plus p(.i({given}), .o(y));
      defparam p.P = 2; // twice
      defparam p.Q = 3;
    endmodule"""
    script = "proc; flatten; eval -set a 8 -show y"
    assert "4'0111" in by_read_verilog(Design.from_text(text), script, tmp_path, 60)
