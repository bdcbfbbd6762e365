import pytest

from rtlevolve.core.errors import InputError
from rtlevolve.tools.user_command import UserCommand


def test_a_leading_assignment_is_refused_without_repeating_its_value():
    with pytest.raises(InputError, match="not run by a shell") as raised:
        UserCommand.parse("--flow-command", "TOKEN=very/secret ./flow", 1)
    assert "secret" not in str(raised.value)
