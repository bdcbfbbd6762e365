"""The generate branches that an edit changes and that no proof has yet elaborated."""

from collections.abc import Iterator
from typing import Any

from pyslang import ast, syntax

from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.closure import closure, expanded
from rtlevolve.hdl.elaboration.conditions import PathConditions
from rtlevolve.hdl.elaboration.elaborated import nodes
from rtlevolve.hdl.elaboration.symbols import symbols
from rtlevolve.hdl.slang import Parsed

_Kind = syntax.SyntaxKind
_CHOICES = (_Kind.IfGenerate, _Kind.CaseGenerate)

Branch = tuple[str, int]
"""Its `path:line`, and its number among the branches that start on that line."""


def changed_branches(design: Design, other: Design, module: str, *, is_edit: bool) -> set[Branch]:
    """Those of `design` that `other` lacks.

    Under a guard that an edit adds, and that `Conditions` understands, a branch is reached by
    every legal value that can reach it, so none is owed there.
    """
    found, code = closure(design), closure(other).code
    changed = set()
    for branch, (node, test) in _branches(found.parsed, found.modules[module]).items():
        if expanded(node) in code:
            continue
        is_guard = is_edit and f"({expanded(test)})" not in code
        if not (
            is_guard
            and PathConditions(design, symbols(design, (module,)), module).can_evaluate(test)
        ):
            changed.add(branch)
    return changed


def elaborated_branches(design: Design) -> set[Branch]:
    found, taken = closure(design), list[Any]()

    def note(block: Any) -> Any:
        taken.extend([] if block.isUninstantiated else [block.syntax])
        return ast.VisitAction.Skip if block.isUninstantiated else ast.VisitAction.Advance

    found.parsed.top.visit(lookup_table={ast.SymbolKind.GenerateBlock: note})
    every = (_branches(found.parsed, module) for module in found.modules.values())
    return {branch for each in every for branch, (node, _) in each.items() if node in taken}


def _branches(parsed: Parsed, module: Any) -> dict[Branch, tuple[Any, Any]]:
    """Each with the expression that chooses it."""
    found: dict[Branch, tuple[Any, Any]] = {}
    for choice in nodes(module, *_CHOICES):
        for node in _arms(choice):
            if node.kind not in _CHOICES:
                place = parsed.place(node.sourceRange.start)
                found[place, sum(each == place for each, _ in found)] = node, choice.condition
    return found


def _arms(choice: Any) -> Iterator[Any]:
    if choice.kind == _Kind.CaseGenerate:
        yield from (item.clause for item in choice.items)
    else:
        yield choice.block
        yield from [choice.elseClause.clause] if choice.elseClause else []
