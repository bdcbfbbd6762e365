"""Refuses a rewrite through which an x spreads that the original ignores.

An operand is often x while its enable is low. The two designs are then equal as circuits, but a
simulator takes `0 * x` for x, and the owner's tests fail.
"""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from rtlevolve.equiv.product import ProductMachine, Watch
from rtlevolve.equiv.sequential.samples import stimulus_for
from rtlevolve.equiv.verdict import Refused
from rtlevolve.equiv.x_propagation.taint import Flags, Spread
from rtlevolve.equiv.x_propagation.trace import Parting, Run, parting
from rtlevolve.hdl.logic.graph import FALSE, MUX, RESULT, TRUE, VARIABLE, Word
from rtlevolve.hdl.logic.signatures import LANES, Signatures
from rtlevolve.hdl.logic.solver import Solver
from rtlevolve.hdl.logic.substitution import Substitution
from rtlevolve.hdl.reading.system import TransitionSystem
from rtlevolve.hdl.sim.bits import ALL_LANES
from rtlevolve.hdl.sim.program import Program
from rtlevolve.hdl.sim.stimulus import uniform

_CYCLES, _WORDS = 64, 4
_CONFLICTS = 2000
_POWER_UP = "that a register holds at power-up"


def screen_unknown_data(product: ProductMachine) -> Refused | None:
    """By SAT where the two have the same registers; else, or if that leaves doubt, from reset."""
    # Following masks of data costs far more, so that is left for a rewrite that seems to leak.
    return (
        _SpreadSearch(product, data_masks=False).leak()
        and _SpreadSearch(product, data_masks=True).leak()
    )


def _refusal(cause: str, reached: str, found: Parting, when: str) -> Refused:
    source = f"passes from {found.source}, which is x in both, to" if found.source else "is in"
    return Refused(
        f"an x {cause} reaches {reached} in a simulator, where the original ignores it: {when} it "
        f"{source} the rewrite's {found.signal or reached}; select the result, or mask every "
        "operand, by a condition that is not x itself",
        at_power_up=cause == _POWER_UP,
    )


