"""Other values of a top's symbols, at which an edit must hold as well."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyslang
from pyslang import ast

from rtlevolve.core.errors import InputError
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.closure import closure, written
from rtlevolve.hdl.elaboration.conditions import PathConditions, Values
from rtlevolve.hdl.elaboration.elaborated import nodes
from rtlevolve.hdl.elaboration.hierarchy import instance_count, literal
from rtlevolve.hdl.elaboration.overrides import Macro, Variant, overridden
from rtlevolve.hdl.elaboration.symbols import NUMBER, STRING, SizedNumber, Symbol, codes, symbols
from rtlevolve.hdl.slang import parse

Options = Sequence[Variant]
"""One sample: the first that is legal stands for it."""

# A design that selects outside a vector was not written for these values.
_NOT_MEANT = (
    pyslang.Diags.IndexOOB,
    pyslang.Diags.RangeOOB,
    pyslang.Diags.RangeWidthOOB,
    pyslang.Diags.RangeSelectReversed,
)
_SIGNALS = (ast.SymbolKind.Net, ast.SymbolKind.Variable)
FEW_INSTANCES = 32
_LARGEST_DOUBLED = 32
_FEW_BITS, _MOST_GROWTH = 1024, 8
_MOST_CHOICES = 8
_RESET_MACRO = re.compile(
    r"edge\s+\w+\s*`(\w+)\s*\)\s*(?:begin\s*(?::\s*\w+)?)?\s*if\s*\(\s*([!~]?)\s*(\w+)\s*\)"
)
_ATOMS = {"byte": 8, "shortint": 16, "int": 32, "integer": 32, "longint": 64}
# A type, the left end of a range, the size of a cast, or a mask.
_FIXED = re.compile(rf"\b(?:{'|'.join(_ATOMS)})\b|\b\d+(?= ?: ?0 ?\]| ?' ?\()|'s?[hb] ?\w+")
_COUNTER_TYPE = re.compile(r"\bfor ?\( ?\w+")
_COUNTER = re.compile(r"\bfor ?\( ?(\w+) ?=")
_LOOP_HEADER = re.compile(r"\bfor ?\([^;]*;[^;]*;[^()]*\)")
_FAR = 1000
"""A count or an offset is also tried this many times as large."""


@dataclass(frozen=True)
class DesignSize:
    port_bits: int
    bits: int
    """Of all nets and variables."""
    instances: int


@functools.lru_cache(maxsize=32)
def spread(design: Design) -> tuple[Design, ...]:
    """The design at other legal values of its top's own parameters."""
    own = [each for each in symbols(design) if each.kind == "parameter"]
    turns = PathConditions(design, own, design.top).turns()
    samples = [*boundaries(design, own), *([set_to(own, v) for v in t.options] for t in turns)]
    found = (first_usable(design, options) for options in samples)
    return tuple(dict.fromkeys(overridden(design, variant) for variant in found if variant))


def boundaries(design: Design, chosen: Sequence[Symbol]) -> Iterator[Options]:
    """Each symbol odd, large and tiny, and then all at once. The most telling samples come first.

    One at a time, since a guard on one symbol would hide a missing guard on another.
    """
    by_name = {each.reference: each for each in chosen}
    labels = [[by_name[name] for name in group if name in by_name] for group in codes(design)]
    coded = {each for group in labels for each in group}
    groups = {each: _choices(design, each) for each in chosen if each not in coded}
    taken: dict[Symbol, list[Variant]] = {each: [] for each in groups}
    for row in itertools.zip_longest(*groups.values(), fillvalue=()):
        for symbol, values in zip(groups, row, strict=True):
            every: list[Variant] = [(symbol.set(value),) for value in values]
            options = [each for each in every if each not in taken[symbol]]
            if first := first_usable(design, options):
                taken[symbol].append(first)
                yield options[options.index(first) :]
    yield from ([variant] for group in labels for variant in _permuted(group))
    yield from ([each] for each in (all_at_once(design, chosen) if len(groups) > 1 else ()))


def past_fixed_widths(
    design: Design, edited: Design, chosen: Sequence[Symbol]
) -> Iterator[Options]:
    """An `int`, a `[63:0]` or a mask that an edit adds holds only until a width outgrows it."""
    texts = (_without_counters(closure(each).code) for each in (design, edited))
    old, new = (Counter(_FIXED.findall(code)) for code in texts)
    widest = max(map(_fixed_width, new - old), default=0)
    for symbol in (each for each in chosen if each.form == "number" and not each.members):
        is_beyond = symbol.number and 1 < 2 * symbol.number.value < widest
        if is_beyond and (value := symbol.spelled(widest + 2)):
            yield [(symbol.set(value),)]


