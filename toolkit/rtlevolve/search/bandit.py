"""Learns which of several sources pays, by Thompson sampling on gain for cost."""

import math
import random
from collections import defaultdict

from rtlevolve.core.candidate import Rejected

# As if each arm had already earned this much, at this cost.
_PRIOR_REWARD = 1.5
_PRIOR_COST = 6.0
# Sources wear out as a design improves, so old results fade.
_MEMORY = 0.98
_FULL_GAIN = 0.05


class Bandit:
    def __init__(self) -> None:
        self._rewards: defaultdict[str, float] = defaultdict(float)
        self._costs: defaultdict[str, float] = defaultdict(float)

    def record(self, arm: str, reward: float, cost: float) -> None:
        self._rewards[arm] = self._rewards[arm] * _MEMORY + reward
        self._costs[arm] = self._costs[arm] * _MEMORY + cost

    def sample(self, arm: str, rng: random.Random) -> float:
        """A plausible rate of reward for cost. Untried arms tie, so the caller's order decides."""
        if not self._costs[arm]:
            return self.mean(arm)
        reward, cost = self._rewards[arm] + _PRIOR_REWARD, self._costs[arm] + _PRIOR_COST
        return rng.gammavariate(reward, 1 / cost)

    def mean(self, arm: str) -> float:
        return (self._rewards[arm] + _PRIOR_REWARD) / (self._costs[arm] + _PRIOR_COST)

    def forget(self, arm: str) -> None:
        self._rewards.pop(arm, None)
        self._costs.pop(arm, None)


def reward_for(gain: float) -> float:
    """Concave, so that one lucky gain does not outweigh a steady source."""
    return min(math.sqrt(max(gain, 0.0) / _FULL_GAIN), 2.0)


def effort_of(rejection: Rejected | None) -> float:
    """Judged from the outcome and not from a clock, so that a seeded run repeats."""
    if rejection is not None and (rejection.undecided or rejection.timed_out):
        return 5.0
    return 1.0
