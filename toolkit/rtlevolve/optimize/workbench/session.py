"""The workbench itself. Nothing reaches a patch except through `attempt`."""

import itertools
import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from rtlevolve.core.candidate import Accepted, Candidate, Outcome, Rejected
from rtlevolve.core.digest import digest
from rtlevolve.core.edit import Texts
from rtlevolve.core.errors import InputError
from rtlevolve.core.protocols import Evaluator, Proposal, Request
from rtlevolve.core.rebase import apply_chain, rebase_chain
from rtlevolve.hdl.design import Design
from rtlevolve.llm.mutator import MOST_SOURCE_CHARS
from rtlevolve.llm.prompts import Prompter
from rtlevolve.optimize.baseline import Baseline
from rtlevolve.optimize.briefing import RtlBriefing
from rtlevolve.optimize.job import Job
from rtlevolve.optimize.patches.deliver import deliver
from rtlevolve.optimize.run import account, briefing_of
from rtlevolve.optimize.workbench import answers
from rtlevolve.optimize.workbench.edits import ORIGIN, EditReader
from rtlevolve.optimize.workbench.standing import standing_of
from rtlevolve.optimize.workbench.state import Failure, SavedVersion, State
from rtlevolve.report.folder import RunFolder
from rtlevolve.report.result import Result
from rtlevolve.search import result as searched
from rtlevolve.search.events import Attempt, Confirmed, Evaluated
from rtlevolve.search.ideas import idea_of
from rtlevolve.search.store import WORKBENCH, Store

# A later step of the chain may mend these.
_OF_THE_WHOLE_CHAIN = ("lint", "style")
_WORTH_A_PATCH = 0.02
"""A step of a chain that saves less than this share only prepares the next."""


@dataclass(frozen=True)
class Tried:
    text: str
    rejection: Rejected | None
    """The first, if any step failed."""


