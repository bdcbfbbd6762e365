"""Respells always and initial blocks into the few forms that read_slang reads rightly."""

from collections.abc import Iterator, Sequence
from typing import Any

from pyslang import ast

from rtlevolve.hdl.elaboration.elaborated import (
    LOADS,
    LOOPS,
    NAMES,
    SELECTS,
    Expression,
    InstanceSite,
    Statement,
    Symbol,
    bare,
    constant,
    edges,
    is_static,
    names_set,
    nodes,
    statements,
    updates,
    variables_set,
)
from rtlevolve.hdl.lexical import spelled
from rtlevolve.hdl.reading.changes import (
    OURS,
    Respelling,
    after,
    around,
    before,
    copied,
    instead,
    syntax_of,
)

# read_slang makes a register only of the bits that the clocked branch mentions. It keeps a case
# with two labels, though neither can match, and `proc` then drops it.
_NEVER = "case (1'b0) 1'b1, 1'b1:"
_EQUAL = {"Equality": True, "CaseEquality": True, "Inequality": False, "CaseInequality": False}

Levels = Sequence[tuple[Any, int]]
"""One-bit signals, and what each is taken to be."""


def leading_wait(site: InstanceSite) -> list[Respelling]:
    """`always begin @(posedge clk); ... end`"""
    if (first := first_wait(site.node)) is None:
        return []
    wait = first.syntax.timingControl
    return [before(site.node.body, copied(wait)), instead(wait, "")]


def first_wait(block: Any) -> Any:
    """The statement with which an always block's `begin` starts, if it waits for an event."""
    body = block.body
    if block.procedureKind.name != "Always" or body.kind != Statement.Block:
        return None
    declared = (s for s in statements(body) if s.kind == Statement.VariableDeclaration)
    first = next(iter(_actions(body)), body)
    is_wait = first.kind == Statement.Timed and "Event" in first.timing.kind.name
    return first if is_wait and all(is_static(each.symbol) for each in declared) else None


def qualified_edge(site: InstanceSite) -> list[Respelling]:
    """`@(posedge clk iff en)`"""
    found = edges(site.node)
    form = reset_form(site.node)
    clocks = [edge for edge in found if form is None or edge is not form[1]]
    if len(clocks) != 1 or (enable := clocks[0].iffCondition) is None:
        return []
    clocked = form[0].ifFalse if form else site.node.body.stmt
    enabled = [] if clocked is None else around(clocked, f"if ({copied(enable)}) begin", "end")
    return [instead(syntax_of(enable).parent, ""), *enabled]


def unmentioned_resets(site: InstanceSite) -> list[Respelling]:
    """In `if (reset) ... else ...`, makes the second branch mention all that the first sets."""
    if (form := reset_form(site.node)) is None:
        return []
    choice, reset = form
    changes = []
    if not _is_level_test(choice.conditions[0].expr):
        changes.append(instead(choice.conditions[0].expr, _asserted(reset)))
    mentions = f"{_NEVER} {copied(choice.ifTrue)} endcase"
    if choice.ifFalse is None:
        changes += around(choice.ifTrue, "begin", f"end else {mentions}")
    elif not mentions_resets(choice):
        changes += around(choice.ifFalse, f"begin {mentions}", "end")
    return changes


def reset_form(block: Any) -> tuple[Any, Any] | None:
    """The `if` that is all of a block with one asynchronous reset, and that reset's edge."""
    if len(found := edges(block)) != 2 or not all(map(_is_plain_edge, found)):
        return None
    choice = block.body.stmt
    while choice.kind == Statement.Block and len(actions := _actions(choice)) == 1:
        if len(statements(choice)) > 1 and choice is not block.body.stmt:
            return None
        choice = actions[0]
    if choice.kind != Statement.Conditional or choice.check.name != "None_":
        return None
    for edge in found:
        signal, active = _level(edge)
        test = choice.conditions[0].expr
        if [_decided(test, [(signal, active ^ flip)], block) for flip in (0, 1)] == [True, False]:
            return choice, edge
    return None


def mentions_resets(choice: Any) -> bool:
    """Whether the clocked branch, whatever constants there are, sets all that the reset does."""
    if choice.ifFalse is None:
        return False
    actions = _actions(choice.ifFalse)
    if actions and actions[0].kind == Statement.Case and copied(actions[0]).startswith(_NEVER):
        return True
    plain = (each.expr for each in actions if each.kind == Statement.ExpressionStatement)
    targets = [each.left for each in plain if each.kind == Expression.Assignment]
    whole = {each.symbol for each in targets if each.kind in NAMES}
    return variables_set(choice.ifTrue) <= whole and not nodes(choice.ifTrue, Expression.Call)


