"""Respells the statements, expressions and declarations that read_slang stops at or misreads.

Most hold at any parameter values, as one text serves every instance.
"""

import operator
from typing import Any

from pyslang import ast, parsing, syntax

from rtlevolve.hdl.elaboration.elaborated import (
    LOOPS,
    NAMES,
    Expression,
    InstanceSite,
    Statement,
    Symbol,
    bare,
    constant,
    is_system_task,
    labels_of,
    nodes,
    statements,
    target_of,
    updates,
    variables_set,
)
from rtlevolve.hdl.reading.changes import OURS, Respelling, after, around, before, copied, instead

_Syntax = syntax.SyntaxKind
_PROMISES = ("full_case", "parallel_case")
_LONG_CHAIN = 24
_ORDERS = {
    "LessThan": operator.lt,
    "LessThanEqual": operator.le,
    "GreaterThan": operator.gt,
    "GreaterThanEqual": operator.ge,
}
_GIVEN = f"{OURS}given_"
_LEVELS = {"Supply0": "'0", "Supply1": "'1", "Tri0": "'0", "Tri1": "'1"}
_SYNONYMS = {"TriAnd": "wand", "TriOr": "wor"}


def system_task(site: InstanceSite) -> list[Respelling]:
    is_idle = is_system_task(site.node) and not updates(site.node)
    return [instead(site.node, ";")] if is_idle else []


def repeat(site: InstanceSite) -> list[Respelling]:
    loop, count = site.node.syntax, copied(site.node.count)
    opening = f"begin var automatic type({count}) {OURS}turns = {count};"
    opening += f" for (int {OURS}turn = 0; {OURS}turn < {OURS}turns; {OURS}turn++)"
    return [instead(loop.repeatOrWhile, opening, loop.closeParen), after(loop, "end")]


def do_while(site: InstanceSite) -> list[Respelling]:
    loop, first = site.node.syntax, f"{OURS}first"
    opening = f"for (bit {first} = 1; {first} || ({copied(loop.expr)}); {first} = 0)"
    return [instead(loop.doKeyword, opening), instead(loop.whileKeyword, "", loop.semi)]


def forever(site: InstanceSite) -> list[Respelling]:
    is_left = nodes(site.node, Statement.Break, Statement.Return, Statement.Disable)
    return [instead(site.node.syntax.foreverKeyword, "while (1)")] if is_left else []


def endless_for(site: InstanceSite) -> list[Respelling]:
    return [before(site.node.syntax.semi2, "1")] if site.node.stopExpr is None else []


def step_after_jump(site: InstanceSite) -> list[Respelling]:
    """After a `break` that may be taken, a counter is no constant unless a `for` steps it."""
    loop = site.node
    last = [loop.body, *statements(loop.body)][-1]
    if last.kind != Statement.ExpressionStatement or target_of(last.expr) is None:
        return []
    is_left = nodes(loop.body, Statement.Break, Statement.Return)
    own = {each.symbol for each in nodes(loop.body, Statement.VariableDeclaration)}
    is_local = any(name.symbol in own for name in nodes(last, *NAMES))
    if not is_left or is_local or nodes(loop.body, Statement.Continue):
        return []
    test = loop.stopExpr if loop.kind == Statement.ForLoop else loop.cond
    tested = set() if test is None else {name.symbol for name in nodes(test, *NAMES)}
    if getattr(last.expr, "isNonBlocking", False) or not variables_set(last) & tested:
        return []
    written, step = loop.syntax, copied(last.expr)
    if loop.kind == Statement.ForLoop:
        return [after(written.semi2, step + "," * bool(loop.steps)), instead(last, ";")]
    opening = instead(written.repeatOrWhile, "for (;", written.openParen)
    return [opening, before(written.closeParen, f"; {step}"), instead(last, ";")]


