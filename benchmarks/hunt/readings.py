"""Sets the product's reading of random modules beside Icarus's and Verilator's runs of them.

What the product accepts is decided with no simulator. Only then is a simulator asked.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from hunt.batches import alone, chunks, comparisons, sifted
from hunt.generator import Module
from hunt.spelling import for_icarus, for_verilator
from rtlevolve.core.errors import InputError, RtlevolveError
from rtlevolve.equiv.cosim.check import counts
from rtlevolve.equiv.cosim.compare import Kind, plan_for
from rtlevolve.equiv.cosim.in_range import with_selects_in_range
from rtlevolve.equiv.cosim.testbench import UnrunnableError, errors_in
from rtlevolve.equiv.reading import as_simulated
from rtlevolve.hdl.reading.build import synthesised_system
from rtlevolve.hdl.reading.clocking import Clocking, Reset
from rtlevolve.hdl.reading.system import TransitionSystem
from rtlevolve.hdl.slang import Parsed, parse
from rtlevolve.tools.process import run
from rtlevolve.tools.scratch import scratch_folder

STEPS = 192
_IN_ICARUS, _IN_VERILATOR = 60, 300
_CLOCKING = Clocking(resets=(Reset("rst", 1, False), Reset("rst_n", 0, False)))
OUTCOMES = {
    "agrees": "Accepted, and every simulator that ran it agrees",
    "frozen": "Accepted, with every output behind a boundary",
    "more x": "A simulator gives x where the reading gives a value",
    "twin": "Verilator differs, and agrees on a twin with no x, and its faults spelled out",
    "icarus twin": "Icarus differs, and agrees once each index is guarded as the standard says",
    "icarus alone": "Icarus differs, and Verilator agrees with the reading",
    "verilator alone": "Verilator differs, and Icarus agrees with the reading",
    "misread": "Accepted, and every simulator that ran it differs",
    "unsimulated": "Accepted, and neither simulator can run it",
    "refused": "Refused",
    "illegal": "Not legal, by slang",
}


@dataclass
class Run:
    """One simulator's run of one module, beside one reading of it."""

    mismatch: str = ""
    kind: str = ""
    only_x: bool = False
    """They differ only in that the simulator gives x."""
    compared: float = 0.0
    """The share of the sampled output bits that the reading made a claim about."""

    @property
    def is_against(self):
        return bool(self.mismatch) and not self.only_x


@dataclass
class Findings:
    refusal: str = ""
    is_legal: bool = True
    runs: dict[str, Run] = field(default_factory=dict)
    """By simulator, for those that could run it."""
    in_synthesis: Run | None = None
    """Icarus's run beside the second reading, where the check proves on that one too."""
    twin_agrees: bool = False
    """Verilator agrees once no select can leave its range, no literal holds an x, and the forms
    that it runs wrongly are spelled out."""
    icarus_twin_agrees: bool = False
    """Icarus agrees with the same reading, x and all, on the module as `for_icarus` spells it."""


class _Unit(NamedTuple):
    module: Module
    parsed: Parsed
    system: TransitionSystem
    is_second: bool = False


def examine(modules, *, in_both=(), twice=(), simulators=("icarus", "verilator")):
    """Findings by name. Verilator runs those of `in_both`, and any that Icarus cannot settle.

    Those of `twice` are also read as synthesis reads them.
    """
    found = {module.name: Findings() for module in modules}
    accepted, second = [], {}
    for module in modules:
        if unit := _read(module, found[module.name]):
            accepted.append(unit)
            second[module.name] = module.name in twice and _as_synthesised(unit)
    for suffix in (".v", ".sv") if "icarus" in simulators else ():
        units = _readable_by_icarus([each for each in accepted if each.module.suffix == suffix])
        units += filter(None, [second[each.module.name] for each in units])
        for unit, result in _runs(units, "icarus", _IN_ICARUS):
            if unit.is_second:
                found[unit.module.name].in_synthesis = result
            else:
                found[unit.module.name].runs["icarus"] = result

    def needs_verilator(name):
        first = found[name].runs.get("icarus")
        return "verilator" in simulators and (name in in_both or not first or first.mismatch)

    units = [each for each in accepted if needs_verilator(each.module.name)]
    for unit, result in _runs(units, "verilator", _IN_VERILATOR):
        found[unit.module.name].runs["verilator"] = result
    twins = [_twin(each.module) for each in units if _only_verilator_differs(found[_name(each)])]
    for unit, result in _runs([*filter(None, twins)], "verilator", _IN_VERILATOR):
        found[_name(unit)].twin_agrees = not result.mismatch
    for unit in (each for each in accepted if outcome(found[_name(each)]) == "misread"):
        if "icarus" in (own := found[_name(unit)]).runs and own.runs["icarus"].is_against:
            twin = unit._replace(module=replace(unit.module, text=for_icarus(unit.parsed)))
            own.icarus_twin_agrees = any(not r.is_against for _, r in _runs([twin], "icarus", 1))
    return found


