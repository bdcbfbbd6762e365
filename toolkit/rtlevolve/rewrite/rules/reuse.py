"""Redundancy: logic whose samples show it to be one operator over signals that already exist."""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from rtlevolve.design.slang import Span
from rtlevolve.rewrite.registry import Rewrite, rule
from rtlevolve.rewrite.trial.bench import bench_for
from rtlevolve.rewrite.trial.formulas import Formula, Search
from rtlevolve.rewrite.view.cones import (
    FLOP,
    area,
    behind,
    fan_in,
    freed,
    inputs_of,
    is_editable,
    is_source,
    is_steady,
)
from rtlevolve.rewrite.view.dataflow import Assignment, Expr, Item, Loop, Module, Signal, Statement
from rtlevolve.rewrite.view.sizes import Size
from rtlevolve.rewrite.writing.phrases import shown
from rtlevolve.rewrite.writing.statements import assigning, leaves, members
from rtlevolve.rewrite.writing.terms import UnwritableError
from rtlevolve.rewrite.writing.writer import Writer, name_for

_MOST_TARGETS = 24
_MOST_OPERANDS = 14
_LEAST_AREA = 0.55
_FEWEST_PARTS = 4


@rule()
def reuse_signals(module: Module) -> Iterator[Rewrite]:
    """lt = a < b, beside gt and eq  ->  lt = !(gt || eq); bit-by-bit logic  ->  its operator"""
    if (bench := bench_for(module)) is None:
        return
    # Synthesis merges an expression with its copies, so dropping one of them frees nothing.
    copies = Counter(node.key for node in module.find())
    targets = (node for node in module.find() if area(node) and copies[node.key] == 1)
    worth = {node: freed([node]) for node in targets if is_editable(node)}
    covered: set[Expr] = set()
    for target in sorted(worth, key=lambda node: -worth[node])[:_MOST_TARGETS]:
        search = Search(bench, bench.of(target), target.room, bench.reached(target.guards))
        if target in covered or worth[target] < _LEAST_AREA or not search.conclusive:
            continue
        below, best = behind([target]), dict[bool, tuple[float, Formula]]()
        for formula in search.formulas(_pool(module, below, target.owner)):
            gain = freed([target], formula.operands) - formula.area
            # Two formulas that borrow from outside their own cones could borrow from each other.
            borrows = not below.issuperset(formula.operands)
            if gain > best.get(borrows, (0.1,))[0] and not _restates(formula, target):
                best[borrows] = gain, formula
        for borrows, (gain, formula) in best.items():
            covered.update(target.walk())
            yield Rewrite(
                f"Compute {shown(target)} as `{formula.shown}`",
                "The two are always equal, and the second takes less logic.",
                gain,
                target.span,
                functools.partial(_write_formula, target, formula),
                variant="borrowed" * borrows,
                alone=borrows,
            )


@rule()
def replace_loop(module: Module) -> Iterator[Rewrite]:
    """A loop that ripples a carry or sums rows  ->  the operator that it spells out"""
    loops = [
        (process.body, each)
        for process in module.processes
        if process.kind == "combinational" and not process.item.scope
        for each in members(process.body)
        if isinstance(each, Loop)
    ]
    if not loops or (bench := bench_for(module)) is None:
        return
    for body, loop in loops:
        inside = [each for each in leaves(loop) if isinstance(each, Assignment)]
        results = _results(inside)
        carries = [each.size.value for each in results[:-1]]
        if not results or carries not in ([], [1]) or len(inside) < len(list(leaves(loop))):
            continue
        wanted = functools.reduce(
            lambda high, low: high << low.size.value | bench.of(low),
            results[1:],
            bench.of(results[0]),
        )
        search = Search(
            bench, wanted, sum((each.size for each in results), Size()), bench.reached(())
        )
        below = behind(expr for each in inside for expr in inputs_of(each))
        formulas = search.formulas(_pool(module, below, loop)) if search.conclusive else ()
        if formula := min(formulas, key=lambda each: each.area, default=None):
            before = members(body)[: members(body).index(loop)]
            yield Rewrite(
                f"Write the loop that computes `{results[-1].name}` as `{formula.shown}`",
                "Synthesis builds an operator from better cells than it finds in loose gates.",
                0.3 * formula.area,
                loop.span,
                functools.partial(_write_loop, loop, before, inside[0], results, formula),
            )


@rule()
def replace_multiplier(module: Module) -> Iterator[Rewrite]:
    """A module of adders, recoders or sign handling whose output is a product  ->  a * b"""
    inputs = [each for each in module.ports.values() if each.direction == "input"]
    outputs = [each for each in module.ports.values() if each.direction != "input"]
    if (len(inputs), len(outputs)) != (2, 1) or any(each.is_array for each in (*inputs, *outputs)):
        return
    (output,) = outputs
    # A plain expression is for `reuse_signals`, and one loop for `replace_loop`.
    plain = output.definition and not module.instances and not module.processes
    if plain or len(module.assignments) + len(module.instances) < _FEWEST_PARTS:
        return
    if (bench := bench_for(module)) is None or any(replace_loop(module)):
        return
    search = Search(bench, bench.of(output), output.size, bench.reached(()))
    for formula in (
        search.formulas(sorted(inputs, key=lambda each: each.name)) if search.conclusive else ()
    ):
        if formula.op == "*":
            yield Rewrite(
                f"Write module `{module.name}` as `{formula.shown}`",
                "Synthesis builds a smaller multiplier from the operator than from these parts.",
                0.45 * formula.area,
                module.span,
                functools.partial(_write_body, output, formula),
            )
            return


