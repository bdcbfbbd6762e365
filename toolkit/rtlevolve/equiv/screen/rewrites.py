"""Refuses a rewrite that changes what no proof covers. It runs before any simulator."""

from collections.abc import Mapping
from dataclasses import replace

from rtlevolve.equiv.product import ProductMachine, Side
from rtlevolve.equiv.screen.crossings import Crossings
from rtlevolve.equiv.screen.frozen import frozen_parts
from rtlevolve.equiv.sequential.relation import Relation
from rtlevolve.equiv.verdict import Different, Refused
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.hierarchy import module_spans, module_uses
from rtlevolve.hdl.reading.system import Freedom, TransitionSystem


def screen_text(gold: Design, gate: Design) -> Refused | None:
    before, after = frozen_parts(gold), frozen_parts(gate)
    old_items, new_items = before.items, after.items
    for item in new_items - old_items:
        if item not in after.addable:
            # Changed text comes first among the items, so this is the same text in a new place.
            path = after.instances.get(item)
            where = f", by running it in {path}, where the original does not" if path else ""
            return Refused(f"{after.places[item]}: the rewrite adds or changes {item[0]}{where}")
    for item, count in (old_items - new_items).items():
        if item not in before.droppable and count > before.idle[item] - after.idle[item]:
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
    return before.kept.screen(gold, gate)


def screen_ports(gold: TransitionSystem, gate: TransitionSystem) -> Different | None:
    for name in dict.fromkeys([*gold.ports, *gate.ports]):
        old, new = (
            f"an {port.direction} of width {len(port.bits)}" if port else "missing"
            for port in (gold.ports.get(name), gate.ports.get(name))
        )
        if old != new:
            return Different(f"port {name} is {old} in the original and {new} in the rewrite")
    return None


def kept_signals(gold: Design, crossings: Crossings) -> dict[str, str]:
    """The signals, in every instance, that must keep their values, and why."""
    system = crossings.system
    crossing = (name for name in crossings.registers if name not in system.ports)
    named = frozen_parts(gold).kept.among(gold, system.signals.keys() - system.ports.keys())
    return dict.fromkeys(crossing, "may cross between clock domains") | named


def with_kept_memories(gold: Design, system: TransitionSystem) -> TransitionSystem:
    """A large memory that other text reads matters, even if no output depends on it."""
    names = {
        boundary.description.removeprefix("the memory "): key
        for key, boundary in system.boundaries.items()
    }
    keys = [names[name] for name in frozen_parts(gold).kept.among(gold, names)]
    read = {key: replace(system.boundaries[key], always_matters=True) for key in keys}
    return replace(system, boundaries={**system.boundaries, **read}) if read else system


def is_alike(name: str, gold: TransitionSystem, gate: TransitionSystem) -> bool:
    return len(gate.signals.get(name, ())) == len(gold.signals[name])


def screen_kept(
    kept: Mapping[str, str], gold: TransitionSystem, gate: TransitionSystem
) -> Refused | None:
    for name, why in kept.items():
        if not is_alike(name, gold, gate):
            return Refused(f"the rewrite changes the declaration of {name}, which {why}")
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
    for name, _ in sorted(_floating(gold.system) - _floating(gate.system)):
        return Refused(f"the rewrite puts logic after the tri-state driver of {name}")
    return None


def _floating(system: TransitionSystem) -> set[tuple[str, int]]:
    """The output bits that are wired straight to a tri-state driver, and so may be z."""
    assert system.words
    drivers = (cell for cell, key in system.words.boundaries.items() if "tri-state" in key)
    if not (floats := {net for cell in drivers for net in cell.outputs["Y"]}):
        return set()
    for cell in (each for each in system.words.cells if each.kind == "$buf"):
        wired = zip(cell.inputs["A"], cell.outputs["Y"], strict=False)
        floats.update([after for before, after in wired if before in floats])
    ports = ((name, system.words.netlist.signals[name]) for name in system.outputs)
    return {(name, at) for name, nets in ports for at, net in enumerate(nets) if net in floats}


def screen_declared_values(product: ProductMachine, relation: Relation) -> Refused | None:
    """An FPGA needs each declared value. A chip ignores them, so no proof may rest on a new one."""
    for state, flop in product.gate.flops.items():
        twin = product.gold.flops.get(relation.matches.get(state, 0))
        if not flop.tracks_unknown and flop.initial != (twin.initial if twin else None):
            verb = "drops" if flop.initial is None else "adds or changes"
            return Refused(f"the rewrite {verb} the declared value of {flop.register}")
    return None
