"""A module at one set of parameter values: signals, expressions and statements.

Generate blocks are unrolled, so one range of text may stand behind several nodes. Procedural loops
are not. Every implicit change of width is an explicit `resize` node, so the operands of `+`, `&`
and the like are exactly as wide as their result.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from rtlevolve.design.design import Design
from rtlevolve.design.slang import Span
from rtlevolve.rewrite.view.sizes import Size, narrowest

MODULAR = frozenset({"+", "-", "*", "&", "|", "^", "~^", "~", "neg"})
"""Operators whose low result bits depend only on the low bits of their operands."""
COMPARISONS = frozenset({"<", "<=", ">", ">=", "==", "!="})
MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<=", "==": "==", "!=": "!="}
"""Each comparison with its operands swapped."""
SHIFTS = frozenset({"<<", ">>", ">>>"})


@dataclass(frozen=True)
class Item:
    """A member of the module or of a generate block. New declarations go between items."""

    span: Span | None
    scope: tuple[str, ...] = ()
    """The generate blocks around it."""
    in_generate: bool = False
    alone: bool = False
    """It is the whole body of a generate construct, with no begin and end around it."""

    def sees(self, other: Item) -> bool:
        """It lies in the other's generate block, or in one inside that."""
        return self.scope[: len(other.scope)] == other.scope


@dataclass(eq=False)
class Signal:
    """A net or variable. An array's element with constant indices is a signal of its own."""

    name: str
    size: Size
    signed: bool
    direction: Literal["input", "output", "inout"] | None = None
    lsb: Size | None = field(default_factory=Size)
    """The index of its lowest bit; None unless it is a plain descending vector."""
    is_variable: bool = False
    declaration: Item | None = None
    declarator: Span | None = None
    """Its name, with any dimensions and initial value."""
    array: Signal | None = None
    is_array: bool = False
    is_local: bool = False
    """Declared in a function or a block."""
    initial: Expr | None = None
    drivers: list[Assignment] = field(default_factory=list, repr=False)
    reads: list[Expr] = field(default_factory=list, repr=False)
    ports: list[tuple[Instance, str, Expr]] = field(default_factory=list, repr=False)
    """The instance outputs that drive it, each with the expression that it is connected to."""

    sink: list[Span] = field(default_factory=list, repr=False)
    """The items of a wire `unused_<name>` that reads it only to tell lint so. It is no read."""

    @property
    def is_register(self) -> bool:
        return any(driver.clocked for driver in self.drivers)

    @property
    def definition(self) -> Expr | None:
        """The one expression that it always equals, if there is one."""
        if len(self.drivers) != 1 or self.ports:
            return None
        driver = self.drivers[0]
        plain = not (driver.clocked or driver.guards or driver.in_loop) and driver.whole
        return driver.value if plain else None

    @property
    def choice(self) -> Expr | None:
        """Its value as a `?:`, if one `if` in a combinational block is all that sets it."""
        first = self.drivers[0] if self.drivers else None
        if first is None or first.clocked or first.in_loop or not first.whole or not first.guards:
            return None
        decision = first.guards[0].decision
        if not isinstance(decision, If) or decision.merged is None:
            return None
        inside = all(each.guards and each.guards[0].decision is decision for each in self.drivers)
        return decision.merged.value if inside else None


