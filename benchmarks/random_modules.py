"""Seeded random modules, each with a rewrite that is meant to be faithful or faulty.

The intent is no label: Verilog's width and sign rules spoil many a faithful rewrite, and many a
fault cannot be seen. Only the oracle says which pairs are equal.
"""

import random
from dataclasses import dataclass, replace

INPUTS = ("a", "b", "c")
OUTPUT_WIDTH = 10
STATE_BITS = 6

# An expression is a name, a literal, or (template, operand, ...).
ADD, SUB, MUL = "({} + {})", "({} - {})", "({} * {})"
AND, OR, XOR, NOT = "({} & {})", "({} | {})", "({} ^ {})", "(~{})"
MUX, LESS, SHIFT = "({} ? {} : {})", "({} < {})", "({} << {})"
BINARY = (
    *(ADD, SUB, MUL) * 4,
    *(AND, OR, XOR, LESS, SHIFT),
    *("({} >> {})", "({} >>> {})", "({} >= {})", "({} == {})", "({} && {})", "{{{}, {}}}"),
)
UNARY = (NOT, "(-{})", "$signed({})", "$unsigned({})", "(|{})", "(&{})", "(^{})", "{{2{{{}}}}}")
MAY_GIVE_X = ("({} / {})", "({} % {})")


@dataclass(frozen=True)
class Signal:
    name: str
    width: int
    signed: bool
    value: object = None
    reset_to: int | None = None
    """Set for a register."""
    as_case: bool = False

    @property
    def declaration(self):
        return f"{'signed ' * self.signed}[{self.width - 1}:0] {self.name}"


@dataclass(frozen=True)
class Module:
    inputs: tuple[Signal, ...]
    signals: tuple[Signal, ...]
    """The last is the output."""
    asynchronous: bool

    @property
    def registers(self):
        return [signal for signal in self.signals if signal.reset_to is not None]

    def verilog(self, name):
        ports = ", ".join(f"input {signal.declaration}" for signal in self.inputs)
        lines = [f"module {name}(input clk, input rst, {ports}, output [{OUTPUT_WIDTH - 1}:0] y);"]
        for signal in self.signals:
            procedural = signal.reset_to is not None or _is_case(signal)
            lines.append(f"  {'reg' if procedural else 'wire'} {signal.declaration};")
        lines += [f"  {self._driver(signal)}" for signal in self.signals]
        return "\n".join([*lines, f"  assign y = {self.signals[-1].name};", "endmodule\n"])

    def _driver(self, signal):
        name = signal.name
        if signal.reset_to is not None:
            edges = "posedge clk" + " or posedge rst" * self.asynchronous
            update = f"if (rst) {name} <= {signal.reset_to}; else {name} <= {text(signal.value)};"
            return f"always @({edges}) {update}"
        if _is_case(signal):
            select, high, low = map(text, signal.value[1:])
            arms = f"1'b0: {name} = {low}; default: {name} = {high};"
            return f"always @* case (|{select} | (a[0] & 1'b0)) {arms} endcase"
        return f"assign {name} = {text(signal.value)};"


def _is_case(signal):
    return signal.as_case and isinstance(signal.value, tuple) and signal.value[0] == MUX


def text(value):
    return value if isinstance(value, str) else value[0].format(*map(text, value[1:]))


def random_pair(seed):
    rng = random.Random(seed)
    gold = gate = _module(rng)
    for _ in range(rng.randint(1, 4)):
        gate = _rewritten(rng, gate, _faithful)
    if gold.registers and rng.random() < 0.6:
        gate = _with_registers_changed(rng, gate)
    if rng.random() < 0.6:
        gate = _rewritten(rng, gate, _faulty) if rng.random() < 0.7 else _resized(rng, gate)
    return gold, gate


def _module(rng):
    sequential = rng.random() < 0.3
    gives_x = not sequential and rng.random() < 0.1
    widths = rng.choice(((2, 1, 1), (1, 2, 1))) if sequential else rng.choice(_WIDTHS)
    inputs = [Signal(n, w, rng.random() < 0.5) for n, w in zip(INPUTS, widths, strict=True)]
    registers = [
        Signal(f"r{i}", width, rng.random() < 0.5, reset_to=rng.choice((0, 0, 1)))
        for i, width in enumerate(rng.choice(((4,), (2, 3), (2, 2))) if sequential else ())
    ]
    known = inputs + registers
    for i in range(rng.randint(1, 4)):
        value = _expression(rng, known, rng.randint(1, 2), gives_x)
        as_case = not gives_x and rng.random() < 0.5
        known.append(Signal(f"w{i}", rng.randint(2, 9), rng.random() < 0.5, value, None, as_case))
    wires = known[len(inputs) + len(registers) :]
    for i, register in enumerate(registers):
        value = _expression(rng, known, 1, False)
        held = (MUX, "c", value, register.name) if rng.random() < 0.4 else value
        registers[i] = replace(register, value=held)
    last = (rng.choice((ADD, XOR, SUB)), wires[-1].name, rng.choice(registers or known).name)
    output = Signal("result", rng.randint(4, OUTPUT_WIDTH), rng.random() < 0.5, last)
    return Module(tuple(inputs), (*registers, *wires, output), rng.random() < 0.3)


