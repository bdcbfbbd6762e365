"""Makes a symbol that is only a value into an input, so that one proof covers all its values.

The symbol itself stays, for the generate conditions that test it. The input is held to the values
at which those conditions come out as they do now.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pyslang import syntax

from rtlevolve.core.edit import Edit, Replacement
from rtlevolve.hdl import lexical, macros
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.closure import (
    closure,
    expanded,
    macro_of,
    tokens_of,
    written,
    written_span,
)
from rtlevolve.hdl.elaboration.elaborated import nodes
from rtlevolve.hdl.elaboration.overrides import parameter_declarators
from rtlevolve.hdl.elaboration.symbols import SizedNumber, Symbol, default_of, is_vector, symbols
from rtlevolve.hdl.slang import Span

_Kind = syntax.SyntaxKind
_REFERENCE = re.compile(r'"[^"\n]*"|(?<![\w$\'\\.])(`?[A-Za-z_][\w$]*(?:::[\w$]+)?)')
_LEVEL_EVENTS = re.compile(r"\balways\s*@\s*\((?:(?!edge\b)[^()*])+(?=\))")
# Where only a constant may stand, or where a tool would read anything else differently.
_CONSTANT_PLACES = {
    _Kind.VariableDimension: (),
    _Kind.SimpleRangeSelect: (),
    _Kind.ParameterValueAssignment: (),
    _Kind.DataDeclaration: (),
    _Kind.InitialBlock: (),
    _Kind.DelayControl: (),
    _Kind.Delay3: (),
    _Kind.PowerExpression: (),
    _Kind.AscendingRangeSelect: ("right",),
    _Kind.DescendingRangeSelect: ("right",),
    _Kind.MultipleConcatenationExpression: ("expression",),
    _Kind.ForLoopStatement: ("initializers", "stopExpr", "steps"),
    _Kind.LoopStatement: ("expr",),
    _Kind.LoopGenerate: ("initialExpr", "stopExpr", "iterationExpr"),
    _Kind.CaseGenerate: ("condition",),
    _Kind.StandardCaseItem: ("expressions",),
}


@dataclass(frozen=True)
class FreeSymbols:
    symbols: tuple[Symbol, ...]
    tests: tuple[str, ...]
    """The generate conditions of both designs, in terms of symbols alone."""
    clock: str | None
    """With one, each value is held in a register that nothing sets: any, but always the same."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(each.reference for each in self.symbols)

    def __str__(self) -> str:
        return f"any {', '.join(self.names)}" + " in the same generate branches" * bool(self.tests)

    def values_in(self, signals: Mapping[str, int]) -> dict[str, int]:
        """By reference, from the inputs and power-up values of a counterexample."""
        values = {}
        for each in self.symbols:
            if (bits := signals.get(_source(each))) is not None and (number := each.number):
                sign = number.signed and bits >> number.width - 1
                values[each.reference] = bits - (sign << number.width)
        return values

    def apply(self, design: Design) -> Design:
        top = _Top(design)
        derived = top.derived_from(self.symbols)
        free = {name: _signal(s.reference) for s in self.symbols for name in _spellings(s)}
        free |= {name: _signal(name) for name in derived}
        head, tail = self._sources(top)
        for name in derived:
            kind = top.parameters[name].type
            head.append(f"wire {_type(SizedNumber(0, kind.bitWidth, kind.isSigned))} {free[name]};")
            tail.append(f"assign {free[name]} = {_renamed(top.defaults[name], free)};")
        changes = [
            Replacement(top.span.path, found.start(), found.end(), free[found[1]])
            for found in top.references()
            if found[1] in free and not _within(found.start(), top.kept)
        ]
        # A list that was complete must stay so, now that these are signals.
        wakers = "".join(f" or {signal}" for signal in dict.fromkeys(free.values()))
        changes += (
            Replacement(top.span.path, found.end(), found.end(), wakers)
            for found in _LEVEL_EVENTS.finditer(top.code, top.span.start, top.span.end)
        )
        header = top.node.header
        changes += (
            top.put(header.semi.range.end, head),
            top.put(top.node.endmodule.location, tail),
        )
        if not self.clock:
            is_ansi = header.ports.kind == _Kind.AnsiPortList
            ports = (f"input wire {_type(s.number)} " * is_ansi + _source(s) for s in self.symbols)
            changes.append(top.put(header.ports.closeParen.location, (f", {p}" for p in ports)))
        return design.with_texts(Edit(tuple(changes), "").apply(design.texts))

    def _sources(self, top: "_Top") -> tuple[list[str], list[str]]:
        sources = {name: _source(each) for each in self.symbols for name in _spellings(each)}
        same = " && ".join(f"!({_renamed(test, sources)}) == !({test})" for test in self.tests)
        head, tail = [], []
        for each in self.symbols:
            kind, source, signal = _type(each.number), _source(each), _signal(each.reference)
            if self.clock:
                head.append(f"reg {kind} {source};")
                tail.append(f"always @({self.clock}) {source} <= {source};")
            elif top.node.header.ports.kind != _Kind.AnsiPortList:
                head.append(f"input {kind} {source};")
            head.append(f"wire {kind} {signal};")
            value = f"{same} ? {source} : {each.reference}" if same else source
            tail.append(f"assign {signal} = {value};")
        return head, tail


def value_only(design: Design, chosen: Sequence[Symbol]) -> list[Symbol]:
    """Those that, as far as the text shows, size nothing and are read in the top alone."""
    numbers = [each for each in chosen if each.form == "number" and each.is_vector]
    if not numbers or not (top := _Top(design)).is_plain:
        return []
    constant = {found[1] for found in top.references() if _within(found.start(), top.constant)}
    found = []
    for symbol in numbers:
        derived = top.derived_from([symbol])
        names = {*_spellings(symbol), *derived}
        is_simple = all(is_vector(top.parameters[name].type) for name in derived)
        if is_simple and not names & constant and not top.is_read_elsewhere(symbol, names):
            found.append(symbol)
    return found


