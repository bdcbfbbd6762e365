"""Sharing: the arms of a choice do the same to different operands, so the operands are chosen."""

import functools
from collections.abc import Iterator, Sequence

from rtlevolve.rewrite.registry import Rewrite, rule
from rtlevolve.rewrite.view.cones import MUX, area
from rtlevolve.rewrite.view.dataflow import Expr, Module
from rtlevolve.rewrite.writing.terms import CHOICE, Term, UnwritableError, choose
from rtlevolve.rewrite.writing.writer import Writer, name_for

_Pair = tuple[Expr, Expr]
_WHOLE = ("signal", "element", "slice", "index", "const", "opaque")
_LEAST_GAIN = 2


@rule()
def choose_operands_first(module: Module) -> Iterator[Rewrite]:
    """s ? f(a) : f(b)  ->  f(s ? a : b), for a function or any expression f"""
    for choice in module.choices():
        then, otherwise = (arm.written for arm in choice.args[1:])
        shared: list[Expr] = []
        pairs = _differences(then, otherwise, shared)
        costly = [node for node in shared if _area(module, node)]
        # One plain operator is for the other sharing rules.
        if not pairs or (len(costly) == 1 and costly[0].op not in ("call", "neg")):
            continue
        chosen = {(a.key, b.key): a.width for a, b in pairs}
        spared = sum(_area(module, node) for node in costly)
        gain = spared + (choice.room.value - sum(chosen.values())) * MUX
        if spared and gain > _LEAST_GAIN and then.span:
            yield Rewrite(
                f"Choose the operands of `{name_for(choice)}` first",
                "Both arms do the same to their operands, so the logic is needed once.",
                gain * 0.7,
                choice.span,
                functools.partial(_write_once, choice, pairs),
                comment="The same logic serves either choice",
            )


def _area(module: Module, node: Expr) -> float:
    if node.op != "call":
        return area(node)
    inside = (
        each for each in module.assignments if each.process and each.process.name == node.name
    )
    return sum(area(part) for each in inside for part in each.value.walk())


def _differences(a: Expr, b: Expr, shared: list[Expr]) -> list[_Pair] | None:
    """The operands in which two expressions differ. The nodes above those go to `shared`."""
    a, b = a.written, b.written
    if a.key == b.key:
        return []
    if (a.width, a.signed) != (b.width, b.signed):
        return None
    if (a.op, a.name, len(a.args)) == (b.op, b.name, len(b.args)) and a.op not in _WHOLE:
        above: list[Expr] = [a]
        below = [_differences(x, y, above) for x, y in zip(a.args, b.args, strict=True)]
        if None not in below:
            shared += above
            return [pair for each in below for pair in each or ()]
    return [(a, b)] if a.span and a.op != "const" and b.op != "const" else None


def _write_once(choice: Expr, pairs: Sequence[_Pair], writer: Writer) -> None:
    arm, test = choice.args[1].written, writer.truth(choice.args[0])
    if arm.span is None or not arm.text:
        raise UnwritableError("the arm has no text of its own")
    text, start = writer.module.text_of(arm.span), arm.span.start
    for a, b in sorted(pairs, key=lambda pair: -pair[0].span.start if pair[0].span else 0):
        assert a.span is not None
        either = choose(test, writer.term(a), writer.term(b))
        name = writer.wire(f"{name_for(choice)}_operand", either, a.signed).text
        text = text[: a.span.start - start] + name + text[a.span.end - start :]
    writer.replace(choice, Term(text, choice.room, CHOICE, choice.signed))
