import pytest

from undistracted.envs.rendering import choose_renderer


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    """No test reads or fills the user's video cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UNDISTRACTED_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def renderer():
    choose_renderer()