def disabled_block(site: InstanceSite) -> list[Respelling]:
    """The block becomes a loop of one turn, and `disable` a `break` out of each loop between."""
    block = site.node
    jumps = [] if block.blockSymbol is None else nodes(block, Statement.Disable)
    own = [jump for jump in jumps if jump.target.symbol is block.blockSymbol]
    inner = {each.blockSymbol for each in nodes(block.body, Statement.Block)}
    if not own or any(jump.target.symbol in inner for jump in jumps):
        return []
    loops = nodes(block.body, *LOOPS)
    bound = {jump for loop in loops for jump in nodes(loop, Statement.Break, Statement.Continue)}
    if set(nodes(block, Statement.Break, Statement.Continue)) - bound:
        return []
    left, once = f"{OURS}left{_depth(block.syntax)}", f"{OURS}once"
    crossed = [loop for loop in loops if set(own) & set(nodes(loop, Statement.Disable))]
    first = next(item for item in block.syntax.items if isinstance(item, syntax.StatementSyntax))
    turn = f"for (int {once} = 0; {once} < 1; {once}++)"
    return [
        before(first, f"begin automatic bit {left} = 0; {turn} begin"),
        *(before(loop, "begin") for loop in crossed),
        *(instead(jump, f"begin {left} = 1; break; end") for jump in own),
        *(after(loop, f"if ({left}) break; end") for loop in crossed),
        before(block.syntax.end, "end end"),
    ]


def _depth(node: Any) -> int:
    depth = 0
    while (node := node.parent) is not None:
        depth += 1
    return depth


def disabled_task(site: InstanceSite) -> list[Respelling]:
    return [instead(site.node, "return;")] if site.node.target.symbol is site.owner else []


def starting_case(site: InstanceSite) -> list[Respelling]:
    """For power-up values read_slang runs every arm of a case, but only one of an `if`."""
    case, chosen = site.node, f"{OURS}chosen"
    if not site.at_start or not case.items:
        return []
    is_inside = case.condition == ast.CaseStatementCondition.Inside
    labels = labels_of(case)
    selector = copied(case.expr)
    # The selector and the labels take one width and sign, as the arms of `?:` do.
    sized = [] if is_inside else [f"({copied(label)})" for label in labels]
    selector = f"1'b1 ? ({selector}) : {' | '.join(sized)}" if sized else selector
    opening = f"begin var automatic type({selector}) {chosen} = {selector};"
    tests = []
    for item in case.items:
        texts = [copied(label) for label in item.expressions]
        is_exact = case.condition == ast.CaseStatementCondition.Normal
        exact = " || ".join(f"{chosen} === ({text})" for text in texts)
        tests.append(exact if is_exact else f"{chosen} inside {{{', '.join(texts)}}}")
    opening += f" automatic bit {OURS}open = 1, {OURS}listed = {' || '.join(tests)};"
    changes = [instead(case.syntax.getFirstToken(), opening, case.syntax.closeParen)]
    changes += [instead(case.syntax.matchesOrInside, "")] if is_inside else []
    remaining = iter(tests)
    for item in case.syntax.items:
        if item.kind == _Syntax.DefaultCaseItem:
            test = f"!{OURS}listed"
        else:
            test = f"{OURS}open && ({next(remaining)})"
        arm = f"if ({test}) begin {OURS}open = 0;"
        changes += [instead(item.getFirstToken(), arm, item.colon or item.getFirstToken())]
        changes += [after(item, "end")]
    return [*changes, instead(case.syntax.endcase, "end")]


def starting_if(site: InstanceSite) -> list[Respelling]:
    """For power-up values read_slang runs both arms at an x, where a simulator takes the second."""
    test = site.node.conditions[0].expr
    if not site.at_start or site.owner.kind != Symbol.ProceduralBlock or not test.type.isIntegral:
        return []
    is_exact = test.kind == Expression.BinaryOp and test.op.name == "CaseEquality"
    return [] if is_exact or not test.type.isFourState else around(test, "(|(", ")) === 1'b1")


