"""Which modules a design declares, where, and at which parameter values it uses them."""

import functools
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from pyslang import ast, syntax

from rtlevolve.hdl.design import MOST_REMEMBERED, Design
from rtlevolve.hdl.elaboration.elaborated import nodes
from rtlevolve.hdl.slang import Parsed, Span, parse

Values = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Use:
    """A module at one set of parameter values."""

    module: str
    overrides: Values | None
    """None where it cannot be a top: it is given a type, an array or an interface."""
    owner: "Use | None"
    """What instantiates it. None for the top."""

    def standalone(self) -> "Use":
        """Itself, or else the nearest module above it that can be a top."""
        return self.owner.standalone() if self.overrides is None and self.owner else self

    def as_top(self, design: Design) -> Design:
        use = self.standalone()
        return replace(design, top=use.module, parameters=use.overrides or ())


@functools.lru_cache(maxsize=MOST_REMEMBERED)
def module_uses(design: Design) -> Mapping[Use, int]:
    """The top first, then everything under it, each with its number of instances."""
    parsed = parse(design)
    counts: Counter[Use] = Counter()
    inside: dict[Use, Counter[Use]] = {}
    forced = defparam_names(parsed)

    def count(instance: Any, use: Use) -> Counter[Use]:
        if use.overrides is None or use not in inside:
            total = Counter([use])
            for child in instances_in(instance.body):
                if child.definition.name not in design.blackboxes:
                    total += count(
                        child, Use(child.definition.name, _overrides(child, forced), use)
                    )
            inside[use] = total
        return inside[use]

    counts += count(parsed.top, Use(design.top, design.parameters, None))
    return counts


@functools.lru_cache(maxsize=MOST_REMEMBERED)
def instance_count(design: Design) -> int:
    return sum(module_uses(design).values())


@functools.lru_cache(maxsize=MOST_REMEMBERED)
def module_spans(design: Design) -> Mapping[str, Span]:
    """From `module` to `endmodule`, for each that stands whole in one file's active text."""
    parsed = parse(design)
    return {
        member.header.name.valueText: span
        for member in parsed.tree.root.members
        if member.kind == syntax.SyntaxKind.ModuleDeclaration
        and (span := parsed.span(member.sourceRange)) is not None
    }


def confined(gold: Design, gate: Design) -> Design:
    """`gate`, with the modules that its top does not use as they are in `gold`.

    An edit may change a module together with its parent; this is the module's own share of it.
    """
    old, new, texts = module_spans(gold), module_spans(gate), dict(gate.texts)
    outside = (old.keys() & new.keys()) - {use.module for use in module_uses(gate)}
    for name in sorted(outside, key=new.__getitem__, reverse=True):
        a, b = old[name], new[name]
        before = gold.texts[a.path][a.start : a.end]
        texts[b.path] = texts[b.path][: b.start] + before + texts[b.path][b.end :]
    return gate.with_texts(texts)


def literal(parameter: Any) -> str | None:
    """A parameter's value as `-G` takes it, with its width and sign; None if it cannot."""
    if parameter.kind != ast.SymbolKind.Parameter:
        return None
    value = parameter.value.value
    if parameter.type.isString:
        return f'"{value}"' if re.fullmatch(r"[\w.-]*", value or "", re.ASCII) else None
    if not parameter.type.isIntegral or value is None or value.hasUnknown:
        return None
    if value.bitWidth == 32 and value.isSigned:
        return str(int(value))
    sign = "s" if value.isSigned else ""
    return f"{value.bitWidth}'{sign}h{int(value) % (1 << value.bitWidth):x}"


def defparam_names(parsed: Parsed) -> set[str]:
    """Slang does not count a parameter that a `defparam` sets as overridden."""
    found = nodes(parsed.tree.root, syntax.SyntaxKind.DefParamAssignment)
    return {each.name.getLastToken().valueText for each in found}


def given_parameters(instance: Any, forced: set[str]) -> list[Any]:
    settable = (each for each in instance.body.parameters if not each.isLocalParam)
    return [each for each in settable if each.isOverridden or each.name in forced]


def instances_in(scope: Any) -> list[Any]:
    found = []
    for member in scope:
        if member.kind == ast.SymbolKind.Instance:
            found += [member] if member.isModule else []
        elif member.kind == ast.SymbolKind.GenerateBlock:
            found += [] if member.isUninstantiated else instances_in(member)
        elif member.kind in (ast.SymbolKind.GenerateBlockArray, ast.SymbolKind.InstanceArray):
            found += instances_in(member)
    return found


def _overrides(instance: Any, forced: set[str]) -> Values | None:
    if any(port.kind == ast.SymbolKind.InterfacePort for port in instance.body.portList):
        return None
    values = []
    for parameter in given_parameters(instance, forced):
        if (value := literal(parameter)) is None:
            return None
        values.append((str(parameter.name), value))
    return tuple(values)
