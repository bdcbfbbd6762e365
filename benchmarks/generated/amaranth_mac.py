"""Prints the Verilog that Amaranth generates for a saturating multiply-accumulate unit.

pip install 'amaranth[builtin-yosys]'
python benchmarks/generated/amaranth_mac.py > mac.v
"""

from amaranth import Module, Mux, Signal, signed
from amaranth.back import verilog
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

SUM_BITS = 20


class Mac(wiring.Component):
    a: In(signed(8))
    b: In(signed(8))
    valid: In(1)
    first: In(1)
    subtract: In(1)
    total: Out(signed(SUM_BITS))

    def elaborate(self, platform):
        m = Module()
        product, start = Signal(signed(16)), Signal(signed(SUM_BITS))
        exact, most = Signal(signed(SUM_BITS + 1)), (1 << SUM_BITS - 1) - 1
        m.d.comb += product.eq(self.a * self.b)
        m.d.comb += start.eq(Mux(self.first, 0, self.total))
        m.d.comb += exact.eq(Mux(self.subtract, start - product, start + product))
        with m.If(self.valid):
            with m.If(exact > most):
                m.d.sync += self.total.eq(most)
            with m.Elif(exact < ~most):
                m.d.sync += self.total.eq(~most)
            with m.Else():
                m.d.sync += self.total.eq(exact)
        return m


if __name__ == "__main__":
    print(verilog.convert(Mac(), name="mac"))
