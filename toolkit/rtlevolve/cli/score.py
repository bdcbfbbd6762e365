"""`rtlevolve score`: a design's area, delay and power, and where they come from."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rtlevolve.cli import options
from rtlevolve.core.errors import InputError

if TYPE_CHECKING:
    from rtlevolve.core.candidate import Score

JSON_VERSION = 1
_COSTLIEST_LINES = 8
_FOR_THE_SEARCH = ("faults", "gains", "stock_area")


@click.command()
@options.sources
@options.scoring
@options.clocking
@click.option(
    "--objective", metavar="area|power|delay", help="Which netlist counts. [the smallest]"
)
@options.testing
@click.option(
    "--write-recipe", metavar="DIR", type=options.PATH, help="Write out the recipe that counts."
)
@options.as_json
def score(as_json: bool, write_recipe: str | None, **flags: Any) -> None:
    """Give a design's area, delay and power in each flow, within its delay limit or clock."""
    from rtlevolve.config import Settings
    from rtlevolve.hdl.reading.clocking import find_clocking
    from rtlevolve.optimize.scoring import score_design

    settings = Settings.load(**flags)
    folder = Path(write_recipe) if write_recipe else None
    if folder and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError("this holds other files", str(folder), "name a new or empty folder")
    if folder and settings.flow_command:
        raise InputError("a flow command has no recipe to write", fix="leave out --write-recipe")
    design = settings.design()
    clocking = find_clocking(design, settings.clocks, settings.resets, settings.reset_cycles)
    testing = settings.testbench, settings.harness, settings.simulator, settings.testbench_python
    result, recipe_files = score_design(design, clocking, settings.score_settings(), *testing)
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in recipe_files.items():
            (folder / name).write_text(text, encoding="utf-8")
    if as_json:
        head = {"version": JSON_VERSION, "top": design.top}
        figures = {name: result.metrics.get(name) for name in ("area", "delay", "power")}
        details = {k: v for k, v in result.details.items() if k not in _FOR_THE_SEARCH}
        click.echo(json.dumps({**head, **figures, **details}, indent=2))
        return
    click.echo("\n".join(_summary(design.top, result)))
    if advice := result.details["advice"]:
        how = f"see {folder / 'synth.ys'}" if folder else "--write-recipe DIR writes its script"
        click.echo(f"note: {advice}; {how}")


def _summary(top: str, score: "Score") -> Iterator[str]:
    details, metrics = score.details, score.metrics
    noise, limit = details["noise"], details["max_delay"]
    flow, *others = details["flows"].values()
    cells = f", recipe {details['recipe']}, {details['cells']} cells" if "cells" in details else ""
    yield f"{top} on {details['library']}, in {flow['title']}{cells}"
    yield ""
    parts = _shares(details.get("area_parts"))
    bound = "no limit" if limit is None else f"limit {limit:.2f}"
    if details["slack"] is not None:
        bound += f", slack {details['slack']:+.2f}"
    if details["fastest_delay"] is not None:
        bound += f", fastest {details['fastest_delay']:.2f}"
    yield f"area   {metrics['area']:10.1f} µm²  ±{noise['area']:.1%}  {parts}"
    yield f"delay  {metrics['delay']:10.2f} ns   ±{noise['delay']:.1%}  {bound}"
    if "power" in metrics:
        parts = _shares(details.get("power_parts"))
        yield f"power  {metrics['power']:10.1f} µW   ±{noise['power']:.1%}  {parts}"
    recipes = {**details["recipes"], "stock Yosys": details["stock"]}
    yield from _table(
        "recipe",
        [
            (f"{name}{'' if one.get('in_time', True) else ' (misses timing)'}", one)
            for name, one in recipes.items()
            if one
        ],
    )
    if others:
        rows = [(f"{one['title']}, {one['recipe']}", one) for one in (flow, *others)]
        yield from _table("flow", rows, "fastest_delay", "slack")
    if len(details.get("modules", ())) > 1:
        yield from _table("module", sorted(details["modules"].items(), key=lambda m: -m[1]["area"]))
    costliest = details.get("lines", ())[:_COSTLIEST_LINES]
    yield from _table("line", [(_place(line), line) for line in costliest])
    yield ""
    if path := details.get("critical_path"):
        yield f"critical path: {' > '.join(dict.fromkeys(map(_place, path)))}"
    if details.get("power_parts"):
        yield f"power is a proxy, at {details['clock_mhz']:g} MHz on {details['stimulus']}"
    yield from (f"note: {note}" for note in details["notes"])


def _place(line: Mapping[str, Any]) -> str:
    return f"{line['path']}:{line['line']}"


def _shares(parts: Mapping[str, float] | None) -> str:
    parts = parts or {}
    whole = sum(parts.values()) or 1.0
    return ", ".join(f"{name.replace('_', ' ')} {v / whole:.0%}" for name, v in parts.items() if v)


def _table(title: str, rows: Sequence[tuple[str, Mapping[str, Any]]], *more: str) -> Iterator[str]:
    if not rows:
        return
    digits = {"area": 1, "delay": 2, "power": 1} | dict.fromkeys(more, 2)
    columns = [name for name in digits if rows[0][1].get(name) is not None]
    width = max(len(title), *(len(name) for name, _ in rows))
    yield ""
    yield title.ljust(width) + "".join(f"{name.partition('_')[0]:>11}" for name in columns)
    for name, figures in rows:
        yield name.ljust(width) + "".join(f"{figures[c]:11.{digits[c]}f}" for c in columns)
