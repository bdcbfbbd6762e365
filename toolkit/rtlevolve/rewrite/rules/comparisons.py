"""Selection and control: comparators that share their work, and cheaper forms of subtraction."""

import functools
from collections.abc import Iterator, Sequence

from rtlevolve.rewrite.registry import Rewrite, rule
from rtlevolve.rewrite.view.cones import is_editable, is_settled
from rtlevolve.rewrite.view.dataflow import COMPARISONS, MIRRORED, Assignment, Expr, Module, Signal
from rtlevolve.rewrite.view.numbers import is_sum_root, number
from rtlevolve.rewrite.writing.phrases import negation, shown, value
from rtlevolve.rewrite.writing.terms import Term, choose, concat, constant
from rtlevolve.rewrite.writing.writer import Writer, name_for

_NEGATED = {">=": "<", "<=": ">", "!=": "=="}
_BASES = {"below": 0.45, "above": 0.4, "both": 0.5}
"""Which carry chains are kept, and the saving hoped for from each bit."""


@rule()
def compare_once(module: Module) -> Iterator[Rewrite]:
    """a == b, beside a < b  ->  !(a < b || (a & ~b) != 0)"""
    groups: dict[frozenset[object], list[Expr]] = {}
    for node in module.find(*COMPARISONS):
        operands = [arg.source for arg in node.args]
        plain = all(each.op != "const" and each.written.width > 1 for each in operands)
        process = getattr(node.owner, "process", None)
        if plain and is_editable(node) and all(is_settled(s, process) for s in node.signals()):
            groups.setdefault(frozenset(each.key for each in operands), []).append(node)
    for operands_met, nodes in groups.items():
        orders = [node for node in nodes if node.op not in ("==", "!=")]
        signs = {node.args[0].signed for node in orders}
        if len(operands_met) < 2 or len(signs) != 1 or len(orders) == len(nodes):
            continue
        a, b = orders[0].args
        for basis, saving in _BASES.items():
            if basis == "both" or not a.signed:
                yield Rewrite(
                    f"Tell whether {shown(a)} equals {shown(b)} from their order",
                    "Equality takes an exclusive-or for each bit; the order nearly gives it.",
                    saving * a.written.width,
                    orders[0].span,
                    functools.partial(_write_comparisons, a, b, nodes, basis),
                    variant=basis,
                )


@rule()
def sign_from_operands(module: Module) -> Iterator[Rewrite]:
    """{a[7], a} - {b[7], b}  ->  a - b, under a sign that the operands' signs decide"""
    for node in module.find("+", "-"):
        a, b = (number(arg) for arg in node.args)
        one_wider = all(each.signed and node.room.same(each.size + 1) for each in (a, b))
        if one_wider and is_sum_root(node) and node.span and a.constant is b.constant is None:
            yield Rewrite(
                f"Take the sign of {shown(node)} from its operands' signs",
                "The top bit then needs a multiplexer and no adder stage.",
                0.6,
                node.span,
                functools.partial(_write_sign, node),
            )


@rule()
def subtract_by_complement(module: Module) -> Iterator[Rewrite]:
    """a - b  ->  ~(~a + b)"""
    for node in module.find("-"):
        operands = [number(arg) for arg in node.args]
        plain = all(each.constant is None and each.expr.op not in ("+", "-") for each in operands)
        if plain and is_sum_root(node) and node.span and node.room.value > 2:
            yield Rewrite(
                f"Compute {shown(node)} as the complement of a sum",
                "There is no carry in, and the inverters may merge with the logic around them.",
                0.3,
                node.span,
                functools.partial(_write_complement, node),
            )


def _write_comparisons(a: Expr, b: Expr, nodes: Sequence[Expr], basis: str, writer: Writer) -> None:
    left, right = (
        writer.named(writer.term(each), name_for(each)).as_signed(a.signed) for each in (a, b)
    )

    asks = {n: n.op if n.args[0].source.key == a.source.key else MIRRORED[n.op] for n in nodes}
    waiting = list(nodes)

    @functools.cache
    def relation(op: str) -> Term:
        if op in _NEGATED:
            return negation(relation(_NEGATED[op]))
        name = f"{name_for(a)}_{ {'<': 'lt', '>': 'gt', '==': 'eq'}[op] }_{name_for(b)}"
        chain = "<" if basis == "below" else ">"
        if op == "==" and basis == "both":
            term = negation(relation("<").binary("||", relation(">")))
        elif op == "==":
            # With no bit that favours the one side, it is either equal or the lesser.
            favoured = left & ~right if basis == "below" else ~left & right
            term = negation(
                relation(chain).binary("||", favoured.binary("!=", constant(0, a.size)))
            )
        elif basis == "both" or op == chain:
            term = left.binary(op, right)
        else:
            term = negation(relation(chain).binary("||", relation("==")))
        home = next((n for n in waiting if asks[n] == op and _name_of(n, nodes)), None)
        if home is None or (signal := _name_of(home, nodes)) is None:
            return writer.wire(name, term)
        waiting.remove(home)
        writer.replace(home, term)
        return writer.signal(signal)

    for op in asks.values():
        relation(op)
    for node in waiting:
        writer.replace(node, relation(asks[node]))


def _name_of(node: Expr, nodes: Sequence[Expr]) -> Signal | None:
    """The wire that a comparison defines, if it is declared before all the others."""
    owner = node.owner
    if not isinstance(owner, Assignment) or owner.process or owner.value is not node:
        return None
    signal, others = owner.target.signal, [each.span for each in nodes if each.span]
    early = signal and signal.declarator and signal.declarator.start < min(others).start
    return signal if early else None


def _write_sign(node: Expr, writer: Writer) -> None:
    a, b = (writer.named(value(writer, number(arg)), name_for(arg)) for arg in node.args)
    low = writer.wire(f"{name_for(node)}_low", a.binary(node.op, b))
    cannot_cross = writer.top_bit(a).binary("==" if node.op == "+" else "!=", writer.top_bit(b))
    writer.replace(node, concat(choose(cannot_cross, writer.top_bit(a), writer.top_bit(low)), low))


def _write_complement(node: Expr, writer: Writer) -> None:
    a, b = (writer.term(arg, node.room) for arg in node.args)
    writer.replace(node, ~(~a + b))
