"""How --time is shared out."""

import pytest

from rtlevolve.optimize.budget import Budget


@pytest.mark.parametrize(
    ("seconds", "closing", "kept_back"),
    [(100, 4, 6 + 4 + 1), (8 * 3600, 2, 90 + 2 + 1), (8 * 3600, 50, 1500 + 50 + 1)],
)
def test_a_long_run_keeps_back_what_minimising_needs_and_not_a_share(
    seconds, closing, kept_back, monkeypatch
):
    monkeypatch.setattr("time.monotonic", lambda: 0.0)
    budget = Budget(seconds, 0.0, closing)
    assert budget.left() - budget.for_minimising() == seconds - kept_back
