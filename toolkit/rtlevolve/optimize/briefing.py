"""What a model is told about a design: its source, its context, and where its cost lies."""

import random
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from rtlevolve.core.candidate import Candidate, Score
from rtlevolve.core.details import cost_in
from rtlevolve.core.edit import Json, Texts
from rtlevolve.core.protocols import Request
from rtlevolve.core.text import line_of
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.elaboration.language import systemverilog_uses
from rtlevolve.hdl.lexical import module_ranges
from rtlevolve.llm.briefing import Brief, Briefing, Excerpt, moved
from rtlevolve.optimize import inspection
from rtlevolve.optimize.focus import choose_focus, context_of

_TEMPLATES = Path(__file__).with_name("prompts")
_LINES_SHOWN = 24
_PLAIN = str.maketrans(
    {"\u2013": "-", "\u2014": "-", "\u2212": "-", "\u2018": "'", "\u2019": "'", "\u00d7": "*"}
    | {"\u2192": "->", "\u2264": "<=", "\u2265": ">=", "\u201c": '"', "\u201d": '"'}
)


@dataclass(frozen=True, kw_only=True)
class RtlBriefing(Briefing):
    design: Design
    objective: str = "area"
    clocking: str = ""
    has_clock: bool = True
    stimulus: str = ""
    max_delay: float | None = None
    fastest_allowed: float | None = None
    do_not_touch: tuple[str, ...] = ()
    flows: tuple[str, ...] = ()
    """The names of those that count."""
    flow_titles: tuple[str, ...] = ()
    parameter_sets: tuple[str, ...] = ()
    """Of the top, as the user listed them."""
    modules: tuple[str, ...] = ()
    """To show, in place of those that the cost points to."""

    language: str = "verilog"
    templates: Path | None = _TEMPLATES
    indentation_matters: bool = False

    def brief(self, request: Request, rng: random.Random, most_chars: int) -> Brief:
        design, score = self.design.with_texts(request.parent.texts), request.parent.score
        metric = "power" if self.objective == "power" else "area"
        focus = choose_focus(
            design, score, metric, self.do_not_touch, rng, most_chars, self.modules
        )
        names = [name for name in dict.fromkeys(part.name for part in focus) if name]
        shown = _lines_in(design.texts, focus)
        modern = systemverilog_uses(design)
        facts = {
            "top": design.top,
            "objective": self.objective,
            "clocking": self.clocking,
            "has_clock": self.has_clock,
            "stimulus": self.stimulus,
            "assumed": self.design.assumed,
            "max_delay": self.max_delay,
            "fastest_allowed": self.fastest_allowed,
            "flows": self.flows,
            "parameter_sets": self.parameter_sets,
            "defines": dict(design.defines),
            "is_systemverilog": all(
                part.path in modern or part.path.lower().endswith((".sv", ".svh")) for part in focus
            ),
            "modules": [inspection.describe_module(design, name) for name in names],
            "module_costs": _module_costs(score, metric, names),
            "frozen": inspection.frozen_lines(design, shown),
            "kept": inspection.kept_names(design, names, inspection.declared_names(design, names)),
            "context": context_of(design, focus, most_chars // 4),
            "lines": _costliest_lines(shown, score, metric),
            "critical_path": critical_path(shown, score),
        }
        return Brief(tuple(focus), facts)

    def showing(self, names: Sequence[str]) -> Self:
        return replace(self, modules=tuple(names))

    def remarks(self, child: Candidate, parent: Candidate) -> list[str]:
        score, remarks = child.score, super().remarks(child, parent)
        sides = (each.score.details.get("judges", ()) for each in (parent, child))
        if len(self.flow_titles) > 1:
            remarks += [
                f"In {title}: {moved(Score(**before), Score(**after))}"
                for title, before, after in zip(self.flow_titles, *sides, strict=False)
            ]
        recipes = score.details.get("recipes", {})
        usual, counted = (recipes.get(c.score.details.get("recipe", "")) for c in (parent, child))
        smaller = usual if usual and counted and usual["area"] < counted["area"] else None
        if missed := None if smaller is None or smaller["in_time"] else smaller:
            remarks.append(
                f"With a slightly shorter path its area would be {missed['area']:.6g}: that "
                f"netlist misses timing, at {missed['delay']:.3g} ns."
            )
        if missed or not score.feasible or score.metrics["delay"] > parent.score.metrics["delay"]:
            path = critical_path(every_line(child.texts), score)
            steps = (f"\n{s['delay']:.2f} ns, {s['place']}: {s['text'][:100]}" for s in path)
            remarks += [f"Its critical path:{''.join(steps)}"] * bool(path)
        return remarks

    def units(self, path: str, text: str) -> Sequence[Excerpt]:
        return [Excerpt(path, start, end, name) for name, start, end in module_ranges(text)]

    def clean(self, written: str, texts: Texts) -> str:
        """A character that no source holds may have no place in its encoding, or in its tools."""

        def plain(character: str) -> str:
            if character.isascii() or all(character in text for text in texts.values()):
                return character
            spelled = unicodedata.normalize("NFKD", character.translate(_PLAIN))
            return spelled.encode("ascii", "ignore").decode() or "?"

        # Lines that the reply only repeats must stay as they are.
        return "".join(
            line
            if line.isascii() or any(line.strip() in text for text in texts.values())
            else "".join(map(plain, line))
            for line in written.splitlines(keepends=True)
        )


def _module_costs(score: Score, metric: str, shown: list[str]) -> list[Json]:
    costs = {name: each.get(metric, 0.0) for name, each in score.details.get("modules", {}).items()}
    total = sum(costs.values()) or 1.0
    return [
        {"name": name, "share": costs[name] / total, "is_shown": name in shown}
        for name in sorted(costs, key=lambda name: -costs[name])[:_LINES_SHOWN]
        if name and costs[name]
    ]


def _lines_in(texts: Texts, focus: list[Excerpt]) -> dict[tuple[str, int], str]:
    """The code of each line that is shown, by path and number."""
    shown = {}
    for part in focus:
        lines = texts[part.path][part.start : part.end].split("\n")
        for number, line in enumerate(lines, line_of(texts[part.path], part.start)):
            shown[part.path, number] = " ".join(line.split())
    return shown


def every_line(texts: Texts) -> dict[tuple[str, int], str]:
    return _lines_in(texts, [Excerpt(path, 0, len(text)) for path, text in texts.items()])


def _costliest_lines(shown: Mapping[tuple[str, int], str], score: Score, metric: str) -> list[Json]:
    rows: list[Json] = [
        {name: cost_in(row, name) / (score.metrics.get(name) or 1.0) for name in ("area", "power")}
        | {"place": _place(row), "text": shown[row["path"], row["line"]]}
        for row in score.details.get("lines", [])
        if (row["path"], row["line"]) in shown
    ]
    rows.sort(key=lambda row: -row[metric])
    return [row for row in rows[:_LINES_SHOWN] if max(row["area"], row["power"]) >= 0.005]


def critical_path(shown: Mapping[tuple[str, int], str], score: Score) -> list[Json]:
    """A mapped path wanders between lines, so each line's visits are summed."""
    delays: defaultdict[tuple[str, str], float] = defaultdict(float)
    before = 0.0
    for step in score.details.get("critical_path", []):
        text = shown.get((step["path"], step["line"]), "")
        delays[_place(step), text] += step["arrival"] - before
        before = step["arrival"]
    return [
        {"place": place, "text": text, "delay": ns}
        for (place, text), ns in delays.items()
        if ns >= 0.03 * before
    ]


def _place(row: Json) -> str:
    return f"{Path(row['path']).name}:{row['line']}"
