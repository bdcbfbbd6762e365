"""What can be said of registers from one cycle to the next."""

import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from rtlevolve.hdl.facts import facts_of
from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir.circuit import Change, Circuit, Flop
from rtlevolve.hdl.ir.loads import Load
from rtlevolve.hdl.ir.nodes import FALSE, TRUE, And, Node, Not, Or, Register, Select
from rtlevolve.hdl.ir.simulate import Simulation, joined, run

_CYCLES, _RUNS = 24, 32


def reached_states(circuit: Circuit) -> Simulation:
    """Samples of the cycles after a reset, under random inputs."""
    return joined(_after_reset(circuit), circuit)


def seems_unobserved(circuit: Circuit, change: Change) -> bool:
    """Whether the change leaves all that is observed as it was, in those cycles."""
    changed = circuit.changed(change)
    pairs = list(zip(circuit.observed, changed.observed, strict=True))
    cycles = zip(_after_reset(circuit), _after_reset(changed), strict=True)
    return all((before[a] == after[b]).all() for before, after in cycles for a, b in pairs)


def _after_reset(circuit: Circuit) -> Iterator[Simulation]:
    pin, level = likely_reset(circuit)
    levels = itertools.chain([level], itertools.repeat(1 - level))
    cycles = run(circuit, _CYCLES, _RUNS, inputs=({pin: each} if pin else {} for each in levels))
    return itertools.islice(cycles, 1, None)


def is_cleared(circuit: Circuit, nodes: Iterable[Node]) -> bool:
    """Whether a reset sets each register that they read. Others may show any value at power-up."""
    read = (each for each in ir.cone(nodes) if isinstance(each, Register))
    firsts = (Load.of(each, circuit.registers[each].next).steps[:1] for each in read)
    return all(steps and steps[0][1] for steps in firsts)


def controlled(register: Register, flop: Flop) -> Load:
    """A constant that is chosen under the last enable is data, unless an input resets to it."""
    load = Load.of(register, flop.next)
    kept = [i + 1 for i, (c, k) in enumerate(load.steps) if k is None or (not i and is_pin(c))]
    return load.first(register, max(kept, default=0))


def is_pin(condition: Node) -> bool:
    return isinstance(condition.value if isinstance(condition, Not) else condition, ir.Input)


def stored_bits(circuit: Circuit, register: Register) -> set[Node]:
    """What its flops load. Synthesis gives none to a constant, and one to a repeated bit."""
    facts, flop = facts_of(circuit), circuit.registers[register]
    data = Load.of(register, flop.next).data
    if isinstance(data, ir.Const):  # A table of constants, and no row of clears.
        data = controlled(register, flop).data
    known = facts.value(data)
    varying = facts.demanded(register) & ~(known.zeros | known.ones)
    return {ir.Slice(data, place, 1) for place in range(data.width) if varying >> place & 1}


def needed_next(circuit: Circuit, register: Register) -> Node | None:
    """One bit: where it is 0, what the register holds after this edge is never observed.

    None if that cannot be told, as when a value may be held unread and be wanted later.
    """
    return _liveness(circuit).needed_next(register)


