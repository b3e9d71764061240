"""What is measured with many or large plans and logs, and against which target."""

import json
import os
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import evidence_checks as checks
import evidence_workloads
import report
import states
import workloads
from evidence_workloads import LOGS_PER_STATE, SMALL_STATE, VERSIONS_PER_LOG
from large_resources import IP_SET
from measure import Bench, Timing, total
from report import MB
from states import Shape
from suites import SAME, TENFOLD

Timings = dict[str, Timing]

LOG = "log --limit 20"
LITTLE_MEMORY = 100 * MB
MORE_MEMORY = 300 * MB
PLAN_LIMIT = 2**30  # bytes


def _ingest(bench: Bench, source: Path, versions: int) -> None:
    bench.remove_db()
    bench.ask("ingest", source)
    bench.expect_versions(versions)


def _with_both(bench: Bench, measure: Callable[[Bench], Timings]) -> tuple[Timings, Timings]:
    """Our figures, and those of `--against` if it was given."""
    return measure(bench), measure(bench.other()) if bench.against else {}


def _time_and_memory(name: str, ours: Timings, theirs: Timings, memory: int | None = None) -> None:
    other = theirs.get(name)
    command, _, variant = name.partition(", ")
    label = f"`{command}`, {variant}" if variant else f"`{command}`"
    report.time(label, ours[name], against=other)
    report.size(f"Peak memory, {label}", ours[name].peak_bytes, memory, against=other.peak_bytes if other else None)


def undated_logs(bench: Bench) -> None:
    def timing(kind: str, runs: int) -> Timing:
        folder = evidence_workloads.undated_logs(bench.data, runs)
        _ingest(bench, folder / "states", runs + 1)
        bench.ask("evidence", "add", folder / kind)
        checks.placed(bench, folder / kind)
        return bench.tfhist(*LOG.split())

    few = bench.size(200, 3)
    report.table(f"Ten times the undated logs: {10 * few:,} against {few:,}")
    for kind in ("apply", "plan"):
        small = timing(kind, few)
        report.ratio(f"`{LOG}`, {kind} logs", timing(kind, 10 * few), "a tenth", small, TENFOLD)


def same_ids(bench: Bench) -> None:
    few = bench.size(20, 2)
    report.table(f"Ten times the states with the same ids: {10 * few:,} against {few:,}")
    for name, are_named in {"logs added with `--state`": True, "ambiguous logs": False}.items():
        small, large = (_one_new_version(bench, count, are_named) for count in (few, 10 * few))
        report.ratio(f"Ingest of one new version, {name}", large, "a tenth", small, TENFOLD)


def _one_new_version(bench: Bench, count: int, are_named: bool) -> Timing:
    folder = evidence_workloads.same_ids(bench.data, count)
    versions = count * (LOGS_PER_STATE + 1)
    growing = bench.empty_folder("growing")
    shutil.copytree(folder / "states", growing, copy_function=os.link, dirs_exist_ok=True)
    _ingest(bench, growing, versions)
    if are_named:
        for name in map(workloads.state_name, range(count)):
            bench.ask("evidence", "add", folder / "logs" / name, "--state", name)
    else:
        bench.ask("evidence", "add", folder / "logs")

    first = growing / workloads.state_name(0)
    shutil.copytree(folder / "next", first, dirs_exist_ok=True)
    timing = bench.tfhist("ingest", first, before=bench.checkpoint())
    bench.expect_versions(versions + 1)
    checks.statuses(bench, {"attached" if are_named else "ambiguous": count * LOGS_PER_STATE})
    if are_named:
        checks.placed(bench, folder / "logs")
    return timing


def large_plans(bench: Bench) -> None:
    runs = bench.size(2000, 12)
    shape = Shape(versions=runs + 1, resources=bench.size(280, 20), grows=False)
    workload = workloads.generated(bench.data, shape)
    plans = evidence_workloads.large_plans(bench.data, shape)

    def measure(bench: Bench) -> Timings:
        _ingest(bench, workload.folder, workload.versions)
        added = bench.tfhist("evidence", "add", plans, before=bench.checkpoint())
        checks.placed(bench, plans)
        return {"evidence add": added, LOG: bench.tfhist(*LOG.split()), "diagnose": bench.tfhist("diagnose")}

    size = sum(path.stat().st_size for path in plans.iterdir()) // runs
    report.table(f"{runs:,} plans of {report.megabytes(size)}")
    ours, theirs = _with_both(bench, measure)
    name, cpu = "Processor time, `evidence add` and one `diagnose`", total([ours["evidence add"], ours["diagnose"]])
    if theirs:
        report.ratio(name, cpu, report.AGAINST, total([theirs["evidence add"], theirs["diagnose"]]), 1)
    else:
        report.time(name, cpu)
    _time_and_memory("evidence add", ours, theirs)
    _time_and_memory(LOG, ours, theirs, LITTLE_MEMORY)
    _time_and_memory("diagnose", ours, theirs)


def many_blocks(bench: Bench) -> None:
    runs, blocks = bench.size(50, 3), bench.size(5000, 50)
    folder = evidence_workloads.many_blocks(bench.data, runs, blocks)

    def measure(bench: Bench) -> Timings:
        _ingest(bench, folder / "states", runs + 1)
        bench.ask("evidence", "add", folder / "plans")
        checks.placed(bench, folder / "plans")
        return {LOG: bench.tfhist(*LOG.split())}

    report.table(f"{runs:,} plans that each update one of {blocks:,} blocks")
    ours, theirs = _with_both(bench, measure)
    _time_and_memory(LOG, ours, theirs, LITTLE_MEMORY)