def _without_counters(code: str) -> str:
    """Less the types of the variables that only the headers of loops set."""
    bodies = _LOOP_HEADER.sub("", code)
    for name in set(_COUNTER.findall(code)):
        if not re.search(rf"\b{name} ?(?:\[[^;=]*\] ?)?(?:[-+*|&^<>]*=(?!=)|\+\+|--|}})", bodies):
            code = re.sub(rf"\binteger {name} ?;", "", code)
    return _COUNTER_TYPE.sub("", code)


def _fixed_width(text: str) -> int:
    if text in _ATOMS:
        return _ATOMS[text]
    if text.strip().isdigit():
        return int(text) + 1
    number = SizedNumber.read(text)
    return number.value.bit_length() if number else 0


def all_at_once(design: Design, chosen: Sequence[Symbol]) -> list[Variant]:
    """As many symbols as can change together: first to odd values, and then to large ones."""
    variants: list[Variant] = [(), ()]
    coded = {name for group in codes(design) for name in group}
    for symbol in (each for each in chosen if each.reference not in coded):
        for row, values in enumerate(_choices(design, symbol)[:2]):
            more = first_usable(design, [(*variants[row], symbol.set(each)) for each in values])
            variants[row] = more or variants[row]
    return list(filter(None, variants))


def with_asynchronous_reset(design: Design) -> Iterator[Variant]:
    """A macro after an edge, as in ``@(posedge clk `ASYNC)``, picks the kind of reset."""
    found = closure(design)
    blocks = (
        m
        for node in found.modules.values()
        for m in _RESET_MACRO.finditer(written(found.parsed, node))
    )
    for macro, inverted, reset in dict.fromkeys(each.groups() for each in blocks):
        for body in ("", f"or {'negedge' if inverted else 'posedge'} {reset}"):
            variant: Variant = (Macro(macro, body),)
            yield from [variant] * (closure(overridden(design, variant)).code != found.code)


def beyond_type(symbol: Symbol) -> list[str]:
    """A sized value does not keep an untyped symbol from being given a larger, plain one."""
    is_open = symbol.form == "number" and not symbol.is_typed and symbol.number
    width = symbol.number.width if is_open and symbol.number else 0
    return [str((2 << width) + 3)] if 1 < width < 30 else []


def set_to(chosen: Sequence[Symbol], values: Values) -> Variant:
    spelled = (
        (each, each.spelled(values[each.reference])) for each in chosen if each.reference in values
    )
    return tuple(symbol.set(text) for symbol, text in spelled if text)


def first_usable(design: Design, options: Options) -> Variant | None:
    return next((each for each in options if is_usable(overridden(design, each), design)), None)


def is_usable(variant: Design, design: Design) -> bool:
    """Legal, and not too large: a width such as `1 << N` explodes when N doubles."""
    if not is_legal(variant, design):
        return False
    old, new = size(design), size(variant)
    return (
        new.port_bits <= max(_FEW_BITS, _MOST_GROWTH * old.port_bits)
        and new.bits <= _MOST_GROWTH * max(_FEW_BITS, old.bits)
        and new.instances <= max(2 * FEW_INSTANCES, 5 * old.instances)
    )


def shrunk(design: Design) -> Design:
    """An array at a small size, where it is cheap to vary."""
    if instance_count(design) <= FEW_INSTANCES:
        return design
    return min((design, *spread(design)), key=instance_count)


def is_legal(variant: Design, design: Design) -> bool:
    """Whether `variant` elaborates, and selects out of range nowhere that `design` does not."""
    new, old = _misfits(variant), _misfits(design)
    return new is not None and new <= (old or frozenset())


def elaborates(design: Design) -> bool:
    return _misfits(design) is not None


def adjustable(design: Design) -> Mapping[str, str | None]:
    """The top's parameters that an instance may set, in order, each with its literal value."""
    parsed = parse(design)
    return {str(p.name): literal(p) for p in parsed.top.body.parameters if not p.isLocalParam}


@functools.lru_cache(maxsize=512)
def size(design: Design) -> DesignSize:
    parsed = parse(design)
    widths = (each.type.bitstreamWidth for each in nodes(parsed.top, *_SIGNALS))
    ports = (port.type.bitstreamWidth for port in parsed.top.body.portList if hasattr(port, "type"))
    return DesignSize(sum(ports), sum(widths), instance_count(design))


@functools.lru_cache(maxsize=512)
def _misfits(design: Design) -> frozenset[str] | None:
    """None for a design that does not elaborate."""
    try:
        parsed = parse(design)
    except InputError:
        return None
    return frozenset(
        parsed.place(diagnostic.location)
        for diagnostic in parsed.compilation.getAllDiagnostics()
        if diagnostic.code in _NOT_MEANT
    )


