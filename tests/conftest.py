import pytest


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Tests neither read the user's cache of netlists nor fill it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RTLEVOLVE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
