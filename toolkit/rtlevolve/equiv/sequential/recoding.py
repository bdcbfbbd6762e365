"""Finds the table between two encodings of one state register."""

from collections.abc import Mapping

from rtlevolve.hdl.logic.arithmetic import constant
from rtlevolve.hdl.logic.graph import TRUE, Graph, Word

_MOST_CODES = 64
_LEAST_AGREEMENT = 0.8


def recoded(graph: Graph, samples: Mapping[int, int], old: Word, new: Word) -> Word | None:
    """The old code as logic over the new one, if the samples pair the codes one for one.

    A new code that never occurs stands for an old one that never does. That is only a guess,
    which induction checks like any other match.
    """
    olds, news = occurrences(samples, old), occurrences(samples, new)
    if not olds or not news:
        return None
    table = {
        code: max(olds, key=lambda other: (olds[other] & when).bit_count())
        for code, when in news.items()
    }
    # An unused code may linger from power-up, where there is no reset.
    agreeing = sum((olds[table[code]] & when).bit_count() for code, when in news.items())
    if agreeing < _LEAST_AGREEMENT * samples[TRUE].bit_count() or len(set(table.values())) < 3:
        return None
    if all(code == other for code, other in table.items()):
        return None
    spare = next((code for code in range(1 << len(old)) if code not in table.values()), 0)
    result = constant(spare, len(old))
    for code, other in table.items():
        differs = graph.differ(new, constant(code, len(new)))
        pairs = zip(constant(other, len(old)), result, strict=True)
        result = tuple(graph.mux(differs, here, elsewhere) for here, elsewhere in pairs)
    return result


def occurrences(samples: Mapping[int, int], word: Word) -> dict[int, int]:
    """The samples in which a word has each of its values; nothing if it has very many."""
    found = {0: samples[TRUE]}
    for position, bit in enumerate(word):
        halves = (
            (code | level << position, when & (samples[bit] if level else ~samples[bit]))
            for code, when in found.items()
            for level in (0, 1)
        )
        found = {code: when for code, when in halves if when}
        if len(found) > _MOST_CODES:
            return {}
    return found
