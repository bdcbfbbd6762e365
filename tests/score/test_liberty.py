import gzip
import pickle
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtlevolve.core.errors import InputError
from rtlevolve.score.liberty import logic, syntax
from rtlevolve.score.liberty.bundled import bundled_liberty
from rtlevolve.score.liberty.library import load_library
from rtlevolve.score.liberty.reader import Reader
from support.scoring import bundled_without, written

INVERTER = """library (tiny) {
  time_unit : "%(time)s"; capacitive_load_unit (1, %(load)s); voltage_unit : "1V";
  leakage_power_unit : "%(leak)s"; nom_voltage : 1.2;
  lu_table_template (t) { variable_1 : %(first)s; variable_2 : %(second)s; }
  power_lut_template (t) { variable_1 : input_transition_time; index_1 ("1, 2"); }
  cell (i) {
    area : 2 /* no semicolon */
    cell_leakage_power : %(leakage)s;
    pin (a) { direction : input; capacitance : %(capacitance)s; }
    pin (y) { direction : output; function : "a'";
      internal_power () { related_pin : a; power (scalar) { values ("%(energy)s"); } }
      timing () { related_pin : "a"; timing_sense : negative_unate;
        cell_rise (t) { %(table)s }
        rise_transition (scalar) { values ("1"); }
} } } }"""
BY_SLEW = ("input_net_transition", "total_output_net_capacitance")


@pytest.mark.parametrize(
    "values",
    [
        ("1ns", "pf", "1nW", *BY_SLEW, "3", "0.002", "0.004",
         'index_1 ("0.1, 0.3"); index_2 ("0.01, 0.02"); values ("1, 2", \\\n "3, 5");'),
        ("10ps", "ff", "1pW", *BY_SLEW[::-1], "3000", "2", "4",
         'index_1 ("10, 20"); index_2 ("10, 30"); values ("100, 300", "200, 500");'),
    ],
)  # fmt: skip
def test_other_units_and_axis_orders_give_the_same_cell(values):
    names = ("time", "load", "leak", "first", "second", "leakage", "capacitance", "energy", "table")
    (library,) = syntax.parse(INVERTER % dict(zip(names, values, strict=True))).groups
    cell = Reader(library).cell(library.first("cell"))
    (arc,) = cell.arcs
    assert (cell.area, cell.behaviour.outputs) == (2, (0b01,))
    assert (cell.leakage, *cell.capacitances[0]) == pytest.approx((0.003, 0.002, 0.002))
    assert sum(e.weight * e.energy.at(0, 0) for e in cell.energies) == pytest.approx(0.004)
    assert arc.delay.at(0.2, 0.015) == pytest.approx(2.75)
    assert arc.delay.at(0.1, 0.04) == pytest.approx(4)


@pytest.mark.parametrize(
    ("function", "meaning"),
    [
        ("A B + C", lambda a, b, c: (a and b) or c),
        ("A ^ B & C", lambda a, b, c: a != b and c),
        ("(A+B)'*!C | 0", lambda a, b, c: not (a or b or c)),
        ("!(A)(1 B)", lambda a, b, c: not a and b),
    ],
)
def test_functions_bind_as_liberty_says(function, meaning):
    table = logic.truth_table(function, logic.columns("ABC"), logic.ones(3))
    expected = [int(bool(meaning(row & 1, row >> 1 & 1, row >> 2))) for row in range(8)]
    assert [table >> row & 1 for row in range(8)] == expected


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.integers(1, 0xFFFE))
def test_a_cover_reads_back_as_its_table(table):
    cover = logic.sum_of_products(table, "ABCD")
    assert logic.truth_table(cover, logic.columns("ABCD"), logic.ones(4)) == table


def test_special_cells_are_found_by_function_and_not_by_name(tmp_path):
    text = bundled_liberty().replace("(fa_1)", "(z1)").replace("(dlclkp_1)", "(z2)")
    text = text.replace("(xor3_1)", "(fa_1)")
    text = text.replace("(nand3_1) {", "(nand3_1) { dont_use : true;")
    text = text.replace("(nor3_1) {", '(nor3_1) { is_isolation_cell : "true";')
    library = load_library(written(tmp_path, text))
    gates = re.findall(r"GATE (\w+)", library.files["gates.genlib"])
    assert (library.full_adder, library.clock_gate) == ("z1", "z2")
    assert {"nand2_1", "nand3_1", "nor3_1", "nand2_2"} & set(gates) == {"nand2_1"}


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode(),
        lambda text: f"/* \u00b5m */{text}".encode("latin-1"),
        lambda text: text.encode("utf-16"),
    ],
)
def test_a_library_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "cells").write_bytes(saved(bundled_liberty()))
    assert load_library(tmp_path / "cells").files == load_library().files


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("area : 3.7536", "area : big", "'area' of this cell holds something that is not a number"),
        ('function : "!A"', 'function : "!Q"', "'Q' is not a pin"),
        ("cell_rise (delay)", "cell_rise (other)", "table template 'other' is not defined"),
        ('(delay) { values ("', '(delay) { values ("1, ', "has 13 values, and its axes need 12"),
        ("direction : input;", "direction = input;", "found 'direction = input;'"),
    ],
)
def test_a_broken_library_is_refused_with_its_line(tmp_path, old, new, cause):
    text = bundled_liberty()
    path = written(tmp_path, text.replace(old, new, 1))
    with pytest.raises(InputError, match=re.escape(cause)) as raised:
        load_library(path)
    line = text[: text.index(old)].count("\n") + 1
    assert int(raised.value.place.removeprefix(f"{path}:")) in (line - 2, line - 1, line)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "no library group"),
        (b"library (x) { cell (y) {", "ends inside this cell group"),
        (gzip.compress(b"library (x) {}")[:-6], "damaged or cut short"),
        (bytes(range(256)), "not a text file"),
        (b"a () {" * 99, "nested too deeply"),
        (b'library (x) { time_unit : "1day"; cell (y) {} }', "'1day' is not a known unit"),
        (bundled_without("inv").encode(), "no usable inverter"),
    ],
    ids=range(7),
)
def test_what_is_no_library_is_refused_with_the_cause(tmp_path, data, cause):
    (tmp_path / "cells.lib").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        load_library(tmp_path / "cells.lib")


def test_a_library_travels_without_its_file(tmp_path):
    path = written(tmp_path, bundled_liberty().replace("20.0192", "21"))
    sent = pickle.dumps(load_library(path))
    path.unlink()
    assert pickle.loads(sent)["fa_1"].area == 21
