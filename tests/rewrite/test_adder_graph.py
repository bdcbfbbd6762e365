from hypothesis import given, settings
from hypothesis import strategies as st

from rtlevolve.rewrite.adder_graph import adder_graphs, digits


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.sets(st.integers(1, 1 << 13).map(lambda n: 2 * n + 1), min_size=1, max_size=2))
def test_the_graph_builds_each_target_from_earlier_values_and_beats_signed_digits(targets):
    graph, *_ = adder_graphs(tuple(sorted(targets)), 12)
    built = {1}
    for adder in graph:
        assert {adder.plain, adder.shifted} <= built
        assert not (adder.minus_plain and adder.minus_shifted)
        built.add(adder.value)
    assert targets <= built
    assert len(graph) <= sum(digits(target) for target in targets)


def test_two_constants_share_a_factor():
    assert [adder.value for adder in adder_graphs((45, 85), 8)[0]] == [5, 45, 85]


def test_a_run_of_ones_takes_one_subtraction():
    assert len(adder_graphs((255,), 8)[0]) == 1
