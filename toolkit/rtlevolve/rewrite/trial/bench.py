"""A module's behaviour on sample inputs, and whether a change disturbs it."""

from collections.abc import Iterator, Sequence

import numpy as np

from rtlevolve.rewrite.trial.frame import Change, ExhaustedError, Frame, State, Work
from rtlevolve.rewrite.trial.operators import Lanes
from rtlevolve.rewrite.trial.stimulus import Stimulus
from rtlevolve.rewrite.view.dataflow import Case, Expr, Guard, Module, Signal
from rtlevolve.rewrite.view.memo import memoised

_LANES = 48
_WARM_UP = 3
_CYCLES = 21
_WORK_TO_START = 60_000
_WORK_PER_RULE = 60_000
_WIDEST_MACHINE_WORD = 62

_Inputs = dict[Signal, Lanes]


class Bench:
    """`samples` holds every cycle of every lane, side by side in one frame."""

    def __init__(self, module: Module) -> None:
        self.module = module
        wide = max(_widths(module), default=1) > _WIDEST_MACHINE_WORD
        self._work = Work(_WORK_TO_START, object if wide else np.int64)
        self._stimulus = Stimulus(module)
        self._start: State = {}
        self._history: list[tuple[_Inputs, list[Lanes]]] = []
        self._sampled = self._record()
        self.samples = self._frame(*self._sampled, _LANES * _CYCLES, Change())
        self._signals = {s: self.samples.signal(s) for s in module.signals if not s.is_array}

    def of(self, what: Expr | Signal) -> Lanes:
        """A value in each sample."""
        known = self._signals.get(what) if isinstance(what, Signal) else self.samples.seen.get(what)
        value = self._work.constant(0) if known is None else known
        return np.broadcast_to(value, self.samples.lanes)

    def reached(self, guards: Sequence[Guard]) -> Lanes:
        """The samples in which the decisions all go that way."""
        lanes = np.ones(self.samples.lanes, bool)
        for guard in guards:
            if isinstance(guard.decision, Case):
                lanes &= self.samples.taken.get(guard, False)
            else:
                lanes &= (self.of(guard.condition) == 0) == guard.arm
        return lanes

    def with_change(self, change: Change) -> Frame | None:
        """The samples again, from the same states. None once the rule's work is spent."""
        try:
            return self._frame(*self._sampled, self.samples.lanes, change)
        except (ExhaustedError, RecursionError):
            return None

    def hides(self, change: Change) -> bool:
        """Whether no output shows the change, in the same cycle or a later one."""
        if (frame := self.with_change(change)) is None:
            return False
        try:
            if not _alike(self._outputs(frame), self._outputs(self.samples)):
                return False
            after = self.samples.next_state
            if _alike([frame.next_state.get(key, after[key]) for key in after], [*after.values()]):
                return True
            return self._replays(change)
        except (ExhaustedError, RecursionError):
            return False

    def renew(self) -> None:
        self._work.left = _WORK_PER_RULE

    def _replays(self, change: Change) -> bool:
        state = dict(self._start)
        for inputs, expected in self._history:
            frame = self._frame(inputs, state, _LANES, change)
            if expected and not _alike(self._outputs(frame), expected):
                return False
            state = state | frame.next_state
        return True

    def _record(self) -> tuple[_Inputs, State]:
        """Run from power-up through reset, and gather the inputs and states that follow."""
        if not _has_state(self.module):
            return self._draw(_LANES * _CYCLES), {}
        for _ in range(_WARM_UP):
            self._start |= self._frame(self._draw(_LANES), self._start, _LANES, Change()).next_state
        state, states = dict(self._start), []
        for cycle in range(_CYCLES + 1):
            inputs = self._draw(_LANES, resetting=cycle == 0)
            frame = self._frame(inputs, state, _LANES, Change())
            self._history.append((inputs, self._outputs(frame) if cycle else []))
            states.append(state)
            state = state | frame.next_state
        cycles = [inputs for inputs, _ in self._history[1:]]
        return (
            {port: _joined([each[port] for each in cycles]) for port in cycles[0]},
            {key: _joined([each.get(key, state[key]) for each in states[1:]]) for key in state},
        )

    def _draw(self, lanes: int, resetting: bool = False) -> _Inputs:
        drawn = self._stimulus.cycle(lanes, resetting)
        return {port: np.array(values, self._work.kind) for port, values in drawn.items()}

    def _frame(self, inputs: _Inputs, state: State, lanes: int, change: Change) -> Frame:
        def given(port: Signal) -> Lanes:
            return inputs.get(port, self._work.constant(0))

        return Frame(self.module, given, state, lanes, self._work, change).run()

    def _outputs(self, frame: Frame) -> list[Lanes]:
        """The module's own, and whatever a black box reads."""
        signals = [
            s for s in self.module.signals if (s.array or s).direction in ("output", "inout")
        ]
        for instance in self.module.instances:
            if instance.module is None:
                signals += [s for each in instance.inputs.values() for s in each.signals()]
        return [frame.signal(signal) for signal in signals if not signal.is_array]


def bench_for(module: Module) -> Bench | None:
    """With a fresh allowance of work for the calling rule. None if the module is too large."""
    if bench := _bench(module):
        bench.renew()
    return bench


@memoised
def _bench(module: Module) -> Bench | None:
    try:
        return Bench(module)
    except (ExhaustedError, RecursionError):
        return None


def _tree(module: Module) -> Iterator[Module]:
    yield module
    for child in dict.fromkeys(instance.module for instance in module.instances):
        if child:
            yield from _tree(child)


def _widths(module: Module) -> Iterator[int]:
    for each in _tree(module):
        yield from (signal.size.value for signal in each.signals)
        yield from (node.width for node in each.find())


def _has_state(module: Module) -> bool:
    return any(process.kind == "clocked" for each in _tree(module) for process in each.processes)


def _joined(cycles: list[Lanes]) -> Lanes:
    return np.concatenate([np.broadcast_to(each, _LANES) for each in cycles])


def _alike(these: list[Lanes], those: list[Lanes]) -> bool:
    return all((a == b).all() for a, b in zip(these, those, strict=True))
