"""Finds where a simulator turns x into 0, in a value of a two-state type, and our reading not."""

import functools

from rtlevolve.hdl.design import MOST_REMEMBERED, Design
from rtlevolve.hdl.reading.respell import with_x_as_simulated
from rtlevolve.hdl.reading.respell_two_state import places


@functools.lru_cache(maxsize=MOST_REMEMBERED)
def two_state_place(design: Design) -> str | None:
    code = with_x_as_simulated(design)
    return next((code.place(site.node) or code.place(site.owner) for site in places(code)), None)
