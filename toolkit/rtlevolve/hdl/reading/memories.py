"""Turns small memory arrays into registers and selects, so that their contents are judged."""

from rtlevolve.hdl.logic.arithmetic import constant
from rtlevolve.hdl.reading.netlist import WordCell, WordNetlist
from rtlevolve.hdl.reading.rtlil import ONE, UNKNOWN, ZERO, RtlilWire, constant_bits

MOST_BITS = 4096
"""Larger arrays stay whole, as a boundary, unless every address is a constant."""
_ADDRESS_WIDTH = 33


def expand_small_memories(netlist: WordNetlist) -> None:
    cells, netlist.cells = netlist.cells, []
    for cell in cells:
        if cell.kind == "$mem_v2" and _is_plain(cell):
            _expand(netlist, cell)
        else:
            netlist.cells.append(cell)


def _is_plain(memory: WordCell) -> bool:
    writers = memory.number("WR_PORTS")
    every_port = (1 << writers) - 1
    is_fixed = _fixed(memory.inputs["WR_ADDR"] + memory.inputs["RD_ADDR"]) is not None
    return (
        (is_fixed or memory.number("SIZE") * memory.number("WIDTH") <= MOST_BITS)
        and 0 <= memory.number("OFFSET") < 1 << 31
        and not memory.number("RD_CLK_ENABLE")
        and memory.number("WR_CLK_ENABLE") == every_port
        and memory.number("WR_CLK_POLARITY") in (0, every_port)
        and len(set(memory.inputs["WR_CLK"])) <= 1
    )


def _fixed(address: list[int]) -> int | None:
    if not set(address) <= {ZERO, ONE}:
        return None
    return sum(1 << position for position, net in enumerate(address) if net == ONE)


def _expand(netlist: WordNetlist, memory: WordCell) -> None:
    width, address_width = memory.number("WIDTH"), memory.number("ABITS")
    first, size = memory.number("OFFSET"), memory.number("SIZE")
    contents = constant_bits(memory.parameters["INIT"])

    def add(kind: str, size: int, /, name: str = "", **inputs: list[int]) -> list[int]:
        outputs = netlist.new_nets(size)
        cell = WordCell(kind, name, memory.scope, memory.source, {}, inputs, {"Y": outputs})
        netlist.cells.append(cell)
        return outputs

    def port(pin: str, number: int, size: int) -> list[int]:
        return memory.inputs[pin][number * size : (number + 1) * size]

    def addressed(pin: str, number: int, address: int) -> list[int]:
        wanted = list(constant(address, _ADDRESS_WIDTH))
        return add("$eq", 1, A=port(pin, number, address_width), B=wanted)

    def fixed(pin: str, ports: str) -> list[int | None]:
        return [_fixed(port(pin, n, address_width)) for n in range(memory.number(ports))]

    # A loop over an array leaves a port for each word, which would meet every other word here.
    written, read = fixed("WR_ADDR", "WR_PORTS"), fixed("RD_ADDR", "RD_PORTS")
    words = {}
    named = {at for at in (*written, *read) if at is not None}
    addresses = range(first, first + size)
    for address in (
        addresses if size * width <= MOST_BITS else sorted(at for at in named if at in addresses)
    ):
        initial = contents[(address - first) * width : (address - first + 1) * width]
        words[address] = stored = netlist.new_nets(width)
        name = f"{memory.name}[{address}]"
        if not written:
            # What no initial block loads, something unseen may: it is arbitrary, and not x.
            pairs = zip(initial, stored, strict=True)
            words[address] = netlist.signals[name] = [b if b <= ONE else net for b, net in pairs]
            netlist.unloaded.update({net: (name, str(i)) for i, net in enumerate(stored)})
            continue
        wire = RtlilWire(range(width), "", range(width), False, initial)
        netlist.wires.update({net: (name, wire, i) for i, net in enumerate(stored)})
        netlist.signals[name] = stored
        data = stored
        for writer in (n for n, at in enumerate(written) if at in (None, address)):
            hit = addressed("WR_ADDR", writer, address) * width
            enable = add("$and", width, A=port("WR_EN", writer, width), B=hit)
            data = add("$bwmux", width, A=data, B=port("WR_DATA", writer, width), S=enable)
        polarity = {"CLK_POLARITY": str(memory.number("WR_CLK_POLARITY") & 1)}
        inputs = {"D": data, "CLK": memory.inputs["WR_CLK"][:1] or [ZERO]}
        netlist.cells.append(
            WordCell("$dff", name, "", "", polarity, inputs, {"Q": stored}, stored)
        )
    for reader, at in enumerate(read):
        data = [UNKNOWN] * width if at is None else words.get(at, [UNKNOWN] * width)
        for address, stored in words.items() if at is None else ():
            data = add("$mux", width, A=data, B=stored, S=addressed("RD_ADDR", reader, address))
        result = memory.outputs["RD_DATA"][reader * width : (reader + 1) * width]
        netlist.cells.append(WordCell("$pos", "", inputs={"A": data}, outputs={"Y": result}))
