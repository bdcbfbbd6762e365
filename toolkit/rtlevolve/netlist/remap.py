"""Has ABC restructure and map the logic of windows, many in one call."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from rtlevolve.netlist.logic import FixedPart, Gate, GatePatch, Window, used_by
from rtlevolve.netlist.network import Nodes, ProofRoute
from rtlevolve.netlist.tables import parts
from rtlevolve.ppa.liberty.logic import BUFFER, ones, sum_of_products
from rtlevolve.ppa.netlist import HIGH, LOW
from rtlevolve.tools.scratch import scratch_folder
from rtlevolve.tools.yosys import mapped_resubstitution, run_abc

STEPS = {
    "balance": "balance",
    "rewrite": "rewrite -l",
    "rewrite-z": "rewrite -l -z",
    "refactor": "refactor -l",
    "refactor-z": "refactor -l -z",
    "resub": "resub -l -K 8 -N 2",
    "resub-z": "resub -l -z -K 10 -N 3",
    "dc2": "dc2 -l",
    "fraig": "ifraig",
    "luts": "dch; if -a -K 4; mfs2 -a; strash",
    "syn": "&get -n; &syn2; &put",
}
MAPPERS = {
    "small": "amap -m -F 20",
    "choices": "dch; amap -m -F 20",
    "flow": "&get -n; &dch; &nf -R 10000; &put",
    "timed": "&get -n; &dch; &nf -R 10; &put",
}
POLISHES = {"polish": "mfs3 -a", "polish-hard": "mfs3 -a -e"}
_CONSTANTS = {"_const0_": LOW, "_const1_": HIGH}
_SECONDS = 120


@dataclass(frozen=True)
class Sketch:
    """A window's new logic: cells that are chosen already, and functions for ABC to map."""

    window: Window
    cells: tuple[Gate, ...]
    nodes: Nodes
    route: ProofRoute | None = None

    @functools.cached_property
    def wanted(self) -> list[int]:
        read = (*self.window.outputs, *(net for cell in self.cells for net in cell.inputs))
        return [net for net in dict.fromkeys(read) if net in self.nodes]


def remapped(fixed: FixedPart, sketches: Sequence[Sketch], steps: Sequence[str]) -> list[GatePatch]:
    """`steps` are keys of STEPS, then one of MAPPERS, then any of POLISHES."""
    commands = "; ".join((STEPS | MAPPERS | POLISHES)[step] for step in steps)
    commands = commands.replace("mfs3", mapped_resubstitution())
    with scratch_folder() as folder:
        (folder / "gates.genlib").write_text(fixed.library.files["gates.genlib"], "utf-8")
        script = ["read_library gates.genlib"]
        for number, sketch in enumerate(sketches):
            if sketch.wanted:
                (folder / f"{number}.blif").write_text(_blif(sketch), "utf-8")
                script.append(f"read {number}.blif; strash; {commands}; write {number}.new.blif")
        (folder / "job.abc").write_text("\n".join(script), "utf-8")
        run_abc("source job.abc", folder, _SECONDS)
        results = [folder / f"{number}.new.blif" for number in range(len(sketches))]
        texts = [path.read_text("utf-8") if path.exists() else "" for path in results]
    return [_patch(fixed, *pair) for pair in zip(sketches, texts, strict=True) if pair[1]]


def _blif(sketch: Sketch) -> str:
    def name(net: int) -> str:
        return f"{'g' if net in sketch.nodes else 'i'}{net}"

    read = dict.fromkeys(net for node in sketch.nodes.values() for net in node.inputs)
    inputs = [name(net) for net in read if net not in sketch.nodes and net not in (LOW, HIGH)]
    lines = [".model window", f".inputs unused {' '.join(inputs)}"]
    lines.append(f".outputs {' '.join(map(name, sketch.wanted))}")
    lines += [f".names {name(LOW)}", f".names {name(HIGH)}\n1"]
    for net, (table, nets) in sketch.nodes.items():
        # ABC refuses a node that reads one net twice, so each pin gets a name of its own.
        pins = [f"{name(net)}.{pin}" for pin in range(len(nets))]
        lines += [f".names {name(n)} {pin}\n1 1" for n, pin in zip(nets, pins, strict=True)]
        # A flat cover would hide the two XORs of a three-input one.
        while len(pins) > 2 and (found := parts(table, len(pins))):
            (chosen, inner, table), part = found[0], f"{name(net)}.part{len(pins)}"
            lines += [f".names {' '.join(pins[i] for i in chosen)} {part}"]
            lines += [_cover(inner, len(chosen))]
            pins = [*(pin for i, pin in enumerate(pins) if i not in chosen), part]
        lines += [f".names {' '.join(pins)} {name(net)}", _cover(table, len(pins))]
    return "\n".join([*lines, ".end\n"])


