"""Checks the API side of a row of the table of calls: its operations and parameters."""

import json
from collections.abc import Iterator

from api_models import Api, Parameter
from call_table import MEMBER_KEYS, Service, Table, alternatives


def row_faults(service: Service, row: Table, api: Api) -> Iterator[str]:
    for event in row["names"]:
        if api.operation(event) is None:
            yield f"{api.name} has no operation {event}"
            continue
        for parameter in values(service, row):
            yield from path_faults(api, event, parameter)
            if any(found.shape["type"] == "structure" for found in find(api, event, parameter)):
                yield f"{parameter} is a structure, not a value"
        for parameter in other_parameters(row):
            yield from path_faults(api, event, parameter)
        if "each" in row and not all(found.is_list for found in find(api, event, row["each"])):
            yield f"{row['each']} is not a list"
        for parameter, text in texts(row):
            for choice in text.removeprefix("!").split("|"):
                if any(choice not in found.shape.get("enum", [choice]) for found in find(api, event, parameter)):
                    yield f"{parameter} is never {choice}"


def values(service: Service, row: Table) -> Iterator[str]:
    """Parameters whose values are compared with attributes."""
    for type_name in row["types"]:
        yield from service.identity(row, type_name).values()
    for key in ("unless", "set", "pair"):
        yield from row.get(key, {}).values()
    for member in (member for key in MEMBER_KEYS for member in row.get(key, {}).values()):
        yield from [member] if isinstance(member, str) else member.values()


def other_parameters(row: Table) -> Iterator[str]:
    yield from row.get("when", {})
    yield from row.get("only", [])
    for key in ("blocks", "hidden", "overwrites"):
        yield from row.get(key, {}).values()
    yield from (row[key] for key in ("each", "tag", "untag", "retag", "deferred_unless") if key in row)


def texts(row: Table) -> Iterator[tuple[str, str]]:
    """Parameters, each with a text that the row expects it to have."""
    for parameter, expected in row.get("when", {}).items():
        if isinstance(expected, str):
            yield parameter, expected
    for attribute, parameter in row.get("set", {}).items():
        for text in row.get("translate", {}).get(attribute, {}):
            yield parameter, text


def path_faults(api: Api, event: str, parameter: str) -> Iterator[str]:
    paths, constant = alternatives(parameter)
    for path in paths:
        if api.parameter(event, path) is None:
            yield f"{event} has no parameter {path}"
    if constant is not None:
        try:
            json.loads(constant)
        except json.JSONDecodeError:
            yield f"the constant {constant} is not JSON"


def find(api: Api, event: str, parameter: str) -> list[Parameter]:
    paths, _ = alternatives(parameter)
    return [found for path in paths if (found := api.parameter(event, path))]
