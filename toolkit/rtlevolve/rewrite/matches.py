"""Runs the rules on each module, groups what they find by its text, and writes the edits."""

import functools
import importlib
import itertools
import pkgutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from rtlevolve.core.digest import digest
from rtlevolve.core.edit import Edit
from rtlevolve.core.errors import InputError, crash_report
from rtlevolve.core.rebase import difference
from rtlevolve.core.text import line_of
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.parameters import adjustable
from rtlevolve.hdl.ir.build import build, deep_recursion
from rtlevolve.hdl.ir.source import Occurrence
from rtlevolve.hdl.slang import Span
from rtlevolve.rewrite import rules as families
from rtlevolve.rewrite.gain import saving
from rtlevolve.rewrite.modules import Module, compiles, is_part, modules_of, needs_parent
from rtlevolve.rewrite.rule import RULES, Rewrite, Rule
from rtlevolve.rewrite.writer.calls import is_in_library
from rtlevolve.rewrite.writer.check import computes, holds_at_other_values
from rtlevolve.rewrite.writer.cleanup import cleaned
from rtlevolve.rewrite.writer.draft import Draft, UnwritableError
from rtlevolve.rewrite.writer.places import module_of, stem_of
from rtlevolve.rewrite.writer.write import drafts, sites

_MOST_ALONE = 4
"""Of many like sites, only this many are also tried one at a time."""
_MOST_WAYS_ALONE = 2
"""And each in only this many of the ways in which its rule can rewrite it."""
_WRONG = "the edit does not hold wherever its text is used"
_SHARE_OF_A_PART = 0.4
"""Where the joined edit has been tried, its parts are seldom news."""
_BLIND_TO_VALUES = ("sharing",)
"""Families that gain little from knowing what an operand holds."""
_ACROSS_CYCLES = ("registers", "states")


@dataclass(frozen=True, eq=False)
class Site:
    """One text, and its rewrite in each instance, loop turn or call in which a rule found one."""

    span: Span
    name: str
    variant: str
    lanes: tuple[Rewrite, ...]
    gain: float

    @property
    def title(self) -> str:
        return self.lanes[0].title.replace("{name}", self.name)

    @property
    def place(self) -> tuple[Span, str, str]:
        return self.span, self.name, self.variant


@dataclass(frozen=True)
class Dropped:
    cause: str
    crash: str | None = None


