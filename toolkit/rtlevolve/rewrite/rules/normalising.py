"""Counts of leading zeros and the shifts by them, however they are spelled."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rtlevolve.hdl.facts import Facts, facts_of
from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir.circuit import Change, Circuit
from rtlevolve.hdl.ir.nodes import Const, Node, Select, Slice, cone
from rtlevolve.hdl.ir.simulate import Samples, Simulation
from rtlevolve.rewrite.algebra.cones import downstream, private_cone
from rtlevolve.rewrite.algebra.evidence import can_differ, observed_samples
from rtlevolve.rewrite.algebra.shifts import left_shifts
from rtlevolve.rewrite.gain import saving
from rtlevolve.rewrite.library import LeadingZeros, Mirror, Normaliser, StagedLeftShifter, WidthOf
from rtlevolve.rewrite.rule import Rewrite, rule

_FEWEST_CASES = 4
_MOST_WORDS, _MOST_RESULTS = 4, 12
_LEAST_GAIN = 3.0
_FEWEST_BITS, _COUNT_BITS = 7, range(3, 9)
_MOST_FIELDS = 120
_POWERS = np.uint64(1) << np.arange(64, dtype=np.uint64)


@rule(
    "normalising",
    "Count the leading zeros for {name} once",
    example="""
    module top (input [7:0] x, input [4:0] e, output reg [7:0] m, output reg [4:0] f);
        integer i;
        always @* begin
            m = 8'd0;
            f = 5'd0;
            for (i = 0; i < 8; i = i + 1)
                if (x[i]) begin
                    m = x << (7 - i);
                    f = e - (5'd7 - i[4:0]);
                end
        end
    endmodule
    """,
)
def normalise_by_counting(circuit: Circuit) -> Iterator[Rewrite]:
    """A ladder or loop with a shift and a sum for each leading 1  ->  a count, a shift and a sum

    The cases differ only in a number, which a count of the leading zeros gives.
    """
    facts = facts_of(circuit)
    for word, tested in _scanned_words(circuit):
        low, end = (tested & -tested).bit_length() - 1, tested.bit_length()
        # The top bit is often a carry, which has a case of its own.
        for top in (end, end - 1):
            values = _counted(circuit, word, Slice(word, low, top - low), 1 << top - 1)
            if values and (gain := saving(circuit, Change(values))) >= _LEAST_GAIN:
                # A table of constants is a count, and has a rule of its own.
                if any(n.operands and n.width > 1 for n in cone(values.values(), facts.order)):
                    moves = any(isinstance(n, ir.Shl) for n in cone(values.values(), facts.order))
                    yield Rewrite(Change(values), gain=gain * (0.6 if moves else 0.1), alone=True)
                break


def _scanned_words(circuit: Circuit) -> list[tuple[Node, int]]:
    """Words whose bits selects test one after another, and a mask of those bits."""
    tests: dict[Node, set[Node]] = defaultdict(set)
    masks: dict[Node, int] = defaultdict(int)
    starts: dict[Node, Node] = {}
    for node in circuit.nodes:
        if not isinstance(node, Select) or node.width == 1:
            continue
        for kept, moved in (node.operands[1:], node.operands[:0:-1]):
            if moved is ir.Shl(kept, ir.TRUE):
                word = starts[node] = starts.get(kept, kept)
                tests[word].add(node)
                masks[word] = word.mask
        test = node.condition
        bits = (
            test.left
            if isinstance(test, ir.Eq) and test.right is Const(1, test.left.width)
            else test
        )
        if isinstance(bits, Slice):
            tests[bits.value].add(test)
            masks[bits.value] |= bits.mask << bits.low
    words = sorted(tests, key=lambda word: -len(tests[word]))[:_MOST_WORDS]
    enough = (word for word in words if len(tests[word]) >= _FEWEST_CASES)
    return [(word, masks[word]) for word in enough if masks[word].bit_count() >= _FEWEST_CASES]


def _counted(circuit: Circuit, word: Node, field: Node, normal: int) -> dict[Node, Node]:
    """`normal` is a value of the word in which the field has no leading zeros."""
    facts, own, depths = facts_of(circuit), {word}, defaultdict[Node, int](int)
    for node in sorted(downstream(circuit, [word]) - own, key=facts.order.__getitem__):
        if all(each in own or isinstance(each, Const) for each in node.operands):
            own.add(node)
        if isinstance(node, Select) and node.condition in own:
            depths[node] = 1 + max(depths.get(ir.unextended(n)[0], 0) for n in node.operands[1:])
    tests = {node.operands[0] for node in depths}
    when_normal, when_zero = (_decided(tests, word, number) for number in (normal, 0))
    count = LeadingZeros(field, (field.width - 1).bit_length())
    inner = {ir.unextended(arm)[0] for node in depths for arm in node.operands[1:]}
    ladders = [node for node in depths if depths[node] >= _FEWEST_CASES]
    values: dict[Node, Node] = {}
    for node in sorted(ladders, key=lambda n: (n in inner, -depths[n]))[:_MOST_RESULTS]:
        if node in inner and node in cone(values):
            continue
        first, last = (ir.substitute([node], each)[0] for each in (when_normal, when_zero))
        places = ir.resize(count, node.width)
        forms = [ir.Shl(first, count), ir.Sub(first, places), ir.Add(first, places)]
        options = (n for form in forms for n in (form, Select(ir.any_set(field), form, last)))
        if new := next((n for n in options if not can_differ(node, n, facts)), None):
            values[node] = new
    return values


def _decided(tests: set[Node], word: Node, number: int) -> Mapping[Node, Node]:
    simulation = Simulation({word: Simulation(count=1)[Const(number, word.width)]})
    return {test: Const(int(simulation[test][0]), 1) for test in tests}


@rule(
    "normalising",
    "Count the leading zeros for {name} by halving",
    example="""
    module top (input [15:0] x, output reg [3:0] zeros, output [15:0] y);
        integer i;
        always @* begin
            zeros = 4'd15;
            for (i = 1; i < 16; i = i + 1)
                if (x[i]) zeros = 4'd15 - i[3:0];
        end
        assign y = x << zeros;
    endmodule
    """,
)
def count_by_halving(circuit: Circuit) -> Iterator[Rewrite]:
    """A count of leading zeros in any spelling, and the shift by it  ->  one test for each stage

    Each stage sees whether the top bits are all 0, which gives a bit of the count, and shifts.
    """
    facts = facts_of(circuit)
    for found in _counts(circuit):
        word, stages = found.word, (found.word.width - 1).bit_length()
        private = private_cone(circuit, [found.node]) - set(cone([word]))
        end = "trailing" if isinstance(word, Mirror) else "leading"
        # Synthesis does well with a table of constants, less so with patterns, and badly with sums.
        waste = sum(
            0.5 * facts.area(n) if isinstance(n, ir.Add | ir.Sub) else 0.12 * isinstance(n, ir.Eq)
            for n in private
        )
        # A loop that counts up is such a table to us, but a chain of adders to synthesis.
        gain = waste + max(0.12 * word.width, _LEAST_GAIN / 2)
        # A tree of choices halves the word already.
        is_tree = _depth(private, facts) <= stages + 1 < word.width - 1
        if not is_tree and (new := found.made_of(Normaliser(word, stages, False), facts)):
            title = f"Count the {end} zeros for {{name}} by halving"
            yield Rewrite(Change({found.node: new}), title, "halving", 0.9 * gain)
        if waste > 0.1 * word.width and (new := found.made_of(LeadingZeros(word, stages), facts)):
            title = f"Count the {end} zeros for {{name}} with a priority encoder"
            yield Rewrite(Change({found.node: new}), title, "priority", gain)
        call = Normaliser(word, stages + word.width, True)
        for node, shift in left_shifts(circuit):
            if found.node not in cone([shift.amount], {word}):
                continue
            moved = ir.resize(Slice(call, 0, word.width), node.width)
            if not can_differ(node, moved, facts) and (new := found.made_of(call.count, facts)):
                title = "Normalise {name} and count its leading zeros in one shifter"
                change, more = Change({node: moved, found.node: new}), gain + 0.1 * word.width
                yield Rewrite(change, title, "shifter", more, {call: "normal"})
            if shift.amount.width <= shift.width.bit_length() and shift.width >= _FEWEST_BITS:
                title = "Shift {name} by large steps first, which are counted first"
                change = Change({node: StagedLeftShifter(shift.value, shift.amount)})
                yield Rewrite(change, title, "order", 0.06 * shift.width)


def _depth(logic: set[Node], facts: Facts) -> int:
    """The most selects on one path."""
    depths: dict[Node, int] = {}
    for node in sorted(logic, key=facts.order.__getitem__):
        depths[node] = isinstance(node, Select) + max(depths.get(n, 0) for n in node.operands)
    return max(depths.values(), default=0)


class _Count(NamedTuple):
    """Where `word` has a 1, and nothing `above` it has, `node` is `offset` + `sign` * its zeros."""

    node: Node
    word: Node
    above: Node | None
    sign: int
    offset: int

    def made_of(self, zeros: Node, facts: Facts) -> Node | None:
        node, samples = self.node, facts.logic.samples

        def constant(number: int) -> Node:
            bits = WidthOf(self.word, node.width)
            near = {self.word.width: bits, self.word.width - 1: ir.Sub(bits, Const(1, node.width))}
            return near.get(number, Const(number, node.width))

        offset, zeros = constant(self.offset), ir.resize(zeros, node.width)
        form = ir.Add(zeros, offset) if self.sign > 0 else ir.Sub(offset, zeros)
        applies = ir.any_set(self.word)
        applies = ir.And(ir.Not(self.above), applies) if self.above else applies
        seen = samples[node][samples[applies] == 0][:1]
        others = dict.fromkeys(constant(int(n)) for n in (*seen, 0, self.word.width))
        options = (form, *(Select(applies, form, other) for other in others))
        return next((each for each in options if not can_differ(node, each, facts)), None)


def _counts(circuit: Circuit) -> Iterator[_Count]:
    """By simulation: narrow choices that follow the first or last 1 of a word before them."""
    facts, inner = facts_of(circuit), set[Node]()
    choices = [
        node
        for node in circuit.nodes
        if isinstance(node, Select | ir.Concat) and facts.value(node).bits(False) in _COUNT_BITS
        if circuit.name(node) or facts.is_root(node) or not _is_link(node, facts)
    ]
    named = [n for n in dict.fromkeys(circuit.signals.values()) if n.width >= _FEWEST_BITS]
    found: list[_Count] = []
    for node in choices:
        below = set(cone([node]))
        tests = sum(isinstance(each, Select) for each in below)
        if tests >= _FEWEST_BITS - 1:
            words = [n for n in below if n.width >= _FEWEST_BITS and n is not node]
            words.sort(key=lambda n: -facts.order[n])
            words += [n for n in named if n not in below and _is_wired_from(n, below)]
            found += itertools.islice(_as_count(node, words[:_MOST_FIELDS], facts), 1)
    # The longest count is the whole, and those of its first or last cases are parts of it.
    for count in sorted(found, key=lambda each: (-each.word.width, facts.order[each.node])):
        own = {n for n in cone([count.node], set(cone([count.word]))) if isinstance(n, Select)}
        if inner.isdisjoint(own):
            inner |= own
            yield count


def _is_link(node: Node, facts: Facts) -> bool:
    return all(isinstance(user, Select) for user in facts.users(node))


def _is_wired_from(node: Node, below: set[Node]) -> bool:
    return all(isinstance(n, Slice | ir.Concat | ir.Extend | Const) for n in cone([node], below))


def _as_count(node: Node, words: Sequence[Node], facts: Facts) -> Iterator[_Count]:
    samples, used = facts.logic.samples, observed_samples(node, facts)
    counts = samples[node][used].astype(np.int64)
    for whole in sorted(words, key=lambda each: -each.width):
        # The top bit is often a carry, which has a case of its own.
        lower = Slice(whole, 0, whole.width - 1)
        for word, above in ((whole, None), (lower, ir.top_bit(whole)), (Mirror(whole), None)):
            zeros = _zeros(word, samples, used)
            applies = (zeros < word.width) & (samples[above][used] == 0 if above else True)
            is_varied = len(np.unique(zeros[applies])) > min(_FEWEST_CASES, word.width / 2)
            for sign in (1, -1) if is_varied else ():
                offsets = (counts[applies] - sign * zeros[applies]) & node.mask
                if (offsets == offsets[0]).all():
                    yield _Count(node, word, above, sign, int(offsets[0]))


def _zeros(word: Node, samples: Simulation, used: Samples) -> Samples:
    """How many lead. Those of a mirrored word are found without building it."""
    if not isinstance(word, Mirror):
        return word.width - _bit_lengths(samples[word][used])
    values = samples[word.value][used]
    return _bit_lengths(values - 1 & ~values & word.mask)


def _bit_lengths(values: Samples) -> Samples:
    if values.dtype == object:
        return np.array([each.bit_length() for each in values], np.int64)
    return np.searchsorted(_POWERS, values, side="right")
