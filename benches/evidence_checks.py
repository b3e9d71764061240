"""Asks tfhist what became of the evidence, since work that was skipped must not pass for speed."""

import sys
from collections import Counter
from pathlib import Path
from typing import Any

from measure import Bench
from workloads import timestamp


def expect(what: str, found: object, expected: object) -> None:
    if found != expected:
        sys.exit(f"{what}: expected {expected}, found {found}")


def statuses(bench: Bench, expected: dict[str, int]) -> None:
    found = Counter(piece["status"] for piece in bench.ask("evidence", "list")["evidence"])
    expect("the evidence", dict(found), expected)


def calls(bench: Bench, expected: int) -> None:
    kept = bench.ask("sql", "SELECT sum(events) AS events FROM v1_evidence")["rows"][0]["events"]
    expect("CloudTrail events", kept, expected)


def placed(bench: Bench, *folders: Path) -> None:
    """Each file is in the run that wrote the version that it is named for. A plan is a run just before it."""
    log = bench.ask("log", "--limit", "1000000")
    serials = {(version["state_id"], version["version_id"]): version["serial"] for version in log["versions"]}
    run_of = {Path(source): run for run in log["runs"] for source in run["sources"]}
    for path in (path for folder in folders for path in folder.rglob("*") if path.is_file()):
        run = run_of.get(path)
        if run is None or not _leads_to(run, int(path.name.partition(".")[0]), serials):
            sys.exit(f"{bench.binary} did not place {path} on its run, but on {run}")


def _leads_to(run: dict[str, Any], version: int, serials: dict[tuple[str, str], int]) -> bool:
    if run["operation"] == "plan" and not run["version_ids"]:
        return bool(timestamp(version - 1) <= run["started"] < timestamp(version))
    return [serials[run["state_id"], written] for written in run["version_ids"]] == [version]
