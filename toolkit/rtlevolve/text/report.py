"""What a run on marked text comes to, and the files that say so."""

from dataclasses import dataclass, replace
from pathlib import Path

from pygments.lexers import find_lexer_class_for_filename
from pygments.lexers.special import TextLexer

from rtlevolve.core.candidate import Candidate
from rtlevolve.core.diff import unified_patch
from rtlevolve.core.edit import Json
from rtlevolve.core.text import TextFile
from rtlevolve.report.highlight import side_by_side
from rtlevolve.report.layout import FolderLayout
from rtlevolve.report.page import render
from rtlevolve.search.result import HistoryEntry, SearchResult
from rtlevolve.text.holdout import HoldoutResult
from rtlevolve.text.verdict import Goal

TEMPLATES = Path(__file__).with_name("templates")
_REJECTIONS_SHOWN = 20


@dataclass(frozen=True)
class TextRun:
    original: TextFile
    commands: tuple[str, ...]
    goal: Goal
    search: SearchResult
    holdout: HoldoutResult | None = None

    @property
    def delivered(self) -> Candidate:
        return self.holdout.delivered if self.holdout else self.search.best

    @property
    def improved(self) -> bool:
        return self.delivered.key != self.search.start.key

    @property
    def notes(self) -> list[str]:
        if self.holdout is None or self.holdout.failure is None:
            return []
        heir = "an ancestor" if self.improved else "the file as it is"
        return [f"The winner gave way to {heir}, as it fails --holdout: {self.holdout.failure}"]

    @property
    def best(self) -> TextFile:
        (text,) = self.delivered.texts.values()
        return replace(self.original, text=text)

    @property
    def layout(self) -> FolderLayout:
        return FolderLayout.plan([self.original.path], [self.original.path])

    @property
    def diff(self) -> str:
        """For reading. The patch has the file's own encoding."""
        name = Path(self.original.path).name
        before, after = (file.text.encode(errors="replace") for file in (self.original, self.best))
        return unified_patch(name, before, after).decode()

    @property
    def rejected(self) -> list[HistoryEntry]:
        entries = [entry for entry in self.search.history if entry.stage != "accepted"]
        return entries[-_REJECTIONS_SHOWN:]

    def headline(self) -> str:
        before, after = (self.goal.value(c.score) for c in (self.search.start, self.delivered))
        if not self.improved:
            return f"No gain found: {self.goal.key} stays at {before}"
        change = f"{self.goal.key} went from {before} to {after}"
        if self.holdout:
            before, after = map(self.goal.value, (self.holdout.before, self.holdout.after))
            change += f", and on held-out cases from {before} to {after}"
        return f"{change} (tested, not proved)"

    def table(self) -> list[tuple[str, ...]]:
        before, after = (c.score.details["figures"] for c in (self.search.start, self.delivered))
        shared = [name for name in before if name in after]
        rows = [(name, f"{before[name]:.6g}", f"{after[name]:.6g}") for name in shared]
        return [("Figure", "Before", "After"), *rows]

    def to_json(self) -> Json:
        def described(entry: HistoryEntry) -> Json:
            return {"title": entry.title, "stage": entry.stage, "reason": entry.reason}

        holdout = self.holdout and {
            "before": self.holdout.before.details["figures"],
            "after": self.holdout.after.details["figures"],
            "feedback": self.holdout.after.details["feedback"],
            "failure": self.holdout.failure,
        }
        return {
            "file": self.original.path,
            "evaluators": list(self.commands),
            "goal": vars(self.goal),
            "evidence": "tested",
            "improved": self.improved,
            "before": self.search.start.score.details["figures"],
            "after": self.delivered.score.details["figures"],
            "holdout": holdout,
            "edits": [step.edit.title for step in self.delivered.steps],
            "last_rejections": [described(entry) for entry in self.rejected],
            "search": self.search.to_json(),
        }

    def files(self) -> dict[str, bytes | str]:
        path, layout = self.original.path, self.layout
        lexer = find_lexer_class_for_filename(path) or TextLexer
        diff = {path: side_by_side(self.original.text, self.best.text, lexer)}
        before, after = self.original.encode(), self.best.encode()
        return {
            layout.optimized_names[path]: after,
            "changes.patch": unified_patch(layout.patch_names[path], before, after),
            "report.md": render(TEMPLATES / "text.md", run=self),
            "report.html": render(TEMPLATES / "text.html", run=self, diff=diff),
        }
