"""The standard workload with two binaries, which take turns so that a change in load falls on both."""

from collections.abc import Callable
from functools import partial
from operator import methodcaller

import report
import suites
from measure import Bench, Timing, in_turns
from workloads import Workload

NO_WORSE = 1.05  # with room for noise


def run(bench: Bench, workload: Workload) -> None:
    report.table(f"Side by side: {workload.versions:,} versions, {report.megabytes(sum(workload.sizes()))}")
    bench.once().hash_as_cached(workload)  # or the first binary would pay for a cold cache
    ingests = _in_turns(bench, bench.runs, lambda one: one.first_ingest(workload.folder, workload.versions))
    report.ratio("First ingest", ingests[0], report.AGAINST, ingests[1], NO_WORSE)
    report.size_ratio("Database", bench.db_bytes(), bench.other().db_bytes(), NO_WORSE)
    report.size_ratio("Peak memory, ingest", ingests[0].peak_bytes, ingests[1].peak_bytes, NO_WORSE)

    suites.expect_needle(bench, workload)
    suites.expect_needle(bench.other(), workload)
    our_peak = their_peak = 0
    for command in suites.query_commands(workload):
        ours, theirs = _in_turns(bench, 3 * bench.runs, methodcaller("tfhist", *command))
        report.ratio(f"`{command[0]}`", ours, report.AGAINST, theirs, NO_WORSE)
        our_peak = max(our_peak, ours.peak_bytes)
        their_peak = max(their_peak, theirs.peak_bytes)
    report.size_ratio("Peak memory, queries", our_peak, their_peak, NO_WORSE)


def _in_turns(bench: Bench, rounds: int, measure: Callable[[Bench], Timing]) -> list[Timing]:
    return in_turns(rounds, partial(measure, bench.once()), partial(measure, bench.once().other()))
