"""The IR's nodes: immutable bit vectors, with no sign of their own.

Equal nodes are one object, so `is` compares them. A constructor normalises, and may return
another kind: `Add(x, Const(0, 8))` is `x`. Operands have the width of their result unless a kind
says otherwise, and arithmetic wraps. Operands keep their written order, but constants go right.
"""

from __future__ import annotations

import functools
import weakref
import zlib
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar, dataclass_transform

_NODES: weakref.WeakValueDictionary[tuple[Any, ...], Node] = weakref.WeakValueDictionary()
_MOST_ARMS = 64
_Class = TypeVar("_Class")


class _Interned(type):
    # Each candidate is built anew, from nearly the same nodes as the last.
    @functools.lru_cache(maxsize=1 << 16)  # noqa: B019
    def __call__(cls: Any, *fields: Any) -> Any:
        key = (cls, *fields)
        if (node := _NODES.get(key) or cls.normalised(*fields)) is None:
            node = _NODES[key] = super().__call__(*fields)
            parts = fields[0] if cls is Concat else fields
            operands = tuple(part for part in parts if isinstance(part, Node))
            stable = (zlib.crc32(f.encode()) if type(f) is str else f for f in fields)
            vars(node).update(operands=operands, _hash=hash((cls.code, *stable)))
            vars(node).setdefault("width", cls.width_of(operands))
        return node


@dataclass_transform(frozen_default=True, eq_default=False)
def _kind(cls: type[_Class]) -> type[_Class]:
    return dataclass(frozen=True, eq=False, repr=False)(cls)


class Node(metaclass=_Interned):
    width: int
    operands: tuple[Node, ...]
    _hash: int
    code: ClassVar[int]
    __match_args__: ClassVar[tuple[str, ...]]

    def __init_subclass__(cls) -> None:
        cls.code = zlib.crc32(cls.__name__.encode())

    def __hash__(self) -> int:
        """By structure, so that it is the same in every process and sets have one order."""
        return self._hash

    def __repr__(self) -> str:
        return _shown(self, 6)

    @classmethod
    def normalised(cls, *fields: Any, **named: Any) -> Node | None:
        """The normal form, if that is another node."""
        return None

    @staticmethod
    def width_of(operands: tuple[Node, ...]) -> int:
        return operands[0].width if operands else 0

    @property
    def mask(self) -> int:
        return (1 << self.width) - 1

    def with_operands(self, operands: Sequence[Node]) -> Node:
        if tuple(operands) == self.operands:
            return self
        kind: Any = type(self)
        rest = [getattr(self, name) for name in self.__match_args__[len(operands) :]]
        made: Node = Concat(tuple(operands)) if kind is Concat else kind(*operands, *rest)
        return made


@_kind
class Const(Node):
    value: int
    """Never negative: the constructor wraps it."""
    width: int

    @classmethod
    def normalised(cls, value: int, width: int) -> Node | None:
        if width < 1:
            raise ValueError("a node has at least one bit")
        wrapped = int(value) & (1 << width) - 1
        return None if type(value) is int and wrapped == value else Const(wrapped, width)

    @property
    def signed_value(self) -> int:
        return self.value - (self.value >> self.width - 1 << self.width)


@_kind
class Unknown(Node):
    """An x that the source writes, or a select out of range. A rewrite may put anything there."""

    width: int


@_kind
class Leaf(Node):
    name: str
    """The path below the top, such as `lane[1].u_mac.acc`."""
    width: int


class Input(Leaf):
    """An input port of the top."""


class Register(Leaf):
    """What a register shows in this cycle. `Circuit.registers` has its next value."""


class Opaque(Leaf):
    """What comes out of a black box, a latch or a large memory. It may be anything."""


@_kind
class Slice(Node):
    value: Node
    low: int
    width: int

    @classmethod
    def normalised(cls, value: Node, low: int, width: int) -> Node | None:
        if not 0 <= low < low + width <= value.width:
            raise ValueError(f"no {width} bits from bit {low} in {value}")
        match value:
            case _ if width == value.width:
                return value
            case Const(number):
                return Const(number >> low, width)
            case Unknown():
                return Unknown(width)
            case Slice(inner, start):
                return Slice(inner, start + low, width)
            case Extend(inner, _, signed):
                if low >= inner.width:
                    return Extend(top_bit(inner), width, True) if signed else Const(0, width)
                return Extend(Slice(inner, low, min(width, inner.width - low)), width, signed)
            case Concat(parts):
                kept = []
                for part in reversed(parts):
                    start, end = max(low, 0), min(low + width, part.width)
                    if start < end:
                        kept.append(Slice(part, start, end - start))
                    low -= part.width
                return Concat(tuple(kept[::-1]))
        return None


