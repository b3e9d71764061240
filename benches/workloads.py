"""Workloads on disk: folders of versions, bucket exports with locks, and CloudTrail files."""

import gzip
import hashlib
import json
import os
import random
import shutil
import sys
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import states
from states import Shape

START = int(datetime(2024, 1, 1, tzinfo=UTC).timestamp())
HOUR = 3600  # between versions
RECORDS_PER_FILE = 2000


@dataclass(frozen=True)
class Workload:
    """A source for `ingest`, and what to ask about it."""

    folder: Path
    versions: int
    address: str
    attribute: str
    needle: str

    def files(self) -> list[Path]:
        return sorted(path for path in self.folder.rglob("*") if path.is_file())

    def sizes(self) -> list[int]:
        return [path.stat().st_size for path in self.files()]


def timestamp(version: int, seconds: int = 0) -> str:
    return datetime.fromtimestamp(START + version * HOUR + seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def state_name(state: int) -> str:
    return f"stack{state:05}"


def generated(cache: Path, shape: Shape) -> Workload:
    write = _write_export if shape.locks else _write_folders
    folder = _cached(cache, repr(shape), lambda folder: write(folder, shape))
    address = states.BUSY_RESOURCE + ('["k0"]' if shape.one_block else "")
    return Workload(folder, shape.versions * shape.states, address, states.BUSY_ATTRIBUTE, states.resource_id(0, 0))


def trail(cache: Path, shape: Shape, records: int) -> Path:
    """CloudTrail files from the time of `shape`'s history."""
    return _cached(cache, f"{records} records for {shape}", lambda folder: _write_trail(folder, shape, records))


def existing(folder: Path) -> Workload:
    """One state's versions, in name order. The queries ask about the number that moved furthest."""
    files = sorted(folder.glob("*.tfstate"))
    if len(files) < 2:
        sys.exit(f"{folder} must hold one state's versions, as two or more *.tfstate files")
    first, last = _resources(files[0]), _resources(files[-1])
    moves = [
        (abs(value - first[address][name]), address, name)
        for address in first.keys() & last.keys()
        for name, value in last[address].items()
        if isinstance(value, int) and isinstance(first[address].get(name), int)
    ]
    if not moves:
        sys.exit(f"{folder}: no resource with a number is in both the first and the last version")
    _, address, attribute = max(moves)
    return Workload(folder, len(files), address, attribute, last[address]["id"])


def _resources(file: Path) -> dict[str, dict[str, Any]]:
    return {
        ".".join(block[part] for part in ("module", "type", "name") if part in block): instance["attributes"]
        for block in json.loads(file.read_bytes())["resources"]
        for instance in block["instances"]
        if block["mode"] == "managed" and "index_key" not in instance
    }


def _cached(cache: Path, recipe: str, write: Callable[[Path], None]) -> Path:
    # With the generator's source in the key, an edit never measures stale data.
    source = Path(states.__file__).read_bytes() + Path(__file__).read_bytes()
    folder = cache / hashlib.sha256(source + recipe.encode()).hexdigest()[:12]
    if not folder.exists():
        print(f"generating {recipe}", file=sys.stderr)
        partial = cache / "partial"
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        write(partial)
        os.sync()  # or the write-back would compete with what is measured next
        partial.rename(folder)
    return folder


def _write_folders(folder: Path, shape: Shape) -> None:
    for state in range(shape.states):
        (folder / state_name(state)).mkdir()
        for version, text in enumerate(states.history(shape, state), 1):
            path = folder / state_name(state) / f"{version:06}.tfstate"
            path.write_bytes(text)
            os.utime(path, (START + version * HOUR,) * 2)


def _write_export(folder: Path, shape: Shape) -> None:
    """Each version is written under an apply's lock, and plans take the other locks of that hour."""
    rng, key = random.Random(shape.seed), "terraform.tfstate"
    versions: list[dict[str, object]] = []
    markers: list[dict[str, object]] = []
    (folder / "objects").mkdir()

    def record(key: str, time: str, body: bytes | None) -> None:
        version_id = f"{rng.getrandbits(128):032x}"
        entry: dict[str, object] = {"Key": key, "VersionId": version_id, "LastModified": time}
        if body is None:
            markers.append(entry)
        else:
            (folder / "objects" / version_id).write_bytes(body)
            versions.append({**entry, "ETag": f'"{version_id}"', "Size": len(body)})

    step = HOUR // shape.locks
    for version, text in enumerate(states.history(shape), 1):
        for run in range(shape.locks):
            taken = timestamp(version, run * step)
            lock = {
                "ID": str(uuid.UUID(int=rng.getrandbits(128))),
                "Operation": "OperationTypePlan" if run else "OperationTypeApply",
                "Info": "",
                "Who": f"runner@ci-{rng.randrange(8)}",
                "Version": "1.10.5",
                "Created": taken,
                "Path": f"states/{key}",
            }
            record(f"{key}.tflock", taken, json.dumps(lock).encode())
            record(f"{key}.tflock", timestamp(version, run * step + step // 2), None)
        record(key, timestamp(version, step // 4), text)
    versions[-1]["IsLatest"] = markers[-1]["IsLatest"] = True
    # As S3 lists them: by key, newest first.
    versions.reverse()
    versions.sort(key=lambda entry: str(entry["Key"]))
    (folder / "versions.json").write_text(json.dumps({"Versions": versions, "DeleteMarkers": markers[::-1]}))


def _write_trail(folder: Path, shape: Shape, records: int) -> None:
    """One record in five is a write, and one write in ten names a resource of the first state."""
    rng = random.Random(shape.seed)
    role = "arn:aws:sts::111122223333:assumed-role/operators"
    template = json.dumps(
        {
            "eventVersion": "1.09",
            "userIdentity": {
                "type": "AssumedRole",
                "arn": f"{role}/%(user)s",
                "accountId": "111122223333",
                "sessionContext": {"sessionIssuer": {"type": "Role", "arn": role, "userName": "operators"}},
            },
            "eventTime": "%(time)s",
            "eventSource": "%(service)s.amazonaws.com",
            "eventName": "%(call)s",
            "awsRegion": "us-east-1",
            "sourceIPAddress": "192.0.2.10",
            "userAgent": "%(agent)s",
            "requestParameters": {"instanceId": "%(resource)s", "attribute": "instanceType"},
            "responseElements": None,
            "requestID": "%(id)s",
            "eventID": "%(id)s",
            "readOnly": "%(read_only)s",
            "eventType": "AwsApiCall",
            "recipientAccountId": "111122223333",
            "tlsDetails": {"tlsVersion": "TLSv1.3", "cipherSuite": "TLS_AES_128_GCM_SHA256"},
        }
    ).replace('"%(read_only)s"', "%(read_only)s")
    agents = ("APN/1.0 HashiCorp/1.0 Terraform/1.10.5 terraform-provider-aws/5.80.0", "aws-cli/2.22.0", "AWSConsole")

    def record(number: int) -> str:
        is_write, is_ours = number % 5 == 0, number % 50 == 0
        target = rng.randrange(shape.resources)
        return template % {
            # A record is joined to a resource only if their services agree.
            "service": states.SERVICES[target % len(states.SERVICES)],
            "id": f"{rng.getrandbits(128):032x}",
            "time": timestamp(1, number * (shape.versions - 1) * HOUR // records),
            "call": "ModifyInstanceAttribute" if is_write else "DescribeInstanceAttribute",
            "read_only": "false" if is_write else "true",
            "resource": states.resource_id(0, target) if is_ours else f"i-{number:017x}",
            "user": f"user{number % 23}",
            "agent": agents[number % len(agents)],
        }

    for first in range(0, records, RECORDS_PER_FILE):
        batch = ",".join(map(record, range(first, min(first + RECORDS_PER_FILE, records))))
        text = f'{{"Records":[{batch}]}}'
        (folder / f"{first:08}.json.gz").write_bytes(gzip.compress(text.encode(), compresslevel=1, mtime=0))
