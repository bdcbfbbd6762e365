"""Makes edits of what a try is given: search and replace blocks, a diff, or edited copies."""

import itertools
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rtlevolve.core.edit import Edit, Json, Texts
from rtlevolve.core.errors import InputError
from rtlevolve.core.protocols import Proposal
from rtlevolve.core.rebase import apply_chain, difference
from rtlevolve.core.text import decode, read_text
from rtlevolve.hdl.lexical import module_ranges
from rtlevolve.llm.briefing import Briefing, Excerpt
from rtlevolve.llm.draft import ReplyError
from rtlevolve.llm.replies import ReplyReader
from rtlevolve.llm.tools import StepArguments

ORIGIN = "workbench"
_HOLDS_EDITS = re.compile(r"(?im)^\s*<{4,}\s*SEARCH|^@@|^(?:EDIT|THEN):")


@dataclass(frozen=True)
class Given:
    """A file that a try names."""

    name: str
    text: str


def read_given(names: Sequence[str]) -> list[Given | Path]:
    """`-` is the standard input. A folder is read later, when the sources' names are known."""

    def read(name: str) -> Given | Path:
        if name == "-":
            return Given(name, decode("the input", sys.stdin.buffer.read()).text)
        return Path(name).absolute() if Path(name).is_dir() else Given(name, read_text(name))

    return list(map(read, names))


@dataclass(frozen=True)
class EditReader:
    briefing: Briefing
    texts: Texts

    def from_steps(self, steps: Sequence[StepArguments]) -> Proposal:
        try:
            return self._reader(self.texts).chain([step.as_section() for step in steps])
        except ReplyError as error:
            raise InputError(str(error)) from None

    def from_files(
        self,
        arguments: Sequence[Given | Path],
        title: str = "",
        why: str = "",
        hints: Json | None = None,
    ) -> list[Proposal]:
        """One chain. Copies of different files that follow each other make one step."""
        title, why = " ".join(title.split()), " ".join(why.split())
        chain: Proposal = ()
        copies: dict[str, str] = {}
        for given in arguments:
            found = self._copy(given) if isinstance(given, Given) else self._copies_in(given)
            if not found or found.keys() & copies.keys():
                chain, copies = (*chain, *self._step(chain, copies, title)), {}
            copies |= found
            if not found and isinstance(given, Given):
                ideas = self._from_text(given, apply_chain(chain, self.texts))
                if len(ideas) > 1 and len(arguments) == 1:
                    return ideas
                if len(ideas) > 1:
                    fix = "try it by itself, or join its steps with THEN"
                    raise InputError("it holds several separate edits", given.name, fix)
                chain += ideas[0]
        if not (chain := (*chain, *self._step(chain, copies, title))):
            raise InputError("nothing differs from the current version", fix="edit a copy first")
        steps, first = list(chain), chain[0]
        steps[0] = replace(first, title=title or first.title, reason=why or first.reason)
        steps[-1] = replace(steps[-1], hints=hints or steps[-1].hints)
        return [tuple(steps)]

    def _step(self, chain: Proposal, copies: Texts, title: str) -> Proposal:
        before = apply_chain(chain, self.texts)
        after = {path: _ended_like(before[path], text) for path, text in copies.items()}
        if not (changes := difference(before, {**before, **after})):
            return ()
        first = changes[0]
        around = (name for name, _, end in module_ranges(before[first.path]) if end > first.start)
        plain = f"Rewrite {next(around, Path(first.path).name)}"
        return (
            Edit(changes, f"{title}, step {len(chain) + 1}" if title else plain, origin=ORIGIN),
        )

    def _copies_in(self, folder: Path) -> dict[str, str]:
        """Of two files with a source's name, the one nearer the top of the folder counts."""
        paths = sorted(folder.rglob("*"), key=lambda path: (len(path.parts), path), reverse=True)
        copies = {source: p for p in paths if p.is_file() and (source := self._named_as(p))}
        return {source: read_text(path) for source, path in copies.items()}

    def _copy(self, file: Given) -> dict[str, str]:
        """Under the source that it is a copy of: by its name, or else by its modules."""
        if _HOLDS_EDITS.search(file.text):
            return {}
        if source := self._named_as(Path(file.name)):
            return {source: file.text}
        held = _modules(file.text)
        alike = [path for path, text in self.texts.items() if set() < _modules(text) <= held]
        return {alike[0]: file.text} if len(alike) == 1 else {}

    def _named_as(self, copy: Path) -> str | None:
        shared = {path: _shared_tail(copy, Path(path)) for path in self.texts}
        named = [path for path, count in shared.items() if count and count == max(shared.values())]
        return named[0] if len(named) == 1 else None

    def _from_text(self, file: Given, texts: Texts) -> list[Proposal]:
        reading = self._reader(texts).read(file.text)
        if reading.problem or not reading.proposals:
            cause = reading.problem.reason if reading.problem else "it is empty"
            place = "" if file.name == "-" else file.name
            raise InputError(cause.replace("the reply", "it"), place, "nothing was tried")
        return list(reading.proposals)

    def _reader(self, texts: Texts) -> ReplyReader:
        whole = [Excerpt(path, 0, len(text)) for path, text in texts.items()]
        return ReplyReader(self.briefing, texts, whole, ORIGIN)


def _shared_tail(first: Path, second: Path) -> int:
    pairs = zip(first.parts[::-1], second.parts[::-1], strict=False)
    return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _modules(text: str) -> set[str]:
    return {name for name, _, _ in module_ranges(text)}


def _ended_like(source: str, copy: str) -> str:
    """Each line that stays keeps its line end, and a new one gets the usual one."""
    ends = {line.removesuffix("\r"): f"{line}\n" for line in source.split("\n")[:-1]}
    usual = "\r\n" if 2 * source.count("\r\n") > source.count("\n") else "\n"
    *lines, last = copy.replace("\r\n", "\n").split("\n")
    return "".join(ends.get(line, line + usual) for line in lines) + last
