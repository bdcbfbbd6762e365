"""Builds the transition system of a design: as the standard reads it, and as synthesis does."""

import functools
import re
from collections.abc import Sequence
from importlib import resources
from pathlib import Path

from rtlevolve.core.errors import InputError
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.elaborated import Code
from rtlevolve.hdl.reading import source_facts
from rtlevolve.hdl.reading.adapt import ESCAPED_DOLLAR
from rtlevolve.hdl.reading.frontend import (
    by_read_slang,
    by_read_verilog,
    synthesis_readers,
)
from rtlevolve.hdl.reading.lowering import SourceView, lower
from rtlevolve.hdl.reading.memories import expand_small_memories
from rtlevolve.hdl.reading.netlist import FrozenBlock, WordNetlist, flatten
from rtlevolve.hdl.reading.respell import (
    as_promised,
    as_simulated,
    with_stubs,
    with_x_as_simulated,
    without_long_chains,
)
from rtlevolve.hdl.reading.respell_unknowns import may_hide_x
from rtlevolve.hdl.reading.rtlil import RtlilModule, read_rtlil
from rtlevolve.hdl.reading.system import Freedom, TransitionSystem
from rtlevolve.hdl.stage import stage
from rtlevolve.tools.memory import weighed_cache
from rtlevolve.tools.scratch import scratch_folder
from rtlevolve.tools.yosys import readable_names

_SECONDS = 300
_LEAST_WEIGHT, _MOST_WEIGHT = 3_000, 600_000
"""In gates and nets, which take some 250 bytes each."""
_PARALLEL = re.compile(r"parallel_case|\bunique0?\s+(case|if)")
_SOURCE_LINE = re.compile(r"([^:|]+):(\d+)")


def build_system(design: Design, frozen: Sequence[FrozenBlock] = ()) -> TransitionSystem:
    """What a simulator runs. Raises InputError, with the line, for what is not accepted."""
    return _system(design, tuple(frozen))


def _weight(system: TransitionSystem) -> int:
    assert system.words
    return _LEAST_WEIGHT + len(system.graph.nodes) + len(system.words.bits)


# A parent's circuits at all its samples serve again for each of its edits.
@weighed_cache(_weight, _MOST_WEIGHT, fewest=8)
def _system(design: Design, frozen: tuple[FrozenBlock, ...]) -> TransitionSystem:
    system = _by_slang(design, code := as_simulated(design), frozen, has_promises=False)
    if not _has_x(system) and not may_hide_x(code):
        return system
    # An x that is no longer dropped may reach more conditions.
    exact, tested = system, frozenset[str]()
    while True:
        tested |= {key.name for key in exact.free if key.why is Freedom.CHOICE}
        before, code = code, with_x_as_simulated(design, tested)
        if code.parsed.design == before.parsed.design:
            return exact if _has_x(system) or _has_x(exact) else system
        exact = _by_slang(design, code, frozen, has_promises=False)


def _has_x(system: TransitionSystem) -> bool:
    is_stored = any(flop.tracks_unknown for flop in system.flops)
    sinks = (
        *(system.unknown[name] for name in system.outputs),
        *(b.unknown for b in system.boundaries.values()),
    )
    is_tested = any(key.why is Freedom.CHOICE for key in system.free)
    return is_stored or is_tested or any(map(any, sinks))


@functools.lru_cache(maxsize=4)
def synthesised_system(design: Design) -> TransitionSystem | None:
    """What synthesis builds, by read_verilog or on trust in a `unique`; None if it is the same."""
    is_verilog = synthesis_readers(design)[0] == "read_verilog"
    if is_verilog and (modules := read_verilog_modules(without_long_chains(design))) is not None:
        netlist = flatten(modules, design.top)
        return _lowered(netlist, design, has_promises=True)
    if (code := as_promised(design)).parsed.design != as_simulated(design).parsed.design:
        return _by_slang(design, code, (), has_promises=True)
    return None


def read_verilog_modules(design: Design) -> dict[str, RtlilModule] | None:
    script = _script("literal_contents.ys") + _script("word_level.ys")
    with scratch_folder() as folder:
        log = by_read_verilog(design, script, folder, _SECONDS, verbatim=True)
        return None if log is None else _modules(folder)


def _by_slang(
    design: Design, code: Code, frozen: Sequence[FrozenBlock], *, has_promises: bool
) -> TransitionSystem:
    with scratch_folder() as folder:
        by_read_slang(code, _script("word_level.ys"), folder, _SECONDS, verbatim=True)
        modules = _modules(folder)
    try:
        netlist = flatten(modules, design.top, source_facts.written_x(code), frozen)
        source_facts.refuse_lost(code, netlist)
        return _lowered(netlist, design, has_promises=has_promises)
    except InputError as error:
        place = error.place or code.place(code.parsed.top.definition)
        raise InputError(error.cause, place, error.fix) from None


def _lowered(netlist: WordNetlist, design: Design, *, has_promises: bool) -> TransitionSystem:
    texts, code = stage(design).texts, with_stubs(design)

    @functools.cache
    def lines_of(name: str) -> list[str]:
        return texts[name].split("\n")

    def text_at(source: str) -> str:
        if not (found := _SOURCE_LINE.match(source)):
            return ""
        if found[1] not in texts:
            return "a value of a two-state type"
        line = int(found[2])
        return " ".join("".join(lines_of(found[1])[line - 1 : line]).split())

    is_parallel = has_promises and any(map(_PARALLEL.search, texts.values()))
    facts = source_facts.written_x(code), source_facts.box_parameters(code)
    expand_small_memories(netlist)
    return lower(netlist, SourceView(text_at, is_parallel, *facts))


def _script(name: str) -> str:
    text = resources.files(__package__).joinpath(name).read_text()
    return text.replace("READABLE", readable_names())


def _modules(folder: Path) -> dict[str, RtlilModule]:
    text = (folder / "design.il").read_text(encoding="latin-1")
    return read_rtlil(text.replace(ESCAPED_DOLLAR[1:], "$"))
