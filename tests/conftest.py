import compileall
import gc

from hypothesis import HealthCheck, settings

import wardsum

# As the command sets it, and as pip compiles an installation. Both save a good deal of time.
gc.set_threshold(100_000)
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
