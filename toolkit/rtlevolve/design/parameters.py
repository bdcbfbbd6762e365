"""Other legal values of a top's parameters, at which an edit must hold as well."""

import functools
import itertools
import re
from collections.abc import Iterator, Mapping
from typing import Any

import pyslang
from pyslang import syntax

from rtlevolve.core.errors import InputError
from rtlevolve.design import lexical
from rtlevolve.design.design import Design
from rtlevolve.design.hierarchy import instance_count, literal, module_spans
from rtlevolve.design.slang import parse

# A design that selects outside a vector was not written for these values.
_NOT_MEANT = (
    pyslang.Diags.IndexOOB,
    pyslang.Diags.RangeOOB,
    pyslang.Diags.RangeWidthOOB,
    pyslang.Diags.RangeSelectReversed,
)
_LARGEST_SIZE = 64
"""Above this a parameter is a count or a constant, and doubling it would only cost time."""
FEW_INSTANCES = 32
_MOST_MENTIONED = 6
_FEW_PORT_BITS, _MOST_GROWTH = 1024, 8


@functools.lru_cache(maxsize=32)
def spread(design: Design) -> tuple[Design, ...]:
    """The design with one parameter changed at a time, and then with all of them changed.

    Each parameter is tried tiny, odd and large, and at the values that the module's text
    compares it with. One at a time, since a guard on one parameter would hide a missing guard
    on another. The most telling sets come first.
    """
    choices = {name: _legal_values(design, name, groups) for name, groups in _choices(design)}
    singles = [
        {name: value}
        for values in itertools.zip_longest(*choices.values())
        for name, value in zip(choices, values, strict=True)
        if value is not None
    ]
    together = [
        {name: values[end] for name, values in choices.items() if values} for end in (0, -1)
    ]
    found = map(design.with_parameters, singles)
    combined = (design.with_parameters(values) for values in together if len(values) > 1)
    return tuple(dict.fromkeys([*found, *(d for d in combined if is_legal(d, design))]))


def shrunk(design: Design) -> Design:
    """An array at a small size, where it is cheap to vary."""
    if instance_count(design) <= FEW_INSTANCES:
        return design
    return min((design, *spread(design)), key=instance_count)


def is_legal(variant: Design, design: Design) -> bool:
    """Whether `variant` elaborates, and selects out of range nowhere that `design` does not."""
    try:
        return _misfits(variant) <= _misfits(design)
    except InputError:
        return False


def adjustable(design: Design) -> Mapping[str, str | None]:
    """The top's parameters that an instance may set, in order, each with its literal value."""
    parsed = parse(design)
    return {str(p.name): literal(p) for p in parsed.top.body.parameters if not p.isLocalParam}


@functools.lru_cache(maxsize=64)
def _misfits(design: Design) -> frozenset[str]:
    parsed = parse(design)
    return frozenset(
        parsed.place(diagnostic.location)
        for diagnostic in parsed.compilation.getAllDiagnostics()
        if diagnostic.code in _NOT_MEANT
    )


def _legal_values(design: Design, name: str, groups: list[list[str]]) -> list[str]:
    """The first of each group that is legal and new."""
    values: list[str] = []
    for group in groups:
        fresh = (value for value in group if value not in values)
        values += itertools.islice(
            (v for v in fresh if _is_worth_trying(design.with_parameters({name: v}), design)), 1
        )
    return values


def _is_worth_trying(variant: Design, design: Design) -> bool:
    """A width such as `1 << N` explodes when N doubles."""
    return is_legal(variant, design) and _port_bits(variant) <= max(
        _FEW_PORT_BITS, _MOST_GROWTH * _port_bits(design)
    )


def _port_bits(design: Design) -> int:
    ports = parse(design).top.body.portList
    return sum(port.type.bitWidth for port in ports if hasattr(port, "type"))


def _choices(design: Design) -> Iterator[tuple[str, list[list[str]]]]:
    parsed = parse(design)
    span = module_spans(design).get(design.top)
    text = lexical.without_comments(design.texts[span.path][span.start : span.end]) if span else ""
    codes = _state_codes(parsed.top.body) - dict(design.parameters).keys()
    for parameter in parsed.top.body.parameters:
        name = str(parameter.name)
        if parameter.isLocalParam or name in codes or not _is_used(name, text):
            continue
        if strings := re.findall(rf'\b{re.escape(name)}\s*[=!]==?\s*("[\w.-]*")', text):
            yield name, [[string] for string in dict.fromkeys(strings)]
        elif (stated := literal(parameter)) is not None:
            value = int(parameter.value.value)
            groups = [*([n] for n in _mentioned(name, text)), *_around(value)]
            yield name, [_spelt(group, parameter, stated) for group in groups]


def _is_used(name: str, text: str) -> bool:
    return not text or len(re.findall(rf"\b{re.escape(name)}\b", text)) > 1


def _around(value: int) -> list[list[int]]:
    """Odd, tiny and large, each with stand-ins for where it is not legal."""
    if value in (0, 1):
        return [[1 - value], [3, 2]]
    below = value - 1 if value % 2 == 0 else value - 2
    large = [2 * value + 1, 2 * value] if 0 < value <= _LARGEST_SIZE // 2 else [value + 9]
    return [[below, value + 1, value // 2], [1, 2, 3, 4, value // 2], [*large, value + 1]]


def _mentioned(name: str, text: str) -> list[int]:
    """Values on both sides of each comparison, so that every generate branch is met."""
    number = r"(?:\d*'[sS]?[dD])?(\d+)\b(?!')"
    values = []
    for operator, digits in re.findall(rf"\b{re.escape(name)}\s*([=!]==?|[<>]=?)\s*{number}", text):
        beyond = {"<": -1, ">=": -1, ">": 1, "<=": 1}.get(operator, 0)
        values += [int(digits), int(digits) + beyond]
    for arms in re.findall(rf"(?s)\bcase\s*\(\s*{re.escape(name)}\s*\)(.*?)\bendcase", text):
        values += map(int, re.findall(rf"(?m)^\s*{number}\s*[:,]", arms))
    return [value for value in dict.fromkeys(values) if value >= 0][:_MOST_MENTIONED]


def _spelt(numbers: list[int], parameter: Any, stated: str) -> list[str]:
    """In the parameter's own width, without those that it cannot hold or already has."""
    if parameter.type.isEnum:
        members = {int(member.value.value) for member in parameter.type.canonicalType}
        numbers = [number for number in numbers if number in members]
    base, based, _ = stated.partition("h")
    if based:
        limit = 1 << parameter.value.value.bitWidth
        spelt = [f"{base}h{number:x}" for number in numbers if 0 <= number < limit]
    else:
        spelt = [str(number) for number in numbers if abs(number) < 1 << 31]
    return [value for value in spelt if value != stated]


def _state_codes(body: Any) -> set[str]:
    """Before `localparam`, the codes of a state machine were written as body parameters."""
    labels: set[str] = set()

    def note(item: Any) -> None:
        labels.update(str(label).split()[-1] for label in item.expressions if str(label).strip())

    body.syntax.visit(lookup_table={syntax.SyntaxKind.StandardCaseItem: note})
    return {str(p.name) for p in body.parameters if p.isBodyParam and p.name in labels}
