"""The source, shaded by what each line costs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from rtlevolve.core.candidate import Candidate
from rtlevolve.core.diff import split_lines
from rtlevolve.report.costs import by_line
from rtlevolve.report.highlight import ShownLine, highlighted

_MEASURES = {"area": "Area", "power": "Energy"}
_CONTEXT = 2
# So that a design of many thousand lines still gives a page that opens at once.
_MOST_COSTLY_LINES = 150


@dataclass(frozen=True)
class Shaded:
    line: ShownLine
    share: float
    """Of the original's total, so that the views before and after can be compared."""
    heat: float


@dataclass(frozen=True)
class View:
    name: str
    files: dict[str, list[list[Shaded]]]
    """Excerpts, with the costliest file first."""


def views(start: Candidate, winner: Candidate) -> list[View]:
    versions = {"before": start, "after": winner} if winner.steps else {"": start}
    found = []
    for metric, measure in _MEASURES.items():
        costs = {when: by_line(version.score, metric) for when, version in versions.items()}
        highest = max((cost for lines in costs.values() for cost in lines.values()), default=0)
        if highest <= 0 or not (total := start.score.metrics.get(metric)):
            continue
        for when, version in versions.items():
            files = dict(_files(version, costs[when], total, highest))
            found.append(View(f"{measure} {when}".strip(), files))
    return found


def _files(
    version: Candidate, costs: Mapping[tuple[str, int], float], total: float, highest: float
) -> Iterator[tuple[str, list[list[Shaded]]]]:
    costly = sorted(costs, key=lambda place: -costs[place])[:_MOST_COSTLY_LINES]
    for path in dict.fromkeys(path for path, _ in costly if path in version.texts):
        lines = split_lines(version.texts[path])
        numbers = sorted(n for file, n in costly if file == path and 1 <= n <= len(lines))
        excerpts = []
        for span in _spans(numbers, len(lines)):
            priced = (
                (line, costs.get((path, line.number), 0)) for line in highlighted(lines, span)
            )
            excerpts.append(
                [
                    Shaded(line, cost / total, (max(cost, 0) / highest) ** 0.5)
                    for line, cost in priced
                ]
            )
        yield path, excerpts


def _spans(numbers: list[int], length: int) -> list[range]:
    spans: list[range] = []
    for number in numbers:
        start, stop = max(0, number - 1 - _CONTEXT), min(length, number + _CONTEXT)
        if spans and start <= spans[-1].stop + 1:
            start = spans.pop().start
        spans.append(range(start, stop))
    return spans
