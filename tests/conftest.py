import gc

import pytest

from undistracted.envs.rendering import choose_renderer


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    """No test reads or fills the user's video cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UNDISTRACTED_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def thawed():
    """Short commands freeze the garbage collector's objects, since their process is about to end. A test's is not."""
    yield
    gc.unfreeze()


@pytest.fixture(scope="session")
def renderer():
    choose_renderer()
