"""Simulates an edited source against the change that it was meant to make."""

from collections.abc import Sequence

import numpy as np

from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.parameters import adjustable
from rtlevolve.hdl.ir.build import build
from rtlevolve.hdl.ir.circuit import Change, Circuit
from rtlevolve.hdl.ir.simulate import Simulation, run
from rtlevolve.rewrite.cycles import likely_reset
from rtlevolve.rewrite.modules import compiles

_SAMPLES, _CYCLES = 256, 12
_MOST_PARAMETERS, _NARROW = 4, 15


def computes(written: Circuit, circuit: Circuit, changes: Sequence[Change]) -> bool:
    """On samples. Where registers change, only the outputs of a short run can be compared."""
    values = {old: new for change in changes for old, new in change.values.items()}
    flops = {register: flop for change in changes for register, flop in change.registers.items()}
    if flops or not values.keys().isdisjoint(circuit.registers):
        return _run_alike(circuit.changed(Change(values, flops)), written)
    simulation = Simulation(count=_SAMPLES)

    def agrees(meant: Circuit) -> bool:
        pairs = [(node, written.outputs[name]) for name, node in meant.outputs.items()]
        common = meant.registers.keys() & written.registers.keys()
        pairs += [(meant.registers[each].next, written.registers[each].next) for each in common]
        return all(a is b or (simulation[a] == simulation[b]).all() for a, b in pairs)

    return agrees(circuit.changed(Change(values))) or agrees(circuit)


def holds_at_other_values(parent: Design, child: Design) -> bool:
    """On samples, with another value for each of the top's parameters that may be a width."""
    texts = ((name, text or "") for name, text in adjustable(parent).items())
    widths = [(name, int(text)) for name, text in texts if text.isdigit() and int(text) > 2]
    for name, value in widths[:_MOST_PARAMETERS]:
        other = {name: str(value // 2 + 1 if value > _NARROW else value + 1)}
        old, new = (each.with_parameters(other) for each in (parent, child))
        if compiles(old) and not (compiles(new) and _run_alike(build(old), build(new))):
            return False
    return True


def _run_alike(meant: Circuit, written: Circuit) -> bool:
    cycles = _CYCLES if meant.registers else 1
    pin, level = likely_reset(meant)
    # Under a random reset, little would get to the end of a pipeline.
    resets = (np.arange(_SAMPLES) % (4 * _CYCLES) == cycle for cycle in range(cycles))
    inputs = [{pin: (each == level).astype(np.uint64)} for each in resets] if pin else []
    runs = zip(
        *(run(each, cycles, _SAMPLES, inputs=inputs) for each in (meant, written)), strict=True
    )
    outputs = [(node, written.outputs[name]) for name, node in meant.outputs.items()]
    return all((first[a] == second[b]).all() for first, second in runs for a, b in outputs)
