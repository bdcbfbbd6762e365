"""The uses of an edited module that its sources allow, beyond those of the run."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Literal

import pyslang

from rtlevolve.core.errors import InputError, ToolError, ToolTimeoutError
from rtlevolve.equiv.screen.extent import edited_modules
from rtlevolve.equiv.uses.cases import Case, Contract
from rtlevolve.hdl import macros
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration import free_inputs
from rtlevolve.hdl.elaboration.branches import only_watches, other_branches
from rtlevolve.hdl.elaboration.closure import closure
from rtlevolve.hdl.elaboration.conditions import PathConditions, Turn, Values
from rtlevolve.hdl.elaboration.hierarchy import module_uses
from rtlevolve.hdl.elaboration.instances import elaborated_values, written_values
from rtlevolve.hdl.elaboration.overrides import (
    BlackBoxes,
    Branches,
    Declared,
    Override,
    Parameter,
    Variant,
    WithoutInactiveText,
    WithoutObservers,
    overridden,
    settable_names,
)
from rtlevolve.hdl.elaboration.parameters import (
    Options,
    all_at_once,
    beyond_type,
    boundaries,
    elaborates,
    first_usable,
    is_legal,
    is_usable,
    past_fixed_widths,
    set_to,
    shrunk,
    size,
    with_asynchronous_reset,
)
from rtlevolve.hdl.elaboration.symbols import Symbol, detached, following, open_defaults, symbols
from rtlevolve.hdl.reading.build import build_system
from rtlevolve.hdl.reading.clocking import Clocking
from rtlevolve.hdl.slang import parse, undefined_modules
from rtlevolve.hdl.sources.limits import refuse_oversized

_MOST_BITS = 1 << 17
"""In all the signals of a sample that a condition calls for."""
_INCOHERENT = (
    pyslang.Diags.UndeclaredIdentifier,
    pyslang.Diags.TypoIdentifier,
    pyslang.Diags.Redefinition,
    pyslang.Diags.RedefinitionDifferentType,
    pyslang.Diags.FatalTask,
    pyslang.Diags.ErrorTask,
    pyslang.Diags.StaticAssert,
)


@dataclass(frozen=True)
class Sample:
    """The edit must be proved at one of the options, unless the original is illegal at all."""

    base: Design
    options: Options
    why: Literal["boundary", "condition", "instance", "branches", "free"]
    earlier: tuple[Branches, ...] = ()
    """The other branches that the edit has been proved in by now."""

    def cases(self, contract: Contract) -> Iterator[Case]:
        """Raises InputError, at the end, if the sample is legal but cannot be read."""
        errors, is_read = [], False
        for variant in filter(self._is_legal, map(self._boxed, self.options)):
            if isinstance(case := _case(contract, self.base, variant, self.why), Case):
                is_read = True
                yield case
            else:
                errors.append(case)
        for error in () if is_read else errors:
            if self._is_needed() or not isinstance(error, InputError | ToolTimeoutError):
                raise error

    def _boxed(self, variant: Variant) -> Variant:
        if elaborates(design := overridden(self.base, variant)):
            return variant
        missing = set(undefined_modules(closure(design).parsed)) - set(design.blackboxes)
        return (*variant, BlackBoxes(tuple(sorted(missing)))) if missing else variant

    def _is_legal(self, variant: Variant) -> bool:
        design = overridden(self.base, variant)
        match self.why:
            case "boundary":
                return is_usable(design, self.base)
            case "branches":
                return not _is_incoherent(design, self.base)
            case "instance":
                return _is_within_limits(design)
        if not _is_within_limits(design) or not is_legal(design, self.base):
            return False
        own = size(self.base).bits if elaborates(self.base) else 0
        return size(design).bits <= max(_MOST_BITS, 8 * own)

    def _is_needed(self) -> bool:
        """Values of our own at which the original makes no circuit are no use of it."""
        if self.why == "branches":
            design = overridden(self.base, self.options[0][:1])
            others = filter(elaborates, (each.apply(self.base) for each in self.earlier))
            return not any(only_watches(each, design) for each in chain([self.base], others))
        return self.why == "instance"


def samples(contract: Contract, parent: Design, child: Design) -> Iterator[Sample]:
    """Lazily, and those that catch the most first."""
    for module in edited_modules(parent, child):
        uses = [use.as_top(parent) for use in module_uses(parent) if use.module == module]
        alone = replace(parent, top=module, parameters=())
        use = min(uses, key=lambda each: (each.top != module, size(each).bits))
        for variant in elaborated_values(contract.design, module):
            yield Sample(alone, [variant], "instance")
            if use.top != module and not elaborates(overridden(alone, variant)):
                # With an interface port it is no top, so it takes those values where it stands.
                given = (_declared(each, module) for each in variant)
                yield Sample(use, [tuple(given)], "condition")
        for variant in written_values(contract.design, module):
            yield Sample(alone, [variant], "condition")
        base = shrunk(following(use))
        yield from _of_base(contract, base, base.with_texts(child.texts), module)
        if alone not in uses and elaborates(alone) and is_usable(alone, base):
            yield Sample(alone, [()], "boundary")


def _declared(given: Override, module: str) -> Override:
    return (
        Declared(module, given.name, given.value, given.name)
        if isinstance(given, Parameter)
        else given
    )


def _of_base(contract: Contract, base: Design, edited: Design, module: str) -> Iterator[Sample]:
    if not elaborates(edited):
        yield Sample(base, [()], "boundary")
        return
    choices = other_branches(base, edited)
    branches = [_in_branches(base, each, choices[:n]) for n, each in enumerate(choices)]
    yield from branches
    yield from (Sample(base, [each], "boundary") for each in with_asynchronous_reset(base))
    chosen = _symbols(base, edited, module)
    if chosen:
        yield from _of_values(contract, base, edited, module, chosen)
    if base.top == module and (derived := open_defaults(base)):
        old = detached(base)
        new = old.with_texts(edited.texts)
        own = [each for each in _symbols(old, new, module) if each.reference in derived]
        yield from _of_values(contract, old, new, module, own) if own else ()
    for sample in branches:
        # Under other branches, values may mean something else, and there may be more of them.
        taken = sample.options[0]
        old, new = (overridden(sample.base.with_texts(d.texts), taken) for d in (base, edited))
        if elaborates(old) and elaborates(new) and not only_watches(base, old):
            for each in _of_values(contract, old, new, module, _symbols(old, new, module), chosen):
                yield Sample(sample.base, [(*taken, *option) for option in each.options], each.why)


def _symbols(base: Design, edited: Design, module: str) -> list[Symbol]:
    """An edit may start to use a macro or a constant. A parameter that it adds, no use sets."""
    found = [closure(each).modules.get(module) for each in (base, edited)]
    old, new = (set(settable_names(each)) if each else set() for each in found)
    kept = (s for s in symbols(edited, (module,)) if s.scope != module or s.name not in new - old)
    both = (*kept, *symbols(base, (module,)))
    return list({each.reference: each for each in both}.values())


def _of_values(
    contract: Contract,
    base: Design,
    edited: Design,
    module: str,
    chosen: Sequence[Symbol],
    sampled: Sequence[Symbol] = (),
) -> Iterator[Sample]:
    """Those that were `sampled` one by one under other branches are only changed all at once."""
    conditions = [PathConditions(design, chosen, module) for design in (edited, base)]
    turns = [turn for each in conditions for turn in each.turns()]
    free = _free(contract, base, edited, chosen) if base.top == module else None
    freed = free.symbols if free else ()
    rest = [each for each in chosen if each not in freed]
    known = {each.reference for each in sampled}
    # A stand-in must not slip out from under a guard.
    loose = [
        each for each in rest if each.number and not conditions[0].is_pinned(each.reference, {})
    ]
    if free:
        yield from _with_free(base, free, chosen, turns, conditions[0])
    together = [[each] for each in all_at_once(base, rest)] if known else []
    fresh = [each for each in rest if each.reference not in known]
    for options in chain(boundaries(base, fresh), together, past_fixed_widths(base, edited, fresh)):
        yield Sample(base, [*options, *_narrowed(base, options[0], loose)], "boundary")
    for turn in turns:
        options = [set_to(chosen, values) for values in turn.options]
        yield Sample(base, [*options, *_narrowed(base, options[0], loose)], "condition")
    if free and not free.tests:
        yield from (Sample(base, [(*each, free)], "free") for each in all_at_once(base, rest)[:1])
    for symbol in (each for each in freed if each.reference not in known):
        yield Sample(base, [(symbol.set(value),) for value in beyond_type(symbol)], "boundary")
        # A second check, of the text as it is written.
        yield Sample(base, next(boundaries(base, [symbol]), []), "boundary")


def _in_branches(base: Design, choice: Branches, earlier: tuple[Branches, ...]) -> Sample:
    variant = (choice, WithoutInactiveText())
    found = closure(choice.apply(base))
    declared = settable_names(found.modules[base.top]) if base.top in found.modules else []
    base = replace(base, parameters=tuple(p for p in base.parameters if p[0] in declared))
    return Sample(base, [variant, (*variant, WithoutObservers())], "branches", earlier)


def _narrowed(base: Design, variant: Variant, chosen: Sequence[Symbol]) -> list[Variant]:
    """The same values on a narrower datapath, where a multiplier is easier to prove."""
    changed = {name for each in variant for name in each.names}
    narrow = tuple(each for each in _narrow(base, tuple(chosen)) if not changed & {*each.names})
    return [(*variant, *narrow)] if narrow and variant else []


@functools.lru_cache(maxsize=8)
def _narrow(base: Design, chosen: tuple[Symbol, ...]) -> Variant:
    found: Variant = ()
    for symbol in chosen:
        if symbol.kind == "parameter" and symbol.number and 6 < symbol.number.value <= 512:
            values = filter(None, map(symbol.spelled, (5, 4, 8)))
            smaller = first_usable(base, [(*found, symbol.set(value)) for value in values])
            bits = [size(overridden(base, each)).port_bits for each in (found, smaller or found)]
            found = smaller if smaller and bits[1] < bits[0] else found
    return found


def _free(
    contract: Contract, base: Design, edited: Design, chosen: Sequence[Symbol]
) -> free_inputs.FreeSymbols | None:
    """As many symbols as both designs can take as inputs."""
    plain = free_inputs.value_only(edited, free_inputs.value_only(base, chosen))
    if not plain:
        return None
    clock = _only_edge(contract.case(base, in_use=False).clocking)

    def freed(some: Sequence[Symbol]) -> free_inputs.FreeSymbols | None:
        tests = (test for each in (base, edited) for test in free_inputs.generate_tests(each, some))
        free = free_inputs.FreeSymbols(tuple(some), tuple(dict.fromkeys(tests)), clock)
        return free if some and all(_reads(free.apply(each)) for each in (base, edited)) else None

    return freed(plain) or (freed([s for s in plain if freed([s])]) if len(plain) > 1 else None)


def _with_free(
    base: Design,
    free: free_inputs.FreeSymbols,
    chosen: Sequence[Symbol],
    turns: Sequence[Turn],
    conditions: PathConditions,
) -> Iterator[Sample]:
    """Once for each choice of generate branches that the free symbols can make."""

    def freed(values: Values) -> Variant:
        left = tuple(s for s in free.symbols if not conditions.is_pinned(s.reference, values))
        return (*set_to(chosen, values), *[replace(free, symbols=left)] * bool(left))

    yield Sample(base, [freed({})], "free")
    for turn in turns:
        if turn.generates and turn.options[-1]:
            yield Sample(base, [freed(values) for values in turn.options], "free")


def _only_edge(clocking: Clocking) -> str | None:
    if len(clocking.clocks) != 1:
        return None
    clock = clocking.clocks[0]
    return f"{'posedge' if 'rising' in clock.edges else 'negedge'} {clock.name}"


def _reads(design: Design) -> bool:
    try:
        parse(design)
        build_system(design)
    except InputError:
        return False
    return True


def _is_incoherent(design: Design, base: Design) -> bool:
    """Whether the sources were not meant to be read this way. A missing file does not show that."""
    parsed = closure(design).parsed
    errors = [each for each in parsed.compilation.getAllDiagnostics() if each.isError()]
    known = {f"`{d.name}" for text in base.texts.values() for d in macros.definitions(text)}
    if any(e.code == pyslang.Diags.UnknownDirective and e.args[0] in known for e in errors):
        return True
    return bool(errors) and all(each.code in _INCOHERENT for each in errors)


def _is_within_limits(design: Design) -> bool:
    try:
        refuse_oversized(design)
    except InputError:
        return False
    return True


@functools.lru_cache(maxsize=256)
def _case(
    contract: Contract, base: Design, variant: Variant, why: str
) -> Case | InputError | ToolError:
    # Free inputs are no clocks or resets, and leave those as they are.
    fixed = tuple(each for each in variant if not isinstance(each, free_inputs.FreeSymbols))
    try:
        parse(design := overridden(base, variant))
        build_system(design)
        return replace(contract.case(base, fixed, in_use=why == "instance"), variant=variant)
    except (InputError, ToolError) as error:
        return error.with_traceback(None)
