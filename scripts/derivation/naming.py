"""Finds the parameters by which a request names one object, and refuses a request that may be about more or less."""

import json
import re
from dataclasses import dataclass, field

from . import operations
from .flow import Origin, Request
from .go import plain
from .operations import Member, Operation
from .resources import Resource

# These say how a request is carried out, and not what it is about.
OPTION = re.compile(
    r"token$|ifmatch|etag|^(current|expected|latest)\w*(version|revision)|revisionid|snapshot(id|name)|^finalsnap|^reason$|^acceptlanguage$"
)
# The engine compares a call's account by itself, and the console leaves these out.
ACCOUNT = re.compile(r"^(awsaccountid|catalogid|registryid|domainowner|meshowner|expectedbucketowner)$")
NAME = re.compile(r"(id|arn|name|identifier|key|url)s?$")
# With one of these, a call deletes a part of the object.
NARROWING = re.compile(r"(version|versionid|versionnumber|versionname|qualifier|revision|alias|label)$")


@dataclass(frozen=True)
class Call:
    """A request that the provider makes for a resource."""

    resource: Resource
    operation: Operation
    given: list[tuple[Member, Origin]]
    depth: int

    def attribute(self, origin: Origin) -> str | None:
        return self.resource.attributes.get(origin.copied() or "")


@dataclass
class Naming:
    parts: dict[str, Member] = field(default_factory=dict)  # by attribute
    when: dict[str, str | bool] = field(default_factory=dict)

    def has(self, member: Member) -> bool:
        return any(part.names == member.names for part in self.parts.values())


def calls(resource: Resource, verb: str) -> list[Call]:
    """Each operation that a stage uses, once, with all the fields that it is ever given."""
    merged: dict[str, Request] = {}
    for request in resource.requests(verb):
        first = merged.setdefault(request.operation, request)
        for path, origin in request.input.fields.items():
            first.input.assign(path, origin)
    found = []
    for request in merged.values():
        if operation := operations.find(request.service, request.operation):
            found.append(Call(resource, operation, given_members(operation, request), request.depth))
    return found


def given_members(operation: Operation, request: Request) -> list[tuple[Member, Origin]]:
    given = [(member, origin) for path, origin in request.input.fields.items() if (member := operation.member(path))]
    assigned = {member.names[0] for member, _ in given}
    expanded = {plain(name).removesuffix("s"): attribute for name, attribute in request.input.expanded.items()}
    for member in operation.members():
        attribute = expanded.get(plain(member.name).removesuffix("s"))
        if attribute and member.name not in assigned:
            given.append((member, Origin(frozenset([plain(attribute)]), is_copy=True)))
    return given


def is_aside(call: Call, member: Member) -> bool:
    word = plain(member.name)
    is_required_of_user = call.resource.schema["attributes"].get("account_id", {}).get("required")
    is_own_account = word == "accountid" and call.operation.api.name in ("budgets", "glacier", "s3control")
    return (
        member.is_token
        or member.shape["type"] in ("boolean", "timestamp")
        or (is_own_account and not is_required_of_user)
        or bool(OPTION.search(word) or ACCOUNT.search(word))
        or "Final" in "".join(member.names)
    )


def is_telling_flag(call: Call, member: Member, origin: Origin) -> bool:
    """A flag such as `Egress` tells two objects of one name apart."""
    attribute = call.attribute(origin)
    is_flag = member.shape["type"] == "boolean" and member.is_required
    return is_flag and attribute is not None and call.resource.is_fixed(attribute) and "retain" not in attribute


def can_name(member: Member) -> bool:
    return member.element["type"] in ("string", "integer", "long")


def is_scalar(resource: Resource, attribute: str | None) -> bool:
    return resource.schema["attributes"].get(attribute, {}).get("type") in ("string", "number")


def naming_attribute(call: Call, member: Member, origin: Origin, creations: list[Call]) -> str | None:
    """The attribute that holds what the member is given, if that is the id, a part of it or another attribute."""
    resource = call.resource
    if not can_name(member):
        return None
    if origin.copied():
        return call.attribute(origin) if is_scalar(resource, call.attribute(origin)) else None
    if origin.attributes != {"id"}:
        return None
    # An id of several parts: a refresh stores each, or the creation was given it under the same name.
    word = plain(member.name)
    stored = {
        attribute: {plain(expression.rpartition(".")[2]) for expression in expressions}
        for attribute, expressions in resource.readings.items()
    }
    created_with = [
        creation.attribute(source)
        for creation in creations
        for other, source in creation.given
        if other.name == member.name
    ]
    for candidates in (
        [attribute for attribute, words in stored.items() if origin.variable in words],
        created_with,
        [attribute for attribute, words in stored.items() if word in words],
        [resource.attributes.get(word)],
        [resource.attributes.get(origin.variable)],
        ["name"] if word.endswith("name") and plain(resource.name).endswith(word.removesuffix("name")) else [],
    ):
        found = {
            attribute
            for attribute in candidates
            if attribute not in ("id", "region") and is_scalar(resource, attribute)
        }
        if len(found) == 1:
            return found.pop()
    return None


def constant_text(member: Member, origin: Origin) -> str | None:
    """The SDK's constant `ScopeRegional` is the value `REGIONAL`."""
    if origin.constant is None or member.shape["type"] != "string":
        return None
    if "enum" not in member.shape:
        return origin.constant if origin.constant not in ("", "?") else None
    values: list[str] = [value for value in member.shape["enum"] if plain(origin.constant).endswith(plain(value))]
    return max(values, key=len, default=None)


