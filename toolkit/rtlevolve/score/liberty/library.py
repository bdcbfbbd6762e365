"""A Liberty library: parsed and trimmed once, then cheap to load and to send to a worker."""

import functools
import gzip
import hashlib
import io
import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from rtlevolve.core.data import data_folder
from rtlevolve.core.digest import digest
from rtlevolve.core.errors import InputError
from rtlevolve.core.text import decode
from rtlevolve.score.liberty import selection, syntax
from rtlevolve.score.liberty.bundled import bundled_liberty
from rtlevolve.score.liberty.cell import Cell
from rtlevolve.score.liberty.reader import Reader
from rtlevolve.score.liberty.syntax import MalformedError
from rtlevolve.tools import cache
from rtlevolve.tools.memory import uncollected

MOST_BYTES = 1 << 30
_NOT_FOR_SYNTHESIS = frozenset(
    "internal_power leakage_power pg_pin dynamic_current leakage_current "  # noqa: SIM905
    "output_current_rise output_current_fall receiver_capacitance ccsn_first_stage "
    "ccsn_last_stage receiver_capacitance1_rise receiver_capacitance1_fall "
    "receiver_capacitance2_rise receiver_capacitance2_fall normalized_driver_waveform".split()
)
_NOT_FOR_SCORING = _NOT_FOR_SYNTHESIS - {"internal_power", "leakage_power", "pg_pin"}


class Library(Mapping[str, Cell]):
    """Cells are kept as text and read when first asked for, since a netlist uses few of them."""

    def __init__(self, key: str, packed: bytes) -> None:
        stored = json.loads(zlib.decompress(packed))
        self._packed = packed
        self.key = key
        self.name: str = stored["name"]
        self.load: float = stored["load"]
        """What an output is taken to drive, in pF."""
        self.slew: float = stored["slew"]
        """How inputs and clocks are taken to arrive, in ns."""
        self.has_power: bool = stored["has_power"]
        self.sizes: list[list[str]] = stored["sizes"]
        """The cells that synthesis may choose, in groups that differ only in size."""
        self.buffer: str = stored["buffer"]
        self.full_adder: str | None = stored["full_adder"]
        self.clock_gate: str | None = stored["clock_gate"]
        self.storage: list[str] = stored["storage"]
        """Which of "flip-flop" and "latch" it has."""
        self.gate_clocks: str = stored["gate_clocks"]
        """The Yosys command that gates clocks with this library's cell."""
        self._stored = stored
        self._reader = Reader(syntax.parse(stored["header"]).groups[0])
        self._cells: dict[str, Cell] = {}
        self.voltage = self._reader.voltage
        self.wire_loads = self._reader.wire_loads

    @functools.cached_property
    def files(self) -> dict[str, str]:
        """What recipes map onto, by file name."""
        start, texts = self._stored["header"].removesuffix("}\n"), self._stored["for_synthesis"]
        subsets = {
            file: "".join([start, *(texts[name] for name in names), "}\n"])
            for file, names in self._stored["subsets"].items()
        }
        return {**subsets, **self._stored["files"]}

    def __iter__(self) -> Iterator[str]:
        yield from (self._stored["cells"])

    def __len__(self) -> int:
        return len(self._stored["cells"])

    def __contains__(self, name: object) -> bool:
        return name in self._stored["cells"]

    def __getitem__(self, name: str) -> Cell:
        if name not in self._cells:
            group = syntax.parse(self._stored["cells"][name]).groups[0]
            self._cells[name] = self._reader.cell(group)
        return self._cells[name]

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Library) and other.key == self.key

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, (self.key, self._packed)


@functools.lru_cache(maxsize=4)
def _unpack(key: str, packed: bytes) -> Library:
    return Library(key, packed)


def load_library(path: str | Path | None = None) -> Library:
    """A Liberty file, plain or gzipped, or else the bundled library."""
    if path is None:
        return _from_bytes(bundled_liberty().encode(), "the bundled library")
    try:
        with Path(path).open("rb") as stream:
            data = stream.read(MOST_BYTES + 1)
    except OSError as error:
        cause = (error.strerror or "cannot be read").lower()
        raise InputError(cause, str(path), "check the path of the Liberty file") from None
    return _from_bytes(data, str(path))


