"""What the lab keeps of one estate, so that a table of calls can be judged without the lab."""

import json
import lzma
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Steps = tuple[str | int, ...]


@dataclass
class Resource:
    type: str
    name: str
    instance: Json  # as the state has it, with the attributes that the provider read back after the update
    before: Json | None  # the attributes before the update, or None if the update failed or replaced it
    unsettled: list[list[str | int]]  # where moto did not keep what the provider sent

    @property
    def address(self) -> str:
        return f"{self.type}.{self.name}"

    @property
    def after(self) -> Json:
        return dict(self.instance["attributes"])


@dataclass
class Call:
    """One successful call of the provider."""

    record: Json  # CloudTrail's fields, without those of the caller and the time
    during: list[str]  # the addresses that Terraform was working on at that moment
    finished: list[str] = field(default_factory=list)  # of a deletion: those that it had destroyed by then


@dataclass
class Recording:
    resources: list[Resource]
    creations: list[Call]
    updates: list[Call]
    deletions: list[Call]


def save(recording: Recording, path: Path) -> None:
    path.write_bytes(lzma.compress(json.dumps(asdict(recording), default=str).encode()))


def load(path: Path) -> Recording:
    kept = json.loads(lzma.decompress(path.read_bytes()))
    resources = [Resource(**fields) for fields in kept.pop("resources")]
    return Recording(resources, **{phase: [Call(**fields) for fields in calls] for phase, calls in kept.items()})


def changed_paths(before: Any, after: Any, path: Steps = ()) -> Iterator[Steps]:
    """The smallest places that differ. It goes into maps and single blocks, and takes any other list as a whole."""
    if plain(before) == plain(after):
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for name in sorted(before.keys() | after.keys()):
            yield from changed_paths(before.get(name), after.get(name), (*path, name))
    elif is_single_block(before) and is_single_block(after):
        yield from changed_paths(before[0], after[0], (*path, 0))
    else:
        yield path


def is_single_block(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict)


def plain(value: Any) -> Any:
    """Without the differences that mean nothing: null against empty, order, types, and the spelling of JSON."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        try:
            value = json.loads(value)
        except json.JSONDecodeError:
            return value
    if isinstance(value, dict):
        fields = {name: plain(inner) for name, inner in value.items()}
        return {name: inner for name, inner in fields.items() if inner is not None} or None
    if isinstance(value, list):
        return sorted(map(plain, value), key=lambda member: json.dumps(member, sort_keys=True)) or None
    if not value:
        return None
    return value if isinstance(value, str) else json.dumps(value).removesuffix(".0")
