"""Builds the Machine of a design, as Yosys reads it."""

import functools
import re
from importlib import resources

from rtlevolve.core.errors import InputError
from rtlevolve.design.design import Design
from rtlevolve.design.frontend import run_on_design
from rtlevolve.design.lowering import Reading, lower
from rtlevolve.design.memories import expand_small_memories
from rtlevolve.design.model import Machine
from rtlevolve.design.netlist import flatten
from rtlevolve.design.rtlil import Module, read_rtlil
from rtlevolve.design.stage import stage
from rtlevolve.tools.scratch import scratch_folder
from rtlevolve.tools.yosys import ScriptError

__all__ = ["Machine", "build_machine", "machine_of", "read_modules"]

_SECONDS = 300
_PARALLEL = re.compile(r"parallel_case|\bunique0?\s+(case|if)")
_SOURCE_LINE = re.compile(r"([^:|]+):(\d+)")


@functools.lru_cache(maxsize=6)
def build_machine(design: Design) -> Machine:
    return machine_of(read_modules(design), design)


def read_modules(design: Design) -> dict[str, Module]:
    script = resources.files(__package__).joinpath("word_level.ys").read_text()
    with scratch_folder() as folder:
        try:
            run_on_design(design, script, folder, _SECONDS, verbatim=True)
        except ScriptError as error:
            cause = f"Yosys makes no circuit of it: {stage(design).in_user_terms(error.cause)}"
            raise InputError(cause, fix="keep to synthesisable Verilog") from None
        _refuse_clashing_constants((folder / "filled.il").read_text(encoding="latin-1"))
        return read_rtlil((folder / "design.il").read_text(encoding="latin-1"))


def _refuse_clashing_constants(rtlil: str) -> None:
    """Yosys's own check misses a net that is assigned both 0 and 1."""
    for module in read_rtlil(rtlil).values():
        targets = [net for target, _ in module.assignments for net in target]
        if len(targets) != len(set(targets)):
            cause = "a module with a filled memory has a net with several drivers"
            raise InputError(cause, fix="give each net one driver")


def machine_of(modules: dict[str, Module], design: Design) -> Machine:
    texts = stage(design).texts

    @functools.cache
    def lines_of(name: str) -> list[str]:
        return texts.get(name, "").split("\n")

    def text_at(source: str) -> str:
        if not (found := _SOURCE_LINE.match(source)):
            return ""
        line = int(found[2])
        return " ".join("".join(lines_of(found[1])[line - 1 : line]).split())

    netlist = flatten(modules, design.top)
    expand_small_memories(netlist)
    return lower(netlist, Reading(text_at, any(map(_PARALLEL.search, texts.values()))))
