"""Reads what the reports show from a score's details."""

from rtlevolve.core.candidate import Score

_BESIDE = {"stock_area": "area, stock Yosys (µm²)", "fastest_delay": "fastest delay (ns)"}


def beside(before: Score, after: Score) -> dict[str, tuple[float, float]]:
    return {
        name: (before.details[key], after.details[key])
        for key, name in _BESIDE.items()
        if before.details.get(key) is not None and after.details.get(key) is not None
    }


def by_line(score: Score, metric: str) -> dict[tuple[str, int], float]:
    lines = score.details.get("lines", ())
    return {(line["path"], line["line"]): line[metric] for line in lines if line.get(metric)}
