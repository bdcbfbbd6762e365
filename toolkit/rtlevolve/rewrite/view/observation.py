"""When an expression's value matters, and which bits of a signal are ever read."""

from rtlevolve.rewrite.view.dataflow import Assignment, Case, Expr, Guard, Signal
from rtlevolve.rewrite.view.sizes import Size, narrowest, widest


def observed_under(expr: Expr, _seen: frozenset[Signal] = frozenset()) -> tuple[Guard, ...]:
    """Decisions that must all go one way for the value to matter, through the wires it feeds."""
    owner = expr.owner
    if not isinstance(owner, Assignment) or owner.clocked or len(owner.signals) != 1:
        return expr.guards
    signal = owner.signals[0]
    if signal.direction or signal.array or signal.is_array or signal in _seen or len(_seen) > 6:
        return expr.guards
    if not 0 < len(signal.reads) <= 4:
        return expr.guards
    first, *others = (observed_under(read, _seen | {signal}) for read in signal.reads)
    common = (
        guard
        for guard in first
        if all(any(same_way(guard, each) for each in other) for other in others)
    )
    return (*common, *expr.guards)


def same_decision(a: Guard, b: Guard) -> bool:
    if isinstance(a.decision, Case) or isinstance(b.decision, Case):
        return a.decision is b.decision
    return a.decision is b.decision or (
        a.condition.source.key == b.condition.source.key and _steady(a.condition)
    )


def same_way(a: Guard, b: Guard) -> bool:
    return a.arm == b.arm and same_decision(a, b)


def parting(a: tuple[Guard, ...], b: tuple[Guard, ...]) -> Guard | None:
    """A guard of `a` that cannot hold together with `b`."""
    return next((x for x in a for y in b if x.arm != y.arm and same_decision(x, y)), None)


def just_assigned(read: Expr) -> Expr:
    """The value that the same branch has given a variable, or else the read itself."""
    signal, guards = read.signal if read.op == "signal" else None, read.guards
    if signal is None or not guards or read.span is None:
        return read
    earlier = [
        each
        for each in signal.drivers
        if each.span and each.span.end <= read.span.start and not parting(each.guards, guards)
    ]
    last = earlier[-1] if earlier else None
    if last is None or last.kind != "blocking" or not last.whole or last.guards != guards:
        return read
    return read if signal in last.value.signals() else last.value


def read_bits(signal: Signal) -> int:
    """A mask of the bits that the module's text selects."""
    everything, mask = (1 << signal.size.value) - 1, 0
    for read in signal.reads:
        select = read.parent
        if select is None or select.op != "slice":
            return everything
        mask |= (1 << select.width) - 1 << select.low.value
    return mask


def _steady(expr: Expr) -> bool:
    """It has one value throughout a cycle, unlike a variable that a block sets twice."""
    return all(
        signal.definition or not any(driver.kind == "blocking" for driver in signal.drivers)
        for signal in expr.signals()
    )


def used_size(expr: Expr) -> Size:
    """As `room`, but also knowing which bits of the wire that it drives are read."""
    signal = _wire_driven_by(expr)
    selects = [read.parent for read in signal.reads] if signal else []
    if not selects or not all(each and each.op == "slice" for each in selects):
        reads = signal.reads if signal else []
        return narrowest(expr.room, widest(*(read.room for read in reads))) if reads else expr.room
    return narrowest(expr.room, widest(*(each.low + each.size for each in selects if each)))


def feeds_only_a_sum(expr: Expr) -> bool:
    """It drives a wire whose one reader adds it to something."""
    signal = _wire_driven_by(expr)
    reader = signal.reads[0].parent if signal and len(signal.reads) == 1 else None
    while reader and reader.implicit:
        reader = reader.parent
    return reader is not None and reader.op in ("+", "-")


def _wire_driven_by(expr: Expr) -> Signal | None:
    while expr.parent and expr.parent.implicit:
        expr = expr.parent
    signal = expr.owner.target.signal if isinstance(expr.owner, Assignment) else None
    internal = signal and not signal.direction and not signal.array
    return signal if signal and internal and signal.definition is expr else None
