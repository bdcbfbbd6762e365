"""`rtlevolve netlist`, from the command line."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from netlist_gains import abc_verdict
from rtlevolve.ppa.liberty.library import load_library
from rtlevolve.tools.yosys import run_yosys
from support.commands import ROOT, invoke
from support.model_server import calling, serving
from support.netlists import mapped
from support.scoring import bundled_without

WASTEFUL = """module top (input clk, input rst, input a, b, c, output y, z, v, q);
  wire n1, n2, n3, n4, k1, t1, t2, r1, r2, p1, p2, boxed, low;
  (* keep *) wire watched;
  inv_1 i1 (.A(a), .Y(n1));
  inv_1 i2 (.A(n1), .Y(n2));
  nand2_1 g1 (.A(n2), .B(b), .Y(watched));
  inv_1 i3 (.A(watched), .Y(n3));
  inv_1 i4 (.A(n3), .Y(y));
  (* keep *) inv_1 spare (.A(c), .Y(k1));
  inv_1 i5 (.A(k1), .Y(n4));
  nand2_1 g2 (.A(n4), .B(n4), .Y(z));
  inv_1 tree1 (.A(clk), .Y(t1));
  inv_1 tree2 (.A(t1), .Y(t2));
  inv_1 reset1 (.A(rst), .Y(r1));
  inv_1 reset2 (.A(r1), .Y(r2));
  inv_1 feed1 (.A(c), .Y(p1));
  inv_1 feed2 (.A(p1), .Y(p2));
  vendor box (.in(p2), .out(boxed));
  nand2_1 g3 (.A(boxed), .B(1'b1), .Y(v));
  dfrtp_1 \\state[0] (.CLK(t2), .RESET_B(r2), .D(n2), .Q(q));
endmodule
(* blackbox *) module vendor (input in, output out); endmodule
"""


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def optimized(name, text, *flags):
    Path(name).write_text(text)
    done = invoke("netlist", name, "--out", "run", "--json", *flags)
    assert done.exit_code == 0, done.stderr
    result = json.loads(done.stdout)
    return result, Path("run", result["optimized"]).read_text()


def with_moves(name, text, *flags):
    Path("moves").write_text("# Mine\r\n\r\nWindows  size=100 choices\r\n")
    return optimized(name, text, "--moves", "moves", "--objective", "area", *flags)


def test_a_model_writes_moves_and_sees_no_net_of_the_design():
    def moves(text):
        return calling(("try", {"steps": [{"title": "Resynthesise", "code": text}]}))

    with serving(moves("windoze size=9"), moves("pins\nwindows size=100 choices"), "") as server:
        flags = ("--mutator=llm", "--model=m", f"--base-url={server.url}", "--model-jobs=1")
        result, _ = optimized("n.v", WASTEFUL, *flags, "--max-calls=3", "--jobs=1")
    told = [request["messages"][-1]["content"] for request in server.requests]
    assert "did you mean 'windows'" in told[1]
    assert "accepted, as version 1" in told[2]
    assert "watched" not in str(server.requests)
    assert result["after"]["area"] < result["before"]["area"]


def test_a_search_gains_within_the_limit_and_its_script_repeats_it(monkeypatch):
    name = "it's; $(a) net.v"
    result, netlist = optimized(name, mapped(), "--candidates", 8, "--jobs", 2)
    before, after = result["before"], result["after"]
    assert after["area"] < before["area"] and after["power"] < 1.005 * before["power"]
    assert after["delay"] <= result["max_delay"] == pytest.approx(1.05 * before["delay"])
    assert abc_verdict(mapped(), netlist, "top", load_library()) == "equivalent"
    assert Path(name).read_text() == mapped()
    assert "| Figure | Before | After | Change |\n|---|--:|" in Path("run/report.md").read_text()

    Path("rtlevolve").write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m rtlevolve "$@"')
    Path("rtlevolve").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "toolkit"))
    subprocess.run(["sh", "run/replay.sh"], check=True, capture_output=True)
    assert Path("replayed/optimized", name).read_text() == netlist


def test_what_must_stay_stays():
    result, netlist = with_moves("top.v", WASTEFUL)
    instances = set(re.findall(r"(?m)^ +\w+ (\S+) +\($", netlist))
    assert {"spare", "tree1", "tree2", "reset1", "reset2", "box", "\\state[0]"} <= instances
    assert {"feed1", "feed2"} <= instances
    assert not {"i1", "i2", "i3", "i4", "i5"} & instances
    assert re.search(r"keep.*\n +wire watched;", netlist)
    assert set(re.findall(r"\(\* (\w+)", netlist)) == {"keep", "blackbox"}
    assert "module top(clk, rst, a, b, c, y, z, v, q)" in netlist
    assert "module vendor" in netlist and "vendor" in result["notes"][0]


def test_a_module_marked_dont_touch_keeps_its_cells():
    text = """(* dont_touch = "true" *) module slow (input a, output y);
      wire n; inv_1 first (.A(a), .Y(n)); inv_1 second (.A(n), .Y(y));
    endmodule
    module top (input a, b, output y, z);
      wire n; slow line (.a(a), .y(y)); inv_1 i1 (.A(b), .Y(n)); nand2_1 g (.A(n), .B(n), .Y(z));
    endmodule"""
    _, netlist = with_moves("top.v", text, "--max-delay", "none")
    assert {"first", "second", "line"} <= set(re.findall(r"(?m)^ +\w+ (\S+) +\($", netlist))


@pytest.mark.parametrize(("name", "command"), [("n.il", "write_rtlil"), ("n.json", "write_json")])
def test_yosys_s_own_forms_come_back_in_kind(name, command):
    Path("n.v").write_text(mapped())
    Path("cells.lib").write_text(load_library().files["all.lib"])
    run_yosys(f"read_liberty -lib cells.lib\nread_verilog n.v\n{command} {name}", Path.cwd(), 60)
    result, _ = with_moves(name, Path(name).read_text())
    assert result["after"]["area"] < result["before"]["area"]
    read = command.replace("write", "read")
    run_yosys(f"{read} run/optimized/{name}\nwrite_verilog back.v", Path.cwd(), 60)
    assert abc_verdict(mapped(), Path("back.v").read_text(), "top", load_library()) == "equivalent"


def test_a_hierarchy_is_flattened_and_says_so():
    outer = """module outer (input clk, rst, a, b, c, output y, z, v, q);
      top u (.clk(clk), .rst(rst), .a(a), .b(b), .c(c), .y(y), .z(z), .v(v), .q(q));
    endmodule\n"""
    result, netlist = with_moves("top.v", outer + WASTEFUL)
    assert result["top"] == "outer" and "flattened" in result["notes"][0]
    assert "\\u.state[0] " in netlist


def test_a_netlist_with_nothing_to_gain_comes_back_untouched():
    text = "module top (input a, output y); // mine\n inv_1 i (.A(a), .Y(y));\nendmodule"
    result, netlist = with_moves("top.v", text)
    assert (result["improved"], netlist) == (False, text)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("inv_1 i2", "inv_9 i2", "top.v:5: the cell inv_9 is not in the library"),
        ("(.A(a), .Y(n1))", "(.A(n2), .Y(n1))", "combinational loop, through i"),
        ("(.A(n1), .Y(n2))", "(.A(b), .Y(n1))", "drive one net"),
        ("(.A(a), .Y(n1))", "(a, n1)", "top.v:4: i1 connects '$1'"),
        ("inv_1 i1 (.A(a), .Y(n1))", "assign n1 = a + b", "map the design first"),
        ("inv_1 i2 (", "inv_1 i2 ((", "top.v:5: syntax error"),
    ],
)
def test_bad_input_gets_one_message(old, new, message):
    Path("top.v").write_text(WASTEFUL.replace(old, new))
    done = invoke("netlist", "top.v")
    assert done.exit_code == 2 and message in done.stderr
    assert os.listdir() == ["top.v"]  # noqa: PTH208


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("windows size=9 choices; !touch x", "'choices;' is not a step"),
        ("window size=9 small", "did you mean 'windows'"),
        ("windows size=9 polish small", "out of order"),
        ("version 2", "upgrade"),
    ],
)
def test_a_bad_move_is_named(line, message):
    Path("top.v").write_text(WASTEFUL)
    Path("moves").write_text(f"pins\n{line}\n")
    done = invoke("netlist", "top.v", "--moves", "moves")
    assert done.exit_code == 2 and "moves:2: " in done.stderr and message in done.stderr


def test_a_library_in_two_files_less_excluded_cells_is_used_and_replayed():
    Path("logic.lib").write_text(bundled_without("df"))
    Path("flops.lib").write_text(bundled_without("(?!df)"))
    flags = ["--liberty", "logic.lib", "--liberty", "flops.lib", "--max-delay", "none"]
    _, free = with_moves("n.v", WASTEFUL, *flags)
    result, text = with_moves("n.v", WASTEFUL, *flags, "--dont-use", "buf_1", "--dont-use", "zz*")
    assert result["improved"]
    assert "buf_1" in free
    assert "buf_1" not in text
    assert "--dont-use matches no cell of the library with 'zz*'" in result["notes"]
    script = Path("run/replay.sh").read_text()
    assert all(word in script for word in ("logic.lib", "flops.lib", "--dont-use=buf_1"))


def test_a_netlist_is_made_faster_whatever_its_power_does():
    Path("moves").write_text("resize seed=1\npins\nresize seed=5\nwindows size=40 balance timed\n")
    result, netlist = optimized("n.v", mapped(), "--moves", "moves", "--objective", "delay")
    assert result["after"]["delay"] < 0.97 * result["before"]["delay"]
    assert abc_verdict(mapped(), netlist, "top", load_library()) == "equivalent"
