"""Runs a search: keeps the workers and the models busy, and stores what they send back.

Jobs run in any order, but their results enter the population in the order in which they were
planned, and each is planned a fixed number of results ahead. So the number of workers changes
how long a run takes and nothing else.
"""

import contextlib
import importlib.util
import queue
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from rtlevolve.core.candidate import Candidate, Estimate, NearMiss, Rejected
from rtlevolve.core.edit import Json
from rtlevolve.core.errors import InputError, RtlevolveError, ToolError
from rtlevolve.core.models import Answer, ModelMutator
from rtlevolve.core.protocols import Estimator, Evaluator, Mutator
from rtlevolve.search.carry import CarriedOver
from rtlevolve.search.clock import Timekeeper
from rtlevolve.search.events import Answered, Attempt, Confirmed, Evaluated, Event
from rtlevolve.search.executors import Deliver, Done, Executor, InlineExecutor, LocalExecutor
from rtlevolve.search.jobs import (
    Appraise,
    Confirm,
    Evaluate,
    Growth,
    Job,
    Propose,
    Proposed,
    Toolbox,
    is_lost,
)
from rtlevolve.search.mutator_pool import MutatorPool, Returned
from rtlevolve.search.planner import Appraisal, Ask, Check, Plan
from rtlevolve.search.replay import Replay
from rtlevolve.search.result import Progress, SearchResult, Stop
from rtlevolve.search.settings import SearchSettings
from rtlevolve.search.store import Store
from rtlevolve.search.work_queue import WorkQueue
from rtlevolve.tools.memory import Tidier
from rtlevolve.tools.versions import install_line
from rtlevolve.tools.worker import Spares

_TICK_SECONDS = 0.2
_ESTIMATING_SHARE = 0.2

_Inbox = queue.SimpleQueue[Done | Returned | RtlevolveError | None]


def evolve(
    start: Candidate,
    evaluator: Evaluator,
    mutators: Sequence[Mutator | ModelMutator],
    settings: SearchSettings,
    store: Path | None = None,
    progress: Callable[[Progress], None] | None = None,
    identity: Json | None = None,
    spares: Spares | None = None,
) -> SearchResult:
    """Search for a better candidate than `start`, which the caller has scored and confirmed.

    `identity` names whatever else, beside the texts, must not change when a run is resumed.
    Ctrl-C ends the search and gives a Result too; a second one skips the last confirmation.
    """
    clock = Timekeeper(settings.seconds)
    settings.fence.check(start.texts)
    if len({mutator.name for mutator in mutators}) < len(mutators):
        raise InputError("the same mutator is given twice", fix="give each once")
    if settings.replay and store and settings.replay.resolve() == store.resolve():
        cause = "a replay into its own folder would replace the stored replies"
        raise InputError(cause, str(store.parent), "give --out another folder")
    replay = Replay(settings.replay, start) if settings.replay else None
    rules = {m.name: m for m in mutators if not isinstance(m, ModelMutator)}
    models = [m for m in mutators if isinstance(m, ModelMutator) and not settings.replay]
    names = [model.name for model in models] if replay is None else replay.models
    inbox: _Inbox = queue.SimpleQueue()

    with contextlib.ExitStack() as stack:
        stack.enter_context(clock.catching_interrupts(lambda: inbox.put(None)))
        journal = None
        if store is not None:
            fixed = {**(identity or {}), "the do-not-touch list": settings.fence.do_not_touch}
            journal = Store.open(store, start, fixed, {"models": names}, settings.resume)
            stack.callback(journal.close)
            if journal.carried:
                carried = CarriedOver(start.texts, journal.carried)
                rules = {carried.name: carried, **rules}
        executor = _executor(Toolbox(evaluator, rules), settings, inbox.put, spares)
        stack.callback(executor.close)
        work_queue = WorkQueue(
            start,
            settings,
            list(rules),
            names,
            settings.window(executor.slots),
            can_estimate=isinstance(evaluator, Estimator),
        )
        if journal is not None and settings.resume:
            _rebuild(work_queue, journal, clock, names)
        if journal is not None and journal.set_aside:
            notice = f"the last run's replies are kept in {journal.set_aside}"
            if settings.resume:
                notice = (
                    "another release began this run, so its edits are judged again; "
                    f"its own record is kept in {journal.set_aside}"
                )
            work_queue.breeding.tally.notice(notice)
        if replay is not None:
            replay.skip(work_queue.dialogue.replies)
        mutator_pool = MutatorPool(models, work_queue.breeding, work_queue.dialogue, inbox.put)
        return _Run(
            work_queue, executor, mutator_pool, replay, journal, clock, inbox, progress
        ).to_the_end()


