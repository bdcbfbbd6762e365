"""Turns a finished search into the run folder."""

import os
from dataclasses import replace
from pathlib import Path

from rtlevolve.core.errors import ToolError
from rtlevolve.core.protocols import Evaluator
from rtlevolve.hdl.assumptions import asserting
from rtlevolve.hdl.reading.clocking import Clocking
from rtlevolve.optimize.patches.account import result_of
from rtlevolve.optimize.patches.ending import conclude
from rtlevolve.optimize.patches.proofs import needs_assumptions
from rtlevolve.report import contents, mail
from rtlevolve.report.chain import CHAIN, Chain, Link, PatchRoute
from rtlevolve.report.depfile import DEPFILE, depfile
from rtlevolve.report.folder import RESULT, RunFolder, versioned
from rtlevolve.report.layout import FolderLayout
from rtlevolve.report.result import Result
from rtlevolve.report.run import Ending, Run
from rtlevolve.report.series import title_of

_ASSERTION = "assertion.patch"


def deliver(run: Run, evaluator: Evaluator, folder: RunFolder, seconds: float | None) -> Result:
    """Raises the error of a search that broke, once the folder is written."""
    ending = conclude(run, evaluator, seconds)
    if run.tuning:
        versions = [*(idea.after for idea in ending.ideas), *(p.texts for p, _ in ending.points)]
        run = replace(run, tuning=run.tuning.needed_by(map(run.design.with_texts, versions)))
    chain = _chain(run, ending, folder.path)
    files: dict[str, bytes | str] = {**chain.whole_files(), "patches/": ""}
    if advice := ending.after.details.get("advice"):
        files |= {f"recipe/{name}": text for name, text in run.recipe.items()}
        ending = replace(ending, notes=[*ending.notes, f"{advice}: its script is in recipe/"])
    if needs_assumptions(step for idea in ending.ideas for step in idea.steps):
        last = run.design.with_texts(ending.ideas[-1].after)
        checked = asserting(last, Clocking.from_json(run.clocking))
        files[_ASSERTION] = chain.layout.diff(run.design, last.texts, checked.texts)
        note = f"{_ASSERTION}, after the patches, has simulations check what they assume"
        ending = replace(ending, notes=[*ending.notes, f"The file {note}."])
    result = result_of(run, ending, chain)
    for patch, diff in zip(result.patches, chain.diffs(), strict=True):
        files[patch.file] = mail.format_patch(patch, result, diff)
    files[CHAIN] = versioned(chain.model_dump(), CHAIN)
    read = [*(file.path for file in run.design.all_files), *run.inputs]
    files[DEPFILE] = depfile(str(folder.path / RESULT), read)
    files[".gitignore"] = "*\n"
    files["report.html"] = contents.html(run, result, ending, chain, folder.path)
    files["report.md"] = contents.markdown(result, chain, folder.path)
    folder.publish(result.model_dump(), files)
    if failure := run.failure(bool(result.patches)):
        raise ToolError(failure.cause, str(folder.path), failure.fix)
    return result


def _chain(run: Run, ending: Ending, out: Path) -> Chain:
    original, others = run.design.texts, [other for other, _ in ending.points]
    versions = [*(idea.after for idea in ending.ideas), *(other.texts for other in others)]
    edited = [path for path in original if any(v[path] != original[path] for v in versions)]
    copied = [*original, *(file.path for file in run.design.data)]
    patches, config = [], None
    if (tuning := run.tuning) and tuning.config and tuning.text is not None:
        config = tuning.config, replace(tuning.config, text=tuning.text)
        patches.append(PatchRoute(file=mail.file_name(1, tuning.title), links=[], config=config))
        edited.append(tuning.config.path)
        copied.append(tuning.config.path)
    for number, idea in enumerate(ending.ideas, len(patches) + 1):
        links = list(map(Link.of, idea.steps))
        patches.append(PatchRoute(file=mail.file_name(number, title_of(idea)), links=links))
    return Chain(
        design=run.design,
        clocking=dict(run.clocking),
        layout=FolderLayout.plan(copied, edited),
        patches=patches,
        points=[
            PatchRoute(
                file=f"points/{number}.patch", links=list(map(Link.of, other.steps)), config=config
            )
            for number, other in enumerate(others, 1)
        ],
        started_in=os.path.relpath(Path.cwd(), out.resolve()),
        relative_paths={path: os.path.relpath(path) for path in copied},
    )
