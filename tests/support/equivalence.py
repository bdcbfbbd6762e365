"""Short ways to put a pair of modules before the check."""

from rtlevolve.equiv.check import check
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.reading.clocking import find_clocking


def module(ports, body, before=""):
    return f"{before}\nmodule top({ports});\n{body}\nendmodule\n"


def judge(gold, gate, hints=None, seconds=300, path="top.v", as_patch=False, **clocking):
    gold, gate = Design.from_text(gold, path=path), Design.from_text(gate, path=path)
    return check(gold, gate, find_clocking(gold, **clocking), hints, seconds, as_patch=as_patch)


def judge_bodies(ports, gold, gate, before="", **options):
    return judge(module(ports, gold, before), module(ports, gate, before), **options)
