"""What a patch does to the registers, which scan, debug and later equivalence checks depend on."""

import re
from collections.abc import Iterator

from rtlevolve.core.edit import Texts
from rtlevolve.core.errors import RtlevolveError
from rtlevolve.core.wording import counted, one_line
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.reading.build import build_system
from rtlevolve.hdl.reading.system import TransitionSystem

_INDEX = re.compile(r"\[-?\d+\]")


def register_changes(design: Design, before: Texts, after: Texts) -> list[str]:
    try:
        old, new = (build_system(design.with_texts(texts)) for texts in (before, after))
    except RtlevolveError as error:
        return [one_line(f"not compared: {error.cause}")]
    # The same change in each cell of an array is told once.
    alike: dict[str, list[str]] = {}
    for change in _changes(old, new, before, after):
        alike.setdefault(_INDEX.sub("[*]", change), []).append(change)
    return [
        one_line(found[0] if len(found) == 1 else f"{pattern}, in {len(found)} places")
        for pattern, found in alike.items()
    ]


def _changes(
    old: TransitionSystem, new: TransitionSystem, before: Texts, after: Texts
) -> Iterator[str]:
    was_read, is_read = _read(old), _read(new)
    # A loop variable of a clocked block looks like a register, but nothing reads it.
    added = sorted(is_read - old.registers.keys())

    def is_renaming(name: str, heir: str) -> bool:
        return (
            len(old.registers[name]) == len(new.registers[heir])
            and _INDEX.findall(name) == _INDEX.findall(heir)
            and _loaded_with(name, before) == _loaded_with(heir, after) != []
        )

    for name, bits in sorted(old.registers.items()):
        width = len(bits)
        if name in was_read - is_read and name in new.registers:
            yield f"{name} no longer reaches an output, so synthesis removes it"
        elif name in new.registers:
            if (now := len(new.registers[name])) != width:
                verb = "narrowed" if now < width else "widened"
                yield f"{name} {verb} from {width} to {counted(now, 'bit')}"
        elif heir := next((n for n in added if is_renaming(name, n)), None):
            added.remove(heir)
            yield f"{name} renamed to {heir}"
        else:
            yield f"{name} removed ({counted(width, 'bit')})"
    for name in added:
        yield f"{name} added ({counted(len(new.registers[name]), 'bit')})"


def _read(system: TransitionSystem) -> set[str]:
    flops = system.live(system.outputs).flops
    return {flop.register for flop in flops if not flop.tracks_unknown}


def _loaded_with(register: str, texts: Texts) -> list[str]:
    """What the sources assign to it, without its own name."""
    own = re.compile(rf"\b{re.escape(_INDEX.sub('', register).rpartition('.')[2])}\b")
    assignment = re.compile(rf"{own.pattern}\s*(?:\[[^;=]*\]\s*)?<=[^;]*;")
    found = (text for source in texts.values() for text in assignment.findall(source))
    return ["".join(own.sub("", text).split()) for text in found]
