"""Proposes the rules' rewrites as edits, the most promising first."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from rtlevolve.core.candidate import Candidate
from rtlevolve.core.details import cost_in
from rtlevolve.core.edit import Edit
from rtlevolve.core.protocols import UNREACHED, WRITTEN, Account, Proposal, Request
from rtlevolve.core.text import line_of
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.facts import facts_of
from rtlevolve.hdl.slang import Span
from rtlevolve.rewrite.matches import Dropped, Match, find_matches

_BATCH = 12
_BATCH_CHARACTERS = 600_000
_TIGHT = 0.8
"""The share of its delay limit above which a design has no time to give."""
_WASTE = 0.1
"""Of what its lines cost, an edit is expected to save this much more than its rule says."""


@dataclass(frozen=True)
class RuleMutator:
    design: Design
    objective: str = "area"
    rules: tuple[str, ...] = ()
    """The only rules to use, if any are named."""
    gates_clocks: bool = True
    """Whether a flow that counts does."""

    @property
    def name(self) -> str:
        return "rules"

    def propose(self, request: Request) -> Sequence[Proposal]:
        matches, _, batch = self._plan(request)
        edits = ((edit,) for _, edit in outcomes(matches) if isinstance(edit, Edit))
        return list(itertools.islice(edits, request.round * batch, (request.round + 1) * batch))

    def account(self, request: Request) -> Account:
        matches, failed, batch = self._plan(request)
        fates, crashes = {match.key: UNREACHED for match in matches}, list(failed)
        wanted = (request.round + 1) * batch
        for match, outcome in outcomes(matches):
            if isinstance(outcome, Dropped):
                crashes += filter(None, [outcome.crash])
                if fates[match.key] != WRITTEN:
                    fates[match.key] = outcome.cause
            else:
                fates[match.key] = WRITTEN
                if not (wanted := wanted - 1):
                    break
        return Account(fates, tuple(dict.fromkeys(crashes)))

    def _plan(self, request: Request) -> tuple[list[Match], tuple[str, ...], int]:
        design = self.design.with_texts(request.parent.texts)
        matches, crashes = find_matches(design, self.objective, self.rules)
        # Each proposal is compiled before it is offered, so a large design gets fewer at a time.
        batch = max(3, min(_BATCH, _BATCH_CHARACTERS // sum(map(len, design.texts.values()))))
        useful = [each for each in matches if self.gates_clocks or not each.rule.needs_clock_gates]
        if request.parent.score.feasible and not self.rules:
            # What only saves delay is for a parent that misses its limit.
            useful = [each for each in useful if each.rule.serves(self.objective)]
        return _ranked(useful, request.parent, self.objective), crashes, batch


def outcomes(matches: Sequence[Match]) -> Iterator[tuple[Match, Edit | Dropped]]:
    """Each text is offered once."""
    seen = {match.module.design.key for match in matches[:1]}
    for match in matches:
        if isinstance(outcome := match.outcome, Dropped):
            yield match, outcome
        elif outcome[1].key in seen:
            yield match, Dropped("the file or another rule already has the same text")
        else:
            seen.add(outcome[1].key)
            yield match, outcome[0]


def _ranked(matches: Sequence[Match], parent: Candidate, objective: str) -> list[Match]:
    """By expected gain, and by what the score finds its lines to cost.

    No gain counts while the parent misses its limits. What saves delay then comes first, and
    before all what lies on its measured critical path.
    """
    metric = "power" if objective == "power" else "area"
    lines = parent.score.details.get("lines", ())
    costs = {(each["path"], each["line"]): cost_in(each, metric) for each in lines}
    whole = sum(costs.values()) or 1.0

    critical = {
        (each["path"], each["line"]) for each in parent.score.details.get("critical_path", ())
    }

    has_slack = parent.score.details.get("time_used", 0.0) < _TIGHT

    def gain_of(match: Match) -> float:
        return match.gain / (match.sites[0].lanes[0].chance if has_slack else 1)

    # Once one way of rewriting a place is kept, the others are moot, so other places go between.
    ways: dict[object, set[float]] = defaultdict(set)
    for match in matches:
        ways[_place(match)].add(gain_of(match))

    def promise(match: Match) -> tuple[int, float]:
        rank = sum(gain > gain_of(match) for gain in ways[_place(match)])
        places = {place for site in match.sites for place in _lines(site.span, parent.texts)}
        share = sum(costs.get(place, 0) for place in places) / whole
        # The rules' own figures cannot know where synthesis has built something badly.
        waste = _WASTE * share * facts_of(match.module.circuit).total_area * min(match.gain, 1)
        repairs = 0
        if not parent.score.feasible and match.rule.serves("delay"):
            repairs = 1 + bool(places & critical)
        return repairs, (gain_of(match) + waste * match.rule.serves(objective)) / (1 + rank)

    return sorted(matches, key=promise, reverse=True)


def _lines(span: Span, texts: Mapping[str, str]) -> list[tuple[str, int]]:
    first, last = (line_of(texts[span.path], offset) for offset in (span.start, span.end))
    return [(span.path, line) for line in range(first, last + 1)]


def _place(match: Match) -> object:
    return match.rule.name, frozenset(site.span for site in match.sites)
