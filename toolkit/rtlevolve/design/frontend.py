"""Has Yosys read a design, by whichever of its two front ends accepts it."""

from collections.abc import Callable
from pathlib import Path

from rtlevolve.core.errors import InputError
from rtlevolve.design.adapt import adapted_stage
from rtlevolve.design.design import Design
from rtlevolve.design.stage import stage
from rtlevolve.tools.yosys import ScriptError, run_yosys

_READ = "read.done"


def run_on_design(
    design: Design, script: str, folder: Path, seconds: float, *, verbatim: bool = False
) -> str:
    """Stage the design in `folder`, elaborate it, run `script` on it and return the log.

    With `verbatim`, the reader simplifies nothing, as a proof needs. Raises InputError if no
    front end reads the design, and ToolError if the script fails.
    """
    staged = adapted_stage(design)
    staged.write(folder)
    complaints = []
    for reader in _readers(design):
        (folder / _READ).unlink(missing_ok=True)
        mark = f"tee -q -o {_READ} log done"
        try:
            return run_yosys(f"{reader(design, verbatim)}\n{mark}\n{script}", folder, seconds)
        except ScriptError as error:
            if (folder / _READ).exists():
                raise
            complaints.append(staged.in_user_terms(error.cause))
    raise InputError(
        f"Yosys cannot read the design: {'; or with its other reader: '.join(complaints)}",
        fix="keep to synthesisable Verilog, or set that module aside with --blackbox",
    )


def _readers(design: Design) -> list[Callable[[Design, bool], str]]:
    # read_verilog misreads some SystemVerilog in silence; read_slang refuses some legal Verilog.
    if any(name.endswith(".sv") for name in stage(design).roots):
        return [_read_slang, _read_verilog]
    return [_read_verilog, _read_slang]


def _read_verilog(design: Design, verbatim: bool) -> str:
    files = " ".join(stage(design).roots)
    values = "".join(f" -chparam {name} {_constant(value)}" for name, value in design.parameters)
    return "\n".join(
        [
            f"read_verilog -sv -defer -noblackbox{' -noopt' * verbatim} {files}",
            f"hierarchy -top {design.top}{values}{'' if design.blackboxes else ' -check'}",
            *(
                f"blackbox {name} $paramod*\\{name} $paramod\\{name}\\*"
                for name in design.blackboxes
            ),
            f"rename -top {design.top}",
        ]
    )


def _read_slang(design: Design, verbatim: bool) -> str:
    options = [
        "--single-unit -j 1 -U __slang__ --timescale 1ns/1ps --compat vcs",
        "--ignore-timing --ignore-assertions --unroll-limit 65536",
        f"--top {design.top}",
        *(f"-G {name}={value}" for name, value in design.parameters),
        *(f"--blackboxed-module {name}" for name in design.blackboxes),
    ]
    return f"read_slang {' '.join([*options, *stage(design).roots])}\nhierarchy -top {design.top}"


def _constant(value: str) -> str:
    """Yosys takes a bare number as unsigned, where Verilog takes it as a signed integer."""
    if value.lstrip("-").replace("_", "").isdigit():
        number = int(value.replace("_", ""))
        width = max(32, number.bit_length() + 1)
        return f"{width}'sh{number % (1 << width):x}"
    return value