class _SpreadSearch:
    def __init__(self, product: ProductMachine, *, data_masks: bool) -> None:
        self._data_masks = data_masks
        self._product, self._graph, self._flags = product, product.graph, Flags(product.graph)
        gold, gate = product.gold, product.gate
        self._groups = _groups(gold.system)
        self._is_x: defaultdict[str, int] = defaultdict(self._graph.variable)
        """For each group of data bits."""
        old, new = (
            {(flop.register, flop.index, flop.tracks_unknown): bit for bit, flop in s.flops.items()}
            for s in (gold, gate)
        )
        same = {key for key in old if not key[2]} == {key for key in new if not key[2]}
        self.twins = {new[key]: old[key] for key in old.keys() & new.keys()} if same else None
        """The original's state variable for each of the rewrite's."""

    def leak(self) -> Refused | None:
        found = self.twins is not None and self.in_one_step()
        if isinstance(found, Refused):
            return found
        return None if found else self.by_simulation()

    def in_one_step(self) -> Refused | bool:
        """Unless it finds a leak: whether it has shown that there is none, from any state."""
        product, graph, twins = self._product, self._graph, self.twins or {}
        gold, gate = product.gold.flops, product.gate.flops
        stored = {
            state: self._is_x[self._groups[flop.state]]
            for state, flop in gold.items()
            if flop.state in self._groups
        }
        stored |= {new: stored[old] for new, old in twins.items() if old in stored}
        spreads = self._spreads(stored)
        leaks, (before, after) = self._leaks(spreads), (each.loaded() for each in spreads)
        registers: defaultdict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for state, flop in gold.items():
            is_x = product.following[state] if flop.tracks_unknown else before[flop.state][1]
            registers[flop.register][0].append(is_x)
        for flop in (flop for flop in gate.values() if not flop.tracks_unknown):
            registers[flop.register][1].append(after[flop.state][1])
        for name, (old, new) in registers.items():
            leaks[name] = graph.or_(leaks.get(name, FALSE), self._leak(old, new))
        merged, solver = Substitution(graph, twins), Solver(graph)
        for name, leak in leaks.items():
            if (spreads_further := solver.satisfiable([merged.bit(leak)], _CONFLICTS)) is False:
                continue
            if spreads_further is None or not self._is_equal_in_any_state(merged):
                return False
            true = solver.true_variables()
            groups = [group for group, bit in self._is_x.items() if bit in true]
            for group in groups if len(groups) > 1 else ():
                others = (bit ^ 1 for other, bit in self._is_x.items() if other != group)
                if solver.satisfiable([merged.bit(leak), *others], _CONFLICTS):
                    groups, true = [group], solver.true_variables()
                    break
            true |= {new for new, old in twins.items() if old in true}
            run = Run(dict.fromkeys(true, 1), self._is_x.values(), {})
            found = parting(graph, spreads, run, leak, 0)
            return _refusal(f"on {' and '.join(groups[:4])}", name, found, "within one cycle")
        return True

    def _is_equal_in_any_state(self, merged: Substitution) -> bool:
        """If not, the proof rests on an invariant, and a state that leaks may never be reached."""
        product, twins = self._product, self.twins or {}
        pairs = [(product.following[new], product.following[old]) for new, old in twins.items()]
        for each in product.comparisons if twins else ():
            pairs += (pair for goal in each.goals for pair in zip(*goal, strict=True))
        signatures = Signatures(self._graph)
        left, right = (merged.word(pair[side] for pair in pairs) for side in (0, 1))
        return signatures.of(left) == signatures.of(right)

    def by_simulation(self) -> Refused | None:
        """A run has x on one input in some cycles, or in the registers at power-up."""
        product, graph = self._product, self._graph
        self._is_x.clear()
        flops = {**product.gold.flops, **product.gate.flops}
        stored = {state: graph.variable() for state, f in flops.items() if not f.tracks_unknown}
        spreads, following = self._spreads(stored), dict(product.following)
        if not any((leaks := self._leaks(spreads)).values()):
            return None
        for side, spread in zip((product.gold, product.gate), spreads, strict=True):
            loaded = spread.loaded()
            for state in stored.keys() & side.flops.keys():
                tick = product.edges[flops[state].domain]
                following[stored[state]] = graph.mux(tick, *loaded[flops[state].state])
        inputs = [*product.inputs, product.after_reset, *self._is_x.values()]
        # Logic that no output depends on may still read registers that the product left out.
        spare = set(graph.support([*leaks.values(), *following.values()])) - {*inputs, *following}
        following |= dict.fromkeys(sorted(spare), FALSE)

        causes = [*(f"on {group}" for group in self._is_x), _POWER_UP]
        words, generator = max(_WORDS, -(-len(causes) // 8)), np.random.default_rng(0)
        stimulus = stimulus_for(product, _CYCLES, words, seed=0)
        # Runs take their causes by eights, since the low bits of their numbers shape the stimulus.
        turns = np.arange(64 * words) // 8 % len(causes) == np.arange(len(causes))[:, None]
        runs = np.packbits(turns, axis=1, bitorder="little").view(np.uint64)
        cycles = np.bitwise_and.reduce(uniform(generator, 2, len(stimulus), 1, words))
        stimulus = np.concatenate([stimulus, cycles & runs[:-1]], axis=1)
        unset = {flag for state, flag in stored.items() if state not in product.declared}
        start = np.zeros((len(following), words), np.uint64)
        for row, state in enumerate(following):
            start[row] = (
                runs[-1] if state in unset else ALL_LANES * (product.declared.get(state) == TRUE)
            )
        seen = Program(graph, inputs, following, list(leaks.values())).run(stimulus, start).value
        seen[: product.reset_steps] = 0
        for (name, leak), shown in zip(leaks.items(), seen.swapaxes(0, 1), strict=True):
            for cause, own in zip(causes, runs, strict=True):
                for cycle, word in np.argwhere(shown & own)[:1].tolist():
                    lane = np.uint64(int(shown[cycle, word] & own[word]).bit_length() - 1)
                    watched, first = [*inputs, *following], max(0, cycle + 1 - LANES)
                    again = Program(graph, inputs, following, watched).run(stimulus, start).value
                    bits = (again[first : cycle + 1, :, word] >> lane & 1).astype(np.uint8)
                    rows = np.packbits(bits.T, axis=1, bitorder="little")
                    values = (int.from_bytes(row.tobytes(), "little") for row in rows)
                    flags = [*self._is_x.values(), *stored.values()]
                    run = Run(dict(zip(watched, values, strict=True)), flags, following)
                    found = parting(graph, spreads, run, leak, cycle - first)
                    parted = first + found.cycle
                    when = f"a random run shows it in cycle {cycle}, and in cycle {parted}"
                    return _refusal(cause, name, found, when)
        return None

    def _spreads(self, stored: Mapping[int, int]) -> tuple[Spread, Spread]:
        """`stored` holds flags for the product's state variables."""
        gold, gate = sides = self._product.gold, self._product.gate
        old, new = [
            {flop.state: stored[state] for state, flop in side.flops.items() if state in stored}
            for side in sides
        ]
        words = [(bits, gate.system.inputs[name]) for name, bits in gold.system.inputs.items()]
        words += [
            (b.outputs, gate.live.boundaries[k].outputs) for k, b in gold.live.boundaries.items()
        ]
        for a, b in (pair for both in words for pair in zip(*both, strict=True)):
            if a in self._groups:
                old[a] = new[b] = self._is_x[self._groups[a]]
        # A multiplier that is written out in selects ignores one factor where the other is 0.
        products = [sum(o.operator == "*" for o in side.system.graph.operations) for side in sides]
        return (
            Spread(gold, self._flags, old),
            Spread(
                gate,
                self._flags,
                new,
                zero_factors=products[0] < products[1],
                data_masks=self._data_masks,
            ),
        )

    def _leaks(self, spreads: tuple[Spread, Spread]) -> dict[str, int]:
        """For each output and boundary: only the original's is wholly known."""
        product, (old, new) = self._product, (each.outputs() for each in spreads)
        ports = {c.name: c.gold.unknown for c in product.comparisons if c.watch is Watch.PORT}
        leaks = {n: self._leak([old[n], *ports[n]], [new[n]]) for n in product.gold.system.outputs}
        for key, boundary in product.gold.live.boundaries.items():
            written = product.gold.copy.word(boundary.unknown)
            if key in old:
                leaks[boundary.description] = self._leak([old[key], *written], [new[key]])
        return leaks

    def _leak(self, old: list[int], new: list[int]) -> int:
        return self._graph.and_(self._flags.any(old) ^ 1, self._flags.any(new))


def _groups(system: TransitionSystem) -> dict[int, str]:
    """For each variable that is data, and not only a select: the name of those that are x with it.

    A word is x as a whole, unless arithmetic takes its parts one by one. One bit alone is control.
    """
    graph = system.graph
    words = {name: dict(enumerate(bits)) for name, bits in system.inputs.items()}
    words |= {key: dict(enumerate(each.outputs)) for key, each in system.boundaries.items()}
    for flop in (flop for flop in system.flops if not flop.tracks_unknown):
        words.setdefault(flop.register, {})[flop.position] = flop.state
    variables = [bit for word in words.values() for bit in word.values()]
    sinks = [bit for word in system.outputs.values() for bit in word]
    sinks += [bit for boundary in system.boundaries.values() for bit in boundary.inputs]
    sinks += [flop.loaded for flop in system.flops]
    operands = {side.bits for each in graph.operations for side in (each.left, each.right)}
    # For each node, the variables that flow into it as data, short of any arithmetic.
    flows = defaultdict(int, {bit >> 1: 1 << place for place, bit in enumerate(variables)})
    for number in graph.cone([*sinks, *(bit for word in operands for bit in word)]):
        kind, a, b, c = graph.nodes[number]
        if kind not in (VARIABLE, RESULT):
            flows[number] = flows[a >> 1] * (kind != MUX) | flows[b >> 1] | flows[c >> 1]

    def flowing(bits: Word | list[int]) -> int:
        mask = 0
        for bit in bits:
            mask |= flows[bit >> 1]
        return mask

    taken = {flowing(word) for word in operands}
    data, groups = flowing([*sinks, *(bit for word in operands for bit in word)]), {}
    unused = flowing(variables) & ~flowing(graph.support(sinks))
    for name, word in words.items():
        groups.update(
            {bit: f"an unused bit of {name}" for bit in word.values() if flows[bit >> 1] & unused}
        )
        whole, parts = flowing(list(word.values())) & data & ~unused, list[int]()
        for part in {mask & whole for mask in taken} - {0}:
            parts = [*(p for p in parts if not p & part), part | sum(p for p in parts if p & part)]
        for part in (p for p in (*parts, whole & ~sum(parts)) if p.bit_count() > 1):
            positions = sorted(at for at, bit in word.items() if flows[bit >> 1] & part)
            label = name if part == whole else f"{name}, bits {positions[0]} to {positions[-1]},"
            groups.update({word[position]: label for position in positions})
    return groups
