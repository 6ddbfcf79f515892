import compileall
import gc
import os

import pytest
from hypothesis import HealthCheck, settings

import wardsum

# As the command sets them, and as pip compiles an installation. All save a good deal of time.
gc.set_threshold(100_000)
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
compileall.compile_dir(wardsum.__path__[0], quiet=1)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _one_terminal_width():
    """Printed tables wrap in the same places, whatever window the tests run in."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COLUMNS", "120")
        yield