_WIDTHS = ((4, 4, 1), (3, 3, 3), (4, 3, 2), (5, 2, 2))


def _expression(rng, known, depth, gives_x):
    if not depth:
        signal = rng.choice(known + known[-2:])
        low = rng.randrange(signal.width)
        sliced = f"{signal.name}[{rng.randrange(low, signal.width)}:{low}]"
        return rng.choices((signal.name, sliced, _literal(rng)), (7, 1, 1))[0]
    template = rng.choices(
        (rng.choice(BINARY), rng.choice(UNARY), MUX, rng.choice(MAY_GIVE_X)), (7, 1, 2, 3 * gives_x)
    )[0]
    count = template.replace("{{", "").count("{}")
    operands = (_expression(rng, known, rng.randrange(depth), gives_x) for _ in range(count))
    return (template, *operands)


def _literal(rng):
    width = rng.randint(2, 5)
    return f"{width}'{rng.choice(('d', 'sd'))}{rng.randrange(1 << width)}"


def _rewritten(rng, module, change):
    def inside(value):
        places = [i for i, part in enumerate(value) if isinstance(part, tuple)]
        if places and rng.random() < 0.5:
            i = rng.choice(places)
            return (*value[:i], inside(value[i]), *value[i + 1 :])
        return change(rng, value, module)

    signals = list(module.signals)
    i = rng.randrange(len(signals))
    if isinstance(signals[i].value, tuple):
        signals[i] = replace(signals[i], value=inside(signals[i].value))
    return replace(module, signals=tuple(signals))


def _faithful(rng, value, module):
    template, x, *rest = value
    y = rest[0] if rest else None
    options = [(NOT, (NOT, value))]
    if template in (ADD, MUL, AND, OR, XOR):
        options = [(template, y, x)]
        if isinstance(x, tuple) and x[0] == template:
            options += [(template, x[1], (template, x[2], y))] * 3
    if template == ADD:
        options += [(SUB, x, ("(-{})", y)), (ADD, (OR, x, y), (AND, x, y))]
        options += [(ADD, (XOR, x, y), (SHIFT, (AND, x, y), "1")), (NOT, (SUB, (NOT, x), y))]
    if template == SUB:
        options = [(NOT, (ADD, (NOT, x), y)), (ADD, (ADD, x, (NOT, y)), "2'sd1")]
    if template == MUL:
        options += [_in_rows(x, s) for s in (*module.inputs, *module.signals) if s.name == y] * 3
        if isinstance(x, tuple) and x[0] in (ADD, SUB):
            options += [(x[0], (MUL, x[1], y), (MUL, x[2], y))] * 3
    if template in (ADD, SUB, MUL) and isinstance(x, tuple) and x[0] == MUX:
        options += [(MUX, x[1], (template, x[2], y), (template, x[3], y))] * 3
    if template in (AND, OR):
        options.append((NOT, (OR if template == AND else AND, (NOT, x), (NOT, y))))
    if template == XOR:
        options.append((SUB, (OR, x, y), (AND, x, y)))
    if template == MUX:
        options = [(MUX, ("(!{})", x), rest[1], y)]
    if template == LESS:
        options = [("(!({} >= {}))", x, y), ("({} > {})", y, x)]
    return rng.choice(options)


def _in_rows(multiplicand, multiplier):
    total = "1'sd0"
    for i in range(multiplier.width):
        row = (MUX, f"{multiplier.name}[{i}]", (SHIFT, multiplicand, str(i)), "1'sd0")
        total = (SUB if multiplier.signed and i == multiplier.width - 1 else ADD, total, row)
    return total


def _faulty(rng, value, module):
    point = " && ".join(
        f"{s.name} == {rng.randrange(2)}" for s in (*module.inputs, *module.registers)
    )
    options = [(MUX, f"({point})", (ADD, value, "2'sd1"), value), (rng.choice(UNARY[2:4]), value)]
    if len(value) == 3:
        options += [(rng.choice(BINARY), *value[1:]), (value[0], value[2], value[1])]
        options.append((value[0], value[1], _literal(rng)))
    return rng.choice(options)


def _resized(rng, module):
    """Another sign, or one bit more or less. A sliced signal keeps its width."""
    signals = list(module.signals)
    i = rng.randrange(len(signals))
    signal = signals[i]
    width = signal.width + (
        rng.choice((-1, 1)) if f"{signal.name}[" not in module.verilog("") else 0
    )
    signals[i] = rng.choice(
        (replace(signal, signed=not signal.signed), replace(signal, width=max(1, width)))
    )
    changed = replace(module, signals=tuple(signals))
    return changed if sum(r.width for r in changed.registers) <= STATE_BITS else module


def _with_registers_changed(rng, module):
    """Store a register renamed, inverted or with an offset, and restore it on the way out."""
    old = rng.choice(module.registers)
    stored, restored, start = rng.choice(
        (
            ("{}", "{}", old.reset_to),
            (NOT, NOT, ~old.reset_to % (1 << old.width)),
            ("({} + 2'sd1)", "({} - 2'sd1)", old.reset_to + 1),
        )
    )
    new = replace(old, name=f"{old.name}_q", value=(stored, old.value), reset_to=start)
    wire = replace(old, value=(restored, new.name), reset_to=None)
    return replace(module, signals=(new, *(wire if s is old else s for s in module.signals)))
