"""Turns a reply into edits. Whatever cannot be used is reported, and never skipped."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rtlevolve.core.candidate import Rejected
from rtlevolve.core.edit import Edit, Json, Texts
from rtlevolve.core.fence import has_markers, marked_blocks
from rtlevolve.core.protocols import Proposal
from rtlevolve.core.rebase import difference
from rtlevolve.core.wording import one_line
from rtlevolve.llm.briefing import Briefing, Excerpt
from rtlevolve.llm.draft import ReplyDraft, ReplyError
from rtlevolve.llm.outline import Section, outline

_CODE_LINE = re.compile(r"^[ \t]*(?:`\w.*|\w.*;)\s*$", re.MULTILINE)
_MOST_IDEAS = 6
_MOST_STEPS = 12
_CUT_OFF = "the reply was cut off at its length limit, so its last edit is lost: write less"
_NO_EDIT = "the reply holds no edit that changes the source: use SEARCH and REPLACE blocks"


@dataclass(frozen=True)
class ParsedReply:
    proposals: tuple[Proposal, ...]
    problem: Rejected | None
    advice: str

    @property
    def holds_nothing(self) -> bool:
        """No edit, and no failed attempt at one."""
        return not self.proposals and (self.problem is None or self.problem.reason == _NO_EDIT)


@dataclass(frozen=True)
class ReplyReader:
    briefing: Briefing
    texts: Texts
    focus: Sequence[Excerpt]
    origin: str

    def read(self, reply: str, cut_off: bool = False) -> ParsedReply:
        parts = outline(reply)
        has_changes = any(section.changes or section.flaw for section in parts.sections)
        ideas = list(self._ideas(parts.sections, has_changes))
        problems = [_CUT_OFF] * cut_off
        if cut_off and ideas and ideas[-1][-1] is parts.sections[-1]:
            ideas.pop()
        if len(ideas) > _MOST_IDEAS:
            problems.append(f"only the first {_MOST_IDEAS} edits were tried")
        proposals = []
        for idea in ideas[:_MOST_IDEAS]:
            try:
                proposals.append(self.chain(idea))
            except ReplyError as error:
                problems.append(f"in '{idea[0].title}', {error}" if idea[0].title else str(error))
        if not proposals and not problems and reply.strip():
            problems.append(_NO_EDIT)
        problem = Rejected("reply", "; ".join(problems)) if problems else None
        return ParsedReply(tuple(proposals), problem, one_line(parts.advice, 300))

    def _ideas(self, sections: list[Section], has_changes: bool) -> Iterator[list[Section]]:
        """Code in a preamble, or beside real changes, is taken for a quotation."""
        titled = any(self._has_content(section, has_changes) for section in sections[1:])
        idea: list[Section] = []
        for section in sections:
            is_preamble = titled and section is sections[0] and not section.changes
            if idea and not section.continues:
                yield idea
                idea = []
            if self._has_content(section, has_changes) and not is_preamble:
                idea.append(section)
        if idea:
            yield idea

    def _has_content(self, section: Section, has_changes: bool) -> bool:
        if section.announced or section.changes or section.flaw or self._units_in(section):
            return True
        return bool(section.code) and not has_changes

    def chain(self, sections: list[Section]) -> Proposal:
        """Raises ReplyError."""
        if len(sections) > _MOST_STEPS:
            raise ReplyError(f"a chain may have at most {_MOST_STEPS} steps")
        draft = ReplyDraft(self.texts, self.focus, self.briefing.indentation_matters)
        chain = []
        for section in sections:
            before = dict(draft.texts)
            self._apply(section, draft)
            if replacements := difference(before, draft.texts):
                title = one_line(section.title, 72) or f"Rewrite {self._subject(before, draft)}"
                reason = one_line(section.why, 600)
                chain.append(Edit(replacements, title, reason, self.origin, _hints(section)))
        if not chain:
            raise ReplyError(_NO_EDIT)
        return tuple(chain)

    def _apply(self, section: Section, draft: ReplyDraft) -> None:
        if section.flaw:
            raise ReplyError(section.flaw)
        for change in section.changes:
            path = draft.path_named(change.path) if change.path else None
            draft.substitute(path, change.old, self._clean(change.new), change.line)
        if units := self._units_in(section):
            for name, code in units.items():
                self._put_unit(draft, name, self._clean(code), only_if_new=bool(section.changes))
            if not section.changes:
                self._refuse_stray_code(section)
        elif section.code and not section.changes:
            self._put_code(draft, *section.code[-1])
        elif not section.changes:
            raise ReplyError("no SEARCH block follows the title")

    def _refuse_stray_code(self, section: Section) -> None:
        """Only the units of a whole file are taken, so a change between them would be lost."""
        for _, code in section.code:
            units = self.briefing.units("", code)
            for unit in reversed(units):
                code = code[: unit.start] + code[unit.end :]
            for line in _CODE_LINE.findall(code) if units else ():
                if not any(line.strip() in text for text in self.texts.values()):
                    raise ReplyError(f"`{line.strip()[:200]}` is new, and outside any module")

    def _units_in(self, section: Section) -> dict[str, str]:
        """Of several versions of one unit, the last counts."""
        texts = [code for _, code in section.code] or [section.prose]
        return {u.name: t[u.start : u.end] for t in texts for u in self.briefing.units("", t)}

    def _put_unit(self, draft: ReplyDraft, name: str, code: str, only_if_new: bool) -> None:
        units = [u for path, text in draft.texts.items() for u in self.briefing.units(path, text)]
        shown = list(filter(draft.is_shown, units))
        named = [u for u in shown if u.name == name] or [u for u in units if u.name == name]
        if not named and (shown or units):
            draft.append((shown or units)[0], code)
        elif only_if_new:
            return
        elif len(named) != 1:
            raise ReplyError(f"'{name}' is defined in {len(named)} places: use SEARCH blocks")
        elif not draft.is_shown(named[0]):
            raise ReplyError(f"you were not shown all of '{name}': use SEARCH blocks")
        else:
            draft.rewrite(named[0], code)

    def _put_code(self, draft: ReplyDraft, named: str | None, code: str) -> None:
        """A bare block of code stands for the file's one marked block, or else for the file."""
        paths = [draft.path_named(named)] if named else sorted({part.path for part in draft.focus})
        text = draft.texts[paths[0]]
        blocks = [] if has_markers(code) else marked_blocks(paths[0], text)
        place = Excerpt(paths[0], *(blocks[0] if blocks else (0, len(text))))
        has_units = self.briefing.units(paths[0], text)
        if has_units or len(paths) > 1 or len(blocks) > 1 or not draft.is_shown(place):
            raise ReplyError("it is unclear where the code belongs: use SEARCH and REPLACE blocks")
        draft.rewrite(place, self._clean(code))

    def _subject(self, before: Texts, draft: ReplyDraft) -> str:
        change = difference(before, draft.texts)[0]
        units = self.briefing.units(change.path, before[change.path])
        return next((unit.name for unit in units if unit.end > change.start), change.path)

    def _clean(self, code: str) -> str:
        return self.briefing.clean(code, self.texts)


def _hints(section: Section) -> Json:
    try:
        hints = json.loads(section.hints or "{}", parse_constant=str, parse_float=str)
    except (ValueError, RecursionError):
        hints = None
    if not isinstance(hints, dict):
        raise ReplyError("HINTS must be a JSON object on one line")
    return hints
