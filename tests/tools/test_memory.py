import gc
import weakref
from types import SimpleNamespace

from rtlevolve.tools import memory


class Cycle:
    def __init__(self):
        self.itself = self


def test_old_cycles_go_once_a_tidying_is_due(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(memory, "time", SimpleNamespace(monotonic=lambda: now[0]))
    tidy, cycle = memory.Tidier(), Cycle()
    gc.collect()
    held = weakref.ref(cycle)
    gc.disable()
    try:
        del cycle
        tidy()
        assert held() is not None
        now[0] = 3600
        tidy()
        assert held() is None
    finally:
        gc.enable()


def test_a_weighed_cache_drops_what_was_used_longest_ago():
    made = []

    @memory.weighed_cache(len, most=10, fewest=2)
    def word(letter, length):
        made.append(letter)
        return letter * length

    for letter in "abcadab":
        assert word(letter, 3) == letter * 3
    assert made == [*"abcdb"]
    for letter in "xyxy":
        word(letter, 50)
    assert made == [*"abcdbxy"]