def _choices(design: Design, symbol: Symbol) -> list[list[str]]:
    """For each sample a value, and others for where that is not legal or too large to prove."""
    number = symbol.number
    if number is None:
        return _bumped(symbol.text)
    if symbol.form == "type":
        widths = _around(number.width or 8)[:2]
        sign, other = ("signed " * each for each in (number.signed, not number.signed))
        types = [[f"logic {sign}[{n - 1}:0]" for n in group if n > 0] for group in widths]
        return [*types, [f"logic {other}[{max(number.width, 2) - 1}:0]"]]
    if symbol.form == "string":
        return [[text] for text in _strings(design, symbol) if text != symbol.text]
    groups = [[n] for n in symbol.members] or _numbers(design, symbol, number)
    spelled = ([symbol.spelled(n) for n in group if n != number.value] for group in groups)
    return [*([each for each in group if each] for group in spelled), beyond_type(symbol)]


def _numbers(design: Design, symbol: Symbol, number: SizedNumber) -> list[list[int]]:
    value, ones = number.value, (1 << number.width) - 1
    if symbol.fields:
        return [[value + (1 << low), value - (1 << low), value ^ 1 << low] for low in symbol.fields]
    # Nobody sets a package's constant or a macro for one instance, as they do to make it tiny.
    groups = _around(value)[: 3 if symbol.scope == design.top else 2]
    if value & (value - 1) and value > 0 and "$clog2" in closure(design).code:
        groups.append([1 << value.bit_length(), 1 << value.bit_length() - 1])
    if number.width != 32:
        groups.append([ones & ~value, value >> 1])  # A mask, perhaps.
    elif value >= 0 and (far := _far(design, symbol, value)):
        groups.append(far)
    return groups


def _around(value: int) -> list[list[int]]:
    if value in (0, 1):
        return [[1 - value], [3, 2]]
    below = value - 1 if value % 2 == 0 else value - 2
    large = [2 * value + 1, 2 * value] if value <= _LARGEST_DOUBLED else [value + 9]
    return [
        [below, value + 1, value // 2, 5, 3],
        [*large, value + value // 4, value + 1],
        [1, 2, 3, 4, value // 2],
    ]


def _far(design: Design, symbol: Symbol, value: int) -> list[int]:
    """For a number that sizes little or nothing, and counts no loop: one that needs more bits."""
    if re.search(rf"\bfor ?\([^;]*;[^;]*\b{re.escape(symbol.name)}\b", closure(design).code):
        return []
    value = max(value, 2)
    doubled = overridden(design, (symbol.set(str(2 * value + 1)),))
    if not elaborates(doubled) or size(doubled).bits - size(design).bits >= min(value, 32):
        return []
    return [_FAR * value + 1, 16 * value + 1, 2 * value + 1]


def _strings(design: Design, symbol: Symbol) -> list[str]:
    """Those that the code tests for, here or under another name, and one that it does not."""
    code = closure(design).code
    tested = re.findall(rf"[=!]= ?({STRING.pattern})|({STRING.pattern}) ?(?:[=!]=|:)", code)
    found = list(dict.fromkeys(a or b for a, b in tested))[:_MOST_CHOICES]
    return [*found, '"other"'] if found or symbol.kind == "macro" else []


def _bumped(text: str) -> list[list[str]]:
    """The text with each of its first numbers changed, and then with all of them changed."""

    def changed(found: re.Match[str], step: int) -> str:
        number = SizedNumber.read(found[0])
        return (
            number and number.value + step >= 0 and number.spelled(number.value + step)
        ) or found[0]

    def one(found: re.Match[str], step: int) -> str:
        return text[: found.start()] + changed(found, step) + text[found.end() :]

    if re.fullmatch(r"[\d.]+(?:e-?\d+)?", text, re.IGNORECASE):
        return [[repr(float(text) * factor + 1)] for factor in (0.3, 7.0)]
    numbers = list(NUMBER.finditer(text))[:_MOST_CHOICES]
    groups = [[one(found, step) for step in (1, -1)] for found in numbers]
    groups += [[NUMBER.sub(functools.partial(changed, step=step), text)] for step in (-1, 1)]
    return [[each for each in group if each != text] for group in groups]


def _permuted(labels: Sequence[Symbol]) -> Iterator[Variant]:
    """The codes of states or operations change places, since they must stay distinct."""
    texts = [each.text for each in labels]
    orders = (texts[1:] + texts[:1], texts[::-1], texts[1::-1] + texts[2:])
    for order in dict.fromkeys(map(tuple, orders)):
        if variant := tuple(s.set(t) for s, t in zip(labels, order, strict=True) if t != s.text):
            yield variant
