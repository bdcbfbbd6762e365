"""The constructs that read_slang is known to read rightly, each in the contexts where it does.

Any other is refused with its line. Of the accepted, some are doubtful: simulators and synthesis
may part over them, so a proof takes the block that holds one as a boundary.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pyslang import Diags, SVInt, ast, syntax

from rtlevolve.core.errors import InputError
from rtlevolve.hdl.elaboration.elaborated import (
    BOX,
    LOADS,
    NAMES,
    SELECTS,
    WILDCARDS,
    Code,
    Expression,
    InstanceSite,
    Statement,
    Symbol,
    bare,
    constant,
    edges,
    events,
    index_of,
    is_static,
    is_system_task,
    labels_of,
    names_set,
    nodes,
    target_of,
    updates,
    variables_set,
)
from rtlevolve.hdl.reading import respell_blocks as blocks
from rtlevolve.hdl.reading.respell_statements import inputs_not_given, resized_outputs, stands_alone

SET_ASIDE = "or set its module aside with --blackbox"

Fault = tuple[str, str] | None
"""What stands there, and what to write in its place."""

_Timing = ast.TimingControlKind
_HIDE = "put it under `ifndef SYNTHESIS"
_GATES = "and nand or nor xor xnor buf not bufif0 bufif1 notif0 notif1 pullup pulldown"
_FUNCTIONS = ("$signed", "$unsigned", "$countones", "$onehot", "$onehot0", "$clog2")
_SIGNALS = (Symbol.Variable, Symbol.Net, Symbol.FormalArgument, Symbol.Iterator, Symbol.ModportPort)
_PATTERNS = (
    Expression.SimpleAssignmentPattern,
    Expression.StructuredAssignmentPattern,
    Expression.ReplicatedAssignmentPattern,
)


def refuse_unaccepted(code: Code) -> None:
    _refuse_reversed_selects(code)
    for kind, sites in code.sites.items():
        check = _ACCEPTED.get(kind, _unlisted)
        is_expression = isinstance(kind, Expression)
        for site in sites if check or is_expression else ():
            if fault := (check and check(site)) or (is_expression and _value(site)):
                cause = f"{fault[0]} cannot be read as a circuit"
                place = code.place(site.node) or code.place(site.owner)
                raise InputError(cause, place, f"{fault[1]}, {SET_ASIDE}")
    for owner, what in doubtful(code):
        refuse_if_initial(code, owner, what)


def _refuse_reversed_selects(code: Code) -> None:
    """slang only warns of one, and then drops the code around it."""
    blocks = (site.node.body for site in code.sites[Symbol.ProceduralBlock])
    if not code.sites[Expression.Invalid] and not any(body.bad for body in blocks):
        return
    for diagnostic in code.parsed.compilation.getAllDiagnostics():
        if diagnostic.code == Diags.RangeSelectReversed:
            cause = "this part-select is reversed: it runs the other way than its vector's range"
            fix = "swap its ends, or keep it from these parameter values by a generate `if`"
            raise InputError(cause, code.parsed.place(diagnostic.location), fix)


def refuse_if_initial(code: Code, owner: Any, doubt: str) -> None:
    """No boundary can hold a power-up value."""
    if owner.kind == Symbol.ProceduralBlock and owner.procedureKind.name == "Initial":
        cause = f"tools disagree on this initial block, which has {doubt}"
        raise InputError(cause, code.place(owner), f"write it more plainly, {SET_ASIDE}")


def refuse_lost_signs(code: Code) -> None:
    """slang works out a constant `'{...}` as unsigned, whatever its type."""
    top, texts = code.parsed.top, "".join(code.parsed.design.texts.values())
    if "'{" not in texts or "signed" not in texts:
        return
    for cast in nodes(code.parsed.compilation.getRoot(), Expression.Conversion):
        kind = cast.operand.type
        is_widened = (
            kind.isSigned and not kind.isSimpleBitVector and kind.bitWidth < cast.type.bitWidth
        )
        if is_widened and (value := constant(cast.operand, top)) is not None and not value.isSigned:
            cause = "a signed constant that comes of a pattern is misread where it is widened"
            raise InputError(cause, code.place(cast), "put `$signed(...)` round it")


def refuse_wrapped_indices(code: Code) -> None:
    """In a constant `P[1'b0 - 1 +: 2]` slang takes the unsigned index for -1, and so reads P[0]."""
    top = code.parsed.top

    def enter(block: Any) -> Any:
        return ast.VisitAction.Skip if block.isUninstantiated else ast.VisitAction.Advance

    def judge(select: Any) -> None:
        index = index_of(select)
        if index.type.isSigned or index.type.bitWidth < 32:
            return
        number, value = constant(index, top), constant(select, top)
        if number is None or value is None or number.hasUnknown or int(number) < 1 << 31:
            return
        if value.countXs() < value.bitWidth:
            cause = "tools disagree on an unsigned index of a constant that goes below zero"
            raise InputError(cause, code.place(select), "keep the select within the constant")

    selects = dict.fromkeys((Expression.RangeSelect, Expression.ElementSelect), judge)
    top.visit(lookup_table={Symbol.GenerateBlock: enter, **selects})


def refuse_unsure_matches(code: Code) -> None:
    """Those that no boundary can hold: of constants, and against a signal that may be x."""
    top, texts = code.parsed.top, code.parsed.design.texts.values()
    for test in nodes(top, Expression.Inside) if any("inside" in text for text in texts) else ():
        parts = nodes(test, Expression.Conversion) if constant(test, top) is not None else ()
        if any(_loses_its_sign(each, top) for each in parts):
            cause = "tools disagree on a negative constant in a set that is unsigned"
            raise InputError(cause, code.place(test), "give it and all the members one sign")
    # A signal is read as a value, though an x in it matches anything.
    if not code.unknowns or {site.node for site in code.unknowns} <= patterns(code):
        return
    operators = (site for site in code.sites[Expression.BinaryOp] if "Wild" in site.node.op.name)
    members = [(site, site.node.right) for site in operators]
    members += [(site, member) for site, parts in _sets(code) for member in parts[1:]]
    for site, member in members:
        is_fixed = member.kind == Expression.ValueRange or member.eval(ast.EvalContext(site.owner))
        if not is_fixed:
            cause = "this matches against a signal, and the design writes an x or a z as a value"
            fix = f"match against a constant, or use `==` and a mask, {SET_ASIDE}"
            raise InputError(cause, code.place(site.node), fix)


def patterns(code: Code) -> set[Any]:
    """The expressions that are matched against, in which an x or a z is no value."""
    found = {label for site in code.sites[Statement.Case] for label in labels_of(site.node)}
    found |= {each for site in code.sites[Expression.Inside] for each in site.node.rangeList}
    operators = (site.node for site in code.sites[Expression.BinaryOp])
    return found | {each.right for each in operators if "Wildcard" in each.op.name}


def doubtful(code: Code) -> Iterator[tuple[Any, str]]:
    """The block, assignment or routine that holds each such construct, and what it is."""
    wildcards = patterns(code) if code.unknowns else set()
    for site in code.unknowns:
        digits = _digits(site.node.eval(ast.EvalContext(site.owner)).value)
        is_data = site.node not in wildcards and not site.at_start
        if is_data and "z" in digits and not _is_plain_tristate(site, digits):
            yield site.owner, "a z that is no plain tri-state driver"
    for site in code.sites[Statement.Case] if code.unknowns else ():
        wild = set("01" + WILDCARDS.get(site.node.condition.name, ""))
        parts = [(site.node.expr, set("01")), *((label, wild) for label in labels_of(site.node))]
        if any(_digits(constant(part, site.owner)) - allowed for part, allowed in parts):
            yield site.owner, "a case whose x or z is no wildcard"
    written = [site for site in code.unknowns if site.node not in wildcards]
    for owner in dict.fromkeys(site.owner for site in written):
        if _writes_at_an_x(owner, {site.node for site in written}):
            yield owner, "a write whose index may hold an x that its own block writes"
    for pattern, owner in _patterns_with_defaults(code):
        if _is_filled_in_doubt(pattern, owner):
            yield owner, "a pattern whose default is not '0 or '1, for a member that has parts"
    for site in (site for kind in _PATTERNS for site in code.sites[kind]):
        packed = (each for each in site.node.elements if each.kind == Expression.Conversion)
        if any(_is_short_stream(each.operand, each.type) for each in packed):
            yield site.owner, "a stream that is narrower than its place in a pattern"
    for site in code.sites[Expression.Assignment]:
        if (stream := site.node.left).kind == Expression.Streaming and stream.sliceSize:
            if stream.bitstreamWidth % stream.sliceSize:
                yield site.owner, "an assignment to a stream whose last slice is short"
            elif _is_short_stream(stream, site.node.right.type):
                yield site.owner, "an assignment to a reversed stream that takes part of a value"
    for site in (each for each in code.sites[Expression.Call] if not each.node.isSystemCall):
        for formal, actual in resized_outputs(site.node):
            if formal.type.isSigned and formal.type.bitWidth < actual.type.bitWidth:
                yield site.owner, "a signed output argument that is narrower than what it sets"
    for site in (*code.sites[Expression.ElementSelect], *code.sites[Expression.RangeSelect]):
        if _has_lost_its_range(site.node.value):
            yield site.owner, "a select within a word of a signed array, not numbered down to 0"
    for site, parts in _sets(code):
        conversions = (each for part in parts for each in nodes(part, Expression.Conversion))
        if any(_loses_its_sign(each, site.owner) for each in conversions):
            yield site.owner, "a signed value in a set that is unsigned"
    delayed = [site for site in code.sites[Statement.Timed] if _is_delay(site.node.timing)]
    for site in code.sites[Expression.Assignment]:
        delayed += [site] * (site.node.timingControl is not None and not site.node.isNonBlocking)
    yield from ((site.owner, "a delay that holds up its block") for site in delayed)


def _sets(code: Code) -> Iterator[tuple[InstanceSite, list[Any]]]:
    """Each `inside`, with what it tests and then its members."""
    for site in code.sites[Expression.Inside]:
        yield site, [site.node.left, *site.node.rangeList]
    for site in code.sites[Statement.Case]:
        if site.node.condition.name == "Inside":
            yield site, [site.node.expr, *labels_of(site.node)]


def _loses_its_sign(conversion: Any, owner: Any) -> bool:
    """Some tools give a whole set one sign, and some each comparison its own."""
    is_lost = bare(conversion).type.isSigned and not conversion.type.isSigned
    return is_lost and ((value := constant(bare(conversion), owner)) is None or value.isNegative())


def _writes_at_an_x(owner: Any, unknowns: set[Any]) -> bool:
    """A simulator drops such a write. Where the index is constant, read_slang writes x instead."""
    if owner.kind not in (Symbol.ProceduralBlock, Symbol.Subroutine):
        return False
    assignments, spoiled = nodes(owner.body, Expression.Assignment), set[Any]()

    def has_x(value: Any) -> bool:
        names = (name.symbol for name in nodes(value, *NAMES))
        return not (spoiled.isdisjoint(names) and unknowns.isdisjoint(nodes(value, *Expression)))

    for each in assignments:
        if not each.isNonBlocking and has_x(each.right):
            spoiled.update(name.symbol for name in names_set(each))
    kinds = Expression.ElementSelect, Expression.RangeSelect
    selects = (select for each in assignments for select in nodes(each.left, *kinds))
    return any(has_x(index_of(select)) for select in selects)


def _is_short_stream(value: Any, kind: Any) -> bool:
    return bool(value.kind == Expression.Streaming and value.bitstreamWidth < kind.bitstreamWidth)


def _patterns_with_defaults(code: Code) -> Iterator[tuple[Any, Any]]:
    """With its owner. A constant one is no site, so it is sought in what it is assigned to."""
    if not any("'{" in text for text in code.parsed.design.texts.values()):
        return
    kind = Expression.StructuredAssignmentPattern
    values = [(site.node, site.owner) for site in code.sites[kind]]
    values += [(site.node.right, site.owner) for site in code.sites[Expression.Assignment]]
    values += [(site.node.initializer, site.owner) for site in code.sites[Symbol.Net]]
    for value, owner in values:
        found = () if value is None else nodes(value, kind)
        yield from ((each, owner) for each in found if each.defaultSetter is not None)


def _is_filled_in_doubt(pattern: Any, owner: Any) -> bool:
    """Some tools give the default to each part of such a member, and some to the whole."""
    default = bare(pattern.defaultSetter)
    kinds = [each.type for each in pattern.elements]
    kinds = [kind for kind in kinds if not kind.isSimpleBitVector and not kind.isEnum]
    if not kinds or (value := constant(default, owner)) is None:
        return bool(kinds) and not default.eval(ast.EvalContext(owner))
    is_plain = (
        default.kind == Expression.UnbasedUnsizedIntegerLiteral or _digits(value) or int(value) == 0
    )
    return not is_plain and any(k.isIntegral and not k.isMatching(default.type) for k in kinds)


def _has_lost_its_range(word: Any) -> bool:
    """slang numbers each word of `logic signed [3:0][0:7]` as [7:0]."""
    if word.kind != Expression.ElementSelect or not word.value.type.isSigned:
        return False
    declared = word.value.type.canonicalType.arrayElementType
    return declared is not None and str(declared.fixedRange) != str(word.type.fixedRange)


def _digits(value: Any) -> set[str]:
    if isinstance(value, list):
        return set().union(*(_digits(element.value) for element in value))
    if not isinstance(value, SVInt) or not value.hasUnknown:
        return set()
    return {str(value[index]) for index in range(value.bitWidth)}


def _is_plain_tristate(site: InstanceSite, digits: set[str]) -> bool:
    """`assign y = on ? d : 'z;`, or a port that is left to float."""
    if site.owner.kind != Symbol.ContinuousAssign:
        return site.owner.kind == Symbol.Instance and digits == {"z"} and _is_whole_port(site)
    choice = site.owner.assignment.right
    return choice.kind == Expression.ConditionalOp and choice.right is site.node and digits == {"z"}


def _is_whole_port(site: InstanceSite) -> bool:
    return any(each.expression is site.node for each in site.owner.portConnections)


def _is_delay(timing: Any) -> bool:
    return bool(timing.kind == _Timing.Delay)


def _unlisted(site: InstanceSite) -> Fault:
    name = site.node.kind.name
    words = _NAMES.get(name) or re.sub(r"(?<!^)(?=[A-Z])", " ", name).lower()
    return f"this {words}", _HIDE


def _value(site: InstanceSite) -> Fault:
    kind = site.node.type
    is_unsized = site.node.kind in (Expression.Streaming, Expression.ValueRange)
    if kind.isIntegral or kind.isVoid or is_unsized or _is_bits(kind):
        return None
    return f"a value of type {kind} that is not constant", "compute in vectors of a fixed width"


def _is_bits(kind: Any) -> bool:
    kind = kind.canonicalType
    if kind.kind == Symbol.FixedSizeUnpackedArrayType:
        return _is_bits(kind.arrayElementType)
    if kind.kind == Symbol.UnpackedStructType:
        return all(_is_bits(each.type) for each in kind if each.kind == Symbol.Field)
    return bool(kind.isIntegral and not kind.isTaggedUnion)


def _port(site: InstanceSite) -> Fault:
    port = site.node
    if port.direction == ast.ArgumentDirection.Ref:
        return f"the ref port {port.name}", "make it an input or an output"
    if not port.isNullPort and getattr(port.internalSymbol, "name", "") != port.name:
        return "a port that is an expression", "declare it by a plain name"
    return None


def _parameter(site: InstanceSite) -> Fault:
    """One with no type takes that of a defparam's value, but slang leaves it its default's."""
    value, kind, name = site.node.value.value, site.node.type, site.node.name
    if not isinstance(value, SVInt) or not kind.isIntegral:
        return None
    if (value.bitWidth, value.isSigned) == (kind.bitWidth, kind.isSigned):
        return None
    return f"a defparam that gives {name} another width or sign", f"set it by `#(.{name}(...))`"


def _net(site: InstanceSite) -> Fault:
    if (kind := site.node.netType).netKind.name in ("Wire", "Tri", "UWire", "WAnd", "WOr"):
        return _strength(site)
    return f"the {kind.name} net {site.node.name}", "use a wire with one driver"


def _strength(site: InstanceSite) -> Fault:
    strength = getattr(getattr(site.node.syntax, "parent", None), "strength", None)
    if strength is not None and "highz" in str(strength):
        return "a highz drive strength", "write `assign y = on ? d : 'z;`"
    return None


def _gate(site: InstanceSite) -> Fault:
    name = site.node.primitiveType.name
    if name not in _GATES.split():
        return f"the primitive {name}", "write it as a module"
    if name in ("buf", "not") and len(site.node.portConnections) > 2:
        return f"a {name} with several outputs", "use one gate for each output"
    return _strength(site)


def _instance(site: InstanceSite) -> Fault:
    is_program = site.node.definition.definitionKind == ast.DefinitionKind.Program
    return ("a program", _HIDE) if is_program else None


def _block(site: InstanceSite) -> Fault:
    block = site.node
    is_assertion = block.syntax.kind.name.endswith("Member")
    if block.procedureKind.name == "Initial":
        return _reads_at_start(block)
    if block.procedureKind.name not in ("Always", "AlwaysFF") or is_assertion:
        return _mixed(block)
    if block.body.kind != Statement.Timed or _is_delay(block.body.timing):
        return "an always block that does not start with `@(...)`", "move its one wait there"
    found = edges(block)
    if found and len(found) < len(events(block.body.timing)):
        return "an event list with both edges and levels", "give each signal posedge or negedge"
    for edge in found:
        if edge.edge == ast.EdgeKind.BothEdges or edge.expr.type.bitWidth != 1:
            return "an edge of a vector, or in both directions", "use posedge or negedge of one bit"
    if any(getattr(event, "iffCondition", None) for event in events(block.body.timing)):
        return "`iff` in a list of several events", "test the condition with `if`"
    if len(found) > 1 and not (
        (form := blocks.reset_form(block)) and blocks.mentions_resets(form[0])
    ):
        fix = "make the block one `if (reset) ... else ...`, on a reset that its event list names"
        return "a block with several edges, whose clock and reset cannot be told apart,", fix
    return _mixed(block)


def _mixed(block: Any) -> Fault:
    late: dict[Any, bool] = {}
    for update in updates(block.body):
        is_late = getattr(update, "isNonBlocking", False)
        for name in names_set(update):
            if late.setdefault(name.symbol, is_late) != is_late:
                return f"a block that sets {name.symbol.name} by both `=` and `<=`", "use only one"
    return None


def _reads_at_start(block: Any) -> Fault:
    """read_slang takes a signal that something else drives for x, and then runs both branches."""
    own = variables_set(block.body)
    for choice in nodes(block.body, Statement.Conditional):
        for name in nodes(choice.conditions[0].expr, *NAMES):
            symbol = name.symbol
            is_signal = symbol.kind in (Symbol.Variable, Symbol.Net) and is_static(symbol)
            is_declared = symbol.kind == Symbol.Variable and symbol.initializer is not None
            if is_signal and not is_declared and symbol not in own:
                return f"an initial block that tests the signal {symbol.name}", _HIDE
    return None


def _timed(site: InstanceSite) -> Fault:
    if site.at_start:
        return "an initial block that waits and sets a signal", _HIDE
    is_first = site.owner.kind == Symbol.ProceduralBlock and site.owner.body is site.node
    plain = (_Timing.SignalEvent, _Timing.EventList, _Timing.ImplicitEvent) * is_first
    if site.node.timing.kind in (_Timing.Delay, *plain):
        return None
    return "a wait for an event inside a block", "write it as a state machine"


def _begin(site: InstanceSite) -> Fault:
    is_plain = site.node.blockKind == ast.StatementBlockKind.Sequential
    return None if is_plain else ("fork and join", "use begin and end")


def _statement(site: InstanceSite) -> Fault:
    if is_system_task(site.node):
        return f"a call of {site.node.expr.subroutineName} that sets a variable", _HIDE
    return None


def _assertion(site: InstanceSite) -> Fault:
    return ("an assertion that sets a variable", _HIDE) if updates(site.node) else None


def _if(site: InstanceSite) -> Fault:
    first, *more = site.node.conditions
    return ("`matches` or `&&&`", "use a plain condition") if more or first.pattern else None


def _case(site: InstanceSite) -> Fault:
    if site.at_start and site.node.items:
        return "this case, which gives power-up values,", "use `if`"
    return None


def _for(site: InstanceSite) -> Fault:
    counters = {variable for step in site.node.steps for variable in variables_set(step)}
    for choice in (
        () if site.at_start else nodes(site.node.body, Statement.Conditional, Statement.Case)
    ):
        test = choice.expr if choice.kind == Statement.Case else choice.conditions[0].expr
        signals = {name.symbol for name in nodes(test, *NAMES) if name.symbol.kind in _SIGNALS}
        for counter in variables_set(choice) & counters if signals - counters else ():
            what = f"a loop whose body sets its counter {counter.name} as a signal decides"
            return what, "leave it with `break` or `disable`"
    return None


def _foreach(site: InstanceSite) -> Fault:
    if all(each.loopVar is None or each.range is not None for each in site.node.loopDims):
        return None
    return "a loop over an array of no fixed size", "give the array a fixed size"


def _name(site: InstanceSite) -> Fault:
    symbol = site.node.symbol
    if symbol.kind not in _SIGNALS:
        return f"this use of {symbol.name}", "use a variable or a net"
    scope = symbol.parentScope
    if scope.containingInstance is None and not scope.isProceduralContext:
        return f"the variable {symbol.name}, which is outside any module,", "pass it by a port"
    if site.at_start and symbol.kind == Symbol.Net:
        fix = "use `assign` to follow it, or give a constant"
        return f"a power-up value that depends on the net {symbol.name}", fix
    return None


def _variable(site: InstanceSite) -> Fault:
    symbol = getattr(site.node, "symbol", site.node)
    if symbol.initializer is None or not is_static(symbol):
        return None
    for name in nodes(symbol.initializer, *NAMES):
        is_signal = name.symbol.kind == Symbol.Variable and name.symbol.initializer is None
        if is_signal and not symbol.initializer.eval(ast.EvalContext(site.owner)):
            fix = "use `assign` to follow it, or give a constant"
            return f"a power-up value that depends on the signal {name.symbol.name}", fix
    return None


def _update(site: InstanceSite) -> Fault:
    node = site.node
    if (target := target_of(node)) is None:
        return None
    is_assignment = node.kind == Expression.Assignment
    timing = node.timingControl if is_assignment else None
    if timing is not None and (site.at_start or not _is_delay(timing)):
        return "an assignment that waits", "assign at the block's own event"
    if is_assignment and site.at_start and node.isNonBlocking:
        return "a `<=` at power-up to a variable that is also used there", "use `=`"
    if (not is_assignment or node.isCompound) and updates(target):
        return "an update whose index has a side effect", "give the index a statement of its own"
    is_stream = target.kind == Expression.Streaming
    if is_stream and node.right.type.bitstreamWidth != target.bitstreamWidth:
        return "this assignment to a stream", "assign to a plain concatenation"
    if site.owner.kind == Symbol.Instance and _overhangs(target, site.owner):
        return "an output port's connection to bits that its net lacks", "select within the net"
    if node.syntax is None or node.isLValueArg if is_assignment else False:
        return None
    return None if stands_alone(node) else _operand_update(node)


def _overhangs(target: Any, owner: Any) -> bool:
    """Icarus does not then drive the bits that exist as the standard says."""
    if target.kind != Expression.RangeSelect or target.selectionKind.name != "Simple":
        return False
    bounds, ends = target.value.type.fixedRange, (target.left, target.right)
    numbers = (int(each) for end in ends if (each := constant(end, owner)) is not None)
    return any(not bounds.lower <= number <= bounds.upper for number in numbers)


def _operand_update(node: Any) -> Fault:
    """Tools take operands in orders of their own, so none may use what another sets."""
    fault = "an assignment inside an expression", "give it a statement of its own"
    statement = node.syntax
    while statement is not None and not isinstance(statement, syntax.StatementSyntax):
        statement = statement.parent
    if statement is None or statement.kind != syntax.SyntaxKind.ExpressionStatement:
        return fault
    targets = {name.symbol.name for name in names_set(node)}

    def uses(root: Any) -> int:
        names = nodes(
            root, syntax.SyntaxKind.IdentifierName, syntax.SyntaxKind.IdentifierSelectName
        )
        return sum(name.identifier.valueText in targets for name in names)

    return fault if uses(statement) > uses(node.syntax) else None


def _stream(site: InstanceSite) -> Fault:
    is_plain = site.node.isFixedSize and all(each.withExpr is None for each in site.node.streams)
    return None if is_plain else ("a stream of no fixed size", "stream whole vectors")


def _range(site: InstanceSite) -> Fault:
    is_plain = site.node.syntax.op.rawText == ":" and not nodes(
        site.node, Expression.UnboundedLiteral
    )
    return None if is_plain else ("a range with an open end or a tolerance", "give both its ends")


def _call(site: InstanceSite) -> Fault:
    call = site.node
    if call.isSystemCall:
        name = call.subroutineName
        if name in LOADS:
            return _load(site)
        return None if name in _FUNCTIONS else (f"{name}, on a value that is not constant,", _HIDE)
    if resized_outputs(call) or inputs_not_given(call):
        fix = "pass a variable of the argument's own type"
        return f"this output argument of {call.subroutineName}", fix
    return None


def _load(site: InstanceSite) -> Fault:
    if not site.at_start:
        return f"{site.node.subroutineName} outside an initial block", "load the memory at power-up"
    context = ast.EvalContext(site.owner)
    if not all(each.eval(context) for each in (site.node.arguments[0], *site.node.arguments[2:])):
        return "a load whose file or addresses are not constant", "name the file by a parameter"
    array = target_of(site.node.arguments[1])
    if array.kind not in NAMES or not array.type.arrayElementType.isIntegral:
        return "a load of an array of several dimensions", "load an array of one dimension"
    return None


def _routine(site: InstanceSite) -> Fault:
    routine = site.node
    if routine.syntax is None or routine.syntax.kind == syntax.SyntaxKind.DPIImport:
        return f"the foreign routine {routine.name}", _HIDE
    for formal in routine.arguments:
        if formal.direction.name in ("Ref", "InOut"):
            fix = "use an input and an output"
            return f"the {formal.direction.name.lower()} argument {formal.name}", fix
    return None


def _listed(kinds: Any, names: str) -> dict[Any, None]:
    return dict.fromkeys(getattr(kinds, name) for name in names.split())


_ACCEPTED: Mapping[Any, Callable[[InstanceSite], Fault] | None] = {
    # These make no logic of their own; a use of one is judged where it stands.
    **_listed(
        Symbol,
        "TypeParameter TypeAlias ForwardingTypedef TransparentMember EmptyMember Genvar "
        "ExplicitImport WildcardImport StatementBlock ElabSystemTask DefParam Specparam "
        "SpecifyBlock InterfacePort Modport LetDecl Sequence Property NetType",
    ),
    BOX: None,
    Symbol.Parameter: _parameter,
    Symbol.Port: _port,
    Symbol.Net: _net,
    Symbol.Variable: _variable,
    Symbol.ContinuousAssign: _strength,
    Symbol.PrimitiveInstance: _gate,
    Symbol.Instance: _instance,
    Symbol.ProceduralBlock: _block,
    Symbol.Subroutine: _routine,
    **_listed(Statement, "Empty List WhileLoop Break Continue Return"),
    Statement.Block: _begin,
    Statement.ExpressionStatement: _statement,
    Statement.VariableDeclaration: _variable,
    Statement.Conditional: _if,
    Statement.Case: _case,
    Statement.ForLoop: _for,
    Statement.ForeachLoop: _foreach,
    Statement.Timed: _timed,
    Statement.ImmediateAssertion: _assertion,
    Statement.ConcurrentAssertion: _assertion,
    **_listed(
        Expression,
        "BinaryOp Inside Concatenation Replication Conversion LValueReference EmptyArgument "
        "SimpleAssignmentPattern StructuredAssignmentPattern ReplicatedAssignmentPattern",
    ),
    **dict.fromkeys(SELECTS),
    **dict.fromkeys(NAMES, _name),
    Expression.UnaryOp: _update,
    Expression.Assignment: _update,
    Expression.ConditionalOp: _if,
    Expression.Streaming: _stream,
    Expression.ValueRange: _range,
    Expression.Call: _call,
}
_NAMES = {
    "Disable": "`disable`",
    "ForeverLoop": "`forever` loop",
    "MultiPort": "port that is a concatenation",
    "NetAlias": "`alias`",
    "ProceduralAssign": "`force` or procedural `assign`",
    "ProceduralDeassign": "`release` or `deassign`",
    "Wait": "`wait`",
}
