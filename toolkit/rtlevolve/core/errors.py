"""Errors that reach the user as one message and an exit code."""

import difflib
from collections.abc import Collection


class RtlevolveError(Exception):
    """Names the place, the cause and the way out."""

    exit_code: int

    def __init__(self, cause: str, place: str = "", fix: str = "") -> None:
        super().__init__(cause, place, fix)
        self.cause = cause
        self.place = place
        self.fix = fix

    def __str__(self) -> str:
        headline = f"{self.place}: {self.cause}" if self.place else self.cause
        return f"{headline}\n  {self.fix}" if self.fix else headline


class InputError(RtlevolveError):
    """The input is malformed, or asks for something that is refused."""

    exit_code = 2


class ToolError(RtlevolveError):
    """A program that we depend on is missing, crashed or hung."""

    exit_code = 4


class ToolTimeoutError(ToolError):
    """A program ran past its time limit and was ended."""


def did_you_mean(word: str, choices: Collection[str]) -> str:
    """The way out of a misspelt name: the nearest choice, or else all of them."""
    if near := difflib.get_close_matches(word.lower(), list(choices), n=1):
        return f"did you mean '{near[0]}'?"
    return f"choose from: {', '.join(sorted(choices))}"
