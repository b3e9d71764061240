#!/usr/bin/env python3
"""Measures tfhist beside its baselines, and prints Markdown tables with each target met or missed.

suites:
  standard      ingest from a folder, queries, memory and database size, against openssl
  s3            ingest from MinIO, near and 30 ms away, against curl and rclone
  backends      ingest from fake-gcs-server and from git
  estate        300 states over two years: questions, the nightly job and growth; needs ../shared/estate.py
  shapes        large states, blocks and values, many states and locks
  trail         a million CloudTrail records; many calls on one resource
  scaling       ten times the versions, resources, states or evidence; one new version
  evidence      many or large plans and logs, in the shapes below
  side-by-side  the standard workload, in turns with another binary; needs --against

shapes of the evidence suite, for --only:
  undated-logs  ten times the logs that carry no time
  same-ids      one new version, with ten times the states that share their ids
  large-plans   2,000 plans of 2 MB
  many-blocks   plans of a resource with 5,000 blocks
  large-set     2,000 changes to a set of 5,000 strings, without and with evidence
  over-limit    refusing a plan of over 1 GiB
  many-states   commands about one of 10,000 states

With --against, the estate and evidence suites also measure that binary where they have no other baseline.
Without it those runs are skipped, and a target that needs them gets no verdict.

Build with `cargo build --release` first. The s3 suite needs curl 7.84 or newer, and minio and
rclone, and the backends suite fake-gcs-server, on PATH or in
${TFHIST_TOOLS:-~/.cache/tfhist-tools}/bin. A failed command stops the run;
a missed target does not.
"""

import argparse
import os
import platform
import re
import shutil
import signal
import sys
import time
from pathlib import Path

import backends
import estate_suite
import evidence_suite
import measure
import side_by_side
import suites
import workloads

TARGET = Path(__file__).resolve().parent.parent / "target"
SUITES = ("standard", "s3", "backends", "estate", "shapes", "trail", "scaling", "evidence", "side-by-side")
WORK_GB = 25  # what a full run keeps in the work folder
EVIDENCE_GB = 10  # the evidence suite's part of that


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help="default: all, but side-by-side only with --against")
    add("--binary", type=Path, default=TARGET / "release/tfhist", help="default: target/release/tfhist")
    add("--against", type=Path, metavar="BINARY", help="another tfhist to compare with, such as the last release")
    add("--only", action="append", choices=evidence_suite.SHAPES, metavar="SHAPE", help="one shape; may repeat")
    add("--work", type=Path, default=TARGET / "bench", help=f"caches up to {WORK_GB} GB; default: target/bench")
    add("--workload", type=Path, metavar="FOLDER", help="one state's *.tfstate versions, as the standard workload")
    add("--runs", type=int, help="runs of each command; default: 5, or 1 with --quick")
    add("--quick", action="store_true", help="tiny workloads: checks the benchmark, not the targets")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.suites if name not in SUITES]:
        parser.error(f"no suite {unknown[0]}; choose from {', '.join(SUITES)}")
    if arguments.only and "evidence" not in arguments.suites:
        parser.error("--only needs the evidence suite to be named")
    if "side-by-side" in arguments.suites and not arguments.against:
        parser.error("side-by-side needs --against")
    if not arguments.suites:
        arguments.suites = [name for name in SUITES if arguments.against or name != "side-by-side"]
    if arguments.runs is None:
        arguments.runs = 1 if arguments.quick else 5
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    if not arguments.binary.is_file():
        parser.error(f"{arguments.binary} is missing; run `cargo build --release`")
    if arguments.against and not arguments.against.is_file():
        parser.error(f"{arguments.against} is missing")
    return arguments


def _hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    system = f"{platform.system()} {platform.machine()}"
    return f"{model[1] if model else platform.processor()}, {cores} cores, {memory:.0f} GiB, {system}"


def _check_needs(bench: measure.Bench, chosen: list[str]) -> None:
    """Fails now rather than minutes into the run."""
    tools = {"s3": ["curl", "minio", "rclone"], "backends": ["curl", "fake-gcs-server", "git"]}
    for tool in ["openssl", *(tool for name in chosen for tool in tools.get(name, []))]:
        if not shutil.which(tool, path=bench.env["PATH"]):
            sys.exit(f"{tool} is not installed; see --help")
    if not bench.quick:
        cached = sum(path.stat().st_size for path in bench.work.rglob("*"))
        needed = WORK_GB - EVIDENCE_GB if {"shapes", "scaling"} & set(chosen) else 5
        needed += EVIDENCE_GB if "evidence" in chosen else 0
        if shutil.disk_usage(bench.work).free + cached < needed * 10**9:
            sys.exit(f"{bench.work} needs {needed} GB of disk space; choose another with --work")


def _preamble(bench: measure.Bench) -> None:
    print(f"{bench.output([bench.binary, '--version']).strip()} on {_hardware()}; load {os.getloadavg()[0]:.1f}.\n")
    print(f"Times are whole processes with a warm cache: the median of {bench.runs}, and of more for short commands.")
    print(f"Repeats stop after {measure.BUDGET_SECONDS:g} s; † marks fewer than three runs.")
    print(f"Peak memory cannot read below {bench.time(['true']).peak_bytes / 10**6:.0f} MB, the launcher's own.")
    if bench.against:
        print(f"The other binary is {bench.against.name}: {bench.output([bench.against, '--version']).strip()}.")
    if bench.quick:
        print("\n**Quick mode: the workloads are smaller than the titles say, and the results mean nothing.**")


def main() -> None:
    arguments = _arguments()
    work, chosen = arguments.work.resolve(), arguments.suites
    env = measure.environment(home=work / "scratch")
    against = arguments.against.resolve() if arguments.against else None
    bench = measure.Bench(arguments.binary.resolve(), work, env, arguments.runs, arguments.quick, against)
    bench.scratch.mkdir(parents=True, exist_ok=True)
    _check_needs(bench, chosen)
    given = workloads.existing(arguments.workload.resolve()) if arguments.workload else None
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that MinIO is stopped too

    def standard_workload() -> workloads.Workload:
        return given or workloads.generated(bench.data, suites.standard_shape(bench))

    actions = {
        "standard": lambda: suites.standard(bench, standard_workload()),
        "s3": lambda: suites.from_s3(bench, standard_workload()),
        "backends": lambda: backends.run(bench, standard_workload()),
        "estate": lambda: estate_suite.run(bench),
        "shapes": lambda: suites.shapes(bench),
        "trail": lambda: suites.trails(bench),
        "scaling": lambda: suites.scaling(bench),
        "evidence": lambda: evidence_suite.run(bench, arguments.only or []),
        "side-by-side": lambda: side_by_side.run(bench, standard_workload()),
    }
    _preamble(bench)
    for name in chosen:
        start = time.monotonic()
        actions[name]()
        print(f"{name} took {time.monotonic() - start:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
