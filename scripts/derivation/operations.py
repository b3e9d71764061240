"""An API operation's parameters, and how CloudTrail spells them and their service."""

import gzip
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

import api_models
from api_models import Api, Shape

from .go import plain

# Event sources that are neither the name for which a service's requests are signed nor the start of its host name.
SOURCES = {
    "application-autoscaling": ["autoscaling", "application-autoscaling"],
    "identitystore": ["identitystore", "sso-directory"],
    "mq": ["amazonmq"],
    "pinpoint": ["pinpoint", "mobiletargeting"],
    "s3control": ["s3"],
    "servicecatalog-appregistry": ["servicecatalog-appregistry", "servicecatalog"],
}


@dataclass(frozen=True)
class Member:
    """A parameter of a request, at any depth."""

    api: Api
    names: tuple[str, ...]  # the path to it in botocore's model
    wire_names: tuple[str, ...]
    shape: Shape
    is_required: bool
    is_token: bool

    @property
    def name(self) -> str:
        return self.names[-1]

    @property
    def element(self) -> Shape:
        return self.api.element(self.shape)

    def children(self) -> list["Member"]:
        required = self.element.get("required", [])
        return [
            Member(
                self.api,
                (*self.names, name),
                (*self.wire_names, member.get("locationName", name)),
                self.api.shapes[member["shape"]],
                self.is_required and name in required,
                bool(member.get("idempotencyToken")),
            )
            for name, member in self.element.get("members", {}).items()
        ]


@dataclass(frozen=True)
class Operation:
    api: Api
    name: str

    @property
    def event(self) -> str:
        events = {operation: event for event, operation in api_models.OPERATIONS.get(self.api.name, {}).items()}
        return events.get(self.name, self.name)

    @property
    def verb(self) -> str:
        return re.sub(r"(?:Admin|Batch)?([A-Z][a-z]+).*", r"\1", self.name)

    @property
    def noun(self) -> str:
        return plain(self.name.partition(self.verb)[2]).removesuffix("s")

    def members(self) -> list[Member]:
        shape = self.api.shapes[self.api.operations[self.name]["input"]["shape"]]
        return Member(self.api, (), (), shape, is_required=True, is_token=False).children()

    def member(self, path: str) -> Member | None:
        found, candidates = None, self.members()
        for step in path.split("."):
            found = next((member for member in candidates if plain(member.name) == plain(step)), None)
            candidates = found.children() if found else []
        return found

    def spelling(self, member: Member) -> str:
        """The member's path in a record. It has alternatives where the model does not say which form a service logs."""
        modelled, sent = lowered(member.names), lowered(member.wire_names)
        if self.api.name == "ec2":
            # Newer calls are logged as their form was sent. An older call's list has a name that no model gives.
            wrapped = f"{self.name}Request.{sent}"
            return f"{wrapped}.content" if member.shape["type"] == "list" else f"{sent}|{wrapped}"
        if self.api.name == "s3":
            return "bucketName" if member.names == ("Bucket",) else sent
        is_renamed = (
            metadata()[self.api.name]["protocol"] == "rest-json"
            and sent.lower() != modelled.lower()
            and "_" not in sent
        )
        is_known = self.api.parameter(self.event, sent) is not None
        # Some services log a parameter of the URL under its name there, such as `broker-id`.
        return f"{modelled}|{sent}" if is_renamed and is_known else modelled

    def output_words(self) -> set[str]:
        """The names of all that a reply can hold."""
        output = self.api.operations[self.name].get("output")
        return {plain(name) for name in names_within(self.api, output["shape"], set())} if output else set()


def names_within(api: Api, shape_name: str, seen: set[str]) -> Iterator[str]:
    if shape_name not in seen:
        seen.add(shape_name)
        for name, member in api.element(api.shapes[shape_name]).get("members", {}).items():
            yield name
            yield from names_within(api, member["shape"], seen)


def lowered(names: tuple[str, ...]) -> str:
    return ".".join(name[0].lower() + name[1:] for name in names)


def find(package: str, name: str) -> Operation | None:
    """`package` is the Go SDK's name for the service."""
    api = api_models.load(api_names().get(package, package))
    return Operation(api, name) if api and "input" in api.operations.get(name, {}) else None


def sources(api: Api) -> list[str]:
    """The likeliest comes first. One that no service logs under does no harm."""
    host = metadata()[api.name]["endpointPrefix"]
    names = [metadata()[api.name].get("signingName", host), *([] if "." in host else [host])]
    return SOURCES.get(api.name, list(dict.fromkeys(name.lower() for name in names)))


@cache
def api_names() -> dict[str, str]:
    """botocore's names for the services, by the Go SDK's."""
    return {plain(fields["serviceId"]): name for name, fields in metadata().items()}


@cache
def metadata() -> dict[str, dict[str, str]]:
    """What the start of each model says about its service. Reading them whole would take half a minute."""
    found = {}
    for path in sorted(Path(str(files("botocore"))).glob("data/*/*/service-2.json*")):
        with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as file:
            start = file.read(4096).partition('"metadata":')[2].lstrip()
        found[path.parts[-3]] = json.JSONDecoder().raw_decode(start)[0]
    return found
