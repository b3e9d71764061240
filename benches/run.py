#!/usr/bin/env python3
"""Measures tfhist beside its baselines, and prints Markdown tables with each target met or missed.

suites:
  standard  ingest from a folder, queries, memory and database size, against openssl
  s3        ingest from MinIO, near and 30 ms away, against curl and rclone
  shapes    large states, blocks and values, many states and locks
  trail     a million CloudTrail records; many calls on one resource
  scaling   ten times the versions, resources, states or evidence; one new version

Build with `cargo build --release` first. The s3 suite needs curl 7.84 or newer, and minio and
rclone on PATH or in ${TFHIST_TOOLS:-~/.cache/tfhist-tools}/bin. A failed command stops the run;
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

import measure
import suites
import workloads

TARGET = Path(__file__).resolve().parent.parent / "target"
SUITES = ("standard", "s3", "shapes", "trail", "scaling")
WORK_GB = 15  # what a full run keeps in the work folder


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help="default: all")
    add("--binary", type=Path, default=TARGET / "release/tfhist", help="default: target/release/tfhist")
    add("--work", type=Path, default=TARGET / "bench", help=f"caches up to {WORK_GB} GB; default: target/bench")
    add("--workload", type=Path, metavar="FOLDER", help="one state's *.tfstate versions, for standard and s3")
    add("--runs", type=int, help="runs of each command; default: 5, or 1 with --quick")
    add("--quick", action="store_true", help="tiny workloads: checks the benchmark, not the targets")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.suites if name not in SUITES]:
        parser.error(f"no suite {unknown[0]}; choose from {', '.join(SUITES)}")
    if arguments.runs is None:
        arguments.runs = 1 if arguments.quick else 5
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    if not arguments.binary.is_file():
        parser.error(f"{arguments.binary} is missing; run `cargo build --release`")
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
    for tool in ["openssl", *(["curl", "minio", "rclone"] if "s3" in chosen else [])]:
        if not shutil.which(tool, path=bench.env["PATH"]):
            sys.exit(f"{tool} is not installed; see --help")
    if not bench.quick:
        cached = sum(path.stat().st_size for path in bench.work.rglob("*"))
        needed = WORK_GB if {"shapes", "scaling"} & set(chosen) else 5
        if shutil.disk_usage(bench.work).free + cached < needed * 10**9:
            sys.exit(f"{bench.work} needs {needed} GB of disk space; choose another with --work")


def _preamble(bench: measure.Bench) -> None:
    print(f"{bench.output([bench.binary, '--version']).strip()} on {_hardware()}; load {os.getloadavg()[0]:.1f}.\n")
    print(f"Times are whole processes with a warm cache: the median of {bench.runs}, and of more for short commands.")
    print(f"Repeats stop after {measure.BUDGET_SECONDS:g} s; † marks fewer than three runs.")
    print(f"Peak memory cannot read below {bench.time(['true']).peak_bytes / 10**6:.0f} MB, the launcher's own.")
    if bench.quick:
        print("\n**Quick mode: the workloads are smaller than the titles say, and the results mean nothing.**")


def main() -> None:
    arguments = _arguments()
    work, chosen = arguments.work.resolve(), arguments.suites or list(SUITES)
    env = measure.environment(home=work / "scratch")
    bench = measure.Bench(arguments.binary.resolve(), work, env, arguments.runs, arguments.quick)
    bench.scratch.mkdir(parents=True, exist_ok=True)
    _check_needs(bench, chosen)
    given = workloads.existing(arguments.workload.resolve()) if arguments.workload else None
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that MinIO is stopped too

    def standard_workload() -> workloads.Workload:
        return given or workloads.generated(bench.data, suites.standard_shape(bench))

    actions = {
        "standard": lambda: suites.standard(bench, standard_workload()),
        "s3": lambda: suites.from_s3(bench, standard_workload()),
        "shapes": lambda: suites.shapes(bench),
        "trail": lambda: suites.trails(bench),
        "scaling": lambda: suites.scaling(bench),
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
