"""What is read is written back as it was, or else refused."""

import json

import pytest

from rtlevolve.core.errors import InputError
from rtlevolve.core.text import TextFile
from rtlevolve.netlist.partition import partition
from rtlevolve.netlist.reader import read_source
from rtlevolve.netlist.writer import write_netlist
from rtlevolve.ppa.liberty.library import load_library


def read(body, others=""):
    text = f"module top (input a, b, output y); wire n; {body} endmodule\n{others}"
    source = read_source(TextFile("top.v", text), None, load_library())
    return source, partition(source, load_library())


def written_back(body, others=""):
    source, parted = read(body, others)
    return write_netlist(source, parted, parted.logic)


@pytest.mark.parametrize(
    "body", ["assign a = b;", "assign a = 0;", "assign y = 0; inv_1 i (.A(a), .Y(y));"]
)
def test_inputs_and_constants_count_as_drivers(body):
    with pytest.raises(InputError, match="drive one net"):
        read(body)


def test_a_net_on_two_pins_of_a_box_is_stimulated_once():
    boxes = """(* blackbox *) module sink (input [1:0] d); endmodule
    (* blackbox *) module source (output q); endmodule"""
    _, parted = read("sink first (.d({n, n})); source second (.q(n));", boxes)
    nets = [net for bus in parted.logic.fixed.netlist.inputs.values() for net in bus]
    assert len(nets) == len(set(nets))


def test_a_box_s_parameters_are_refused_and_not_garbled():
    box = "(* blackbox *) module pll #(parameter real GAIN = 1.0) (input d); endmodule"
    with pytest.raises(InputError, match="u sets parameters of pll"):
        read("pll #(.GAIN(1.5)) u (.d(a));", box)


def test_a_module_that_is_given_parameters_is_no_second_top():
    sub = "module sub #(parameter N = 1) (input a, output y); inv_1 i (.A(a), .Y(y)); endmodule"
    assert read("sub #(2) u (.a(a), .y(y));", sub)[0].top == "top"


def test_rtl_in_a_kept_module_comes_back_as_plain_verilog():
    sub = """(* keep_hierarchy *) module sub (input clk, d, output reg q);
      always @(posedge clk) q <= ~d;
    endmodule"""
    text = written_back("sub u (.clk(a), .d(b), .q(y));", sub)
    assert "posedge clk" in text and "$" not in text


def test_a_name_that_is_not_ascii_stays():
    assert "\\größe " in written_back("inv_1 \\größe (.A(a), .Y(y));")


def test_such_a_name_is_read_as_yosys_spells_it_in_json():
    source, _ = read("inv_1 NAME (.A(a), .Y(y));")
    text = json.dumps({"modules": source.modules}).replace("NAME", r"gr\uFFFFFFC3\uFFFFFFBCn")
    source = read_source(TextFile("top.json", text), None, load_library())
    parted = partition(source, load_library())
    assert (
        "grün" in json.loads(write_netlist(source, parted, parted.logic))["modules"]["top"]["cells"]
    )


def test_a_kept_module_with_parameters_is_the_same_box_when_read_back():
    sub = """(* keep_hierarchy *) module sub #(parameter N = 1) (input a, output y);
      inv_1 i (.A(a), .Y(y));
    endmodule"""
    text = written_back("sub #(2) u (.a(a), .y(y));", sub)
    again = partition(read_source(TextFile("top.v", text), None, load_library()), load_library())
    assert again.logic.fixed.netlist.boxes == {"u": "sub"}
