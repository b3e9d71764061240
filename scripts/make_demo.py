#!/usr/bin/env python3
"""Writes fixtures/demo.tar.zst from the recordings in fixtures/incidents. It needs zstd."""

import json
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"
WHOLE = {"eks": "eks-failed-upgrade", "asg": "asg-console-change"}
# Somebody has just added a route in the console, and the run with this log is about to remove it.
NEXT_LOG = "005-20261225T172944Z-apply.log"
CUT = "2026-12-25T17:29:44"


def copy(recording: str, target: Path) -> None:
    for part in ("bucket", "evidence"):
        shutil.copytree(FIXTURES / "incidents" / recording / part, target / part)


def as_most_teams_have_it(folder: Path) -> None:
    """Takes away the lock files and all that came after the cut, and keeps the next run's plan for `check`."""
    listing = folder / "bucket/versions.json"
    versions = json.loads(listing.read_text())["Versions"]
    kept = [own for own in versions if own["LastModified"] < CUT and not own["Key"].endswith(".tflock")]
    listing.write_text(json.dumps({"Versions": [own | {"IsLatest": own is kept[0]} for own in kept]}))
    for file in [file for file in (folder / "bucket/objects").rglob("*") if file.is_file()]:
        if not any(own["VersionId"] in file.name for own in kept):
            file.unlink()
    lines = (folder / "evidence" / NEXT_LOG).read_text().splitlines(keepends=True)
    summary = next(number for number, line in enumerate(lines) if "Plan:" in line)
    (folder / "plan.txt").write_text("".join(lines[: summary + 1]))
    for log in (folder / "evidence").glob("*.log"):
        if log.name >= NEXT_LOG:
            log.unlink()
    trail = folder / "evidence/cloudtrail.json"
    records = json.loads(trail.read_text())["Records"]
    trail.write_text(json.dumps({"Records": [record for record in records if record["eventTime"] < CUT]}))


def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    return entry.replace(mtime=0, uid=0, gid=0, uname="", gname="", mode=0o755 if entry.isdir() else 0o644, deep=False)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for short, recording in (WHOLE | {"network": "network-week"}).items():
            copy(recording, scratch / short)
        as_most_teams_have_it(scratch / "network")
        with tarfile.open(scratch / "demo.tar", "w", format=tarfile.GNU_FORMAT) as archive:
            for short in [*WHOLE, "network"]:
                archive.add(scratch / short, short, filter=without_owner)
        subprocess.run(["zstd", "-q", "-f", "-19", scratch / "demo.tar", "-o", FIXTURES / "demo.tar.zst"], check=True)


if __name__ == "__main__":
    main()
