"""Gives a design other values of its parameters, constants and macros.

Each override finds its place by name, so the same one fits a design before and after an edit.
"""

import functools
import re
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Protocol

from pyslang import parsing, syntax

from rtlevolve.core.edit import Edit, Replacement
from rtlevolve.hdl import lexical, macros
from rtlevolve.hdl.design import MOST_REMEMBERED, Design
from rtlevolve.hdl.elaboration.closure import (
    assigned_names,
    closure,
    expanded,
    tokens_of,
    written_span,
)
from rtlevolve.hdl.elaboration.elaborated import nodes
from rtlevolve.hdl.slang import Parsed, Span

_Kind = syntax.SyntaxKind
_DECLARATIONS = (_Kind.ParameterDeclaration, _Kind.TypeParameterDeclaration)
_OBSERVERS = (
    _Kind.InitialBlock,
    _Kind.FinalBlock,
    _Kind.AlwaysBlock,
    _Kind.AlwaysFFBlock,
    _Kind.AlwaysCombBlock,
    _Kind.ConcurrentAssertionMember,
    _Kind.ImmediateAssertionMember,
)


class Override(Hashable, Protocol):
    """Its `str` is for messages, and is empty for one that the user need not hear of."""

    @property
    def names(self) -> tuple[str, ...]:
        """The symbols that it changes, as source text refers to them."""

    def apply(self, design: Design) -> Design: ...


Variant = tuple[Override, ...]


@functools.lru_cache(maxsize=MOST_REMEMBERED)
def overridden(design: Design, variant: Variant) -> Design:
    return variant[-1].apply(overridden(design, variant[:-1])) if variant else design


@dataclass(frozen=True)
class Parameter:
    """A parameter of the top, at a value that `-G` takes."""

    name: str
    value: str

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name,)

    def __str__(self) -> str:
        return ""  # It shows among the design's own parameters.

    def apply(self, design: Design) -> Design:
        return design.with_parameters({self.name: self.value})


@dataclass(frozen=True)
class Declared:
    """Any parameter of a module or package: where it is declared, and where instances set it."""

    scope: str
    name: str
    value: str
    reference: str

    @property
    def names(self) -> tuple[str, ...]:
        return (self.reference,)

    def __str__(self) -> str:
        value = self.value if len(self.value) <= 40 else "another value"
        return f"{self.reference}={value}"

    def apply(self, design: Design) -> Design:
        found = closure(design)
        scopes = [node for scope, node in found.shared if scope == self.scope]
        scopes += [found.modules[self.scope]] if self.scope in found.modules else []
        declarators = [each for node in scopes for each in parameter_declarators(node)]
        changes = [
            self._declaration(found.parsed, each)
            for each in declarators
            if each.name.valueText == self.name
        ]
        for module in found.modules.values() if self.scope in found.modules else ():
            for instance in nodes(module, _Kind.HierarchyInstantiation):
                if instance.type.valueText == self.scope:
                    given = given_expressions(instance, found.modules[self.scope]).get(self.name)
                    if span := given and written_span(found.parsed, given):
                        changes.append(_put(design, span, self.value))
        return _edited(design, *filter(None, changes))

    def _declaration(self, parsed: Parsed, declarator: Any) -> Replacement | None:
        if (span := written_span(parsed, declarator)) is None:
            return None
        old = parsed.design.texts[span.path][span.start : span.end]
        head = lexical.without_comments(old).partition("=")[0]
        return None if head.startswith("`") else _put(parsed.design, span, f"{head} = {self.value}")


@dataclass(frozen=True)
class Macro:
    name: str
    value: str

    @property
    def names(self) -> tuple[str, ...]:
        return (f"`{self.name}",)

    def __str__(self) -> str:
        return f"`{self.name}={self.value}"

    def apply(self, design: Design) -> Design:
        changes = (
            Replacement(path, each.start, each.end, f" {self.value}" + _lines(each.body))
            for path, text in design.texts.items()
            for each in macros.definitions(text)
            if each.name == self.name and not each.takes_arguments
        )
        defines = tuple((k, self.value if k == self.name else v) for k, v in design.defines)
        return replace(_edited(design, *changes), defines=defines)


