"""Two years of a whole estate: questions, the nightly job and the first load."""

import hashlib
import json
import os
import shutil
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import report
from measure import Bench, Timing, total
from report import MB
from suites import TENFOLD

Timings = dict[str, Timing]

GENERATOR = Path(__file__).resolve().parents[2] / "shared" / "estate.py"
TWICE = 2
FRESH_SECONDS = 6 * 3600  # an estate ends two hours before it was made, and questions ask about the last day
CONFIG = "[[source]]\nurl = '{0}/bucket'\n[[evidence]]\nurl = '{0}/logs'\n[[evidence]]\nurl = '{0}/trail'\n"
LOAD = ("`ingest`", "`evidence add` of the logs", "`evidence add` of the trail")
NIGHTLY, ROTATION, NEW_CALLS = "`ingest`, nothing new", "`ingest`, a rotated password", "`evidence add`, one new call"


@dataclass(frozen=True)
class Question:
    line: str
    times_less: float  # than the other binary's processor time
    memory: int | None = None
    is_bounded: bool = True  # it is about a day, or about a few rows
    refusal: str = ""
    in_older_releases: str = ""


QUESTIONS = (
    Question("log --limit 20", 100, 60 * MB),
    Question("log --since 1d", 100, 100 * MB),
    Question("diagnose --since 1d", 100, 100 * MB),
    Question("status", 100, in_older_releases="diagnose"),
    Question("diagnose --quiet --fail-on high", 100),
    Question("evidence list --limit 5", 100),
    Question("diagnose 0123456789", 100, refusal="no finding"),
    Question("search ID", 10, is_bounded=False),
    Question("report --since 7d -o week.html", 30),
    Question("report -o all.html", 1, 300 * MB, is_bounded=False),
    Question("report -o all.json", 1, 300 * MB, is_bounded=False),
)


def _estate(bench: Bench, states: int, versions: int) -> Path:
    folder = bench.data / f"estate-{states}-{versions}"
    listing = folder / "bucket" / "versions.json"
    if not listing.exists() or time.time() - listing.stat().st_mtime > FRESH_SECONDS:
        if not GENERATOR.exists():
            sys.exit(f"the estate suite needs {GENERATOR}")
        shutil.rmtree(folder, ignore_errors=True)
        bench.output([sys.executable, GENERATOR, folder, str(states), str(versions)])
    return folder


def _load(bench: Bench, estate: Path, versions: int) -> Timings:
    once = replace(bench, runs=1)
    ingest = once.first_ingest(estate / "bucket", versions)
    added = [once.tfhist("evidence", "add", estate / name) for name in ("logs", "trail")]
    return dict(zip(LOAD, [ingest, *added], strict=True))


def _newest_version(estate: Path) -> tuple[dict[str, Any], Any]:
    listed = json.loads((estate / "bucket" / "versions.json").read_text())["Versions"]
    entry: dict[str, Any] = next(one for one in listed if one["IsLatest"] and one["Key"].endswith(".tfstate"))
    return entry, json.loads((estate / "bucket" / "objects" / entry["VersionId"]).read_text())


def _attributes(state: Any, kind: str) -> Any:
    return next(resource for resource in state["resources"] if resource["type"] == kind)["instances"][0]["attributes"]


def _ask(bench: Bench, estate: Path, questions: list[Question], is_older: bool = False) -> Timings:
    needle = _attributes(_newest_version(estate)[1], "aws_instance")["id"]
    if not bench.ask("search", needle)["matches"]:
        sys.exit(f"search did not find {needle}")
    timings = {}
    for question in questions:
        line = question.in_older_releases if is_older and question.in_older_releases else question.line
        timings[question.line] = bench.tfhist(*line.replace("ID", needle).split(), refusal=question.refusal)
    return timings


