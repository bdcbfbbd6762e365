"""Figures and foreign text, worded the same way in every output."""

import math
import re
from collections.abc import Mapping, Sequence

UNITS = {"area": "µm²", "delay": "ns", "power": "µW"}
_TOO_SMALL_TO_SHOW = 5e-5
# Control characters drive terminals, and the direction marks reorder what a reviewer sees.
_UNPRINTABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(line: str) -> str:
    """One line, with what a screen would act on spelled out."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], line)


def printable_lines(text: str) -> str:
    return "\n".join(printable(line.rstrip("\r")) for line in text.split("\n"))


def one_line(text: str, most: int = 2000) -> str:
    line = printable(" ".join(text.split()))
    return line if len(line) <= most else line[: most - 3].rsplit(" ", 1)[0] + "..."


def first_few(names: Sequence[str], most: int) -> str:
    rest = len(names) - most
    return ", ".join(names[:most]) + f" and {rest} more" * (rest > 0)


def code_fence(text: str, least: int) -> str:
    """Backticks that nothing in the text can close."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def with_unit(metric: str) -> str:
    return f"{metric} ({UNITS[metric]})" if metric in UNITS else metric


def percent(fraction: float) -> str:
    return f"{fraction:.2%}" if abs(fraction) < 0.01 else f"{fraction:.1%}"


def change(before: float, after: float) -> str:
    if math.isclose(before, after, rel_tol=_TOO_SMALL_TO_SHOW):
        return "0%"
    if before == 0:
        return "from 0"
    return ("+" if after > before else "-") + percent(abs(after / before - 1))


def effect(before: Mapping[str, float], after: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {change(before[name], after[name])}" for name in before)


def counted(number: int, noun: str) -> str:
    plural = "es" if noun.endswith("ch") else "s"
    return f"{number:,} {noun}{'' if number == 1 else plural}"


def sentence(text: str) -> str:
    text = one_line(text)
    return text if not text or text[-1] in ".!?" else text + "."