@dataclass(frozen=True)
class Branches:
    """Other branches of `ifdef`s, and perhaps the text that synthesis is told to skip."""

    defined: macros.Path
    translate_off: bool = False
    names = ()

    def __str__(self) -> str:
        parts = [f"`{name} {'defined' if on else 'undefined'}" for name, on in self.defined]
        return ", ".join(parts + ["translate_off text read"] * self.translate_off)

    def apply(self, design: Design) -> Design:
        off = {name for name, on in self.defined if not on}

        def renamed(found: re.Match[str]) -> str:
            # The test alone changes, as a file or the stage may define the macro.
            return lexical.IDENTIFIER.sub(lambda m: m[0] + "_off" * (m[0] in off), found[0])

        texts = {path: macros.CONDITIONAL.sub(renamed, text) for path, text in design.texts.items()}
        if self.translate_off:
            texts = {path: _unfenced(text) for path, text in texts.items()}
        defines = {name: "1" for name, on in self.defined if on} | dict(design.defines)
        return replace(design.with_texts(texts), defines=tuple(defines.items()))


class _Preparation:
    """Changes no value: it only lets the design be read under other ones."""

    names = ()

    def __str__(self) -> str:
        return ""


@dataclass(frozen=True)
class WithoutInactiveText(_Preparation):
    """An edit may not change inactive text, but here that is text which the run itself reads."""

    def apply(self, design: Design) -> Design:
        found, changes = closure(design), set()
        for token in (token for module in found.modules.values() for token in tokens_of(module)):
            for trivia in token.trivia:
                is_directive = trivia.kind == parsing.TriviaKind.Directive
                for each in getattr(trivia.syntax(), "disabledTokens", ()) if is_directive else ():
                    if span := found.parsed.span(each.range):
                        changes.add(_put(design, span, ""))
        return _edited(design, *changes)


@dataclass(frozen=True)
class WithoutObservers(_Preparation):
    """Drops assertions, and blocks that set nothing for others to read: Yosys stops at some."""

    def apply(self, design: Design) -> Design:
        found, changes = closure(design), []
        for module in found.modules.values():
            words = Counter(lexical.IDENTIFIER.findall(expanded(module)))
            for item in (each for each in module.members if each.kind in _OBSERVERS):
                outside = words - Counter(lexical.IDENTIFIER.findall(expanded(item)))
                span = found.parsed.span(item.sourceRange)
                if span and outside.keys().isdisjoint(assigned_names(item)):
                    old = design.texts[span.path][span.start : span.end]
                    changes += [_put(design, span, "")] * (not macros.CONDITIONAL.search(old))
        return _edited(design, *changes)


@dataclass(frozen=True)
class BlackBoxes(_Preparation):
    """Modules with no source, which only other values instantiate."""

    modules: tuple[str, ...]

    def apply(self, design: Design) -> Design:
        return replace(design, blackboxes=(*design.blackboxes, *self.modules))


def parameter_declarators(scope: Any) -> list[Any]:
    """Those of a module itself, or of one member of a package."""
    found = []
    for declaration in nodes(scope, *_DECLARATIONS):
        owner = declaration.parent
        if owner.kind == _Kind.ParameterPortList or scope in (owner, owner.parent):
            found += [
                each for each in declaration.declarators if not isinstance(each, parsing.Token)
            ]
    return found


def settable_names(module: Any) -> list[str]:
    every = parameter_declarators(module)
    return [each.name.valueText for each in every if each.parent.keyword.valueText != "localparam"]


def given_expressions(instance: Any, module: Any) -> dict[str, Any]:
    """By the name of the parameter that an instantiation sets."""
    kinds = _Kind.OrderedParamAssignment, _Kind.NamedParamAssignment
    given = nodes(instance.parameters, *kinds) if instance.parameters else []
    return {
        placed if each.kind == kinds[0] else each.name.valueText: each.expr
        for each, placed in zip(given, settable_names(module), strict=False)
        if each.expr
    }


def _unfenced(text: str) -> str:
    for start, end in list(lexical.translate_off_ranges(text)):
        text = text[:start] + lexical.without_comments(text[start:end]) + text[end:]
    return text


def _lines(text: str) -> str:
    return "\n" * text.count("\n")


def _put(design: Design, span: Span, text: str) -> Replacement:
    """Later lines keep their numbers."""
    old = design.texts[span.path][span.start : span.end]
    return Replacement(span.path, span.start, span.end, " ".join(text.split()) + _lines(old))


def _edited(design: Design, *changes: Replacement) -> Design:
    return design.with_texts(Edit(tuple(set(changes)), "").apply(design.texts))
