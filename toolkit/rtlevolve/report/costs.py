"""Reads what the reports show from a score's details."""

from rtlevolve.core.candidate import Score
from rtlevolve.core.details import cost_in
from rtlevolve.core.wording import figure, one_line


def beside(before: Score, after: Score) -> dict[str, tuple[float, float]]:
    old, new = before.details, after.details
    pairs = {
        "area, stock Yosys (µm²)": (old.get("stock_area"), new.get("stock_area")),
        "fastest delay (ns)": (old.get("fastest_delay"), new.get("fastest_delay")),
    }
    return {name: (a, b) for name, (a, b) in pairs.items() if a is not None and b is not None}


def method(before: Score, after: Score) -> str:
    """How the figures were measured, as far as the scores say."""
    known = after.details
    parts = []
    if library := known.get("library"):
        parts.append(f"library {library}")
    if recipe := known.get("recipe"):
        parts.append(f"recipe {' then '.join(dict.fromkeys([before.details['recipe'], recipe]))}")
    if limit := known.get("max_delay"):
        parts.append(f"delay limit {figure(limit)} ns")
    if "power" in after.metrics and (stimulus := known.get("stimulus")):
        parts.append(f"power at {known['clock_mhz']:g} MHz on {stimulus}")
    return one_line(f"Scored with {'; '.join(parts)}.") if parts else ""


def by_line(score: Score, metric: str) -> dict[tuple[str, int], float]:
    lines = score.details.get("lines", ())
    return {(line["path"], line["line"]): cost for line in lines if (cost := cost_in(line, metric))}
