"""The replies of an earlier run, given again at the same moments with no model asked."""

import contextlib
from collections import deque
from dataclasses import replace
from pathlib import Path

from rtlevolve.core.candidate import Candidate
from rtlevolve.core.errors import InputError
from rtlevolve.core.rebase import rebase_chain
from rtlevolve.search.events import Answered, Retired
from rtlevolve.search.population import Population
from rtlevolve.search.store import Store


class Replay:
    def __init__(self, path: Path, start: Candidate) -> None:
        with contextlib.closing(Store.read(path, start)) as store:
            self.models: list[str] = store.plan["models"]
            events = store.events("answered", "retired")
            self._events = deque(e for e in events if isinstance(e, Answered | Retired))
        if not any(isinstance(event, Answered) for event in self._events):
            raise InputError("that run holds no replies", str(path), "name a run that had a model")

    def __bool__(self) -> bool:
        return bool(self._events)

    def skip(self, replies: int) -> None:
        """Those that a resumed run has had."""
        while replies and self._events:
            replies -= isinstance(self._events.popleft(), Answered)

    def next(self, commits: int, idle: bool, population: Population) -> Answered | Retired | None:
        if not self._events or (self._events[0].commits > commits and not idle):
            return None
        event = replace(self._events.popleft(), commits=commits)
        if isinstance(event, Retired):
            return event
        event = replace(event, island=min(event.island, len(population.islands) - 1))
        if event.parent in population:
            return event
        # This run has gone another way, so the reply is moved to where it now stands.
        parent = population.leader.candidate
        moved = (rebase_chain(p, event.parent.texts, parent.texts) for p in event.answer.proposals)
        answer = replace(event.answer, proposals=tuple(filter(None, moved)))
        return replace(event, parent=parent, answer=answer)
