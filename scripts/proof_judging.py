"""Gives a recording's calls to tfhist as a person's, and compares its findings with what the provider read.

tfhist tells all that one call changed as one finding, with one value. So each change gets a state of its own, which is
the resource as it was read back, with only that change undone. tfhist must find that change, and its value. In one more
state nothing is undone, and there tfhist must find nothing: each parameter was then sent with the value that it had.
"""

import copy
import json
import re
import subprocess
import tempfile
import tomllib
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from proof_recording import Call, Json, Recording, Resource, Steps, changed_paths, plain

ACCOUNT = "123456789012"
START = datetime(2026, 1, 5, tzinfo=UTC)
PERSON = {
    "type": "AssumedRole",
    "principalId": "AROAEXAMPLEOPERATORS1:ana",
    "arn": f"arn:aws:sts::{ACCOUNT}:assumed-role/Operators/ana",
    "accountId": ACCOUNT,
}
# The keys of a row whose own keys are attributes, and those that mean `tags`.
VALUE_KEYS = ("set", "keyed", "blocks", "add", "remove")
TAG_KEYS = ("tag", "untag", "retag")


@dataclass
class Verdict:
    proven: set[str] = field(default_factory=set)
    disagreements: list[str] = field(default_factory=list)
    unexplained: list[str] = field(default_factory=list)


class Rows:
    """How the table's rows spell what they set."""

    def __init__(self, files: list[Path]) -> None:
        self.spellings: dict[tuple[str, str], list[str]] = defaultdict(list)
        self.calls: set[tuple[str, str]] = set()
        for file in files:
            for row in tomllib.loads(file.read_text()).get("calls", []):
                whats = [attribute for key in VALUE_KEYS for attribute in row.get(key, {})]
                whats += [row.get("map", "tags") for key in TAG_KEYS if key in row]
                whats += [row["effect"]] if "effect" in row else []
                for kind in row["types"]:
                    for name in row["names"]:
                        self.spellings[kind, name] += whats
                        self.calls.add((kind, name))

    def are_behind(self, claim: "Claim", resource: Resource, calls: list[Call]) -> bool:
        """Otherwise tfhist only guessed from the spelling of names, and said so."""
        return claim.is_trusted or any((resource.type, operation(calls[index])) in self.calls for index in claim.calls)

    def line(self, resource: Resource, call: Call, path: Steps) -> str | None:
        """The line of a `proven` file, or None if no row gives that value."""
        name = operation(call)
        for what in self.spellings[resource.type, name] + self.spellings["*", name]:
            if path[: len(parse_path(what))] == parse_path(what):
                return f"{resource.type} {name} {what}"
        return None


@dataclass
class Claim:
    """What one finding says."""

    state: str
    addresses: list[str]
    path: Steps  # empty for a deletion
    others: list[Steps]
    value: Any
    is_value_known: bool
    is_open: bool
    is_trusted: bool
    calls: list[int]


def judge(tfhist: Path, recording: Recording, rows: Rows) -> Verdict:
    verdict = Verdict()
    judge_updates(tfhist, recording, rows, verdict)
    judge_existence(tfhist, recording, rows, verdict)
    return verdict


def judge_updates(tfhist: Path, recording: Recording, rows: Rows, verdict: Verdict) -> None:
    calls = recording.updates
    states: dict[str, list[tuple[Resource, Json]]] = defaultdict(list)
    changes = []
    for resource in recording.resources:
        if resource.before is None:
            continue
        states["unchanged"].append((resource, resource.after))
        for number, path in enumerate(changed_paths(resource.before, resource.after)):
            if path[0] != "tags_all" and is_settled(resource, path):
                states[f"change-{number}"].append((resource, undone(resource, path)))
                changes.append((f"change-{number}", resource, path))
    claims: dict[tuple[str, str], list[Claim]] = defaultdict(list)
    for claim in diagnose(tfhist, states, calls):
        for address in claim.addresses if claim.is_open else ():
            claims[claim.state, address].append(claim)

    disputed: dict[str, list[Steps]] = defaultdict(list)
    for resource, _ in states["unchanged"]:
        for claim in claims["unchanged", resource.address]:
            paths = [path for path in (claim.path, *claim.others) if is_settled(resource, path)]
            if claim.is_value_known and paths and rows.are_behind(claim, resource, calls):
                disputed[resource.address] += paths
                verdict.disagreements.append(disagreement(resource, claim, calls, paths))

    for state, resource, path in changes:
        if any(overlaps(path, other) for other in disputed[resource.address]):
            continue
        about_it = [claim for claim in claims[state, resource.address] if claim.is_value_known and claim.calls]
        about_it = [claim for claim in about_it if any(overlaps(path, own) for own in (claim.path, *claim.others))]
        lines = set()
        for claim in (claim for claim in about_it if rows.are_behind(claim, resource, calls)):
            if overlaps(path, claim.path) and differs(claim.value, value_at(resource.after, claim.path)):
                verdict.disagreements.append(disagreement(resource, claim, calls, [claim.path]))
                continue
            for own in (claim.path, *claim.others):
                if overlaps(path, own):
                    lines.add(rows.line(resource, calls[claim.calls[0]], max(own, path, key=len)))
        verdict.proven |= {line for line in lines if line}
        if not any(lines) and resource.address in {address for call in calls for address in call.during}:
            value = json.dumps(value_at(resource.after, path))[:100]
            verdict.unexplained.append(f"{resource.address} {spell(path)} = {value}: {likely_calls(resource, calls)}")


