"""Two years of a whole estate: questions, the nightly job and the first load."""

import hashlib
import json
import os
import shutil
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import report
from measure import Bench, Timing, in_turns, total
from report import MB
from suites import TENFOLD

Timings = dict[str, Timing]

GENERATOR = Path(__file__).resolve().parents[2] / "shared" / "estate.py"
TWICE = 2
FRESH_SECONDS = 6 * 3600  # an estate ends two hours before it was made, and questions ask about the last day
CONFIG = "[[source]]\nurl = '{0}/bucket'\n[[evidence]]\nurl = '{0}/logs'\n[[evidence]]\nurl = '{0}/trail'\n"
LOAD = {"`ingest`": "bucket", "`evidence add` of the logs": "logs", "`evidence add` of the trail": "trail"}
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


def _warm(folder: Path) -> None:
    """Or the first binary would pay for a cold cache."""
    for path in folder.rglob("*"):
        if path.is_file():
            path.read_bytes()


def _load_step(bench: Bench, estate: Path, versions: int, step: str) -> Timing:
    if LOAD[step] == "bucket":
        return bench.once().first_ingest(estate / "bucket", versions)
    return bench.once().tfhist("evidence", "add", estate / LOAD[step])


def _load(bench: Bench, estate: Path, versions: int) -> Timings:
    return {step: _load_step(bench, estate, versions, step) for step in LOAD}


def _newest_version(estate: Path) -> tuple[dict[str, Any], Any]:
    listed = json.loads((estate / "bucket" / "versions.json").read_text())["Versions"]
    entry: dict[str, Any] = next(one for one in listed if one["IsLatest"] and one["Key"].endswith(".tfstate"))
    return entry, json.loads((estate / "bucket" / "objects" / entry["VersionId"]).read_text())


def _attributes(state: Any, kind: str) -> Any:
    return next(resource for resource in state["resources"] if resource["type"] == kind)["instances"][0]["attributes"]


def _needle(bench: Bench, estate: Path) -> str:
    needle: str = _attributes(_newest_version(estate)[1], "aws_instance")["id"]
    if not bench.ask("search", needle)["matches"]:
        sys.exit(f"search did not find {needle}")
    return needle


def _ask(bench: Bench, question: Question, needle: str, is_older: bool = False) -> Timing:
    line = question.in_older_releases if is_older and question.in_older_releases else question.line
    return bench.tfhist(*line.replace("ID", needle).split(), refusal=question.refusal)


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


def _ingest(bench: Bench, estate: Path, before: Callable[[], None] | None = None) -> Timing:
    config = bench.scratch / "estate.toml"
    config.write_text(CONFIG.format(estate))
    return bench.tfhist("ingest", "--config", config, before=before)


def _something_new(bench: Bench, estate: Path, versions: int) -> Timings:
    restore, undo = bench.checkpoint(), _rotate_password(estate)
    try:
        timings = {ROTATION: _ingest(bench, estate, restore)}
    finally:
        undo()
    bench.expect_versions(versions + 1)
    timings[NEW_CALLS] = bench.tfhist("evidence", "add", _one_call(bench, estate), before=restore)
    restore()
    return timings


def _less(name: str, ours: Timing, theirs: Timing | None, times_less: float) -> None:
    if theirs:
        report.times_less(name, ours.on_cpu(), theirs.on_cpu(), times_less)
    else:
        report.time(name, ours.on_cpu())


def run(bench: Bench) -> None:
    states, versions = bench.size(300, 20), bench.size(200, 20)
    estate, few_states = _estate(bench, states, versions), _estate(bench, states // 10, versions)
    ours: Timings = {}
    theirs: Timings = {}
    sides = [(bench, ours), (bench.other(), theirs)] if bench.against else [(bench, ours)]

    # What is compared is measured back to back, since a machine's speed can drift within minutes.
    few_loads = []
    _warm(few_states)
    for step, folder in LOAD.items():
        _warm(estate / folder)
        few_loads.append(_load(replace(bench, db_name="few.db"), few_states, states // 10 * versions))
        for one, timings in sides:
            timings[step] = _load_step(one, estate, states * versions, step)
    needles = [_needle(one, estate) for one, _ in sides]
    for question in QUESTIONS:
        for one, timings in sides:
            timings[question.line] = _ask(one, question, needles[0], is_older=one is not bench)
    nightly = in_turns(bench.runs, *(partial(_ingest, one.once(), estate) for one, _ in sides))
    for (one, timings), timing in zip(sides, nightly, strict=True):
        timings.update({NIGHTLY: timing} | _something_new(one, estate, states * versions))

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
    for name in LOAD:
        few = sorted((load[name] for load in few_loads), key=lambda timing: timing.cpu_seconds)[len(few_loads) // 2]
        report.ratio(name, ours[name].on_cpu(), "a tenth", few.on_cpu(), TENFOLD)

    report.table("Ten times the history, in processor time")
    short = replace(bench, db_name="short.db")
    _load(short, _estate(bench, states, versions // 10), states * versions // 10)
    for question in QUESTIONS:
        if question.is_bounded:
            whole, tenth = in_turns(bench.runs, *(partial(_ask, one.once(), question, "") for one in (bench, short)))
            report.ratio(f"`{question.line}`", whole.on_cpu(), "a tenth", tenth.on_cpu(), TWICE)
