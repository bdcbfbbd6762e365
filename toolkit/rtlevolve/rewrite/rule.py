"""What a rule is. It sees nodes, and knows nothing of spelling, search or files."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, TypeVar

from rtlevolve.hdl.ir.circuit import Change, Circuit
from rtlevolve.hdl.ir.nodes import Node

Goal = Literal["area", "power", "delay"]


@dataclass(frozen=True, eq=False)
class Rewrite:
    """What a rule yields where a new node alone does not say enough."""

    change: Change
    title: str = ""
    """In place of the rule's."""
    variant: str = ""
    """Tells apart the ways in which a rule rewrites one place. Like ones are joined in one edit."""
    gain: float | None = None
    """The expected saving in full adders. By default, the area that the change removes."""
    names: Mapping[Node, str] = field(default_factory=dict)
    """New nodes that are to be wires, and what to call them."""
    comment: str = ""
    """Goes into the source, above the new lines."""
    holds: Mapping[str, str] = field(default_factory=dict)
    """For the proof: what a new register holds, where no signal of the original has that value."""
    codes: Mapping[int, int] = field(default_factory=dict)
    """Where the change only re-encodes one register: the new code for each present one."""
    reads: Mapping[Node, Node] = field(default_factory=dict)
    """Where logic moves behind the one register that it loaded: what it now reads for each node."""
    masks: Mapping[Node, Node] = field(default_factory=dict)
    """Where the changed nodes only read zero for some words: the bit that lets each word pass."""
    chance: float = 1.0
    """That it stays within a tight delay limit. `gain` allows for this."""
    alone: bool = False
    """A guess that may well be refuted, so it is never joined with others."""


Finder = Callable[..., Iterable[Node | Change | Rewrite]]
_Finder = TypeVar("_Finder", bound=Finder)


@dataclass(frozen=True)
class Rule:
    name: str
    family: str
    title: str
    example: str
    goals: tuple[Goal, ...]
    find: Finder
    needs_clock_gates: bool = False
    """It pays only in a flow that inserts them."""

    @property
    def reason(self) -> str:
        """The docstring after its first paragraph, which is the pattern."""
        return " ".join((inspect.getdoc(self.find) or "").partition("\n\n")[2].split())

    def serves(self, objective: str) -> bool:
        return not {"both": {"area", "power"}}.get(objective, {objective}).isdisjoint(self.goals)

    def rewrites(self, circuit: Circuit) -> Iterator[Rewrite]:
        wanted = inspect.signature(self.find).parameters
        given = {"circuit": circuit} if "circuit" in wanted else {}
        for node in circuit.nodes if "node" in wanted else [None]:
            for number, found in enumerate(self.find(**given, **({"node": node} if node else {}))):
                if isinstance(found, Node):
                    assert node is not None, "a rule that takes no node yields changes"
                    if found is node:
                        continue
                    found = Rewrite(Change({node: found}), variant=str(number))
                rewrite = found if isinstance(found, Rewrite) else Rewrite(found)
                yield replace(rewrite, title=rewrite.title or self.title)


RULES: dict[str, Rule] = {}


def rule(
    family: str,
    title: str,
    example: str,
    goals: tuple[Goal, ...] = ("area", "power"),
    *,
    needs_clock_gates: bool = False,
) -> Callable[[_Finder], _Finder]:
    """Register a function of `node`, `circuit` or both, by those names.

    One that takes `node` is called for each, and may yield what is to take its place. `title` is a
    commit subject, in which `{name}` is the signal that changes. `example` is a module `top`: the
    tests prove the rule's edit of it, and the docs show that edit.
    """

    def register(find: _Finder) -> _Finder:
        name = find.__name__
        text = inspect.cleandoc(example) + "\n"
        RULES[name] = Rule(name, family, title, text, goals, find, needs_clock_gates)
        return find

    return register
