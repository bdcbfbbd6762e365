"""Turns a width measured at the stated parameters into a formula, by measuring at others."""

import itertools
from collections.abc import Callable
from dataclasses import replace

from rtlevolve.core.errors import InputError
from rtlevolve.design.parameters import shrunk, spread
from rtlevolve.rewrite.view.dataflow import Expr, Module, Parameter
from rtlevolve.rewrite.view.elaborate import elaborate
from rtlevolve.rewrite.view.memo import memoised
from rtlevolve.rewrite.view.sizes import Atom, Size

Measure = Callable[[Module], int | None]
"""The bits needed in the module at some parameter values; None where the question is moot."""


def formula(module: Module, bits: int, measure: Measure) -> Size | None:
    """A short formula that gives `bits` here, and enough but hardly more at other values."""
    samples = [(each, needed) for each in _variants(module) if (needed := measure(each))]
    best: tuple[int, Size] | None = None
    for shape in _shapes(module):
        candidate = shape + (bits - shape.value)
        excess = [_value_in(candidate, each) - needed for each, needed in samples]
        if all(0 <= spare <= 1 for spare in excess) and (best is None or sum(excess) < best[0]):
            best = (sum(excess), candidate)
    return best[1] if best else None


def adjustable(module: Module) -> list[Parameter]:
    return [parameter for parameter in module.parameters if not parameter.is_local]


def twins(module: Module, expr: Expr) -> list[Expr]:
    """What the same text stands for in each turn of a generate loop, or at other parameters."""
    return _by_place(module).get((expr.span, expr.op), []) if expr.span else []


@memoised
def _by_place(module: Module) -> dict[object, list[Expr]]:
    places: dict[object, list[Expr]] = {}
    for expr in module.find():
        places.setdefault((expr.span, expr.op), []).append(expr)
    return places


@memoised
def _variants(module: Module) -> list[Module]:
    design = module.design
    if not module.is_top:
        values = tuple((each.name, str(each.amount.value)) for each in adjustable(module))
        design = replace(design, top=module.name, parameters=values)
    try:
        variants = (small := shrunk(design), *spread(small)) if adjustable(module) else ()
        return [elaborate(each)[0] for each in variants if each != design]
    except InputError:
        return []


def _shapes(module: Module) -> list[Size]:
    """Sums of up to three parameters or their logarithms, the simplest first."""
    parts = []
    for parameter in adjustable(module)[:6]:
        if (value := parameter.amount.value) > 0:
            logarithm = Atom(f"$clog2({parameter.name})", (value - 1).bit_length(), 0)
            parts += [parameter.amount, Size.of(logarithm)]
    choices = (itertools.combinations_with_replacement(parts, count) for count in range(4))
    return [sum(chosen, Size()) for chosen in itertools.chain.from_iterable(choices)]


def _value_in(size: Size, module: Module) -> int:
    values = {parameter.name: parameter.amount.value for parameter in module.parameters}
    values |= {f"$clog2({name})": max(n - 1, 0).bit_length() for name, n in values.items()}
    return size.constant + sum(values.get(atom.text, 0) * count for atom, count in size.terms)
