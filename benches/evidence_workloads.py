"""Histories on disk with their plans and logs. A plan or log is named for the version that its run leads to."""

import gzip
import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import large_resources
import logs
import plans
import resources
import workloads
from resources import Version
from states import Shape
from workloads import HOUR, START, state_name, timestamp

LEAD = 5  # seconds from the start of a run to its version
LOGS_PER_STATE = 5
SMALL_STATE = Shape(versions=3, resources=5)
STATES_PER_LOG = 25
VERSIONS_PER_LOG = 10  # of the large set, and as many for each call
SET_PLANS = 5


def undated_logs(cache: Path, runs: int) -> Path:
    """Holds `states`, `apply` and `plan`."""

    def write(folder: Path) -> None:
        history = resources.busy_history(runs + 1, resources=10)
        _write_history(folder / "states", history)
        for version, before, after in _runs(history):
            _write(folder / "apply" / f"{version:06}.log", logs.apply_log(before, after))
            _write(folder / "plan" / f"{version:06}.log", logs.plan_log(before, after))

    return _cached(cache, f"{runs} undated logs", write)


def same_ids(cache: Path, states: int) -> Path:
    """Holds `states` and `logs`, with a folder for each state, and in `next` one more version of the first."""

    def write(folder: Path) -> None:
        *history, newest = resources.busy_history(LOGS_PER_STATE + 2, resources=10)
        _write_version(folder / "next", newest, len(history) + 1)
        for state in range(states):
            _write_history(folder / "states" / state_name(state), history, state)
            for version, before, after in _runs(history):
                # Files with the same bytes would count as one.
                log = f"Running job {state}\n{logs.apply_log(before, after)}"
                _write_dated_log(folder / "logs" / state_name(state), version, log)

    return _cached(cache, f"{states} states with the same ids", write)


def large_plans(cache: Path, shape: Shape) -> Path:
    """The plans of `shape`'s history."""

    def write(folder: Path) -> None:
        for version, before, after in _runs(resources.standard_history(shape)):
            _write_plan(folder, version, before, after)

    return _cached(cache, f"plans for {shape}", write)


def many_blocks(cache: Path, runs: int, blocks: int) -> Path:
    """Holds `states` and `plans`."""

    def write(folder: Path) -> None:
        history = list(large_resources.security_group(runs + 1, blocks))
        _write_history(folder / "states", history)
        for version, before, after in _runs(history):
            _write_plan(folder / "plans", version, before, after)

    return _cached(cache, f"{runs} plans of {blocks} blocks", write)


def large_set(cache: Path, runs: int, members: int) -> Path:
    """Holds `states`, `logs`, `plans` and `trail.json`."""

    def write(folder: Path) -> None:
        history = list(large_resources.ip_set(runs + 1, members))
        _write_history(folder / "states", history)
        calls = []
        for version, before, after in _runs(history):
            if version % VERSIONS_PER_LOG == 0:
                _write_dated_log(folder / "logs", version, logs.apply_log(before, after))
            if version % VERSIONS_PER_LOG == VERSIONS_PER_LOG // 2:
                calls.append(large_resources.ip_set_call(after[0], version))
            if version % (runs // SET_PLANS) == 0:
                _write_plan(folder / "plans", version, before, after)
        _write(folder / "trail.json", json.dumps({"Records": calls}, separators=(",", ":")))

    return _cached(cache, f"{runs} changes to a set of {members}", write)


def huge_plan(cache: Path, least_bytes: int, is_cut_short: bool) -> Path:
    """Holds `plan.json` and `plan.json.gz`: copies of one state's modules, to a little over `least_bytes`."""

    def write(folder: Path) -> None:
        one = next(resources.standard_history(Shape()))
        # A copy adds a little less than a whole plan's size.
        copies = int(1.01 * least_bytes / sum(map(len, plans.plan(one, one, timestamp(1))))) + 1
        version = [replace(resource, module=f"{resource.module}_{n}") for n in range(copies) for resource in one]
        path = folder / "plan.json"
        with path.open("w") as file:
            file.writelines(plans.plan(version, version, timestamp(1)))
        if is_cut_short:
            os.truncate(path, least_bytes)
        with path.open("rb") as plain, gzip.open(folder / "plan.json.gz", "wb", compresslevel=1) as packed:
            shutil.copyfileobj(plain, packed)

    return _cached(cache, f"a plan of {least_bytes} bytes{', cut short' if is_cut_short else ''}", write)


def many_states(cache: Path, states: int) -> Path:
    """Holds `states` and `logs`, with a folder for each state. The last one is rolled back, and has a log."""

    def write(folder: Path) -> None:
        for state in range(states):
            # `workloads.trail` names the ids of state 0. It is last, so a search for its finding cannot stop early.
            name = state_name(states - 1 - state)
            history = resources.busy_history(SMALL_STATE.versions, SMALL_STATE.resources, state)
            _write_history(folder / "states" / name, history, state)
            if state == 0:
                _write_version(folder / "states" / name, history[0], len(history), serial=1)
            if state % STATES_PER_LOG == 0:
                _write_dated_log(folder / "logs" / name, 2, logs.apply_log(history[0], history[1]))

    return _cached(cache, f"{states} small states", write)


def _cached(cache: Path, recipe: str, write: Callable[[Path], None]) -> Path:
    # `workloads` knows only its own source, so that of these generators goes into the recipe.
    files = (large_resources.__file__, logs.__file__, plans.__file__, resources.__file__, __file__)
    source = hashlib.sha256(b"".join(Path(file).read_bytes() for file in files)).hexdigest()
    return workloads._cached(cache, f"{recipe} (generator {source[:12]})", write)


def _runs(history: Iterable[Version]) -> Iterator[tuple[int, Version, Version]]:
    for version, (before, after) in enumerate(pairwise(history), 2):
        yield version, before, after


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def _write_history(folder: Path, history: list[Version], state: int = 0) -> None:
    for number, version in enumerate(history, 1):
        _write_version(folder, version, number, state)


def _write_version(folder: Path, version: Version, number: int, state: int = 0, serial: int | None = None) -> None:
    path = folder / f"{number:06}.tfstate"
    _write(path, resources.state_text(version, serial or number, state))
    os.utime(path, (START + number * HOUR,) * 2)


def _write_dated_log(folder: Path, version: int, log: str) -> None:
    _write(folder / f"{version:06}.log", logs.dated(log, timestamp(version, -LEAD), timestamp(version, 1)))


def _write_plan(folder: Path, version: int, before: Version, after: Version) -> None:
    parts = plans.plan(before, after, timestamp(version, -LEAD))
    _write(folder / f"{version:06}.plan.json", "".join(parts))
