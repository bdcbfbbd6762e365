"""Refuses a patch that brings in a form which we can read, but its owner's tools may not."""

import functools
from collections import Counter

from rtlevolve.equiv.screen.dataflow import DataFlow
from rtlevolve.equiv.screen.lvalues import without
from rtlevolve.equiv.screen.processes import processes_of
from rtlevolve.equiv.verdict import Refused
from rtlevolve.hdl.design import MOST_REMEMBERED, Design
from rtlevolve.hdl.reading.respell import unportable_forms
from rtlevolve.hdl.reading.respell_blocks import reset_form
from rtlevolve.hdl.slang import parse


def screen_portability(gold: Design, gate: Design) -> Refused | None:
    before, after = _forms(gold), _forms(gate)
    added = Counter(what for what, _ in after) - Counter(what for what, _ in before)
    for what, place in sorted(after - before):
        if what in added:
            return Refused(
                f"{place}: the rewrite adds {what}, which some tools do not read rightly"
            )
    return None


@functools.lru_cache(maxsize=MOST_REMEMBERED)
def _forms(design: Design) -> set[tuple[str, str]]:
    forms, processes = unportable_forms(design), processes_of(parsed := parse(design))
    for block in (each.symbol for each in processes.blocks if len(each.events) > 1):
        if not block.parentScope.isUninstantiated and (form := reset_form(block)):
            reset, clocked = (
                DataFlow(block, processes.routines.effects_of).through([branch]).nonblocking
                for branch in (form[0].ifTrue, form[0].ifFalse)
            )
            for variable in without(reset, clocked):
                what = f"bits of {variable.name} that only an asynchronous reset sets"
                forms.add((what, parsed.place(block.location)))
    return forms
