"""Loads real provider schemas with the `terraform` on PATH, for the other scripts here."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

DEFAULT_PROVIDERS = [
    *(f"hashicorp/{name}" for name in ("aws", "azurerm", "google", "helm", "kubernetes", "random", "tls", "vault")),
    "integrations/github",
]

Block = dict[str, Any]


@dataclass(frozen=True)
class Provider:
    name: str
    version: str
    resources: dict[str, Block]
    data_sources: dict[str, Block]


def load(sources: list[str], mirror: Path | None) -> list[Provider]:
    """Terraform downloads the providers unless there is a local mirror."""
    required = {source.split("/")[1]: {"source": source} for source in sources}
    init_options = [f"-plugin-dir={mirror.resolve()}"] if mirror else []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "main.tf.json").write_text(json.dumps({"terraform": {"required_providers": required}}))
        terraform(folder, "init", *init_options)
        versions = json.loads(terraform(folder, "version", "-json"))["provider_selections"]
        schemas = json.loads(terraform(folder, "providers", "schema", "-json"))["provider_schemas"]
    providers = [
        Provider(
            name=address.rsplit("/", 1)[1],
            version=versions[address],
            resources=blocks(schema, "resource_schemas"),
            data_sources=blocks(schema, "data_source_schemas"),
        )
        for address, schema in schemas.items()
    ]
    return sorted(providers, key=lambda provider: provider.name)


def load_all(plugin_dir: str | None) -> list[Provider]:
    """Every provider in a local mirror or, without one, those in DEFAULT_PROVIDERS."""
    if plugin_dir is None:
        return load(DEFAULT_PROVIDERS, None)
    mirror = Path(plugin_dir)
    sources = [f"{path.parent.name}/{path.name}" for path in mirror.glob("registry.terraform.io/*/*")]
    return load(sources, mirror)


def below(path: str, nested: Block) -> str:
    """List indexes are left out of a path, and `*` stands for any key of a map of blocks."""
    return f"{path}.*." if nested.get("nesting_mode") == "map" else f"{path}."


def is_read_only(attribute: dict[str, Any]) -> bool:
    return bool(attribute.get("computed")) and not attribute.get("optional") and not attribute.get("required")


def print_versions(providers: list[Provider]) -> None:
    for provider in providers:
        print(f"# {provider.name} {provider.version}")


def blocks(schema: dict[str, Any], section: str) -> dict[str, Block]:
    return {name: entry["block"] for name, entry in schema.get(section, {}).items()}


def terraform(folder: str, *arguments: str) -> str:
    return subprocess.run(["terraform", *arguments], cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout
