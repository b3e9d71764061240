"""Runs one command with its output discarded, and prints its exit status, seconds, CPU seconds and peak bytes.

A child's peak memory starts at its parent's, so the parent is this bare interpreter and not the benchmark.
"""

import os
import sys
import time

if __name__ == "__main__":
    discard = (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)
    start = time.perf_counter()
    child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=[discard])
    _, status, usage = os.wait4(child, 0)
    seconds = time.perf_counter() - start
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(os.waitstatus_to_exitcode(status), seconds, usage.ru_utime + usage.ru_stime, peak_bytes)
