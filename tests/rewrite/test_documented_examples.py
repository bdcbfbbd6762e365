"""Runs the example that docs/rules.md gives for each rule."""

import re
from pathlib import Path

import pytest

from rtlevolve.rewrite.registry import registered
from support.rules import rewrites

PAGE = (Path(__file__).parents[2] / "docs" / "rules.md").read_text(encoding="utf-8")
EXAMPLES = dict(re.findall(r"^### `(\w+)`\n(?:(?!^#).)*?^```diff\n(.*?)^```", PAGE, re.M | re.S))


def side(diff, dropped):
    return "".join(line[1:] + "\n" for line in diff.splitlines() if not line.startswith(dropped))


def test_the_page_lists_every_rule_and_no_other():
    assert sorted(EXAMPLES) == sorted(registered())


@pytest.mark.parametrize("rule", EXAMPLES)
def test_the_rule_makes_the_change_that_the_page_shows(rule):
    before, after = side(EXAMPLES[rule], "+"), side(EXAMPLES[rule], "-")
    assert after in rewrites(before, rule)
