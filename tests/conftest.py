import signal

import pytest


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Tests neither read the user's cache of netlists nor fill it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RTLEVOLVE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


def pytest_configure():
    """Background jobs and nohup ignore these, and so would each program that a test signals."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)
