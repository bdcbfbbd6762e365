"""Yosys and ABC: the ones in the pyosys wheel, or the user's own."""

import functools
import importlib.util
import os
import re
import shutil
from pathlib import Path

from rtlevolve.core.errors import ToolError, ToolTimeoutError
from rtlevolve.tools.process import DEFAULT_MEMORY, run
from rtlevolve.tools.scratch import scratch_folder
from rtlevolve.tools.versions import pip_line, supported
from rtlevolve.tools.yosys_pool import run_script

_SCRIPT = "job.ys"
_PROBE = "job.probe"
_VARIABLE = "RTLEVOLVE_YOSYS"
SUPPORTED = ">=0.69,<0.72"


class ScriptError(ToolError):
    """Yosys stopped at an error in the script or in the design that it read."""


def run_yosys(script: str, folder: Path, seconds: float) -> str:
    """Run a script whose file names are relative to `folder`, and return its log."""
    (folder / _SCRIPT).write_text(script, encoding="utf-8")
    try:
        # Every Yosys error ends the process that it happens in, so each job gets its own.
        if own := _own():
            # An ABC with readline wraps the echo of a long path, and Yosys waits for it for ever.
            finished = run([str(own), "-s", _SCRIPT], folder, seconds, environment={"TMPDIR": "."})
        else:
            finished = run_script(_wheel().parent, _SCRIPT, folder, seconds)
    except ToolTimeoutError:
        raise ToolTimeoutError(f"Yosys ran past {seconds:g} s") from None
    # Yosys ignores a failed write, so on a full disk it leaves part of a netlist and succeeds.
    (folder / _PROBE).write_bytes(bytes(8192))
    if finished.status == 0:
        return finished.output
    if "std::bad_alloc" in finished.output[-1000:]:
        fix = "choose smaller parameters with -G, a smaller --top, or use --blackbox"
        raise ToolError(f"Yosys needs more than its {DEFAULT_MEMORY >> 30} GiB of memory", fix=fix)
    if command := re.search(r"No such command: (read_slang)", finished.output[-1000:]):
        fix = f"name a Yosys {SUPPORTED} that has it, or unset the variable"
        raise ToolError(f"this Yosys has no {command[1]}", _VARIABLE, fix)
    if error := re.search(r"^.*(?:ERROR:|error: ).*$", finished.output, re.MULTILINE):
        raise ScriptError(re.sub(r"ERROR: ?|error: ", "", error[0]).strip())
    last = finished.output.strip().rpartition("\n")[2]
    raise ToolError(f"Yosys crashed with status {finished.status}: {last}")


def run_abc(script: str, folder: Path, seconds: float) -> str:
    """Run ABC commands in `folder`, and return what they print."""
    finished = run([_abc(), "-s", "-q", script], folder, seconds)
    if finished.status != 0:
        raise ToolError(f"ABC crashed with status {finished.status}")
    if missing := re.search(r"cmd error: unknown command '(.*)'", finished.output):
        raise ToolError(f"this ABC has no {missing[1]}", fix=f"use a Yosys {SUPPORTED}")
    return finished.output


@functools.cache
def mapped_resubstitution() -> str:
    """ABC's command for it, which has another name since Yosys 0.71."""
    with scratch_folder() as folder:
        return "mfsmap" if "mfsmap" in run_abc("help", folder, 60).split() else "mfs3"


def yosys_version() -> str:
    """With the commit that it was built from, as builds between two releases share a number."""
    return _identify(_own())[0]


def readable_names() -> str:
    """The option of `write_rtlil` and `dump` for names; since 0.71 they write handles."""
    return _identify(_own())[1]


@functools.cache
def _identify(program: Path | None) -> tuple[str, str]:
    with scratch_folder() as folder:
        manual = run_yosys("write_rtlil version.il; help write_rtlil", folder, 60)
        banner = "".join(path.read_text() for path in folder.glob("version.il"))
    if not (found := re.search(r"Yosys (\S+)(?: \(git sha1 ([\w-]+))?", banner)):
        fix = "name a yosys program, or unset the variable"
        raise ToolError(f"{program} does not answer as Yosys does", _VARIABLE, fix)
    version = f"{found[1]} ({found[2]})" if program and found[2] else found[1]
    return version, "-readable" if "-readable" in manual else ""


def _own() -> Path | None:
    """A relative path starts from the working folder, which a tool's is not."""
    if not (name := os.environ.get(_VARIABLE)):
        return None
    if (program := shutil.which(os.path.expanduser(name))) is None:  # noqa: PTH111
        fix = "name a yosys program, or unset the variable to use the bundled one"
        raise ToolError(f"there is no program '{name}'", _VARIABLE, fix)
    return Path(program).absolute()


def _wheel() -> Path:
    spec = importlib.util.find_spec("pyosys")
    if spec is None or spec.origin is None:
        raise ToolError("pyosys is not installed", fix=pip_line(f"pyosys{supported('pyosys')}"))
    return Path(spec.origin).parent


def _abc() -> str:
    if (own := _own()) and (beside := own.resolve().with_name("yosys-abc")).exists():
        return str(beside)
    return str(_wheel() / "yosys-abc")
