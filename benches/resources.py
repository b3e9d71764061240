"""Resources as objects, so that one history can be written as versions, plans and logs that agree."""

import json
import textwrap
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import states
from states import Shape

PROVIDER = "registry.terraform.io/hashicorp/aws"
CACHED = 2000  # resources; more than a version holds


# Compared by identity: an edit makes a new object, and the text of the others stays cached.
@dataclass(frozen=True, eq=False)
class Resource:
    module: str
    kind: str
    name: str
    attributes: dict[str, Any]

    @cached_property
    def address(self) -> str:
        return f"{self.module}.{self.kind}.{self.name}"

    @property
    def id(self) -> str:
        return str(self.attributes["id"])

    def edited(self, **attributes: object) -> "Resource":
        return replace(self, attributes=self.attributes | attributes)


Version = list[Resource]


def standard_history(shape: Shape, state: int = 0) -> Iterator[Version]:
    """`states.history`, with only the blocks that changed parsed again."""
    for text in states.history(shape, state):
        blocks = text.partition(b'"resources": [\n    {')[2].rpartition(b"\n  ]")[0]
        yield [_parse(block) for block in blocks.split(b",\n    {")]


@lru_cache(CACHED)
def _parse(text: bytes) -> Resource:
    block = json.loads(b"{" + text)
    return Resource(block["module"], block["type"], block["name"], block["instances"][0]["attributes"])


def busy_history(versions: int, resources: int, state: int = 0) -> list[Version]:
    """Only the busy resource changes, so nothing but its value tells one run from another."""
    busy, *others = next(standard_history(Shape(resources=resources), state))
    return [[busy.edited(**{states.BUSY_ATTRIBUTE: serial}), *others] for serial in range(1, versions + 1)]


def state_text(version: Version, serial: int, state: int = 0) -> str:
    lineage = str(uuid.UUID(int=state + 1))
    head = {"version": 4, "terraform_version": "1.10.5", "serial": serial, "lineage": lineage, "outputs": {}}
    frame = json.dumps({**head, "resources": ["@"], "check_results": None}, indent=2) + "\n"
    return frame.replace('    "@"', ",\n".join(map(_block, version)))


@lru_cache(20)  # few, since a block can take megabytes
def _block(resource: Resource) -> str:
    marks = [[{"type": "get_attr", "value": name}] for name in resource.attributes if name == "password"]
    instance = {"schema_version": 1, "attributes": resource.attributes, "sensitive_attributes": marks}
    address = {"module": resource.module, "mode": "managed", "type": resource.kind, "name": resource.name}
    block = {**address, "provider": f'provider["{PROVIDER}"]', "instances": [instance]}
    return textwrap.indent(json.dumps(block, indent=2), "    ")