@_kind
class Extend(Node):
    """With zeros, or with copies of the top bit. `{W{s}}` is `Extend(s, W, True)`."""

    value: Node
    width: int
    signed: bool

    @classmethod
    def normalised(cls, value: Node, width: int, signed: bool) -> Node | None:
        if width < value.width:
            raise ValueError(f"{value} is wider than {width} bits")
        match value:
            case _ if width == value.width:
                return value
            case Const():
                return Const(value.signed_value if signed else value.value, width)
            case Unknown() if signed:
                return Unknown(width)
            case Extend(inner, _, by_sign) if signed or not by_sign:
                return Extend(inner, width, by_sign)
            case Concat((Const(top, size), *_)) if signed and not top >> size - 1:
                return Extend(value, width, False)
        return None


@_kind
class Concat(Node):
    parts: tuple[Node, ...]
    """The most significant first, as in Verilog."""

    @staticmethod
    def width_of(operands: tuple[Node, ...]) -> int:
        return sum(part.width for part in operands)

    @classmethod
    def normalised(cls, parts: tuple[Node, ...]) -> Node | None:
        if len(parts) == 1:
            return parts[0]
        joined: list[Node] = []
        for part in (piece for each in parts for piece in _pieces(each)):
            if joined and (both := _joined(joined[-1], part)):
                joined[-1] = both
            else:
                joined.append(part)
        first, *rest = joined
        if rest and (is_zero(first) or _repeated(first) is top_bit(rest[0])):
            return Extend(Concat(tuple(rest)), cls.width_of(parts), not is_zero(first))
        return None if tuple(joined) == parts else Concat(tuple(joined))


@_kind
class Not(Node):
    value: Node

    @classmethod
    def normalised(cls, value: Node) -> Node | None:
        match value:
            case Const(number):
                return Const(~number, value.width)
            case Not(inner):
                return inner
            case Extend(inner, width, True):
                return Extend(Not(inner), width, True)
        return None


@_kind
class Parity(Node):
    """`^value`. For `|value` and `&value`, see `any_set` and `all_set`."""

    value: Node

    @staticmethod
    def width_of(operands: tuple[Node, ...]) -> int:
        return 1

    @classmethod
    def normalised(cls, value: Node) -> Node | None:
        if isinstance(value, Const):
            return Const(value.value.bit_count(), 1)
        return value if value.width == 1 else None


@_kind
class Binary(Node):
    left: Node
    right: Node

    commutes: ClassVar[bool] = False
    apply: ClassVar[Callable[..., Any]]
    """On integers, or arrays of them, before wrapping."""

    @classmethod
    def normalised(cls, left: Node, right: Node) -> Node | None:
        _check_widths(left, right)
        if isinstance(left, Const) and isinstance(right, Const):
            return Const(cls.apply(left.value, right.value), cls.width_of((left, right)))
        if cls.commutes and isinstance(left, Const):
            return cls(right, left)
        return cls.simplified(left, right)

    @classmethod
    def simplified(cls, left: Node, right: Node) -> Node | None:
        return None


class Bitwise(Binary):
    commutes = True

    @classmethod
    def simplified(cls, left: Node, right: Node) -> Node | None:
        width = left.width
        for a, b in ((left, right), (right, left)):
            if is_zero(b) or is_ones(b) or a is b or (isinstance(b, Not) and b.value is a):
                # What the result is where a bit of `a` is 0, and where it is 1.
                fixed = (b.value & 1,) * 2 if isinstance(b, Const) else (a is not b, a is b)
                low, high = cls.apply(0, fixed[0]), cls.apply(1, fixed[1])
                return Const(-low, width) if low == high else a if high else Not(a)
        for a, b in ((left, right), (right, left)):
            if cls is not Xor and width > 1 and (bit := _repeated(a)):
                return Select(bit, cls(b, Const(-1, width)), cls(b, Const(0, width)))
        if narrow := _unextended(left, right):
            return Extend(cls(narrow[0], narrow[1]), width, narrow[2])
        return None if cls is And else _and_or_select(left, right)


class And(Bitwise):
    apply = staticmethod(lambda a, b: a & b)


class Or(Bitwise):
    apply = staticmethod(lambda a, b: a | b)


class Xor(Bitwise):
    apply = staticmethod(lambda a, b: a ^ b)


class Add(Binary):
    commutes = True
    apply = staticmethod(lambda a, b: a + b)

    @classmethod
    def simplified(cls, left: Node, right: Node) -> Node | None:
        return left if is_zero(right) else None


