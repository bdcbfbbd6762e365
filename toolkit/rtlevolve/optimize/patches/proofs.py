"""Records proofs as they are made, and makes them again from a run folder."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from rtlevolve.core.candidate import Step
from rtlevolve.core.edit import Json, Texts
from rtlevolve.core.wording import one_line
from rtlevolve.equiv.cosim.check import confirmed
from rtlevolve.equiv.screen.probes import with_probes
from rtlevolve.equiv.uses.cases import Case, Contract
from rtlevolve.equiv.uses.every_use import prove_every_use, uncached
from rtlevolve.equiv.verdict import Different, Proved, Refused, Undecided, Verdict
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.reading.clocking import Clocking
from rtlevolve.hdl.sources.load import parse_parameter
from rtlevolve.report.chain import CHAIN, Chain, Link
from rtlevolve.report.folder import RESULT, damaged, read_versioned
from rtlevolve.report.result import Record, read_result

_EXIT_CODES = {Proved: 0, Different: 1, Refused: 2, Undecided: 3}


def proof_record(design: Design, clocking: Clocking, verdict: Proved) -> Json:
    """One entry of a step's `evidence["proofs"]`. It has no time in it, so that a run repeats."""
    assumed = verdict.assumptions
    conditions = [*assumed.start, *(f"{name} is kept, and not judged" for name in assumed.frozen)]
    conditions += (f"it holds only if {each} in every cycle" for each in assumed.assumed)
    return {
        "top": design.top,
        "parameters": dict(design.parameters),
        "clocking": clocking.to_json(),
        "values": dict(assumed.parameters),
        "engines": list(verdict.engines),
        "conditions": conditions,
        "assumed": list(assumed.assumed),
        "new_power_up_states": assumed.new_power_up_states,
    }


def needs_assumptions(steps: Iterable[Step]) -> bool:
    proofs = (proof for step in steps for proof in step.evidence.get("proofs", ()))
    return any(proof.get("assumed") for proof in proofs)


@dataclass(frozen=True)
class Checked:
    subject: str
    title: str
    case: Case
    verdict: Verdict

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES[type(self.verdict)]

    def describe(self) -> str:
        headline = self.verdict.describe().partition("\n")[0]
        return one_line(f"{self.subject}, {self.case.describe()}: {headline}")

    def to_json(self) -> Json:
        gold = self.case.gold
        case = {"top": gold.top, "parameters": dict(gold.parameters), "case": self.case.describe()}
        return {"of": self.subject, "title": self.title, **case, **self.verdict.to_json()}


Observer = Callable[[Checked], None]


class _Stated(Record):
    """What the user told the run. All that the run worked out for itself is worked out again."""

    parameter_sets: tuple[tuple[str, ...], ...] = ()
    clocks: tuple[str, ...] = ()
    resets: tuple[str, ...] = ()
    reset_cycles: int | None = None
    testbench: str | None = None
    harness: str | None = None


def contract_of(folder: Path, chain: Chain, note: Callable[[str], None]) -> Contract:
    try:
        stated = _Stated.model_validate(read_result(folder).settings)
    except ValidationError:
        raise damaged(folder / RESULT, "its settings are not those of a run") from None
    sets = tuple(tuple(map(parse_parameter, values)) for values in stated.parameter_sets)
    design = chain.design
    if read_versioned(folder / CHAIN)["version"] == 1:
        # That format does not record what the benches reach into.
        benches: list[str | None] = []
        for name in (stated.testbench, stated.harness):
            places = (base / name for base in (Path(), folder / chain.started_in) if name)
            benches.append(next((str(place) for place in places if place.is_file()), None))
            if name and not benches[-1]:
                note(f"{name} was not found, so the names that it reaches into are not checked")
        design = with_probes(design, *benches)
    return Contract(design, sets, stated.clocks, stated.resets, stated.reset_cycles)


def prove_links(
    contract: Contract, subject: str, links: Sequence[Link], before: Texts, seconds: float
) -> Iterator[Checked]:
    """Judge each link against the one before, as the search does. Nothing stored is trusted."""
    parent = contract.design.with_texts(before)
    for link in links:
        child = parent.with_texts(link.edit.apply(parent.texts))
        prove = uncached(link.edit.hints)
        for case, verdict in prove_every_use(contract, parent, child, seconds, prove):
            if case.gold == parent:
                verdict = confirmed(verdict, parent, child, case.clocking)
            yield Checked(subject, link.edit.title, case, verdict)
        parent = child
