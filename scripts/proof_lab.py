"""Records one estate with the lab: `proof_lab.py LAB ESTATE RECORDING`. prove_calls.py runs it.

The real provider creates the estate, updates it, reads it back and destroys it. A resource that fails is left out of
the rest, and so is whatever refers to it.
"""

import importlib
import io
import json
import logging
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import zipfile
from collections.abc import Callable
from contextlib import ExitStack, redirect_stdout
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import proof_recording
from proof_recording import Call, Json, Recording, Resource

KEY = "proof.tfstate"
# The provider can wait for an hour for a status that moto never gives. An estate can ask for more: `# patience: 300`.
PATIENCE_SECONDS = 150
RECORD_FIELDS = ("eventSource", "eventName", "awsRegion", "requestParameters", "responseElements", "resources")


class Bench:
    """One estate in the lab."""

    def __init__(self, lab: Any, estate: str) -> None:
        self.lab = lab
        self.lines = [line for line in estate.splitlines() if line.strip() and not line.startswith("#")]
        asked = re.search(r"(?m)^# patience: (\d+)", estate)
        self.patience = int(asked[1]) if asked else PATIENCE_SECONDS
        self.calls: list[tuple[datetime, Json]] = []

    def configure(self, phase: int, frozen: set[str]) -> None:
        lines = []
        for line in self.lines:
            if address_of(line) in frozen:
                line = line.removesuffix("}").rstrip() + "; lifecycle { ignore_changes = all } }"
            lines.append(line)
        importlib.import_module("breadth").configure(self.lab, "\n".join(lines) + "\n", phase)

    def terraform(self, *arguments: str) -> list[Json]:
        """The messages of a command that may fail, and that is interrupted when the patience runs out."""
        timer = threading.Timer(self.patience, lambda: self.lab._running.send_signal(signal.SIGINT))
        timer.start()
        with redirect_stdout(io.StringIO()):  # the lab prints errors too, without their addresses
            output = self.lab._exec(None, [*arguments, "-json"], None).decode()
        timer.cancel()
        if self.lab._provider.poll() is not None:
            crash = self.lab._server_log.read_text(errors="replace").partition("panic:")[2]
            raise SystemExit(f"the provider crashed; leave out the resource that this names:\n{crash[:1500]}")
        return [json.loads(line) for line in output.splitlines() if line.startswith("{")]

    def apply(self, *flags: str) -> tuple[list[Call], set[str]]:
        """The calls that it made, and the addresses that failed."""
        self.calls.clear()
        messages = self.terraform("apply", "-auto-approve", "-refresh=false", *flags)
        return [place(time, record, messages) for time, record in self.calls], failures(messages)

    def plan(self, phase: int) -> dict[str, Json]:
        """By address, what the provider reads and what the configuration wants."""
        while True:
            self.configure(phase, set())
            failed = failures(self.terraform("plan", "-out=tfplan"))
            if not failed:
                plan = json.loads(self.lab._exec(None, ["show", "-json", "tfplan"]))
                return {entry["address"]: entry["change"] for entry in plan["resource_changes"]}
            self.leave_out(failed)

    def state(self) -> Json:
        bucket = importlib.import_module("harness").BUCKET
        if not self.lab.s3.list_objects_v2(Bucket=bucket)["KeyCount"]:
            return {"resources": []}
        return dict(json.load(self.lab.s3.get_object(Bucket=bucket, Key=KEY)["Body"]))

    def forget(self, addresses: set[str]) -> None:
        """Does what `terraform state rm` does, without loading the provider."""
        state = self.state()
        if state["resources"]:
            state["resources"] = [held for held in state["resources"] if address_in_state(held) not in addresses]
            self.lab.s3.put_object(Bucket=importlib.import_module("harness").BUCKET, Key=KEY, Body=json.dumps(state))

    def leave_out(self, failed: set[str]) -> None:
        if not any(address_of(line) in failed for line in self.lines):
            raise SystemExit(f"cannot leave out {failed}, since no line of the estate starts with that address")
        gone, pending = set(failed), list(failed)
        while pending:
            reference = re.compile(rf"\b{re.escape(pending.pop())}\b")
            referrers = {address_of(line) for line in self.lines if reference.search(line)} - gone
            gone |= referrers
            pending += referrers
        print("left out:", *sorted(gone), flush=True)
        self.lines = [line for line in self.lines if address_of(line) not in gone]
        self.forget(gone)

    def until_nothing_fails(
        self, attempt: Callable[[], tuple[list[Call], set[str]]], mend: Callable[[set[str]], None]
    ) -> list[Call]:
        """A failure holds back what depends on it, so the rest needs another apply."""
        all_calls: list[Call] = []
        mended: set[str] = set()
        while True:
            calls, failed = attempt()
            all_calls += calls
            if failed <= mended:
                return all_calls
            mended |= failed
            mend(failed)

    def record(self) -> Recording:
        frozen: set[str] = set()

        def apply_phase(phase: int) -> tuple[list[Call], set[str]]:
            self.configure(phase, frozen)
            return self.apply()

        print("creating", flush=True)
        creations = self.until_nothing_fails(lambda: apply_phase(0), self.leave_out)

        print("updating", flush=True)
        before = self.plan(1)
        self.leave_out_vanished(before)
        for address, change in before.items():
            if "delete" in change["actions"]:
                print(f"not updated: {address} would be replaced, for {change.get('replace_paths')}", flush=True)
                frozen.add(address)
        self.save_readings(before)
        updates = self.until_nothing_fails(lambda: apply_phase(1), frozen.update)

        print("reading back", flush=True)
        after = self.plan(1)
        self.save_readings(after)
        resources = []
        for held in self.state()["resources"]:
            address = address_in_state(held)
            if held["mode"] == "managed" and after[address]["before"]:
                change = after[address]
                unsettled = [list(path) for path in proof_recording.changed_paths(change["before"], change["after"])]
                old = None if address in frozen else before[address]["before"]
                resources.append(Resource(held["type"], held["name"], held["instances"][0], old, unsettled))

        print("destroying", flush=True)
        deletions = self.until_nothing_fails(lambda: self.apply("-destroy"), self.forget)
        return Recording(resources, creations, updates, deletions)

    def leave_out_vanished(self, changes: dict[str, Json]) -> None:
        if vanished := {address for address, change in changes.items() if change["actions"] == ["create"]}:
            print("moto lost:", *sorted(vanished), flush=True)
            self.leave_out(vanished)

    def save_readings(self, changes: dict[str, Json]) -> None:
        """Does what a refresh does, from a plan that has just read everything."""
        state = self.state()
        for held in state["resources"]:
            if reading := changes.get(address_in_state(held), {}).get("before"):
                held["instances"][0]["attributes"] = reading
        self.lab.s3.put_object(Bucket=importlib.import_module("harness").BUCKET, Key=KEY, Body=json.dumps(state))


