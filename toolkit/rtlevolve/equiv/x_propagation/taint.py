"""Follows an x through a design's operators, as a four-state simulator does.

Only a select, an enable, a reset or a mask that is itself known stops it.
"""

from collections.abc import Iterable, Mapping

from rtlevolve.equiv.product import Side
from rtlevolve.hdl.logic.arithmetic import inverted, resize
from rtlevolve.hdl.logic.graph import FALSE, TRUE, Graph, Word
from rtlevolve.hdl.reading.netlist import WordCell
from rtlevolve.hdl.reading.operators import MEANINGS, known
from rtlevolve.hdl.reading.rtlil import ONE, ZERO

# These only move their data, so their own meanings move its flags. By the pin that selects.
_MOVERS = {
    **dict.fromkeys(("$pos", "$buf", "$mux", "$pmux", "$bwmux", "$bmux", "$demux"), "S"),
    **dict.fromkeys(("$shl", "$sshl", "$shr", "$sshr", "$shift", "$shiftx"), "B"),
}
_BITWISE = ("$not", "$and", "$or", "$xor", "$xnor")
_TESTS = ("$eq", "$ne", "$lt", "$le", "$gt", "$ge", "$logic", "$reduce")
# One known bit of this value settles the result.
_SETTLED_BY = {"$reduce_or": 1, "$reduce_bool": 1, "$logic_not": 1, "$reduce_and": 0}
_MOST_TERMS = 64


