import functools
import os
import tempfile

import psutil
import pytest

from rtlevolve.tools.worker import Spares, Worker, pack
from support.waiting import eventually

MEMORY = 1 << 30


@pytest.fixture
def spares(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    before = set(psutil.Process().children(recursive=True))
    made = Spares()
    yield made
    made.close()
    assert set(psutil.Process().children(recursive=True)) <= before
    assert not list(tmp_path.glob("rtlevolve-*"))


def answer(spares, state, function):
    worker = Worker(pack(state), MEMORY, spares)
    try:
        return worker.call(function, 60)
    finally:
        worker.stop()


def test_a_worker_goes_on_from_where_a_spare_warmed_up(spares, tmp_path):
    spares.add(2, MEMORY, functools.partial(os.chdir, tmp_path))
    assert answer(spares, ".", os.path.abspath) == str(tmp_path)


def test_a_warm_up_that_fails_costs_nothing(spares, tmp_path):
    spares.add(1, MEMORY, functools.partial(os.chdir, tmp_path / "missing"))
    assert answer(spares, [1, 2], sum) == 3


def test_a_spare_that_died_is_replaced(spares):
    spares.add(1, MEMORY, functools.partial(os._exit, 7))
    assert eventually(spares._waiting[0].channel.poll)
    assert answer(spares, [1, 2], sum) == 3
