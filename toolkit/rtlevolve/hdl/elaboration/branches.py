"""The other ways in which `ifdef`s and `translate_off` let a top be read."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pyslang import syntax

from rtlevolve.core.digest import digest
from rtlevolve.hdl import lexical, macros
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.closure import assigned_names, closure, expanded
from rtlevolve.hdl.elaboration.elaborated import nodes
from rtlevolve.hdl.elaboration.overrides import Branches, parameter_declarators

_Kind = syntax.SyntaxKind
_MOST_CROSSED = 4
"""Up to this many macros are tried in every combination; more, in pairs."""
_MOST_PAIRED = 8
_DIRECTIVE = re.compile(r"`(?:define|undef)\b(?:\\\r?\n|[^\n])*")
_DEFINED = re.compile(r"`(?:define|undef)[ \t]+([\w$]+)")


@functools.lru_cache(maxsize=8)
def other_branches(parent: Design, child: Design) -> tuple[Branches, ...]:
    """One for each distinct code that the two designs can have, other than the present."""
    paths = list(dict.fromkeys([*_paths(parent), *_paths(child)]))
    fenced = any(any(lexical.translate_off_ranges(text)) for text in parent.texts.values())
    if not paths and not fenced:
        return ()
    seen = {(_code(parent, None), _code(child, None)), (None, None)}

    def new(choices: Iterable[Branches]) -> Iterator[Branches]:
        for choice in choices:
            if (codes := (_code(parent, choice), _code(child, choice))) not in seen:
                seen.add(codes)
                yield choice

    skipped = [Branches((), translate_off=True)] * fenced
    found = list(new([*map(Branches, paths), *skipped]))
    if (
        len(names := list(dict.fromkeys(name for path in paths for name, _ in path)))
        <= _MOST_CROSSED
    ):
        every = itertools.product((True, False), repeat=len(names))
        found += new(Branches(tuple(zip(names, each, strict=True))) for each in every)
    else:
        # What only watches the design cannot change what another branch means.
        acting = [each for each in found if not only_watches(parent, each.apply(parent))]
        found += new(map(_joined, [*itertools.combinations(acting[:_MOST_PAIRED], 2), acting]))
    return (*found, *new(_joined((each, last)) for each in found for last in skipped))


def only_watches(design: Design, variant: Design) -> bool:
    """Whether `variant` just adds items, such as assertions, that set none of the design's signals.

    An initial block counts as such, as it does so no later than at power-up.
    """
    old, words = _items(design), set(lexical.IDENTIFIER.findall(closure(design).code))
    new = [(_without_checks(text, item, design, words), item) for text, item in _items(variant)]
    if Counter(text for text, _ in old) - Counter(text for text, _ in new):
        return False
    known = dict(old)
    added = (item for text, item in new if text not in known and item.kind != _Kind.InitialBlock)
    return not any(item.kind == _Kind.DefParam or words & _set_by(item) for item in added)


def _without_checks(text: str, item: Any, design: Design, words: set[str]) -> str:
    """Less the initial blocks within it, as in a generate branch, that are new and set nothing."""
    for block in nodes(item, _Kind.InitialBlock):
        if expanded(block) not in closure(design).code and words.isdisjoint(assigned_names(block)):
            text = " ".join(text.replace(expanded(block), " ").split())
    return text


def _set_by(item: Any) -> set[str]:
    return {each.name.valueText for each in parameter_declarators(item)} | assigned_names(item)


def _items(design: Design) -> list[tuple[str, Any]]:
    found = closure(design)
    items = [item for module in found.modules.values() for item in (module.header, *module.members)]
    return [(expanded(item), item) for item in (*items, *(node for _, node in found.shared))]


@functools.lru_cache(maxsize=256)
def _code(design: Design, choice: Branches | None) -> str | None:
    """None where the top itself is left out."""
    found = closure(choice.apply(design) if choice else design)
    return digest(found.code) if design.top in found.modules else None


def _joined(choices: Sequence[Branches]) -> Branches:
    defined = dict(test for choice in choices for test in choice.defined)
    return Branches(tuple(defined.items()), any(choice.translate_off for choice in choices))


def _paths(design: Design) -> list[macros.Path]:
    """To each branch that may bear on the top. The raw text decides, and errs on the safe side."""
    blocks = [(text, block) for text in design.texts.values() for block in macros.blocks(text)]
    if not blocks:
        return []
    words = _reachable_words(design)
    paths: list[macros.Path] = []
    for text, block in blocks:
        code = lexical.without_comments(text[block.start : block.end])
        owners = [name for name, a, b in lexical.module_ranges(text) if a < block.start < b]
        has_code = bool(macros.CONDITIONAL.sub("", _DIRECTIVE.sub("", code)).strip())
        is_read = has_code and (not owners or owners[0] in words)
        if is_read or "`include" in code or words.intersection(_DEFINED.findall(code)):
            paths += filter(None, block.paths)
    return sorted(paths, key=len)


def _reachable_words(design: Design) -> set[str]:
    """The names in the top, in the modules and macros that those name, and outside all modules."""
    named: dict[str, str] = {}
    pending = [design.top]
    for text in design.texts.values():
        rest = code = lexical.without_comments(text)
        for each in macros.definitions(text):
            named[each.name] = f"{named.get(each.name, '')} {each.body}"
        for name, start, end in reversed(lexical.module_ranges(text)):
            named[name] = f"{named.get(name, '')} {code[start:end]}"
            rest = rest[:start] + rest[end:]
        pending += macros.USE.findall(_DIRECTIVE.sub("", rest))
    words: set[str] = set()
    while pending:
        if (word := pending.pop()) not in words:
            words.add(word)
            pending += lexical.IDENTIFIER.findall(named.get(word, ""))
    return words
