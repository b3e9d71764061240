"""Times whole processes: tfhist and the baselines."""

import json
import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

from workloads import Workload

Command = Sequence[str | Path]

LAUNCHER = (sys.executable, "-I", "-S", Path(__file__).resolve().with_name("launch.py"))
BUDGET_SECONDS = 8.0  # a command is not repeated once its runs have taken this long
SHORT_SECONDS = 0.05  # a shorter command is noisy and cheap, so it runs three times as often


@dataclass(frozen=True)
class Timing:
    seconds: float  # the median
    cpu_seconds: float  # the median of user plus system time
    peak_bytes: int  # the highest
    runs: int

    def on_cpu(self) -> "Timing":
        return replace(self, seconds=self.cpu_seconds)


def environment(home: Path) -> dict[str, str]:
    """Nothing of the user's but PATH, so that no profile, proxy or real key can lead off the loopback interface."""
    tools = Path(os.environ.get("TFHIST_TOOLS") or Path.home() / ".cache/tfhist-tools").resolve() / "bin"
    return {
        "PATH": f"{os.environ['PATH']}{os.pathsep}{tools}",
        "HOME": str(home),
        "AWS_ACCESS_KEY_ID": "benchmark",
        "AWS_SECRET_ACCESS_KEY": "benchmark-secret",
        "AWS_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": "http://127.0.0.1:9",  # until a suite names its server
        "AWS_EC2_METADATA_DISABLED": "true",
        "CHECKPOINT_DISABLE": "1",
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
    }


def _fail(command: Command, status: object, errors: str) -> NoReturn:
    sys.exit(f"{' '.join(map(str, command[:12]))}: exit status {status}\n{errors}")


@dataclass(frozen=True)
class Bench:
    binary: Path
    work: Path
    env: dict[str, str]
    runs: int
    quick: bool
    against: Path | None = None  # the binary to compare with
    db_name: str = "tfhist.db"

    @property
    def data(self) -> Path:
        return self.work / "data"

    @property
    def scratch(self) -> Path:
        return self.work / "scratch"

    @property
    def db(self) -> Path:
        return self.scratch / self.db_name

    def size(self, full: int, quick: int) -> int:
        return quick if self.quick else full

    def with_env(self, **variables: str) -> "Bench":
        return replace(self, env=self.env | variables)

    def once(self) -> "Bench":
        return replace(self, runs=1)

    def other(self) -> "Bench":
        """The binary to compare with, on a database of its own."""
        assert self.against
        return replace(self, binary=self.against, against=None, db_name="against.db")

    def _run(self, command: Command, cwd: Path | None) -> subprocess.CompletedProcess[str]:
        cwd = cwd or self.scratch
        return subprocess.run(command, env=self.env, cwd=cwd, capture_output=True, text=True, check=False)

    def output(self, command: Command, cwd: Path | None = None) -> str:
        done = self._run(command, cwd)
        if done.returncode:
            _fail(command, done.returncode, done.stderr)
        return done.stdout

    def time(
        self,
        command: Command,
        before: Callable[[], object] | None = None,
        cwd: Path | None = None,
        refusal: str = "",
    ) -> Timing:
        """`before` prepares each run, off the clock. With `refusal`, the command must exit 2 and say those words."""
        times: list[float] = []
        cpu_times: list[float] = []
        peak = 0
        while not times or (len(times) < self._runs_for(min(times)) and sum(times) < BUDGET_SECONDS):
            if before:
                before()
            done = self._run([*LAUNCHER, *command], cwd)
            status, *figures = done.stdout.split() or ["unknown"]
            if status != ("2" if refusal else "0") or refusal not in done.stderr:
                _fail(command, status, done.stderr)
            times.append(float(figures[0]))
            cpu_times.append(float(figures[1]))
            peak = max(peak, int(figures[2]))
        return Timing(statistics.median(times), statistics.median(cpu_times), peak, len(times))

    def _runs_for(self, seconds: float) -> int:
        return self.runs * (3 if seconds < SHORT_SECONDS else 1)

    def hash(self, workload: Workload) -> Timing:
        """The baseline for local work. It also warms the page cache for what follows."""
        self.once().hash_as_cached(workload)
        return self.hash_as_cached(workload)

    def hash_as_cached(self, workload: Workload) -> Timing:
        files = [path.relative_to(workload.folder) for path in workload.files()]
        return self.time(["openssl", "dgst", "-sha256", *files], cwd=workload.folder)

    def tfhist(self, *arguments: str | Path, before: Callable[[], object] | None = None, refusal: str = "") -> Timing:
        return self.time([self.binary, "--db", self.db, *arguments], before, refusal=refusal)

    def ask(self, *arguments: str | Path) -> Any:
        return json.loads(self.output([self.binary, "--db", self.db, "--format", "json", *arguments]))

    def first_ingest(self, source: str | Path, versions: int, *options: str) -> Timing:
        """Leaves the database for the queries that follow."""
        timing = self.tfhist("ingest", source, *options, before=self.remove_db)
        self.expect_versions(versions)
        return timing

    def expect_versions(self, versions: int) -> None:
        """Work that was skipped must not pass for speed."""
        found = sum(state["versions"] for state in self.ask("states")["states"])
        if found != versions:
            sys.exit(f"the database holds {found} versions, not {versions}")

    def _db_files(self) -> list[Path]:
        return list(self.scratch.glob(f"{self.db.name}*"))

    def db_bytes(self) -> int:
        return sum(path.stat().st_size for path in self._db_files() if not path.name.endswith("-shm"))

    def remove_db(self) -> None:
        for path in self._db_files():
            path.unlink()

    def checkpoint(self) -> Callable[[], None]:
        """Returns a function that puts the database back as it is now."""
        saved = self.empty_folder("checkpoint")
        for path in self._db_files():
            shutil.copy(path, saved)

        def restore() -> None:
            self.remove_db()
            for path in saved.iterdir():
                # Flushed now, or tfhist's first fsync would pay for the whole copy.
                with open(shutil.copy(path, self.scratch), "rb") as copy:
                    os.fsync(copy.fileno())

        return restore

    def empty_folder(self, name: str) -> Path:
        folder = self.scratch / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        return folder


def total(timings: list[Timing]) -> Timing:
    """In processor time."""
    seconds = sum(timing.cpu_seconds for timing in timings)
    return Timing(seconds, seconds, max(timing.peak_bytes for timing in timings), 1)


def in_turns(rounds: int, *measures: Callable[[], Timing]) -> list[Timing]:
    """Each is measured once in a round, so that a change in the machine's speed falls on all of them."""
    turns: list[tuple[Callable[[], Timing], list[Timing]]] = [(measure, []) for measure in measures]
    for number in range(rounds):
        for measure, timings in reversed(turns) if number % 2 else turns:  # so that none always goes first
            if sum(timing.seconds for timing in timings) < 3 * BUDGET_SECONDS:
                timings.append(measure())
    return [_combined(timings) for _, timings in turns]


def _combined(timings: list[Timing]) -> Timing:
    return Timing(
        seconds=statistics.median(timing.seconds for timing in timings),
        cpu_seconds=statistics.median(timing.cpu_seconds for timing in timings),
        peak_bytes=max(timing.peak_bytes for timing in timings),
        runs=sum(timing.runs for timing in timings),
    )
