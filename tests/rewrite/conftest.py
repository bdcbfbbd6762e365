import pytest

from rtlevolve.design.design import Design
from rtlevolve.tasks.rtl.manners import new_lint_warning
from support.rules import is_proved, rewrites


@pytest.fixture
def sound_rewrites():
    """As `rewrites`, once each is proved and found to add no lint warning."""

    def checked(text, *rules):
        results = rewrites(text, *rules)
        for after in results:
            assert is_proved(text, after), after
            assert new_lint_warning(Design.from_text(text), Design.from_text(after)) is None, after
        return results

    return checked
