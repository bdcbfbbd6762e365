"""Reads the RTLIL text that Yosys writes.

Unlike Yosys's JSON it keeps each assignment's direction, so no second driver can hide.
"""

import functools
import re
from dataclasses import dataclass, field

from rtlevolve.core.errors import ToolError

# A bit is one of these four, or the number of a net.
ZERO, ONE, UNKNOWN, FLOATING = range(4)
FIRST_NET = 4
_LEVELS = {"0": ZERO, "1": ONE, "z": FLOATING}
_BEFORE_NAME = re.compile(r"^[^\\$]*\\?")
_CONSTANT = re.compile(r"(\d+)'s?([01xzm-]*)")


@dataclass
class RtlilWire:
    bits: range
    direction: str
    """"input", "output", "inout", or empty inside the module."""
    indices: range
    """The declared index of each bit."""
    signed: bool
    initial: list[int]


@dataclass
class RtlilCell:
    kind: str
    name: str
    source: str
    parameters: dict[str, str] = field(default_factory=dict)
    pins: dict[str, list[int]] = field(default_factory=dict)


@dataclass
class RtlilModule:
    opaque: bool
    size: int = FIRST_NET
    wires: dict[str, RtlilWire] = field(default_factory=dict)
    instances: list[RtlilCell] = field(default_factory=list)
    assignments: list[tuple[list[int], list[int]]] = field(default_factory=list)
    """(target, value)"""


def read_rtlil(text: str) -> dict[str, RtlilModule]:
    """Names keep their first character: a backslash if the user chose them, or else a dollar."""
    # A module ends at the margin. Two netlists that were cut short alike would be proved equal.
    if text.count("\nmodule ") != text.count("\nend\n"):
        raise ToolError("Yosys wrote only part of a netlist", fix="make room in the temp folder")
    modules: dict[str, RtlilModule] = {}
    module = RtlilModule(opaque=False)
    instance: RtlilCell | None = None
    attributes: dict[str, str] = {}
    for line in text.splitlines():
        keyword, _, rest = line.strip().partition(" ")
        if keyword == "attribute":
            name, _, attributes[name[1:]] = rest.partition(" ")
            continue
        words = rest.split()
        if keyword == "connect" and instance:
            instance.pins[words[0][1:]] = _signal(module, words, 1)[0]
        elif keyword == "connect":
            target, after = _signal(module, words, 0)
            module.assignments.append((target, _signal(module, words, after)[0]))
        elif keyword == "parameter" and instance:
            name, _, value = _BEFORE_NAME.sub("", rest).partition(" ")
            instance.parameters[name] = value
            # Yosys's own cells ignore such a mark, and a black box may not.
            if words[0] in ("signed", "real") and not re.match(r"\$(?!paramod)", instance.kind):
                instance.parameters[f"{name} is"] = words[0]
        elif keyword == "wire":
            _declare(module, words, attributes)
        elif keyword == "cell":
            instance = RtlilCell(words[0], words[1], attributes.get("src", "").strip('"'))
            module.instances.append(instance)
        elif keyword == "module":
            module = modules[words[0]] = RtlilModule(opaque="blackbox" in attributes)
        elif keyword == "end":
            instance = None
        elif keyword == "process":
            raise ToolError("Yosys left a process in its netlist")
        attributes = {}
    return modules


def constant_bits(text: str) -> list[int]:
    return list(_constant(text))


@functools.lru_cache(maxsize=1024)
def _constant(text: str) -> tuple[int, ...]:
    if not (found := _CONSTANT.fullmatch(text)):
        return tuple(int(text) >> position & 1 for position in range(32))
    width = int(found[1])
    bits = [_LEVELS.get(digit, UNKNOWN) for digit in reversed(found[2])]
    # Yosys writes a constant that is all x as a single x.
    fill = bits[-1] if bits and bits[-1] > ONE else ZERO
    return tuple((bits + [fill] * width)[:width])


def integer(text: str) -> int:
    if "'" not in text:
        return int(text)
    return sum(1 << position for position, bit in enumerate(constant_bits(text)) if bit == ONE)


def _declare(module: RtlilModule, words: list[str], attributes: dict[str, str]) -> None:
    def option(name: str, default: int) -> int:
        return int(words[words.index(name) + 1]) if name in words else default

    width, offset = option("width", 1), option("offset", 0)
    indices = range(offset, offset + width)
    module.wires[words[-1]] = RtlilWire(
        range(module.size, module.size + width),
        next((word for word in words if word in ("input", "output", "inout")), ""),
        indices[::-1] if "upto" in words else indices,
        "signed" in words,
        constant_bits(attributes["init"]) if "init" in attributes else [],
    )
    module.size += width


def _signal(module: RtlilModule, words: list[str], at: int) -> tuple[list[int], int]:
    """The bits of the signal that starts at a word, and the place of the word after it."""
    word = words[at]
    at += 1
    if word == "{":
        parts = []
        while words[at] != "}":
            part, at = _signal(module, words, at)
            parts.append(part)
        return [bit for part in reversed(parts) for bit in part], at + 1
    if word[0] not in "\\$":
        return constant_bits(word), at
    bits = module.wires[word].bits
    if at < len(words) and words[at][0] == "[":
        high, _, low = words[at][1:-1].partition(":")
        return list(bits[int(low or high) : int(high) + 1]), at + 1
    return list(bits), at
