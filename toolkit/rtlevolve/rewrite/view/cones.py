"""The logic behind a value: what it depends on, and how much of it nothing else needs."""

from collections.abc import Collection, Iterable, Iterator

from rtlevolve.rewrite.view.dataflow import COMPARISONS, SHIFTS, Assignment, Expr, Process, Signal
from rtlevolve.rewrite.view.memo import memoised
from rtlevolve.rewrite.view.numbers import number

FLOP, MUX, XOR, GATE = 1.0, 0.55, 0.45, 0.2
"""Areas, in full adders."""


def area(expr: Expr) -> float:
    """Roughly what the operator at its root costs, in full adders."""
    widths = [min(number(arg).width, expr.room.value) for arg in expr.args if expr.op in "*/%"]
    variable = [arg for arg in expr.args if arg.written.op != "const"]
    width, both = expr.room.value, len(variable) == len(expr.args)
    match expr.op:
        case "*" | "/" | "%":
            return widths[0] * widths[1] * (0.9 if both else 0.3)
        case "+" | "-" | "neg":
            return width * (1 if both else 0.5)
        case "?:":
            return width * (MUX if both else GATE)
        case "&" | "|" | "&&" | "||":
            return width * GATE * both
        case "^" | "~^":
            return width * XOR * both
        case op if op in SHIFTS and expr.args[1] in variable:
            return width * min(expr.args[1].written.width, width.bit_length()) * MUX
        case op if op in COMPARISONS and variable:
            return max(number(arg).width for arg in variable) * (0.5 if both else 0.1)
        case op if op.startswith("reduce"):
            return expr.args[0].width * 0.1
    return 0


def inputs_of(assignment: Assignment) -> list[Expr]:
    return [assignment.value, *(guard.condition for guard in assignment.guards)]


@memoised
def fan_in(signal: Signal) -> frozenset[Signal]:
    """Itself, and the signals that it depends on within one cycle."""
    found, waiting = {signal}, [signal]
    while waiting:
        each = waiting.pop()
        drivers = [driver for driver in each.drivers if not driver.clocked]
        sources = [expr for driver in drivers for expr in inputs_of(driver)]
        sources += [expr for instance, _, _ in each.ports for expr in instance.inputs.values()]
        news = {source for expr in sources for source in expr.signals()} - found
        found |= news
        waiting += news
    return frozenset(found)


def behind(exprs: Iterable[Expr]) -> frozenset[Signal]:
    return frozenset().union(*(fan_in(signal) for expr in exprs for signal in expr.signals()))


def is_source(signal: Signal) -> bool:
    """Its value in a cycle depends on no other signal's."""
    return signal.is_register or not (signal.drivers or signal.ports)


def private_cone(
    roots: Iterable[Expr], kept: Collection[Signal] = (), *, past_registers: bool = False
) -> list[Expr]:
    """The nodes that would go with these, if new logic reads only `kept`."""
    gone = {node: None for root in roots for node in root.walk()}
    waiting, dead = list(gone), set(kept)
    while waiting:
        signal = waiting.pop().signal
        if signal is None or signal in dead or signal.direction:
            continue
        if signal.is_register and not past_registers:
            continue
        if all(read in gone or read.owner in signal.drivers for read in signal.reads):
            dead.add(signal)
            news = [node for driver in signal.drivers for node in driver.value.walk()]
            gone.update(dict.fromkeys(news))
            waiting += news
    return list(gone)


def freed(roots: Iterable[Expr], kept: Collection[Signal] = ()) -> float:
    """The area of their private cone, registers included."""
    cone = private_cone(roots, kept, past_registers=True)
    statements = {node.owner: None for node in cone if node.parent is None}
    registers = {
        signal: None
        for each in statements
        if isinstance(each, Assignment) and each.clocked
        for signal in each.signals
    }
    return sum(map(area, cone)) + FLOP * sum(signal.size.value for signal in registers)


def wires_below(expr: Expr) -> Iterator[Expr]:
    """The expression's nodes, and those of the plain wires behind it."""
    yield from expr.walk()
    for signal in sorted(behind([expr]), key=lambda each: each.name):
        if signal.definition:
            yield from signal.definition.walk()


def is_steady(signal: Signal) -> bool:
    """Any item of the module may read it, and gets its one value of the cycle."""
    if signal.is_local or signal.is_array or signal.array or not signal.declaration:
        return False
    return not signal.declaration.scope and not any(
        driver.kind == "blocking" and (driver.clocked or driver.span is None)
        for driver in signal.drivers
    )


def is_settled(signal: Signal, process: Process | None) -> bool:
    """It is steady, and has the same value inside this process as outside."""
    return is_steady(signal) and not any(
        driver.kind == "blocking" and driver.process is process for driver in signal.drivers
    )


def is_editable(expr: Expr) -> bool:
    """It has text of its own, which stands for this one node and is evaluated once a cycle."""
    owner = expr.owner
    if expr.span is None or not expr.text or owner is None or owner.item.scope:
        return False
    process = getattr(owner, "process", None)
    return not getattr(owner, "in_loop", False) and not (process and process.kind == "function")
