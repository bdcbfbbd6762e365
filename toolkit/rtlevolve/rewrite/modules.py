"""The modules on which rules run, and which of their finds belong to which."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import pyslang

from rtlevolve.core.errors import InputError
from rtlevolve.hdl.assumptions import SIGNAL, with_signal
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.hierarchy import module_uses
from rtlevolve.hdl.facts import facts_of
from rtlevolve.hdl.ir import nodes as ir
from rtlevolve.hdl.ir.build import build
from rtlevolve.hdl.ir.circuit import Change, Circuit
from rtlevolve.hdl.ir.source import Occurrence, Scope, Source
from rtlevolve.hdl.slang import parse

_LEAST_SHARE = 0.01
"""Of the area. No edit of a smaller module could gain more than the noise."""


@dataclass(frozen=True, eq=False)
class Module:
    """A module as a top. An edit of it must hold so, whatever its parent gives it."""

    design: Design
    """The whole, under its real top."""
    circuit: Circuit
    names: frozenset[str]
    """Its own, and those of the modules under it that cannot be a top."""
    copies: int = 1

    @property
    def source(self) -> Source:
        assert self.circuit.source
        return self.circuit.source

    @cached_property
    def verbatim(self) -> "Module":
        """With its operands as they are written. An edit of that suits every turn and instance."""
        circuit = build(self.source.parsed.design, is_verbatim=True)
        return replace(self, circuit=replace(circuit, assumed=self.circuit.assumed))


def modules_of(design: Design) -> list[Module]:
    """The top, and each module under it that matters, at its commonest values."""
    whole, uses = build(design), module_uses(design)
    assert whole.source
    facts, held = facts_of(whole), defaultdict(set)
    for each in whole.source.occurrences:
        for scope in each.context.scope.callers if not getattr(each, "read", None) else ():
            held[scope.symbol.name].add(ir.unextended(each.node)[0])
    for register, setter in whole.source.setters.items():
        for scope in setter.context.scope.callers:
            held[scope.symbol.name].add(register)
    areas = {name: sum(map(facts.area, nodes & {*whole.nodes})) for name, nodes in held.items()}
    least = _LEAST_SHARE * areas.get(design.top, 0)
    names, copies = defaultdict(set), Counter[str]()
    for use, count in uses.items():
        names[use.standalone().module].add(use.module)
        copies[use.module] += count
    tops = {
        use.module: use for use in sorted(uses, key=uses.__getitem__) if use.standalone() is use
    }
    return [
        Module(
            design,
            _with_assumptions(tops[name].as_top(design)),
            frozenset(names[name]),
            copies[name],
        )
        for name in sorted(tops, key=lambda name: (name != design.top, name))
        # One that reaches up by a hierarchical name can be no top, and no edit of it be proved.
        if areas.get(name, 0) >= least and compiles(tops[name].as_top(design))
    ]


def _with_assumptions(design: Design) -> Circuit:
    if not design.assumed:
        return build(design)
    # Equal nodes are one node, so the copy's inputs are the design's.
    return replace(build(design), assumed=build(with_signal(design)).signals[SIGNAL])


def needs_parent(module: Module, change: Change, places: list[Occurrence]) -> bool:
    """Whether a change of an instance's logic takes anything from outside that instance."""
    source, present = module.source, set(module.circuit.nodes)

    def child(at: Occurrence) -> Scope | None:
        return next(iter(at.context.scope.callers[-2:-1]), None)

    if any(old in ir.cone([new]) for old, new in change.values.items() if is_part(new)):
        return True
    if change.values and change.values.keys() <= source.setters.keys():
        return False
    if change.registers:
        return len(set(map(child, places))) > 1 and places[0] not in source.setters.values()
    children = set(map(child, places))
    reused = {
        *change.values.values(),
        *(o for n in ir.cone(change.values.values(), present) for o in n.operands),
    }
    homes = (set(map(child, source.of(node))) for node in reused if not isinstance(node, ir.Const))
    return len(children) > 1 or any(each and each.isdisjoint(children) for each in homes)


def compiles(design: Design) -> bool:
    try:
        # To slang this is only a warning, but it leaves an expression with no value.
        found = parse(design).compilation.getAllDiagnostics()
        if any(each.code == pyslang.Diags.RangeSelectReversed for each in found):
            return False
        build(design)
    except InputError:
        return False
    return True


def is_part(node: ir.Node) -> bool:
    """Some bits of another value, perhaps extended."""
    return isinstance(ir.unextended(node)[0], ir.Slice | ir.Leaf)
