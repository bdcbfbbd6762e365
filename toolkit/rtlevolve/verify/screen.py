"""Refuses a rewrite that changes what no proof covers. It runs before any simulator."""

from collections.abc import Iterator, Sequence
from typing import Any

from pyslang import ast

from rtlevolve.design.design import Design
from rtlevolve.design.frontend import Reader
from rtlevolve.design.hierarchy import module_spans, module_uses
from rtlevolve.design.model import Freedom, Machine
from rtlevolve.design.slang import parse
from rtlevolve.verify.frozen import EVERY_MODULE, frozen_parts
from rtlevolve.verify.product import Product, Side
from rtlevolve.verify.relation import Relation
from rtlevolve.verify.verdict import Different, Refused


def screen_text(gold: Design, gate: Design, reader: Reader) -> Refused | None:
    before, after = frozen_parts(gold), frozen_parts(gate)
    old_items, new_items = (each.under(reader) for each in (before, after))
    for item in new_items - old_items:
        return Refused(f"{after.places[item]}: the rewrite adds or changes {item[0]}")
    for item in old_items - new_items:
        if item not in before.droppable:
            return Refused(f"{before.places[item]}: the rewrite drops {item[0]}, which is frozen")
    used = {use.module for use in module_uses(gate)}
    old, new = module_spans(gold), module_spans(gate)
    for name in sorted(old.keys() & new.keys() - used):
        a, b = old[name], new[name]
        if (
            gold.texts[a.path][a.start : a.end].split()
            != gate.texts[b.path][b.start : b.end].split()
        ):
            return Refused(f"{b.path}: module {name} changes, but no proof of {gate.top} covers it")
    return None


def screen_ports(gold: Machine, gate: Machine) -> Different | None:
    for name in dict.fromkeys([*gold.ports, *gate.ports]):
        old, new = (
            f"an {port.direction} of width {len(port.bits)}" if port else "missing"
            for port in (gold.ports.get(name), gate.ports.get(name))
        )
        if old != new:
            return Different(f"port {name} is {old} in the original and {new} in the rewrite")
    return None


def kept_signals(gold: Design, machine: Machine) -> list[str]:
    """The signals, in every instance, whose names frozen text uses."""
    names = frozen_parts(gold).names
    if not any(names.values()):
        return []
    modules = dict(_instance_paths(parse(gold).top))
    kept = []
    for path in machine.signals:
        scope, _, name = path.rpartition(".")
        while scope not in modules:
            scope = scope.rpartition(".")[0]
        name = name.partition("[")[0]
        is_used = name in names.get(modules[scope], ()) or name in names.get(EVERY_MODULE, ())
        if is_used and path not in machine.ports and "$" not in path:
            kept.append(path)
    return kept


def screen_kept(kept: Sequence[str], gold: Machine, gate: Machine) -> Refused | None:
    for name in kept:
        if len(gate.signals.get(name, ())) != len(gold.signals[name]):
            return Refused(f"the rewrite changes the declaration of {name}, which frozen text uses")
    return None


def screen_structure(gold: Side, gate: Side) -> Refused | None:
    old, new = gold.live.boundaries, gate.live.boundaries
    for key, boundary in new.items():
        if key not in old or old[key].signature != boundary.signature:
            return Refused(f"the rewrite adds or changes {boundary.description}")
    for key in sorted(old.keys() - new.keys()):
        return Refused(f"the rewrite drops {old[key].description}, which is frozen")
    for free in gate.live.free:
        if free.why is Freedom.UNDRIVEN and free not in gold.live.free:
            return Refused(f"the rewrite reads {free.name}, which nothing drives")
    return None


def screen_declared_values(product: Product, relation: Relation) -> Refused | None:
    """A chip's registers ignore declared values, so no proof may come to rest on a new one."""
    for state, flop in product.gate.flops.items():
        twin = product.gold.flops.get(relation.matches.get(state, 0))
        declares = flop.initial is not None and not flop.tracks_unknown
        if declares and (twin is None or twin.initial != flop.initial):
            return Refused(f"the rewrite adds or changes the declared value of {flop.register}")
    return None


def _instance_paths(top: Any) -> Iterator[tuple[str, str]]:
    instances: list[Any] = []
    top.visit(lookup_table={ast.SymbolKind.Instance: instances.append})
    yield "", top.definition.name
    for instance in instances:
        yield instance.hierarchicalPath.partition(".")[2], instance.definition.name
