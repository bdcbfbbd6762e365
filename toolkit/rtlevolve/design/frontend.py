"""Has Yosys read a design, by whichever of its two front ends accepts it."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from rtlevolve.core.errors import InputError
from rtlevolve.design.adapt import adapted_stage
from rtlevolve.design.design import Design
from rtlevolve.design.language import systemverilog_uses
from rtlevolve.design.lexical import without_comments
from rtlevolve.design.stage import stage
from rtlevolve.tools.yosys import ScriptError, run_yosys

_READ = "read.done"
_HOLDER = "rtlevolve_holder"
_TWO_STATE = re.compile(r"\b(?:bit|byte|(?:short|long)?int|enum)\b")

Reader = Literal["read_slang", "read_verilog"]
FOR_PROOFS: tuple[Reader, ...] = ("read_slang", "read_verilog")
"""read_verilog misreads some legal code in silence; read_slang refuses some."""


class UnreadableError(InputError):
    """None of the front ends that were tried accepts the design."""


def run_on_design(
    design: Design,
    script: str,
    folder: Path,
    seconds: float,
    *,
    verbatim: bool = False,
    readers: Sequence[Reader] = (),
) -> str:
    """Stage the design in `folder`, elaborate it, run `script` on it and return the log.

    With `verbatim`, the reader simplifies nothing, as a proof needs. The first of `readers`
    that accepts the design reads it; by default they are those of synthesis.
    """
    staged = adapted_stage(design)
    staged.write(folder)
    complaints = []
    for name in readers or synthesis_readers(design):
        reader = _read_slang if name == "read_slang" else _read_verilog
        (folder / _READ).unlink(missing_ok=True)
        mark = f"tee -q -o {_READ} log done"
        try:
            return run_yosys(f"{reader(design, verbatim)}\n{mark}\n{script}", folder, seconds)
        except ScriptError as error:
            if (folder / _READ).exists():
                raise
            complaints.append(staged.in_user_terms(error.cause))
    cause = f"Yosys cannot read the design: {'; or with its other reader: '.join(complaints)}"
    fix = "keep to synthesisable Verilog, or set that module aside with --blackbox"
    if "duplicate definition" in cause:
        fix = "keep one definition: a file that is included must not be named as a source too"
    raise UnreadableError(cause, fix=fix)


def synthesis_readers(design: Design) -> tuple[Reader, ...]:
    """Verilog goes first to the reader that Yosys flows use for it."""
    if any(name.endswith(".sv") for name in stage(design).roots) or _has_two_states(design):
        return "read_slang", "read_verilog"
    return "read_verilog", "read_slang"


def _has_two_states(design: Design) -> bool:
    """Such variables start at 0, which read_verilog does not know."""
    texts = (text for text in design.texts.values() if _TWO_STATE.search(text))
    if not any(_TWO_STATE.search(without_comments(text)) for text in texts):
        return False
    try:
        return bool(systemverilog_uses(design))
    except InputError:
        return False


def _read_verilog(design: Design, verbatim: bool) -> str:
    read = f"read_verilog -sv -defer -noblackbox{' -noopt' * verbatim}"
    check = "" if design.blackboxes else " -check"
    script = [f"{read} {' '.join(stage(design).roots)}"]
    if design.parameters:
        # Through an instance, since `hierarchy -chparam` makes every value unsigned.
        values = ", ".join(f".{name}({value})" for name, value in design.parameters)
        script += [
            f"{read} <<END\nmodule {_HOLDER}; {design.top} #({values}) held (); endmodule\nEND",
            f"hierarchy -top {_HOLDER}{check}",
            f"delete {_HOLDER}",
            "hierarchy -auto-top",
        ]
    else:
        script.append(f"hierarchy -top {design.top}{check}")
    script += (f"blackbox {n} $paramod*\\{n} $paramod\\{n}\\*" for n in design.blackboxes)
    return "\n".join([*script, f"rename -top {design.top}"])


def _read_slang(design: Design, verbatim: bool) -> str:
    options = [
        "--single-unit -j 1 -U __slang__ --timescale 1ns/1ps --compat vcs",
        "--ignore-timing --ignore-assertions --unroll-limit 65536",
        f"--top {design.top}",
        *(f"-G {name}={value}" for name, value in design.parameters),
        *(f"--blackboxed-module {name}" for name in design.blackboxes),
    ]
    return f"read_slang {' '.join([*options, *stage(design).roots])}\nhierarchy -top {design.top}"
