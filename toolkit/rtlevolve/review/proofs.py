"""Records proofs as they are made, and makes them again from a run folder."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from rtlevolve.core.edit import Json, Texts
from rtlevolve.core.errors import InputError
from rtlevolve.design.clocking import Clocking
from rtlevolve.design.design import Design
from rtlevolve.design.hierarchy import confined
from rtlevolve.review.chain import Case, Chain, Link
from rtlevolve.review.wording import one_line
from rtlevolve.verify.gate import check
from rtlevolve.verify.verdict import LONE_READER, Different, Proved, Refused, Undecided, Verdict

_EXIT_CODES = {Proved: 0, Different: 1, Refused: 2, Undecided: 3}


def proof_record(design: Design, clocking: Clocking, verdict: Proved) -> Json:
    """One entry of a step's `evidence["proofs"]`. It has no time in it, so that a run repeats."""
    assumed = verdict.assumptions
    conditions = [*assumed.start, *(f"{name} is kept, and not judged" for name in assumed.frozen)]
    conditions += [LONE_READER] * assumed.read_verilog_alone
    return {
        "top": design.top,
        "parameters": dict(design.parameters),
        "clocking": clocking.to_json(),
        "values": dict(assumed.parameters),
        "engines": list(verdict.engines),
        "conditions": conditions,
        "new_power_up_states": assumed.new_power_up_states,
    }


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
        values = "".join(f" {name}={value}" for name, value in self.case.parameters.items())
        headline = self.verdict.describe().partition("\n")[0]
        return one_line(f"{self.subject}, {self.case.top}{values}: {headline}")

    def to_json(self) -> Json:
        case = self.case.model_dump(include={"top", "parameters"})
        return {"of": self.subject, "title": self.title, **case, **self.verdict.to_json()}


Observer = Callable[[Checked], None]


def prove_links(
    chain: Chain, subject: str, links: Sequence[Link], before: Texts, seconds: float
) -> Iterator[Checked]:
    """Prove each link against the one before, in every case. No stored verdict is trusted."""
    for link in links:
        after = link.edit.apply(before)
        for case in cases_of(chain, link):
            verdict = prove(chain, case, before, after, link.edit.hints, seconds)
            yield Checked(subject, link.edit.title, case, verdict)
        before = after


def cases_of(chain: Chain, link: Link) -> list[Case]:
    """The run's own case is proved, whatever the link lists."""
    own = chain.own_case
    return [own, *(c for c in link.cases if (c.top, c.parameters) != (own.top, own.parameters))]


def prove(
    chain: Chain, case: Case, before: Texts, after: Texts, hints: Json, seconds: float
) -> Verdict:
    try:
        clocking = Clocking.from_json(case.clocking)
    except (LookupError, TypeError, ValueError):
        raise InputError("the stored clocks and resets are damaged", "chain.json") from None
    gold, gate = case.of(chain.design, before), case.of(chain.design, after)
    if gate.top != chain.design.top:
        gate = confined(gold, gate)
    return check(gold, gate, clocking, hints, seconds)