@dataclass(frozen=True, eq=False)
class Match:
    """What one edit would change: a site, or several like ones."""

    rule: Rule
    module: Module
    sites: tuple[Site, ...]
    gain: float

    @property
    def key(self) -> str:
        """The same in every version of the design that still offers this."""
        return digest(self.rule.name, [(s.title, s.lanes[0].variant) for s in self.sites])

    @cached_property
    def outcome(self) -> tuple[Edit, Design] | Dropped:
        try:
            with deep_recursion():
                return self._written()
        except UnwritableError as error:
            return Dropped(str(error))
        except InputError:
            return Dropped("the edited source does not compile")
        except Exception as error:
            span = self.sites[0].span
            place = f"{span.path}:{line_of(self.module.design.texts[span.path], span.start)}"
            crash = f"rule {self.rule.name} crashed at {place}: {crash_report(error)}"
            return Dropped("the rule crashed", crash)

    def _written(self) -> tuple[Edit, Design]:
        design, (draft, written) = self.module.design, self._fullest_draft()
        child = design.with_texts(cleaned(self.module.circuit, draft.result()).texts)
        title, others = written[0].title, len(written) - 1
        title += f", and likewise in {others} more place{'s' * (others > 1)}" * bool(others)
        changes = difference(design.texts, child.texts)
        held = {k: v for site in written for lane in site.lanes for k, v in lane.holds.items()}
        hints = {"registers": held} if held else {}
        return Edit(changes, title, self.rule.reason, self.rule.name, hints), child

    def _fullest_draft(self) -> tuple[Draft, list[Site]]:
        found, faults = [], []
        for match in self._readings():
            try:
                draft, written = match._drafted(is_bold=True)
                if draft.has_guessed and not holds_at_other_values(draft.design, draft.result()):
                    draft, written = match._drafted(is_bold=False)
            except UnwritableError as error:
                faults.append(error)
                continue
            found.append((draft, written))
            if len(written) == len(self.sites):
                break
        if not found:
            raise faults[0]
        return max(found, key=lambda each: len(each[1]))

    def _readings(self) -> Iterator["Match"]:
        """Each turn, call and instance folds its own constants into the text that they share.

        What is found in one may then suit no other, so it is also sought in the text as written.
        """
        is_shared = self.module.copies > 1 or any(len(each.lanes) > 1 for each in self.sites)
        is_shared = is_shared or bool(adjustable(self.module.source.parsed.design))
        is_verbatim_first = is_shared and self.rule.family in _BLIND_TO_VALUES
        if not is_verbatim_first:
            yield self
        if is_shared and self.rule.family not in _ACROSS_CYCLES:
            found = {each.place: each for each in _sites_of(self.rule, self.module.verbatim)}
            if sites := tuple(found[each.place] for each in self.sites if each.place in found):
                yield replace(self, module=self.module.verbatim, sites=sites)
        if is_verbatim_first:
            yield self

    def _drafted(self, *, is_bold: bool) -> tuple[Draft, list[Site]]:
        """Compiling is most of the work, so each site is checked only if the whole is wrong."""
        sites, source = sorted(self.sites, key=lambda each: each.span), self.module.source
        for is_checked in (False, True) if len(sites) > 1 else (True,):
            draft, written, faults = Draft(source, is_bold=is_bold), list[Site](), []
            draft.sites.update(each.span for each in sites)
            for site in sites:
                try:
                    draft = self._with(draft, site, written, is_checked=is_checked)
                    written.append(site)
                except UnwritableError as error:
                    faults.append(error)
            if len(written) < min(len(sites), 2):
                raise faults[0]
            if is_checked or not self._fault(draft, written):
                break
        return draft, written

    def _with(self, draft: Draft, site: Site, earlier: list[Site], *, is_checked: bool) -> Draft:
        """A lane at an edge may have constants folded into it, so a middle one is tried too."""
        lanes, circuit, faults = site.lanes, self.module.circuit, []
        is_for_all = len(lanes) > 1 or all(map(is_part, lanes[0].change.values.values()))
        for lane in dict.fromkeys((lanes[-1], lanes[len(lanes) // 2], lanes[0])):
            for tried in drafts(draft, circuit, lane, self.module.names, is_for_all=is_for_all):
                if isinstance(tried, UnwritableError):
                    faults.append(tried)
                elif is_checked and (fault := self._fault(tried, [*earlier, site])):
                    faults.insert(0 if fault == _WRONG else len(faults), UnwritableError(fault))
                else:
                    return tried
        raise faults[0]

    def _fault(self, draft: Draft, sites: list[Site]) -> str | None:
        try:
            child = draft.result()
        except UnwritableError as error:
            return str(error)
        if not compiles(child):
            return "the edited source does not compile"
        changes = [lane.change for each in sites for lane in each.lanes]
        return None if computes(build(child), self.module.circuit, changes) else _WRONG


@functools.cache
def all_rules() -> Mapping[str, Rule]:
    for module in pkgutil.iter_modules(families.__path__):
        importlib.import_module(f"{families.__name__}.{module.name}")
    return RULES


@functools.lru_cache(maxsize=4)
def find_matches(
    design: Design, objective: str = "both", only: tuple[str, ...] = ()
) -> tuple[tuple[Match, ...], tuple[str, ...]]:
    """By falling gain. Also the rules that crashed: one must not cost the run the others."""
    rules = [r for r in all_rules().values() if (r.name in only if only else _weight(r, objective))]
    matches: list[Match] = []
    crashes = []
    for module, rule in itertools.product(modules_of(design), rules):
        try:
            with deep_recursion():
                weight = _weight(rule, objective) or 1
                matches += [replace(m, gain=m.gain * weight) for m in matches_of(rule, module)]
        except Exception as error:
            parsed = module.source.parsed
            name = f"{parsed.design.top} ({parsed.place(parsed.top.body.location)})"
            crashes.append(f"rule {rule.name} crashed on module {name}: {crash_report(error)}")
    return tuple(sorted(matches, key=lambda match: -match.gain)), tuple(crashes)


@functools.lru_cache(maxsize=8)
def _sites_of(rule: Rule, module: Module) -> list[Site]:
    source, circuit = module.source, module.circuit
    lanes: dict[tuple[str, Span, str], dict[object, Rewrite]] = defaultdict(dict)
    nowhere = Span(module.design.roots[0], 0, 0)
    for rewrite in rule.rewrites(circuit):
        places = sites(source, rewrite)
        if rewrite.masks:  # They go on the arguments of a call, so its function may be any.
            places = [_outside_calls(each) for each in places]
        own = [each for each in places if module_of(each) in module.names]
        if places and not own and not needs_parent(module, rewrite.change, places):
            continue
        first = next(iter(own or places), None)
        if first and is_in_library(first):
            continue
        span = first and source.expanded(first.tree.sourceRange)
        key = (rewrite.variant, span or nowhere, stem_of(first) if first else "")
        # Two rewrites of one occurrence are alternatives, and not lanes.
        while first in lanes[key]:
            key = (f"{key[0]}'", key[1], key[2])
        lanes[key][first] = rewrite
    made = []
    for (variant, span, name), found in lanes.items():
        rewrites = tuple(found.values())
        stated = [each.gain for each in rewrites if each.gain is not None]
        gain = sum(stated) if stated else saving(circuit, rewrites[-1].change) * len(rewrites)
        made.append(Site(span, name, variant, rewrites, gain * module.copies))
    return made


def matches_of(rule: Rule, module: Module) -> Iterator[Match]:
    by_variant = defaultdict(list)
    for site in _sites_of(rule, module):
        by_variant[site.variant].append(site)
    ways = Counter[Span]()
    for like in sorted(by_variant.values(), key=lambda like: -sum(each.gain for each in like)):
        sure = [each for each in like if not each.lanes[0].alone and each.gain >= 0]
        if len(sure) > 1:
            yield Match(rule, module, tuple(sure), sum(each.gain for each in sure))
        best = sorted(sure, key=lambda each: -each.gain)[:_MOST_ALONE]
        for site in like:
            ways[site.span] += 1
            if (
                site in best and (len(sure) == 1 or ways[site.span] <= _MOST_WAYS_ALONE)
            ) or site not in sure:
                share = _SHARE_OF_A_PART if len(sure) > 1 and site in sure else 1
                yield Match(rule, module, (site,), site.gain * share)


def _outside_calls(at: Occurrence) -> Occurrence:
    while (scope := at.context.scope).is_call and scope.ports:
        at = scope.ports[0].parent or scope.ports[0]
    return at


def _weight(rule: Rule, objective: str) -> float:
    """What saves delay is tried under any objective, last: it may repair a miss of the limit."""
    return 1.0 if rule.serves(objective) else 0.01 * rule.serves("delay")
