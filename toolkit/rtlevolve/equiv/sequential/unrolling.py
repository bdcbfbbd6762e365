"""The product's logic, copied once for each step in time."""

from collections import defaultdict
from collections.abc import Mapping

from rtlevolve.equiv.combinational.problem import HINTED, Workspace
from rtlevolve.equiv.product import ProductMachine
from rtlevolve.hdl.logic.graph import Word
from rtlevolve.hdl.logic.substitution import Substitution

State = Mapping[int, int]
"""What each state variable holds at one step."""


class Unrolling:
    """A step always has the same input variables, so equal questions are equal nodes."""

    def __init__(self, product: ProductMachine, space: Workspace, cuts: Mapping[str, str]) -> None:
        self._product, self._space = product, space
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

    def frame(self, step: int, state: State, *, in_reset: bool = False) -> Substitution:
        self._space.seconds_left()
        product = self._product
        inputs = dict(zip(product.inputs, self.inputs(step), strict=True))
        forced = product.during_reset if in_reset else {}
        frame = Substitution(product.graph, {**state, **inputs, **forced})
        frame.word(bit for word in self._words for bit in word)
        self._space.name((frame.word(word), names) for word, names in self._words.items())
        return frame

    def following(self, frame: Substitution) -> State:
        following = self._product.following
        return dict(zip(following, frame.word(following.values()), strict=True))

    def steps_of(self, true_variables: frozenset[int], count: int) -> list[frozenset[int]]:
        """An assignment, as the product's own inputs that are true in each step."""
        pairs = (zip(self._product.inputs, self.inputs(s), strict=True) for s in range(count))
        return [frozenset(own for own, copy in step if copy in true_variables) for step in pairs]
