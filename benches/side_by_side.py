"""The standard workload with two binaries, which take turns so that a change in load falls on both."""

import statistics
from collections.abc import Callable
from dataclasses import replace
from operator import methodcaller

import report
import suites
from measure import Bench, Timing
from workloads import Workload

NO_WORSE = 1.05  # with room for noise


def run(bench: Bench, workload: Workload) -> None:
    report.table(f"Side by side: {workload.versions:,} versions, {report.megabytes(sum(workload.sizes()))}")
    replace(bench, runs=1).hash(workload)  # or the first binary would pay for a cold cache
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


def _in_turns(bench: Bench, rounds: int, measure: Callable[[Bench], Timing]) -> tuple[Timing, Timing]:
    once = replace(bench, runs=1)
    ours: list[Timing] = []
    theirs: list[Timing] = []
    turns = [(once, ours), (once.other(), theirs)]
    for _ in range(rounds):
        for one, timings in turns:
            timings.append(measure(one))
        turns.reverse()  # so that neither always goes first
    return _combined(ours), _combined(theirs)


def _combined(timings: list[Timing]) -> Timing:
    return Timing(
        seconds=statistics.median(timing.seconds for timing in timings),
        cpu_seconds=statistics.median(timing.cpu_seconds for timing in timings),
        peak_bytes=max(timing.peak_bytes for timing in timings),
        runs=sum(timing.runs for timing in timings),
    )