class Flags:
    """Joins flags, and sees that `a | b | a` is `a | b`: the gates of one sum then share one."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._terms: dict[int, frozenset[int]] = {FALSE: frozenset()}
        self._joined: dict[frozenset[int], int] = {}

    def either(self, a: int, b: int) -> int:
        if a == b or FALSE in (a, b):
            return a or b
        left, right = (self._terms.get(flag, frozenset([flag])) for flag in (a, b))
        if (terms := left | right) in (left, right):
            return a if terms == left else b
        if terms not in self._joined:
            self._joined[terms] = flag = self.graph.or_(a, b)
            if len(terms) <= _MOST_TERMS:
                self._terms[flag] = terms
        return self._joined[terms]

    def any(self, flags: Iterable[int]) -> int:
        joined = FALSE
        for flag in dict.fromkeys(flags):
            joined = self.either(joined, flag)
        return joined


class Spread:
    """Where one side's signals are x, as logic in the product's graph.

    `given` holds flags for inputs, registers and what boundaries give, by the side's own literals.
    With `zero_factors`, an input or a register of several bits that is 0 makes its product known.
    With `data_masks`, known data stops an x in other data too, as it does in a simulator.
    """

    def __init__(
        self,
        side: Side,
        flags: Flags,
        given: Mapping[int, int],
        *,
        zero_factors: bool = False,
        data_masks: bool = False,
    ) -> None:
        assert side.system.words
        self._side, self._words, self._flags = side, side.system.words, flags
        self._graph, words, netlist = flags.graph, self._words, self._words.netlist
        sources = [net for nets in netlist.inputs.values() for net in nets]
        self._factors = {ZERO, ONE, *sources} if zero_factors else set()
        sources += [
            net for cell in words.boundaries for nets in cell.outputs.values() for net in nets
        ]
        self._x = {net: given.get(words.bits[net], FALSE) for net in sources}
        self._tests: set[int] = set()
        self._data_masks = data_masks
        for cell in words.cells:
            if storage := words.registers.get(cell):
                (cleared,) = side.copy.word([storage.cleared])
                held = (
                    self._graph.and_(given.get(bit, FALSE), cleared ^ 1) for bit in storage.state
                )
                self._x.update(zip(cell.outputs["Q"], held, strict=True))
                self._factors.update(cell.outputs["Q"] if zero_factors else ())
            elif cell not in words.boundaries:
                self._x.update(zip(cell.outputs["Y"], self._through(cell), strict=True))

    def outputs(self) -> dict[str, int]:
        """For each output and boundary, whether any bit of it is x."""
        signals, system = self._words.netlist.signals, self._side.system
        found = {name: self._flags.any(self._of(signals[name])) for name in system.outputs}
        for cell, key in self._words.boundaries.items():
            pins = {pin: self._flags.any(self._of(nets)) for pin, nets in cell.inputs.items()}
            for pin in ("WR_DATA", "WR_ADDR") if cell.kind == "$mem_v2" else ():
                writes = self._graph.any(self._values(cell.inputs["WR_EN"]))
                pins[pin] = self._graph.and_(pins[pin], writes)
            found[key] = self._flags.any(pins.values())
        return found

    def signals(self) -> dict[str, Word]:
        """The flags of each signal that the designer named, after those of what it reads."""
        order = {net: place for place, net in enumerate(self._x)}
        named = [item for item in self._words.netlist.signals.items() if "$" not in item[0]]
        named.sort(key=lambda item: max((order.get(net, 0) for net in item[1]), default=0))
        return {name: self._of(nets) for name, nets in named}

    def loaded(self) -> dict[int, tuple[int, int]]:
        """For each of the side's own state variables, its flag without and with a clock edge."""
        graph, found = self._graph, {}
        for cell, storage in self._words.registers.items():
            forced, enable = self._side.copy.word([storage.forced, storage.enable])
            pairs = zip(self._of(cell.outputs["Q"]), self._of(cell.inputs["D"]), strict=True)
            for state, (held, given) in zip(storage.state, pairs, strict=True):
                found[state] = held, graph.and_(graph.mux(enable, held, given), forced ^ 1)
        return found

    def _of(self, nets: list[int]) -> Word:
        return tuple([self._x.get(net, FALSE) for net in nets])

    def _values(self, nets: list[int]) -> Word:
        return self._side.copy.word(self._words.bits[net] for net in nets)

    def _through(self, cell: WordCell) -> Word:
        kind, outputs, flags = cell.kind, cell.outputs["Y"], self._flags
        pins, width = {pin: self._of(nets) for pin, nets in cell.inputs.items()}, len(outputs)
        if kind == "$buf" and self._factors.issuperset(cell.inputs["A"]):
            self._factors.update(outputs)
        is_plain = kind in (*_BITWISE, "$buf") and not self._tests.isdisjoint(cell.inputs["A"][:1])
        if kind.startswith(_TESTS) or (is_plain and width == 1):
            self._tests.update(outputs[:1])
        if not any(map(any, pins.values())):
            return (FALSE,) * width
        if select := _MOVERS.get(kind):
            moved = {pin: known(word) for pin, word in pins.items()}
            moved |= {select: known(self._values(cell.inputs[select]))} if select in pins else {}
            unsure = flags.any(pins.get(select, ()))
            bits = MEANINGS[kind](self._graph, cell, moved, width).bits
            spoiled_bits = [unsure] * width
            if unsure and self._data_masks and _is_conditional(cell):
                # `x ? a : b` is known in the bits in which a and b are known and agree.
                apart = map(self._graph.xor, *(self._values(cell.inputs[pin]) for pin in "AB"))
                doubts = map(flags.any, zip(apart, pins["A"], pins["B"], strict=True))
                spoiled_bits = [self._graph.and_(unsure, doubt) for doubt in doubts]
            return tuple(map(flags.either, bits, spoiled_bits))
        if kind in _BITWISE:
            return self._bitwise(cell, pins, width)
        spoiled = flags.any(flag for word in pins.values() for flag in word)
        if kind in ("$logic_and", "$logic_or"):
            tests = [
                self._graph.any(self._values(cell.inputs[p])) ^ (kind == "$logic_or") for p in "AB"
            ]
            spoiled = self._masked(*tests, *(flags.any(pins[pin]) for pin in "AB"))
        if kind in _SETTLED_BY and self._is_mask(cell, "A"):
            bits = tuple(bit ^ _SETTLED_BY[kind] ^ 1 for bit in self._values(cell.inputs["A"]))
            settled = self._graph.any(map(self._graph.and_, bits, inverted(pins["A"])))
            spoiled = self._graph.and_(spoiled, settled ^ 1)
        for pin in "AB" if kind == "$mul" else ():
            if self._factors >= (nets := set(cell.inputs[pin])) and len(nets - {ZERO, ONE}) > 1:
                is_set = self._graph.any((*self._values(cell.inputs[pin]), *pins[pin]))
                spoiled = self._graph.and_(spoiled, is_set)
        return resize((spoiled,), width, not kind.startswith(_TESTS))

    def _bitwise(self, cell: WordCell, pins: Mapping[str, Word], width: int) -> Word:
        signed = all(cell.number(f"{pin}_SIGNED") for pin in pins)
        left, right = (resize(pins.get(pin, pins["A"]), width, signed) for pin in "AB")
        masks = [pin for pin in pins if cell.kind in ("$and", "$or") and self._is_mask(cell, pin)]
        if not masks:
            return tuple(map(self._flags.either, left, right))
        values = {pin: resize(self._values(cell.inputs[pin]), width, signed) for pin in masks}
        passing = {
            pin: inverted(word) if cell.kind == "$or" else word for pin, word in values.items()
        }
        return tuple(
            map(self._masked, *(passing.get(pin, (TRUE,) * width) for pin in "AB"), left, right)
        )

    def _is_mask(self, cell: WordCell, pin: str) -> bool:
        """Control, a test's result, or bits that are repeated. Else it is data."""
        if self._data_masks:
            return True
        nets = [net for net in cell.inputs[pin] if net > ONE]
        return not any(self._of(nets)) or len(set(nets)) < len(nets) or self._tests.issuperset(nets)

    def _masked(self, a_passes: int, b_passes: int, a_is_x: int, b_is_x: int) -> int:
        graph = self._graph
        both = graph.and_(a_is_x, b_is_x) if TRUE not in (a_passes, b_passes) else FALSE
        return self._flags.any((both, graph.and_(a_is_x, b_passes), graph.and_(b_is_x, a_passes)))


def _is_conditional(cell: WordCell) -> bool:
    """A `?:`. Yosys names a branch's selects, and those of a memory's read port have no name."""
    return cell.kind == "$mux" and bool(cell.name) and "$proc" not in cell.name
