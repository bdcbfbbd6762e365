"""A Liberty library: parsed and trimmed once, then cheap to load and to send to a worker."""

import functools
import hashlib
import pickle
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, fields, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from rtlevolve.core.data import data_folder
from rtlevolve.core.digest import digest
from rtlevolve.core.errors import InputError
from rtlevolve.core.text import read_bytes
from rtlevolve.core.wording import first_few
from rtlevolve.ppa.liberty import selection, syntax
from rtlevolve.ppa.liberty.bundled import bundled_liberty
from rtlevolve.ppa.liberty.cell import Cell, Table
from rtlevolve.ppa.liberty.files import MOST_BYTES, Fault, Merged, merge
from rtlevolve.ppa.liberty.reader import Reader, Units
from rtlevolve.tools import cache
from rtlevolve.tools.memory import uncollected

_MOST_NAMED = 8
_NOT_FOR_SYNTHESIS = frozenset(
    "internal_power leakage_power pg_pin dynamic_current leakage_current "  # noqa: SIM905
    "output_current_rise output_current_fall receiver_capacitance ccsn_first_stage "
    "ccsn_last_stage receiver_capacitance1_rise receiver_capacitance1_fall "
    "receiver_capacitance2_rise receiver_capacitance2_fall normalized_driver_waveform".split()
)


@dataclass(frozen=True, eq=False, repr=False)
class Library(Mapping[str, Cell]):
    key: str
    paths: tuple[str, ...]
    name: str
    units: Units
    """Those of its first file, in which an SDC is written."""
    voltage: float
    wire_loads: Table | None
    has_power: bool
    load: float
    """What an output is taken to drive, in pF."""
    slew: float
    """How inputs and clocks are taken to arrive, in ns."""
    excluded: frozenset[str]
    """The cells that the user's patterns match."""
    sizes: list[list[str]]
    """The cells that synthesis may choose, in groups that differ only in size."""
    buffer: str
    full_adder: str | None
    clock_gate: str | None
    ties: list[str]
    """The usable cells that drive constants."""
    registers: list[str]
    """The usable flip-flops and latches."""
    storage: list[str]
    """Which of "flip-flop" and "latch" it has."""
    gate_clocks: str
    """The Yosys command that gates clocks with this library's cell."""

    _remarks: list[str]
    _faults: list[Fault]
    _pickled: dict[str, bytes]
    """Each cell is unpacked when first asked for, since a netlist uses few of them."""
    _header: str
    _texts: dict[str, str]
    _subsets: dict[str, list[str]]
    _other_files: dict[str, str]

    @property
    def place(self) -> str:
        """Its files, for a message."""
        return ", ".join(self.paths)

    @property
    def notes(self) -> list[str]:
        """What the user should know: cells that cannot be used, patterns that match nothing."""
        notes = [
            f"the cell {f.cell} is not used: {self.paths[f.file]}:{f.line}: {f.cause}"
            for f in self._faults[:_MOST_NAMED]
        ]
        if rest := first_few([fault.cell for fault in self._faults[_MOST_NAMED:]], _MOST_NAMED):
            notes.append(f"more library cells cannot be read, and are not used: {rest}")
        return [*self._remarks, *notes]

    @functools.cached_property
    def files(self) -> dict[str, str]:
        """What recipes map onto, by file name. all.lib marks what is excluded as dont_use."""
        subsets = {file: self._text(names) for file, names in self._subsets.items()}
        return subsets | self._other_files

    def liberty_of(self, names: Iterable[str], *, timing: bool = True) -> str:
        """The text for synthesis of only these cells, in the library's order."""
        text = self._text(filter(set(names).__contains__, self))
        return text if timing else syntax.parse(text).groups[0].write({"timing"})

    def _text(self, names: Iterable[str]) -> str:
        cells = map(self._texts.__getitem__, names)
        return "".join([self._header.removesuffix("}\n"), *cells, "}\n"])

    @functools.cached_property
    def _cells(self) -> dict[str, Cell]:
        return {}

    def __iter__(self) -> Iterator[str]:
        return iter(self._pickled)

    def __len__(self) -> int:
        return len(self._pickled)

    def __contains__(self, name: object) -> bool:
        return name in self._pickled

    def __getitem__(self, name: str) -> Cell:
        if name not in self._cells:
            self._cells[name] = pickle.loads(self._pickled[name])
        return self._cells[name]

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Library) and other.key == self.key

    def __getstate__(self) -> dict[str, Any]:
        """Without what has been worked out since it was loaded."""
        return {each.name: getattr(self, each.name) for each in fields(self)}


def load_library(
    paths: str | Path | Sequence[str | Path] | None = None, dont_use: Sequence[str] = ()
) -> Library:
    """Liberty files, plain or gzipped, as one library; with none, the bundled library.

    Synthesis may choose no cell that a glob pattern of `dont_use` matches.
    """
    named = [paths] if isinstance(paths, str | Path) else paths or []
    files = tuple((path, read_bytes(path, MOST_BYTES)) for path in dict.fromkeys(map(str, named)))
    # Flows keep their lists of cells in one string.
    patterns = tuple(dict.fromkeys(" ".join(dont_use).replace(",", " ").split()))
    return _from_bytes(files or (("the bundled library", bundled_liberty().encode()),), patterns)


