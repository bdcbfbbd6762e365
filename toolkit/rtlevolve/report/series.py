"""A candidate's chain of steps, as the ideas that a reviewer reads one at a time."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from rtlevolve.core.candidate import Candidate, Score, Step
from rtlevolve.core.diff import changes, split_lines
from rtlevolve.core.edit import ENDS_IDEA, Edit, Texts
from rtlevolve.core.rebase import apply_chain, rebase_chain
from rtlevolve.core.wording import counted, one_line

_TOKEN = re.compile(r"\w+|\S")
_DECLARED = re.compile(
    r"(?:\b(?:wire|reg|logic|integer|localparam|parameter|function|automatic|signed)\b"
    r"\s*(?:\[[^\]]*\]\s*)*)+(\w+)"
)
# Two ideas are one if together they change no more than this share of what they do apart.
_UNDOING_SHARE = 0.7
_LONGEST_TITLE = 120

Edits = tuple[Edit, ...]


@dataclass(frozen=True)
class Idea:
    """One patch. It may take several steps to prove."""

    before: Texts
    after: Texts
    steps: tuple[Step, ...]

    @property
    def edits(self) -> Edits:
        return tuple(step.edit for step in self.steps)

    @property
    def score(self) -> Score | None:
        return self.steps[-1].score

    def joined(self, following: "Idea") -> "Idea":
        return Idea(self.before, following.after, self.steps + following.steps)


def ideas_of(start: Candidate, candidate: Candidate, *, unmerged: bool = False) -> list[Idea]:
    """Steps that were scored together make one idea. `unmerged` parts those of a merge."""
    ideas: list[Idea] = []
    texts, pending = start.texts, list[Step]()
    for step in candidate.steps[len(start.steps) :]:
        pending.append(step)
        if step.score is not None or (unmerged and ENDS_IDEA in step.edit.hints):
            after = apply_chain([step.edit for step in pending], texts)
            ideas.append(Idea(texts, after, tuple(pending)))
            texts, pending = after, []
    return ideas


def candidate_of(start: Candidate, ideas: Sequence[Idea]) -> Candidate:
    if not ideas:
        return start
    score = ideas[-1].score
    assert score is not None
    steps = tuple(step for idea in ideas for step in idea.steps)
    return Candidate(ideas[-1].after, score, start.steps + steps)


def tidied(ideas: Iterable[Idea]) -> list[Idea]:
    """Cut round trips, and join neighbours that undo each other. Every proof stays valid."""
    kept: list[Idea] = []
    for idea in ideas:
        kept.append(idea)
        back_at = next((i for i, earlier in enumerate(kept) if earlier.before == idea.after), None)
        if back_at is not None:
            del kept[back_at:]
        while len(kept) > 1 and undoes(kept[-2].before, kept[-1].before, kept[-1].after):
            kept[-2:] = [kept[-2].joined(kept[-1])]
    return kept


def undoes(first: Texts, second: Texts, third: Texts) -> bool:
    """Whether going from `second` to `third` takes back much of the way from `first`."""
    apart = _tokens_changed(first, second) + _tokens_changed(second, third)
    return _tokens_changed(first, third) <= _UNDOING_SHARE * apart


def rebased(chain: Sequence[Edits], start: Texts, kept: Iterable[int]) -> dict[int, Edits]:
    """The chosen links, moved to apply without the rest. One is left out if it edits the text
    of a link that is left out, or uses a name that such a link declares."""
    chosen, moved = set(kept), {}
    before = onto = start
    lost: set[str] = set()
    for index, edits in enumerate(chain):
        written = "\n".join(part.text for edit in edits for part in edit.replacements)
        declared = set(_DECLARED.findall(written))
        borrowed = lost.intersection(_TOKEN.findall(written)) - declared
        can_move = index in chosen and all(_mentions(onto, name) for name in borrowed)
        if can_move and (found := rebase_chain(edits, before, onto)) is not None:
            moved[index] = found
            onto = apply_chain(found, onto)
        else:
            lost |= declared
        before = apply_chain(edits, before)
    return moved


def needs(chain: Sequence[Edits], start: Texts) -> list[list[int]]:
    """For each link, the earlier ones that it cannot be moved without."""
    everything = set(range(len(chain)))
    without = [rebased(chain, start, everything - {index}) for index in range(len(chain))]
    return [[i for i in range(index) if index not in without[i]] for index in range(len(chain))]


def lines_changed(before: Texts, after: Texts) -> tuple[int, int]:
    """How many are added, and how many removed."""
    blocks = list(_changed_blocks(before, after))
    return sum(len(new) for _, new in blocks), sum(len(old) for old, _ in blocks)


def _mentions(texts: Texts, name: str) -> bool:
    return any(re.search(rf"\b{name}\b", text) for text in texts.values())


def _tokens_changed(before: Texts, after: Texts) -> int:
    return sum(
        len(change.old) + len(change.new)
        for old, new in _changed_blocks(before, after)
        for change in changes(_TOKEN.findall("".join(old)), _TOKEN.findall("".join(new)))
    )


def _changed_blocks(before: Texts, after: Texts) -> Iterator[tuple[list[str], list[str]]]:
    for path, text in before.items():
        if text != after[path]:
            old, new = split_lines(text), split_lines(after[path])
            for change in changes(old, new):
                yield [old[i] for i in change.old], [new[i] for i in change.new]


def title_of(idea: Idea) -> str:
    """From the steps since the last that was scored on its own, as they gave the final text."""
    ends = [index for index, step in enumerate(idea.steps[:-1]) if step.score is not None]
    steps = idea.steps[ends[-1] + 1 if ends else 0 :]
    first, *rest = dict.fromkeys(one_line(step.edit.title) for step in steps)
    title = "; ".join([first, *(each[:1].lower() + each[1:] for each in rest)])
    if rest and len(title) > _LONGEST_TITLE:
        more = f", and {counted(len(rest), 'more edit')}"
        return one_line(first, _LONGEST_TITLE - len(more)) + more
    return one_line(title, _LONGEST_TITLE) or "Simplify the logic"
