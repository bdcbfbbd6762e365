"""Runs a recipe on a design, once: netlists are cached by content and tool version."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path

from rtlevolve.core.digest import digest
from rtlevolve.core.errors import ToolError
from rtlevolve.design.design import Design
from rtlevolve.design.frontend import run_on_design
from rtlevolve.score import cache
from rtlevolve.score.liberty.cell import Cell
from rtlevolve.score.liberty.library import Library, generic_cells
from rtlevolve.score.netlist import BOX, Netlist, UnpricedError, read_netlist
from rtlevolve.score.recipes import Recipe, step
from rtlevolve.score.reorder import reorder
from rtlevolve.tools.process import scratch_folder
from rtlevolve.tools.yosys import run_yosys, yosys_version


def synthesise(
    design: Design, recipe: Recipe, library: Library, seconds: float, order: int = 0
) -> Netlist:
    """Any `order` but 0 first shuffles the design harmlessly. A failure is a ToolError."""
    script, files = recipe.filled(library, design.top)

    def run(folder: Path) -> None:
        _write(files, folder)
        if not order:
            run_on_design(design, _before(design) + script + _after(design), folder, seconds)
            return
        words = folder / "words.il"
        run_on_design(design, f"{_before(design)}write_rtlil {words.name}", folder, seconds)
        words.write_text(reorder(words.read_text("latin-1"), order), "latin-1")
        run_yosys(f"read_rtlil {words.name}\n{script}{_after(design)}", folder, seconds)

    return _cached(design, (recipe.key, library.key, order), run, library)


def as_written(design: Design, seconds: float) -> Netlist:
    """The design in plain gates, with no optimization that could go wrong."""
    plain = step("as_written")
    script = _before(design) + plain.script + _after(design)

    def run(folder: Path) -> None:
        _write(dict(plain.files), folder)
        run_on_design(design, script, folder, seconds)

    return _cached(design, plain.key, run, generic_cells())


def _write(files: Mapping[str, str], folder: Path) -> None:
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


def _before(design: Design) -> str:
    boxes = "".join(f"chtype -map {name} {BOX}{name}\n" for name in design.blackboxes)
    return boxes + step("prepare").script


def _after(design: Design) -> str:
    return step("finish").script.replace("{top}", design.top)


def _cached(
    design: Design, how: object, run: Callable[[Path], object], cells: Mapping[str, Cell]
) -> Netlist:
    key = digest("netlist", design.key, how, _before(design), _after(design), yosys_version())
    if (stored := cache.fetch(key)) is not None:
        return Netlist.decode(stored)
    with scratch_folder() as folder:
        run(folder)
        try:
            written = json.loads((folder / "netlist.json").read_text("utf-8", errors="replace"))
            netlist = read_netlist(written, design.top, cells)
        except (OSError, ValueError):
            raise ToolError("Yosys ended without writing a netlist") from None
        except UnpricedError as error:
            raise ToolError(str(error)) from None
    cache.store(key, netlist.encode())
    return netlist
