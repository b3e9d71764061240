#!/usr/bin/env python3
"""Scores `tfhist check` on a recorded estate: score_check.py TFHIST ESTATE.tar.xz.

Each plan that follows the console changes is checked against the versions and calls that were there at its time.
It exits 1 unless `check` names 95% of the changes that the plan would undo with their people, and blames nobody else.
"""

import json
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

Json = dict[str, Any]
LEAST_SHARE = 0.95
TO_THE_SECOND = len("2026-12-30T01:02:50")


def risks_of(tfhist: Path, estate: Path, plan: Path, until: str) -> list[Json]:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        versions = json.loads((estate / "bucket/versions.json").read_text())["Versions"]
        versions = [version for version in versions if version["LastModified"][:TO_THE_SECOND] <= until]
        versions = [version | {"IsLatest": version is versions[0]} for version in versions]
        (scratch / "bucket").mkdir()
        (scratch / "bucket/versions.json").write_text(json.dumps({"Versions": versions}))
        (scratch / "bucket/objects").symlink_to(estate / "bucket/objects")
        records = json.loads((estate / "evidence/cloudtrail.json").read_text())["Records"]
        records = [record for record in records if record["eventTime"][:TO_THE_SECOND] <= until]
        (scratch / "trail.json").write_text(json.dumps({"Records": records}))
        for command in (["ingest", "bucket"], ["evidence", "add", "trail.json"]):
            subprocess.run([tfhist, "--quiet", *command], cwd=scratch, check=True)
        check: list[str | Path] = [tfhist, "check", plan, "--format", "json"]
        checked = subprocess.run(check, cwd=scratch, check=False, stdout=subprocess.PIPE)
        risks: list[Json] = json.loads(checked.stdout)["risks"]
        return risks


def is_undone(incident: Json, changes: dict[str, Json]) -> bool:
    change = changes.get(incident["address"], {"actions": ["no-op"]})
    if change["actions"] == ["no-op"]:
        return False
    attribute = incident["attribute"]
    if attribute is None or not change["before"]:
        return True
    return bool(change["before"].get(attribute) != change["after"].get(attribute))


def is_about(risk: Json, incident: Json) -> bool:
    attribute = (risk["attribute"] or "").replace("[", ".").split(".")[0] or None
    return risk["address"] == incident["address"] and attribute in [incident["attribute"], *incident["side_effects"]]


def score(name: str, risks: list[Json], incidents: list[Json], undone: list[Json]) -> bool:
    named = 0
    for incident in undone:
        if any(is_about(risk, incident) and risk["caused_by"] == incident["person"] for risk in risks):
            named += 1
        else:
            print(f"    missed {incident['address']} {incident['attribute']}")
    untrue = 0
    for risk in risks:
        people = [incident["person"] for incident in incidents if incident["address"] == risk["address"]]
        if risk["kind"] != "undoes" or risk["caused_by"] not in [None, *people]:
            untrue += 1
            print(f"    untrue {risk['kind']} {risk['address']} {risk['attribute']}: {risk['summary']}")
    print(f"{name}: {named} of {len(undone)} named with their people, {len(risks)} risks, {untrue} untrue")
    return named >= LEAST_SHARE * len(undone) and untrue == 0


def main(tfhist: Path, archive: Path) -> bool:
    with tempfile.TemporaryDirectory() as name:
        with tarfile.open(archive) as packed:
            packed.extractall(name, filter="data")
        estate = next(Path(name).rglob("truth.json")).parent
        truth = json.loads((estate / "truth.json").read_text())
        incidents = [incident for incident in truth["incidents"] if incident["kind"] == "out-of-band"]
        # The first plan that was saved both as text and as JSON.
        text = min(estate.glob("evidence/*-plan.log"))
        saved = next(estate.glob(f"evidence/*-{text.name.split('-')[1]}.plan.json"))
        plan = json.loads(saved.read_text())
        changes = {entry["address"]: entry["change"] for entry in plan["resource_changes"]}
        undone = [incident for incident in incidents if is_undone(incident, changes)]
        until = plan["timestamp"][:TO_THE_SECOND]
        results = [score(file.name, risks_of(tfhist, estate, file, until), incidents, undone) for file in (saved, text)]
        return all(results)


if __name__ == "__main__":
    sys.exit(0 if main(Path(sys.argv[1]).resolve(), Path(sys.argv[2])) else 1)
