from hypothesis import given, settings
from hypothesis import strategies as st

from rtlevolve.core.edit import Edit, Replacement
from rtlevolve.core.rebase import apply_chain, difference, rebase, rebase_chain

BASE = {"a.v": "wire [15:0] p = a * b;\r\nwire [15:0] q = c * d;\r\nassign y = p + q;"}


def swap(texts, old, new):
    start = texts["a.v"].index(old)
    return Edit((Replacement("a.v", start, start + len(old), new),), f"{old} to {new}")


def insert(texts, before, new):
    start = texts["a.v"].index(before)
    return Edit((Replacement("a.v", start, start, new),), "insert")


def test_two_edits_of_one_line_are_both_kept():
    onto = swap(BASE, "15", "7").apply(BASE)
    moved = rebase(swap(BASE, "a * b", "b * a"), BASE, onto)
    assert moved.apply(onto)["a.v"].startswith("wire [7:0] p = b * a;\r\n")


def test_an_edit_of_text_that_has_changed_does_not_move():
    onto = swap(BASE, "c * d", "c << 2").apply(BASE)
    assert rebase(swap(BASE, "c * d", "d * c"), BASE, onto) is None


def test_an_edit_does_not_move_over_an_insertion_inside_its_range():
    onto = insert(BASE, "assign", "wire r;\r\n").apply(BASE)
    assert rebase(swap(BASE, "c * d;\r\nassign y", "0;\r\nassign y"), BASE, onto) is None


def test_insertions_at_one_point_are_both_kept():
    onto = insert(BASE, "assign", "wire r;\r\n").apply(BASE)
    moved = rebase(insert(BASE, "assign", "wire s;\r\n"), BASE, onto)
    assert "wire r;\r\nwire s;\r\nassign" in moved.apply(onto)["a.v"]


def test_a_chain_moves_with_the_text_that_its_first_edit_wrote():
    first = swap(BASE, "p + q", "sum")
    chain = (first, swap(first.apply(BASE), "sum", "total"))
    onto = insert(BASE, "wire", "// note\r\n").apply(BASE)
    assert apply_chain(rebase_chain(chain, BASE, onto), onto)["a.v"].endswith("y = total;")


@settings(derandomize=True, deadline=None, database=None)
@given(st.text("ab \r\n", max_size=40), st.text("ab \r\n", max_size=40))
def test_the_difference_turns_one_text_into_the_other(old, new):
    assert Edit(difference({"f": old}, {"f": new}), "").apply({"f": old}) == {"f": new}


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(10, 39), min_size=2, max_size=2, unique=True))
def test_edits_of_different_words_commute(numbers):
    texts = {"a.v": "".join(f"w{n}" + " \n"[n % 3 == 0] for n in range(10, 40))}
    one, other = (swap(texts, f"w{n}", f"x{n}_longer") for n in numbers)
    both = Edit(one.replacements + other.replacements, "").apply(texts)
    assert rebase(other, texts, one.apply(texts)).apply(one.apply(texts)) == both