def _executor(
    toolbox: Toolbox, settings: SearchSettings, deliver: Deliver, spares: Spares | None
) -> Executor:
    limits = (settings.job_seconds, settings.worker_memory)
    if settings.scheduler is not None:
        if importlib.util.find_spec("distributed") is None:
            raise ToolError("--scheduler needs Dask", fix=install_line("dask"))
        from rtlevolve.search.cluster import ClusterExecutor

        return ClusterExecutor(toolbox, deliver, settings.scheduler, *limits)
    if settings.local_jobs() == 0:
        return InlineExecutor(toolbox, deliver)
    return LocalExecutor(toolbox, deliver, settings.local_workers(), *limits, spares)


def _rebuild(
    work_queue: WorkQueue, journal: Store, clock: Timekeeper, models: Sequence[str]
) -> None:
    event = None
    for event in journal.events():
        work_queue.absorb(event)
        if isinstance(event, Evaluated | Confirmed | Answered):
            clock.earlier = event.seconds
    if event is not None:
        work_queue.resumed(models)


@dataclass
class _Slot:
    plan: Plan
    retried: bool = False
    done: Done | None = None
    event: Event | None = None


@dataclass
class _Run:
    work_queue: WorkQueue
    executor: Executor
    mutator_pool: MutatorPool
    replay: Replay | None
    journal: Store | None
    clock: Timekeeper
    inbox: _Inbox
    progress: Callable[[Progress], None] | None

    def __post_init__(self) -> None:
        self._population = self.work_queue.breeding.population
        self._tally = self.work_queue.breeding.tally
        self._window: dict[int, _Slot] = {}
        self._submitted = 0
        self._commits = 0
        self._filled_at: tuple[int, int, int] | None = None
        self._notices_told = 0
        self._told_at = 0.0
        self._tidy = Tidier()

    def to_the_end(self) -> SearchResult:
        try:
            stopped = self._search()
            self._drain()
        finally:
            for event in self.mutator_pool.close():
                with contextlib.suppress(InputError):
                    self._record(event)
        if stopped in ("time", "interrupted"):
            self._tally.repeatable = False
            self._wind_up()
        self.work_queue.close(self.clock.seconds)
        self._tell(force=True)
        return self._result(stopped)

    @property
    def _under_way(self) -> list[Plan]:
        return [slot.plan for slot in self._window.values()]

    def _search(self) -> Stop:
        dialogue, settings = self.work_queue.dialogue, self.work_queue.breeding.settings
        while not self.clock.interrupts:
            if settings.kept_back:
                self.clock.kept_back = settings.kept_back(self._population.leader.candidate)
            if self.clock.is_up(needs_confirming=self.work_queue.check(()) is not None):
                return "time"
            if settings.candidates is None and self.clock.share_spent > _ESTIMATING_SHARE:
                self.work_queue.planner.hurry()
            closing = self.clock.is_closing()
            self._fill(closing)
            idle = not self._window
            if idle and self.work_queue.left(()) <= 0:
                return "candidates"
            if self.replay is not None:
                if event := self.replay.next(self._commits, idle, self._population):
                    self._record(event)
                    continue
                if idle and dialogue.active:
                    dialogue.active.clear()
                    continue
            elif not closing:
                self.mutator_pool.top_up(self.work_queue.room_for_calls(self._under_way))
            if idle and not self.mutator_pool.calls:
                if closing or not dialogue.active:
                    return "time" if closing else "exhausted"
                for given_up in self.mutator_pool.give_up(self._commits):
                    self._record(given_up)
            if not self._commit_one():
                self._wait()
        return "interrupted"

    def _fill(self, closing: bool) -> None:
        """Once for each change of state, since planning draws random numbers."""
        state = (
            self._commits,
            self.work_queue.dialogue.replies,
            len(self.work_queue.dialogue.active),
        )
        if state == self._filled_at:
            return
        self._filled_at = state
        # A cluster grows as its batch jobs start.
        self.work_queue.window = self.work_queue.breeding.settings.window(self.executor.slots)
        while len(self._window) < self.work_queue.window and not self.clock.interrupts:
            if (plan := self.work_queue.plan(self._under_way, closing)) is None:
                return
            self._submit(plan)

    def _submit(self, plan: Plan) -> None:
        self._submitted += 1
        self._window[self._submitted] = _Slot(plan)
        self.executor.submit(self._submitted, _job_for(plan))

    def _wait(self) -> None:
        self._tidy()
        with contextlib.suppress(queue.Empty):
            self._take(self.inbox.get(timeout=_TICK_SECONDS))
        if not self.executor.slots:
            self._tally.notice("the cluster has no workers, so the run waits for some")
        self._tell()

    def _take(self, arrival: Done | Returned | RtlevolveError | None) -> None:
        match arrival:
            case Done():
                self._arrived(arrival)
            case Returned():
                self._tally.repeatable = False
                for event in self.mutator_pool.receive(arrival, self.clock.seconds, self._commits):
                    self._record(event)
            case RtlevolveError():
                raise arrival

    def _arrived(self, done: Done) -> None:
        """Stored at once, although it may have to wait for its turn to enter the population."""
        if (slot := self._window.get(done.number)) is None:
            return
        plan, output = slot.plan, done.output
        lost = is_lost(output)
        if lost and not slot.retried and isinstance(plan, Ask | Check):
            # Losing one of these would cost far more than one candidate.
            slot.retried = True
            self.executor.submit(done.number, _job_for(plan))
            return
        slot.done = done
        if isinstance(plan, Attempt):
            self.clock.note_evaluation(done.seconds)
            outcome: Candidate | Rejected
            if isinstance(output, Growth):
                outcome = self.work_queue.breeding.screen(plan, output.on(plan.parent))
            else:
                assert isinstance(output, NearMiss | Rejected)
                outcome = output.rejection if isinstance(output, NearMiss) else output
            slot.event = Evaluated(plan, outcome, self.clock.seconds)
        elif isinstance(plan, Appraisal) and isinstance(output, Rejected):
            slot.event = Evaluated(plan.attempt, output, self.clock.seconds)
        elif isinstance(plan, Check):
            self.clock.note_confirmation(done.seconds)
            assert output is None or isinstance(output, Rejected)
            slot.event = Confirmed(plan.member.candidate, output, self.clock.seconds)
        # A fault may be the machine's, such as a full disk, so a resumed run tries again.
        if self.journal is not None and slot.event is not None and not lost:
            self.journal.write(slot.event, output if isinstance(output, Growth) else None)

    def _commit_one(self) -> bool:
        finished = [number for number, slot in self._window.items() if slot.done is not None]
        if not finished:
            return False
        if finished[0] != next(iter(self._window)):
            # Only a run that is to repeat exactly lets workers idle behind one long proof.
            busy = len(self._window) - len(finished) > self.executor.slots
            if busy or self.work_queue.breeding.settings.candidates is not None:
                return False
            self._tally.repeatable = False
        self._commit(finished[0])
        return True

    def _commit(self, number: int) -> None:
        slot = self._window.pop(number)
        self._commits += 1
        if slot.event is not None:
            self.work_queue.absorb(slot.event, self._under_way)
        planner, output = self.work_queue.planner, slot.done and slot.done.output
        match slot.plan, output:
            case Ask() as ask, (Proposed() | Rejected()) as answer:
                planner.answered(ask, answer)
            case Appraisal() as appraisal, (Estimate() | Rejected()) as estimate:
                planner.appraised(appraisal, estimate)
            case Attempt() as attempt, NearMiss() as miss if attempt.source != "merged":
                planner.shortlist.add_miss(attempt, miss)
            case Attempt() as attempt, Rejected(stage="screen" | "simulation"):
                planner.shortlist.refused(attempt)
        self._tell()

    def _record(self, event: Event) -> None:
        self.work_queue.absorb(event)
        if self.journal is not None:
            self.journal.write(event)
        self._tell()

    def _drain(self) -> None:
        """What has arrived is proved or paid for, so it is stored."""
        while not self.inbox.empty():
            arrival = self.inbox.get()
            if isinstance(arrival, Done) or (
                isinstance(arrival, Returned) and isinstance(arrival.outcome, Answer)
            ):
                self._take(arrival)

    def _wind_up(self) -> None:
        """Take in what has ended, drop the rest, and confirm the leader."""
        for number in [n for n, slot in self._window.items() if slot.done is not None]:
            self._commit(number)
        # Backwards, so that a worker that is freed finds no other job waiting.
        for number, slot in reversed(list(self._window.items())):
            if slot.plan != Check(self._population.leader):
                self.executor.cancel(number)
                del self._window[number]
        deadline = time.monotonic() + self.clock.grace()
        while self.clock.interrupts < 2 and time.monotonic() < deadline:
            if check := self.work_queue.check(self._under_way):
                self._submit(check)
            if not self._window:
                return
            if not self._commit_one():
                self._wait_for_job()
        if self.work_queue.check(()):
            self._tally.notice("a better candidate is proved, but not confirmed: use --resume")

    def _wait_for_job(self) -> None:
        with contextlib.suppress(queue.Empty):
            if isinstance(arrival := self.inbox.get(timeout=_TICK_SECONDS), Done):
                self._arrived(arrival)

    def _tell(self, force: bool = False) -> None:
        tally, now = self._tally, self.clock.seconds
        trial, tally.latest = tally.latest, None
        notices = tuple(tally.notices[self._notices_told :])
        if self.progress is None or not (force or trial or notices or now > self._told_at + 0.15):
            return
        self._notices_told, self._told_at = len(tally.notices), now
        leader, start = self._population.leader, self._population.start
        best = leader.score if leader.score.feasible else start.score
        counts = (tally.candidates, tally.accepted)
        usage = self.work_queue.dialogue.usage
        self.progress(Progress(now, *counts, start.score, best, usage, trial, notices))

    def _result(self, stopped: Stop) -> SearchResult:
        tally, population = self._tally, self._population
        return SearchResult(
            start=population.start.candidate,
            best=population.best.candidate,
            front=tuple(member.candidate for member in population.front.members),
            history=tuple(tally.history),
            candidates=tally.candidates,
            duplicates=tally.duplicates,
            rejections=dict(tally.rejections),
            origins={name: counts for name, counts in tally.origins.items() if counts.tried},
            stopped=stopped,
            repeatable=tally.repeatable,
            seconds=self.clock.seconds,
            usage=self.work_queue.dialogue.usage,
            notices=tuple(tally.notices),
            fates=dict(Counter(tally.fates.values())),
            crashes=tuple(tally.crashes),
            losses=tuple(tally.losses),
            silence=tally.silence,
        )


def _job_for(plan: Plan) -> Job:
    match plan:
        case Ask():
            return Propose(plan.mutator, plan.request, plan.wanted)
        case Appraisal(attempt, near_miss):
            base = near_miss or attempt.parent
            return Appraise(base, attempt.proposal[len(base.steps) - len(attempt.parent.steps) :])
        case Attempt():
            only_to_lead = plan.source in ("offered", "borrowed", "merged")
            return Evaluate(plan.parent, plan.proposal, plan.bar, only_to_lead)
        case Check():
            return Confirm(plan.member.candidate)
