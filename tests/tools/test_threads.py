import pytest

from rtlevolve.tools.process import run
from rtlevolve.tools.threads import side_by_side


def test_results_keep_their_order(tmp_path):
    def echo(word):
        return run(["echo", word], tmp_path, 60).stdout.strip()

    assert side_by_side(echo, "abcde", 3) == list("abcde")


def test_an_interrupt_ends_the_tools_that_other_threads_run(tmp_path):
    statuses = []

    def work(interrupts):
        if interrupts:
            run(["sh", "-c", "until [ -e started ]; do sleep 0.01; done"], tmp_path, 60)
            raise KeyboardInterrupt
        statuses.append(run(["sh", "-c", "touch started; sleep 100"], tmp_path, 200).status)

    with pytest.raises(KeyboardInterrupt):
        side_by_side(work, [True, False], 2)
    assert statuses == [-9]
