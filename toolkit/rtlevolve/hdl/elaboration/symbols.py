"""The values that a top's sources leave open: parameters, package constants and macros."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from pyslang import ast, syntax

from rtlevolve.hdl import lexical, macros
from rtlevolve.hdl.design import MOST_REMEMBERED, Design
from rtlevolve.hdl.elaboration import overrides
from rtlevolve.hdl.elaboration.closure import (
    UNIT,
    Closure,
    closure,
    expanded,
    macro_of,
    written,
)
from rtlevolve.hdl.elaboration.elaborated import nodes
from rtlevolve.hdl.elaboration.hierarchy import literal

NUMBER = re.compile(
    r"(?<![\w$'.])(?:(\d*)\s*'([sS]?)([bodhBODH])\s*([0-9a-fA-F_]+)|(\d[\d_]*))(?![\w$'.?])"
)
STRING = re.compile(r'"[\w.-]*"')
_MEASURES = re.compile(r"log2|logb2|\$bits", re.IGNORECASE)
_BASES = {"b": 2, "o": 8, "d": 10, "h": 16}
_Kind = syntax.SyntaxKind


@dataclass(frozen=True)
class SizedNumber:
    value: int
    width: int = 32
    signed: bool = True

    @classmethod
    def read(cls, text: str) -> "SizedNumber | None":
        """Of a literal, perhaps negative or in brackets."""
        text = text.strip("() \t")
        if text.startswith("-") and text[1:].isdigit():
            return cls(int(text))
        if not (found := NUMBER.fullmatch(text)):
            return None
        size, sign, base, digits, plain = found.groups()
        if plain:
            return cls(int(plain.replace("_", "")))
        try:
            return cls(
                int(digits.replace("_", ""), _BASES[base.lower()]), int(size or 32), sign != ""
            )
        except ValueError:
            return None  # A digit that the base does not have.

    def spelled(self, value: int) -> str | None:
        """In this number's type; None if that cannot hold it."""
        if (self.width, self.signed) == (32, True):
            return str(value) if abs(value) < 1 << 31 else None
        if not -self.signed << self.width - 1 <= value < 1 << self.width:
            return None
        return f"{self.width}'{'s' * self.signed}h{value % (1 << self.width):x}"


@dataclass(frozen=True)
class Symbol:
    kind: Literal["parameter", "declared", "macro"]
    """Which override sets it."""
    scope: str
    name: str
    reference: str
    """As the edited module can refer to it, unless it has a dot."""
    text: str
    """Its present value."""
    number: SizedNumber | None = None
    form: Literal["number", "string", "type", "literals"] = "number"
    """With "literals", it is any other text, and the numbers in that can be varied."""
    is_typed: bool = False
    """Otherwise it takes the width and sign of whatever value it is given."""
    is_vector: bool = True
    """Its bits are numbered down to 0, in one dimension."""
    members: tuple[int, ...] = ()
    """The values of its enum type."""
    fields: tuple[int, ...] = ()
    """The lowest bit of each field of its packed struct type."""

    def set(self, value: str) -> overrides.Override:
        if self.kind == "parameter":
            return overrides.Parameter(self.name, value)
        if self.kind == "macro":
            return overrides.Macro(self.name, value)
        return overrides.Declared(self.scope, self.name, value, self.reference)

    def spelled(self, value: int) -> str | None:
        if self.form == "string":
            text = f'"{value.to_bytes((value.bit_length() + 7) // 8).decode("latin-1")}"'
            return text if STRING.fullmatch(text) and text.isascii() else None
        if self.number is None or (self.members and value not in self.members):
            return None
        spelled = self.number.spelled(value)
        return spelled if spelled or self.is_typed else SizedNumber(0).spelled(value)


@functools.lru_cache(maxsize=MOST_REMEMBERED)
def symbols(design: Design, inner: tuple[str, ...] = ()) -> tuple[Symbol, ...]:
    """What is derived from another symbol is none: it follows its base.

    `inner` names modules under the top whose own parameters are wanted too.
    """
    found = closure(design)
    bodies = {design.top: found.parsed.top.body}
    for instance in nodes(found.parsed.top, ast.SymbolKind.Instance):
        bodies.setdefault(instance.definition.name, instance.body)
    every = [
        *(each for name, body in bodies.items() for each in _of_module(found, name, body, inner)),
        *_constants(found),
        *_macros(found),
    ]
    return tuple({each.reference: each for each in every}.values())


