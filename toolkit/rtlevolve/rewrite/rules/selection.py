"""Selection and control: decoders, multiplexers, and choices that an adder can absorb."""

import functools
from collections.abc import Iterator, Sequence

from rtlevolve.rewrite.registry import Rewrite, rule
from rtlevolve.rewrite.trial.bench import Bench, bench_for
from rtlevolve.rewrite.trial.frame import Change
from rtlevolve.rewrite.view.cones import (
    GATE,
    MUX,
    behind,
    is_editable,
    is_settled,
    is_steady,
    private_cone,
)
from rtlevolve.rewrite.view.dataflow import (
    Assignment,
    Case,
    Expr,
    Guard,
    If,
    Module,
    Signal,
    Statement,
)
from rtlevolve.rewrite.view.numbers import private
from rtlevolve.rewrite.view.registers import Register, plain_registers
from rtlevolve.rewrite.writing.phrases import any_of, condition, negation, shown
from rtlevolve.rewrite.writing.statements import (
    assigning,
    keep_branch,
    members,
    replace_by_lines,
    single_assignments,
    span_of,
)
from rtlevolve.rewrite.writing.terms import Term, UnwritableError, choose, repeat
from rtlevolve.rewrite.writing.writer import Writer, name_for

_MOST_TRIALS = 16


@rule()
def decode_by_comparing(module: Module) -> Iterator[Rewrite]:
    """1 << n  ->  a row chosen by the high bits of n, and a column by the low ones"""
    for node in module.find("<<"):
        one, amount = (arg.written for arg in node.args)
        size = node.room
        if one.value != 1 or amount.op == "const" or not 8 <= size.value <= 1 << amount.width:
            continue
        if size.fixed and amount.size.fixed:
            # A row's length is a power of two that divides the width.
            bits = min(
                size.value.bit_length() - 1 >> 1, (size.value & -size.value).bit_length() - 1
            )
            low = str(bits)
        elif str(size).replace(" ", "") in (f"(1<<{amount.size})", f"(2**{amount.size})"):
            low = f"{amount.size.grouped} / 2"
        else:
            continue
        yield Rewrite(
            f"Decode {shown(amount)} by rows and columns, and not by shifting",
            "A decoder needs one gate for each output; a shifter needs several.",
            size.value * 0.15,
            node.span,
            functools.partial(_write_decoder, node, low),
        )


@rule()
def select_by_masks(module: Module) -> Iterator[Rewrite]:
    """case (s) 0: y = a; 1: y = b; ...  ->  y = {W{s == 0}} & a | {W{s == 1}} & b | ..."""
    for case in module.statements:
        if not isinstance(case, Case) or case.keyword != "case" or not 3 <= len(case.arms) <= 16:
            continue
        arms = single_assignments(case)
        labels = [label.written.value for arm in case.arms for label in arm.labels]
        if not arms or None in labels or len(set(labels)) < len(labels):
            continue
        read = (
            signal
            for expr in (case.condition, *(a.value for a in arms))
            for signal in expr.signals()
        )
        if not all(is_settled(signal, case.process) for signal in read):
            continue
        words = {arm.value.key for arm in arms if arm.value.signals()}
        if len(words) > 2 and arms[0].value.width > 3:
            yield Rewrite(
                f"Select `{arms[0].target.text}` with masks",
                "One decoded line for each choice lets and-or gates replace the multiplexers.",
                0.03 * len(words) * arms[0].value.width,
                case.span,
                functools.partial(_write_masks, case, arms),
            )


@rule()
def select_into_sum(module: Module) -> Iterator[Rewrite]:
    """s ? a + b : a  ->  a + (b & {W{s}})"""
    for node in module.choices():
        for arm in (1, 2):
            total, other = private(node.args[arm]), node.args[3 - arm]
            if total.op not in ("+", "-") or not node.span or other.written.op == "const":
                continue
            for side in (0, 1) if total.op == "+" else (0,):
                same = total.args[side].source.key == other.source.key
                if same or _masks(total.args[side], other):
                    yield Rewrite(
                        f"Add zero in place of bypassing the sum in `{name_for(node)}`",
                        "Masking an operand takes smaller gates than choosing a result.",
                        node.room.value * (MUX - GATE) * (1 if same else 0.5),
                        node.span,
                        functools.partial(_write_absorbed, node, arm, total, side),
                    )
                    break


@rule()
def hold_by_adding_zero(module: Module) -> Iterator[Rewrite]:
    """if (en) acc <= acc + a * b;  ->  acc <= acc + (a & {W{en}}) * b;"""
    held: dict[If, list[Register]] = {}
    for register in plain_registers(module).values():
        test = register.enables[-1].decision if register.enables else None
        feeds_back = register.signal in behind([register.load.value])
        if isinstance(test, If) and test.otherwise is None and feeds_back:
            held.setdefault(test, []).append(register)
    if not held or (bench := bench_for(module)) is None:
        return
    for test, registers in held.items():
        if not all(map(is_steady, test.condition.signals())):
            continue
        masks = {each.load: node for each in registers if (node := _silencer(bench, each, test))}
        gain = sum(load.value.width * MUX - node.width * GATE for load, node in masks.items())
        if gain > 1:
            yield Rewrite(
                f"Hold `{next(iter(masks)).target.text}` by adding zero",
                "A few gates on an operand replace a multiplexer on every bit of the register.",
                gain,
                test.span,
                functools.partial(_write_unconditional, test, masks),
                comment="With a zero operand the register keeps its value",
            )


