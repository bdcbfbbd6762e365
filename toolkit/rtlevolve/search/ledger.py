"""Keeps the models' spending under the caps, also while several calls are under way."""

import math
import threading
from dataclasses import replace

from rtlevolve.core.models import Question, Usage
from rtlevolve.search.settings import Caps

_LEAST_REPLY_TOKENS = 256


class CapReachedError(Exception):
    """Holds the name of the cap."""


class Ledger:
    def __init__(self, caps: Caps, spent: Usage) -> None:
        self._caps = caps
        self._spent = spent
        self._reserved: list[Question] = []
        self._changed = threading.Condition()

    def reserve(self, question: Question) -> Question:
        """Sets aside the most that the call can cost. The last call may get a shorter reply."""
        with self._changed:
            while True:
                cap, room = self._room(question)
                if room >= question.reply_tokens or not self._reserved:
                    break
                self._changed.wait()
            if room < min(_LEAST_REPLY_TOKENS, question.reply_tokens):
                raise CapReachedError(cap)
            granted = replace(question, reply_tokens=int(min(room, question.reply_tokens)))
            self._reserved.append(granted)
            return granted

    def settle(self, granted: Question, usage: Usage) -> None:
        with self._changed:
            self._reserved = [other for other in self._reserved if other is not granted]
            self._spent += usage
            self._changed.notify_all()

    def unanswered(self) -> Usage:
        """The least that the calls under way will cost if they are abandoned."""
        with self._changed:
            prompts = (q.price.usage(q.prompt_tokens, 0, estimated=True) for q in self._reserved)
            return sum(prompts, Usage())

    def _room(self, question: Question) -> tuple[str, float]:
        """The tightest cap, and the reply tokens that it leaves."""
        caps, price = self._caps, question.price
        worst = (q.price.usage(q.prompt_tokens, q.reply_tokens) for q in self._reserved)
        bound = sum(worst, self._spent + price.usage(question.prompt_tokens, 0))
        rooms = {"calls": 0.0 if caps.calls is not None and bound.calls > caps.calls else math.inf}
        if caps.tokens is not None:
            rooms["tokens"] = caps.tokens - bound.tokens
        if caps.money is not None and (bound.money > caps.money or price.reply):
            rooms["money"] = (caps.money - bound.money) * 1e6 / (price.reply or 1.0)
        return min(rooms.items(), key=lambda item: item[1])