def long_chain(site: InstanceSite) -> list[Respelling]:
    """Yosys makes selects by the square of the length of an `else if` chain, but not of a case."""
    # The first few stay, since they may be asynchronous resets.
    links = _links(site)[_LONG_CHAIN // 4 :]
    return _as_case(links, "") if len(links) >= _LONG_CHAIN else []


def promising_chain(site: InstanceSite) -> list[Respelling]:
    """read_slang ignores the `unique` or `priority` of an `if`, which other tools take on trust."""
    keyword = site.node.syntax.uniqueOrPriority
    return _as_case(_links(site), keyword.rawText) if keyword else []


def _links(site: InstanceSite) -> list[Any]:
    links = [site.node.syntax]
    if links[0].parent.kind == _Syntax.ElseClause or site.at_start:
        return []
    while (rest := links[-1].elseClause) and rest.clause.kind == _Syntax.ConditionalStatement:
        links.append(rest.clause)
    return links


def _as_case(links: list[Any], keyword: str) -> list[Respelling]:
    if not links or any(link.label for link in links):
        return []
    changes = [before(links[0], f"{keyword} case (1'b1)")]
    for link in links:
        changes += [instead(link.getFirstToken(), "|", link.ifKeyword), after(link.closeParen, ":")]
        if link.elseClause:
            changes.append(instead(link.elseClause.elseKeyword, "default:" * (link is links[-1])))
    return [*changes, after(links[-1], "endcase")]


def promise(site: InstanceSite) -> list[Respelling]:
    """A simulator ignores `unique`, `priority` and their like, which synthesis takes on trust."""
    case, written = site.node, site.node.syntax
    specs = (spec for each in written.attributes for spec in nodes(each, _Syntax.AttributeSpec))
    marks = [spec.name for spec in specs if spec.name.valueText in _PROMISES]
    # Of a case that is parallel but not full, Yosys gives an empty arm's values to the default.
    is_full = case.check.name in ("Unique", "Priority")
    if not marks and case.check.name == "None_":
        return []
    if is_full and _keeps_its_promise(case, site.owner):
        return []
    keyword = [instead(written.uniqueOrPriority, "")] if written.uniqueOrPriority else []
    return [*(instead(mark, OURS + mark.valueText) for mark in marks), *keyword]


def _keeps_its_promise(case: Any, owner: Any) -> bool:
    is_distinct = len(_numbers(case, owner)) == len(labels_of(case))
    return is_distinct and (case.defaultCase is not None or _is_full(case, owner))


def _numbers(case: Any, owner: Any) -> set[int]:
    values = (constant(label, owner) for label in labels_of(case))
    return {int(value) for value in values if value is not None and not value.hasUnknown}


def _is_full(case: Any, owner: Any) -> bool:
    """Whether each value of the selector is a label."""
    values = _values_of(case.expr)
    return sum(each in values for each in _numbers(case, owner)) == values.stop - values.start


def _values_of(operand: Any) -> range:
    """Those that it can have, once its context has widened it."""
    count = 1 << bare(operand).type.bitWidth
    return range(-count // 2, count // 2) if operand.type.isSigned else range(count)


def settled_comparison(site: InstanceSite) -> list[Respelling]:
    """read_slang makes a constant of `bit <= 3`, though an x makes it x, which `if` takes for 0."""
    node = site.node
    if (holds := _ORDERS.get(node.op.name)) is None or node.syntax is None:
        return []
    for signal, other, order in ((node.left, node.right, 1), (node.right, node.left, -1)):
        limit = constant(other, site.owner)
        if limit is None or limit.hasUnknown or not signal.type.isIntegral or updates(signal):
            continue
        values = _values_of(signal)
        ends = {holds(*(end, int(limit))[::order]) for end in (values[0], values[-1])}
        if len(ends) == 1:
            parity = f"(^({copied(signal)}))"
            return [instead(node, f"(1'b{ends.pop():d} ^ {parity} ^ {parity})")]
    return []


def variable_member(site: InstanceSite) -> list[Respelling]:
    """`a inside {b}` is `a inside {[b:b]}`, and an array stands for its elements."""
    node = site.node
    if node.kind == Expression.Inside:
        members = list(node.rangeList)
    elif node.condition == ast.CaseStatementCondition.Inside:
        members = labels_of(node)
    else:
        return []
    changes = []
    for member in (each for each in members if each.kind != Expression.ValueRange):
        if member.type.isUnpackedArray and member.type.hasFixedRange:
            bounds, array = member.type.fixedRange, copied(member)
            indices = range(bounds.lower, bounds.upper + 1)
            changes.append(instead(member, ", ".join(f"{array}[{index}]" for index in indices)))
        elif constant(member, site.owner) is None and not updates(member):
            changes += around(member, "[", f": {copied(member)}]")
    return changes


def variable_pattern(site: InstanceSite) -> list[Respelling]:
    node = site.node
    if "Wildcard" not in node.op.name or constant(node.right, site.owner) is not None:
        return []
    sign = _unwrapped(node.syntax).operatorToken
    return [instead(sign, sign.rawText.removesuffix("?"))]


def counted_element(site: InstanceSite) -> list[Respelling]:
    """`n[i]++;` is `n[i] += 1;`"""
    target = target_of(site.node)
    if target is None or target.kind in NAMES or not stands_alone(site.node):
        return []
    return [instead(site.node, f"{copied(target)} {'+-'['decr' in site.node.op.name]}= 1")]


def stands_alone(update: Any) -> bool:
    """Whether it is a statement or part of a `for`, rather than an operand."""
    parent = update.syntax.parent
    is_step = parent.kind == _Syntax.ForLoopStatement and update.syntax is not parent.stopExpr
    return is_step or parent.kind in (_Syntax.ExpressionStatement, _Syntax.ContinuousAssign)


def wide_stream_source(site: InstanceSite) -> list[Respelling]:
    """A stream that is assigned to takes the leftmost bits."""
    stream, source = site.node.left, site.node.right
    if stream.kind != Expression.Streaming or not source.type.isIntegral:
        return []
    if source.type.bitWidth <= stream.bitstreamWidth or site.node.syntax is None:
        return []
    width = f"({' + '.join(f'$bits({copied(each.operand)})' for each in stream.streams)})"
    return around(source, f"{width}'({{", f"}} >> ($bits({copied(source)}) - {width}))")


def signed_address(site: InstanceSite) -> list[Respelling]:
    """read_slang takes a memory's address as unsigned, so -1 would name a word."""
    array, index = site.node.value.type, bare(site.node.selector)
    if not array.isUnpackedArray or not array.hasFixedRange or not index.type.isSigned:
        return []
    is_narrow = index.type.bitWidth <= array.fixedRange.upper.bit_length()
    return around(index, "32'($signed(", "))") if is_narrow else []


def unknown_test(site: InstanceSite) -> list[Respelling]:
    call = site.node
    if not call.isSystemCall or call.subroutineName != "$isunknown":
        return []
    return [instead(call, f"(^({copied(call.arguments[0])}) === 1'bx)")]


def resized_output(site: InstanceSite) -> list[Respelling]:
    """An output argument of another width than the routine's goes through a variable."""
    call = site.node
    if call.isSystemCall or call.syntax is None or not stands_alone(call) or inputs_not_given(call):
        return []
    declared, changes, copies = [], [], []
    for number, (formal, actual) in enumerate(resized_outputs(call)):
        if copied(actual).startswith(OURS):
            return []
        name, sign = f"{OURS}result{number}", "signed" * formal.type.isSigned
        declared.append(f"automatic logic {sign} [{formal.type.bitWidth - 1}:0] {name};")
        changes.append(instead(actual, name))
        copies.append(f"{copied(actual)} = {name};")
    wrapping = around(call.syntax.parent, f"begin {' '.join(declared)}", f"{' '.join(copies)} end")
    return [*wrapping, *changes] if changes else []


def resized_outputs(call: Any) -> list[tuple[Any, Any]]:
    return [
        (formal, actual.left)
        for formal, actual in zip(call.subroutine.arguments, call.arguments, strict=True)
        if formal.direction == ast.ArgumentDirection.Out and actual.kind == Expression.Assignment
        if formal.type.bitstreamWidth != actual.left.type.bitstreamWidth
    ]


def inout_formal(site: InstanceSite) -> list[Respelling]:
    """It becomes an output, which first takes the value of a new input."""
    routine, written = site.node, site.node.syntax
    both = [each for each in routine.arguments if each.direction == ast.ArgumentDirection.InOut]
    first = next((i for i in written.items if isinstance(i, syntax.StatementSyntax)), None)
    if not both or first is None:
        return []
    if (ports := written.prototype.portList) is None:
        # Only a list after the name may give defaults.
        declared = nodes(written, _Syntax.PortDeclaration)
        listed = ", ".join(copied(each).rstrip(" ;") + " " for each in declared)
        return [before(written.semi, f"({listed})"), *(instead(each, "") for each in declared)]
    tokens = (port.direction for port in nodes(ports, _Syntax.FunctionPort))
    outputs = [instead(t, "output") for t in tokens if t.kind == parsing.TokenKind.InOutKeyword]
    inputs = "".join(f", input var type({p.name}) {_GIVEN}{p.name} = 0" for p in both)
    copies = " ".join(f"{each.name} = {_GIVEN}{each.name};" for each in both)
    return [*outputs, before(ports.closeParen, inputs), before(first, copies)]


def inout_actual(site: InstanceSite) -> list[Respelling]:
    """Passes the inputs that `inout_formal` has added."""
    call = site.node
    if call.isSystemCall or not (missing := inputs_not_given(call)):
        return []
    actuals = dict(zip((f.name for f in call.subroutine.arguments), call.arguments, strict=True))
    values = {name: actuals[name.removeprefix(_GIVEN)].left for name in missing}
    if any(map(updates, values.values())):
        return []
    given = "".join(f", .{name}({copied(value)})" for name, value in values.items())
    return [before(_unwrapped(call.syntax).arguments.closeParen, given)]


def inputs_not_given(call: Any) -> list[str]:
    pairs = zip(call.subroutine.arguments, call.arguments, strict=True)
    return [f.name for f, actual in pairs if f.name.startswith(_GIVEN) and actual is f.defaultValue]


def special_net(site: InstanceSite) -> list[Respelling]:
    """A supply, or a pulled net that nothing drives, is a wire with a constant driver.

    Where a pulled net has a driver that may float, a proof takes its value for arbitrary.
    """
    net, written = site.node, getattr(site.node.syntax, "parent", None)
    kind = net.netType.netKind.name
    if kind not in _LEVELS | _SYNONYMS or written is None:
        return []
    keyword = getattr(getattr(written, "header", written), "netType", None)
    if not keyword:
        return []
    changes = [instead(keyword, _SYNONYMS.get(kind, "wire"))]
    body = net.parentScope.containingInstance
    taken = {getattr(port, "internalSymbol", None) for port in body.portList} | variables_set(body)
    for name in nodes(written, _Syntax.Declarator) if kind in _LEVELS else ():
        is_free = net.parentScope.find(name.name.valueText) not in taken and not name.initializer
        changes += [after(name, f"= {_LEVELS[kind]}")] * (is_free or kind.startswith("Supply"))
    return changes


def filling_parameter(site: InstanceSite) -> list[Respelling]:
    """With no type or range, `P = '1` has one bit in simulators, and 32 in slang."""
    value, declared = site.node.initializer, getattr(site.node.syntax, "parent", None)
    if value is None or bare(value).kind != Expression.UnbasedUnsizedIntegerLiteral:
        return []
    kind = getattr(declared, "type", None)
    is_untyped = kind is not None and kind.kind == _Syntax.ImplicitType and not len(kind.dimensions)
    return [instead(bare(value), f"1'b{copied(bare(value)).strip('( )')[1]}")] if is_untyped else []


def real_parameters(site: InstanceSite) -> list[Respelling]:
    """read_slang cannot pass one to a black box. A box's true values are compared apart."""
    parameters = site.node.body.parameters
    values = (p for p in parameters if p.kind == Symbol.Parameter and p.type.isFloating)
    changes = []
    for declaration in dict.fromkeys(each.syntax.parent for each in values):
        is_typed = declaration.type.kind != _Syntax.ImplicitType
        name = declaration.declarators[0]
        changes.append(instead(declaration.type, "int") if is_typed else before(name, "int"))
    return changes


def _unwrapped(expression: Any) -> Any:
    while expression.kind == _Syntax.ParenthesizedExpression:
        expression = expression.expression
    return expression
