"""Tries the table of calls on CloudTrail records, whose shapes no API model gives."""

import gzip
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from call_table import Service, Table, alternatives

# As in UpdateFunctionCode20150331v2 and UpdateDistribution2020_05_31.
API_DATE = re.compile(r"\d{4}_?\d\d_?\d\d(v\d+)?$")


def record_faults(path: Path, services: list[Service]) -> Iterator[str]:
    found = list(read(path))
    if not found:
        yield "holds no CloudTrail records"
    for record in found:
        if record.get("errorCode"):
            continue
        source = record["eventSource"].removesuffix(".amazonaws.com")
        event = API_DATE.sub("", record["eventName"])
        parameters = record.get("requestParameters") or {}
        candidates = list(identities(services, source, event))
        if candidates and not any(is_found(identity, parameters) for identity in candidates):
            yield f"{source} {event}: no row finds its identity among {', '.join(sorted(parameters))}"


def identities(services: list[Service], source: str, event: str) -> Iterator[dict[str, str]]:
    for service in services:
        for row in service.rows:
            if source in service.sources and event in row["names"]:
                yield from (service.identity(row, name) for name in row["types"])


def is_found(identity: dict[str, str], parameters: Table) -> bool:
    """Later entries, such as a qualifier, can be absent. The first is the most selective, and cannot."""
    if not identity:
        return True
    paths, constant = alternatives(next(iter(identity.values())))
    return constant is not None or any(has_value(parameters, path.lower().split(".")) for path in paths)


def has_value(value: Any, steps: list[str]) -> bool:
    if isinstance(value, list):
        return any(has_value(element, steps) for element in value)
    if not isinstance(value, dict):
        return not steps and value not in (None, "")
    return bool(steps) and any(has_value(child, steps[1:]) for key, child in value.items() if key.lower() == steps[0])


def read(path: Path) -> Iterator[Table]:
    content = path.read_bytes()
    if path.suffix == ".gz":
        content = gzip.decompress(content)
    try:
        return records(json.loads(content))
    except json.JSONDecodeError:
        return records([json.loads(line) for line in content.splitlines() if line.strip()])


def records(value: Any) -> Iterator[Table]:
    """Looks through any wrapper. LookupEvents and CloudWatch Logs hold each record as a string of JSON."""
    if isinstance(value, dict) and {"eventSource", "eventName"} <= value.keys():
        yield value
    elif isinstance(value, dict):
        yield from records(list(value.values()))
    elif isinstance(value, list):
        for element in value:
            yield from records(element)
    elif isinstance(value, str) and value.startswith("{") and '"eventName"' in value:
        yield from records(json.loads(value))
