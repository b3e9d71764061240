"""What the provider's source and schema say about each type of resource."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from provider_schemas import Block, is_read_only

from .flow import Request, Scope
from .go import ATTRIBUTE, Package, end_of, items, plain

REGISTRATION = re.compile(r'Factory: +(\w+),\s+TypeName: +"(\w+)",(.*?)\n\t\t}', re.DOTALL)
SCHEMA_ENTRY = re.compile(rf"({ATTRIBUTE}): +(?:&?schema\.\w+)?\{{")


@dataclass
class Resource:
    name: str
    schema: Block
    package: Package
    factory: str
    tagged_by: str | None  # the attribute that names it in a call about tags
    aliases: list[str] = field(default_factory=list)

    @cached_property
    def attributes(self) -> dict[str, str]:
        """Its attributes and blocks, by their plain words."""
        return {plain(name): name for name in (*self.schema["attributes"], *self.schema.get("block_types", {}))}

    @cached_property
    def factory_text(self) -> str:
        function = self.package.function(self.factory)
        return function.body if function else ""

    @cached_property
    def struct(self) -> str | None:
        """The type whose methods these are, if the resource is written with the plugin framework."""
        found = re.search(r"&(\w+)\{", self.factory_text)
        return found[1] if found and self.package.function(f"{found[1]}.Schema") else None

    def stage(self, verb: str) -> Scope | None:
        """Its function to Create, Read, Update or Delete."""
        found = re.search(rf"\b{verb}(?:WithoutTimeout|Context): +(\w+),", self.factory_text)
        function = self.package.function(found[1] if found else f"{self.struct}.{verb}")
        return Scope(self.package, function) if function else None

    def requests(self, verb: str) -> list[Request]:
        stage = self.stage(verb)
        return list(stage.requests()) if stage else []

    @cached_property
    def declarations(self) -> dict[str, str]:
        """The Go text that declares each attribute at the top of the schema, without that of its nested ones."""
        schema = self.package.function(f"{self.struct}.Schema")
        text = schema.body if schema else self.factory_text
        found, start = {}, 0
        while entry := SCHEMA_ENTRY.search(text, start):
            start = end_of(text, entry.end(), "")
            own = [item for item in items(text, entry.end()) if not item.startswith(("Elem:", "NestedObject:"))]
            found[plain(entry[1])] = "\n".join(own)
        return found

    def is_fixed(self, attribute: str) -> bool:
        """Whether it stays as it is for as long as the object lives, or is not the user's to set."""
        if attribute == "id" or is_read_only(self.schema["attributes"].get(attribute, {})):
            return True
        return bool(re.search(r"ForceNew: +true|RequiresReplace\(\)", self.declarations.get(plain(attribute), "")))

    def default(self, attribute: str) -> str | None:
        found = re.search(
            r'^Default: +(?:stringdefault\.StaticString\()?"([\w-]+)"',
            self.declarations.get(plain(attribute), ""),
            re.MULTILINE,
        )
        return found[1] if found else None

    @cached_property
    def read_scopes(self) -> list[Scope]:
        stage = self.stage("Read")
        return list(stage.helpers()) if stage else []

    @cached_property
    def readings(self) -> dict[str, list[str]]:
        """The expressions that a refresh stores in each attribute. A resource of the framework has none."""
        found: dict[str, list[str]] = {}
        for scope in self.read_scopes:
            for call in re.finditer(rf"\bd\.Set\(({ATTRIBUTE}), ", scope.function.body):
                if attribute := self.attributes.get(plain(call[1])):
                    found.setdefault(attribute, []).extend(items(scope.function.body, call.end()))
        return found

    @cached_property
    def id_copies(self) -> set[str]:
        """The attributes that hold the same text as the id."""
        found = {attribute for attribute, stored in self.readings.items() if stored == ["d.Id()"]}
        if stage := self.stage("Create"):
            body = stage.function.body
            calls = re.finditer(r"\bd\.SetId\(", body)
            origins = {stage.origin(items(body, call.end())[0], call.start()).copied() for call in calls}
            if len(origins) == 1:
                found |= {self.attributes[name] for name in origins if name in self.attributes}
        return found - {"id", "region"}


def read_all(checkout: Path, schemas: dict[str, Block]) -> Iterator[Resource]:
    """A type that shares another's functions is listed as its alias."""
    folders = sorted(checkout.glob("index/internal/service/*"))
    if not folders:
        raise SystemExit(
            f"{checkout} has no index/internal/service, so it is no checkout of terraform-provider-aws-index"
        )
    for folder in folders:
        package = Package(folder)
        by_factory: dict[str, Resource] = {}
        lists = [package.function(f"servicePackage.{kind}Resources") for kind in ("SDK", "Framework")]
        registered = [entry for function in lists if function for entry in REGISTRATION.findall(function.body)]
        # In reverse, `aws_lb` comes before its alias `aws_alb`.
        for factory, name, options in sorted(registered, reverse=True):
            if factory in by_factory:
                by_factory[factory].aliases.append(name)
            elif name in schemas:
                tagged_by = re.search(rf"IdentifierAttribute: +({ATTRIBUTE})", options)
                word = plain(tagged_by[1]) if tagged_by else None
                by_factory[factory] = Resource(name, schemas[name], package, factory, word)
        yield from by_factory.values()