def following(design: Design) -> Design:
    """Without those parameter values that only repeat what a derived default comes to."""
    found = closure(design)
    body = found.parsed.top.body
    names = {str(each.name) for each in body.parameters}
    for parameter in body.parameters:
        name = str(parameter.name)
        if name in dict(design.parameters) and default_words(parameter) & names:
            fewer = replace(design, parameters=tuple(p for p in design.parameters if p[0] != name))
            plain = closure(fewer)
            values = [literal(each) for each in (parameter, plain.parsed.top.body.find(name))]
            if len({(number := SizedNumber.read(v or "")) and number.value for v in values}) == 1:
                design = fewer
    return design


def open_defaults(design: Design) -> dict[str, str]:
    """The text of each derived default in the top's header, which an instance may well set.

    Nobody sets the width of an index, nor what older code derives in the module's body.
    """
    found, given = closure(design), dict(design.parameters)
    body = found.parsed.top.body
    names = {str(each.name) for each in body.parameters}
    return {
        str(each.name): " ".join(written(found.parsed, default_of(each)).split())
        for each in body.parameters
        if each.isPortParam
        and not (each.isLocalParam or each.name in given or literal(each) is None)
        and default_words(each) & names
        and not _MEASURES.search(expanded(default_of(each)))
    }


def detached(design: Design) -> Design:
    """With each open default set to the value that it has, so that it is a symbol of its own."""
    body = closure(design).parsed.top.body
    values = ((name, literal(body.find(name)) or "") for name in open_defaults(design))
    return replace(design, parameters=(*design.parameters, *values))


def codes(design: Design) -> list[tuple[str, ...]]:
    """The names that label the arms of one `case` on a signal, so that no two may be equal."""
    found, groups = closure(design), []
    known = {each.reference.rpartition(":")[2]: each.reference for each in symbols(design)}
    for module in found.modules.values():
        for case in nodes(module, _Kind.CaseStatement):
            items = (item for item in case.items if item.kind == _Kind.StandardCaseItem)
            last = [
                each.getLastToken() for item in items for each in item.expressions if is_node(each)
            ]
            names = (f"`{m}" if (m := macro_of(found.parsed, t)) else t.valueText for t in last)
            groups.append(tuple(dict.fromkeys(known[name] for name in names if name in known)))
    return [group for group in dict.fromkeys(groups) if len(group) > 1]


def is_vector(kind: Any) -> bool:
    kind = kind.canonicalType
    if not kind.isSimpleBitVector or kind.isEnum:
        return False
    return bool(kind.getBitVectorRange().right == 0 <= kind.getBitVectorRange().left)


def is_node(child: Any) -> bool:
    return isinstance(child, syntax.SyntaxNode)


def string_value(text: str) -> int:
    return int.from_bytes(text.strip('"').encode())


def _of_module(found: Closure, module: str, body: Any, inner: tuple[str, ...]) -> Iterator[Symbol]:
    design = found.parsed.design
    if module not in found.modules:
        return
    names = {str(each.name) for each in body.parameters}
    words = lexical.IDENTIFIER.findall(expanded(body.syntax))
    own = found.parsed.position(body.definition.location)
    for parameter in body.parameters:
        name = str(parameter.name)
        is_set = module == design.top and name in dict(design.parameters)
        if words.count(name) < 2 or (default_words(parameter) & names and not is_set):
            continue
        if parameter.isLocalParam:
            # One from an included file is as open as a package's.
            at = found.parsed.position(parameter.location)
            if at and own and at[0] != own[0] and _is_root(found, parameter):
                yield _symbol(found, parameter, module, name)
        elif module == design.top:
            is_outer = inner and module not in inner
            symbol = _symbol(found, parameter, module, f"{module}.{name}" if is_outer else name)
            is_literal = symbol.form in ("number", "string")
            yield replace(symbol, kind="parameter") if is_literal else symbol
        elif module in inner:
            yield _symbol(found, parameter, module, name)


