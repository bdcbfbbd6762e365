"""What an instance may rely on: a module's ports and parameters, as they are declared."""

import functools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pyslang import ast, syntax

from rtlevolve.equiv.screen.instances import bodies
from rtlevolve.equiv.screen.tokens import spelling, type_name
from rtlevolve.hdl.design import MOST_REMEMBERED, Design
from rtlevolve.hdl.elaboration.elaborated import nodes
from rtlevolve.hdl.elaboration.hierarchy import module_uses
from rtlevolve.hdl.elaboration.instantiations import instantiations
from rtlevolve.hdl.elaboration.symbols import default_of
from rtlevolve.hdl.slang import parse

_Kind = syntax.SyntaxKind
_DIRECTIONS = {"In": "input", "Out": "output", "InOut": "inout", "Ref": "ref"}


@dataclass(frozen=True)
class _Interface:
    ports: Mapping[str, str]
    """In order: each one's direction and type, at these parameter values."""
    ranges: Mapping[str, str]
    """Each port's ranges and named type as written, which hold at all parameter values."""
    parameters: Mapping[str, str]
    """In order, as written."""
    optional: Collection[str]
    """The parameters that have a default."""


def differences(gold: Design, gate: Design, *, as_patch: bool = False) -> list[str]:
    """Between the two tops, and between the modules of one name under them.

    A patch may give a submodule more parameters, if no instance that is written can tell.
    """
    old, new = _interfaces(gold), _interfaces(gate)
    by_module = {module: each for (module, _), each in new.items()}
    found: list[str] = []
    for (module, values), before in old.items():
        is_top = module == gold.top
        same = next(iter(new.values())) if is_top else new.get((module, values))
        if after := same or by_module.get(module):
            ports = list(_changes("port", module, before.ports, after.ports)) if same else []
            found += ports or _changes("port", module, before.ranges, after.ranges)
            if not (as_patch and _only_appends(before, after) and _is_submodule(gold, module)):
                found += _changes("parameter", module, before.parameters, after.parameters)
    return list(dict.fromkeys(found))


def _only_appends(before: _Interface, after: _Interface) -> bool:
    old, new = [*before.parameters.items()], [*after.parameters.items()]
    added = [name for name, _ in new[len(old) :]]
    return bool(added) and new[: len(old)] == old and all(name in after.optional for name in added)


def _is_submodule(design: Design, module: str) -> bool:
    """And one that can be a top, since only a proof of it alone covers a new default."""
    is_instantiated = any(each.module == module for each in instantiations(design))
    uses = (use for use in module_uses(design) if use.module == module)
    return is_instantiated and all(use.overrides is not None for use in uses)


def _changes(
    what: str, module: str, old: Mapping[str, str], new: Mapping[str, str]
) -> Iterator[str]:
    for name in {**old, **new}:
        if (before := old.get(name, "missing")) != (after := new.get(name, "missing")):
            yield (
                f"{what} {name} of {module} is {before} in the original and {after} in the rewrite"
            )
    if [name for name in old if name in new] != [name for name in new if name in old]:
        yield f"the {what}s of {module} are in another order"


@functools.lru_cache(maxsize=MOST_REMEMBERED)
def _interfaces(design: Design) -> dict[tuple[str, tuple[str, ...]], _Interface]:
    """By module and parameter values. The top comes first."""
    found = {}
    for _, body in bodies(parse(design)):
        settable = (p for p in body.parameters if not p.isLocalParam)
        values = tuple(str(p.value if hasattr(p, "value") else p.targetType.type) for p in settable)
        if (key := (body.definition.name, values)) not in found:
            found[key] = _interface(body)
    return found


def _interface(body: Any) -> _Interface:
    ports = {port.name or f"number {n}": port for n, port in enumerate(body.portList, 1)}
    return _Interface(
        {name: _port(port) for name, port in ports.items()},
        {name: _port_as_written(port) for name, port in ports.items()},
        {p.name: _parameter(p) for p in body.parameters if not p.isLocalParam},
        {p.name for p in body.parameters if default_of(p)},
    )


def _port(port: Any) -> str:
    if port.kind == ast.SymbolKind.InterfacePort:
        return f"`{getattr(port.interfaceDef, 'name', 'interface')}.{port.modport}`"
    return f"`{_DIRECTIONS[port.direction.name]} {type_name(port.type)}`"


def _port_as_written(port: Any) -> str:
    inside = getattr(port, "internalSymbol", None)
    written = inside and inside.declaredType.typeSyntax
    parts = []
    if written:
        is_named = written.kind == _Kind.NamedType
        parts += [written] if is_named else nodes(written, _Kind.VariableDimension)
    if inside and inside.syntax and inside.syntax.kind == _Kind.Declarator:
        parts += nodes(inside.syntax, _Kind.VariableDimension)
        # On an input, it is the value that an open connection gets.
        parts += [inside.syntax.initializer] * (port.direction == ast.ArgumentDirection.In)
    text = " ".join(spelling(part) for part in parts if part)
    return f"declared with `{text}`" if text else "declared with no range"


def _parameter(parameter: Any) -> str:
    if (declarator := parameter.syntax) is None:
        return "of no stated type"
    kind = getattr(declarator.parent, "type", None)
    return f"`{' '.join(filter(None, (kind and spelling(kind), spelling(declarator))))}`"
