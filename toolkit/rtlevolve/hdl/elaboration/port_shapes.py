"""How the top's inputs divide into elements and members, which waveforms may hold one by one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pyslang import ast

from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.elaborated import indices
from rtlevolve.hdl.slang import parse


@dataclass(frozen=True)
class PortShape:
    width: int
    parts: tuple[tuple[str, "PortShape"], ...] = ()
    """Most significant first, each with what selects it: `[0]` or `.name`."""
    is_packed: bool = True

    def vectors(self, within: str = "") -> Iterator[tuple[str, int]]:
        """What selects each of the largest parts that are packed, and its width."""
        if self.is_packed:
            yield within, self.width
        else:
            for select, part in self.parts:
                yield from part.vectors(within + select)


def input_shapes(design: Design) -> Mapping[str, PortShape]:
    parsed = parse(design)
    return {
        port.name: _shape(port.type)
        for port in parsed.top.body.portList
        if port.kind == ast.SymbolKind.Port and port.direction != ast.ArgumentDirection.Out
    }


def signal_names(design: Design) -> list[str]:
    """The top's own nets and variables, its ports among them."""
    parsed, kinds = parse(design), (ast.SymbolKind.Net, ast.SymbolKind.Variable)
    return [member.name for member in parsed.top.body if member.kind in kinds]


def _shape(declared: Any) -> PortShape:
    kind, parts = declared.canonicalType, []
    if kind.isStruct:
        fields = (member for member in kind if member.kind == ast.SymbolKind.Field)
        parts = [(f".{field.name}", _shape(field.type)) for field in fields]
    elif kind.isArray and kind.hasFixedRange:
        element = _shape(kind.arrayElementType)
        if kind.isUnpackedArray or element.width > 1:
            parts = [(f"[{index}]", element) for index in indices(kind.range)]
    return PortShape(kind.bitstreamWidth, tuple(parts), kind.isIntegral)
