"""Human logs of runs that update resources in place."""

import json
from collections.abc import Iterator
from typing import Any

from resources import Resource, Version

LEGEND = """
Terraform used the selected providers to generate the following execution
plan. Resource actions are indicated with the following symbols:
  ~ update in-place

Terraform will perform the following actions:
"""


def plan_log(before: Version, after: Version) -> str:
    updates = _updates(before, after)
    lines = [f"{resource.address}: Refreshing state... [id={resource.id}]" for resource in before]
    lines.append(LEGEND)
    for old, new in updates:
        lines += _listing(old, new)
    lines.append(f"Plan: 0 to add, {len(updates)} to change, 0 to destroy.")
    return "\n".join(lines) + "\n"


def apply_log(before: Version, after: Version) -> str:
    updates = _updates(before, after)
    lines = []
    for _, new in updates:
        lines.append(f"{new.address}: Modifying... [id={new.id}]")
        lines.append(f"{new.address}: Modifications complete after 1s [id={new.id}]")
    lines.append(f"\nApply complete! Resources: 0 added, {len(updates)} changed, 0 destroyed.")
    return plan_log(before, after) + "\n".join(lines) + "\n"


def dated(log: str, started: str, ended: str) -> str:
    """With a time before each line, as CI prints it."""
    *lines, last = log.splitlines()
    return "".join(f"{started} {line}\n" for line in lines) + f"{ended} {last}\n"


def _updates(before: Version, after: Version) -> list[tuple[Resource, Resource]]:
    return [(old, new) for old, new in zip(before, after, strict=True) if old.attributes != new.attributes]


def _listing(old: Resource, new: Resource) -> Iterator[str]:
    changed = [name for name, value in new.attributes.items() if value != old.attributes[name]]
    yield f"  # {new.address} will be updated in-place"
    yield f'  ~ resource "{new.kind}" "{new.name}" {{'
    for name in changed:
        yield from _attribute(name, old.attributes[name], new.attributes[name])
    yield f'        id = "{new.id}"'
    yield f"        # ({len(new.attributes) - len(changed) - 1} unchanged attributes hidden)"
    yield "    }\n"


def _attribute(name: str, before: Any, after: Any) -> Iterator[str]:
    """A scalar, or a set of strings."""
    if not isinstance(before, list):
        yield f"      ~ {name} = {json.dumps(before)} -> {json.dumps(after)}"
        return
    old, new = set(before), set(after)
    yield f"      ~ {name} = ["
    yield from (f'          - "{member}",' for member in sorted(old - new))
    yield from (f'          + "{member}",' for member in sorted(new - old))
    yield f"            # ({len(old & new)} unchanged elements hidden)"
    yield "        ]"
