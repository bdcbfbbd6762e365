"""What drives a netlist's inputs, and the role of each."""

import re
import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from rtlevolve.ppa.circuit import Bits, Indices
from rtlevolve.ppa.netlist import Netlist

UNCOUNTED = -1
_NARROWEST_OPERAND, _NARROWEST_WORD = 3, 8

# The first that matches a word of a port's name gives its role. The rest are data.
_SETTING = r"cfg|config|mode|op|opcode|scale|shift|shamt|zp|rm|precision"
_NARROW_ROLES = {
    "reset": r"[a-z]?(rst|reset)[a-z]?",
    "test": r"test|scan|dft|bist",
    "clear": r"clear|clr|flush|init|first|last|start|stall|sleep",
    "load": r"load|ld|preload|w|wt|weights?|cfg",
    "valid": r"valid|vld|ready|rdy|en|ena|enable|ce|we|wen|req|run|go",
    "setting": _SETTING,
}
_WIDE_ROLES = {"setting": _SETTING, "valid": r"valid|vld|en|mask|strb"}


@dataclass(frozen=True, eq=False)
class Stimulus:
    """In each step the clocks change first, and the other inputs just after them."""

    levels: Mapping[str, Bits]
    """For each input, by step and bit."""
    clocks: frozenset[str]
    steps: int
    warm_up: int
    """Steps at the start that are simulated but not counted."""
    cycles: int
    """Clock cycles that are counted."""
    parts: Indices | None = None
    """For each step, its index in `names`, or UNCOUNTED. By default all after the warm-up are 0."""
    names: tuple[str, ...] = ("the workload",)
    """The stimuli that it is made of, each of as many cycles."""

    @property
    def part_by_step(self) -> Indices:
        if self.parts is not None:
            return self.parts
        return np.where(np.arange(self.steps) < self.warm_up, UNCOUNTED, 0)

    def drive(self, netlist: Netlist) -> tuple[Indices, int, Bits]:
        """The input nets, how many of the first are clocks, and their levels by step."""
        names = sorted(netlist.inputs, key=lambda name: name not in self.clocks)
        columns = [np.zeros((self.steps, 0), np.uint8)]
        for name in names:
            # An edit may resize a black box's ports. What is not known rests low.
            columns.append(column := np.zeros((self.steps, len(netlist.inputs[name])), np.uint8))
            given = self.levels.get(name, column)[:, : column.shape[1]]
            column[:, : given.shape[1]] = given
        nets = np.array([net for name in names for net in netlist.inputs[name]], np.int64)
        clocks = sum(len(netlist.inputs[name]) for name in names if name in self.clocks)
        return nets, clocks, np.ascontiguousarray(np.hstack(columns))


@dataclass(frozen=True)
class Port:
    name: str
    width: int
    role: str
    signed: bool = False
    active_low: bool = False

    @property
    def is_operand(self) -> bool:
        return self.role == "data" and self.width >= _NARROWEST_OPERAND


def find_roles(
    netlist: Netlist, clocks: Collection[str], resets: Mapping[str, int]
) -> tuple[Port, ...]:
    """From ports alone, so that every version of a design gets the same stimulus."""
    ports = []
    for name, nets in netlist.inputs.items():
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.rpartition("/")[2]).lower()
        words = [word.rstrip("0123456789") for word in re.split(r"[\W_]+", spaced) if word]
        roles = _NARROW_ROLES if len(nets) == 1 else _WIDE_ROLES
        if len(nets) >= _NARROWEST_WORD:
            # There `op` is short for an operand, as in `op_a`, and not for an operation.
            words = [word for word in words if word != "op"]
        role = next(
            (role for role, form in roles.items() if any(re.fullmatch(form, w) for w in words)),
            "data",
        )
        low = bool(re.search(r"_(n|ni)(_i)?$|(rst|reset)_?[nbl]|(^|_)n(rst|reset)|_$", spaced))
        if name in clocks:
            role = "clock"
        elif name in resets:
            role, low = "reset", not resets[name]
        ports.append(Port(name, len(nets), role, name in netlist.signed, low and len(nets) == 1))
    return tuple(ports)


def random_levels(ports: Collection[Port], steps: int) -> dict[str, Bits]:
    """Two steps a cycle, as in `clocked`. Resets and test inputs rest."""
    length, levels = (steps + 1) // 2, {}
    for port in ports:
        bits = generator_for(port, 0).integers(0, 2, (length, port.width), np.uint8)
        levels[port.name] = shaped(bits * (port.role not in ("reset", "test")), port)
    return {name: bits[:steps] for name, bits in clocked(ports, levels, length, 0).levels.items()}


def checking_stimulus(ports: Collection[Port], cycles: int, reset: int) -> Stimulus:
    """Uniform, mostly-0 and mostly-1 words by turns, to reach every corner of a netlist."""
    length = reset + cycles
    levels = {}
    for port in ports:
        generator = generator_for(port, 0)
        odds = generator.choice([0.5, 0.5, 0.5, 0.5, 0.15, 0.85, 0, 1], (length, 1))
        odds[:] = {"valid": 0.8, "clear": 0.1, "test": 0.1}.get(port.role, odds)
        bits = generator.random((length, port.width)) < odds
        if port.role == "reset":
            # Again halfway, since a reset line that is really a clear may be needed to load.
            bits = np.arange(length) % (length // 2 + reset) < reset
        levels[port.name] = shaped(bits, port)
    return clocked(ports, levels, length, reset + 1)


def generator_for(port: Port, seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(port.name.encode())])


def shaped(bits: np.ndarray, port: Port) -> Bits:
    wide = np.broadcast_to(bits.reshape(len(bits), -1), (len(bits), port.width))
    return wide.astype(np.uint8) ^ np.uint8(port.active_low)


def clocked(ports: Collection[Port], levels: dict[str, Bits], length: int, skip: int) -> Stimulus:
    """Two steps a cycle: every clock rises and the data changes, then every clock falls."""
    doubled = {name: np.repeat(bits, 2, axis=0) for name, bits in levels.items()}
    clocks = frozenset(port.name for port in ports if port.role == "clock")
    for name in clocks:
        doubled[name][::2], doubled[name][1::2] = 1, 0
    return Stimulus(doubled, clocks, 2 * length, 2 * skip, length - skip)
