"""What drives a netlist's inputs, and the default that stands in for the user's own."""

import re
import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from rtlevolve.score.circuit import Bits, Indices
from rtlevolve.score.netlist import Netlist

_WARM_UP_CYCLES = 16
_BUSY_CYCLES, _IDLE_CYCLES = 24, 8
_LOAD_CYCLES, _TILE_CYCLES = 4, 32

# The first that matches a word of a port's name gives its role. The rest go by width.
_SETTING = r"cfg|config|mode|op|opcode|scale|shift|shamt|zp|rm|precision"
_NARROW_ROLES = {
    "reset": r"[a-z]?(rst|reset)[a-z]?",
    "test": r"test|scan|dft|bist",
    "clear": r"clear|clr|flush|init|first|last|start|stall|sleep",
    "load": r"load|ld|preload|w|wt|weights?|cfg",
    "valid": r"valid|vld|ready|rdy|en|ena|enable|ce|we|wen|req|run|go",
    "setting": _SETTING,
}
_WIDE_ROLES = {
    "setting": _SETTING,
    "valid": r"valid|vld|en|mask|strb",
    "weights": r"w|wt|wgt|weights?|b|coeffs?|kernel",
    "sum": r"p?sum|acc|accum|bias|c",
    "activations": r"a|act|activations?|x|dat|data|din|ifmap",
}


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
    """Clock cycles after the warm-up."""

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


def find_roles(
    netlist: Netlist, clocks: Collection[str], resets: Mapping[str, int]
) -> tuple[Port, ...]:
    """From ports alone, so that every version of a design gets the same stimulus."""
    ports = []
    for name, nets in netlist.inputs.items():
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.rpartition("/")[2]).lower()
        words = [word.rstrip("0123456789") for word in re.split(r"[\W_]+", spaced) if word]
        roles = _NARROW_ROLES if len(nets) == 1 else _WIDE_ROLES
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


def inference_stimulus(ports: Collection[Port], cycles: int, reset: int, seed: int) -> Stimulus:
    """Bursts of work on bell-shaped weights and sparse activations, with idle gaps between."""
    length = reset + _WARM_UP_CYCLES + cycles
    lengths = np.random.default_rng(seed).uniform(0.5, 1.5, length)
    lengths *= np.resize([_BUSY_CYCLES, _IDLE_CYCLES], length)
    busy = np.repeat(np.arange(length) % 2 == 0, lengths.astype(int))[:length]
    # Only a design that is told when to rest is given rests.
    busy |= not any(port.role == "valid" for port in ports)
    time = np.arange(length)
    # Loads and clears fall in working time, since a design may ignore them while it rests.
    beat = np.cumsum(busy) % _TILE_CYCLES
    levels = {}
    for port in ports:
        chance = _chance(port, seed)
        bits: np.ndarray
        match port.role:
            case "reset":
                bits = time < reset
            case "test" | "clock":
                bits = time < 0
            case "clear":
                bits = busy & (beat == 1)
            case "load":
                bits = busy & (beat < _LOAD_CYCLES)
            case "valid":
                bits = busy
            case "setting":
                bits = chance.integers(0, 2, (length, port.width))[time // _TILE_CYCLES]
            case _:
                bits = _numbers(port, length, chance)
        levels[port.name] = _shaped(bits, port)
    return _clocked(ports, levels, length, reset + _WARM_UP_CYCLES)


def checking_stimulus(ports: Collection[Port], cycles: int, reset: int) -> Stimulus:
    """Uniform, mostly-0 and mostly-1 words by turns, to reach every corner of a netlist."""
    length = reset + cycles
    levels = {}
    for port in ports:
        chance = _chance(port, 0)
        odds = chance.choice([0.5, 0.5, 0.5, 0.5, 0.15, 0.85, 0, 1], (length, 1))
        odds[:] = {"valid": 0.8, "clear": 0.1, "test": 0.1}.get(port.role, odds)
        bits = chance.random((length, port.width)) < odds
        if port.role == "reset":
            # Again halfway, since a reset line that is really a clear may be needed to load.
            bits = np.arange(length) % (length // 2 + reset) < reset
        levels[port.name] = _shaped(bits, port)
    return _clocked(ports, levels, length, reset + 1)


def _chance(port: Port, seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(port.name.encode())])


def _shaped(bits: np.ndarray, port: Port) -> Bits:
    wide = np.broadcast_to(bits.reshape(len(bits), -1), (len(bits), port.width))
    return wide.astype(np.uint8) ^ np.uint8(port.active_low)


def _numbers(port: Port, length: int, chance: np.random.Generator) -> Bits:
    """An unsigned bus of whole bytes is taken as packed int8, unless it is a sum."""
    if port.width < 4:
        return chance.integers(0, 2, (length, port.width), np.uint8)
    packed = port.width % 8 == 0 and not port.signed and port.role != "sum"
    width = 8 if packed else port.width
    # A partial sum seldom fills its word.
    filled = max(min(width, 8), width // 2) if port.role == "sum" else width
    spread = 2.0 ** (min(filled, 48) - 3)
    numbers = chance.normal(0, spread, (length, port.width // width))
    if port.role == "activations":
        numbers = numbers.clip(min=0)  # As after a ReLU: half are zero.
    numbers = numbers.clip(-4 * spread, 4 * spread - 1).round().astype(np.int64)
    bits: Indices = numbers[..., None] >> np.arange(width).clip(max=63) & 1
    return bits.reshape(length, port.width).astype(np.uint8)


def _clocked(ports: Collection[Port], levels: dict[str, Bits], length: int, skip: int) -> Stimulus:
    """Two steps a cycle: every clock rises and the data changes, then every clock falls."""
    doubled = {name: np.repeat(bits, 2, axis=0) for name, bits in levels.items()}
    clocks = frozenset(port.name for port in ports if port.role == "clock")
    for name in clocks:
        doubled[name][::2], doubled[name][1::2] = 1, 0
    return Stimulus(doubled, clocks, 2 * length, 2 * skip, length - skip)