def of_deletion(call: Call, creations: list[Call]) -> Naming | None:
    """Every parameter must be accounted for. One that is not may be what picks the object among its parent's."""
    naming = Naming()
    for member, origin in call.given:
        attribute = naming_attribute(call, member, origin, creations)
        is_the_id = attribute == "id" or attribute in call.resource.id_copies
        if is_telling_flag(call, member, origin):
            naming.parts[call.attribute(origin) or ""] = member
            continue
        if is_aside(call, member) and not is_the_id:
            continue
        is_name = member.is_required or NAME.search(plain(member.name))
        if attribute and (is_name or is_the_id or "id" in origin.attributes or call.resource.is_fixed(attribute)):
            if attribute in naming.parts:
                return None
            naming.parts[attribute] = member
        elif is_name and (text := constant_text(member, origin)):
            naming.when[call.operation.spelling(member)] = text
        elif is_name or "id" in origin.attributes or member.shape["type"] in ("list", "map"):
            return None
    if call.operation.api.name == "ec2" and "id" in naming.parts:
        # An id of EC2 needs nothing beside it, and the console sends no more than it must.
        naming.parts = {name: part for name, part in naming.parts.items() if name == "id" or part.is_required}
    given = {member.names[0] for member, _ in call.given}
    for member in call.operation.members():
        if member.name in given or is_aside(call, member):
            continue
        if member.is_required:
            return None
        if NARROWING.search(plain(member.name)) or (member.shape["type"] == "list" and NAME.search(plain(member.name))):
            naming.when[call.operation.spelling(member)] = False
    return naming if tells_apart(naming) else None


def of_update(call: Call, creations: list[Call], usual: Naming | None) -> Naming | None:
    """It must name the object by its id or its ARN, or by all that its deletion does."""
    resource, naming = call.resource, Naming()
    has_whole_id = False
    for member, origin in call.given:
        attribute = naming_attribute(call, member, origin, creations)
        is_of_id = origin.attributes == {"id"}
        if is_aside(call, member) and attribute != "id":
            continue
        is_name = member.is_required and len(member.names) == 1 and NAME.search(plain(member.name))
        is_usual = usual is not None and attribute in usual.parts
        is_own = attribute in ("arn", *resource.id_copies) and resource.is_fixed(attribute or "")
        if attribute and (is_of_id or is_usual or is_own or (is_name and resource.is_fixed(attribute))):
            if not re.match(r"(?i)new", member.name):
                naming.parts.setdefault(attribute, member)
                has_whole_id |= is_of_id or is_own
        elif member.is_required and len(member.names) == 1 and (text := constant_text(member, origin)):
            naming.when[call.operation.spelling(member)] = text
        elif is_of_id or (is_name and not origin.attributes):
            return None
    named = {canonical(resource, attribute) for attribute in naming.parts}
    if usual is not None and not named & {"id", "arn"}:
        has_whole_id = named >= {canonical(resource, attribute) for attribute in usual.parts}
    qualifier = call.operation.member("Qualifier")
    if qualifier and not naming.has(qualifier):
        naming.when[call.operation.spelling(qualifier)] = False
    return naming if has_whole_id and tells_apart(naming) else None


def of_creation(call: Call, usual: Naming) -> Naming | None:
    """`None` if the service chooses a part of the name, so that the request does not have it."""
    resource, naming = call.resource, Naming()
    for wanted, named_by in usual.parts.items():
        for member, origin in call.given:
            attribute = call.attribute(origin)
            # A name can be made from `name` or from `name_prefix`.
            if attribute is None and member.name == named_by.name and origin.attributes == {"name", "nameprefix"}:
                attribute = "name"
            if attribute is None or member.shape["type"] not in ("string", "integer", "long", "boolean"):
                continue
            if canonical(resource, attribute) == canonical(resource, wanted) or member.name == named_by.name:
                naming.parts[attribute] = member
                break
        else:
            return None
    for member, origin in call.given:
        if member.is_required and (text := constant_text(member, origin)) and text in usual.when.values():
            naming.when[call.operation.spelling(member)] = text
    return naming if tells_apart(naming) else None


def canonical(resource: Resource, attribute: str) -> str:
    return "id" if attribute in resource.id_copies else attribute


def is_selective(member: Member) -> bool:
    return member.element["type"] == "string" and "enum" not in member.element


def tells_apart(naming: Naming) -> bool:
    return any(is_selective(member) for member in naming.parts.values())


def identity(call: Call, naming: Naming) -> dict[str, str]:
    """The row's `identity`. The engine finds a resource's calls by the first entry, so that is the object's own name."""
    resource = call.resource

    def rank(attribute: str) -> tuple[bool, bool, bool, str]:
        member = naming.parts[attribute]
        is_own = canonical(resource, attribute) in ("id", "arn", "name")
        is_named_as_type = plain(resource.name).endswith(NAME.sub("", plain(member.name)))
        return (not is_selective(member), not is_own, not is_named_as_type, attribute)

    found = {}
    for attribute in sorted(naming.parts, key=rank):
        member = naming.parts[attribute]
        parameter = call.operation.spelling(member)
        if not member.is_required and (default := resource.default(attribute)):
            parameter += f"|={json.dumps(default)}"
        found[attribute] = parameter
    return found
