import pytest

from rtlevolve.core.errors import InputError
from rtlevolve.hdl.design import Design
from rtlevolve.hdl.reading.clocking import Clocking, ClockInput, Reset, find_clocking
from rtlevolve.hdl.reading.resets import says_reset


def clocking_of(inputs, body, **stated):
    text = f"module top(input {inputs}, input [3:0] d, output reg [3:0] y, z); {body} endmodule"
    return find_clocking(Design.from_text(text), **stated)


@pytest.mark.parametrize(
    ("events", "condition", "expected"),
    [
        ("", "rst", (Reset("rst", 1, asynchronous=False),)),
        ("", "!rst", (Reset("rst", 0, asynchronous=False),)),
        ("or posedge q", "q", (Reset("q", 1, asynchronous=True),)),
        ("or negedge q", "!q", (Reset("q", 0, asynchronous=True),)),
        ("", "q", ()),
    ],
)
def test_a_reset_is_asynchronous_or_else_named_as_one(events, condition, expected):
    body = f"always @(negedge p {events}) if ({condition}) y <= 5; else if (r) y <= y + d;"
    clocks = (ClockInput("p", ("falling",)),)
    assert clocking_of("p, q, r, rst", body) == Clocking(clocks, expected, len(expected))


def test_names_are_read_word_by_word():
    resets = "rst RST_N rst_ni aresetn PRESETn HRESETn nReset i_rstb sysRst ap_rst_n res_n por nrst"
    others = "first burst_len worst preset restart rstart wrstb res result porch errstat fault"
    assert [name for name in resets.split() if not says_reset(name)] == []
    assert [name for name in others.split() if says_reset(name)] == []


@pytest.mark.parametrize("other", ["soft_rst", "cnt_reset", "clear"])
def test_beside_a_plain_reset_a_command_is_none(other):
    body = f"""always @(posedge c) y <= rst ? 0 : y + d;
        always @(posedge c or posedge {other}) if ({other}) z <= 0; else z <= z + d;"""
    assert [reset.name for reset in clocking_of(f"c, rst, {other}", body).resets] == ["rst"]


@pytest.mark.parametrize(
    ("parent", "is_tied"),
    [
        ("top u (.clk(c), .rst(1'b0), .y(y));", True),
        ("top u (.clk(c), .rst(), .y(y));", True),
        ("top u (.clk(c), .y(y));", True),
        ("top #(.W(3)) u (c, reset, y), v (c, 1'b0, y);", True),
        ("top u (.clk(c), .rst(frame_start));", True),
        ("wire rst = 1'b0; top u (.*);", True),
        ("`ifdef FPGA\ntop u (c, 0, y);\n`endif", True),
        ("top u (c, reset, y); endmodule module board; chip c (.reset(1'b0));", True),
        ("top #(3) u (c, reset, y);", False),
        ("top u (.clk(c), .rst(!reset | frame_start), .y());", False),
        ("wire rst = reset; top u (.rst, .y);", False),
    ],
)
def test_a_reset_that_a_given_instance_does_not_get_is_not_relied_on(parent, is_tied):
    text = f"""module top #(parameter W = 4) (input clk, input wire rst, output reg [W-1:0] y);
        always @(posedge clk) y <= rst ? 0 : y + 1; endmodule
        module chip (input c, reset, frame_start, output [3:0] y);\n{parent}\nendmodule"""
    design = Design.from_text(text)
    assert bool(find_clocking(design).tied_off) == is_tied
    assert not find_clocking(design, resets=["rst"]).tied_off


def test_a_name_alone_makes_no_reset():
    assert clocking_of("clk, rst", "always @(posedge clk) y <= rst ? d : y;").resets == ()


def test_a_clear_is_not_a_reset():
    body = "always @(posedge clk) y <= clear ? 0 : y + d;"
    assert clocking_of("clk, clear", body).resets == ()
    assert clocking_of("clk, clear", body, resets=["clear"]).resets == (Reset("clear", 1, False),)


def test_of_two_inputs_that_clear_the_one_that_clears_more_is_the_reset():
    body = """always @(posedge c)
        if (rst_p) {y, z} <= 0; else begin z <= z + 1; y <= rst_q ? 0 : y + d; end"""
    assert [reset.name for reset in clocking_of("c, rst_p, rst_q", body).resets] == ["rst_p"]


def test_bits_that_are_constant_out_of_reset_do_not_turn_its_polarity():
    body = "always @(posedge clk) if (!rst_n) y[0] <= 0; else begin y[0] <= d[0]; z <= 0; end"
    assert clocking_of("clk, rst_n", body).resets == (Reset("rst_n", 0, False),)


def test_several_clocks_are_found_and_survive_storing():
    found = clocking_of("p, q", "always @(posedge p) y <= d; always @(negedge q) z <= y;")
    assert (
        found.describe() == "clock p (rising), clock q (falling), no reset, compared from cycle 0"
    )
    assert Clocking.from_json(found.to_json()) == found


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        ({"resets": ["d"]}, "not a one-bit input"),
        ({"resets": ["clk=1"]}, "is a clock"),
        ({"resets": ["en"]}, "at which level"),
        ({"reset_cycles": 0}, "cannot last 0 cycles"),
    ],
)
def test_a_wrong_statement_is_an_input_error(stated, message):
    with pytest.raises(InputError, match=message):
        clocking_of("clk, en", "always @(posedge clk) if (en) y <= d;", **stated)