def large_set(bench: Bench) -> None:
    runs, members = bench.size(2000, 50), bench.size(5000, 50)
    folder = evidence_workloads.large_set(bench.data, runs, members)
    trace = ("trace", IP_SET, "addresses", "--limit", "5")

    def queries(bench: Bench, variant: str) -> Timings:
        checks.expect("changes in the trace", bool(bench.ask(*trace)["changes"]), True)
        return {
            f"trace --limit 5, {variant}": bench.tfhist(*trace),
            f"trace --limit 5, with no attribute, {variant}": bench.tfhist("trace", IP_SET, "--limit", "5"),
            f"diagnose, {variant}": bench.tfhist("diagnose"),
        }

    def measure(bench: Bench) -> Timings:
        _ingest(bench, folder / "states", runs + 1)
        alone = queries(bench, "state alone")
        bench.ask("evidence", "add", folder / "logs", folder / "plans", folder / "trail.json")
        checks.placed(bench, folder / "logs", folder / "plans")
        checks.calls(bench, runs // VERSIONS_PER_LOG)
        findings = bench.ask("diagnose", "--all", "--limit", "1")["findings"]
        checks.expect("a finding that names a caller", any(finding["caused_by"] for finding in findings), True)
        return alone | queries(bench, "with evidence")

    report.table(f"{runs:,} versions that each swap one of a set's {members:,} members")
    ours, theirs = _with_both(bench, measure)
    for name in ours:
        _time_and_memory(name, ours, theirs, LITTLE_MEMORY if name.startswith("trace") else MORE_MEMORY)


def over_limit(bench: Bench) -> None:
    # No small plan is over the limit, so the quick one is refused for being cut short.
    folder = evidence_workloads.huge_plan(bench.data, bench.size(PLAN_LIMIT, MB), is_cut_short=bench.quick)
    reason = "plan.json" if bench.quick else "1 GiB"
    small = workloads.generated(bench.data, SMALL_STATE)

    def measure(bench: Bench) -> Timings:
        _ingest(bench, small.folder, small.versions)
        timings = {}
        for variant, file in {"plain": "plan.json", "gzipped": "plan.json.gz"}.items():
            timings[f"evidence add, {variant}"] = bench.tfhist("evidence", "add", folder / file, refusal=reason)
            checks.statuses(bench, {})
        return timings

    report.table(f"Refusing a plan of {report.megabytes((folder / 'plan.json').stat().st_size)}")
    ours, theirs = _with_both(bench, measure)
    for name in ours:
        _time_and_memory(name, ours, theirs, MORE_MEMORY)


def many_states(bench: Bench) -> None:
    count, records = bench.size(10_000, 30), bench.size(10_000, 100)
    folder = evidence_workloads.many_states(bench.data, count)
    trail = workloads.trail(bench.data, SMALL_STATE, records)
    name = workloads.state_name(count - 1)

    def measure(source: Path, logs: Path, state_count: int) -> Timings:
        _ingest(bench, source, state_count * SMALL_STATE.versions)
        bench.ask("evidence", "add", logs, trail)
        checks.placed(bench, logs)
        checks.calls(bench, records // 5)
        return _queries_of_one_state(bench, name) | {"`ack`, without `--state`": _ack(bench, name)}

    report.table(f"One of {count:,} states, with logs and {records:,} CloudTrail records")
    alone = measure(folder / "states" / name, folder / "logs" / name, 1)
    for label, timing in measure(folder / "states", folder / "logs", count).items():
        report.ratio(label, timing, "alone", alone[label], SAME)


def _queries_of_one_state(bench: Bench, state: str) -> Timings:
    timings = {}
    for name, arguments, listed in [
        ("diagnose", [], "coverage"),
        ("log", [], "versions"),
        ("trace", [states.BUSY_RESOURCE, states.BUSY_ATTRIBUTE], "changes"),
        ("blame", [states.BUSY_RESOURCE], "attributes"),
        ("show", [states.BUSY_RESOURCE], "resources"),
        ("diff", [], "changes"),
        ("search", [states.resource_id(0, 0)], "matches"),
        ("evidence list", [], "evidence"),
        ("states", [], "states"),
    ]:
        command = [*name.split(), *arguments, "--state", state]
        checks.expect(f"{listed} from {name}", bool(bench.ask(*command)[listed]), True)
        timings[f"`{name}`"] = bench.tfhist(*command)

    file = bench.scratch / "report.json"
    remove = partial(file.unlink, missing_ok=True)
    timings["`report`"] = bench.tfhist("report", "-o", file, "--state", state, before=remove)
    checks.expect("versions in the report", len(json.loads(file.read_text())["versions"]), SMALL_STATE.versions)
    return timings


def _ack(bench: Bench, state: str) -> Timing:
    def rollback() -> Any:
        findings = bench.ask("diagnose", "--all", "--state", state)["findings"]
        rollbacks = [finding for finding in findings if finding["kind"] == "rollback"]
        checks.expect("rollbacks", len(rollbacks), 1)
        return rollbacks[0]

    timing = bench.tfhist("ack", rollback()["id"], "--note", "x", before=bench.checkpoint())
    checks.expect("acknowledged", rollback()["acknowledged"], True)
    return timing


SHAPES: dict[str, Callable[[Bench], None]] = {
    "undated-logs": undated_logs,
    "same-ids": same_ids,
    "large-plans": large_plans,
    "many-blocks": many_blocks,
    "large-set": large_set,
    "over-limit": over_limit,
    "many-states": many_states,
}


def run(bench: Bench, only: list[str]) -> None:
    for name in only or SHAPES:
        SHAPES[name](bench)
