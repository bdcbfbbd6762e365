"""The names that a rewrite must keep, because text that no proof covers relies on them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from pyslang import ast, syntax

from rtlevolve.equiv.screen.instances import bodies, members
from rtlevolve.equiv.screen.references import EVERY_MODULE
from rtlevolve.equiv.screen.tokens import names_of, spelling, type_name
from rtlevolve.equiv.verdict import Refused
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.elaborated import nodes
from rtlevolve.hdl.slang import parse

_Kind = syntax.SyntaxKind
_Symbol = ast.SymbolKind
_Why = defaultdict[str, dict[str, str]]
"""By module and name: a clause that says why, such as "chip.v:3 reaches into"."""


@dataclass
class Kept:
    names: _Why = field(default_factory=lambda: defaultdict(dict))
    """They keep their declaration and their value."""
    pinned: _Why = field(default_factory=lambda: defaultdict(dict))
    """Of those, the ones whose drivers and readers keep their text too."""

    def keep(self, module: str, names: Iterable[str], why: str, *, pin: bool = False) -> None:
        for name in names:
            self.names[module].setdefault(name, why)
            if pin:
                self.pinned[module].setdefault(name, why)

    def why(self, module: str, name: str) -> str | None:
        return _looked_up(self.names, module, name)

    def follow(self, body: Any, forced: Mapping[str, str]) -> None:
        """Adds what one module's kept functions use, and all that its `forced` names drive.

        A forced signal may take any value, so nothing that depends on it may lean on its range.
        """
        module, declaration = body.definition.name, body.definition.syntax
        routines = {spelling(r.prototype.name): r for r in nodes(declaration, *_ROUTINES)}
        while called := [name for name in routines if self.why(module, name)]:
            for name in called:
                self.keep(module, names_of(routines.pop(name)), f"{name} uses")
        drives = list(_drives(declaration)) if forced else []
        pending = [(n, why) for pattern, why in forced.items() for n in _matching(pattern, drives)]
        # An input may take any value already.
        inward = ast.ArgumentDirection.In
        seen = {port.name for port in body.portList if getattr(port, "direction", None) == inward}
        while pending:
            name, why = pending.pop()
            if name not in seen:
                seen.add(name)
                self.keep(module, [name], why, pin=True)
                why = why if why.startswith(_DRIVEN) else f"{_DRIVEN} {name}, which {why}"
                pending += ((to, why) for read, targets in drives if name in read for to in targets)

    def among(self, design: Design, paths: Iterable[str]) -> dict[str, str]:
        """Those of a circuit's signals or memories that are kept, and why."""
        if not any(self.names.values()):
            return {}
        modules = {path: body.definition.name for path, body in bodies(parse(design))}
        found = {}
        for path in sorted(paths):
            scope, _, last = path.rpartition(".")
            while scope not in modules:
                scope = scope.rpartition(".")[0]
            # An escaped name may hold dots and brackets itself.
            whole = path.removeprefix(f"{scope}.")
            names = (last.partition("[")[0], whole, whole.rpartition("[")[0])
            whys = (self.why(modules[scope], name) for name in names if "$" not in name[:1])
            if why := next(filter(None, whys), None):
                found[path] = why
        return found

    def screen(self, gold: Design, gate: Design) -> Refused | None:
        if not any(self.names.values()):
            return None
        new = {key: text for key, text, _ in self._declarations(gate)}
        for (path, module), text, why in self._declarations(gold):
            if new.get((path, module)) != text:
                return Refused(f"the rewrite changes the declaration of {path}, which {why}")
        before, after = (Counter(self._statements(each)) for each in (gold, gate))
        for name, why, _ in (before - after) + (after - before):
            return Refused(f"the rewrite changes what drives or reads {name}, which {why}")
        return None

    def _declarations(self, design: Design) -> Iterator[tuple[tuple[str, str], str, str]]:
        parsed = parse(design)
        for _, body in bodies(parsed):
            module = body.definition.name
            for symbol in members(body) if self.names[module] or self.names[EVERY_MODULE] else ():
                if symbol.kind != _Symbol.Port and (why := self.why(module, symbol.name)):
                    path = symbol.hierarchicalPath.partition(".")[2]
                    scope = "" if module == design.top else module
                    yield (path, scope), _declared(symbol), why

    def _statements(self, design: Design) -> Iterator[tuple[str, str, str]]:
        if not any(self.pinned.values()):
            return
        parsed = parse(design)
        for body in {body.definition.name: body for _, body in bodies(parsed)}.values():
            for node in nodes(body.definition.syntax, *_MENTIONS):
                token = node.name if node.kind == _Kind.Declarator else node.identifier
                if why := _looked_up(self.pinned, body.definition.name, token.valueText):
                    yield token.valueText, why, spelling(_clause_around(node))


_DRIVEN = "depends on"
_ROUTINES = (_Kind.FunctionDeclaration, _Kind.TaskDeclaration)
_MENTIONS = (_Kind.IdentifierName, _Kind.IdentifierSelectName, _Kind.Declarator)
_ASSIGNMENTS = [kind for name, kind in _Kind.__members__.items() if "AssignmentExpression" in name]


def _looked_up(names: _Why, module: str, name: str) -> str | None:
    for scope in (names[module], names[EVERY_MODULE]) if name else ():
        patterns = (why for each, why in scope.items() if "*" in each and fnmatchcase(name, each))
        if why := scope.get(name) or next(patterns, None):
            return why
    return None


def _declared(symbol: Any) -> str:
    match symbol.kind:
        case _Symbol.Parameter | _Symbol.EnumValue:
            return f"{type_name(symbol.type)} = {symbol.value}"
        case _Symbol.Net | _Symbol.Variable:
            return f"{symbol.kind} {type_name(symbol.type)}"
        case _Symbol.TypeAlias:
            return type_name(symbol)
        case _Symbol.Instance:
            return str(symbol.definition.name)
        case _Symbol.Subroutine:
            return spelling(symbol.syntax)
    return str(symbol.kind)


def _clause_around(node: Any) -> Any:
    """An assignment, a condition, a declarator or an instance: no statement that holds others."""
    holders = syntax.StatementSyntax | syntax.MemberSyntax | syntax.CaseItemSyntax
    while node.parent and not isinstance(node.parent, holders):
        node = node.parent
    return node


def _drives(module: Any) -> Iterator[tuple[set[str], set[str]]]:
    """The names that each assignment or instance reads, with its conditions, and may set."""
    for node in nodes(module, *_ASSIGNMENTS):
        read, around = names_of(node.right), node
        while around := around.parent:
            if around.kind == _Kind.ConditionalStatement:
                read |= names_of(around.predicate)
            elif around.kind == _Kind.CaseStatement:
                read |= names_of(around.expr)
        yield read | names_of(node.left), _targets(node.left)
    for node in nodes(module, _Kind.Declarator):
        yield names_of(node), {node.name.valueText}
    for node in nodes(module, _Kind.HierarchicalInstance):
        yield names_of(node), names_of(node)


def _targets(left: Any) -> set[str]:
    selects = nodes(left, _Kind.ElementSelect)
    return names_of(left).difference(*map(names_of, selects))


def _matching(pattern: str, drives: list[tuple[set[str], set[str]]]) -> set[str]:
    return {name for _, targets in drives for name in targets if fnmatchcase(name, pattern)}
