"""Sums up what a call of a function or task does outside it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from pyslang import ast

from rtlevolve.equiv.screen.dataflow import DataFlow, Effects
from rtlevolve.equiv.screen.lvalues import Bits, add, without
from rtlevolve.hdl.elaboration.elaborated import nodes


class Routines:
    def __init__(self) -> None:
        self.called: dict[Any, Effects] = {}
        """By the code followed so far."""
        self._calling: list[Any] = []

    def read_by(self, routines: Iterable[Any]) -> set[Any]:
        return {variable for each in routines for variable in self.called[each].reads}

    def effects_of(self, routine: Any) -> Effects:
        if routine in self._calling:
            is_plain = routine is self._calling[-1] and _is_automatic(routine)
            if not is_plain:
                self.called[routine].faults.add("a recursion that is static or indirect")
        elif routine not in self.called:
            self.called[routine] = found = Effects()
            self._calling.append(routine)
            self.called[routine] = self._follow(routine)
            self.called[routine].faults |= found.faults
            self._calling.pop()
        return self.called[routine]

    def _follow(self, routine: Any) -> Effects:
        given = [each for each in routine.arguments if each.direction.name != "Out"]
        results = [each for each in routine.arguments if each not in given]
        results += filter(None, [routine.returnValVar])
        defaults = [each.defaultValue for each in given]
        inside = DataFlow(routine, self.effects_of).through([*defaults, routine.body], given)
        inner = nodes(routine, ast.SymbolKind.Variable, ast.SymbolKind.Iterator)
        own = dict.fromkeys([*routine.arguments, *results, *inner], -1)
        left = without(dict.fromkeys(results, -1), inside.always_set)
        add(left, inside.reads)
        for variable in own:
            written = inside.blocking.get(variable, 0) | inside.nonblocking.get(variable, 0)
            is_static = getattr(variable, "lifetime", None) == ast.VariableLifetime.Static
            if is_static and left.get(variable, 0) & written:
                inside.faults.add(f"a function or task that keeps {variable.name} between calls")
            elif variable.type.isFourState and _is_unset(variable, inside, variable in results):
                inside.faults.add(f"a function or task that may leave {variable.name} unset")
        outside = _outside(inside, own)
        if routine.subroutineKind == ast.SubroutineKind.Function:
            for variable in outside.blocking | outside.nonblocking:
                outside.faults.add(f"a function that sets {variable.name}, which is not its own")
        return outside


def _is_unset(variable: Any, effects: Effects, is_result: bool) -> bool:
    """Yosys then makes up an x, which must not free a rewrite."""
    if getattr(variable, "initializer", None) is not None or variable.kind.name == "Iterator":
        return False
    unset = ((1 << variable.type.selectableWidth) - 1) & ~effects.always_set.get(variable, 0)
    return bool(effects.reads.get(variable) or (is_result and unset))


def _is_automatic(routine: Any) -> bool:
    return bool(routine.defaultLifetime == ast.VariableLifetime.Automatic)


def _outside(effects: Effects, own: Bits) -> Effects:
    return replace(
        effects,
        reads=without(effects.reads, own),
        blocking=without(effects.blocking, own),
        nonblocking=without(effects.nonblocking, own),
        always_set=without(effects.always_set, own),
        always_driven=without(effects.always_driven, own),
        overwritten=without(effects.overwritten, own),
        stale=effects.stale - own.keys(),
        idle=[_outside(each, own) for each in effects.idle],
    )
