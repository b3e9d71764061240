"""Checks a row's `blocks`, by walking the API's structure and the provider's block side by side."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from api_models import Api, Shape
from call_attributes import Attribute, Schemas
from call_table import Service, Table, alternatives

# Their records have the names of XML elements or of a form's fields.
LOGGED_AS_SENT = {"s3", "ec2"}
PAIRS = [{"key", "value"}, {"name", "value"}]
LABELLED_KEYS = ("fields", "values", "skip", "if_configured", "filled", "complete", "markers", "maps")


def snake_case(name: str) -> str:
    """As src/calls/blocks.rs does it."""
    return re.sub(r"(?<=[^A-Z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", name[0].upper() + name[1:]).lower()


@dataclass
class Walk:
    """Through all the blocks that one translation serves."""

    api: Api
    translation: Table
    faults: list[str] = field(default_factory=list)
    labels: set[str] = field(default_factory=set)  # that name something
    matched: set[tuple[str, str]] = field(default_factory=set)  # structures, each with a field that has a place
    unmatched: dict[tuple[str, str], str] = field(default_factory=dict)

    def lists(self, key: str, parent: str, name: str) -> bool:
        return any(label in self.translation.get(key, ()) for label in (name, f"{parent}.{name}"))

    def value(self, parent: str, name: str, shape: Shape, attribute: Attribute, complete: bool) -> None:
        self.labels |= {name, f"{parent}.{name}"}
        if self.lists("skip", parent, name):
            return
        shape = self.api.element(self.unwrapped(name, shape))
        if attribute.collection == "map" or self.lists("maps", parent, name):
            is_pairs = {member.lower() for member in shape.get("members", {})} in PAIRS
            if not self.lists("maps", parent, name) or not (is_pairs or shape["type"] == "map"):
                self.faults.append(f"{parent}.{name} must be a map on both sides and in `maps`, or else in `skip`")
        elif (shape["type"] in ("structure", "map")) != attribute.is_block:
            self.faults.append(f"{parent}.{name} is a structure on one side only")
        elif attribute.is_block:
            if not attribute.fields and not self.lists("markers", parent, name):
                self.faults.append(f"{parent}.{name} has no fields, so it belongs in `markers`")
            self.block(name, shape, attribute, complete or self.lists("complete", parent, name))
        elif attribute.is_flag and "enum" in shape and not self.lists("values", parent, name):
            self.faults.append(f"{parent}.{name} needs `values` for {', '.join(shape['enum'])}")

    def unwrapped(self, name: str, shape: Shape) -> Shape:
        members = shape.get("members", {})
        is_wrapper = "Items" in members and members.keys() <= {"Items", "Quantity", "Enabled"}
        if is_wrapper and f"{name}.items" not in self.translation.get("fields", {}):
            return self.api.shapes[members["Items"]["shape"]]
        return shape

    def block(self, name: str, shape: Shape, attribute: Attribute, complete: bool) -> None:
        given = self.named_fields(name, shape)
        structure = " ".join(shape.get("members", {}))
        for inner, inner_shape in given.items():
            self.labels |= {inner, f"{name}.{inner}"}
            if inner in attribute.fields:
                self.matched.add((structure, inner))
                self.value(name, inner, inner_shape, attribute.fields[inner], complete)
            elif not self.lists("skip", name, inner):
                free = ", ".join(sorted(attribute.fields.keys() - given.keys())) or "nothing else"
                self.unmatched[structure, inner] = f"{name} has no {inner}, so rename or skip it (it has {free})"
        for inner, own in attribute.fields.items():
            self.labels |= {inner, f"{name}.{inner}"}
            is_known = not self.lists("filled", name, inner) and not self.lists("skip", name, inner)
            if complete and is_known and inner not in given:
                self.faults.append(f"{name} is complete, but no request gives {name}.{inner}")
            elif complete and is_known and own.computed and not self.is_always_given(name, inner, shape):
                self.faults.append(f"{name}.{inner} is computed, so it belongs in `filled`")

    def is_always_given(self, parent: str, name: str, shape: Shape) -> bool:
        _, constant = alternatives(self.translation.get("fields", {}).get(f"{parent}.{name}", ""))
        return constant is not None or name in map(snake_case, shape.get("required", []))

    def named_fields(self, parent: str, shape: Shape) -> dict[str, Shape]:
        named, renamed = {}, {"quantity"}
        for label, parameter in self.translation.get("fields", {}).items():
            own_parent, _, name = label.rpartition(".")
            if own_parent not in ("", parent):
                continue
            paths, constant = alternatives(parameter)
            if constant is not None and not own_parent:
                self.faults.append(f"{label} has a constant, so it needs the name of its block")
            for path in paths:
                renamed.add(path.split(".")[0].lower())
                if found := self.api.descend(shape, path.lower().split(".")):
                    named[name] = found
        for name, member in shape.get("members", {}).items():
            logged = member.get("locationName", name) if self.api.name in LOGGED_AS_SENT else name
            if logged.lower() not in renamed:
                named.setdefault(snake_case(logged), self.api.shapes[member["shape"]])
        return named

    def all_faults(self) -> Iterator[str]:
        yield from self.faults
        # A provider cuts a recursive structure off at some depth.
        yield from (fault for place, fault in self.unmatched.items() if place not in self.matched)
        for key in LABELLED_KEYS:
            for label in self.translation.get(key, ()):
                if label not in self.labels:
                    yield f"{label}, in `{key}`, is no field of any translated block"


def faults(service: Service, api: Api, schemas: Schemas) -> Iterator[str]:
    walks: dict[str, Walk] = {}
    for name, entry in service.types.items():
        owner = entry.get("blocks_like", name)
        if owner not in service.types:
            yield f"{name}: {owner} is not among this file's types"
        elif name in schemas:
            walk = walks.setdefault(owner, Walk(api, service.types[owner].get("blocks", {})))
            for path, shape in translated(service, api, name):
                if attribute := schemas[name].find(path):
                    walk.value("", path.rpartition(".")[2], shape, attribute, complete=False)
    for owner, walk in walks.items():
        yield from (f"{owner}.blocks: {fault}" for fault in walk.all_faults())


def translated(service: Service, api: Api, type_name: str) -> Iterator[tuple[str, Shape]]:
    """Each attribute that the type's rows translate, with the structure that gives it."""
    for row in (row for row in service.rows if type_name in row["types"]):
        for attribute, parameter in row.get("blocks", {}).items():
            for event in row["names"]:
                found = (api.parameter(event, path) for path in alternatives(parameter)[0])
                yield from ((attribute, each.shape) for each in found if each)
