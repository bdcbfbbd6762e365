"""Sketches a window anew around adder cells."""

import random
from collections.abc import Callable, Sequence

from rtlevolve.netlist.adders import Finder
from rtlevolve.netlist.logic import FixedPart, Gate, Window
from rtlevolve.netlist.network import Adder, Lut, NetLiteral, ProofRoute, behind
from rtlevolve.netlist.polarity import choose_flips
from rtlevolve.netlist.remap import Sketch
from rtlevolve.netlist.sums import rebuilt_sums
from rtlevolve.ppa.liberty.logic import SUM


def with_adders(
    fixed: FixedPart, window: Window, may_be_slow: Callable[[int], bool], rng: random.Random
) -> Sketch | None:
    """With a cell for each full adder whose sum `may_be_slow`. None if there is none."""
    finder = Finder(fixed, window)
    finder.adopt_full_adders(may_be_slow)
    adders = list(dict.fromkeys(finder.adopted.values()))
    if not adders or not fixed.library.full_adder:
        return None
    return _sketch(fixed, window, finder, finder.nodes, adders, None, rng)


def with_new_sums(
    fixed: FixedPart, window: Window, haste: int, rng: random.Random
) -> Sketch | None:
    """Gates are faster than adder cells. They make the carry chains if `haste` is 1, and if it
    is more, every adder."""
    finder = Finder(fixed, window)
    if not (rebuilt := rebuilt_sums(finder, window.outputs)):
        return None
    finder.adopt_full_adders(lambda _: True)
    nodes = dict(finder.nodes)
    adders = [] if haste else list(dict.fromkeys(finder.adopted.values()))
    for each in rebuilt:
        nodes |= each.sum.nodes
        adders += [adder for adder in each.adders if not (haste and adder in each.last)]
    if haste > 1 or not fixed.library.full_adder:
        adders = []
    route = ProofRoute(finder.nodes, tuple(each.sum for each in rebuilt))
    return _sketch(fixed, window, finder, nodes, adders, route, rng)


def _sketch(
    fixed: FixedPart,
    window: Window,
    finder: Finder,
    every: dict[int, Lut],
    offered: Sequence[Adder],
    route: ProofRoute | None,
    rng: random.Random,
) -> Sketch:
    needed = behind(every, window.outputs)
    nodes = {net: node for net, node in every.items() if net in needed}
    adders = [a for a in offered if a.carry and a.nodes().items() <= nodes.items()]
    flips = choose_flips(adders, nodes, window.outputs, rng)
    cells = []
    for adder, flip in zip(adders, flips, strict=True):
        if kind := adder.is_full and fixed.library.full_adder:
            inputs = tuple(next(finder.own_nets) for _ in adder.addends)
            results = tuple(next(finder.own_nets) for _ in adder.results)
            for pin, addend in zip(inputs, adder.addends, strict=True):
                nodes[pin] = addend.flipped(flip).as_node()
            for pin, result in zip(results, adder.results, strict=True):
                nodes[result.net] = NetLiteral(pin, result.inverted != flip).as_node()
            sum_first = fixed.tables(Gate(kind, (), ()))[0] == SUM
            cells.append(Gate(kind, inputs, results if sum_first else results[::-1]))
    return Sketch(window, tuple(cells), nodes, route)
