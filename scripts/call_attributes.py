"""Checks the Terraform side of the table of calls: its types and attributes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from call_table import EFFECT_KEYS, MEMBER_KEYS, Service, Table
from provider_schemas import Block, is_read_only

ANY_TYPE = "*"
TAG_KEYS = {"tag", "untag", "retag"}


@dataclass(frozen=True)
class Attribute:
    """Providers describe nested values in three ways, and this is any of them."""

    collection: str | None = None
    read_only: bool = False
    fields: dict[str, "Attribute"] = field(default_factory=dict)
    is_block: bool = False
    is_flag: bool = False
    computed: bool = False

    def find(self, path: str) -> "Attribute | None":
        step, _, rest = path.partition(".")
        name = step.removesuffix("[0]")
        child = self.fields.get(name)
        if child is None or not rest:
            return child if name == step else None
        # Only a list has a first element.
        expected_collection = None if name == step else "list"
        return child.find(rest) if child.collection == expected_collection else None


Schemas = dict[str, Attribute]


def from_block(block: Block, nesting: str = "single", read_only: bool = False) -> Attribute:
    fields = {}
    for name, attribute in block.get("attributes", {}).items():
        fixed = read_only or is_read_only(attribute)
        if nested := attribute.get("nested_type"):
            fields[name] = from_block(nested, nested["nesting_mode"], fixed)
        else:
            fields[name] = from_type(attribute["type"], fixed)
        fields[name] = replace(fields[name], computed=attribute.get("computed", False))
    for name, nested in block.get("block_types", {}).items():
        fields[name] = from_block(nested["block"], nested["nesting_mode"], read_only)
    return Attribute(None if nesting == "single" else nesting, read_only, fields, is_block=True)


def from_type(value_type: Any, read_only: bool) -> Attribute:
    match value_type:
        case ["object", fields]:
            inner_fields = {name: from_type(inner, read_only) for name, inner in fields.items()}
            return Attribute(None, read_only, inner_fields, is_block=True)
        case [collection, element]:
            return replace(from_type(element, read_only), collection=collection)
        case _:
            return Attribute(None, read_only, is_flag=value_type == "bool")


def type_faults(service: Service, name: str, schemas: Schemas) -> Iterator[str]:
    entry = service.types[name]
    managers = [manager for types in entry.get("managed_by", {}).values() for manager in types]
    for other in (name, *entry.get("aliases", []), *managers):
        if other not in schemas:
            yield f"the provider has no type {other}"
    if name not in schemas:
        return
    schema = schemas[name]
    if "identity" in entry:
        yield from identity_faults(entry["identity"], {name: schema})
    yield from missing(name, schema, entry.get("managed_by", {}))
    for follower, leaders in entry.get("follows", {}).items():
        yield from missing(name, schema, [follower, *leaders])
    for attribute, members in entry.get("members", {}).items():
        yield from field_faults(name, schema, attribute, [each for fields in members.values() for each in fields])
    rows = [row for row in service.rows if name in row["types"]]
    keys = {key for row in rows if "map" not in row for key in row}
    if not rows:
        yield "no row is about it"
    elif "tags" in schema.fields and "retag" not in keys and not keys >= {"tag", "untag"}:
        yield "it has tags, but lacks a row to tag or to untag it"


def row_faults(service: Service, row: Table, schemas: Schemas) -> Iterator[str]:
    for attribute in sorted({*row.get("translate", {}), *row.get("read_as", {})} - row.get("set", {}).keys()):
        yield f"{attribute} is translated but not set"
    if row.get("identity") == {} and row.get("effect") != "create":
        yield "only a creation can have an empty identity"
    if row["types"] == [ANY_TYPE]:
        if row.keys() & (EFFECT_KEYS.keys() - TAG_KEYS) or not row.get("identity"):
            yield "a row for any type needs an identity, and can only change tags"
        yield from unknown_identity_attributes(row.get("identity", {}), schemas.values())
        return
    for name in row["types"]:
        if name not in service.types:
            yield f"{name} is not among this file's types"
    known = {name: schemas[name] for name in row["types"] if name in service.types and name in schemas}
    for key in ("identity", "unless"):
        if row.get(key) and known:
            yield from identity_faults(row[key], known)
    for name, schema in known.items():
        entry = service.types[name]
        yield from effect_faults(row, name, schema)
        yield from member_faults(row, name, schema, entry.get("members", {}))
        for alias in entry.get("aliases", []):
            if alias in schemas:
                yield from effect_faults(row, alias, schemas[alias])


def identity_faults(identity: Table, schemas: Schemas) -> Iterator[str]:
    """Types can share a row although each has only some of the attributes that it lists."""
    yield from unknown_identity_attributes(identity, schemas.values())
    paths = [path for either in identity for path in either.split("|")]
    for name, schema in schemas.items():
        if not any(schema.find(path) for path in paths):
            yield f"nothing in the identity is an attribute of {name}"


def unknown_identity_attributes(identity: Table, schemas: Iterable[Attribute]) -> Iterator[str]:
    for either in identity:
        for path in either.split("|"):
            if not any(schema.find(path) for schema in schemas):
                yield f"the identity has an unknown attribute {path}"


def effect_faults(row: Table, name: str, schema: Attribute) -> Iterator[str]:
    written = [path for key in ("set", "keyed", "blocks", *MEMBER_KEYS) for path in row.get(key, {})]
    yield from missing(name, schema, [*written, *row.get("hidden", {}), *row.get("overwrites", {})])
    yield from missing(name, schema, row.get("when_held", {}))
    for path in written:
        attribute = schema.find(path)
        if attribute and attribute.read_only:
            yield f"{path} of {name} is read-only"
    if row.keys() & TAG_KEYS:
        yield from missing(name, schema, [row.get("map", "tags")])


def member_faults(row: Table, name: str, schema: Attribute, members: Table) -> Iterator[str]:
    for path, member in (each for key in MEMBER_KEYS for each in row.get(key, {}).items()):
        attribute = schema.find(path)
        if isinstance(member, str):
            if attribute and (attribute.fields or attribute.collection not in ("list", "set")):
                yield f"{path} of {name} is not a list of strings"
        elif path not in members:
            yield f"{name} does not describe the members of {path}"
        else:
            yield from field_faults(name, schema, path, member)
            for key in members[path]["key"]:
                if key not in member:
                    yield f"a member of {path} lacks its key {key}"


def field_faults(name: str, schema: Attribute, path: str, fields: Iterable[str]) -> Iterator[str]:
    yield from missing(name, schema, [path])
    if attribute := schema.find(path):
        yield from missing(f"{name}.{path}", attribute, fields)


def missing(name: str, schema: Attribute, paths: Iterable[str]) -> Iterator[str]:
    return (f"{name} has no attribute {path}" for path in paths if schema.find(path) is None)