def other_resets(site: InstanceSite) -> list[Respelling]:
    """Any other block with resets: a copy of it for each that is asserted, and then for none."""
    block, found = site.node, edges(site.node)
    if len(found) < 2 or not all(map(_is_plain_edge, found)) or reset_form(block):
        return []
    body = block.body.stmt
    resets = [edge for edge in found if _reads(body, edge.expr)]
    if (
        len(resets) != len(found) - 1
        or any(e.iffCondition for e in resets)
        or not (actions := _actions(body))
    ):
        return []
    counters = {v for loop in nodes(body, *LOOPS) for s in _steps(loop) for v in variables_set(s)}
    branches, idle = [], list[tuple[Any, int]]()
    for reset in resets:
        signal, active = _level(reset)
        copy = " ".join(_under(each, [*idle, (signal, active)], block) for each in actions)
        branches.append(f"if ({_asserted(reset)}) begin {copy} end")
        idle.append((signal, 1 - active))
    declared = (d.symbol for a in actions for d in nodes(a, Statement.VariableDeclaration))
    words = set(" ".join(branches).replace(";", " ").replace(",", " ").split())
    if any(is_static(v) and v not in counters and v.name in words for v in declared):
        return []  # The copy would have a variable of its own.
    quiet = [instead(use, f"1'b{level}") for s, level in idle for use in _reads(body, s)]
    if len(resets) == 1:
        return [before(actions[0], f"{branches[0]} else begin"), *quiet, after(actions[-1], "end")]
    # read_slang takes one asynchronous load, so the resets become one, with a choice of values.
    joint = f"{OURS}reset{block.location.offset}"
    clock = next(edge for edge in found if edge not in resets)
    branches[-1] = branches[-1].removeprefix(f"if ({_asserted(resets[-1])})")
    is_lone = block.syntax.parent.kind.name in ("IfGenerate", "ElseClause", "LoopGenerate")
    wire = f"wire {joint} = {' || '.join(map(_asserted, resets))};"
    return [
        before(block.syntax, f"{'begin' * is_lone} {wire}"),
        instead(block.body.syntax.timingControl, f"@({copied(clock.syntax)} or posedge {joint})"),
        before(actions[0], f"if ({joint}) begin {' else '.join(branches)} end else begin"),
        *quiet,
        after(actions[-1], "end"),
        after(block.syntax, "end" * is_lone),
    ]


def _steps(loop: Any) -> list[Any]:
    return list(loop.steps) if loop.kind == Statement.ForLoop else []


def _under(statement: Any, levels: Levels, block: Any) -> str:
    """A copy for those levels, without the branches that they rule out."""
    swaps = {use: f"1'b{level}" for signal, level in levels for use in _reads(statement, signal)}
    for choice in reversed(nodes(statement, Statement.Conditional)):
        if (holds := _decided(choice.conditions[0].expr, levels, block)) is not None:
            taken = choice.ifTrue if holds else choice.ifFalse
            swaps[choice.syntax] = f"begin {'' if taken is None else copied(taken, swaps)} end"
    return copied(statement, swaps)


def _reads(statement: Any, signal: Any) -> list[Any]:
    same = (each for each in nodes(statement, signal.kind) if each.isEquivalentTo(signal))
    return [each.syntax for each in same if each.syntax is not None]


def _decided(test: Any, levels: Levels, block: Any) -> bool | None:
    """Whether a condition holds, if those levels and constants settle it."""
    node = bare(test)
    if (value := constant(test, block)) is not None:
        return None if value.hasUnknown else int(value) != 0
    for signal, level in levels:
        if node.isEquivalentTo(signal):
            return bool(level)
    operator = node.op.name if node.kind in (Expression.UnaryOp, Expression.BinaryOp) else ""
    is_bit = node.type.bitWidth == 1
    if operator == "LogicalNot" or (operator == "BitwiseNot" and is_bit):
        holds = _decided(node.operand, levels, block)
        return None if holds is None else not holds
    if operator in ("LogicalOr", "LogicalAnd") or (
        operator in ("BinaryOr", "BinaryAnd") and is_bit
    ):
        sides = {_decided(side, levels, block) for side in (node.left, node.right)}
        ruling = operator.endswith("Or")
        return ruling if ruling in sides else None if None in sides else not ruling
    if operator not in _EQUAL:
        return None
    for bit, other in ((node.left, node.right), (node.right, node.left)):
        number, holds = constant(other, block), _decided(bit, levels, block)
        is_plain = bare(bit).type.bitWidth == 1 and not bare(bit).type.isSigned
        if is_plain and holds is not None and number is not None and not number.hasUnknown:
            return (int(number) == holds) == _EQUAL[operator]
    return None


def _is_level_test(test: Any) -> bool:
    if test.kind == Expression.UnaryOp:
        test = test.operand
    return test.kind in (*NAMES, *SELECTS)


def _is_plain_edge(edge: Any) -> bool:
    is_signal = edge.expr.kind in (*NAMES, *SELECTS) and edge.expr.type.bitWidth == 1
    return is_signal and edge.edge != ast.EdgeKind.BothEdges


