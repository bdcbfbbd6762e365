"""Errors that reach the user as one message and an exit code."""

import difflib
from collections.abc import Collection
from pathlib import Path
from traceback import walk_tb


class RtlevolveError(Exception):
    """Names the place, the cause and the way out."""

    exit_code: int

    def __init__(self, cause: str, place: str = "", fix: str = "") -> None:
        super().__init__(cause, place, fix)
        self.cause = cause
        self.place = place
        self.fix = fix

    @property
    def headline(self) -> str:
        return f"{self.place}: {self.cause}" if self.place else self.cause

    def __str__(self) -> str:
        return f"{self.headline}\n  {self.fix}" if self.fix else self.headline


class InputError(RtlevolveError):
    """The input is malformed, or asks for something that is refused."""

    exit_code = 2


class ToolError(RtlevolveError):
    """A program that we depend on is missing, crashed or hung."""

    exit_code = 4


class ToolTimeoutError(ToolError):
    """A program ran past its time limit and was ended."""


class InternalError(ToolError):
    """A fault in rtlevolve itself."""


def crash_report(error: BaseException) -> str:
    """One line for an exception that nothing expected, with where in the package it arose."""
    package = Path(__file__).parents[1]
    frames = [(Path(frame.f_code.co_filename), n) for frame, n in walk_tb(error.__traceback__)]
    ours = [f"{f.relative_to(package)}:{n}" for f, n in frames if f.is_relative_to(package)]
    return f"{type(error).__name__}: {error}" + (f" (at {ours[-1]})" if ours else "")


def did_you_mean(word: str, choices: Collection[str]) -> str:
    """The way out of a misspelt name: the nearest choice, or else all of them."""
    if near := difflib.get_close_matches(word.lower(), list(choices), n=1):
        return f"did you mean '{near[0]}'?"
    return f"choose from: {', '.join(sorted(choices))}"
