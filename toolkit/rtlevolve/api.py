"""The Python interface, which the commands stand on. Every other module is private.

Bad input raises InputError, and a broken tool ToolError. Nothing here prints.
"""

import os
from collections.abc import Sequence

from rtlevolve.config import Settings
from rtlevolve.core.errors import InputError, RtlevolveError, ToolError
from rtlevolve.design.design import Design
from rtlevolve.design.slang import parse
from rtlevolve.design.sources import parse_parameter
from rtlevolve.tasks.compare import Comparison, compare, read_hints
from rtlevolve.tasks.rtl.cases import Contract
from rtlevolve.verify.verdict import Different, Proved, Refused, Undecided

__all__ = [
    "Comparison",
    "Different",
    "InputError",
    "Proved",
    "Refused",
    "RtlevolveError",
    "Settings",
    "ToolError",
    "Undecided",
    "check",
]

_Path = str | os.PathLike[str]
Files = _Path | Sequence[_Path]


def check(
    gold: Files,
    gate: Files,
    settings: Settings | None = None,
    *,
    gate_top: str | None = None,
    via: Sequence[Files] = (),
    hints: _Path | None = None,
) -> Comparison:
    """Whether `gate` behaves as `gold` does. `settings` gives all but the files."""
    settings = settings or Settings()
    contract = _contract(_design(gold, settings, settings.top), settings)
    rewrite = _design(gate, settings, gate_top or settings.top)
    steps = [_design(files, settings, gate_top or settings.top) for files in via]
    given = read_hints(os.fspath(hints)) if hints else {}
    return compare(contract, rewrite, steps, given, settings.proof_time)


def _design(files: Files, settings: Settings, top: str | None) -> Design:
    paths = [files] if isinstance(files, str | os.PathLike) else files
    update = {"files": tuple(os.fspath(path) for path in paths), "file_lists": (), "top": top}
    return settings.model_copy(update=update).design()


def _contract(design: Design, settings: Settings) -> Contract:
    sets = tuple(tuple(map(parse_parameter, values)) for values in settings.parameter_sets)
    for values in sets:
        parse(design.with_parameters(dict(values)))
    return Contract(design, sets, settings.clocks, settings.resets, settings.reset_cycles)