def address_of(line: str) -> str:
    """A line starts with its address, or with `data "TYPE" "NAME"`."""
    return ".".join(line.partition(" {")[0].replace('"', "").split())


def address_in_state(held: Json) -> str:
    return ("data." if held["mode"] == "data" else "") + f"{held['type']}.{held['name']}"


def failures(messages: list[Json]) -> set[str]:
    """The addresses that an error names, or that an interrupt left unfinished."""
    failed, unplaced = set(), []
    for message in messages:
        if message["type"] == "apply_start":
            failed.add(message["hook"]["resource"]["addr"])
        elif message["type"] == "apply_complete":
            failed.discard(message["hook"]["resource"]["addr"])
    for message in messages:
        if message["type"] != "diagnostic" or message["@level"] != "error":
            continue
        error = message["diagnostic"]
        snippet = error.get("snippet", {})
        address = error.get("address") or address_of(snippet.get("context") or "").removeprefix("resource.")
        text = " ".join(f"{error['summary']}: {error['detail']} {snippet.get('code', '')}".split())
        print(f"  {address}: {text[:500]}", flush=True)
        if address:
            failed.add(address)
        else:
            unplaced.append(text)
    if unplaced and not failed:
        raise SystemExit(f"Terraform failed, and named no resource: {unplaced[0]}")
    return failed


def place(time: datetime, record: Json, messages: list[Json]) -> Call:
    started, ended = set(), set()
    for message in messages:
        if message["type"].startswith("apply_") and datetime.fromisoformat(message["@timestamp"]) <= time:
            address = message["hook"]["resource"]["addr"]
            if message["type"] == "apply_start":
                started.add(address)
            elif message["type"] in ("apply_complete", "apply_errored"):
                ended.add(address)
    fields = {name: record[name] for name in RECORD_FIELDS if name in record}
    return Call(fields, during=sorted(started - ended), finished=sorted(ended))


def record_estate(estate: Path, out: Path) -> None:
    stand_in = importlib.import_module("proof_gaps").StandIn()
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        lab = importlib.import_module("harness").Lab(Path(scratch), stack)
        bench = Bench(lab, estate.read_text())

        # The lab's own records have whole seconds, which are too coarse to tell what Terraform was working on.
        class TimedRecords(list[Json]):
            def append(self, record: Json) -> None:
                if "errorCode" not in record:
                    bench.calls.append((datetime.now(UTC), record))

        lab.cloud.records = TimedRecords()
        lab.setup(KEY, "")
        with zipfile.ZipFile(lab.dir / "function.zip", "w") as archive:
            archive.writestr("app.py", "")
        lab.init()
        stack.enter_context(lab.cloud.intercept("*", stand_in.answer))
        proof_recording.save(bench.record(), out)


def main(lab: Path, estate: Path, out: Path) -> None:
    if "LAB_ISOLATED" not in os.environ:
        environment = {name: value for name, value in os.environ.items() if name.startswith("LAB_") or name == "PATH"}
        environment |= {"LAB_ISOLATED": "1", "PYTHONDONTWRITEBYTECODE": "1", "AWS_EC2_METADATA_DISABLED": "true"}
        environment |= {"AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull}
        environment |= {"MOTO_ACM_VALIDATION_WAIT": "0", "MOTO_IAM_LOAD_MANAGED_POLICIES": "true"}
        os.execvpe("unshare", ["unshare", "--map-root-user", "--net", sys.executable, *sys.argv], environment)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    logging.getLogger("moto").setLevel(logging.CRITICAL)  # it logs a traceback for each operation that it lacks
    sys.path.append(str(lab.resolve()))
    record_estate(estate, out)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
