"""Sharing: one operator in place of several that are never needed at the same time."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from rtlevolve.rewrite.registry import Rewrite, rule
from rtlevolve.rewrite.view.cones import MUX, is_settled
from rtlevolve.rewrite.view.dataflow import (
    SHIFTS,
    Assignment,
    Case,
    Expr,
    Guard,
    If,
    Module,
)
from rtlevolve.rewrite.view.evaluation import cone
from rtlevolve.rewrite.view.numbers import (
    Addend,
    Number,
    is_index,
    is_sum_root,
    number,
    operand,
    private,
)
from rtlevolve.rewrite.view.observation import just_assigned, observed_under, parting
from rtlevolve.rewrite.view.sizes import narrowest, widest
from rtlevolve.rewrite.writing.library import call
from rtlevolve.rewrite.writing.phrases import (
    all_of,
    any_of,
    common_type,
    condition,
    negation,
    product,
    value,
)
from rtlevolve.rewrite.writing.terms import Term, choose, concat, repeat
from rtlevolve.rewrite.writing.writer import Writer, name_for

_MOST_USES = 48


@dataclass(frozen=True)
class _Use:
    expr: Expr
    guards: tuple[Guard, ...]
    operands: tuple[Addend, ...]

    @functools.cached_property
    def inputs(self) -> set[Expr]:
        """All that its operands and its selection are computed from."""
        roots = (*self.expr.args, *(guard.condition for guard in self.guards))
        return {node for root in roots for node in cone(root)}


@rule()
def share_adder(module: Module) -> Iterator[Rewrite]:
    """s ? a + b : c - d  ->  (s ? a : c) + ((s ? b : d) ^ {W{!s}}) + !s"""
    uses = [
        _Use(expr, observed_under(expr), _addends(expr))
        for expr in filter(is_sum_root, module.find("+", "-"))
        if expr.room.value > 2 and expr.span and not is_index(expr)
    ]
    # Adding a constant takes half the area, which a full adder and its selects would not save.
    full = [use for use in uses if all(each.number.constant is None for each in use.operands)]
    for group in (*_exclusive(full), *_exclusive([use for use in uses if use not in full])):
        spared = sum(sorted(use.expr.room.value for use in group)[:-1])
        selects_spared = len(group) - len(_widest_cover(group))
        gain = spared * (1 if group[0] in full else 0.5) - _selected_bits(group) * MUX
        gain += max(selects_spared, 0.5) * group[0].expr.room.value * MUX
        if gain > 0:
            yield _sharing("adder", group, gain, _write_adder)


@rule()
def share_multiplier(module: Module) -> Iterator[Rewrite]:
    """s ? a * b : c * d  ->  (s ? a : c) * (s ? b : d)"""
    uses = [
        _Use(expr, observed_under(expr), tuple(Addend(number(arg)) for arg in expr.args))
        for expr in module.find("*")
        if expr.span and not any(arg.core.op == "const" for arg in expr.args)
    ]
    for group in _exclusive(uses):
        areas = [use.operands[0].number.width * use.operands[1].number.width for use in group]
        gain = sum(areas) - max(areas) - _selected_bits(group) * MUX
        if gain > 0 and len({use.expr.key for use in group}) > 1:  # synthesis merges copies
            yield _sharing("multiplier", group, gain, _write_multiplier)


@rule()
def share_operator(module: Module) -> Iterator[Rewrite]:
    """s ? a >> n : b >> m  ->  (s ? a : b) >> (s ? n : m), and so for <<, /, % and <"""
    kinds: dict[tuple[str, bool], list[_Use]] = {}
    for use in _operator_uses(module):
        kinds.setdefault((use.expr.op, use.expr.args[0].signed), []).append(use)
    for (op, _), uses in kinds.items():
        noun = "divider" if op in "/%" else "shifter" if op in SHIFTS else "comparator"
        for group in _exclusive(uses, commutes=False):
            a, b = (each.number.width for each in group[0].operands)
            area = {"divider": a * b, "shifter": a * min(b, 6) * MUX, "comparator": a * 0.6}[noun]
            if (gain := area * (len(group) - 1) - _selected_bits(group) * MUX) > 0:
                yield _sharing(noun, group, gain, _write_operator)


@rule()
def share_shifter(module: Module) -> Iterator[Rewrite]:
    """s ? a << n : a >>> n  ->  one right shifter, with a mirror on either side"""
    uses = [use for use in _operator_uses(module) if use.expr.op in SHIFTS]
    for group in _exclusive(uses, commutes=False):
        if len(kinds := {_direction(use) for use in group}) > 1:
            width, stages = group[0].expr.width, min(group[0].operands[1].number.width, 6)
            spared = (len(group) - 1) * (stages + 1) - 2 * ("left" in kinds)
            if (gain := (width * spared - _selected_bits(group)) * MUX) > 0:
                yield _sharing("shifter", group, gain, _write_shifter)


def _operator_uses(module: Module) -> Iterator[_Use]:
    for expr in module.find(*sorted(SHIFTS), "/", "%", "<", ">", "<=", ">="):
        left, right = expr.args
        if expr.span and left.core.op != "const" and right.core.op != "const":
            first = operand(left, left.signed and expr.op != ">>")
            right = just_assigned(right) if expr.op in SHIFTS else right
            second = operand(right, right.signed and expr.op not in SHIFTS)
            yield _Use(expr, observed_under(expr), (Addend(first), Addend(second)))


def _direction(use: _Use) -> str:
    if use.expr.op == "<<":
        return "left"
    return "arithmetic" if use.expr.op == ">>>" and use.expr.signed else "logical"


def _addends(expr: Expr) -> tuple[Addend, ...]:
    return Addend(number(expr.args[0])), Addend(number(expr.args[1]), expr.op == "-")


def _exclusive(uses: list[_Use], commutes: bool = True) -> Iterator[list[_Use]]:
    """Groups of which at most one member matters at a time, with like operands lined up."""
    waiting = [use for use in uses if use.guards][:_MOST_USES]
    while waiting:
        group = [waiting.pop(0)]
        for use in list(waiting):
            if all(parting(use.guards, each.guards) and _compatible(use, each) for each in group):
                waiting.remove(use)
                group.append(_lined_up(use, group) if commutes else use)
        if len(group) > 1:
            yield group


def _compatible(a: _Use, b: _Use) -> bool:
    """Two turns of a generate loop share their text, and so cannot share an operator. Nor is
    it worth selecting operands to put a narrow one on a far wider one."""
    narrow, wide = sorted((a.expr.args[0].room.value, b.expr.args[0].room.value))
    loops = a.expr in b.inputs or b.expr in a.inputs
    return a.expr.span != b.expr.span and wide <= 2 * narrow and not loops


def _lined_up(use: _Use, group: list[_Use]) -> _Use:
    def matches(operands: tuple[Addend, ...]) -> tuple[int, int]:
        pairs = [
            (x.number, y.number) for g in group for x, y in zip(operands, g.operands, strict=True)
        ]
        return sum(x.key == y.key for x, y in pairs), -sum(abs(x.width - y.width) for x, y in pairs)

    return _Use(use.expr, use.guards, max(use.operands, use.operands[::-1], key=matches))


def _selected_bits(group: list[_Use]) -> int:
    sides = (
        {use.operands[side].number.key: use.operands[side] for use in group} for side in (0, 1)
    )
    return sum(
        min(each.number.width, group[0].expr.room.value) // (1 + (each.number.constant is not None))
        for distinct in sides
        for each in list(distinct.values())[1:]
    )


def _sharing(
    noun: str, group: list[_Use], gain: float, write: Callable[[list[_Use], Writer], Term]
) -> Rewrite:
    name = name_for(_widest_cover(group)[0])
    return Rewrite(
        f"Share one {noun} between the {len(group)} cases of `{name}`",
        f"Only one result is used at a time, so the {noun}'s operands are selected instead.",
        gain,
        group[0].expr.span,
        lambda writer: _put_in_place(group, write(group, writer), writer),
        comment=f"One {noun} serves cases that never occur together",
    )


def _tests(group: list[_Use], chosen: Sequence[_Use], writer: Writer) -> Term:
    """True for the chosen members and false for the others; anything when none matters."""
    others = [use for use in group if use not in chosen]
    if len(others) < len(chosen):
        return negation(_tests(group, others, writer))
    tests = []
    for use in chosen:
        partings = (parting(use.guards, other.guards) for other in others)
        tests.append(all_of([condition(writer, g) for g in dict.fromkeys(partings) if g]))
    return any_of(list(dict.fromkeys(tests)))


def _selected(group: list[_Use], side: int, writer: Writer, cut: bool = True) -> tuple[Term, bool]:
    """One operand of the shared operator, and whether it is signed."""
    numbers = [use.operands[side].number for use in group]
    size, signed = common_type(numbers)
    size = narrowest(size, widest(*(use.expr.room for use in group))) if cut else size

    def pick(members: list[_Use]) -> Term:
        first: Number = members[0].operands[side].number
        alike = [use for use in members if use.operands[side].number.key == first.key]
        if len(alike) == len(members):
            return value(writer, first, size)
        rest = [use for use in members if use not in alike]
        return choose(_tests(members, alike, writer), value(writer, first, size), pick(rest))

    name = f"{name_for(_widest_cover(group)[0])}_{('lhs', 'rhs')[side]}"
    return writer.named(pick(group), name), signed


def _write_adder(group: list[_Use], writer: Writer) -> Term:
    size, stem = widest(*(use.expr.room for use in group)), name_for(_widest_cover(group)[0])
    terms, flips = [], []
    for side in (0, 1):
        term, signed = _selected(group, side, writer)
        term = writer.resize(term, size, signed)
        negated = [use for use in group if use.operands[side].negative]
        if 0 < len(negated) < len(group):
            name = f"{stem}_{'negate_lhs' if side == 0 else 'subtract'}"
            flips.append(writer.named(_tests(group, negated, writer), name))
            term = term ^ repeat(flips[-1], size)
        terms.append((len(negated) == len(group), term))
    (_, a), (minus, b) = sorted(terms, key=lambda each: each[0])
    result = a - b if minus else a + b
    if flips:
        result += writer.resize(functools.reduce(Term.__or__, flips), size)
    return result


def _write_multiplier(group: list[_Use], writer: Writer) -> Term:
    a, b = (_selected(group, side, writer) for side in (0, 1))
    size = widest(*(use.expr.room for use in group))
    return product(writer, f"{name_for(_widest_cover(group)[0])}_prod", a, b, size)


def _write_operator(group: list[_Use], writer: Writer) -> Term:
    first = group[0].expr
    size = widest(*(use.expr.args[0].size for use in group))
    (a, a_signed), (b, b_signed) = (_selected(group, side, writer, cut=False) for side in (0, 1))
    signed = first.args[0].signed and first.op != ">>"
    a = writer.resize(a, size, a_signed).as_signed(signed)
    if first.op not in SHIFTS:
        b = writer.resize(b, size, b_signed).as_signed(signed)
    name = f"{name_for(_widest_cover(group)[0])}_shared"
    return writer.wire(name, a.binary(first.op, b))


def _write_shifter(group: list[_Use], writer: Writer) -> Term:
    size, stem = widest(*(use.expr.size for use in group)), name_for(_widest_cover(group)[0])

    def when(direction: str) -> Term | None:
        chosen = [use for use in group if _direction(use) == direction]
        return (
            writer.named(_tests(group, chosen, writer), f"{stem}_{direction}") if chosen else None
        )

    def mirrored(term: Term) -> Term:
        return (
            choose(left, call(writer, "mirror", "mirrored", [term], size), term) if left else term
        )

    left, arithmetic = when("left"), when("arithmetic")
    if len({use.operands[0].number.expr.source.key for use in group}) == 1 and all(
        use.operands[0].number.size.same(size) for use in group
    ):
        bits = value(writer, group[0].operands[0].number)  # the same bits, whatever their sign
    else:
        term, signed = _selected(group, 0, writer, cut=False)
        bits = writer.resize(term, size, signed)
    bits, distance = writer.named(bits, f"{stem}_in"), _selected(group, 1, writer, cut=False)[0]
    if arithmetic:
        fill = arithmetic.binary("&&", writer.top_bit(bits))
        filled = concat(fill, mirrored(bits)).as_signed()
        shifted = writer.bits(filled.binary(">>>", distance), 0, size, f"{stem}_shifted")
    else:
        shifted = writer.wire(f"{stem}_shifted", mirrored(bits).binary(">>", distance))
    return mirrored(shifted)


def _widest_cover(group: list[_Use]) -> list[Expr]:
    """The largest expressions that are nothing but a choice between members."""
    members = {use.expr for use in group}

    def leaves(expr: Expr) -> list[Expr]:
        expr = private(expr)
        if expr.implicit and expr.args[0].width >= expr.width:
            return leaves(expr.args[0])
        if expr.op == "?:" and (a := leaves(expr.args[1])) and (b := leaves(expr.args[2])):
            return a + b
        return [expr] if expr in members else []

    decisions = dict.fromkeys(guard.decision for use in group for guard in use.guards)
    choices = [each for each in decisions if isinstance(each, Expr)]
    choices += [each.merged.value for each in decisions if isinstance(each, If) and each.merged]
    covers: list[Expr] = []
    covered: set[Expr] = set()
    for expr in sorted((*choices, *(use.expr for use in group)), key=lambda e: -len(leaves(e))):
        if (below := leaves(expr)) and not covered.intersection(below):
            covers.append(expr)
            covered.update(below)
    return covers


def _alike_arms(case: Case, covers: list[Expr]) -> list[Assignment]:
    """The arms of a case, if they will all say the same once they share the operator."""
    bodies = [*(arm.body for arm in case.arms), case.default]
    arms = [each for each in bodies if isinstance(each, Assignment)]
    alike = len(arms) == len(bodies) and len({(each.target.key, each.kind) for each in arms}) == 1
    read = (signal for expr in (case.condition, *covers) for signal in expr.signals())
    settled = all(is_settled(signal, case.process) for signal in read)
    return arms if alike and settled and {each.value.written for each in arms} == {*covers} else []


def _put_in_place(group: list[_Use], result: Term, writer: Writer) -> None:
    covers = _widest_cover(group)
    case = next((g.decision for g in group[0].expr.guards if isinstance(g.decision, Case)), None)
    if case and (arms := _alike_arms(case, covers)):
        arrow = "<=" if arms[0].kind == "nonblocking" else "="
        whole = writer.resize(result, arms[0].target.size)
        writer.place_before(case.item)
        writer.replace_text(case.span, f"{arms[0].target.text} {arrow} {whole};")
        return
    if len(covers) > 1:
        result = writer.named(result, f"{name_for(covers[0])}_shared")
    for cover in covers:
        writer.replace(cover, result)
