"""The product's logic, copied once for each step in time."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from rtlevolve.equiv.combinational.problem import HINTED, Problem, Workspace
from rtlevolve.equiv.product import ProductMachine
from rtlevolve.equiv.sequential.invariants import SignalPair
from rtlevolve.equiv.sequential.retiming import no_pulses
from rtlevolve.hdl.logic.graph import TRUE, VARIABLE, Word
from rtlevolve.hdl.logic.substitution import Substitution

_LARGEST_PART = 0.1
"""Of the product's nodes. A larger edit is proved best as a whole."""

State = Mapping[int, int]
"""What each state variable holds at one step."""


class Unrolling:
    """A step always has the same input variables, so equal questions are equal nodes."""

    def __init__(
        self,
        product: ProductMachine,
        space: Workspace,
        cuts: Mapping[str, str],
        prove: Callable[[Problem], bool],
    ) -> None:
        self._product, self._space, self._prove = product, space, prove
        old, new = product.gold.signals, product.gate.signals
        pairs = {SignalPair(old[name], new[name]) for name in old.keys() & new.keys()}
        alike = (pair for pair in pairs if len(pair.gold) == len(pair.gate))
        self._namesakes = sorted(alike, key=lambda pair: (max(pair.gate), pair))
        self._largest_part = _LARGEST_PART * product.size
        self._inputs: list[Word] = [product.inputs]
        self._words: defaultdict[Word, list[str]] = defaultdict(list)
        for place, side in enumerate((product.gold, product.gate)):
            for name, word in side.signals.items():
                self._words[word].append(name)
            for pair in cuts.items():
                if word := side.signals.get(pair[place], ()):
                    self._words[word].append(HINTED + pair[0].replace(".", " "))

    def inputs(self, step: int) -> Word:
        while len(self._inputs) <= step:
            self._inputs.append(self._product.graph.variables(len(self._product.inputs)))
        return self._inputs[step]

    def frame(
        self, step: int, state: State, equal: Iterable[SignalPair] = (), *, in_reset: bool = False
    ) -> Substitution:
        """With one copy for both sides of the signals that are known to be `equal`."""
        self._space.seconds_left()
        product = self._product
        inputs = dict(zip(product.inputs, self.inputs(step), strict=True))
        forced = product.during_reset if in_reset else {}
        frame = Substitution(product.graph, {**state, **inputs, **forced})
        self._tie(frame, Substitution(product.graph, {**state, **inputs}), equal)
        if not in_reset:
            self._merge_namesakes(frame)
        frame.word(bit for word in self._words for bit in word)
        self._space.name((frame.word(word), names) for word, names in self._words.items())
        return frame

    def _tie(self, frame: Substitution, plain: Substitution, equal: Iterable[SignalPair]) -> None:
        graph = self._product.graph
        levels = no_pulses(self._product).items()
        for pair in equal:
            quiet = plain.bit(graph.all(bit ^ level ^ 1 for bit, level in levels))
            for old, new in zip(*pair, strict=True):
                # A register keeps its own variable, by which its enable is found.
                kept, bit = (new, old) if graph.nodes[new >> 1][0] <= VARIABLE else (old, new)
                copy = frame.bit(kept)
                if not frame.has_copied(bit):
                    own = copy if quiet == TRUE else plain.bit(bit)
                    frame.replace(bit, graph.mux(quiet, own, copy))

    def _merge_namesakes(self, frame: Substitution) -> None:
        """Past a small edit that leaves its signal as it was, the two sides are one logic."""
        signatures, nodes = self._space.signatures, self._product.graph.nodes
        for pair in self._namesakes:
            old, new = map(frame.word, pair)
            if old == new or signatures.of(old) != signatures.of(new):
                continue
            part = Problem(self._space, old, new)
            is_large = len(part.cones[0] ^ part.cones[1]) > self._largest_part
            if is_large or part.own_multipliers or not self._prove(part):
                return
            for bit, copy in zip(pair.gate, old, strict=True):
                if nodes[bit >> 1][0] > VARIABLE:
                    frame.replace(bit, copy)

    def following(self, frame: Substitution) -> State:
        following = self._product.following
        return dict(zip(following, frame.word(following.values()), strict=True))

    def steps_of(self, true_variables: frozenset[int], count: int) -> list[frozenset[int]]:
        """An assignment, as the product's own inputs that are true in each step."""
        pairs = (zip(self._product.inputs, self.inputs(s), strict=True) for s in range(count))
        return [frozenset(own for own, copy in step if copy in true_variables) for step in pairs]