class _Liveness:
    """A stage of a pipeline matters only if the next one does, so each asks those after it."""

    def __init__(self, circuit: Circuit) -> None:
        self._circuit, self._observed = circuit, facts_of(circuit).observability(self._at_root)
        self._needed: dict[Register, Node | None] = {}
        flops = circuit.registers
        self._following: dict[Node, Node] = {each: flop.next for each, flop in flops.items()}
        self._loaders = defaultdict(list)
        for register, flop in flops.items():
            self._loaders[flop.next].append(register)
        self._pins = {*circuit.observed, *(n for f in flops.values() for n in (f.clock, f.reset))}

    def needed_next(self, register: Register) -> Node | None:
        if register not in self._needed:
            self._needed[register] = None  # For a loop of registers that leads back here.
            self._needed[register] = self._worked_out(register)
        return self._needed[register]

    def _at_root(self, root: Node) -> Node | None:
        if root in self._pins or root.width == 1:
            return None
        needs = [self.needed_next(each) for each in self._loaders[root]]
        return None if None in needs else functools.reduce(Or, filter(None, needs))

    def _worked_out(self, register: Register) -> Node | None:
        circuit, logic = self._circuit, facts_of(self._circuit).logic
        load = Load.of(register, self._following[register])
        copied = self._at_root(register) if register in circuit.roots else FALSE
        if copied is None or register in ir.cone([load.data]):
            return None
        own, ways = load.selects(register), [copied] * (copied is not FALSE)
        for user in (user for user in circuit.users[register] if user not in own):
            passes = TRUE
            if isinstance(user, Select) and register is not user.condition:
                passes = user.condition if register is user.then else Not(user.condition)
            ways.append(And(self._observed[user], passes))
        known = (_of_state(each, circuit, register) for each in ways)
        read = functools.reduce(Or, dict.fromkeys(known), FALSE)
        flags = (n for n in ir.cone([read]) if isinstance(n, ir.Slice) and n.width == 1)
        later = {
            n: _bit(self._following[n.value], n.low) for n in flags if n.value in self._following
        }
        (needed,) = ir.substitute([read], self._following | later)
        holds = (load.taken(i) for i, (_, constant) in enumerate(load.steps) if constant is None)
        revived = (each for each in holds if not logic.implies(And(each, needed), read))
        return None if isinstance(needed, ir.Const) or any(revived) else needed


_liveness = functools.lru_cache(maxsize=1)(_Liveness)


@functools.lru_cache(maxsize=1024)
def _bit(value: Node, place: int) -> Node:
    """Of a word of valid bits, without the others."""
    if arms := ir.choice(value):
        return Select(arms[0], _bit(arms[1], place), _bit(arms[2], place))
    return ir.Slice(value, place, 1)


def factors(condition: Node) -> list[Node]:
    """The bits that must all be 1."""
    found, pending = [], [condition]
    while pending:
        match node := pending.pop():
            case And(a, b):
                pending += (b, a)
            case Not(Or(a, b)):
                pending += (Not(b), Not(a))
            case _ if node is not TRUE:
                found.append(node)
    return list(dict.fromkeys(found))


def _of_state(condition: Node, circuit: Circuit, register: Register) -> Node:
    """Weakened until it reads nothing but other registers of the same clock."""
    clock = circuit.registers[register].clock

    def is_known(factor: Node) -> bool:
        leaves = [node for node in ir.cone([factor]) if isinstance(node, ir.Leaf)]
        flops = [
            isinstance(n, Register) and n is not register and circuit.registers[n] for n in leaves
        ]
        return all(flop and flop.clock is clock for flop in flops)

    if known := list(filter(is_known, factors(condition))):
        return functools.reduce(And, known)
    bits = (n for n in ir.cone([condition]) if n.width == 1)
    flags = [n for n in bits if isinstance(n.value if isinstance(n, ir.Slice) else n, Register)]
    logic = facts_of(circuit).logic
    tests = (test for flag in flags if is_known(flag) for test in (flag, Not(flag)))
    return functools.reduce(And, (test for test in tests if logic.implies(condition, test)), TRUE)


def likely_reset(circuit: Circuit) -> tuple[Node | None, int]:
    """The input that clears the most registers ahead of all else, and at which level."""
    votes: Counter[tuple[Node, int]] = Counter()
    for register, flop in circuit.registers.items():
        for condition, constant in Load.of(register, flop.next).steps[:1]:
            for idle in factors(Not(condition)) if constant else ():
                pin, level = (idle.value, 1) if isinstance(idle, Not) else (idle, 0)
                votes[pin, level] += isinstance(pin, ir.Input)
    return next((found for found, count in votes.most_common(1) if count), (None, 0))
