#!/usr/bin/env python3
"""Makes the derived tier of the table of calls. src/calls/table/README.md says how, and from which versions.

Needs botocore, and `terraform` on PATH unless the schema has been cached.
"""

import argparse
import json
from pathlib import Path

import provider_schemas
from derivation import resources, rows, tiers, writing
from provider_schemas import Block

CALLS = Path(__file__).resolve().parent.parent / "src/calls"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("count", help="print how many types each tier covers, and how many rows are proven")
    for name, purpose in (("write", "replace the derived files"), ("compare", "measure against the written rows")):
        command = commands.add_parser(name, help=purpose)
        command.add_argument("checkout", type=Path, help="a checkout of lonegunmanb/terraform-provider-aws-index")
        command.add_argument("plugin_dir", type=Path, help="a local mirror with the same version of the AWS provider")
        command.add_argument("--schema-cache", type=Path, metavar="FILE", help="keeps the schema for the next run")
    return parser.parse_args()


def load_schemas(plugin_dir: Path, cache: Path | None) -> dict[str, Block]:
    if cache and cache.exists():
        return dict(json.loads(cache.read_text()))
    [provider] = provider_schemas.load(["hashicorp/aws"], plugin_dir)
    if cache:
        cache.write_text(json.dumps(provider.resources))
    return provider.resources


def write(derived: list[rows.Row], written: tiers.Tier) -> None:
    by_service: dict[str, list[rows.Row]] = {}
    for row in derived:
        if not written.has(row.resource.name, row.event):
            by_service.setdefault(row.api.name, []).append(row)
    for path in (CALLS / "derived").glob("*.toml"):
        path.unlink()
    for service, its_rows in by_service.items():
        (CALLS / "derived" / f"{service.replace('-', '_')}.toml").write_text(writing.file_text(its_rows))


def main() -> None:
    arguments = parse_arguments()
    if arguments.command != "count":
        schemas = load_schemas(arguments.plugin_dir, arguments.schema_cache)
        derived = rows.derive(list(resources.read_all(arguments.checkout, schemas)))
        written = tiers.read(CALLS / "table")
        if arguments.command == "compare":
            print("\n".join(tiers.agreement(derived, written)))
            return
        write(derived, written)
    print("\n".join(tiers.coverage(CALLS)))


if __name__ == "__main__":
    main()