def _constants(found: Closure) -> Iterator[Symbol]:
    parsed = found.parsed
    words = lexical.IDENTIFIER.findall(found.code)
    for scope, node in found.shared:
        for declarator in overrides.parameter_declarators(node):
            name = declarator.name.valueText
            units = parsed.compilation.getRoot().compilationUnits
            owner = units[0] if scope == UNIT else parsed.compilation.getPackage(scope)
            parameter = owner.find(name)
            if words.count(name) > 1 and _is_root(found, parameter):
                yield _symbol(
                    found, parameter, scope, name if scope == UNIT else f"{scope}::{name}"
                )


def _macros(found: Closure) -> Iterator[Symbol]:
    for name, body in found.macros.items():
        symbol = Symbol("macro", "", name, f"`{name}", body, SizedNumber.read(body))
        if STRING.fullmatch(body):
            yield replace(symbol, form="string", number=SizedNumber(string_value(body)))
        elif symbol.number:
            yield symbol
        elif NUMBER.search(body) and not macros.USE.search(body):
            yield replace(symbol, form="literals")


def _symbol(found: Closure, parameter: Any, scope: str, reference: str) -> Symbol:
    default = default_of(parameter)
    text = " ".join(written(found.parsed, default).split()) if default else ""
    symbol = Symbol("declared", scope, str(parameter.name), reference, text, form="literals")
    if parameter.kind == ast.SymbolKind.TypeParameter:
        kind = parameter.targetType.type
        return replace(symbol, form="type", number=SizedNumber(0, kind.bitWidth, kind.isSigned))
    kind, stated = parameter.type.canonicalType, literal(parameter)
    if stated is None or (parameter.isLocalParam and "'{" in text):
        return symbol
    if kind.isString:
        return replace(symbol, form="string", text=stated, number=SizedNumber(string_value(stated)))
    value = parameter.value.value
    number = SizedNumber(int(value), value.bitWidth, value.isSigned)
    symbol = replace(
        symbol,
        form="number",
        text=stated,
        number=number,
        is_typed=expanded(parameter.syntax.parent.type) not in ("", "signed", "unsigned"),
        is_vector=is_vector(kind),
        members=tuple(int(each.value.value) for each in kind) if kind.isEnum else (),
        fields=tuple(each.bitOffset for each in kind) if kind.isStruct else (),
    )
    is_compared = re.search(rf'\b{re.escape(symbol.name)} ?[=!]==? ?"', found.code)
    if (is_compared or text.startswith('"')) and not value.isSigned:
        symbol = replace(symbol, form="string")
        return replace(symbol, text=symbol.spelled(number.value) or stated)
    return symbol


def default_of(parameter: Any) -> Any:
    is_type = parameter.kind == ast.SymbolKind.TypeParameter
    # A type parameter that is overridden has no syntax of its own.
    declarator = parameter.syntax or next(
        each
        for each in overrides.parameter_declarators(parameter.declaringDefinition.syntax)
        if each.name.valueText == parameter.name
    )
    clause = declarator.assignment if is_type else declarator.initializer
    return clause and (clause.type if is_type else clause.expr)


def default_words(parameter: Any) -> set[str]:
    """Names from packages are left out, as they may be spelled like the module's own."""
    default = default_of(parameter)
    code = re.sub(r'::\s*\w+|"[^"]*"', "", expanded(default)) if default else ""
    return set(lexical.IDENTIFIER.findall(code))


def _is_root(found: Closure, parameter: Any) -> bool:
    """A table or struct may hold numbers of its own beside those that it takes from others."""
    text = written(found.parsed, default) if (default := default_of(parameter)) else ""
    declarators = (
        each for _, node in found.shared for each in overrides.parameter_declarators(node)
    )
    others = {each.name.valueText for each in declarators}
    return "'{" in text or not (
        "`" in text or others.intersection(lexical.IDENTIFIER.findall(text))
    )
