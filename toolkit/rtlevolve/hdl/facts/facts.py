"""The one place to ask about a circuit, for rules and prompts alike."""

from collections.abc import Callable
from functools import cached_property

from rtlevolve.hdl.facts import cost
from rtlevolve.hdl.facts.demanded import demanded_bits
from rtlevolve.hdl.facts.logic import Logic
from rtlevolve.hdl.facts.observability import Observability
from rtlevolve.hdl.facts.values import Value, Values, register_invariants
from rtlevolve.hdl.ir.circuit import Circuit
from rtlevolve.hdl.ir.nodes import And, Node


class Facts:
    """All but `demanded`, `observed` and `longest_path` answer for new nodes too."""

    def __init__(self, circuit: Circuit) -> None:
        self._circuit = circuit

    def value(self, node: Node) -> Value:
        """Its range and known bits, whatever the registers hold."""
        return self._values[node]

    def invariant(self, node: Node) -> Value:
        """The same, in every cycle, once each register has been reset or loaded."""
        return self._invariants[node]

    def demanded(self, node: Node) -> int:
        """A mask of the bits on which anything observed depends, in any cycle."""
        return self._demanded.get(node, 0)

    def observed(self, node: Node) -> Node:
        """One bit: where it is 0, no output and no register's next value depends on `node`."""
        return self._observability[node]

    def passes(self, user: Node, operand: Node) -> Node:
        """One bit: where it is 0, `user` does not depend on its operand."""
        return self._observability.passes(user, operand)

    def observability(self, at_root: Callable[[Node], Node | None]) -> Observability:
        """Like `observed`, for one who knows when a register's next value does not matter."""
        return Observability(self._circuit, self._arrivals, at_root)

    def exclusive(self, first: Node, second: Node) -> bool:
        """Whether the two are never observed in the same cycle."""
        return self.logic.never(And(self.observed(first), self.observed(second)))

    def arrival(self, node: Node) -> float:
        """In gate delays after the clock edge, in a netlist that is built for speed."""
        return self._arrivals[node]

    def longest_path(self, node: Node | None = None) -> float:
        """In gate delays: of the circuit, or through one of its nodes."""
        if node is None:
            return max(map(self.arrival, self._circuit.roots), default=0.0)
        return self.arrival(node) + self._remaining[node]

    def area(self, node: Node) -> float:
        """Of the node's own operator, in full adders."""
        return cost.area(node, self._values, self._demanded.get(node, node.mask))

    def users(self, node: Node) -> list[Node]:
        return self._circuit.users.get(node, [])

    def is_root(self, node: Node) -> bool:
        """Whether an output or a register reads it directly."""
        return node in self._roots

    @cached_property
    def total_area(self) -> float:
        return sum(map(self.area, self._circuit.nodes))

    @cached_property
    def order(self) -> dict[Node, int]:
        """The circuit's nodes, and their places among them."""
        return {node: place for place, node in enumerate(self._circuit.nodes)}

    @cached_property
    def _roots(self) -> frozenset[Node]:
        return frozenset(self._circuit.roots)

    @cached_property
    def logic(self) -> Logic:
        return Logic()

    @cached_property
    def _values(self) -> Values:
        return Values()

    @cached_property
    def _invariants(self) -> Values:
        return Values(register_invariants(self._circuit))

    @cached_property
    def _demanded(self) -> dict[Node, int]:
        return demanded_bits(self._circuit, self._values)

    @cached_property
    def _arrivals(self) -> cost.Arrivals:
        return cost.Arrivals(self._values, self._demanded)

    @cached_property
    def _remaining(self) -> dict[Node, float]:
        found = dict.fromkeys(self._circuit.nodes, 0.0)
        for node in reversed(self._circuit.nodes):
            own = self.arrival(node) - max(map(self.arrival, node.operands), default=0.0)
            for operand in node.operands:
                found[operand] = max(found[operand], own + found[node])
        return found

    @cached_property
    def _observability(self) -> Observability:
        return self.observability(lambda _: None)
