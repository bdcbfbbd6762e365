"""What slang's tree says of a design's signals, to hold Yosys's reading against."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from rtlevolve.core.errors import InputError
from rtlevolve.hdl.elaboration.elaborated import (
    BOX,
    NAMES,
    Code,
    Expression,
    Statement,
    Symbol,
    bare,
    constant,
    edges,
    names_set,
    statements,
    updates,
    variables_set,
)
from rtlevolve.hdl.reading.accepted import SET_ASIDE, patterns
from rtlevolve.hdl.reading.netlist import WordNetlist


def written_x(code: Code) -> dict[str, int]:
    """The signals that code with an x in it sets, each with the bits that it surely sets."""
    wildcards = patterns(code) if code.unknowns else set()
    owners = {site.owner for site in code.unknowns if site.node not in wildcards}
    calls = [site for site in code.sites[Expression.Call] if not site.node.isSystemCall]
    while callers := {site.owner for site in calls if site.node.subroutine in owners} - owners:
        owners |= callers
    masks: defaultdict[Any, int] = defaultdict(int, {o: -1 for o in owners if o.kind == Symbol.Net})
    for site in code.sites[Expression.Assignment]:
        if site.owner in owners and not site.at_start:
            for name in names_set(site.node):
                masks[name.symbol] |= _bits_set(site.node.left, site.owner)
    return {path: mask for symbol, mask in masks.items() for path in code.paths(symbol)}


def _bits_set(target: Any, owner: Any) -> int:
    if target.kind == Expression.Concatenation:
        return -all(part.kind in NAMES for part in target.operands)
    if target.kind not in (Expression.ElementSelect, Expression.RangeSelect):
        return -(target.kind in NAMES)
    whole, is_element = target.value, target.kind == Expression.ElementSelect
    lowest = constant(target.selector if is_element else target.right, owner)
    is_simple = is_element or target.selectionKind.name == "Simple"
    if not (is_simple and whole.kind in NAMES and whole.type.isIntegral) or lowest is None:
        return 0
    bounds = whole.type.fixedRange
    if lowest.hasUnknown or not bounds.lower <= int(lowest) <= bounds.upper:
        return 0
    offset = abs(int(lowest) - bounds.right) * whole.type.bitWidth // bounds.width
    return int((1 << target.type.bitWidth) - 1 << offset)


def box_parameters(code: Code) -> dict[str, str]:
    """Each black box's module and values. Yosys loses signs and reals, and may omit defaults."""
    found: dict[str, str] = {}
    for box in (site.node for site in code.sites[BOX]):
        values = [f"{each.name}={getattr(each, 'value', '')}" for each in box.body.parameters]
        found |= dict.fromkeys(code.paths(box), f"{box.definition.name} {values}")
    return found


def refuse_lost(code: Code, netlist: WordNetlist) -> None:
    """Raises InputError where the netlist lacks a port, or a register that the source loads."""
    for port in code.parsed.top.body.portList:
        wire = netlist.ports.get(port.name)
        is_plain = port.kind == Symbol.Port and not port.isNullPort
        if is_plain and (wire is None or len(wire.bits) != port.type.bitstreamWidth):
            raise _lost(f"the port {port.name}", code.place(port))
    stored: defaultdict[str, int] = defaultdict(int)
    for net in {net for cell in netlist.cells for net in cell.targets} & netlist.wires.keys():
        stored[netlist.wires[net][0]] += 1
    memories = {cell.name for cell in netlist.cells if cell.kind == "$mem_v2"}
    for block in (site.node for site in code.sites[Symbol.ProceduralBlock] if edges(site.node)):
        for update in _surely_run(block):
            for name in names_set(update):
                variable = name.symbol
                needed = variable.type.bitstreamWidth if update.left is name else 1
                is_local = variable.parentScope.isProceduralContext
                for path in (
                    () if is_local or variable.kind != Symbol.Variable else code.paths(variable)
                ):
                    if stored[path] < needed and path not in memories:
                        raise _lost(f"the register {path}", code.place(update))


def _surely_run(block: Any) -> Iterator[Any]:
    """The `<=` that no constant can rule out, as only plain signals choose among them."""
    pending, own = [block.body.stmt], variables_set(block.body)
    for each in pending:
        if each.kind == Statement.Block:
            pending += statements(each)
        elif each.kind == Statement.ExpressionStatement:
            yield from (u for u in updates(each) if getattr(u, "isNonBlocking", False))
        elif each.kind == Statement.Conditional:
            test = bare(each.conditions[0].expr)
            test = bare(test.operand) if test.kind == Expression.UnaryOp else test
            is_signal = test.kind in NAMES and test.symbol.kind in (Symbol.Net, Symbol.Variable)
            if is_signal and test.symbol not in own:
                pending += filter(None, (each.ifTrue, each.ifFalse))


def _lost(what: str, place: str) -> InputError:
    fix = f"no proof or score of it would be right: write it another way, {SET_ASIDE}"
    return InputError(f"Yosys has lost {what} in reading the design", place, fix)