def _read(module, findings):
    """Alone, and just as the product reads an original."""
    design = alone(module)
    try:
        parsed = parse(design)
    except InputError as error:
        findings.is_legal, findings.refusal = False, f"{error.place}: {error.cause}"
        return None
    try:
        system = as_simulated(design)
    except InputError as error:
        findings.refusal = f"{error.place}: {error.cause}"
        return None
    except Exception as error:
        findings.refusal = f"crash: {error!r}"
        return None
    return _Unit(module, parsed, system)


def _only_verilator_differs(findings):
    return [name for name, each in findings.runs.items() if each.is_against] == ["verilator"]


def _twin(module):
    text = with_selects_in_range(alone(module)).texts[module.path]
    unit = _read(replace(module, text=text), Findings())
    return unit and unit._replace(module=replace(module, text=for_verilator(unit.parsed)))


def _as_synthesised(unit):
    try:
        system = synthesised_system(alone(unit.module))
    except RtlevolveError:
        return None
    return system and unit._replace(system=system, is_second=True)


def _readable_by_icarus(units):
    def compile_(group):
        generation = "-g2012" if group[0].module.suffix == ".sv" else "-g2005"
        paths = [each.module.path for each in group]
        if (done := run(["iverilog", generation, "-o", "model.vvp", *paths], folder, 60)).status:
            error = UnrunnableError("Icarus cannot read them")
            error.log = errors_in(done.output)
            raise error
        return group

    with scratch_folder() as folder:
        for unit in units:
            (folder / unit.module.path).write_text(unit.module.text)
        groups = (sifted(group, compile_, _name) for group in chunks(units, 8))
        return [unit for group in groups for unit, _ in group]


def _name(unit):
    return unit.module.name


def _runs(units, simulator, at_once):
    for chunk in chunks(units, at_once):
        plans = [
            (u.module, plan_for(u.parsed, u.system, _CLOCKING, simulator, STEPS), u) for u in chunk
        ]

        def attempt(group):
            return comparisons(simulator, [(module, plan) for module, plan, _ in group])

        for (module, _, unit), comparison in sifted(plans, attempt, lambda each: each[0].name):
            yield unit, _run_of(module, comparison)


def _run_of(module, comparison):
    claims = sum(count for probe, count in comparison.compared.items() if probe.signal == "y")
    serious = [each for each in comparison.mismatches if counts(each, alone(module))]
    as_x = [each for each in comparison.mismatches if each.kind is Kind.SIMULATED_AS_X]
    result = Run(compared=claims / (STEPS * module.output_width))
    for each in (serious or as_x)[:1]:
        values = f"read {each.read}, simulated {each.simulated}"
        result.mismatch = f"step {each.step}: {each.probe.path} {values}"
        is_value = each.kind is Kind.START and "x" not in each.read + each.simulated
        result.kind, result.only_x = (Kind.VALUE if is_value else each.kind).name, not serious
    return result


def outcome(findings):
    """A key of `OUTCOMES`."""
    if not findings.is_legal:
        return "illegal"
    if findings.refusal:
        return "refused"
    if not findings.runs:
        return "unsimulated"
    against = [name for name, each in findings.runs.items() if each.mismatch]
    if not against:
        return "agrees" if any(each.compared for each in findings.runs.values()) else "frozen"
    if findings.twin_agrees:
        return "twin"
    if findings.icarus_twin_agrees:
        return "icarus twin"
    if all(findings.runs[name].only_x for name in against):
        return "more x"
    is_about_values = all(findings.runs[name].kind == Kind.VALUE.name for name in against)
    if len(against) < len(findings.runs) and is_about_values:
        return f"{against[0]} alone"
    return "misread"
