"""The starts that a proof must cover: by reset, and from power-up with none."""

import random
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from rtlevolve.equiv.product import ProductMachine, Watch, influencing
from rtlevolve.equiv.sequential.relation import Relation, start_of
from rtlevolve.equiv.sequential.samples import constant_start, random_start, stimulus_for
from rtlevolve.equiv.verdict import Refused
from rtlevolve.hdl.logic.graph import FALSE, RESULT, TRUE, Word
from rtlevolve.hdl.logic.solver import Solver
from rtlevolve.hdl.logic.substitution import Substitution
from rtlevolve.hdl.reading.resets import says_power_up_reset

_CYCLES, _WORDS = 160, 2
_FLUSHED = 32
"""The cycles in which a pipeline may still show what it held at power-up."""
_CONFLICTS = 2000
_MOST_DECODED = 8
"""Logic of so few bits is taken for control, whose reader may rely on the codes that it gives."""
_CODES_TRIED = 256


def starts(
    product: ProductMachine, relation: Relation, *, as_patch: bool
) -> Iterator[tuple[ProductMachine, Relation]]:
    """A patch must also hold where a chip ignores declared values, or an FPGA supplies zeros."""
    clocking, matches = product.clocking, dict(relation.matches)
    if as_patch:
        stale = (word for word in relation.moved if not _is_flushed(product, word, matches))
        for state in set().union(*stale, _decoded(product, relation)):
            del matches[state]

    def start(declared: Mapping[int, int], values: Mapping[int, int] | None = None) -> Relation:
        related = start_of(product, matches, declared)
        given = Substitution(product.graph, values or {}).word(related.values())
        return replace(relation, start=dict(zip(related, given, strict=True)))

    flops = product.gold.flops
    declared = {s for s in flops.keys() & product.declared.keys() if not flops[s].tracks_unknown}
    # A flag that is only ever set may be taken to start so, but not where nothing sets it first.
    unset = {state: FALSE for state, value in matches.items() if value == TRUE and as_patch}
    if not product.reset_steps:
        yield product, start(unset | product.declared)
        return
    is_sure = clocking.stated or all(says_power_up_reset(r.name) for r in clocking.resets)
    if not declared and not clocking.tied_off and (is_sure or not as_patch):
        yield product, start(product.declared)
        return
    forced = _reset_values(product)
    # What awaits the reset is x until then, for which any one value will do.
    shown = [] if clocking.tied_off else product.graph.support(relation.start[s] for s in flops)
    waiting = {state: FALSE if as_patch else forced[state] for state in shown if state in forced}
    ignored = declared & forced.keys() if as_patch else set()
    ignored |= {state for state, value in matches.items() if value in ignored}
    if waiting or ignored:
        yield product, start({s: bit for s, bit in product.declared.items() if s not in ignored})
    yield product.without_reset(), start(unset | product.declared, waiting)


def screen_recovery(product: ProductMachine, relation: Relation) -> Refused | None:
    """By simulation, for the starts that no source declares but that a working design may have."""
    return _needs_reset(product) or _differs_from_zero(product, relation)


def _differs_from_zero(product: ProductMachine, relation: Relation) -> Refused | None:
    """An FPGA starts each register at zero. A moved or recoded one may then stay wrong."""
    zeros = {state: product.declared.get(state, FALSE) for state in product.following}
    if Substitution(product.graph, zeros).word(relation.start.values()) == tuple(zeros.values()):
        return None
    ports = [c for c in product.comparisons if c.watch is Watch.PORT]
    program = product.program.watching([product.mismatch(port) for port in ports])
    stimulus = stimulus_for(product, _CYCLES, _WORDS, seed=0)
    seen = program.run(stimulus, constant_start(product, _WORDS))
    for row, port in enumerate(ports):
        if seen.value[_FLUSHED:, row].any():
            return Refused(
                f"{port.name} may stay different where registers with no reset power up at zero, "
                "as on an FPGA; store a moved register so that its zeros stand for the original's, "
                "inverted if need be",
                at_power_up=True,
            )
    return None


