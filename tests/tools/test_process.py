import resource
import sys
import time

import pytest

from rtlevolve.core.errors import ToolError
from rtlevolve.tools import process, yosys_pool
from rtlevolve.tools.process import DEFAULT_MEMORY, run
from rtlevolve.tools.yosys import run_yosys

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="limits are set on Linux only")


@pytest.fixture
def slow_owner(monkeypatch):
    """As on a busy machine, where a tool can run to its end before its owner has a turn."""

    def late(original):
        def call(*arguments):
            result = original(*arguments)
            time.sleep(0.3)
            return result

        return call

    monkeypatch.setattr(process, "start", late(process.start))
    monkeypatch.setattr(yosys_pool._Server, "_reply", late(yosys_pool._Server._reply))


def test_a_program_has_its_limits_from_its_first_instruction(tmp_path, slow_owner):
    finished = run(["sh", "-c", "ulimit -v; ulimit -c; ulimit -t"], tmp_path, 60, memory=3 << 30)
    memory, core, cpu = finished.stdout.split()
    assert (memory, core) == (str(3 << 20), "0")
    assert int(cpu) > 60


def test_a_yosys_script_has_its_limits_from_its_first_command(tmp_path, slow_owner):
    (tmp_path / "ask.sh").write_text("ulimit -v > limit\n")
    run_yosys("exec -- sh ask.sh", tmp_path, 60)
    assert (tmp_path / "limit").read_text() == f"{DEFAULT_MEMORY >> 10}\n"


def test_a_lower_limit_of_the_caller_stands(tmp_path):
    before = resource.getrlimit(resource.RLIMIT_CPU)
    resource.setrlimit(resource.RLIMIT_CPU, (100_000, before[1]))
    try:
        assert run(["sh", "-c", "ulimit -t"], tmp_path, 10**6).stdout == "100000\n"
    finally:
        resource.setrlimit(resource.RLIMIT_CPU, before)


def test_arguments_stay_text_and_the_status_is_the_programs_own(tmp_path):
    words = ["$(touch made)", "a b", "", "-n", "*", "'; touch made; '"]
    script = tmp_path / "-a $name; here"
    script.write_text('#!/bin/sh\nprintf "[%s]" "$@"; kill -9 $$\n')
    script.chmod(0o755)
    finished = run([f"./{script.name}", *words], tmp_path, 60)
    assert (finished.status, finished.stdout) == (-9, "".join(f"[{word}]" for word in words))
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("name", ["no-such-program", "./no-such-program", "./plain.txt"])
def test_a_program_that_cannot_start_is_named(tmp_path, name):
    (tmp_path / "plain.txt").touch()
    with pytest.raises(ToolError, match=f"cannot start {name}"):
        run([name], tmp_path, 60)


def test_half_a_character_in_a_models_text_still_reaches_a_program(tmp_path):
    assert run(["cat"], tmp_path, 60, stdin="a\ud83db").stdout == "a?b"
