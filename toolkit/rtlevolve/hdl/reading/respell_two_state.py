"""Spells out where a value of a two-state type, such as `int` or `bit`, turns x into 0.

Yosys lets the x through. Here each bit goes through an `if`, so that it counts as any other x that
reaches a condition: a simulator takes 0, and synthesis either value.
"""

from collections.abc import Iterator
from typing import Any

from rtlevolve.hdl.elaboration.elaborated import (
    SELECTS,
    Code,
    Expression,
    InstanceSite,
    bare,
    constant,
    nodes,
    target_of,
)
from rtlevolve.hdl.reading.changes import OURS, Respelling, around, syntax_of

_PACKAGE = f"{OURS}two_state"
_COUNTS = ("$countones", "$onehot", "$onehot0")
_FUNCTION = """function automatic bit {sign} [{top}:0] {name}(input logic [{top}:0] given);
  for (int i = 0; i <= {top}; i++) if (given[i]) {name}[i] = 1; else {name}[i] = 0;
endfunction
"""


def places(code: Code) -> Iterator[InstanceSite]:
    """Each expression that a simulator makes free of x, where Yosys does not."""
    calls = [site for site in code.sites[Expression.Call] if not site.at_start]
    for site in (site for site in calls if site.node.subroutineName in _COUNTS):
        if (counted := site.node.arguments[0]).type.isFourState:
            yield site._replace(node=counted)
    selects = [site for kind in SELECTS for site in code.sites[kind]]
    done = (site.node.arguments[0] for site in calls if site.node.subroutineName.startswith(OURS))
    others = {*_targets(code), *map(bare, done), *(site.node.value for site in selects)}
    for site in (*code.sites[Expression.Conversion], *selects):
        node = site.node
        if node.type.isFourState or site.at_start or site.owner.name.startswith(OURS):
            continue
        if node.kind == Expression.Conversion:
            yield from [site] * node.operand.type.isFourState
        elif node not in others and _may_select_x(node, site.owner):
            yield site


def _targets(code: Code) -> list[Any]:
    updates = (*code.sites[Expression.Assignment], *code.sites[Expression.UnaryOp])
    targets = [target for site in updates if (target := target_of(site.node)) is not None]
    for target in targets:
        targets += target.operands if target.kind == Expression.Concatenation else ()
    return targets


def _may_select_x(node: Any, owner: Any) -> bool:
    while node.kind in SELECTS:
        index = getattr(node, "selector", getattr(node, "left", None))
        if node.value.type.isFourState or (index is not None and constant(index, owner) is None):
            return True
        node = node.value
    return False


def spelled_out(site: InstanceSite) -> list[Respelling]:
    """Nothing where no text stands for the value, as with `+=` or an output port."""
    node = site.node
    value = (
        node.operand if node.kind == Expression.Conversion and not node.type.isFourState else node
    )
    is_implied = nodes(value, Expression.LValueReference, Expression.EmptyArgument)
    if is_implied or not node.type.isIntegral or not value.type.isIntegral or not syntax_of(value):
        return []
    return around(value, f"({_PACKAGE}::{_name(node.type)}(", "))")


def package(code: Code) -> str:
    types = {_name(site.node.type): site.node.type for site in places(code) if spelled_out(site)}
    functions = (
        _FUNCTION.format(name=name, sign="signed" * kind.isSigned, top=kind.bitWidth - 1)
        for name, kind in sorted(types.items())
    )
    return f"package {_PACKAGE};\n{''.join(functions)}endpackage" if types else ""


def _name(kind: Any) -> str:
    return f"{OURS}{'signed' if kind.isSigned else 'bits'}{kind.bitWidth}"
