"""The parameter values that a module has anywhere in the given files, under the top or not."""

import functools
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pyslang import ast

from rtlevolve.hdl import lexical
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.branches import other_branches
from rtlevolve.hdl.elaboration.closure import closure
from rtlevolve.hdl.elaboration.hierarchy import (
    defparam_names,
    given_parameters,
    instances_in,
    literal,
)
from rtlevolve.hdl.elaboration.overrides import (
    Declared,
    Override,
    Parameter,
    Variant,
    settable_names,
)
from rtlevolve.hdl.elaboration.symbols import STRING, SizedNumber, string_value
from rtlevolve.hdl.slang import Parsed, parse_leniently

_ASSIGNMENT = re.compile(r"\s*(?:\.\s*([\w$]+)\s*\(([^()]*)\)|([^(),]*))\s*")


def elaborated_values(design: Design, module: str) -> list[Variant]:
    """Each is relative to the module's defaults."""
    if not _names(design, module):
        return []
    return [values for name, values in _elaborated(design) if name == module]


@functools.lru_cache(maxsize=32)
def written_values(design: Design, module: str) -> tuple[Variant, ...]:
    """The literals in instances that nothing elaborates, such as those in a branch not taken."""
    names, found = _names(design, module), list[Variant]()
    start = re.compile(rf"(\bmodule\s+(?:\w+\s+)?)?(?<![\w$]){re.escape(module)}\s*#\s*\(")
    for file in (*design.files, *design.context):
        code = lexical.without_comments(file.text) if module in file.text else ""
        opened = (each.end() - 1 for each in start.finditer(code) if not each[1])
        found += (tuple(_literals(lexical.bracketed(code, at)[0], names)) for at in opened)
    known = [_numbers(each) for each in elaborated_values(design, module)]
    return tuple(v for v in dict.fromkeys(found) if v and not any(_numbers(v) <= k for k in known))


def _names(design: Design, module: str) -> list[str]:
    found = closure(design)
    return settable_names(found.modules[module]) if module in found.modules else []


def _numbers(variant: Variant) -> set[tuple[str, object]]:
    """Without the types, which a literal does not share with the parameter that takes it."""
    given = (
        (p.name, p.value, SizedNumber.read(p.value)) for p in variant if isinstance(p, Parameter)
    )
    return {(name, number.value if number else string_value(text)) for name, text, number in given}


@functools.lru_cache(maxsize=2)
def _elaborated(design: Design) -> tuple[tuple[str, Variant], ...]:
    """Under the top, however `ifdef`s fall, and under every module that nothing instantiates."""
    views = [design, *(choice.apply(design) for choice in other_branches(design, design))]
    everything = replace(design.with_context(), top="", parameters=())
    wanted = set(closure(design).modules)
    found = (each for view in (*views, everything) for each in _in(parse_leniently(view), wanted))
    return tuple(dict.fromkeys(found))


def _in(parsed: Parsed, wanted: set[str]) -> Iterator[tuple[str, Variant]]:
    forced, seen = defparam_names(parsed), set[object]()
    pending = list(parsed.compilation.getRoot().topInstances)
    while pending:
        for instance in instances_in(pending.pop().body):
            name = str(instance.definition.name)
            values = tuple(_override(name, each) for each in given_parameters(instance, forced))
            if name in wanted and all(values):
                yield name, tuple(filter(None, values))
            # A defparam may tell the insides of two like instances apart.
            if forced or (name, values) not in seen:
                seen.add((name, values))
                pending.append(instance)


def _override(module: str, parameter: Any) -> Override | None:
    """None for a value that failed to elaborate."""
    name = str(parameter.name)
    if (value := literal(parameter)) is not None:
        return Parameter(name, value)
    if parameter.kind == ast.SymbolKind.TypeParameter:
        value = _spelled(parameter.targetType.type)
    elif parameter.value.value is not None:
        value = str(parameter.value).replace("[", "'{").replace("]", "}")
    return Declared(module, name, value, name) if value else None


def _spelled(kind: Any) -> str | None:
    """A packed type, so that it needs no name of the module that declares it."""
    kind = kind.canonicalType
    sign = "signed " * bool(kind.isSigned)
    if not kind.isIntegral:
        return None
    if kind.isStruct:
        fields = " ".join(f"{_spelled(field.type)} {field.name};" for field in kind)
        return f"struct packed {sign}{{{fields}}}"
    ranges = ""
    while kind.isPackedArray:
        ranges += f"[{kind.range.left}:{kind.range.right}]"
        kind = kind.elementType.canonicalType
    if kind.isStruct:
        return f"{_spelled(kind)} {ranges}"
    return f"logic {sign}{ranges}" + f"[{kind.bitWidth - 1}:0]" * bool(kind.bitWidth > 1)


def _literals(arguments: list[str], names: list[str]) -> Iterator[Override]:
    for argument, placed in zip(arguments, names, strict=False):
        if found := _ASSIGNMENT.fullmatch(argument):
            name, text = found[1] or placed, (found[2] or found[3] or "").strip()
            number = SizedNumber.read(text)
            value = text if STRING.fullmatch(text) else number and number.spelled(number.value)
            if value and name in names:
                yield Parameter(name, value)
