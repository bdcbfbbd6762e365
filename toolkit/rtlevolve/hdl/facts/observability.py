"""When a node's value matters: the selects and gates between it and what is observed."""

import functools
from collections.abc import Callable

from rtlevolve.hdl.facts.cost import Arrivals
from rtlevolve.hdl.ir.circuit import Circuit
from rtlevolve.hdl.ir.nodes import FALSE, TRUE, And, Node, Not, Or, Select


class Observability:
    """`observability[node]` is one bit. Nodes that are all unobserved may all change at once."""

    def __init__(
        self, circuit: Circuit, arrivals: Arrivals, at_root: Callable[[Node], Node | None]
    ) -> None:
        """`at_root` tells when a root matters, or gives None if it always does."""
        self._users, self._roots, self._always = circuit.users, set(circuit.roots), circuit.assumed
        self._arrivals, self._at_root = arrivals, at_root
        self._known: dict[Node, Node] = {}

    def __getitem__(self, wanted: Node) -> Node:
        known, pending = self._known, [wanted]
        while pending:
            users = self._users.get(node := pending[-1], ())
            if node in known:
                pending.pop()
            elif (own := self._at_root(node) if node in self._roots else FALSE) is None:
                known[node] = self._always
            elif waiting := [user for user in users if user not in known]:
                pending += waiting
            else:
                ways = dict.fromkeys(And(known[user], self.passes(user, node)) for user in users)
                known[node] = functools.reduce(_either, ways, own)
        return known[wanted]

    def passes(self, user: Node, node: Node) -> Node:
        match user:
            case Select(condition, then, _) if node is not condition:
                return condition if node is then else Not(condition)
            case And() | Or() if user.width == 1:
                # One side must stay a cause, or each would excuse the other.
                early, late = sorted(user.operands, key=self._arrivals.__getitem__)
                if node is late:
                    return early if isinstance(user, And) else Not(early)
        return TRUE


def _either(first: Node, second: Node) -> Node:
    """`a & s | a & !s` is `a`, which keeps a condition short enough to be written."""
    match first, second:
        case And(a, s), And(b, t) if a is b:
            return And(a, Or(s, t))
        case (And(a, _), b) | (b, And(a, _)) if a is b:
            return b
    return Or(first, second)
