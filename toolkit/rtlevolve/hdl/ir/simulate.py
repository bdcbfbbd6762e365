"""Simulates nodes on many samples at once. An x is 0."""

import functools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir.circuit import Circuit
from rtlevolve.hdl.ir.nodes import Node, cone

Samples = NDArray[Any]
"""A node's unsigned value in each sample: uint64 up to 64 bits, and Python integers above."""


class Simulation:
    """One cycle. `simulation[node]` works for any node, in the circuit or not.

    A leaf that is given no samples gets `stimulus`, so `Simulation()` treats registers as inputs.
    """

    def __init__(
        self, leaves: Mapping[Node, Samples] | None = None, count: int = 1024, seed: int = 0
    ) -> None:
        self._values = dict(leaves or {})
        self.count = len(next(iter(self._values.values()))) if self._values else count
        self._seed = seed

    def __getitem__(self, root: Node) -> Samples:
        values = self._values
        for node in cone([root], values):
            if isinstance(node, ir.Leaf):
                values[node] = stimulus(node, self.count, self._seed)
            elif isinstance(node, ir.Call):
                values[node] = self[node.meaning]
            else:
                operands = [values[operand] for operand in node.operands]
                values[node] = _held(_compute(node, operands, self.count), node.width)
        return values[root]

    def signed(self, node: Node) -> Samples:
        return _signed(self[node], node.width)


@functools.lru_cache(maxsize=4096)
def stimulus(leaf: Node, count: int, seed: int = 0) -> Samples:
    """Uniform, small, negative, sparse and corner values. It depends only on its arguments."""
    random, width = np.random.default_rng([seed, hash(leaf) % 2**63]), leaf.width

    def uniform() -> Samples:
        words = random.integers(0, 2**64, (-(-width // 64), count), np.uint64)
        wide = (
            words[0]
            if width <= 64
            else sum(w.astype(object) << 64 * i for i, w in enumerate(words))
        )
        return _held(wide & leaf.mask, width)

    places = _held(random.integers(0, width, count), width)
    small, one_hot = uniform() >> places, _held(np.ones(count, int), width) << places
    top = 1 << width - 1
    corners = np.array([0, 0, 1, leaf.mask, top, top - 1], _type(width))
    shapes = [small, small ^ leaf.mask, one_hot, one_hot - 1, random.choice(corners, count)]
    # Half of the samples use one shape for all leaves, so that corners meet.
    shared = np.random.default_rng(seed).integers(0, 10, count)
    shape = np.where(np.arange(count) % 2, shared, random.integers(0, 10, count))
    values = uniform()
    for number, shaped in enumerate(shapes if width > 2 else ()):
        values = np.where(shape == number, shaped, values)
    values.flags.writeable = False
    return values


def run(
    circuit: Circuit,
    cycles: int,
    count: int = 256,
    seed: int = 0,
    inputs: Iterable[Mapping[Node, Samples | int]] = (),
) -> Iterator[Simulation]:
    """Each cycle from power-up, with every clock ticking. Undeclared power-up values are 0.

    `inputs` gives the first cycles some of their inputs, such as a reset. The rest are random.
    """
    zero, given = Simulation(count=count), iter(inputs)
    flops = circuit.registers.items()
    state: dict[Node, Samples] = {r: zero[f.initial or ir.Const(0, r.width)] for r, f in flops}
    for cycle in range(cycles):
        fixed = next(given, {}).items()
        leaves = {n: zero[ir.Const(v, n.width)] if isinstance(v, int) else v for n, v in fixed}
        before = Simulation(state | leaves, count, seed * cycles + cycle)
        for register, flop in flops:
            if flop.reset is not ir.FALSE:
                value = ir.Const(flop.reset_value, register.width)
                state[register] = before[ir.Select(flop.reset, value, register)]
        now = Simulation(state | leaves, count, seed * cycles + cycle)
        yield now
        state = {register: now[flop.next] for register, flop in flops}


def joined(simulations: Iterable[Simulation], circuit: Circuit) -> Simulation:
    """Several cycles as the samples of one, to ask what holds in all of them."""
    cycles = list(simulations)
    leaves = (node for node in circuit.nodes if isinstance(node, ir.Leaf))
    return Simulation({leaf: np.concatenate([each[leaf] for each in cycles]) for leaf in leaves})


def _type(width: int) -> Any:
    return np.uint64 if width <= 64 else object


def _held(values: Any, width: int) -> Samples:
    array: Samples = values.astype(np.uint64) if values.dtype == bool else values
    return array.astype(_type(width), copy=False)


def _signed(values: Samples, width: int) -> Samples:
    top = 1 << width - 1
    wrapped: Samples = (values ^ top) - top
    return wrapped.view(np.int64) if width <= 64 else wrapped


def _compute(node: Node, operands: list[Samples], count: int) -> Any:
    width, mask = node.width, node.mask
    subject: tuple[Any, ...] = (node, *operands)
    match subject:
        case (ir.Const(value),):
            return np.full(count, value, _type(width))
        case (ir.Unknown(),):
            return np.zeros(count, _type(width))
        case ir.Slice(_, low), a:
            return a >> low & mask
        case ir.Extend(inner, _, signed), a:
            top = signed << inner.width - 1
            return (_held(a, width) ^ top) - top & mask
        case ir.Concat(parts), *_:
            whole = np.zeros(count, _type(width))
            for part, values in zip(parts, operands, strict=True):
                whole = whole << part.width | _held(values, width)
            return whole
        case ir.Not(), a:
            return a ^ mask
        case ir.Parity(), a:
            return np.array([int(each).bit_count() & 1 for each in a])
        case ir.Eq(), a, b:
            return a == b
        case ir.Binary() as binary, a, b:
            return type(binary).apply(a, b) & mask
        case ir.Lt(left, _, signed), a, b:
            top = signed << left.width - 1
            return a ^ top < b ^ top
        case ir.Division(_, _, signed), a, b:
            a, b = ((_signed(each, width) if signed else each).astype(object) for each in (a, b))
            quotient = abs(a) // np.where(b == 0, 1, abs(b))
            quotient = np.where((a < 0) != (b < 0), -quotient, quotient)
            result = a - quotient * b if isinstance(node, ir.Mod) else quotient
            return np.where(b == 0, 0, result) & mask
        case ir.Shl(), a, amount:
            return a << _places(amount, width) & mask
        case ir.Shr(_, _, signed), a, amount:
            flip = (a >> width - 1) * (mask * signed)
            return (a ^ flip) >> _places(amount, width) ^ flip
        case ir.Select(), condition, a, b:
            return np.where(condition != 0, a, b)
    raise TypeError(f"{node} cannot be simulated")


def _places(amount: Samples, width: int) -> Samples:
    return _held(np.minimum(amount, width), width)
