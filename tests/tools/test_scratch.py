"""Temp folders under the Python interface, where the process belongs to someone else."""

import os
import signal
import subprocess
import sys
import tempfile

from rtlevolve.tools.scratch import scratch_folder, swept_scratch
from support.waiting import eventually

KILLED_IN_SET_UP = """
import os, pathlib, signal
from rtlevolve import api

class Killer(api.Observer):
    def doing(self, text):
        if any(pathlib.Path(os.environ["TMPDIR"]).glob("*/rtlevolve-*")):
            os.kill(os.getpid(), signal.SIGKILL)

api.optimize(api.Settings.of(files="top.v", candidates=1, simulator="none"), observer=Killer())
"""


def test_a_killed_program_leaves_no_temp_folder(tmp_path):
    (tmp_path / "top.v").write_text("module top (input a, output y); assign y = !a; endmodule\n")
    (temp := tmp_path / "temp").mkdir()
    variables = {**os.environ, "TMPDIR": str(temp), "PYTHONPATH": os.pathsep.join(sys.path)}
    ran = subprocess.run([sys.executable, "-c", KILLED_IN_SET_UP], cwd=tmp_path, env=variables)
    assert ran.returncode == -signal.SIGKILL
    assert eventually(lambda: not list(temp.iterdir()))


def test_a_call_that_ends_first_leaves_the_other_its_folders(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    first = swept_scratch()
    first.__enter__()
    with swept_scratch(), scratch_folder() as folder:
        first.__exit__(None, None, None)
        assert folder.is_dir()
        assert tempfile.gettempdir() == str(tmp_path)
    assert not list(tmp_path.iterdir())