@functools.cache
def _cover(table: int, count: int) -> str:
    """Of the ones or of the zeros, whichever is shorter."""
    if table in (0, ones(count)):
        return f"{'-' * count} {table & 1}"
    pins = list(map(str, range(count)))
    covers = [sum_of_products(each, pins) for each in (ones(count) ^ table, table)]
    level = min((0, 1), key=lambda level: len(covers[level].replace("!", "")))
    terms = [term.split("*") for term in covers[level].split("+")]
    rows = (("1" if p in t else "0" if f"!{p}" in t else "-" for p in pins) for t in terms)
    return "\n".join(f"{''.join(row)} {level}" for row in rows)


def _patch(fixed: FixedPart, sketch: Sketch, blif: str) -> GatePatch:
    own = itertools.count(min(0, *sketch.nodes, *(n for c in sketch.cells for n in c.outputs)), -1)
    next(own)
    nets = {f"g{net}": net for net in sketch.wanted}

    def net_of(name: str) -> int:
        if name not in nets:
            nets[name] = int(name[1:]) if name[0] == "i" else next(own)
        return nets[name]

    gates, same = list(sketch.cells), {}
    made: dict[object, int] = {}
    for line in blif.replace("\\\n", " ").splitlines():
        match line.split():
            case [".gate", kind, output] if kind in _CONSTANTS:
                same[net_of(output.partition("=")[2])] = _CONSTANTS[kind]
            case [".gate", kind, *connections]:
                cell = fixed.library[kind]
                pins = dict(each.split("=") for each in connections)
                ins, outs = (
                    tuple(net_of(pins[p]) for p in ps) for ps in (cell.inputs, cell.outputs)
                )
                if len(ins) == 1 and fixed.tables(Gate(kind, ins, outs)) == (BUFFER,):
                    same[outs[0]] = ins[0]
                elif made.setdefault((kind, ins), outs[0]) != outs[0]:
                    same[outs[0]] = made[kind, ins]  # ABC gives each output a gate of its own.
                else:
                    gates.append(Gate(kind, ins, outs))
            case [".barbuf", source, target]:
                same[net_of(target)] = net_of(source)
    return _without_wires(fixed, sketch, gates, same)


def _without_wires(
    fixed: FixedPart, sketch: Sketch, gates: list[Gate], same: dict[int, int]
) -> GatePatch:
    """Nets that only copy another become one. An anchored net names its group, or is buffered."""

    def root(net: int) -> int:
        for _ in same:
            if net not in same:
                break
            net = same[net]
        return net

    window, driven = sketch.window, {net for gate in gates for net in gate.outputs}
    names: dict[int, int] = {}
    for net in sorted(window.outputs, key=lambda net: net not in fixed.anchored):
        if root(net) in driven:
            names.setdefault(root(net), net)

    def final(net: int) -> int:
        return names.get(root(net), root(net))

    gates = [Gate(g.kind, tuple(map(final, g.inputs)), tuple(map(final, g.outputs))) for g in gates]
    aliases = {net: final(net) for net in window.outputs if final(net) != net}
    for net in sorted(fixed.anchored & aliases.keys()):
        gates.append(Gate(fixed.library.buffer, (aliases.pop(net),), (net,)))
    wanted = [aliases.get(net, net) for net in window.outputs]
    return GatePatch(window, used_by(gates, wanted), aliases, sketch.route)