def _masks(operand: Expr, other: Expr) -> bool:
    masked = operand.source
    return masked.op == "&" and any(arg.source.key == other.source.key for arg in masked.args)


def _silencer(bench: Bench, register: Register, test: If) -> Expr | None:
    """The narrowest part of a register's next value whose being zero leaves it as it is."""
    own, tested = register.signal, behind([test.condition])
    cone = [
        node
        for node in private_cone([register.load.value])
        if is_editable(node) and node.op != "const" and own not in behind([node])
    ]
    usable = [
        node
        for node in cone
        if node.parent
        and node.parent.op not in ("slice", "index")
        and isinstance(node.owner, Assignment)
        and (node.owner is register.load or node.owner.process is None)
        and tested.isdisjoint(_set_by(node.owner))
    ]
    for node in sorted(usable, key=lambda each: each.width)[:_MOST_TRIALS]:
        frame = bench.with_change(Change({node: lambda frame, _: frame.work.constant(0)}))
        if frame and (frame.seen[register.load.value] == bench.of(own)).all():
            return node
    return None


def _set_by(assignment: Assignment) -> list[Signal]:
    return [] if assignment.clocked else assignment.signals


def _write_decoder(node: Expr, low: str, writer: Writer) -> None:
    amount, size = node.args[1].written, node.room
    index = writer.exact(writer.term(amount), name_for(amount))
    stem = name_for(amount).upper()
    bits, columns = writer.fresh(f"{stem}_LOW_BITS"), writer.fresh(f"{stem}_COLUMNS")
    writer.lines([f"localparam {bits} = {low};", f"localparam {columns} = 1 << {bits};"])
    rows = f"{size.value if size.fixed else size} / {columns}"
    lines = [
        f"function [{size - 1}:0] NAME;",
        f"\tinput [{amount.size - 1}:0] index;",
        "\tinteger row;",
        f"\treg [{columns}-1:0] column;",
        "\tbegin",
        f"\t\tcolumn = 1 << (index % {columns});",
        f"\t\tfor (row = 0; row < {rows}; row = row + 1)",
        f"\t\t\tNAME[row*{columns} +: {columns}] =",
        f"\t\t\t\t(index >> {bits} == row[{amount.size - 1}:0]) ? column : 0;",
        "\tend",
        "endfunction",
    ]
    writer.replace(node, Term(f"{writer.function('one_hot', lines)}({index})", size))


def _write_masks(case: Case, arms: Sequence[Assignment], writer: Writer) -> None:
    size = arms[0].value.size
    choices: dict[object, list[int]] = {}
    for number, arm in enumerate(arms):
        choices.setdefault(arm.value.key, []).append(number)
    rows = []
    for numbers in choices.values():
        chosen = arms[numbers[0]].value
        if chosen.written.value == 0:
            continue
        others = [n for n in range(len(case.arms)) if n not in numbers]
        by_default = len(case.arms) in numbers
        test = any_of(
            [condition(writer, Guard(case, n)) for n in (others if by_default else numbers)]
        )
        if by_default:
            test = negation(writer.wire(f"{name_for(case.condition)}_listed", test))
        mask = repeat(test, size)
        rows.append(f"({mask & writer.exact(writer.term(chosen), name_for(chosen))})")
    first, *rest = rows
    opening = assigning(arms[0], first).removesuffix(";")
    writer.place_before(case.item)
    replace_by_lines(
        writer, case, [opening, *(f"\t| {row}" for row in rest[:-1]), f"\t| {rest[-1]};"]
    )


def _write_absorbed(node: Expr, arm: int, total: Expr, side: int, writer: Writer) -> None:
    size, other = node.room, node.args[3 - arm]
    summing = writer.named(condition(writer, Guard(node, arm - 1)), f"{name_for(node)}_adds")
    stays = writer.term(total.args[side], size)
    if total.args[side].source.key != other.source.key:
        stays = choose(summing, stays, writer.term(other, size))
    masked = writer.term(total.args[1 - side], size) & repeat(summing, size)
    writer.replace(node, stays.binary(total.op, masked))


def _write_unconditional(test: If, masks: dict[Assignment, Expr], writer: Writer) -> None:
    enable, module = writer.truth(test.condition), writer.module

    def text(statement: Statement) -> str:
        span = span_of(statement)
        old = module.text_of(span)
        node = masks.get(statement) if isinstance(statement, Assignment) else None
        if "\n" in old:
            raise UnwritableError("a statement of several lines would have to move")
        if node is None or node.owner is not statement or node.span is None:
            return old
        new = f"({masked(node)})"
        return old[: node.span.start - span.start] + new + old[node.span.end - span.start :]

    def masked(node: Expr) -> Term:
        return (writer.term(node) & repeat(enable, node.size)).as_signed(node.signed)

    for load, node in masks.items():
        if node.owner is not load:
            writer.replace(node, masked(node))
    body = members(test.then)
    waiting = [text(each) for each in body if each not in masks]
    if not waiting and all(node.owner is not load for load, node in masks.items()):
        keep_branch(writer, test, test.then)
        return
    lines = [text(each) for each in body if each in masks]
    if waiting:
        lines += [f"if ({test.condition.text}) begin", *(f"\t{line}" for line in waiting), "end"]
    replace_by_lines(writer, test, lines)