def _level(edge: Any) -> tuple[Any, int]:
    return edge.expr, int(edge.edge == ast.EdgeKind.PosEdge)


def _asserted(edge: Any) -> str:
    return ("!" if edge.edge == ast.EdgeKind.NegEdge else "") + copied(edge.expr)


def _actions(statement: Any) -> list[Any]:
    found = (each for each in statements(statement) if each.syntax is not None)
    return [s for s in found if s.kind not in (Statement.VariableDeclaration, Statement.Empty)] or [
        each for each in statements(statement) if each.kind == Statement.Empty and each is statement
    ]


def idle_initial(site: InstanceSite) -> list[Respelling]:
    """One that only checks and prints may do so in ways that read_slang stops at."""
    block = site.node
    if block.procedureKind.name != "Initial" or block.body.kind == Statement.Empty:
        return []
    calls = nodes(block.body, Expression.Call)
    if any(not call.isSystemCall or call.subroutineName in LOADS for call in calls):
        return []
    own = {each.symbol for each in nodes(block.body, Statement.VariableDeclaration)}
    return [instead(block.syntax.statement, ";")] if variables_set(block.body) <= own else []


def nonblocking_start(site: InstanceSite) -> list[Respelling]:
    """`initial q <= 0;` is `q = 0`, unless the block uses `q` in some other way too."""
    if site.node.procedureKind.name != "Initial":
        return []
    late = [each for each in updates(site.node.body) if getattr(each, "isNonBlocking", False)]
    targets = [name for each in late for name in names_set(each)]
    variables = {name.symbol for name in targets}
    if sum(name.symbol in variables for name in nodes(site.node.body, *NAMES)) > len(targets):
        return []
    return [instead(each.syntax.operatorToken, "=") for each in late]


def read_back(site: InstanceSite) -> list[Respelling]:
    """read_slang cannot read a memory at power-up, so the block fills a copy of its own."""
    block = site.node
    if block.procedureKind.name != "Initial":
        return []
    found = updates(block.body)
    written = [name for u in found if not getattr(u, "isCompound", True) for name in names_set(u)]
    read = {name.symbol for name in nodes(block.body, *NAMES) if name not in written}
    arrays = [
        v for v in read & variables_set(block.body) if v.type.isUnpackedArray and is_static(v)
    ]
    if not arrays or (array := min(arrays, key=lambda each: each.name)).initializer is not None:
        return []
    others = nodes(block.parentScope.containingInstance, Symbol.ProceduralBlock)
    starts = (b for b in others if b is not block and b.procedureKind.name == "Initial")
    if array.parentScope.isProceduralContext or any(array in variables_set(b.body) for b in starts):
        return []
    name, kind, result = spelled(array.name), f"{OURS}array", f"{OURS}filled"
    opening = f"begin typedef type({name}) {kind}; automatic {kind} {result};"
    closing = f"{result} = {name}; end {name} = {result}; end"
    return around(block.syntax.statement, f"{opening} begin automatic {kind} {name};", closing)


def mixed_assignments(site: InstanceSite) -> list[Respelling]:
    """`if (rst) q = 0; else q <= d;`: a `=` whose value the block never sees is a `<=`."""
    if site.node.procedureKind.name in ("Initial", "Final"):
        return []
    found = updates(site.node.body)
    late = [name for u in found if getattr(u, "isNonBlocking", False) for name in names_set(u)]
    mixed = {name.symbol for name in late}
    early = [u for u in found if not getattr(u, "isNonBlocking", False)]
    early = [u for u in early if any(name.symbol in mixed for name in names_set(u))]
    if not early or any(not c.isSystemCall for c in nodes(site.node.body, Expression.Call)):
        return []
    for update in early:
        if getattr(update, "isCompound", True) or update.syntax is None:
            return []
        variables = {name.symbol for name in names_set(update)}
        if any(name.symbol in variables for name in _may_meet(update, site.node.body, late)):
            return []
    return [instead(each.syntax.operatorToken, "<=") for each in early]


def _may_meet(update: Any, body: Any, late: list[Any]) -> Iterator[Any]:
    """The reads that may run after an assignment, and the `<=` targets that may run before it."""
    path = [s for s in nodes(body, *Statement) if update in nodes(s, Expression.Assignment)]
    targets = [name for each in updates(body) for name in names_set(each)]
    for outer, inner in zip(path, [*path[1:], None], strict=True):
        members = list(outer.list) if outer.kind == Statement.List else []
        at = members.index(inner) if members else 0
        earlier, later = (
            ([outer], [outer]) if outer.kind in LOOPS else (members[:at], members[at + 1 :])
        )
        yield from (n for each in earlier for n in nodes(each, *NAMES) if n in late)
        yield from (n for each in later for n in nodes(each, *NAMES) if n not in targets)
