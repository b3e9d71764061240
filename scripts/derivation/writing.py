"""Writes the rows of one service as a file of the table."""

import json
import re
from collections import Counter
from typing import Any

from call_table import Table

from . import operations
from .rows import Row

HEADER = "# Made by scripts/derive_calls.py. To correct a row, write it in ../table."
KEY_ORDER = ["identity", "when", "effect", "set", "read_as", "blocks", "hidden", "tag", "untag", "deferred_unless"]
# These services store every name in lower case.
IGNORING_CASE = {"dax", "dms", "elasticache", "memorydb", "rds", "redshift"}


def file_text(rows: list[Row]) -> str:
    api = rows[0].api
    sources = operations.sources(api)
    lines = [HEADER, f"source = {toml(sources if len(sources) > 1 else sources[0])}", f"api = {toml(api.name)}"]
    usual = {}
    for name, resource in sorted({row.resource.name: row.resource for row in rows}.items()):
        its_rows = [row for row in rows if row.resource.name == name]
        usual[name] = usual_identity(its_rows)
        lines += ["", f"[types.{name}]", f"identity = {toml(usual[name])}"]
        if resource.aliases:
            lines.append(f"aliases = {toml(sorted(resource.aliases))}")
        if sources[0] in IGNORING_CASE:
            lines.append("ignore_case = true")
        if managers := {attribute: types for row in its_rows for attribute, types in sorted(row.managers.items())}:
            lines.append(f"managed_by = {toml(managers)}")
    # Types share a row where all but the type is the same, as it is for tags.
    shared: dict[tuple[str, str, str], list[str]] = {}
    for row in sorted(rows, key=lambda row: (is_about_tags(row), row.resource.name, row.event)):
        keys = {key: row.keys[key] for key in KEY_ORDER if key in row.keys}
        if keys["identity"] == usual[row.resource.name] and not is_about_tags(row):
            del keys["identity"]
        text = "\n".join(f"{key} = {toml(value)}" for key, value in keys.items())
        shared.setdefault((row.event, toml(row.keys["identity"]), text), []).append(row.resource.name)
    for (event, _, text), types in shared.items():
        lines += ["", "[[calls]]", f"types = {toml(types)}", f"names = {toml([event])}", text]
    return "\n".join(lines) + "\n"


def is_about_tags(row: Row) -> bool:
    return "tag" in row.keys or "untag" in row.keys


def usual_identity(rows: list[Row]) -> Table:
    """The one that most of a type's rows have."""
    others = [row for row in rows if not is_about_tags(row)] or rows
    counts = Counter(tuple(row.keys["identity"].items()) for row in others)
    return dict(counts.most_common(1)[0][0])


def toml(value: Any) -> str:
    if not isinstance(value, dict):
        return json.dumps(value)
    keys = [key if re.fullmatch(r"[\w-]+", key) else json.dumps(key) for key in value]
    return "{ " + ", ".join(f"{key} = {toml(inner)}" for key, inner in zip(keys, value.values(), strict=True)) + " }"