class Sub(Binary):
    """`-x` is `Sub(Const(0), x)`."""

    apply = staticmethod(lambda a, b: a - b)

    @classmethod
    def simplified(cls, left: Node, right: Node) -> Node | None:
        return left if is_zero(right) else None


class Mul(Binary):
    """An 8 by 8 multiplier is `Mul(Extend(a, 16, signed), Extend(b, 16, signed))`."""

    commutes = True
    apply = staticmethod(lambda a, b: a * b)

    @classmethod
    def simplified(cls, left: Node, right: Node) -> Node | None:
        if isinstance(right, Const) and right.value.bit_count() == 1:
            return Shl(left, Const(right.value.bit_length() - 1, right.width))
        return right if is_zero(right) else None


class Eq(Binary):
    """One bit. `a != b` is `Not(Eq(a, b))`."""

    commutes = True
    apply = staticmethod(lambda a, b: a == b)

    @staticmethod
    def width_of(operands: tuple[Node, ...]) -> int:
        return 1

    @classmethod
    def simplified(cls, left: Node, right: Node) -> Node | None:
        if left is right:
            return TRUE
        if isinstance(right, Const) and isinstance(left, Extend):
            low = Slice(right, 0, left.value.width)
            restored: Node = Extend(low, left.width, left.signed)
            return Eq(left.value, low) if restored is right else FALSE
        if isinstance(right, Const) and left.width == 1:
            return left if right.value else Not(left)
        narrow = _unextended(left, right)
        return Eq(narrow[0], narrow[1]) if narrow else None


@_kind
class SignedBinary(Node):
    """An operator for which it matters how the bits are read."""

    left: Node
    right: Node
    signed: bool


class Lt(SignedBinary):
    """One bit. `a > b` is `Lt(b, a)`, and `a >= b` is `Not(Lt(a, b))`."""

    @staticmethod
    def width_of(operands: tuple[Node, ...]) -> int:
        return 1

    @classmethod
    def normalised(cls, left: Node, right: Node, signed: bool) -> Node | None:
        _check_widths(left, right)
        if isinstance(left, Const) and isinstance(right, Const):
            return Const(_number(left, signed) < _number(right, signed), 1)
        if is_zero(right):
            return top_bit(left) if signed else FALSE
        if narrow := _unextended(left, right):
            return Lt(narrow[0], narrow[1], signed and narrow[2])
        return FALSE if left is right else None


class Division(SignedBinary):
    """By zero it is x, which simulates as 0."""

    @classmethod
    def normalised(cls, left: Node, right: Node, signed: bool) -> Node | None:
        _check_widths(left, right)
        if is_zero(right):
            return Unknown(left.width)
        if isinstance(left, Const) and isinstance(right, Const):
            a, b = _number(left, signed), _number(right, signed)
            quotient = abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)
            return Const(a - quotient * b if cls is Mod else quotient, left.width)
        return None


class Div(Division):
    """Rounds towards zero."""


class Mod(Division):
    """Has the sign of `left`."""


@_kind
class Shl(Node):
    """By an unsigned amount of any width. A constant shift is wiring, and never a node."""

    value: Node
    amount: Node

    @classmethod
    def normalised(cls, value: Node, amount: Node) -> Node | None:
        match amount:
            case _ if is_zero(value) or is_zero(amount):
                return value
            case Const(places) if places >= value.width:
                return Const(0, value.width)
            case Const(places):
                return Concat((Slice(value, 0, value.width - places), Const(0, places)))
            case Extend(inner, _, False):
                return Shl(value, inner)
        return None


@_kind
class Shr(Node):
    value: Node
    amount: Node
    signed: bool

    @classmethod
    def normalised(cls, value: Node, amount: Node, signed: bool) -> Node | None:
        match amount:
            case _ if is_zero(value):
                return value
            case Const(places) if places >= value.width and not signed:
                return Const(0, value.width)
            case Const(places):
                places = min(places, value.width - 1)
                return Extend(Slice(value, places, value.width - places), value.width, signed)
            case Extend(inner, _, False):
                return Shr(value, inner, signed)
        return None