def judge_existence(tfhist: Path, recording: Recording, rows: Rows, verdict: Verdict) -> None:
    """Everything is deleted, and then the calls that created it are made again."""
    calls = recording.deletions + recording.creations
    resources = {resource.address: resource for resource in recording.resources}
    state = [(resource, resource.after) for resource in recording.resources]
    deleted: dict[int, list[Resource]] = defaultdict(list)
    created: dict[str, Call] = {}
    for claim in diagnose(tfhist, {"whole": state}, calls):
        if claim.path or not claim.calls or claim.calls[0] >= len(recording.deletions):
            continue
        victims = [resources[address] for address in claim.addresses]
        deleted[claim.calls[0]] += [victim for victim in victims if rows.are_behind(claim, victim, calls)]
        if len(claim.addresses) == 1 and claim.calls[-1] >= len(recording.deletions):
            created[claim.addresses[0]] = calls[claim.calls[-1]]

    explained = set()
    for index, victims in deleted.items():
        call = calls[index]
        # A destroy that failed in an earlier apply is over too, although the call does not list it as finished.
        begun = {address for earlier in calls[:index] for address in earlier.during}
        over = {*call.finished, *(begun - set(call.during))}
        victims = [victim for victim in victims if victim.address not in over]
        for victim in victims:
            explained.add(victim.address)
            has_twin = any(other is not victim and other.type == victim.type for other in victims)
            if has_twin or victim.address not in call.during:
                parameters = json.dumps(call.record["requestParameters"])[:300]
                verdict.disagreements.append(f"{victim.address} was not deleted by {operation(call)} {parameters}")
            elif line := rows.line(victim, call, ("delete",)):
                verdict.proven.add(line)
    for address, call in created.items():
        if address in call.during and (line := rows.line(resources[address], call, ("create",))):
            verdict.proven.add(line)
    for address in sorted(resources.keys() - explained):
        verdict.unexplained.append(f"{address} delete: {likely_calls(resources[address], recording.deletions)}")


def diagnose(tfhist: Path, states: dict[str, list[tuple[Resource, Json]]], calls: list[Call]) -> list[Claim]:
    if not calls or not any(states.values()):
        return []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_bucket(folder / "bucket", states)
        records = [as_a_persons(index, call) for index, call in enumerate(calls)]
        (folder / "cloudtrail.json").write_text(json.dumps({"Records": records}))
        output = b""
        for command in ("ingest bucket", "evidence add cloudtrail.json", "diagnose --all --format json"):
            arguments = [str(tfhist), "--db", "proof.db", "-q", *command.split()]
            output = subprocess.run(arguments, cwd=folder, check=True, stdout=subprocess.PIPE).stdout
    return [as_claim(finding) for finding in json.loads(output)["findings"] if finding["kind"] == "out-of-band"]


def write_bucket(folder: Path, states: dict[str, list[tuple[Resource, Json]]]) -> None:
    (folder / "objects").mkdir(parents=True)
    versions = []
    for name, held in states.items():
        resources = [
            {
                "mode": "managed",
                "type": resource.type,
                "name": resource.name,
                "provider": 'provider["registry.terraform.io/hashicorp/aws"]',
                "instances": [resource.instance | {"attributes": attributes}],
            }
            for resource, attributes in held
        ]
        state = {"version": 4, "terraform_version": "1.9.0", "serial": 1, "lineage": name, "resources": resources}
        size = (folder / "objects" / name).write_text(json.dumps(state))
        time = START.isoformat()
        versions.append(
            {"Key": f"{name}.tfstate", "VersionId": name, "Size": size, "IsLatest": True, "LastModified": time}
        )
    (folder / "versions.json").write_text(json.dumps({"Versions": versions}))


