"""Reads the table of calls, whose format src/calls/table/README.md gives."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Table = dict[str, Any]

# What each key holds: a type, `[x]` for a list of x, `{str: x}` for a map of x, or a tuple of alternatives.
PARAMETERS = {str: str}
MEMBER = {str: (str, PARAMETERS)}
FILE_KEYS = {"source": (str, [str]), "api": str, "types": {str: dict}, "calls": [dict]}
TYPE_KEYS = {
    "identity": PARAMETERS,
    "account_wide": bool,
    "optional": [str],
    "aliases": [str],
    "ignore_case": bool,
    "members": {str: dict},
    "managed_by": {str: [str]},
    "follows": {str: [str]},
    "blocks": dict,
    "blocks_like": str,
}
TRANSLATION_KEYS = {
    "fields": PARAMETERS,
    "values": {str: dict},
    **{key: [str] for key in ("skip", "if_configured", "maps", "markers", "complete", "filled")},
}
MEMBERS_KEYS = {"key": [str], "spread": [str], "ignore": [str]}
MEMBER_KEYS = ("add", "remove", "edit")
EFFECT_KEYS = {
    "effect": str,
    "set": PARAMETERS,
    "keyed": PARAMETERS,
    "blocks": PARAMETERS,
    "hidden": PARAMETERS,
    "overwrites": PARAMETERS,
    "add": MEMBER,
    "remove": MEMBER,
    "edit": MEMBER,
    "tag": str,
    "untag": str,
    "retag": str,
}
ROW_KEYS = {
    "types": [str],
    "names": [str],
    "identity": PARAMETERS,
    "unless": PARAMETERS,
    "each": str,
    "when": {str: (str, bool)},
    "when_held": {str: bool},
    "only": [str],
    "pair": PARAMETERS,
    "translate": {str: dict},
    "read_as": {str: str},
    "map": str,
    "deferred_unless": str,
    **EFFECT_KEYS,
}


@dataclass(frozen=True)
class Service:
    """One file of the table."""

    sources: list[str]
    api: str
    types: dict[str, Table]
    rows: list[Table]

    def identity(self, row: Table, type_name: str) -> dict[str, str]:
        if "identity" in row:
            return dict(row["identity"])
        return dict(self.types.get(type_name, {}).get("identity", {}))


class Malformed(Exception):
    def __init__(self, faults: list[str]) -> None:
        self.faults = faults


def read(path: Path) -> Service:
    try:
        document = tomllib.loads(path.read_text())
    except tomllib.TOMLDecodeError as error:
        raise Malformed([str(error)]) from error
    if faults := list(format_faults(document)):
        raise Malformed(faults)
    source = document["source"]
    sources = [source] if isinstance(source, str) else source
    return Service(sources, document["api"], document.get("types", {}), document["calls"])


def row_label(number: int, row: Table) -> str:
    return f"row {number} {row.get('names', '')}"


def alternatives(parameter: str) -> tuple[list[str], str | None]:
    """The paths of `a|b|=1`, and its constant. A constant comes last and can hold a bar."""
    paths, *constant = re.split(r"(?:^|\|)=", parameter, maxsplit=1)
    return paths.split("|") if paths else [], constant[0] if constant else None


def format_faults(document: Table) -> Iterator[str]:
    if faults := list(key_faults("top", document, FILE_KEYS, required=["source", "api", "calls"])):
        yield from faults
        return
    for name, entry in document.get("types", {}).items():
        required = [] if entry.get("account_wide") else ["identity"]
        if faults := list(key_faults(name, entry, TYPE_KEYS, required)):
            yield from faults
            continue
        yield from key_faults(f"{name}.blocks", entry.get("blocks", {}), TRANSLATION_KEYS, required=[])
        for attribute, members in entry.get("members", {}).items():
            yield from key_faults(f"{name}.members.{attribute}", members, MEMBERS_KEYS, required=["key"])
    for number, row in enumerate(document["calls"], 1):
        label = row_label(number, row)
        yield from key_faults(label, row, ROW_KEYS, required=["types", "names"])
        if not row.keys() & EFFECT_KEYS.keys():
            yield f"{label}: does nothing"
        if ("keyed" in row) != (row.get("pair", {}).keys() == {"key", "value"}):
            yield f"{label}: `keyed` goes with a `pair` that has a key and a value"
        if row.get("effect") not in (None, "create", "delete", "lose"):
            yield f"{label}: unknown effect {row['effect']}"


def key_faults(label: str, table: Table, forms: Table, required: list[str]) -> Iterator[str]:
    for key in required:
        if not table.get(key):
            yield f"{label}: {key} is missing"
    for key, value in table.items():
        if key not in forms:
            yield f"{label}: unknown key {key}"
        elif not fits(value, forms[key]):
            yield f"{label}: {key} holds the wrong kind of value"


def fits(value: Any, form: Any) -> bool:
    if isinstance(form, tuple):
        return any(fits(value, alternative) for alternative in form)
    if isinstance(form, list):
        return isinstance(value, list) and all(fits(element, form[0]) for element in value)
    if isinstance(form, dict):
        return isinstance(value, dict) and all(fits(element, form[str]) for element in value.values())
    return isinstance(value, form)
