"""The circuits that a proof is about."""

import functools
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from pyslang import ast

from rtlevolve.equiv.screen.hazards import unsure_processes
from rtlevolve.equiv.screen.misreadings import narrow_connections, widths_in_doubt
from rtlevolve.equiv.screen.processes import ModuleBody, Processes, processes_of
from rtlevolve.hdl.design import MOST_REMEMBERED, Design
from rtlevolve.hdl.elaboration.elaborated import code_of, is_box, path_within
from rtlevolve.hdl.logic.graph import FALSE
from rtlevolve.hdl.logic.substitution import Substitution
from rtlevolve.hdl.reading.accepted import refuse_if_initial
from rtlevolve.hdl.reading.build import build_system, synthesised_system
from rtlevolve.hdl.reading.netlist import FrozenBlock
from rtlevolve.hdl.reading.system import TransitionSystem
from rtlevolve.hdl.slang import parse


def as_simulated(design: Design) -> TransitionSystem:
    """A block that simulators may run otherwise than it is read is a boundary in it."""
    return build_system(design, _frozen_blocks(design))


def as_synthesised(gold: Design, gate: Design) -> tuple[TransitionSystem, TransitionSystem] | None:
    """None where synthesis builds both as `as_simulated` has them."""
    original, rewrite = synthesised_system(gold), synthesised_system(gate)
    if original is None and rewrite is None:
        return None
    return original or build_system(gold), rewrite or build_system(gate)


def with_simulated_branches(gold: TransitionSystem, gate: TransitionSystem) -> TransitionSystem:
    """The original, taking a simulator's branch wherever a select out of range reaches an `if`.

    Where the rewrite keeps that `if`, the two still share the choice, and so must agree on both.
    """
    if not (
        settled := {gold.free[key]: FALSE for key in gold.out_of_range if key not in gate.free}
    ):
        return gold
    taken = Substitution(gold.graph, settled)
    return replace(
        gold,
        signals={name: taken.word(bits) for name, bits in gold.signals.items()},
        unknown={name: taken.word(bits) for name, bits in gold.unknown.items()},
        flops=tuple(replace(flop, loaded=taken.bit(flop.loaded)) for flop in gold.flops),
        boundaries={
            key: replace(each, inputs=taken.word(each.inputs), unknown=taken.word(each.unknown))
            for key, each in gold.boundaries.items()
        },
    )


@functools.lru_cache(maxsize=MOST_REMEMBERED)
def _frozen_blocks(design: Design) -> tuple[FrozenBlock, ...]:
    processes = processes_of(parsed := parse(design))
    code = code_of(parsed)
    for owner, what in widths_in_doubt(code):
        refuse_if_initial(code, owner, what)
    unsure = dict(reversed([*unsure_processes(processes), *narrow_connections(processes)]))
    unsure = {p: what for p, what in unsure.items() if not p.symbol.parentScope.isUninstantiated}
    if not unsure:
        return ()
    prefixes = _prefixes(processes)
    blocks = []
    for process, what in unsure.items():
        effects, body = process.effects, process.symbol.parentScope.containingInstance
        written = effects.blocking | effects.nonblocking
        for prefix in prefixes.get(body, ()):
            paths = functools.partial(_paths, body=body, prefix=prefix, top=parsed.top.body)
            sets, reads = paths(written), paths({*effects.reads, *process.edges} - written.keys())
            if process.drives is not None and process.symbol.kind == ast.SymbolKind.Instance:
                sets = (f"{prefix}{path_within(process.symbol, body)}.{process.drives.name}",)
            blocks += [FrozenBlock(what, parsed.place(process.symbol.location), sets, reads)]
    return tuple(sorted((each for each in blocks if each.sets), key=lambda each: each.sets))


def _prefixes(processes: Processes) -> dict[Any, list[str]]:
    """The instances that each body stands for, each as the start of a dotted name."""
    prefixes: dict[ModuleBody, list[str]] = {processes.top: [""]}
    for module in processes.top_down:
        for instance in module.instances:
            symbol = instance.symbol
            if not symbol.parentScope.isUninstantiated and not is_box(
                symbol, processes.parsed.design.blackboxes
            ):
                step = path_within(symbol, module.body)
                inner = prefixes.setdefault(instance.module, [])
                inner += [f"{prefix}{step}." for prefix in prefixes.get(module, ())]
    return {module.body: paths for module, paths in prefixes.items()}


def _paths(variables: Iterable[Any], body: Any, prefix: str, top: Any) -> tuple[str, ...]:
    """Those of a block or a routine are left out, since nothing else sees them."""
    names = []
    for each in (v for v in variables if not v.parentScope.isProceduralContext):
        is_own = each.parentScope.containingInstance is body
        names.append(prefix + path_within(each, body) if is_own else path_within(each, top))
    return tuple(sorted(names))
