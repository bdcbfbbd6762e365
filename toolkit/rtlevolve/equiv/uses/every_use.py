"""Proves an edit for every use that its sources allow."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from rtlevolve.core.edit import Json
from rtlevolve.core.errors import InputError, ToolTimeoutError
from rtlevolve.equiv import check
from rtlevolve.equiv.screen.extent import edited_modules, overreach
from rtlevolve.equiv.uses.cases import Case, Contract
from rtlevolve.equiv.uses.coverage import changed_branches, elaborated_branches
from rtlevolve.equiv.uses.sampling import Sample, samples
from rtlevolve.equiv.uses.unsolved import changed_arms, taken_arms
from rtlevolve.equiv.verdict import Different, Proved, Refused, Undecided, Verdict
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.free_inputs import FreeSymbols
from rtlevolve.hdl.elaboration.parameters import set_to, size
from rtlevolve.hdl.elaboration.symbols import SizedNumber
from rtlevolve.hdl.reading.build import build_system
from rtlevolve.hdl.reading.clocking import Clocking

Prover = Callable[[Case, Design, float], Verdict]
"""Decides a case against its rewrite, within some seconds."""
Finding = tuple[Case, Verdict]

SAMPLE_SECONDS = 5.0
"""For a sample that a narrower one can stand in for."""


def uncached(hints: Json) -> Prover:
    return lambda case, rewrite, seconds: check.check(
        case.gold, rewrite, case.clocking, hints, seconds, as_synthesised=case.in_use, as_patch=True
    )


def prove_every_use(
    contract: Contract, parent: Design, child: Design, seconds: float, prove: Prover
) -> Iterator[Finding]:
    """The edit holds if every verdict is Proved. They end at the first that is not."""
    for case, verdict in _Proof(contract, parent, child, seconds, prove).findings():
        yield case, verdict
        if not isinstance(verdict, Proved):
            return


def refute(case: Case, child: Design, hints: Json) -> Different | Refused | None:
    """The screen and a short simulation."""
    if isinstance(rewrite := _rewrite(case, child), Refused):
        return rewrite
    return check.refute(case.gold, rewrite, case.clocking, hints, as_patch=True)


@dataclass
class _Proof:
    contract: Contract
    parent: Design
    child: Design
    seconds: float
    prove: Prover
    proved: dict[Design, bool] = field(default_factory=dict)
    """Each with whether it was proved as one in use, which asks more."""
    too_wide: float = math.inf
    """The fewest port bits at which the proof of a sample has run out of time."""

    def findings(self) -> Iterator[Finding]:
        parent, child = self.parent, self.child
        own = self.contract.case(parent, in_use=True)
        if reason := overreach(parent, child):
            yield own, Refused(reason)
        edited = edited_modules(parent, child)
        old = {b for name in edited for b in changed_branches(parent, child, name, is_edit=False)}
        new = {b for name in edited for b in changed_branches(child, parent, name, is_edit=True)}
        left = {arm for name in edited for arm in changed_arms(parent, child, name)}
        added = {arm for name in edited for arm in changed_arms(child, parent, name)}
        for case, verdict in self._cases():
            yield case, verdict
            self.proved[case.gold] = case.in_use
            old -= elaborated_branches(case.gold) if old else set()
            new -= elaborated_branches(case.rewrite(child)) if new else set()
            left -= taken_arms(case.gold) if left else set()
            added -= taken_arms(case.rewrite(child)) if added else set()
        for place, _ in sorted(old) + sorted(new):
            yield own, Undecided(f"{place}: no value was found that takes this generate branch")
        for place, *_ in sorted(left) + sorted(added):
            cause = "no value that was tried takes a changed branch of this condition"
            fix = "which depends on a function; give such values with --parameter-set"
            yield own, Undecided(f"{place}: {cause}, {fix}")

    def _cases(self) -> Iterator[Finding]:
        first, *rest = self.contract.required(self.parent, self.child)
        yield first, self._verdict(first, self.seconds)
        # Samples are small and catch the most, so they go before the whole design.
        for sample in samples(self.contract, self.parent, self.child):
            try:
                finding = self._sampled(sample)
            except (InputError, ToolTimeoutError) as error:
                case = Case(sample.base, Clocking(), False, sample.options[0])
                finding = case, Undecided(f"the original cannot be read: {error.headline}")
            yield from [finding] if finding else []
        for case in rest:
            if not self.proved.get(case.gold) or case.gold == self.parent:
                yield case, self._verdict(case, self.seconds)

    def _sampled(self, sample: Sample) -> Finding | None:
        """A narrower datapath may stand in for one whose arithmetic is too hard to prove.

        Nothing else may: a proof that runs out of time may be hiding a fault many cycles deep.
        """
        cases = sample.cases(self.contract)
        if (case := next(cases, None)) is None:
            return None
        while case.gold not in self.proved:
            if case.in_use or sample.why in ("free", "branches"):
                return self._confirmed(case, self._verdict(case, self.seconds))
            bits, verdict = size(case.gold).port_bits, None
            if bits < self.too_wide:
                verdict = self._verdict(case, min(SAMPLE_SECONDS, self.seconds))
                if not (isinstance(verdict, Undecided) and verdict.timed_out):
                    return case, verdict
            narrower = (each for each in cases if size(each.gold).port_bits < bits)
            if not _is_arithmetic(case) or (stand_in := next(narrower, None)) is None:
                is_final = verdict is not None and self.seconds <= SAMPLE_SECONDS
                return case, verdict if verdict and is_final else self._verdict(case, self.seconds)
            # With no time, the check is still a screen and a simulation.
            if isinstance(found := verdict or self._verdict(case, 0), Different | Refused):
                return case, found
            self.too_wide, case = min(self.too_wide, bits), stand_in
        return None

    def _confirmed(self, case: Case, verdict: Verdict) -> Finding:
        """A counterexample with free inputs counts once the design fails at those very values."""
        *fixed, free = case.variant or (None,)
        if (
            not isinstance(free, FreeSymbols)
            or not isinstance(verdict, Different)
            or not verdict.trace
        ):
            return case, verdict
        start = ((name, SizedNumber.read(text)) for name, text in verdict.trace.gold_start.items())
        signals = {name: number.value for name, number in start if number}
        values = free.values_in({**signals, **verdict.trace.moments[-1].inputs})
        exact = replace(case, variant=(*filter(None, fixed), *set_to(free.symbols, values)))
        if isinstance(found := self._verdict(exact, self.seconds), Different):
            return exact, found
        return case, Undecided(verdict.reason)

    def _verdict(self, case: Case, seconds: float) -> Verdict:
        rewrite = _rewrite(case, self.child)
        return rewrite if isinstance(rewrite, Refused) else self.prove(case, rewrite, seconds)


def _rewrite(case: Case, child: Design) -> Design | Refused:
    try:
        return case.rewrite(child)
    except InputError as error:
        return Refused(error.headline)


def _is_arithmetic(case: Case) -> bool:
    system = build_system(case.gold)
    return not system.flops or any(each.operator == "*" for each in system.graph.operations)