@functools.cache
def generic_cells() -> dict[str, Cell]:
    """Yosys's own gates, in which a design is simulated as written."""
    (library,) = syntax.parse((data_folder("synth") / "generic.lib").read_text("utf-8")).groups
    return {group.name: Reader(library).cell(group) for group in library.groups}


@functools.lru_cache(maxsize=4)
def _from_bytes(data: bytes, path: str) -> Library:
    code = cache.code_version("score/liberty/*.py")
    key = digest("library", code, hashlib.blake2b(data).hexdigest())
    if (packed := cache.fetch(key)) is None:
        text = _decode(data, path)
        try:
            packed = zlib.compress(json.dumps(_digest_library(text, path)).encode(), 1)
        except MalformedError as error:
            raise error.placed(path, text) from None
        cache.store(key, packed, is_packed=True)
    return _unpack(key, packed)


def _decode(data: bytes, path: str) -> str:
    if data.startswith(b"\x1f\x8b"):
        try:
            with gzip.open(io.BytesIO(data)) as stream:
                data = stream.read(MOST_BYTES + 1)
        except (OSError, EOFError, zlib.error):
            raise InputError(
                "the gzip file is damaged or cut short", path, "copy it again"
            ) from None
    if len(data) > MOST_BYTES:
        raise InputError(f"the library is over {MOST_BYTES >> 30} GiB", path, "use its NLDM form")
    try:
        text = decode(path, data).text
    except InputError as error:
        raise InputError(
            error.cause, path, "give Liberty text (.lib), not a compiled .db"
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\u00a0", " ")


@uncollected()
def _digest_library(text: str, path: str) -> dict[str, Any]:
    library = syntax.parse(text).first("library")
    if library is None or not library.all("cell"):
        raise MalformedError("there is no library group with cells", 0)
    reader = Reader(library)
    groups = {group.name: group for group in library.all("cell")}
    cells = [reader.cell(group) for group in groups.values()]
    # Read here, where a fault in them can still be given a line.
    voltage, _ = reader.voltage, reader.wire_loads
    chosen = selection.select(cells, path)
    sizes = defaultdict(list)
    for cell in chosen.usable:
        sizes[len(cell.inputs), cell.behaviour].append(cell.name)
    shared = [group for group in library.groups if group.kind != "cell"]

    def trimmed(kept: Iterable[Cell], *without: str) -> str:
        view = replace(library, groups=[*shared, *(groups[cell.name] for cell in kept)])
        return view.write(_NOT_FOR_SYNTHESIS | set(without))

    return {
        "name": library.name,
        "header": trimmed([]),
        "cells": {name: group.write(_NOT_FOR_SCORING) for name, group in groups.items()},
        "load": chosen.load,
        "slew": chosen.slew,
        "has_power": voltage > 0 and any(cell.energies for cell in chosen.smallest),
        "sizes": list(sizes.values()),
        "buffer": chosen.buffer.name,
        "full_adder": chosen.full_adder and chosen.full_adder.name,
        "clock_gate": chosen.clock_gate and chosen.clock_gate.name,
        "storage": sorted(
            {
                "flip-flop" if c.behaviour and c.behaviour.clock else "latch"
                for c in chosen.registers
            }
        ),
        "gate_clocks": selection.clock_gate_command(chosen),
        "for_synthesis": {name: group.write(_NOT_FOR_SYNTHESIS) for name, group in groups.items()},
        "subsets": {
            "all.lib": list(groups),
            "usable.lib": [cell.name for cell in chosen.usable],
            "sizes.lib": [cell.name for cell in chosen.sizes],
        },
        "files": {
            "registers.lib": trimmed(chosen.registers, "timing"),
            "gates.genlib": selection.genlib(chosen),
            "cells.vh": selection.adder_macro(chosen),
            "ports.constr": f"set_driving_cell {chosen.buffer.name}\n"
            f"set_load {1000 * chosen.load:g}\n",
        },
    }