@dataclass(eq=False)
class Expr:
    """`op` is a Verilog operator (`<<<` reads as `<<`, `?:` has three arguments), or one of:

    const      `value` holds its bits, and is None if any is x or z
    signal     reads `signal`
    element    reads the array `signal` at the indices `args`
    slice      `size` bits of `args[0]`, from bit `low`
    index      `size` bits of `args[0]`, from bit `args[1] + low`
    concat     `args`, most significant first
    repeat     copies of `args[0]`
    resize     `args[0]` cut or extended to `size`, with copies of its sign if `fills_sign`
    neg        unary minus; the reductions are `reduce&`, `reduce~|` and so on
    call       the function `name`
    opaque     anything else; `args` are the signals that it reads
    """

    op: str
    size: Size
    signed: bool
    args: tuple[Expr, ...] = ()
    span: Span | None = None
    """With the parentheses around it. None where the text cannot be edited."""
    text: str | None = None
    """As written, without those parentheses. None for an implicit resize."""
    value: int | None = None
    amount: Size | None = None
    """A constant as a formula; it is `fixed` unless a parameter changes it."""
    signal: Signal | None = None
    low: Size = field(default_factory=Size)
    fills_sign: bool = False
    name: str = ""
    parent: Expr | None = field(default=None, repr=False)
    owner: Statement | Instance | None = field(default=None, repr=False)

    @property
    def width(self) -> int:
        return self.size.value

    @property
    def number(self) -> int | None:
        """A constant's value, negative if it is signed and its top bit is set."""
        if self.value is None or not self.signed:
            return self.value
        return self.value - (self.value >> (self.width - 1) << self.width)

    @property
    def implicit(self) -> bool:
        return self.op == "resize" and self.text is None

    @property
    def written(self) -> Expr:
        """Itself, below any implicit resizing."""
        return self.args[0].written if self.implicit else self

    @property
    def source(self) -> Expr:
        """The same bits, followed back through wires that only name them."""
        if self.op == "signal" and self.signal and (definition := self.signal.definition):
            return definition.source
        if self.op in ("resize", "slice") and self.size.same(self.args[0].size):
            return self.args[0].source
        return self

    @property
    def core(self) -> Expr:
        """What computes it, through wires and any change of width. For guessing, not proving."""
        source = self.source
        return source.args[0].core if source.op == "resize" else source

    @property
    def room(self) -> Size:
        """How many of its low bits the expression around it can use."""
        parent = self.parent
        if parent is not None and (
            parent.op in MODULAR
            or parent.implicit
            or (parent.op == "?:" and self is not parent.args[0])
            or (parent.op == "<<" and self is parent.args[0])
        ):
            return narrowest(parent.room, self.size)
        return self.size

    @property
    def guards(self) -> tuple[Guard, ...]:
        """The `if`, `case` and `?:` decisions that lead to it, outermost first."""
        parent = self.parent
        if parent is None:
            return self.owner.guards if isinstance(self.owner, Statement) else ()
        if parent.op == "?:" and self is not parent.args[0]:
            return (*parent.guards, Guard(parent, 0 if self is parent.args[1] else 1))
        return parent.guards

    @cached_property
    def key(self) -> object:
        """Equal for two expressions that are built alike from the same signals."""
        if self.op == "opaque":
            return id(self)
        traits = (self.op, self.width, self.value, self.signal, self.low.value, self.name)
        reads_sign = self.op in (">>>", "/", "%", "<", "<=", ">", ">=")
        sign = self.fills_sign or (reads_sign and self.args[0].signed)
        return (*traits, sign, *(arg.key for arg in self.args))

    def walk(self) -> Iterator[Expr]:
        yield self
        for arg in self.args:
            yield from arg.walk()

    def signals(self) -> list[Signal]:
        return list(dict.fromkeys(node.signal for node in self.walk() if node.signal))


@dataclass(frozen=True)
class Guard:
    """One way through a decision. Arm 0 of an `if` or `?:` is the true one; a case's arms count
    from 0, and its default comes last."""

    decision: If | Case | Expr
    arm: int

    @property
    def condition(self) -> Expr:
        """What is tested: for a case, its selector."""
        if isinstance(self.decision, Expr):
            return self.decision.args[0]
        return self.decision.condition


@dataclass(eq=False, kw_only=True)
class Statement:
    """As it stands, a statement that the view does not model."""

    span: Span | None
    item: Item
    process: Process | None = field(default=None, repr=False)
    guards: tuple[Guard, ...] = field(default=(), repr=False)
    in_loop: bool = False
    counts_loop: bool = False
    """It is in the header of a `for`."""
    in_block: bool = False
    """It stands directly between begin and end, so statements can be put beside it."""


@dataclass(eq=False, kw_only=True)
class Assignment(Statement):
    target: Expr
    value: Expr
    """Exactly as wide as the target."""
    kind: Literal["declaration", "continuous", "blocking", "nonblocking"]

    @property
    def clocked(self) -> bool:
        return self.process is not None and self.process.kind == "clocked"

    @property
    def whole(self) -> bool:
        """It sets every bit of one signal."""
        target = self.target
        if target.op == "slice" and target.width == target.args[0].width:
            target = target.args[0]
        return target.op == "signal"

    @property
    def signals(self) -> list[Signal]:
        return [node.signal for node in written_nodes(self.target) if node.signal]