@_kind
class Select(Node):
    """The condition is one bit, and never a `Not`. An extension of both arms stands outside."""

    condition: Node
    then: Node
    otherwise: Node

    @staticmethod
    def width_of(operands: tuple[Node, ...]) -> int:
        return operands[1].width

    @classmethod
    def normalised(cls, condition: Node, then: Node, otherwise: Node) -> Node | None:
        _check_widths(then, otherwise)
        _check_widths(condition, TRUE)
        if condition is TRUE or then is otherwise:
            return then
        if condition is FALSE:
            return otherwise
        if isinstance(condition, Not):
            return Select(condition.value, otherwise, then)
        if isinstance(then, Select) and then.condition is condition:
            return Select(condition, then.then, otherwise)
        if isinstance(otherwise, Select) and otherwise.condition is condition:
            return Select(condition, then, otherwise.otherwise)
        for bit, a, b in ((condition, then, otherwise), (Not(condition), otherwise, then)):
            if is_ones(a) and is_zero(b):
                return Extend(bit, a.width, True)
            if isinstance(a, Verbatim) and a.value is b:
                return a
        if narrow := _unextended(then, otherwise):
            return Extend(Select(condition, narrow[0], narrow[1]), then.width, narrow[2])
        return None


class Call(Node):
    """Of a function that a rewrite brings along. `rewrite.library` has a kind for each."""

    @property
    def meaning(self) -> Node:
        """The same value from the kinds above."""
        raise NotImplementedError

    @property
    def area(self) -> float:
        """In full adders."""
        return 0.0


@_kind
class Verbatim(Call):
    """An operand that is wiring, a constant or a table, and may differ in each turn or instance.

    Nothing is folded into it or known of it, so a rewrite can only repeat its text.
    """

    value: Node

    @classmethod
    def normalised(cls, value: Node) -> Node | None:
        is_logic = value.operands and not isinstance(value, Slice | Extend | Concat)
        if isinstance(value, Select) and any(isinstance(n, Const) for n in value.operands):
            is_logic = not all(isinstance(n, Const | Select | Extend) for n in value.operands[1:])
        return value if is_logic or isinstance(value, Input | Register | Opaque) else None

    @property
    def meaning(self) -> Node:
        return self.value


FALSE: Node = Const(0, 1)
TRUE: Node = Const(1, 1)


def is_zero(node: Node) -> bool:
    return isinstance(node, Const) and not node.value


def is_ones(node: Node) -> bool:
    return isinstance(node, Const) and node.value == node.mask


def top_bit(node: Node) -> Node:
    return Slice(node, node.width - 1, 1)


def concat(*parts: Node) -> Node:
    return Concat(parts)


def resize(node: Node, width: int, signed: bool = False) -> Node:
    return Slice(node, 0, width) if width < node.width else Extend(node, width, signed)


def negative(node: Node) -> Node:
    return Sub(Const(0, node.width), node)


def any_set(node: Node) -> Node:
    return Not(Eq(node, Const(0, node.width)))


def all_set(node: Node) -> Node:
    return Eq(node, Const(-1, node.width))


def unextended(node: Node) -> tuple[Node, bool]:
    """The bits that carry the value, and whether they are read with a sign."""
    match node:
        case Extend(inner, _, signed):
            return inner, signed
        case Const(value) if node.signed_value >= 0:
            return Const(value, max(value.bit_length(), 1)), False
        case Const(value):
            return Const(value, (~node.signed_value).bit_length() + 1), True
    return node, False


def choice(node: Node) -> tuple[Node, Node, Node] | None:
    """The condition and arms of a select, or of an extended one at its full width."""
    core, signed = unextended(node)
    if not isinstance(core, Select):
        return None
    then, otherwise = (Extend(arm, node.width, signed) for arm in (core.then, core.otherwise))
    return core.condition, then, otherwise


def cone(roots: Iterable[Node], stop: Container[Node] = ()) -> list[Node]:
    """The roots and all that they read in this cycle, operands first, less those in `stop`."""
    done: dict[Node, None] = {}
    pending = [(root, False) for root in roots if root not in stop][::-1]
    while pending:
        node, is_ready = pending.pop()
        if is_ready:
            done[node] = None
        elif node not in done and node not in stop:
            pending.append((node, True))
            pending += [(operand, False) for operand in reversed(node.operands)]
    return list(done)


def words(node: Node) -> list[Node]:
    """What a node is wired from, or else the node itself. Constants are left out."""
    if isinstance(node, Slice | Extend | Concat):
        return list(dict.fromkeys(word for each in node.operands for word in words(each)))
    return [] if isinstance(node, Const | Unknown) else [node]


def substitute(roots: Iterable[Node], replacements: Mapping[Node, Node]) -> list[Node]:
    """The roots, with every use of a key changed to its value. Values are taken as they are."""
    roots, made = list(roots), dict(replacements)
    for node in cone(roots, replacements):
        made[node] = node.with_operands([made[operand] for operand in node.operands])
    return [made[root] for root in roots]