def _needs_reset(product: ProductMachine) -> Refused | None:
    """A design that flushes itself works with its reset tied off, and so must a patch of it.

    The original starts as x and the rewrite at random, with no reset to begin with.
    """
    ports = [c for c in product.comparisons if c.watch is Watch.PORT and c.goals]
    if product.clocking.stated or not product.reset_steps or not ports:
        return None
    unknown = [state for state in product.gold.flops if state not in product.declared]
    watched = [bit for port in ports for bit in (product.mismatch(port), *port.gold.bits)]
    stimulus = stimulus_for(product.without_reset(), _CYCLES, _WORDS, seed=0)
    program = product.program.watching(watched)
    seen, first = program.run(stimulus, random_start(product, _WORDS), unknown), 0
    for port in ports:
        rows = slice(first, first := first + 1 + len(port.gold.bits))
        is_known = ~np.bitwise_or.reduce(seen.unknown[:, rows], axis=1)
        if (seen.value[:, rows.start] & is_known).any():
            reset = product.clocking.resets[0].name
            return Refused(
                f"{port.name} comes right with no reset in the original, but not in the rewrite; "
                f"if {reset} is always asserted at power-up, say so with --reset {reset}",
                at_power_up=True,
            )
    return None


def _reset_values(product: ProductMachine) -> dict[int, int]:
    values = Substitution(product.graph, product.during_reset).word(product.following.values())
    pairs = zip(product.following, values, strict=True)
    return {state: value for state, value in pairs if value <= TRUE}


def _is_flushed(product: ProductMachine, moved: Word, matches: Mapping[int, int]) -> bool:
    """Whether a moved register keeps its power-up value only while its sources keep theirs.

    One that does not, such as a running sum, is never right unless it starts right.
    """
    graph, following = product.graph, product.following
    loaded = tuple(following[state] for state in moved)
    read = set(graph.support(loaded))
    roots = [following[state] for state in read - set(moved) if state in following]
    if not set(moved).isdisjoint(influencing(graph, following, roots)):
        return False
    if read.isdisjoint(moved):
        return True

    def from_others(states: Word) -> tuple[Word, Word]:
        others = graph.variables(len(states))
        change = Substitution(graph, dict(zip(states, others, strict=True)))
        return others, change.word(following[state] for state in states)

    remembers = graph.differ(loaded, from_others(moved)[1])
    sources = tuple(s for s in graph.support(matches[state] for state in moved) if s in following)
    reloaded = graph.differ(*from_others(sources))
    # Each side has its own copy of the control that loads them.
    own = {*moved, *sources}
    twins = {a: b for a, b in matches.items() if b in following and own.isdisjoint((a, b))}
    both = Substitution(graph, twins).word((remembers, reloaded))
    # The answer seldom rests on what is loaded, and SAT gets lost in a wide multiplier.
    results = {2 * n: graph.variable() for n in graph.cone(both) if graph.nodes[n][0] == RESULT}
    questions = dict.fromkeys((Substitution(graph, results).word(both), both))
    return any(Solver(graph).satisfiable(list(each), _CONFLICTS) is False for each in questions)


def _decoded(product: ProductMachine, relation: Relation) -> Word:
    """The registers moved past control logic, if they can power up in a code that it never gives.

    Two selects that exclude each other would then both be on.
    """
    graph, states = product.graph, Word()
    for word in relation.moved:
        logic = [relation.matches[state] for state in word]
        is_data = any(graph.nodes[number][0] == RESULT for number in graph.cone(logic))
        states += word * (not is_data and len(graph.support(logic)) <= _MOST_DECODED)
    # Synthesis leaves no flop for a constant or a copy.
    if not (bits := sorted({relation.matches[state] for state in states} - {FALSE, TRUE})):
        return ()
    solver, count = Solver(graph), 1 << len(bits)
    draws = (random.Random(seed).randrange(count) for seed in range(_CODES_TRIED))
    for code in range(count) if count <= _CODES_TRIED else (0, count - 1, *draws):
        wanted = [bit ^ (code >> place & 1) for place, bit in enumerate(bits)]
        if not solver.satisfiable(wanted, _CONFLICTS):
            return states
    return ()
