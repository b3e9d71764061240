#!/usr/bin/env python3
"""Checks the table of calls against botocore's API models and the AWS provider's schema.

Needs botocore, and `terraform` on PATH. Prints each fault and exits with 1 if there is any.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import api_models
import call_attributes
import call_blocks
import call_parameters
import call_records
import call_table
import provider_schemas
from call_attributes import Schemas
from call_table import Service
from derivation import tiers

ROOT = Path(__file__).resolve().parent.parent
TABLE = ROOT / "src/calls/table"
MANUAL = ROOT / "docs/evidence.md"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plugin_dir", type=Path, help="a local mirror that has the AWS provider")
    parser.add_argument("--table", type=Path, default=TABLE, metavar="DIR", help="the folder of TOML files")
    parser.add_argument("--records", type=Path, nargs="+", default=[], metavar="FILE", help="CloudTrail files to try")
    return parser.parse_args()


def load_schemas(plugin_dir: Path) -> Schemas:
    [provider] = provider_schemas.load(["hashicorp/aws"], plugin_dir)
    return {name: call_attributes.from_block(block) for name, block in provider.resources.items()}


def service_faults(service: Service, schemas: Schemas) -> Iterator[str]:
    api = api_models.load(service.api)
    if api is None:
        yield f"botocore has no service {service.api}"
        return
    for name in service.types:
        yield from at(name, call_attributes.type_faults(service, name, schemas))
    yield from dict.fromkeys(call_blocks.faults(service, api, schemas))
    for number, row in enumerate(service.rows, 1):
        label = call_table.row_label(number, row)
        yield from at(label, call_parameters.row_faults(service, row, api))
        yield from at(label, call_attributes.row_faults(service, row, schemas))


def repeated_types(services: list[Service]) -> list[str]:
    names: Counter[str] = Counter()
    for service in services:
        for name, entry in service.types.items():
            names.update([name, *entry.get("aliases", [])])
    return [f"{name} is described more than once" for name, count in names.items() if count > 1]


def outdated_parts() -> Iterator[str]:
    """What follows from the written rows, and was not made again after they changed."""
    written, derived = tiers.read(TABLE), tiers.read(TABLE.parent / "derived")
    for kind, call in derived.rows:
        if written.has(kind, call):
            yield f"{call} on {kind} is both written and derived; run derive_calls.py write"
    figures = "\n".join(tiers.coverage(TABLE.parent))
    if figures not in MANUAL.read_text():
        yield f"{MANUAL.name} has other figures than these:\n{figures}"


def at(place: object, faults: Iterable[str]) -> list[str]:
    return [f"{place}: {fault}" for fault in dict.fromkeys(faults)]


def main() -> int:
    arguments = parse_arguments()
    paths = sorted(arguments.table.glob("*.toml"))
    if not paths:
        print(f"{arguments.table}: holds no TOML files")
        return 1
    schemas = load_schemas(arguments.plugin_dir)
    services = []
    faults = []
    for path in paths:
        try:
            service = call_table.read(path)
        except call_table.Malformed as error:
            faults += at(path.name, error.faults)
            continue
        services.append(service)
        faults += at(path.name, service_faults(service, schemas))
    faults += repeated_types(services)
    if arguments.table == TABLE and not faults:
        faults += outdated_parts()
    for path in arguments.records:
        faults += at(path, call_records.record_faults(path, services))
    if faults:
        print("\n".join(faults))
        return 1
    types = sum(len(service.types) for service in services)
    rows = sum(len(service.rows) for service in services)
    print(f"{types} types and {rows} rows in {len(services)} files are sound")
    return 0


if __name__ == "__main__":
    sys.exit(main())
