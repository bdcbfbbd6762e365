"""Respells legal code that read_slang would stop at or misread, in the tool's copy alone.

Each pass parses what the last one wrote, so changes nest, and `accepted` judges the result.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from rtlevolve.core.edit import Edit, Replacement
from rtlevolve.core.errors import InputError
from rtlevolve.core.text import TextFile
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.elaborated import (
    BOX,
    Code,
    Expression,
    InstanceSite,
    Statement,
    Symbol,
    code_of,
)
from rtlevolve.hdl.reading import respell_blocks as blocks
from rtlevolve.hdl.reading import respell_statements as each
from rtlevolve.hdl.reading import respell_two_state as two_state
from rtlevolve.hdl.reading import respell_unknowns as unknowns
from rtlevolve.hdl.reading.accepted import (
    SET_ASIDE,
    refuse_lost_signs,
    refuse_unaccepted,
    refuse_unsure_matches,
    refuse_wrapped_indices,
)
from rtlevolve.hdl.reading.changes import OURS, Respelling, replacements
from rtlevolve.hdl.reading.stubs import stubs
from rtlevolve.hdl.slang import parse

Respeller = Callable[[InstanceSite], list[Respelling]]
Respellings = Mapping[Any, Sequence[Respeller]]

_MOST_PASSES = 64
_RESPELLINGS: Respellings = {
    Symbol.ProceduralBlock: (
        blocks.idle_initial,
        blocks.nonblocking_start,
        blocks.read_back,
        blocks.leading_wait,
        blocks.qualified_edge,
        blocks.mixed_assignments,
        blocks.other_resets,
        blocks.unmentioned_resets,
    ),
    BOX: (each.real_parameters,),
    Symbol.Subroutine: (each.inout_formal,),
    Symbol.Parameter: (each.filling_parameter,),
    Symbol.Net: (each.special_net,),
    Statement.ExpressionStatement: (each.system_task,),
    Statement.RepeatLoop: (each.repeat,),
    Statement.DoWhileLoop: (each.do_while,),
    Statement.ForeverLoop: (each.forever,),
    Statement.ForLoop: (each.endless_for, each.step_after_jump),
    Statement.WhileLoop: (each.step_after_jump,),
    Statement.Block: (each.disabled_block,),
    Statement.Disable: (each.disabled_task,),
    Statement.Conditional: (each.long_chain, each.starting_if),
    Statement.Case: (each.starting_case, each.variable_member),
    Expression.Inside: (each.variable_member,),
    Expression.BinaryOp: (each.variable_pattern,),
    Expression.UnaryOp: (each.counted_element,),
    Expression.Assignment: (each.wide_stream_source,),
    Expression.ElementSelect: (each.signed_address,),
    Expression.Call: (each.unknown_test, each.inout_actual, each.resized_output),
}
# Legal, but the owner's own tools may stop at these or misread them, as read_slang does.
_UNPORTABLE: Mapping[Respeller, str] = {
    blocks.leading_wait: "a wait inside an always block",
    blocks.qualified_edge: "`iff`",
    blocks.mixed_assignments: "both `=` and `<=` to one variable",
    blocks.other_resets: "an asynchronous reset that is not written `if (reset) ... else ...`",
    each.inout_formal: "an inout argument",
    each.resized_output: "an output argument of another width",
    each.special_net: "a net that is no plain wire",
    each.repeat: "`repeat`",
    each.do_while: "`do ... while`",
    each.endless_for: "a `for` with no condition",
    each.step_after_jump: "a `break` ahead of a loop's step",
    each.disabled_block: "`disable`",
    each.disabled_task: "`disable`",
    each.starting_case: "a case that gives power-up values",
    each.variable_member: "`inside` with a signal or an array",
    each.variable_pattern: "`==?` with a signal",
    each.counted_element: "`++` or `--` of an element",
    each.wide_stream_source: "a stream that takes part of a value",
    each.unknown_test: "`$isunknown`",
    each.filling_parameter: "a parameter with no range that is '0 or '1",
}
# What these write holds only at their instance's parameter values.
_BY_VALUES = (blocks.other_resets, blocks.unmentioned_resets, each.settled_comparison)
_AS_SIMULATED: Respellings = {
    Statement.Case: (each.promise,),
    Expression.BinaryOp: (each.settled_comparison,),
}


@functools.lru_cache(maxsize=8)
def with_stubs(design: Design) -> Code:
    """The design as it is written, with every black box declared."""
    if not (declared := stubs(code := code_of(parse(design)))):
        return code
    try:
        return code_of(parse(_with_file(design, "stubs", declared)))
    except InputError as error:
        cause = "a black box with no source can be used only by its ports and plain parameters"
        raise InputError(cause, error.place, "add a file that declares it") from None


@functools.lru_cache(maxsize=8)
def respelled(design: Design) -> Code:
    """Raises InputError where what remains is not on the list of accepted constructs."""
    refuse_unsure_matches(with_stubs(design))
    refuse_lost_signs(with_stubs(design))
    refuse_wrapped_indices(with_stubs(design))
    code = _settled(with_stubs(design), _RESPELLINGS)
    refuse_unaccepted(code)
    return code


def unportable_forms(design: Design) -> set[tuple[str, str]]:
    """Those that the design has, with each place where one stands."""
    code = with_stubs(design)
    return {
        (_UNPORTABLE[respell], code.place(site.node))
        for kind, respellers in _RESPELLINGS.items()
        for respell in respellers
        for site in (code.sites[kind] if respell in _UNPORTABLE else ())
        if respell(site)
    }


def without_long_chains(design: Design) -> Design:
    """The one respelling that read_verilog needs too, when it simplifies nothing."""
    chains = {Statement.Conditional: (each.long_chain,)}
    return _settled(code_of(parse(design)), chains).parsed.design


def as_promised(design: Design) -> Code:
    """Also with each promise that synthesis believes in a form that read_slang does too."""
    return _settled(respelled(design), {Statement.Conditional: (each.promising_chain,)})


@functools.lru_cache(maxsize=8)
def as_simulated(design: Design) -> Code:
    """Also without the promises that only synthesis believes, such as `unique`."""
    return _settled(respelled(design), _AS_SIMULATED)


@functools.lru_cache(maxsize=8)
def with_x_as_simulated(design: Design, tested: frozenset[str] = frozenset()) -> Code:
    """Also with what becomes of an x spelled out, which is worth its cost only if there is one.

    `tested` holds the lines of the conditions that an x is known to reach.
    """

    def kept(code: Code) -> Iterator[list[Respelling]]:
        reached = unknowns.cases_on(tested, code, design)
        unmatched = functools.partial(unknowns.unmatched_case, reached=reached)
        yield from _agreed(code.sites[Statement.Case], (unmatched,))

    operators = {Expression.BinaryOp: (unknowns.ordered_comparison, unknowns.wide_product)}
    code = _repeated(_settled(as_simulated(design), operators), kept)
    if not (package := two_state.package(code)):
        return code

    def proposed(code: Code) -> Iterator[list[Respelling]]:
        return _agreed(two_state.places(code), (two_state.spelled_out,))

    return _repeated(_parsed(_with_file(code.parsed.design, "two-state", package)), proposed)


def _with_file(design: Design, name: str, text: str) -> Design:
    file = TextFile(f"{OURS}{name}.sv", text)
    return replace(design, files=(*design.files, file), roots=(*design.roots, file.path))


def _settled(code: Code, respellings: Respellings) -> Code:
    def proposed(code: Code) -> Iterator[list[Respelling]]:
        for kind, respellers in respellings.items():
            yield from _agreed(code.sites[kind], respellers)

    return _repeated(code, proposed)


def _repeated(code: Code, proposed: Callable[[Code], Iterable[list[Respelling]]]) -> Code:
    for _ in range(_MOST_PASSES):
        before, code = code, _changed(code, list(proposed(code)))
        if code is before:
            break
    return code


def _agreed(
    sites: Iterable[InstanceSite], respellers: Sequence[Respeller]
) -> Iterator[list[Respelling]]:
    """For each piece of text, what all its instances that need a change agree on."""
    options: defaultdict[Any, list[list[Respelling]]] = defaultdict(list)
    everywhere: defaultdict[Any, list[list[Respelling]]] = defaultdict(list)
    for site in sites:
        proposals = ((respell, changes) for respell in respellers if (changes := respell(site)))
        respell, changes = next(proposals, (None, []))
        if respell in _BY_VALUES or not changes:
            everywhere[site.node.syntax].append(changes)
        else:
            options[changes[0].start, changes[-1].end].append(changes)
    groups = (*options.values(), *everywhere.values())
    return (first for first, *rest in groups if first and rest == [first] * len(rest))


def _changed(code: Code, proposals: list[list[Respelling]]) -> Code:
    """Inner changes go first. One that overlaps them is proposed again in the next pass."""
    groups = {tuple(replacements(code.parsed, changes)) for changes in proposals if changes}
    taken: defaultdict[str, list[tuple[int, int, tuple[Replacement, ...]]]] = defaultdict(list)
    spans = [(min(r.start for r in g), max(r.end for r in g), g) for g in groups if g]
    for start, end, group in sorted(spans, key=lambda span: (span[1] - span[0], span)):
        if not any(a < end and start < b for a, b, _ in taken[group[0].path]):
            taken[group[0].path].append((start, end, group))
    if not taken:
        return code
    ordered = (change for file in taken.values() for *_, group in sorted(file) for change in group)
    design = code.parsed.design
    return _parsed(design.with_texts(Edit(tuple(ordered), "respell").apply(design.texts)))


def _parsed(design: Design) -> Code:
    try:
        return code_of(parse(design))
    except InputError as error:
        cause = "this code is legal, but could not be put in a form that Yosys reads"
        raise InputError(cause, error.place, f"write it more plainly, {SET_ASIDE}") from None
