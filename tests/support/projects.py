from pathlib import Path

from rtlevolve.hdl.reading.build import build_system
from rtlevolve.hdl.sim.simulate import simulate
from rtlevolve.hdl.sources.load import Sources, load_design
from support.planes import pack, unpack


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())


def load(*files, top="top", **more):
    return load_design(Sources(files=list(files), **more), top)


def output(design, a):
    """The value of `y` when the 8-bit input `a` has this one."""
    return unpack(simulate(build_system(design), {"a": pack([[a]], 8)})["y"].value)[0, 0]