def _rotate_password(estate: Path) -> Callable[[], None]:
    """Adds a version to the bucket, and returns a function that takes it out again."""
    entry, state = _newest_version(estate)
    state["serial"] += 1
    _attributes(state, "aws_db_instance")["password"] = "Pw" + os.urandom(11).hex()
    body, listing = json.dumps(state).encode(), estate / "bucket" / "versions.json"
    (estate / "bucket" / "objects" / "rotated").write_bytes(body)
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    new = {"VersionId": "rotated", "Size": len(body), "ETag": hashlib.md5(body).hexdigest(), "LastModified": now}
    listed = json.loads(listing.read_text())
    place = listed["Versions"].index(entry)
    listed["Versions"][place : place + 1] = [entry | new, entry | {"IsLatest": False}]
    original = listing.rename(estate / "versions.json")
    listing.write_text(json.dumps(listed, separators=(",", ":")))

    def undo() -> None:
        original.replace(listing)

    return undo


def _one_call(bench: Bench, estate: Path) -> Path:
    function = _attributes(_newest_version(estate)[1], "aws_lambda_function")["id"]
    record = {
        "eventID": "new",
        "eventTime": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "eventSource": "lambda.amazonaws.com",
        "eventName": "UpdateFunctionConfiguration20150331v2",
        "awsRegion": "us-east-1",
        "recipientAccountId": "123456789012",
        "userIdentity": {"arn": "arn:aws:sts::123456789012:assumed-role/operators/user"},
        "requestParameters": {"functionName": function, "timeout": 31},
    }
    path = bench.scratch / "call.json"
    path.write_text(json.dumps({"Records": [record]}))
    return path


def _nightly(bench: Bench, estate: Path, versions: int) -> Timings:
    config = bench.scratch / "estate.toml"
    config.write_text(CONFIG.format(estate))
    timings = {NIGHTLY: bench.tfhist("ingest", "--config", config)}
    restore, undo = bench.checkpoint(), _rotate_password(estate)
    try:
        timings[ROTATION] = bench.tfhist("ingest", "--config", config, before=restore)
    finally:
        undo()
    bench.expect_versions(versions + 1)
    timings[NEW_CALLS] = bench.tfhist("evidence", "add", _one_call(bench, estate), before=restore)
    return timings


def _less(name: str, ours: Timing, theirs: Timing | None, times_less: float) -> None:
    if theirs:
        report.times_less(name, ours.on_cpu(), theirs.on_cpu(), times_less)
    else:
        report.time(name, ours.on_cpu())


def run(bench: Bench) -> None:
    states, versions = bench.size(300, 20), bench.size(200, 20)
    estate = _estate(bench, states, versions)

    def measure(one: Bench, is_older: bool) -> Timings:
        loaded = _load(one, estate, states * versions)
        return loaded | _ask(one, estate, list(QUESTIONS), is_older) | _nightly(one, estate, states * versions)

    ours, theirs = measure(bench, False), measure(bench.other(), True) if bench.against else {}
    report.table(f"An estate of {states} states with {versions} versions each, in processor time")
    for question in QUESTIONS:
        name, own, other = f"`{question.line}`", ours[question.line], theirs.get(question.line)
        _less(name, own, other, question.times_less)
        if question.memory:
            report.size(f"Peak memory, {name}", own.peak_bytes, question.memory, other.peak_bytes if other else None)
    _less(NIGHTLY, ours[NIGHTLY], theirs.get(NIGHTLY), 5)
    for name in (ROTATION, NEW_CALLS, *LOAD):
        report.time(name, ours[name].on_cpu(), against=theirs[name].on_cpu() if theirs else None)
    with_diagnosis = total([theirs[name] for name in (*LOAD, "status")]) if theirs else None
    _less("The first load, against that and one `diagnose`", total([ours[name] for name in LOAD]), with_diagnosis, 1)
    report.size("Database", bench.db_bytes(), against=bench.other().db_bytes() if theirs else None)

    report.table("Ten times the states, in processor time")
    few = _load(bench, _estate(bench, states // 10, versions), states // 10 * versions)
    for name in LOAD:
        report.ratio(name, ours[name].on_cpu(), "a tenth", few[name].on_cpu(), TENFOLD)

    report.table("Ten times the history, in processor time")
    short = _estate(bench, states, versions // 10)
    _load(bench, short, states * versions // 10)
    for line, timing in _ask(bench, short, [question for question in QUESTIONS if question.is_bounded]).items():
        report.ratio(f"`{line}`", ours[line].on_cpu(), "a tenth", timing.on_cpu(), TWICE)
