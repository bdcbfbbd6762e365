"""Each move pays where it should, and ABC agrees that the whole netlist is unchanged."""

import random
from dataclasses import replace

import pytest

from netlist_gains import abc_verdict
from rtlevolve.netlist import moves
from rtlevolve.netlist.logic import GatePatch
from rtlevolve.netlist.moves import Move, make
from rtlevolve.netlist.network import NetLiteral, ProofRoute
from rtlevolve.netlist.proof import prove
from rtlevolve.netlist.recovery import with_new_sums
from rtlevolve.netlist.remap import remapped
from rtlevolve.ppa.liberty.library import load_library
from support.netlists import mapped, opened

ADDER = "module top (input [11:0] a, b, output [12:0] y); assign y = a + b; endmodule"
SUM = "module top (input [5:0] a, b, c, d, output [7:0] y); assign y = a + b + c + d; endmodule"


def made(netlist, *lines, **options):
    first, write = opened(netlist, **options)
    now = first
    for line in lines:
        now, _ = make(Move.parse(line), now, 30)
    assert abc_verdict(netlist, write(now), "top", load_library()) == "equivalent"
    return first, now


def test_the_outside_check_sees_one_wrong_cell():
    wrong = mapped().replace(" xnor2_1 ", " xor2_1 ", 1)
    assert wrong != mapped()
    assert abc_verdict(mapped(), wrong, "top", load_library()) == "DIFFERENT"


def test_a_lookahead_adder_becomes_a_chain_of_adder_cells():
    first, now = made(mapped(ADDER), "adders size=3000 choices")
    assert sum(len(gate.outputs) == 2 for gate in now.logic.gates) >= 9
    assert now.mapped.area < 0.9 * first.mapped.area


def test_no_move_passes_the_delay_limit():
    lines = "adders size=3000 choices", "adders size=12 choices", "windows size=20 choices"
    first, now = made(mapped(), *lines, max_delay="+5%")
    assert now.delay <= 1.05 * first.delay
    assert now.mapped.area < first.mapped.area


def test_swapping_pins_saves_power_at_the_same_area():
    first, now = made(mapped(), "pins", objective="power")
    assert now.score.metrics["power"] < first.score.metrics["power"]
    assert now.mapped.area == first.mapped.area


def test_oversized_cells_shrink():
    large = mapped().replace(" nand2_1 ", " nand2_4 ")
    first, now = made(large, "resize")
    assert now.mapped.area <= opened(mapped())[0].mapped.area < first.mapped.area


@pytest.mark.parametrize("seed", range(4))
def test_random_moves_keep_random_designs(seed):
    rng = random.Random(seed)
    terms = ["a * b", "c", "(a ^ c)", "(s ? b : c)", "(a << 2)", "7", "(b < c)", "$signed(a)"]
    value = " ".join(f"{rng.choice('+-')} {term}" for term in rng.sample(terms, 4))
    rtl = f"""module top (input s, input [3:0] a, b, c, output [7:0] y, output z, same);
      assign y = {value}; assign z = y[7] & s; assign same = y[2];
    endmodule"""
    kinds = rng.sample(["sums", "adders", "windows", "cones"], 4)
    lines = [f"{k} seed={seed} size={rng.choice((8, 30, 300))} dc2 choices polish" for k in kinds]
    first, now = made(mapped(rtl), *lines)
    assert now.mapped.area < first.mapped.area


def test_a_wrong_patch_is_never_taken(monkeypatch):
    """Dropping a window's first gate for a constant looks like a fine gain."""

    def wrong(move, now):
        for gate in now.ordered[:40]:
            if (window := now.logic.window([gate])).outputs[0] not in now.logic.fixed.anchored:
                yield GatePatch(window, (), {window.outputs[0]: 0})

    monkeypatch.setattr(moves, "_patches", wrong)
    first, _ = opened(mapped())
    assert make(Move("resize"), first, 30) == (first, {})


def test_each_step_of_a_new_sum_is_proved():
    now, _ = opened(mapped(SUM))
    fixed = now.logic.fixed
    sketch = with_new_sums(fixed, now.logic.window(now.ordered), 0, random.Random(0))
    (patch,) = remapped(fixed, [sketch], ["choices"])
    assert prove(fixed, patch, 30)
    assert prove(fixed, patch, 0) is None

    first, *rest = patch.route.sums
    top = first.bits[-1].net
    flipped = {top: NetLiteral(first.nodes[top].inputs[0], first.nodes[top].table == 2).as_node()}
    wrong = first._replace(nodes={**first.nodes, **flipped})
    route = ProofRoute(patch.route.nodes, (wrong, *rest))
    faithful = replace(sketch, cells=(), nodes=route.nodes | wrong.nodes, route=route)
    assert prove(fixed, *remapped(fixed, [faithful], ["small"]), 30) is None
