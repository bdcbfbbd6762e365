"""A flow as a value: the syntheses that it may run, and which of their netlists counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from rtlevolve.hdl.design import Design
from rtlevolve.ppa import recipes
from rtlevolve.ppa.recipes import Recipe


class SynthesisProgram(Protocol):
    """A synthesis that is not a script for our Yosys. It is hashable and picklable."""

    @property
    def name(self) -> str: ...

    @property
    def key(self) -> str:
        """Of all that decides its result, besides the design and the library."""

    @property
    def twin(self) -> Recipe | None:
        """A recipe that gives the same netlists, and in which a design can be reordered."""

    def run(self, design: Design, folder: Path, seconds: float) -> None:
        """Leaves Yosys's netlist.json in `folder`, or figures.json, or both."""


Method = Recipe | SynthesisProgram


@dataclass(frozen=True)
class Flow:
    name: str
    title: str
    """As a sentence names it."""
    methods: tuple[Method, ...]
    """The best of their netlists is the one that counts."""
    for_a_clock: tuple[Method, ...] = ()
    """More points of the area-delay curve, for an original whose smallest netlist is too slow."""
    for_speed: tuple[Method, ...] = ()
    """These give the fastest attainable delay."""
    is_pinned: bool = False
    """A rewrite gets only the method that counts for the original, as nobody retunes for it."""
    is_stand_in: bool = False
    """It only steers the search, so its figures are estimates of another flow's."""
    gates_clocks: bool = False
    slowness: float = 1.0
    """Its time limit, as a multiple of a recipe's."""


def portfolio() -> Flow:
    return Flow(
        "portfolio",
        "the datapath portfolio",
        tuple(map(recipes.built_in, recipes.PORTFOLIO)),
        for_a_clock=tuple(map(recipes.built_in, recipes.FOR_A_CLOCK)),
        for_speed=(recipes.built_in("fast"), recipes.built_in("brisk")),
        gates_clocks=True,
    )


def of_recipes(wanted: Sequence[str | Path]) -> Flow:
    loaded = recipes.load_recipes(wanted)
    gates = any(word in r.script for r in loaded for word in ("{gate_clocks}", "clockgate"))
    return Flow("recipes", "your recipes", loaded, gates_clocks=gates)