def generate_tests(design: Design, chosen: Sequence[Symbol]) -> list[str]:
    top, names = _Top(design), {name for each in chosen for name in _spellings(each)}
    tests = (top.inlined(written(top.found.parsed, node)) for node in top.tests)
    return [test for test in tests if names & _references(test)]


class _Top:
    def __init__(self, design: Design) -> None:
        self.design, self.found = design, closure(design)
        parsed = self.found.parsed
        self.node = self.found.modules[design.top]
        self.span = parsed.span(self.node.sourceRange) or Span(design.roots[0], 0, 0)
        self.code = lexical.without_comments(design.texts[self.span.path])
        self.parameters = {str(each.name): each for each in parsed.top.body.parameters}
        given = {each.name for each in symbols(design)} | dict(design.parameters).keys()
        self.defaults = {
            name: " ".join(written(parsed, default).split())
            for name, each in self.parameters.items()
            if name not in given and hasattr(each, "value") and (default := default_of(each))
        }
        self.tests = [node.condition for node in nodes(self.node, _Kind.IfGenerate)]
        imports = nodes(self.node, _Kind.PackageImportItem)
        self.kept = self._spans([*parameter_declarators(self.node), *self.tests, *imports])
        self.constant = self._spans(self._constant_nodes())

    @property
    def is_plain(self) -> bool:
        """It has ports, and no macro or other file stands where text must be added."""
        header, parsed = self.node.header, self.found.parsed
        if not header.ports or not self.span.end:
            return False
        spans = (parsed.span(token.range) for token in (header.semi, header.ports.closeParen))
        return all(span and span.path == self.span.path for span in spans)

    def references(self) -> Iterator[re.Match[str]]:
        return (m for m in _REFERENCE.finditer(self.code, self.span.start, self.span.end) if m[1])

    def derived_from(self, chosen: Sequence[Symbol]) -> list[str]:
        names, derived = {name for each in chosen for name in _spellings(each)}, list[str]()
        while more := [
            name
            for name, text in self.defaults.items()
            if name not in derived and _references(text) & {*names, *derived}
        ]:
            derived += more
        return derived

    def inlined(self, text: str) -> str:
        for _ in self.defaults:
            text = _renamed(text, {name: f"({each})" for name, each in self.defaults.items()})
        return " ".join(text.split())

    def is_read_elsewhere(self, symbol: Symbol, names: set[str]) -> bool:
        """In a macro's body or an included file, or, unless it is the top's own, by other code."""
        texts = self.design.texts
        hidden = [each.body for text in texts.values() for each in macros.definitions(text)]
        hidden += (value for _, value in self.design.defines)
        included = {
            name for *_, name in lexical.includes(self.code[self.span.start : self.span.end])
        }
        hidden += (texts[each.target] for each in self.design.includes if each.name in included)
        mentions = [m[1] for text in hidden for m in _REFERENCE.finditer(text) if m[1] in names]
        others = [node for node in self.found.nodes if node is not self.node]
        if symbol.kind == "macro":
            mentions += re.findall(rf"[\w']{symbol.reference}\b", self.code)  # As in 8'd`N.
            tokens = (token for node in others for token in tokens_of(node))
            mentions += (t for t in tokens if macro_of(self.found.parsed, t) == symbol.name)
        elif symbol.scope != self.design.top:
            words = (word for node in others for word in lexical.IDENTIFIER.findall(expanded(node)))
            mentions += (word for word in words if word == symbol.name)
        return len(mentions) > (symbol.kind == "declared")  # One of them declares it.

    def put(self, location: Any, lines: Iterable[str]) -> Replacement:
        text = f" {' '.join(lines)} "
        return Replacement(self.span.path, location.offset, location.offset, text)

    def _constant_nodes(self) -> Iterator[Any]:
        for node in nodes(self.node, *_CONSTANT_PLACES):
            for part in [getattr(node, name) for name in _CONSTANT_PLACES[node.kind]] or [node]:
                parts = [part] if isinstance(part, syntax.SyntaxNode) else part or ()
                yield from (each for each in parts if isinstance(each, syntax.SyntaxNode))
        for node in nodes(self.node, _Kind.InvocationExpression):
            if re.fullmatch(r"\$(?!(?:un)?signed$).*", expanded(node.left)):
                yield node

    def _spans(self, nodes: Iterable[Any]) -> list[Span]:
        spans = (written_span(self.found.parsed, node) for node in nodes)
        return [span for span in spans if span and span.path == self.span.path]


def _within(offset: int, spans: Sequence[Span]) -> bool:
    return any(span.start <= offset < span.end for span in spans)


def _spellings(symbol: Symbol) -> set[str]:
    return {symbol.reference, symbol.reference.rpartition(":")[2]}


def _references(text: str) -> set[str]:
    return set(_REFERENCE.findall(text))


def _renamed(text: str, names: Mapping[str, str]) -> str:
    return _REFERENCE.sub(lambda found: names.get(found[1], found[0]), text)


def _signal(reference: str) -> str:
    return re.sub(r"\W", "_", f"{reference}__value")


def _source(symbol: Symbol) -> str:
    return re.sub(r"\W", "_", f"{symbol.reference}__any")


def _type(number: SizedNumber | None) -> str:
    return f"{'signed ' * number.signed}[{number.width - 1}:0]" if number else ""