def truncated(root: Node, width: int) -> Node:
    """The low bits, from operators that are themselves that narrow wherever they can be."""
    made: dict[Node, Node] = {}
    pending = [root]
    while pending:
        node = pending[-1]
        passes = isinstance(node, Not | Bitwise | Add | Sub | Mul | Select | Shl | Extend)
        control = {Select: 0, Shl: 1}.get(type(node))
        data = [each for i, each in enumerate(node.operands) if i != control]
        if not passes or data[0].width <= width:
            made[pending.pop()] = Slice(node, 0, width)
        elif missing := [each for each in data if each not in made]:
            pending += missing
        else:
            narrow = [each if i == control else made[each] for i, each in enumerate(node.operands)]
            is_wiring = isinstance(node, Extend)
            made[pending.pop()] = narrow[0] if is_wiring else node.with_operands(narrow)
    return made[root]


def _check_widths(left: Node, right: Node) -> None:
    if left.width != right.width:
        raise ValueError(f"{left} has {left.width} bits, and {right} has {right.width}")


def _number(node: Const, signed: bool) -> int:
    return node.signed_value if signed else node.value


def _repeated(node: Node) -> Node | None:
    """The bit of which a node is nothing but copies."""
    bit = node.value if isinstance(node, Extend) and node.signed else node
    return bit if bit.width == 1 else None


def _pieces(node: Node) -> Iterator[Node]:
    if isinstance(node, Concat):
        yield from node.parts
    elif isinstance(node, Extend) and not _repeated(node):
        yield Slice(node, node.value.width, node.width - node.value.width)
        yield from _pieces(node.value)
    else:
        yield node


def _joined(high: Node, low: Node) -> Node | None:
    width = high.width + low.width
    match high, low:
        case Const(a), Const(b):
            return Const(a << low.width | b, width)
        case Unknown(), Unknown():
            return Unknown(width)
        case Slice(a, start), Slice(b, below) if a is b and start == below + low.width:
            return Slice(a, below, width)
    bit = _repeated(high)
    return Extend(bit, width, True) if bit and bit is _repeated(low) else None


def _unextended(left: Node, right: Node) -> tuple[Node, Node, bool] | None:
    """Both at the least width from which one extension gives them back."""
    extended = [each for each in (left, right) if isinstance(each, Extend)]
    if not extended or not all(isinstance(each, Extend | Const) for each in (left, right)):
        return None
    signed = any(each.signed for each in extended)
    cores = [unextended(each) for each in (left, right)]
    if not signed and any(by_sign for _, by_sign in cores):
        return None
    width = max(
        core.width + (signed and not by_sign and not is_zero(core)) for core, by_sign in cores
    )
    return (Slice(left, 0, width), Slice(right, 0, width), signed) if width < left.width else None


def _and_or_select(left: Node, right: Node) -> Node | None:
    """Masked values whose masks plainly exclude each other are a chain of selects."""
    first, second = _masked(left), _masked(right)
    if not (first and second) or not all(_exclude(s, t) for s, _ in first for t, _ in second):
        return None
    chain: Node = Const(0, left.width)
    for condition, value in reversed(first + second):
        chain = Select(condition, value, chain)
    return chain


def _masked(node: Node) -> list[tuple[Node, Node]]:
    """The conditions and values of a chain of selects that ends in zero."""
    arms: list[tuple[Node, Node]] = []
    width, (node, signed) = node.width, unextended(node)
    while isinstance(node, Select) and len(arms) < _MOST_ARMS:
        if is_zero(node.then):
            return [*arms, (Not(node.condition), Extend(node.otherwise, width, signed))]
        arms.append((node.condition, Extend(node.then, width, signed)))
        node = node.otherwise
    return arms if is_zero(node) else []


def _exclude(first: Node, second: Node) -> bool:
    for a in _factors(first):
        for b in _factors(second):
            match a, b:
                case Eq(x, Const() as i), Eq(y, Const() as j) if x is y and i is not j:
                    return True
                case _ if a is Not(b):
                    return True
    return False


def _factors(condition: Node, depth: int = 3) -> list[Node]:
    if depth and isinstance(condition, And):
        return [each for side in condition.operands for each in _factors(side, depth - 1)]
    return [condition]


def _shown(field: object, depth: int) -> str:
    match field:
        case Const(value, width):
            return f"{width}'d{value}"
        case Leaf(name):
            return name
        case Node() if not depth:
            return "..."
        case Node():
            fields = [getattr(field, name) for name in field.__match_args__]
            parts = field.parts if isinstance(field, Concat) else fields
            return f"{type(field).__name__}({', '.join(_shown(p, depth - 1) for p in parts)})"
    return str(field)
