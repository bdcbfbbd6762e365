"""A run on marked text: check the start, search, and write the run folder."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rtlevolve.core.candidate import Candidate, Rejected
from rtlevolve.core.errors import InputError
from rtlevolve.core.fence import marked_blocks
from rtlevolve.core.protocols import Request
from rtlevolve.core.text import TextFile, read_text_file
from rtlevolve.llm.briefing import Brief, Briefing
from rtlevolve.llm.choice import MutatorChoice
from rtlevolve.report.folder import claim_folder
from rtlevolve.search.engine import evolve
from rtlevolve.search.result import Progress
from rtlevolve.search.settings import SearchSettings
from rtlevolve.text.evaluator import Stages, TextEvaluator
from rtlevolve.text.holdout import Holdout
from rtlevolve.text.report import TextRun
from rtlevolve.text.verdict import Goal, VerdictError
from rtlevolve.tools.user_command import UserCommand

_PROMPTS = Path(__file__).with_name("prompts")


@dataclass(frozen=True)
class MarkedText:
    file: TextFile
    commands: tuple[UserCommand, ...]
    goal: Goal | None
    """None for whichever of the usual keys the evaluator prints."""
    task: str = ""
    """The user's words to the model."""
    holdout: tuple[UserCommand, ...] = ()
    """Stages that judge only the start and the result."""


@dataclass(frozen=True, kw_only=True)
class _TextBriefing(Briefing):
    goal: Goal
    templates: Path | None = _PROMPTS

    def brief(self, request: Request, rng: random.Random, most_chars: int) -> Brief:
        return Brief(super().brief(request, rng, most_chars).focus, {"goal": self.goal})


def load_marked_text(
    path: str,
    commands: Sequence[UserCommand],
    goal: Goal | None,
    task: str = "",
    holdout: Sequence[UserCommand] = (),
) -> MarkedText:
    file = read_text_file(path)
    if not marked_blocks(path, file.text):
        fix = "put what may change between comment lines EVOLVE-BLOCK-START and EVOLVE-BLOCK-END"
        raise InputError("nothing in this file is marked", path, fix)
    stages, held_out = (tuple(c.from_anywhere() for c in each) for each in (commands, holdout))
    return MarkedText(file, stages, goal, task, held_out)


def evolve_text(
    marked: MarkedText,
    out: Path,
    settings: SearchSettings,
    choice: MutatorChoice,
    progress: Callable[[Progress], None] | None = None,
) -> TextRun:
    if not choice.has_models:
        fix = "give --model NAME or --mutator-command CMD"
        raise InputError(
            "there are no rules for arbitrary text, so a mutator must be named", fix=fix
        )
    with claim_folder(out, "text", [marked.file.path]) as folder:
        evaluator, start, briefing = _prepare(marked)
        held_out = replace(evaluator.stages, commands=marked.holdout)
        holdout = Holdout.of(held_out, evaluator.goal, start) if marked.holdout else None
        settings = replace(
            settings,
            # One at a time unless asked, since evaluators that measure time disturb each other.
            jobs=1 if settings.jobs is None else settings.jobs,
            job_seconds=sum(command.seconds for command in marked.commands) + 60,
            worker_memory=max(settings.worker_memory, *(c.memory or 0 for c in marked.commands)),
        )
        commands = [command.text for command in marked.commands]
        identity = {"--evaluator": commands, "goal": vars(evaluator.goal)}
        mutators = choice.mutators([], briefing)
        search = evolve(start, evaluator, mutators, settings, folder.store, progress, identity)
        judged = holdout.judge(search.best) if holdout else None
        run = TextRun(marked.file, tuple(commands), evaluator.goal, search, judged)
        folder.publish(run.to_json(), run.files())
    search.require_whole()
    return run


def dry_run(marked: MarkedText, choice: MutatorChoice, seed: int) -> str:
    _, start, briefing = _prepare(marked)
    return choice.dry_run(start, briefing, seed)


def _prepare(marked: MarkedText) -> tuple[TextEvaluator, Candidate, Briefing]:
    path = Path(marked.file.path)
    stages = Stages(replace(marked.file, path=path.name), marked.commands)
    texts = {path.name: marked.file.text}
    printed = stages.run(texts)
    fix = 'it is given the file\'s path, in an empty folder, and must print JSON like {"cost": 1.5}'
    if isinstance(printed, Rejected):
        cause = f"{printed.stage} fails on the file as it is: {printed.reason}"
        raise InputError(cause, str(path), fix)
    try:
        goal = marked.goal or Goal.usual(printed)
        score = goal.score(printed)
    except VerdictError as error:
        raise InputError(str(error), "--evaluator") from None
    briefing = _TextBriefing(task=marked.task, language=path.suffix.lstrip("."), goal=goal)
    return TextEvaluator(stages, goal, score), Candidate(texts, score), briefing