@functools.cache
def generic_cells() -> dict[str, Cell]:
    """Yosys's own gates, in which a design is simulated as written."""
    (library,) = syntax.parse((data_folder("synth") / "generic.lib").read_text("utf-8")).groups
    return {group.name: Reader(library).cell(group) for group in library.groups}


@functools.lru_cache(maxsize=4)
def _from_bytes(files: tuple[tuple[str, bytes], ...], dont_use: tuple[str, ...]) -> Library:
    code = cache.code_version("ppa/liberty/*.py")
    contents = [hashlib.blake2b(data).hexdigest() for _, data in files]
    key = digest("library", code, contents, dont_use)
    if packed := cache.fetch(key):
        stored: Library = pickle.loads(packed)
        return replace(stored, paths=tuple(path for path, _ in files))
    library = _prepared(key, files, dont_use)
    cache.store(key, pickle.dumps(library))
    return library


def _select(merged: Merged, excluded: Set[str], paths: Sequence[str]) -> selection.CellSelection:
    allowed = [cell for cell in merged.cells if cell.name not in excluded]
    if (lacking := selection.lacking(allowed)) is None:
        return selection.select(allowed)
    cause, place = f"the library has no usable {lacking}", ", ".join(paths)
    if selection.lacking(merged.cells) != lacking:
        raise InputError(f"--dont-use leaves no usable {lacking}", fix="narrow its patterns")
    for fault in merged.faults[:1]:
        cause = f"{cause}, and its cell {fault.cell} cannot be read: {fault.cause}"
        raise InputError(cause, f"{paths[fault.file]}:{fault.line}", "correct the cell")
    fix = (
        "give each file of the library its own --liberty; a usable cell has an area, a function "
        "and delay tables, and is not dont_use"
    )
    raise InputError(cause, place, fix)


def _notes(merged: Merged, matches: Mapping[str, Set[str]]) -> Iterator[str]:
    yield from merged.notes
    if idle := [f"'{pattern}'" for pattern, names in matches.items() if not names]:
        yield f"--dont-use matches no cell of the library with {first_few(idle, _MOST_NAMED)}"
    by_defect = defaultdict(list)
    for cell in merged.cells:
        if not any(cell.name in names for names in matches.values()):
            by_defect[selection.defect(cell)].append(cell.name)
    for defect, cells in by_defect.items():
        if defect:
            yield f"library cells that {defect} are not used: {first_few(cells, _MOST_NAMED)}"


@uncollected()
def _prepared(key: str, files: Sequence[tuple[str, bytes]], dont_use: Sequence[str]) -> Library:
    merged, paths = merge(files), tuple(path for path, _ in files)
    groups, header = merged.groups, merged.header
    # Other tools name a cell as library/cell.
    matches = {
        pattern: {name for name in groups if fnmatchcase(name, pattern.rpartition("/")[2])}
        for pattern in dont_use
    }
    excluded = set[str]().union(*matches.values())
    chosen = _select(merged, excluded, paths)
    sizes = defaultdict(list)
    for cell in chosen.usable:
        sizes[len(cell.inputs), cell.behaviour].append(cell.name)
    reader = Reader(header)
    cells = {cell.name: cell for cell in merged.cells}
    cells |= {name: reader.cell(groups[name]) for name in merged.rewritten}
    for name in excluded.union(cell.name for cell in merged.cells if selection.defect(cell)):
        groups[name].values["dont_use"] = "true"

    def trimmed(kept: Iterable[Cell], *without: str) -> str:
        view = replace(header, groups=[*header.groups, *(groups[cell.name] for cell in kept)])
        return view.write(_NOT_FOR_SYNTHESIS | set(without))

    kinds = {
        "flip-flop" if c.behaviour and c.behaviour.clock else "latch" for c in chosen.registers
    }
    return Library(
        key=key,
        paths=paths,
        name=merged.name,
        units=merged.first_units,
        voltage=reader.voltage,
        wire_loads=reader.wire_loads,
        has_power=reader.voltage > 0 and any(cell.energies for cell in chosen.smallest),
        load=chosen.load,
        slew=chosen.slew,
        excluded=frozenset(excluded),
        sizes=list(sizes.values()),
        buffer=chosen.buffer.name,
        full_adder=chosen.full_adder.name if chosen.full_adder else None,
        clock_gate=chosen.clock_gate.name if chosen.clock_gate else None,
        ties=[cell.name for cell in chosen.ties],
        registers=[cell.name for cell in chosen.registers],
        storage=sorted(kinds),
        gate_clocks=selection.clock_gate_command(chosen),
        _remarks=list(_notes(merged, matches)),
        _faults=merged.faults,
        _pickled={name: pickle.dumps(cells[name]) for name in groups},
        _header=trimmed([]),
        _texts={name: group.write(_NOT_FOR_SYNTHESIS) for name, group in groups.items()},
        _subsets={
            "all.lib": list(groups),
            "usable.lib": [cell.name for cell in chosen.usable],
            "sizes.lib": [cell.name for cell in chosen.sizes],
        },
        _other_files={
            "registers.lib": trimmed(chosen.registers, "timing"),
            "gates.genlib": selection.genlib(chosen),
            "cells.vh": selection.adder_macro(chosen),
            "ports.constr": f"set_driving_cell {chosen.buffer.name}\n"
            f"set_load {1000 * chosen.load:g}\n",
        },
    )
