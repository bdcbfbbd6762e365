"""One workload for any unit with a clock, made from the names and widths of its inputs.

There are 8 cycles of reset and 8 to warm up, both busy and neither counted. Then come four rounds
of 64 busy cycles and 64 idle ones. Buses take a new random value in every cycle, busy or idle. The
words of an input's name give its role, and a name that ends in `_n` or `_ni` is active low:

    clock     clk, clock             ticks
    reset     rst, reset             active in the first 8 cycles
    test      test, scan, dft, bist  never active
    clear     clear, clr, flush      active in reset, and in the first cycle of each round
    stall     stall, sleep, halt     active while idle
    ready     ready, rdy, ack        active in 7 of 8 cycles, at random
    valid     valid, start, en, ...  active while busy
    other     any other single bit   active in 7 of 8 busy cycles, at random, and never while idle
    setting   a bus with cfg, mode   takes a new random value for each round
"""

import random
import re

RESET, WARM_UP, STRETCH, ROUNDS = 8, 8, 64, 4
UNCOUNTED = RESET + WARM_UP
COUNTED = 2 * STRETCH * ROUNDS
PERIOD = 10
"""In ns."""
_MOSTLY = 7 / 8
_SETTING = r"cfg|config|mode"
# The first that matches a word counts, so that `clk_en` is no clock.
_ROLES = {
    "test": r"test|scan|dft|bist",
    "reset": r"[a-z]?(rst|reset)[a-z]?",
    "clear": r"[a-z]?(clear|clr)|flush",
    "stall": r"stall|sleep|halt",
    "ready": r"ready|rdy|ack",
    "valid": r"valid|vld|start|go|req|en|ena|enable|ce|we|wen|load",
    "clock": r"[a-z]*(clk|clock)",
}
_ACTIVE_LOW = r"_(n|ni)(_i)?$|(rst|reset)_?[nbl](_|$)|(^|_)n_?(rst|reset)|_$"


def role_of(name, width):
    words = re.findall(r"[a-z]+", _spaced(name))
    roles, otherwise = (_ROLES, "other") if width == 1 else ({"setting": _SETTING}, "bus")
    matching = (role for role, form in roles.items() if any(re.fullmatch(form, w) for w in words))
    return next(matching, otherwise)


def workload(widths, seed):
    """Each input's value in each cycle. The clocks are left out."""
    roles = {name: role_of(name, width) for name, width in widths.items()}
    return {
        name: list(_values(name, widths[name], role, random.Random(f"{seed} {name}")))
        for name, role in roles.items()
        if role != "clock"
    }


def as_vcd(top, widths, values):
    """The inputs change just after the clock rises. The counted cycles start at `window()`."""
    codes = {name: f"s{index}" for index, name in enumerate(widths)}
    clocks = [codes[name] for name in widths if name not in values]
    lines = ["$timescale 1ns $end", f"$scope module {top} $end"]
    lines += [f"$var wire {width} {codes[name]} {name} $end" for name, width in widths.items()]
    lines += ["$upscope $end", "$enddefinitions $end"]
    for cycle in range(UNCOUNTED + COUNTED):
        lines += [f"#{cycle * PERIOD}", *(f"1{code}" for code in clocks)]
        lines += [f"b{each[cycle]:0{widths[n]}b} {codes[n]}" for n, each in values.items()]
        lines += [f"#{cycle * PERIOD + PERIOD // 2}", *(f"0{code}" for code in clocks)]
    lines += [f"#{(UNCOUNTED + COUNTED) * PERIOD}", *(f"1{code}" for code in clocks)]
    return "\n".join(lines) + "\n"


def window():
    return f"{UNCOUNTED * PERIOD}ns:"


def _spaced(name):
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()


def _values(name, width, role, generator):
    is_low = width == 1 and bool(re.search(_ACTIVE_LOW, _spaced(name)))
    held = generator.getrandbits(width)
    for cycle in range(UNCOUNTED + COUNTED):
        place = (cycle - UNCOUNTED) % (2 * STRETCH)
        is_busy = cycle < UNCOUNTED or place < STRETCH
        mostly, drawn = generator.random() < _MOSTLY, generator.getrandbits(width)
        held = drawn if place == 0 else held
        by_role = {
            "test": 0,
            "reset": cycle < RESET,
            "clear": cycle < RESET or place == 0,
            "stall": not is_busy,
            "ready": mostly,
            "valid": is_busy,
            "other": is_busy and mostly,
            "setting": held,
            "bus": drawn,
        }
        yield by_role[role] ^ is_low