@dataclass(eq=False, kw_only=True)
class Block(Statement):
    statements: list[Statement] = field(default_factory=list)


@dataclass(eq=False, kw_only=True)
class If(Statement):
    condition: Expr
    then: Statement | None = None
    otherwise: Statement | None = None
    merged: Assignment | None = None
    """The same as one assignment of a `?:`, if every way through it sets just one target.
    Replacing that value replaces the whole statement."""


@dataclass(eq=False)
class Arm:
    labels: tuple[Expr, ...]
    body: Statement
    span: Span | None


@dataclass(eq=False, kw_only=True)
class Case(Statement):
    condition: Expr
    """The selector."""
    keyword: str
    arms: list[Arm] = field(default_factory=list)
    default: Statement | None = None


@dataclass(eq=False, kw_only=True)
class Loop(Statement):
    condition: Expr
    start: list[Statement] = field(default_factory=list)
    step: list[Statement] = field(default_factory=list)
    body: Statement | None = None


@dataclass(eq=False)
class Process:
    kind: Literal["clocked", "combinational", "function"]
    item: Item
    events: list[tuple[str, Expr]] = field(default_factory=list)
    """The event list: "posedge", "negedge" or "", and the signal. Empty for `@*`."""
    body: Statement | None = None
    name: str = ""
    arguments: list[Signal] = field(default_factory=list)
    result: Signal | None = None


@dataclass(eq=False)
class Instance:
    name: str
    item: Item
    module: Module | None
    """None for a black box, a primitive or an array of instances."""
    inputs: dict[str, Expr] = field(default_factory=dict)
    outputs: dict[str, Expr] = field(default_factory=dict)
    span: Span | None = None
    """Its name and connections."""


@dataclass(eq=False)
class Parameter:
    name: str
    amount: Size
    is_local: bool
    declarator: Span | None
    initializer: Span | None


@dataclass(eq=False)
class Module:
    name: str
    design: Design = field(repr=False)
    span: Span | None
    is_top: bool = False
    copies: int = 0
    """How many instances of it, at these parameter values, the design holds."""
    parameters: list[Parameter] = field(default_factory=list)
    signals: list[Signal] = field(default_factory=list, repr=False)
    statements: list[Statement] = field(default_factory=list, repr=False)
    """Every one, nested ones and continuous assignments too, in source order."""
    processes: list[Process] = field(default_factory=list, repr=False)
    instances: list[Instance] = field(default_factory=list, repr=False)
    roots: list[Expr] = field(default_factory=list, repr=False)
    """Every expression that is read and is no part of another, but for those in loop headers."""
    facts: list[tuple[Span | None, Size]] = field(default_factory=list, repr=False)
    """Sizes that are not negative wherever the module as written is legal, each with the
    generate block that it holds in, if any."""

    @cached_property
    def assignments(self) -> list[Assignment]:
        return [each for each in self.statements if isinstance(each, Assignment)]

    @cached_property
    def ports(self) -> dict[str, Signal]:
        return {signal.name: signal for signal in self.signals if signal.direction}

    def find(self, *ops: str) -> Iterator[Expr]:
        """The expressions with one of these operators; all of them if none is named."""
        for root in self.roots:
            yield from (node for node in root.walk() if not ops or node.op in ops)

    def choices(self) -> Iterator[Expr]:
        """Every `?:`, and every `if` that amounts to one."""
        yield from self.find("?:")
        yield from (s.merged.value for s in self.statements if isinstance(s, If) and s.merged)

    def text_of(self, span: Span) -> str:
        return self.design.texts[span.path][span.start : span.end]

    def facts_at(self, place: Span | None) -> list[Size]:
        return [
            fact
            for block, fact in self.facts
            if block is None or (place and block.start <= place.start < block.end)
        ]


def written_nodes(target: Expr) -> Iterator[Expr]:
    """The signals that an assignment's left side sets, as opposed to those that index it."""
    if target.op in ("signal", "element"):
        yield target
    else:
        for arg in target.args if target.op in ("concat", "opaque") else target.args[:1]:
            yield from written_nodes(arg)
