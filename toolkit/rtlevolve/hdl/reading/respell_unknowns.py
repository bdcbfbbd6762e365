"""Spells out what a simulator does with an x where Yosys, which takes it for 0 or 1, drops it."""

from collections.abc import Collection
from typing import Any

from pyslang import ast, syntax

from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.elaborated import (
    NAMES,
    SELECTS,
    Code,
    Expression,
    InstanceSite,
    Statement,
    Symbol,
    bare,
    constant,
    index_of,
    labels_of,
    nodes,
    updates,
    variables_set,
)
from rtlevolve.hdl.reading.accepted import patterns
from rtlevolve.hdl.reading.changes import Respelling, around, copied
from rtlevolve.hdl.slang import warnings

_Syntax = syntax.SyntaxKind
_ORDERS = ("LessThan", "LessThanEqual", "GreaterThan", "GreaterThanEqual")


def may_hide_x(code: Code) -> bool:
    """Whether an x may be lost so early that the plain reading shows none."""
    return _may_make_x(code) and (
        any(ordered_comparison(s) or wide_product(s) for s in code.sites[Expression.BinaryOp])
        or any(map(unmatched_case, code.sites[Statement.Case]))
    )


def _may_make_x(code: Code) -> bool:
    selects = (*code.sites[Expression.ElementSelect], *code.sites[Expression.RangeSelect])
    return (
        any(constant(index_of(site.node), site.owner) is None for site in selects)
        or any(site.node.op.name in ("Divide", "Mod") for site in code.sites[Expression.BinaryOp])
        or bool(code.unknowns and {site.node for site in code.unknowns} - patterns(code))
        or any(name.endswith("-oob") for name in warnings(code.parsed))
    )


def ordered_comparison(site: InstanceSite) -> list[Respelling]:
    """read_slang makes a constant of `{2'b0, s} < 3`, though an x in `s` makes it x."""
    node = site.node
    if node.op.name not in _ORDERS or node.syntax is None or site.at_start or updates(node):
        return []
    outer = _outside(node)
    signals = [each for each in (node.left, node.right) if constant(each, site.owner) is None]
    if outer.kind in (_Syntax.ForLoopStatement, _Syntax.LoopStatement):
        return []
    if not node.left.type.isIntegral or not any(_has_fixed_bits(s, site.owner) for s in signals):
        return []
    # It is 0 unless an operand holds an x.
    zero = " ^ ".join(f"(^({copied(each)}))" for each in (node.left, node.right) * 2)
    if outer.kind == _Syntax.BinaryXorExpression and _same(copied(outer.right), f"({zero})"):
        return []
    return around(node, "({(", f") ^ ({zero})}})")


def wide_product(site: InstanceSite) -> list[Respelling]:
    """read_slang makes zeros of the top bits that an unsigned product cannot reach. Sums keep x."""
    node = site.node
    if node.op.name != "Multiply" or node.syntax is None or site.at_start or node.type.isSigned:
        return []
    factors = bare(node.left), bare(node.right)
    is_plain = all(
        constant(f, site.owner) is None and f.kind in (*NAMES, *SELECTS) for f in factors
    )
    is_filled = is_plain and sum(each.type.bitWidth for each in factors) >= node.type.bitWidth
    if is_filled and not any(_has_fixed_bits(each, site.owner) for each in factors):
        return []
    # In a sum or an index, any x spoils the whole as it is.
    is_spoiled = _outside(node).kind.name.endswith(
        ("AddExpression", "SubtractExpression", "Select")
    )
    return [] if is_spoiled else around(node, "((", ") + 1'sb0)")


def _outside(node: Any) -> Any:
    outer = node.syntax.parent
    while outer.kind == _Syntax.ParenthesizedExpression:
        outer = outer.parent
    return outer


def unmatched_case(site: InstanceSite, reached: Collection[Any] = ()) -> list[Respelling]:
    """Yosys takes a case that lists every value always to match, though an x matches no item.

    `reached` holds the cases that an x is known to reach. Elsewhere the test would make a
    latch of a case with no default.
    """
    case = site.node
    if site.at_start or case.condition.name == "WildcardXOrZ" or not _may_be_full(case, site.owner):
        return []
    leaves_no_test = not any(updates(item.stmt) for item in case.items)
    if not leaves_no_test and case.syntax not in reached:
        return []
    selector = f"({copied(case.expr)})"
    tests = [f"^{selector}", f"~^{selector}"]
    if case.condition.name != "Normal":
        tests += [
            f"({selector} ==? ({copied(label)}))" for label in _fixed_labels(case, site.owner)
        ]
    matches = " | ".join(tests)
    guard = getattr(case.syntax.parent, "predicate", None)
    if guard is not None and _same(copied(guard), matches):
        return []
    # The default stays in the case too, which need not be full in another instance.
    defaults = (item for item in case.syntax.items if item.kind == _Syntax.DefaultCaseItem)
    otherwise = "".join(f"else {copied(item.clause)}" for item in defaults)
    return around(case, f"begin if ({matches})", f"{otherwise} end")


def cases_on(lines: Collection[str], code: Code, design: Design) -> set[Any]:
    """Those that test on one of these lines of `design`, of which `code` is a respelling."""
    found, texts = set(), {path: text.split("\n") for path, text in design.texts.items()}
    for site in code.sites[Statement.Case] if lines else ():
        # Yosys gives the select of a case the place of one of its items.
        items = (part for item in site.node.items for part in (item.stmt, *item.expressions))
        for place in {code.place(part) for part in (site.node, *items)}:
            path, _, number = place.rpartition(":")
            if path in texts and " ".join(texts[path][int(number) - 1].split()) in lines:
                found.add(site.node.syntax)
    return found


def _fixed_labels(case: Any, owner: Any) -> list[Any]:
    return [label for label in labels_of(case) if constant(label, owner) is not None]


def _may_be_full(case: Any, owner: Any) -> bool:
    if constant(case.expr, owner) is not None or not case.expr.type.isIntegral:
        return False
    values = (label.eval(ast.EvalContext(owner)).value for label in _fixed_labels(case, owner))
    matched = sum(1 << value.countXs() + value.countZs() for value in values)
    return bool(matched >> bare(case.expr).type.bitWidth) or _has_fixed_bits(case.expr, owner)


def _has_fixed_bits(value: Any, owner: Any) -> bool:
    """Whether read_slang may know some of its own bits, but not all: it follows assignments."""
    node = bare(value)
    if node.kind == Expression.BinaryOp and node.op.name in ("Add", "Subtract"):
        return False
    while node.kind in SELECTS:
        node = node.value
    if node.kind not in NAMES or node.symbol.kind == Symbol.FormalArgument:
        return True
    if (body := getattr(owner, "body", None)) is None or owner.kind == Symbol.Instance:
        return False
    steps = (step for loop in nodes(body, Statement.ForLoop) for step in loop.steps)
    if any(node.symbol in variables_set(step) for step in steps):
        return False
    early = (each for each in updates(body) if not getattr(each, "isNonBlocking", False))
    is_local = node.symbol.parentScope.isProceduralContext
    return is_local or any(node.symbol in variables_set(each) for each in early)


def _same(a: str, b: str) -> bool:
    return a.replace(" ", "") == b.replace(" ", "")
