"""Reads Liberty files into one library group, and sets aside the cells that cannot be read."""

import contextlib
import gzip
import io
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from rtlevolve.core.errors import InputError
from rtlevolve.core.text import decode, line_of
from rtlevolve.ppa.liberty import syntax
from rtlevolve.ppa.liberty.cell import Cell
from rtlevolve.ppa.liberty.merging import Adapter
from rtlevolve.ppa.liberty.reader import Reader, Units
from rtlevolve.ppa.liberty.syntax import Group, MalformedError

MOST_BYTES = 1 << 30


@dataclass(frozen=True)
class Fault:
    """Why a cell cannot be read."""

    cell: str
    file: int
    line: int
    cause: str


@dataclass
class Merged:
    name: str
    header: Group
    """The library group, less its cells."""
    first_units: Units
    groups: dict[str, Group] = field(default_factory=dict)
    cells: list[Cell] = field(default_factory=list)
    rewritten: list[str] = field(default_factory=list)
    """The groups that were put into other units, or cut down to their pins."""
    faults: list[Fault] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Part:
    """One library group of one file."""

    file: int
    path: str
    text: str
    library: Group
    reader: Reader


def merge(files: Sequence[tuple[str, bytes]]) -> Merged:
    """The largest library gives the units, the voltage and the wire load."""
    parts = [part for number, file in enumerate(files) for part in _parts(number, *file)]
    host = max(parts, key=lambda part: len(part.library.all("cell")))
    shared = [group for group in host.library.groups if group.kind != "cell"]
    name = host.library.name + f" and {len(parts) - 1} more" * (len(parts) > 1)
    merged = Merged(name, replace(host.library, groups=shared), Units.of(parts[0].library))
    for number, part in enumerate(parts):
        adapter = None if part is host else Adapter(part.library, host.library, f"_lib{number}")
        _add_cells(merged, part, adapter)
        with _placed(part.path, part.text):
            shared += adapter.shared() if adapter else ()
        if part.reader.voltage and abs(part.reader.voltage - host.reader.voltage) > 1e-6:
            merged.notes.append(
                f"the library {part.library.name} is at {part.reader.voltage:g} V, but nets are "
                f"taken to switch at the {host.reader.voltage:g} V of {host.library.name}"
            )
    return merged


def _add_cells(merged: Merged, part: _Part, adapter: Adapter | None) -> None:
    counts = Counter[bool]()
    for group in part.library.all("cell"):
        counts[is_known := group.name in merged.groups] += 1
        if is_known:
            continue
        try:
            cell = part.reader.cell(group)
            if adapter:
                adapter.adapt(group)
        except MalformedError as error:
            line = line_of(part.text, error.offset)
            merged.faults.append(Fault(group.name, part.file, line, error.cause))
            merged.groups[group.name] = _outline(group)
            merged.rewritten.append(group.name)
            continue
        merged.groups[group.name] = group
        merged.cells.append(cell)
        if adapter:
            merged.rewritten.append(group.name)
    if counts[True]:
        merged.notes.append(
            f"{counts[True]} of the {counts.total()} cells of the library {part.library.name} "
            "were given before, and the first figures count"
        )


def _outline(cell: Group) -> Group:
    """Its pins alone, so that a netlist may still hold it, as a black box."""
    pins = [
        Group("pin", pin.arguments, {"direction": pin.values.get("direction", "input")})
        for pin in cell.all("pin")
    ]
    return Group("cell", cell.arguments, {"dont_use": "true"}, groups=pins)


def _parts(number: int, path: str, data: bytes) -> Iterator[_Part]:
    text = _decode(data, path)
    with _placed(path, text):
        libraries = [each for each in syntax.parse(text).all("library") if each.all("cell")]
        if not libraries:
            raise MalformedError("there is no library group with cells", 0)
        for library in libraries:
            reader = Reader(library)
            # Read here, where a fault in them can still be given a line.
            _ = reader.voltage, reader.wire_loads
            yield _Part(number, path, text, library, reader)


@contextlib.contextmanager
def _placed(path: str, text: str) -> Iterator[None]:
    try:
        yield
    except MalformedError as error:
        raise error.placed(path, text) from None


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
    return text.replace("\r\n", "\n").replace("\r", "\n")