@rule()
def merge_registers(module: Module) -> Iterator[Rewrite]:
    """Two registers that always hold the same value, or opposite ones  ->  one"""
    registers = [each for each in module.signals if each.is_register and is_steady(each)]
    if len(registers) < 2 or (bench := bench_for(module)) is None:
        return
    first: dict[object, Signal] = {}
    for register in sorted(registers, key=lambda each: not each.direction):
        values, width = bench.of(register), register.size.value
        if len(np.unique(values)) < 2:
            continue
        kept = first.setdefault((register.size, register.signed, *values.tolist()), register)
        inverse = (register.size, register.signed, *(values ^ (1 << width) - 1).tolist())
        twin = kept if kept is not register else first.get(inverse)
        if twin and not register.direction and _built_differently(register, twin):
            yield Rewrite(
                f"Read `{twin.name}` in place of `{register.name}`",
                "The one register always tells the other's value.",
                width * FLOP,
                register.declarator,
                functools.partial(_write_twin, register, twin, twin is not kept),
                alone=True,
            )


def _pool(module: Module, below: frozenset[Signal], owner: object) -> list[Signal]:
    """Signals that can be read at a place, and depend on nothing that it does not."""
    sources = {each for each in below if is_source(each)}
    written = {s for each in module.assignments if _feeds(each, owner) for s in each.signals}
    pool = [
        signal
        for signal in module.signals
        if is_steady(signal)
        and written.isdisjoint(fan_in(signal))
        and any(map(is_source, fan_in(signal)))
        and all(each in sources for each in fan_in(signal) if is_source(each))
    ]
    return sorted(pool, key=lambda each: len(fan_in(each)))[:_MOST_OPERANDS]


def _feeds(assignment: Assignment, owner: object) -> bool:
    """Whether the place has a say in an assignment within the same cycle."""
    if assignment.clocked or not isinstance(owner, Statement):
        return False
    return assignment is owner or (
        owner.process is not None and assignment.process is owner.process
    )


def _restates(formula: Formula, target: Expr) -> bool:
    """It is the same operator over the same signals, or only undoes a choice of form."""
    own = [node for node in target.walk() if area(node)]
    if formula.op == "?:":
        return all(node.op in ("?:", "==") for node in own)
    return len(own) <= len(formula.operands) and set(target.signals()) == set(formula.operands)


def _results(inside: Sequence[Assignment]) -> list[Signal]:
    """What is read after a loop; a carry comes before the word below it."""
    loop_parts = {part for each in inside for part in (each, *(g.decision for g in each.guards))}
    counters = {signal for each in inside if each.span is None for signal in each.signals}
    written = dict.fromkeys(signal for each in inside for signal in each.signals)
    results = [
        signal
        for signal in written
        if signal not in counters
        and (signal.direction or any(read.owner not in loop_parts for read in signal.reads))
    ]
    return sorted(results, key=lambda signal: signal.size.value)


def _built_differently(a: Signal, b: Signal) -> bool:
    """Synthesis merges registers with the very same inputs by itself."""
    first, second = ([[e.key for e in inputs_of(d)] for d in each.drivers] for each in (a, b))
    return first != second


def _write_formula(target: Expr, formula: Formula, writer: Writer) -> None:
    writer.replace(target, formula.write(writer))


def _write_loop(
    loop: Loop,
    before: Sequence[Statement],
    like: Assignment,
    results: Sequence[Signal],
    formula: Formula,
    writer: Writer,
) -> None:
    names = ", ".join(each.name for each in results)
    target = names if len(results) == 1 else f"{{{names}}}"
    writer.place_before(loop.item)
    writer.replace_text(loop.span, assigning(like, formula.write(writer), target))
    for each in before:
        if isinstance(each, Assignment) and set(each.signals) <= set(results):
            writer.replace_text(each.span, "")


def _write_body(output: Signal, formula: Formula, writer: Writer) -> None:
    """In place of all that follows the ports and parameters."""
    module, layout = writer.module, writer.layout
    declared = [each.declarator for each in module.ports.values()]
    declared += [each.declarator for each in module.parameters if not each.is_local]
    opening = layout.code.find(";", max(span.end for span in declared if span))
    start = layout.line_end(opening)
    text = layout.text[start : layout.code.rfind("endmodule", start, layout.module.end)]
    body = Span(
        layout.module.path, start + len(text) - len(text.lstrip()), start + len(text.rstrip())
    )
    parts = [each.item.span for each in module.statements] + [i.item.span for i in module.instances]
    if not all(span and span.start >= body.start for span in parts):
        raise UnwritableError("logic stands among the ports")
    procedural = output.is_variable and not layout.is_systemverilog
    writer.place_before(Item(body))
    keyword = "always @*" if procedural else "assign"
    writer.replace_text(body, f"{keyword} {output.name} = {formula.write(writer)};")


def _write_twin(register: Signal, twin: Signal, inverted: bool, writer: Writer) -> None:
    term = writer.signal(twin)
    if inverted:
        term = writer.wire(f"{name_for(twin.drivers[0].target)}_n", ~term, twin.signed)
    for read in register.reads:
        if read.owner not in register.drivers:
            writer.replace(read, term)
