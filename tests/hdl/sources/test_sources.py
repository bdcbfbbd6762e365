import pytest

from rtlevolve.core.errors import InputError
from rtlevolve.hdl.reading.build import build_system
from rtlevolve.hdl.sim.simulate import simulate
from rtlevolve.hdl.sources.load import Sources, load_design
from support.planes import pack, unpack

TEXT = """// {remark}
module top(a, y); // {remark}
  `include "width.vh"
  input [W-1:0] a; output [W-1:0] y;
  assign y = a + `STEP;
endmodule"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "width.vh").write_text("localparam W = 8;")
    return tmp_path


def load(path, top="top"):
    return load_design(Sources(files=[str(path)], defines=["STEP=3"]), top)


def output_for_4(design):
    return unpack(simulate(build_system(design), {"a": pack([[4]], 8)})["y"].value)[0, 0]


@pytest.mark.parametrize(
    ("remark", "encoding", "line_end"),
    [
        ("café", "utf-8-sig", "\r\n"),
        ("café", "latin-1", "\n"),
        ("これは表", "shift_jis", "\r\n"),  # Its last byte is a backslash.
        ("これ", "utf-16", "\r\n"),
        ("old", "ascii", "\r"),
    ],
)
def test_any_encoding_gives_the_same_design_and_the_same_bytes_back(
    project, remark, encoding, line_end
):
    data = TEXT.format(remark=remark).replace("\n", line_end).encode(encoding)
    (project / "top.v").write_bytes(data)
    design = load("top.v")
    assert (output_for_4(design), design.files[0].encode()) == (7, data)


def test_no_path_becomes_a_command(project):
    path = project / """é "x"; tee -o ran log $(touch ran) 'y'.v"""
    path.write_text(TEXT)
    assert output_for_4(load(path)) == 7
    assert not list(project.rglob("ran"))


@pytest.mark.parametrize(
    ("text", "top", "message"),
    [
        (TEXT.replace("a + ", "a + * "), "top", r"top.v:5: expected expression"),
        (TEXT, "tpo", r"there is no module 'tpo'.*\n  give --top one of: top"),
        (TEXT.replace("width", "gone"), "top", r"top.v:3: the included file was not found"),
        (TEXT.replace("assign", "vendor v(a); assign"), "top", r"top.v:5.*\n.*--blackbox vendor"),
        ("", None, "cannot tell which module is the top"),
    ],
    ids=["syntax", "top", "include", "module", "empty"],
)
def test_a_fault_is_named_with_its_place_and_a_way_out(project, text, top, message):
    (project / "top.v").write_text(text)
    with pytest.raises(InputError, match=message):
        load("top.v", top)


MODERN = """
package kinds; typedef struct packed { logic [3:0] high, low; } pair_t; endpackage
interface link; logic [7:0] data; modport source(output data); endinterface
module add(input kinds::pair_t parts [2], link.source out);
  assign out.data = parts[0] + parts[1].low;
endmodule
module top(input logic [7:0] a, output logic [7:0] y, output logic z);
  kinds::pair_t parts [2];
  assign parts = '{a, 8'd`STEP};
  link bus();
  add u(.parts, .out(bus));
  vendor v(.i(a[0]), .o(z));
  assign y = bus.data;
endmodule
module vendor(input i, output o); endmodule
module bench; missing m(); initial $vcdpluson; endmodule
"""


def test_packages_interfaces_arrays_and_black_boxes_are_read(project):
    (project / "top.sv").write_text(MODERN)
    sources = Sources(files=["top.sv"], defines=["STEP=3"], blackboxes=["vendor"])
    assert output_for_4(load_design(sources, "top")) == 7


def test_a_top_with_an_interface_port_is_told_to_be_wrapped(project):
    (project / "top.sv").write_text(MODERN)
    with pytest.raises(InputError, match=r"(?s)top.sv:4: .*interface port.*wrap"):
        load("top.sv", "add")


def test_a_list_among_the_files_is_compiled_in_its_place(project):
    (project / "step.v").write_text("`define FAST\n")
    (project / "top.v").write_text(
        "`ifdef FAST\n`define STEP 9\n`else\n`define STEP 1\n`endif\n" + TEXT
    )
    (project / "last.v").write_text("`undef FAST\n")
    (project / "top.f").write_text("top.v")
    design = load_design(Sources(files=["step.v", "top.f", "last.v"]), "top")
    assert design.roots == ("step.v", "top.v", "last.v")
    assert output_for_4(design) == 13


def test_the_spare_modules_of_a_library_are_no_tops(project):
    (project / "cells.v").write_text("module used; endmodule module spare; endmodule")
    (project / "top.v").write_text("module top; used u (); endmodule")
    (project / "top.f").write_text("-v cells.v top.v")
    assert load("top.f", top=None).top == "top"


@pytest.mark.parametrize("pattern", ["rtl/*.v", "rtl/**.v", "**/*.v", "~/rtl/*.v"])
def test_a_pattern_in_a_list_takes_no_hidden_file(project, monkeypatch, pattern):
    monkeypatch.setenv("HOME", str(project))
    (project / "rtl").mkdir()
    (project / "rtl/top.v").write_text(TEXT)
    (project / "rtl/._top.v").write_bytes(b"\0\5\x16\7\0")
    (project / "top.f").write_text(pattern)
    assert load("top.f").roots == ("rtl/top.v",)


@pytest.mark.parametrize("name", ["width.vh", "defines.v", "{project}/width.vh"])
@pytest.mark.parametrize("lines", ['`define NAME "{}"\n`include `NAME', "\n`include <{}>"])
def test_an_include_that_the_design_would_not_hold_is_refused(project, lines, name):
    name = name.format(project=project)
    (project / "top.v").write_text(lines.format(name) + "\nmodule top; endmodule")
    with pytest.raises(InputError) as raised:
        load("top.v")
    assert (raised.value.place, raised.value.fix) == ("top.v:2", f'write `include "{name}"')


@pytest.mark.parametrize(
    ("body", "fix"),
    [
        ("import p::*;", "add the package's file"),
        ("wire [p::W:0] w;", "add the package's file"),
        ("wire w = `ABSENT;", "define it with -D"),
    ],
)
def test_a_missing_file_is_not_blamed_on_the_source(project, body, fix):
    (project / "top.sv").write_text(f"module top; {body} endmodule")
    with pytest.raises(InputError, match=fix):
        load("top.sv")


def test_a_module_that_is_included_and_named_too_is_told_as_that(project):
    (project / "sub.v").write_text("module sub(output y); assign y = 1; endmodule")
    (project / "top.v").write_text('`include "sub.v"\nmodule top(output y); sub u (y); endmodule')
    with pytest.raises(InputError, match="keep one definition"):
        build_system(load_design(Sources(files=["sub.v", "top.v"]), "top"))
