"""Chooses the cycles of a recording that stand for all of it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from rtlevolve.ppa.circuit import GateCircuit, Indices
from rtlevolve.ppa.power.stimulus import Stimulus
from rtlevolve.ppa.power.waveform import Recording
from rtlevolve.ppa.settle import settled_toggles

_BLOCKS = 32
_LEAD_IN = 8
"""Cycles that are played before a block and not counted, to refill pipelines."""
_LONGEST_PULSE = 64
_TOLERANCE = 0.05
_MOST_CHECKED = 400_000_000
"""Gates times cycles: some seconds of simulation without delays."""


@dataclass(frozen=True)
class StimulusSplit:
    search: Stimulus
    report: Stimulus
    is_checked: bool
    """Whether both are known to switch the design as much as the whole recording does."""


def sample(recording: Recording, plain: GateCircuit, cycles: int) -> StimulusSplit:
    """About `cycles` to search on, and twice as many others to report.

    Leaving cycles out may leave the design in another state, which only a simulation of them
    all can tell. The sample grows until it agrees with that, if need be to the whole.
    """
    everything = np.ones(len(recording), bool)
    window = np.arange(len(recording)) >= recording.first
    if len(recording) > 2 * cycles:
        changed = list(recording.changed_cycles().values())
        wanted = None
        if len(recording) * len(plain.areas) <= _MOST_CHECKED:
            wanted = settled_toggles(plain, recording.stimulus(everything, window))
        while len(recording) > 2 * cycles:
            events = _rare_events(changed, len(recording), cycles // 2)
            search, report = (
                recording.stimulus(_with_lead_in(counted) | events, counted)
                for counted in _blocks(recording, changed, max(cycles // _BLOCKS, _LEAD_IN))
            )
            if wanted is None or all(
                abs(settled_toggles(plain, each) - wanted) <= _TOLERANCE * wanted
                for each in (search, report)
            ):
                return StimulusSplit(search, report, is_checked=wanted is not None)
            cycles *= 2
    search, report = (recording.stimulus(everything, each) for each in (_any_half(window), window))
    return StimulusSplit(search, report, is_checked=True)


def _blocks(recording: Recording, changed: Iterable[Indices], length: int) -> list[np.ndarray]:
    """Blocks at even steps from the idlest to the busiest, so that each phase gets its share."""
    block_of = (np.arange(len(recording)) - recording.first) // length
    window, count = block_of >= 0, block_of[-1] + 1
    if count < 3 * _BLOCKS:
        return [_any_half(window), window]
    busyness = np.zeros(count, np.int64)
    for cycles in changed:
        busyness += np.bincount(block_of[cycles[window[cycles]]], minlength=count)
    ranked = np.lexsort((np.random.default_rng(0).random(count), busyness))
    picks = ranked[((np.arange(3 * _BLOCKS) + 0.5) * count / (3 * _BLOCKS)).astype(int)]
    for_search = np.isin(block_of, picks[1::3])
    return [for_search, np.isin(block_of, picks) & ~for_search]


def _any_half(window: np.ndarray) -> np.ndarray:
    half = np.zeros(len(window), bool)
    half[np.random.default_rng(0).permutation(np.flatnonzero(window))[::2]] = True
    return half


def _with_lead_in(counted: np.ndarray) -> np.ndarray:
    return np.convolve(counted, np.ones(_LEAD_IN + 1))[_LEAD_IN:] > 0


def _rare_events(changed: Iterable[Indices], length: int, most: int) -> np.ndarray:
    """The cycles around the changes of inputs that seldom change: resets, settings and loads."""
    events = np.arange(length) < _LEAD_IN
    for cycles in sorted(changed, key=len):
        if len(cycles) > most:
            break
        wider = events.copy()
        for cycle, following in zip(cycles, [*cycles[1:], length], strict=False):
            last = following if following - cycle <= _LONGEST_PULSE else cycle
            wider[max(cycle - 1, 0) : last + 3] = True
        if wider.sum() <= most:
            events = wider
    return events
