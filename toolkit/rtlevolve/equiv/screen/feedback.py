"""Finds combinational blocks that hear their own results, although no bit depends on itself.

Synthesis sees no loop there. A simulator, which runs a block as a whole, may not settle on it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from rtlevolve.equiv.screen.lvalues import Bits, add, common, without
from rtlevolve.equiv.screen.processes import Instance, ModuleBody, Process, Processes

_Readers = dict[Any, list[Process]]


class FeedbackLoops:
    """Follows wires, through the instances under a block's module and the modules around it."""

    def __init__(self, design: Processes) -> None:
        self._readers: dict[tuple[ModuleBody, bool], _Readers] = {}
        self._entries: dict[Process, Instance] = {}
        self._reached: dict[tuple[ModuleBody, Any], Bits] = {}
        self._uses: defaultdict[ModuleBody, list[tuple[ModuleBody, Instance]]] = defaultdict(list)
        for module in design.top_down:
            for instance in module.instances:
                self._uses[instance.module].append((module, instance))

    def found_in(self, module: ModuleBody) -> Iterator[tuple[str, Process]]:
        blocks = [each for each in module.processes if each.is_combinational]
        yield from self._missed_changes(module, blocks)
        yield from self._endless_wakes(module, blocks)

    def _missed_changes(
        self, module: ModuleBody, blocks: Sequence[Process]
    ) -> Iterator[tuple[str, Process]]:
        """A wire may follow its source at once, while the block runs and so waits for nothing."""
        for block in blocks:
            for source, read in block.effects.read_before.items():
                driven = self._driven_by(module, {source: block.effects.blocking.get(source, 0)})
                for wire in common(driven, read):
                    what = f"a block that reads {wire.name} before it sets its source {source.name}"
                    yield what, block

    def _endless_wakes(
        self, module: ModuleBody, blocks: Sequence[Process]
    ) -> Iterator[tuple[str, Process]]:
        """A default that is then overridden is an event in each pass, even if nothing changed."""
        glitching = [each for each in blocks if each.effects.overwritten]
        readers = _by_input(glitching)
        wakes = {}
        for block in glitching:
            glitches = dict(block.effects.overwritten)
            add(glitches, self._driven_by(module, glitches))
            wakes[block] = _reading(glitches, readers) - {block}
        for block in glitching:
            reached = list(wakes[block])
            for other in reached:
                reached += wakes[other].difference(reached)
            if block in reached:
                yield "a block that wakes another, and is woken by it, in every pass", block

    def _driven_by(self, module: ModuleBody, sources: Bits, outwards: bool = True) -> Bits:
        if (key := (module, outwards)) not in self._readers:
            wiring = [each for each in module.processes if each.kind == "Wiring"]
            around = self._around(module) if outwards else ()
            entries = {
                entry: instance
                for instance in module.instances
                for entry in instance.connections
                if entry.drives is not None
            }
            self._entries |= entries
            self._readers[key] = _by_input([*wiring, *entries, *around])
        reached, pending = Bits(), [sources]
        for bits in pending:
            for wire in _reading(bits, self._readers[key]):
                sets = self._through(wire) if wire in self._entries else wire.effects.blocking
                if new := without(sets, reached):
                    add(reached, new)
                    pending.append(new)
        return reached

    def _through(self, entry: Process) -> Bits:
        """What the outputs of an instance set, of those that one input reaches by wires."""
        instance = self._entries[entry]
        if (key := (instance.module, entry.drives)) not in self._reached:
            sources = {entry.drives: -1}
            self._reached[key] = self._driven_by(instance.module, sources, outwards=False)
        exits = [each for each in instance.connections if each.reads in self._reached[key]]
        code = [part for each in (entry, *exits) for part in each.code] if exits else []
        return replace(entry, code=code, drives=None, reads=None).effects.blocking

    def _around(self, module: ModuleBody) -> Iterator[Process]:
        """A wire from each output to the inputs that it reaches outside, in any instance."""
        joined = {}
        for parent, instance in self._uses[module]:
            inputs = _by_input([each for each in instance.connections if each.drives is not None])
            outputs = [each for each in instance.connections if each.reads is not None]
            both_ways = [each for each in outputs if each.drives is not None]
            for output in outputs:
                outside = dict(output.effects.blocking)
                add(outside, self._driven_by(parent, outside))
                # An inout's connection is written as an assignment to what it also reads.
                both = [each for each in both_ways if common(outside, each.effects.blocking)]
                for entry in _reading(outside, inputs).union(both) - {output}:
                    joined[output.reads, entry.drives] = entry
        for (source, _), entry in joined.items():
            yield replace(entry, code=[], reads=source)


def _by_input(processes: Sequence[Process]) -> _Readers:
    readers: defaultdict[object, list[Process]] = defaultdict(list)
    for process in processes:
        for variable in process.effects.reads:
            readers[variable].append(process)
    return readers


def _reading(bits: Bits, readers: _Readers) -> set[Process]:
    return {
        process
        for variable, mask in bits.items()
        for process in readers.get(variable, ())
        if process.effects.reads[variable] & mask
    }
