"""The text that a top depends on: its modules, and what they use of packages and macros."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pyslang import parsing, syntax

from rtlevolve.hdl import lexical, macros
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.elaborated import nodes
from rtlevolve.hdl.slang import Parsed, Span, parse_leniently

UNIT = "$unit"
_Kind = syntax.SyntaxKind
_MODULES = (_Kind.ModuleDeclaration, _Kind.InterfaceDeclaration)
_UPDATES = [k for k in _Kind if k.name.endswith(("AssignmentExpression", "crementExpression"))]


@dataclass(frozen=True)
class Closure:
    """Found by name, so generate branches that are not taken count too."""

    parsed: Parsed
    modules: Mapping[str, Any]
    """The syntax of the top, first, and of each module or interface that it may instantiate."""
    shared: tuple[tuple[str, Any], ...]
    """Members of packages and of the compilation unit, each with the name of its scope."""

    @property
    def nodes(self) -> list[Any]:
        return [*self.modules.values(), *(node for _, node in self.shared)]

    @functools.cached_property
    def code(self) -> str:
        """After preprocessing. Two designs with the same code make the same circuit."""
        return "\n".join(map(expanded, self.nodes))

    @functools.cached_property
    def macros(self) -> Mapping[str, str]:
        """The body of each macro without arguments whose own tokens reach the code."""
        design, sources = self.parsed.design, self.parsed.sources
        found: dict[str, str] = {}
        if not design.defines and not any(map(macros.definitions, design.texts.values())):
            return found
        for token in (token for node in self.nodes for token in tokens_of(node)):
            if name := macro_of(self.parsed, token):
                at = self.parsed.position(sources.getFullyOriginalLoc(token.location))
                if at is None and name in dict(design.defines):
                    found[name] = dict(design.defines)[name]
                for each in macros.definitions(design.texts[at[0]]) if at else ():
                    if at and each.start <= at[1] < each.end and not each.takes_arguments:
                        found[each.name] = each.body
        return found


@functools.lru_cache(maxsize=8)
def closure(design: Design) -> Closure:
    """The design need not elaborate."""
    parsed = parse_leniently(design)
    declared: defaultdict[str, list[tuple[str, Any]]] = defaultdict(list)
    for member in parsed.tree.root.members:
        is_package = member.kind == _Kind.PackageDeclaration
        scope = member.header.name.valueText if is_package else UNIT
        for node in member.members if is_package else [member]:
            for name in _declared_names(node):
                declared[name].append((scope, node))
    words, taken = {design.top, UNIT}, dict[int, tuple[str, Any]]()
    while fresh := {
        id(node): (scope, node)
        for name, declarations in declared.items()
        if name in words and name not in design.blackboxes
        for scope, node in declarations
        if scope in words and id(node) not in taken
    }:
        taken |= fresh
        for _, node in fresh.values():
            words.update(lexical.IDENTIFIER.findall(expanded(node)))
        words.update(_imported(parsed, words))
    modules = {n.header.name.valueText: n for _, n in taken.values() if n.kind in _MODULES}
    shared = tuple(each for each in taken.values() if each[1].kind not in _MODULES)
    return Closure(parsed, modules, shared)


def expanded(node: Any) -> str:
    """A node's code after preprocessing, on one line."""
    return " ".join(lexical.without_comments(str(node)).split())


def tokens_of(root: Any) -> list[Any]:
    found: list[Any] = []
    root.visit(lambda each: found.append(each) if isinstance(each, parsing.Token) else None)
    return found


def assigned_names(item: Any) -> set[str]:
    """Every name on the left of an assignment, and all in an item that loads a memory."""
    targets = (getattr(node, "operand", None) or node.left for node in nodes(item, *_UPDATES))
    loads = "$readmem" in (code := expanded(item))
    return set(lexical.IDENTIFIER.findall(code if loads else " ".join(map(expanded, targets))))


def macro_of(parsed: Parsed, token: Any) -> str:
    """The innermost macro whose body holds the token; empty if none does."""
    location = token.location
    while parsed.sources.isMacroArgLoc(location):
        location = parsed.sources.getOriginalLoc(location)
    is_macro = parsed.sources.isMacroLoc(location)
    return str(parsed.sources.getMacroName(location)) if is_macro else ""


def written_span(parsed: Parsed, node: Any) -> Span | None:
    """Like `Parsed.span`, but an end that comes from a macro takes in that use of the macro."""
    first, last = node.getFirstToken(), node.getLastToken()
    if not first or not last:
        return None
    end = last.range.end
    while parsed.sources.isMacroLoc(end):
        end = parsed.sources.getExpansionRange(end).end
    start, stop = parsed.position(first.location), parsed.position(end)
    return Span(start[0], start[1], stop[1]) if start and stop and start[0] == stop[0] else None


def written(parsed: Parsed, node: Any) -> str:
    """A node's text as its author wrote it, without comments."""
    if (span := written_span(parsed, node)) is None:
        return expanded(node)
    return lexical.without_comments(parsed.design.texts[span.path][span.start : span.end])


def _imported(parsed: Parsed, words: set[str]) -> Iterator[str]:
    """Packages that the compilation unit imports, or a package that is in use."""
    for member in parsed.tree.root.members:
        is_used = member.kind == _Kind.PackageDeclaration and member.header.name.valueText in words
        if is_used or member.kind == _Kind.PackageImportDeclaration:
            yield from (n.package.valueText for n in nodes(member, _Kind.PackageImportItem))


def _declared_names(node: Any) -> list[str]:
    if node.kind in _MODULES:
        return [node.header.name.valueText]
    if node.kind in (_Kind.FunctionDeclaration, _Kind.TaskDeclaration):
        return [expanded(node.prototype.name)]
    if node.kind == _Kind.TypedefDeclaration:
        members = (nodes(enum, _Kind.Declarator) for enum in nodes(node, _Kind.EnumType))
        return [node.name.valueText, *(each.name.valueText for found in members for each in found)]
    if node.kind in (_Kind.ParameterDeclarationStatement, _Kind.DataDeclaration):
        return [n.name.valueText for n in nodes(node, _Kind.Declarator, _Kind.TypeAssignment)]
    return []
