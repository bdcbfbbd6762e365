import os
import resource
import subprocess
import sys

import psutil
import pytest

from rtlevolve.core.errors import ToolError, ToolTimeoutError
from rtlevolve.tools.process import run
from rtlevolve.tools.threads import side_by_side
from rtlevolve.tools.yosys import ScriptError, run_abc, run_yosys
from rtlevolve.tools.yosys_pool import close_idle
from support.commands import ROOT
from support.waiting import eventually

READS = "read_verilog <<END\nmodule {}; endmodule\nEND\nls\n"
STALLS = "exec -- sh stall.sh"


@pytest.fixture(autouse=True)
def stalling_script(tmp_path):
    (tmp_path / "stall.sh").write_text("echo $$ > pid; exec sleep 600\n")


def stalled_process(folder):
    assert eventually(lambda: (folder / "pid").exists() and (folder / "pid").read_text())
    return int((folder / "pid").read_text())


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def servers():
    children = psutil.Process().children()
    return [c for c in children if not has_ended(c.pid) and "yosys_server" in str(c.cmdline())]


def test_a_script_sees_nothing_of_the_one_before(tmp_path):
    close_idle()
    assert "first" in run_yosys(READS.format("first"), tmp_path, 60)
    log = run_yosys(READS.format("second"), tmp_path, 60)
    assert "second" in log
    assert "first" not in log
    assert len(servers()) == 1


def test_an_error_costs_only_its_own_script(tmp_path):
    with pytest.raises(ScriptError, match="no_such_pass"):
        run_yosys("no_such_pass", tmp_path, 60)
    assert "after" in run_yosys(READS.format("after"), tmp_path, 60)


def test_a_time_out_ends_what_the_script_started(tmp_path):
    with pytest.raises(ToolTimeoutError, match="Yosys ran past 2 s"):
        run_yosys(STALLS, tmp_path, 2)
    assert eventually(lambda: has_ended(stalled_process(tmp_path)))
    assert "after" in run_yosys(READS.format("after"), tmp_path, 60)


def test_a_server_that_died_while_idle_is_replaced(tmp_path):
    run_yosys("ls", tmp_path, 60)
    for server in servers():
        server.kill()
    assert eventually(lambda: not servers())
    assert "after" in run_yosys(READS.format("after"), tmp_path, 60)


def test_a_server_that_dies_in_a_script_gives_no_result(tmp_path):
    close_idle()

    def work(kills):
        if kills:
            stalled_process(tmp_path)
            return servers()[0].kill()
        with pytest.raises(ToolError, match="Yosys crashed"):
            run_yosys(STALLS, tmp_path, 600)
        return None

    side_by_side(work, [True, False], 2)
    assert eventually(lambda: has_ended(stalled_process(tmp_path)))


def test_a_full_disk_gives_no_result(tmp_path):
    for name in ("design.il", "job.probe"):
        (tmp_path / name).symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space left"):
        run_yosys(READS.format("top") + "write_rtlil design.il", tmp_path, 60)


def test_a_netlist_past_the_file_size_limit_gives_no_result(tmp_path):
    close_idle()
    run_yosys("ls", tmp_path, 60)
    servers()[0].rlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
    wires = ", ".join(f"w{number}" for number in range(1000))
    (tmp_path / "top.v").write_text(f"module top; wire {wires}; endmodule")
    try:
        with pytest.raises(ToolError, match="Yosys crashed"):
            run_yosys("read_verilog top.v; write_rtlil design.il", tmp_path, 60)
    finally:
        close_idle()


def test_tools_run_in_a_process_with_many_open_files(tmp_path):
    close_idle()
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2048), limits[1]))
    handles = [os.open(os.devnull, os.O_RDONLY) for _ in range(1024)]
    try:
        assert "crowded" in run_yosys(READS.format("crowded"), tmp_path, 60)
        assert run(["echo", "crowded"], tmp_path, 60).stdout == "crowded\n"
    finally:
        for handle in handles:
            os.close(handle)
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_no_key_reaches_a_script(tmp_path, monkeypatch):
    close_idle()
    monkeypatch.setenv("SOME_SECRET", "hunter2")
    log = run_yosys("exec -- env", tmp_path, 60)
    assert "TMPDIR=" in log
    assert "hunter2" not in log


def test_a_killed_owner_leaves_no_tool_and_no_scratch_folder(tmp_path):
    program = f"""
from pathlib import Path
from rtlevolve.tools import scratch
from rtlevolve.tools import yosys
with scratch.swept_scratch(), scratch.scratch_folder():
    yosys.run_yosys({STALLS!r}, Path.cwd(), 600)
"""
    (temp := tmp_path / "a temp; folder").mkdir()
    variables = {**os.environ, "TMPDIR": str(temp), "PYTHONPATH": str(ROOT / "toolkit")}
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path, env=variables) as owner:
        sleeper = stalled_process(tmp_path)
        assert list(temp.iterdir())
        owner.kill()
    assert eventually(lambda: has_ended(sleeper) and not list(temp.iterdir()))


def test_a_stopped_server_does_not_hold_up_its_owner(tmp_path, monkeypatch):
    monkeypatch.setattr("rtlevolve.tools.yosys_pool._CLOSE_SECONDS", 0.2)
    run_yosys("ls", tmp_path, 60)
    servers()[0].suspend()
    close_idle()
    assert not servers()


@pytest.mark.skipif(sys.platform != "linux", reason="limits are set on Linux only")
def test_running_out_of_memory_is_named_with_a_way_out(tmp_path, monkeypatch):
    run_yosys("ls", tmp_path, 60)
    most = max(server.memory_info().vms for server in servers()) + (20 << 20)
    monkeypatch.setattr("rtlevolve.tools.yosys_pool.DEFAULT_MEMORY", most)
    (tmp_path / "wide.il").write_text("module \\top\n  wire width 900000000 input 1 \\a\nend\n")
    with pytest.raises(ToolError, match=r"of memory\n.*--top"):
        run_yosys("read_rtlil wide.il; check", tmp_path, 60)


def test_a_command_that_abc_lacks_is_an_error(tmp_path):
    with pytest.raises(ToolError, match="this ABC has no remap_all"):
        run_abc("remap_all", tmp_path, 60)