@dataclass
class Workbench:
    job: Job
    baseline: Baseline
    folder: RunFolder
    store: Store
    state: State
    _opened: float = field(default_factory=time.monotonic)

    def texts(self, number: int | None = None) -> Texts:
        return self._candidate(self.state.current if number is None else number).texts

    def reader(self, on: int | None = None) -> EditReader:
        return EditReader(self._briefing(), self.texts(on))

    def rules(self) -> str:
        return self._describe("task.md", ())

    def inspect(self, modules: Sequence[str] = (), *, with_source: bool = True) -> str:
        shown = self._describe("inspect.md" if with_source else "facts.md", modules)
        return "\n".join([shown, *answers.history(self.state)])

    def attempt(
        self,
        proposals: Sequence[Proposal],
        on: int | None = None,
        proof_seconds: float | None = None,
    ) -> Tried:
        """Each proposal starts from one version. The best that is proved becomes the current."""
        state, lines = self.state, list[str]()
        base = state.current if on is None else state.checked(on)
        state.tries += 1
        seconds = proof_seconds or self.job.proof_seconds
        evaluator = replace(self.baseline.evaluator, guards=True, proof_seconds=seconds)
        ends = [self._follow(evaluator, base, proposal, lines) for proposal in proposals]
        if reached := [number for number, _ in ends if number != base]:
            state.current = min(reached, key=lambda n: state.versions[n].standing.ratio)
        self.save()
        rejection = next((each for _, each in ends if each), None)
        return Tried("\n".join([*lines, answers.position(state)]), rejection)

    def back(self, to: int | None = None) -> str:
        state = self.state
        to = state.versions[state.current].parent if to is None else state.checked(to)
        if to is None:
            raise InputError("the current version is the original", fix="name a version")
        state.current = to
        self.save()
        return answers.position(state)

    def finish(self, number: int | None = None) -> Result:
        """Writes the run folder. The work may go on afterwards."""
        state, evaluator = self.state, self.baseline.evaluator
        number = state.best if number is None else state.checked(number)
        if number and (rejection := evaluator.confirm(self._candidate(number))):
            cause = f"version {number} cannot be delivered: {rejection.reason}"
            raise InputError(cause, fix="mend that with a further try, or choose another version")
        ratios = {n: v.standing.ratio for n, v in enumerate(state.versions)}
        misses = [n for n in ratios if state.versions[n].standing.is_near_miss]
        points = sorted(misses, key=ratios.__getitem__)[:1]
        start, best = self.baseline.start, self._as_delivered(number)
        found = replace(
            searched.SearchResult.replayed(start, best, state.tries, state.seconds),
            front=(best, *map(self._as_delivered, points)),
            history=tuple(self._history()),
            rejections=Counter(failure.stage for failure in state.failures),
        )
        run = account(self.job, self.baseline, found, self._opened - state.seconds)
        return deliver(run, evaluator, self.folder, None)

    def save(self) -> None:
        now = time.monotonic()
        self.state.seconds, self._opened = self.state.seconds + now - self._opened, now
        self.store.keep_note(WORKBENCH, self.state.to_json())

    def _follow(
        self, evaluator: Evaluator, at: int, proposal: Proposal, lines: list[str]
    ) -> tuple[int, Rejected | None]:
        """Step by step, so that each has its figures, and one that fails spares those before."""
        pending: Proposal = ()
        rest = proposal
        while rest:
            pending, rest, parent = (*pending, rest[0]), rest[1:], self._candidate(at)
            title = "; ".join(edit.title for edit in pending)
            sent = apply_chain(pending, parent.texts)
            outcome = self._evaluate(evaluator, parent, pending)
            if isinstance(outcome, Rejected):
                if rest and outcome.stage in _OF_THE_WHOLE_CHAIN:
                    continue
                self._record(parent, pending, outcome)
                self.state.failures.append(Failure(at, title, outcome.stage, outcome.reason))
                lines += [f"'{title}' on version {at}: not kept.", *answers.rejected(outcome)]
                lines += ["  The steps after it were not tried."] * bool(rest)
                return at, outcome
            child = outcome.candidate
            if (moved := rebase_chain(rest, sent, child.texts)) is None:
                continue
            known = self._number_of(child.texts)
            number = self._add(at, pending, child, title) if known is None else known
            if known is None:
                lines.append(f"'{title}' on version {at}: proved, and kept as version {number}.")
                why = child.steps[-1].edit.reason.removeprefix(pending[-1].reason).strip()
                lines += answers.repaired(sent, child.texts, why)
                lines += answers.proved(self.state, number)
            else:
                lines.append(f"'{title}' on version {at}: this is version {number} again.")
            at, pending, rest = number, (), moved
        return at, None

    def _evaluate(self, evaluator: Evaluator, parent: Candidate, proposal: Proposal) -> Outcome:
        fence, sent = self.job.search.fence, apply_chain(proposal, parent.texts)
        if (known := self._number_of(sent)) is not None:
            return Accepted(self._candidate(known))
        if breach := fence.breach(parent.texts, sent):
            return breach
        outcome = evaluator.evaluate(parent, proposal, math.inf)
        if isinstance(outcome, Rejected):
            return outcome
        return fence.breach(parent.texts, outcome.candidate.texts) or outcome

    def _add(self, parent: int, proposal: Proposal, child: Candidate, title: str) -> int:
        state, evaluator = self.state, self.baseline.evaluator
        standing = standing_of(evaluator.scorer, self._design(child.texts))
        self._record(self._candidate(parent), proposal, child)
        if standing.is_allowed and standing.ratio < state.versions[state.best].standing.ratio:
            rejection = evaluator.confirm(child)
            self.store.write(Confirmed(child, rejection, state.seconds))
            standing = replace(standing, fault=rejection.reason if rejection else None)
        state.versions.append(SavedVersion(child.key, parent, title, standing, state.tries))
        self.save()
        return len(state.versions) - 1

    def _record(self, parent: Candidate, proposal: Proposal, outcome: Candidate | Rejected) -> None:
        """As a search would, so that `optimize --resume` can take the versions further."""
        child = digest(dict(apply_chain(proposal, parent.texts)))
        ideas = (idea_of(proposal, parent.texts),)
        attempt = Attempt(parent, proposal, math.inf, "model", 0, child, ideas)
        self.store.write(Evaluated(attempt, outcome, self.state.seconds))

    def _as_delivered(self, number: int) -> Candidate:
        """A step without a score joins the next step's patch."""
        candidate = self._candidate(number)
        steps, ratio = [replace(step, score=None) for step in candidate.steps], 1.0
        line = [self.state.versions[each] for each in self.state.line_to(number)[1:]]
        for version, following in itertools.zip_longest(line, line[1:]):
            standing = version.standing
            pays = standing.ratio < ratio * (1 - _WORTH_A_PATCH)
            prepares = following and following.made_by == version.made_by and not pays
            if following is None or (standing.is_allowed and not prepares):
                last = len(self.store.candidate(version.key).steps) - 1
                steps[last], ratio = candidate.steps[last], standing.ratio
        return replace(candidate, steps=tuple(steps))

    def _history(self) -> Iterator[searched.HistoryEntry]:
        lowest = self.baseline.start.score.cost
        events = (each for each in self.store.events("evaluated") if isinstance(each, Evaluated))
        for count, event in enumerate(events, 1):
            common, outcome = (count, event.seconds, ORIGIN, event.attempt.title), event.outcome
            if isinstance(outcome, Rejected):
                yield searched.HistoryEntry(*common, outcome.stage, outcome.reason)
            else:
                score = outcome.score
                leads = score.feasible and score.cost < lowest
                lowest = score.cost if leads else lowest
                yield searched.HistoryEntry(
                    *common, cost=score.cost, metrics=score.metrics, leads=leads
                )

    def _describe(self, template: str, modules: Sequence[str]) -> str:
        candidate, scorer = self._candidate(self.state.current), self.baseline.evaluator.scorer
        measured = scorer.judges[0].checked(self._design(candidate.texts)).score
        score = replace(measured, feasible=True, details={**measured.details, "faults": []})
        choice = self.job.mutators
        prompter = Prompter(self._briefing(modules), choice.prompts, choice.do_not_touch)
        request = Request(Candidate(candidate.texts, score), seed=0)
        return prompter.render(template, request, MOST_SOURCE_CHARS)

    def _briefing(self, modules: Sequence[str] = ()) -> RtlBriefing:
        return replace(
            briefing_of(self.job, self.baseline.evaluator.scorer), modules=tuple(modules)
        )

    def _candidate(self, number: int) -> Candidate:
        return self.store.candidate(self.state.versions[self.state.checked(number)].key)

    def _number_of(self, texts: Texts) -> int | None:
        key = digest(dict(texts))
        return next((n for n, each in enumerate(self.state.versions) if each.key == key), None)

    def _design(self, texts: Texts) -> Design:
        return self.job.contract.design.with_texts(texts)
