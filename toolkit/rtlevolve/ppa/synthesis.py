"""Runs recipes on a design, each once: netlists are cached by content and tool version."""

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from rtlevolve.core.digest import digest
from rtlevolve.core.errors import InputError, ToolError
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.hierarchy import module_uses
from rtlevolve.hdl.lexical import IDENTIFIER
from rtlevolve.hdl.reading.frontend import run_on_design
from rtlevolve.ppa.circuit import GateCircuit, LoopError
from rtlevolve.ppa.flows.flow import SynthesisProgram
from rtlevolve.ppa.liberty.cell import Cell
from rtlevolve.ppa.liberty.library import Library, generic_cells
from rtlevolve.ppa.netlist import BOX, Netlist, UnpricedError, read_netlist
from rtlevolve.ppa.recipes import Recipe, step
from rtlevolve.ppa.reorder import MARK, reorder
from rtlevolve.ppa.reported import FIGURES, Reported
from rtlevolve.tools import cache
from rtlevolve.tools.scratch import scratch_folder
from rtlevolve.tools.yosys import run_yosys, yosys_version

LARGE = 16_000
"""Plain gates above which a design's repeated modules are synthesised once, and copied."""
_REPEATED = 4
_WORTH_KEEPING = 200
"""Gates in a module. In a smaller one, too much is lost at the ports."""
_READ_SECONDS = 600
_NETLIST = "netlist.json"
_READERS = (
    *("hdl/*.py", "hdl/sources/*.py", "hdl/elaboration/*.py", "hdl/reading/*.py"),
    *("ppa/netlist.py", "ppa/reorder.py", "ppa/liberty/*.py", "ppa/flows/librelane.py"),
)


@dataclass(frozen=True)
class ProgramOutput:
    circuit: GateCircuit | None
    reported: Reported
    seconds: float


@dataclass(frozen=True)
class Synthesiser:
    library: Library
    seconds: float = _READ_SECONDS
    kept: tuple[str, ...] = ()
    """Modules that are not flattened into their parents."""

    @classmethod
    def fitted_to(cls, design: Design, library: Library) -> Self:
        """With a time limit and a hierarchy that suit this design and its rewrites."""
        uses = module_uses(design).items()
        names = {use.module for use, count in uses if count >= _REPEATED}
        whole = cls(library, kept=tuple(sorted(filter(IDENTIFIER.fullmatch, names))))
        netlist = whole._as_written(design)
        gates = len(netlist.kinds)
        kept = [
            n for n in whole.kept if gates > LARGE and netlist.parts.get(n, 0) >= _WORTH_KEEPING
        ]
        return replace(whole, seconds=30 + gates / 100, kept=tuple(kept))

    def mapped(self, design: Design, recipe: Recipe, order: int = 0) -> GateCircuit:
        """Any `order` but 0 first shuffles the design harmlessly. A failure is a ToolError."""
        script, files = recipe.filled(self.library, design.top)
        before, after = self._before(design, ""), _after(design)

        def run(folder: Path) -> None:
            _write(files, folder)
            saved = folder / "saved.il"
            start, _, rest = script.rpartition(MARK)
            first = f"{start}write_rtlil {saved.name}" if order else script + after
            run_on_design(design, before + first, folder, self.seconds, readers=recipe.readers)
            if order:
                saved.write_text(reorder(saved.read_text("latin-1"), order), "latin-1")
                run_yosys(f"read_rtlil {saved.name}\n{rest}{after}", folder, self.seconds)

        how = before, recipe.key, after, self.library.key, order
        return self._circuit(_cached(design, how, run, self.library))

    def produced(self, design: Design, program: SynthesisProgram) -> ProgramOutput:
        """What a program other than our Yosys makes of the design. A failure is a ToolError."""
        key = _key(design, (program.key, self.library.key))
        if (stored := cache.fetch(key)) is None:
            began = time.monotonic()
            with scratch_folder() as folder:
                program.run(design, folder, self.seconds)
                netlist, figures = folder / _NETLIST, folder / FIGURES
                mapped = netlist.exists() and _read(netlist, design, self.library).encode().decode()
                stated = figures.exists() and Reported.parse(figures.read_bytes()).model_dump()
            stored = json.dumps([mapped, stated, time.monotonic() - began]).encode()
            cache.store(key, stored)
        mapped, stated, seconds = json.loads(stored)
        circuit = self._circuit(Netlist.decode(mapped.encode())) if mapped else None
        return ProgramOutput(circuit, Reported(**stated or {}), seconds)

    def _circuit(self, netlist: Netlist) -> GateCircuit:
        try:
            return GateCircuit(netlist, self.library)
        except LoopError:
            raise ToolError("its netlist has a combinational loop") from None

    def plain(self, design: Design) -> GateCircuit:
        """The design in plain gates, with no optimization that could go wrong."""
        try:
            return GateCircuit(self._as_written(design), generic_cells())
        except LoopError:
            cause = "the design has a combinational loop, so it has no delay"
            fix = "break the loop, or set its module aside with --blackbox"
            raise InputError(cause, fix=fix) from None

    def _as_written(self, design: Design) -> Netlist:
        plain = step("as_written")
        script = self._before(design, step("unkeep").script) + plain.script + _after(design)

        def run(folder: Path) -> None:
            _write(dict(plain.files), folder)
            run_on_design(design, script, folder, _READ_SECONDS)

        return _cached(design, (script, plain.key), run, generic_cells())

    def _before(self, design: Design, first: str) -> str:
        boxes = [f"chtype -map {name} {BOX}{name}\n" for name in design.blackboxes]
        kept = [
            f"setattr -mod -set keep_hierarchy 1 {name} $paramod*\\{name} $paramod\\{name}\\*\n"
            for name in self.kept
        ]
        return "".join([first, *boxes, *kept, step("prepare").script])


def _after(design: Design) -> str:
    return step("finish").script.replace("{top}", design.top)


def _write(files: Mapping[str, str], folder: Path) -> None:
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


def _key(design: Design, how: object) -> str:
    return digest("netlist", design.key, how, yosys_version(), cache.code_version(*_READERS))


def _cached(
    design: Design, how: object, run: Callable[[Path], None], cells: Mapping[str, Cell]
) -> Netlist:
    key = _key(design, how)
    if (stored := cache.fetch(key)) is not None:
        return Netlist.decode(stored)
    began = time.monotonic()
    with scratch_folder() as folder:
        run(folder)
        netlist = _read(folder / _NETLIST, design, cells)
    netlist = replace(netlist, seconds=time.monotonic() - began)
    cache.store(key, netlist.encode())
    return netlist


def _read(path: Path, design: Design, cells: Mapping[str, Cell]) -> Netlist:
    try:
        written = json.loads(path.read_text("utf-8", errors="replace"))
    except (OSError, ValueError):
        raise ToolError("Yosys ended without writing a netlist") from None
    try:
        return read_netlist(written, design.top, cells)
    except UnpricedError as error:
        raise ToolError(str(error)) from None