def as_a_persons(index: int, call: Call) -> Json:
    """The calls are an hour apart, so that tfhist takes no two for one edit."""
    return call.record | {
        "eventVersion": "1.10",
        "userIdentity": PERSON,
        "eventTime": (START + timedelta(hours=index + 1)).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "eventID": f"call-{index}",
        "userAgent": "Mozilla/5.0",
        "sessionCredentialFromConsole": "true",
        "readOnly": False,
        "eventType": "AwsApiCall",
        "recipientAccountId": ACCOUNT,
    }


def as_claim(finding: Json) -> Claim:
    sources = " ".join(moment["source"] or "" for moment in finding["evidence"])
    return Claim(
        state=finding["state"].removesuffix(".tfstate"),
        addresses=finding["addresses"],
        path=parse_path(finding["attribute"] or ""),
        others=[parse_path(path) for path in finding["side_effects"]],
        value=None if finding["sensitive_paths"] else finding["real_value"],
        is_value_known=finding["real_value"] is not None or "a value that is not shown" not in finding["summary"],
        is_trusted=finding["confidence"] != "possible",
        is_open=finding["status"] != "resolved",
        calls=[int(index) for index in re.findall(r"call-(\d+)", sources)],
    )


def differs(claimed: Any, read: Any) -> bool:
    """A member of a set of blocks has no place to compare it at. The state in which nothing is undone checks those."""
    if claimed is None or read is None or isinstance(claimed, dict) or isinstance(read, dict):
        return False
    if isinstance(read, list) and any(isinstance(member, dict) for member in read):
        return False
    return bool(plain(claimed) != plain(read))


def disagreement(resource: Resource, claim: Claim, calls: list[Call], paths: list[Steps]) -> str:
    names = " ".join(operation(calls[index]) for index in claim.calls)
    claimed, read = json.dumps(claim.value)[:300], json.dumps(value_at(resource.after, claim.path))[:300]
    places = ", ".join(map(spell, paths))
    return (
        f"{resource.address} {places} by {names}: tfhist has {spell(claim.path)} = {claimed}, and it was read as {read}"
    )


def likely_calls(resource: Resource, calls: list[Call]) -> str:
    """The calls at the right time that name the resource."""
    names = [json.dumps(resource.after[key]) for key in ("id", "arn", "name") if resource.after.get(key)]
    in_time = [call for call in calls if resource.address in call.during]
    naming = [call for call in in_time if any(name in json.dumps(call.record["requestParameters"]) for name in names)]
    return " ".join(dict.fromkeys(map(operation, naming))) or "no call names it"


def operation(call: Call) -> str:
    return re.sub(r"20\d\d[\d_v]{4,}$", "", call.record["eventName"])


def is_settled(resource: Resource, path: Steps) -> bool:
    return not any(overlaps(path, tuple(other)) for other in resource.unsettled)


def overlaps(a: Steps, b: Steps) -> bool:
    return a[: len(b)] == b[: len(a)]


def undone(resource: Resource, path: Steps) -> Json:
    attributes = copy.deepcopy(resource.after)
    for place in [path, ("tags_all", *path[1:])] if path[0] == "tags" and "tags_all" in attributes else [path]:
        parent, old = value_at(attributes, place[:-1]), value_at(resource.before, place)
        if parent is None:
            continue
        if old is None and place[-1] not in (value_at(resource.before, place[:-1]) or {}):
            parent.pop(place[-1], None)
        else:
            parent[place[-1]] = old
    return attributes


def value_at(value: Any, path: Steps) -> Any:
    for step in path:
        if isinstance(step, int):
            value = value[step] if isinstance(value, list) and step < len(value) else None
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


def parse_path(text: str) -> Steps:
    found = re.findall(r'\[(\d+)\]|\["(.*?)"\]|([^.\[\]]+)', text)
    return tuple(int(index) if index else quoted or name for index, quoted, name in found)


def spell(path: Steps) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".") or "existence"
