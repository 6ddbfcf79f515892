"""Runs a command, then prints its seconds, CPU seconds and peak megabytes on standard error."""

import os
import sys
import time

started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
print([time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak], file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
