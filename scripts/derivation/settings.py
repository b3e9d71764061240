"""Finds the attributes that a request sets."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from provider_schemas import Block, is_read_only

from . import operations
from .go import plain
from .naming import Call, Naming
from .operations import Member
from .resources import Resource

DEEPEST_BLOCK = 3
NEVER_SETTINGS = {"id", "region", "tags", "tags_all", "apply_immediately", "timeouts"}
# The service stores these in a spelling of its own: a key's ARN for its alias, or a whole version for its first number.
SPELLINGS = {r"kms_\w*key(_id|_identifier)?$": "arn", r"engine_version$": "version"}
# A block is translated whole if the API has this share of its fields under the same names. The rest stay unknown.
LEAST_SHARE_OF_FIELDS = 0.75
API_TYPES = {
    "string": {"string"},
    "bool": {"boolean"},
    "number": {"integer", "long", "float", "double"},
}


@dataclass
class Settings:
    """The keys of a row."""

    set: dict[str, str] = field(default_factory=dict)
    read_as: dict[str, str] = field(default_factory=dict)
    blocks: dict[str, str] = field(default_factory=dict)
    hidden: dict[str, str] = field(default_factory=dict)


def of_call(call: Call, naming: Naming) -> Settings:
    resource, settings = call.resource, Settings()
    fed: dict[str, list[tuple[Member, bool]]] = {}
    for member, origin in call.given:
        attributes = [resource.attributes.get(word) for word in origin.attributes]
        if len(attributes) == 1 and attributes[0] and not naming.has(member) and not member.is_token:
            fed.setdefault(attributes[0], []).append((member, origin.is_copy))
    for attribute, members in sorted(fed.items()):
        if attribute in NEVER_SETTINGS or attribute in naming.parts or resource.is_fixed(attribute):
            continue
        if len(members) > 1:
            inner = resource.schema.get("block_types", {}).get(attribute, {}).get("block", {})
            names = [attribute, *inner.get("attributes", {}), *inner.get("block_types", {})]
            members = [entry for entry in members if any(is_same_word(resource, entry[0].name, name) for name in names)]
        for member, is_copy in members:
            if not is_partial(call, member) and is_read_back(call, attribute, member):
                add_attribute(settings, call, attribute, member, is_copy)
    return settings


def is_partial(call: Call, member: Member) -> bool:
    """A request's `AddX` or `XToRemove` has only a part of the new value."""
    if call.operation.verb == "Associate" and member.shape["type"] == "list":
        return True
    return any(
        re.search(r"^(Add|Remove|Delete)[A-Z]|To(Add|Remove|Delete)$|^(add|remove|delete)[A-Z]", name)
        for name in member.names
    )


def is_read_back(call: Call, attribute: str, member: Member) -> bool:
    """An option of the request is in the state too, but no refresh ever reads it."""
    resource = call.resource
    if resource.struct is None:
        return any("d.Get(" not in stored for stored in resource.readings.get(attribute, []))
    words = set()
    for scope in resource.read_scopes:
        for alias, name in re.findall(r"\b(\w+)\.(\w+)Input\b", scope.function.body):
            if operation := operations.find(scope.function.services.get(alias, ""), name):
                words |= operation.output_words()
    return plain(member.name) in words or plain(attribute) in words


def add_attribute(settings: Settings, call: Call, attribute: str, member: Member, is_copy: bool) -> None:
    resource = call.resource
    if nested := resource.schema.get("block_types", {}).get(attribute):
        add_part_of_block(settings, call, attribute, nested, member)
        return
    declared = resource.schema["attributes"][attribute]
    if declared.get("write_only"):
        return
    declaration = resource.declarations.get(plain(attribute), "")
    is_rewritten = "StateFunc" in declaration and "Json" not in declaration and "JSON" not in declaration
    if is_copy and not is_rewritten and has_same_form(call, declared, member):
        add_value(settings, call, attribute, declared, member)
    elif is_same_word(resource, member.name, attribute) and not member.is_required:
        settings.hidden[attribute] = call.operation.spelling(member)


def add_value(settings: Settings, call: Call, path: str, declared: dict[str, Any], member: Member) -> None:
    if declared.get("sensitive"):
        settings.hidden[path] = call.operation.spelling(member)
        return
    settings.set[path] = call.operation.spelling(member)
    for pattern, spelling in SPELLINGS.items():
        if re.search(pattern, path):
            settings.read_as[path] = spelling


def add_part_of_block(settings: Settings, call: Call, path: str, nested: Block, member: Member) -> None:
    """The provider fills the member from the block, but perhaps from only one thing in it."""
    resource, block = call.resource, nested["block"]
    is_whole = is_same_word(resource, member.name, path)
    inner_blocks = [name for name in block.get("block_types", {}) if is_same_word(resource, member.name, name)]
    fields = [name for name in block.get("attributes", {}) if is_same_word(resource, member.name, name)]
    if is_whole or not (inner_blocks or fields):
        add_block(settings, call, path, nested, member)
    elif nested.get("max_items") == 1 and nested["nesting_mode"] == "list":
        for name in inner_blocks:
            add_block(settings, call, f"{path}[0].{name}", block["block_types"][name], member)
        for name in fields:
            if has_same_form(call, block["attributes"][name], member):
                add_value(settings, call, f"{path}[0].{name}", block["attributes"][name], member)


def add_block(settings: Settings, call: Call, path: str, nested: Block, member: Member) -> None:
    """A block is translated whole if its names line up with the API's. Or else one that occurs once is set field by field."""
    if lines_up(call, nested["block"], member):
        settings.blocks[path] = call.operation.spelling(member).removesuffix(".content")
        return
    is_single = nested["nesting_mode"] == "list" and member.shape["type"] == "structure"
    count = len(settings.set) + len(settings.blocks)
    if is_single and path.count("[") < DEEPEST_BLOCK:
        block = nested["block"]
        for child in member.children():
            for name, declared in block.get("attributes", {}).items():
                is_setting = not is_read_only(declared) and not declared.get("write_only")
                if (
                    is_setting
                    and is_same_word(call.resource, child.name, name)
                    and has_same_form(call, declared, child)
                ):
                    add_value(settings, call, f"{path}[0].{name}", declared, child)
            for name, inner in block.get("block_types", {}).items():
                if is_same_word(call.resource, child.name, name):
                    add_block(settings, call, f"{path}[0].{name}", inner, child)
    if len(settings.set) + len(settings.blocks) == count and member.element["type"] == "structure":
        for inner_path in [hidden for hidden in settings.hidden if hidden.startswith(f"{path}[")]:
            del settings.hidden[inner_path]
        settings.hidden[path] = call.operation.spelling(member).removesuffix(".content")


def lines_up(call: Call, block: Block, member: Member) -> bool:
    counts = Counter(likenesses(call, block, member))
    return counts["differs"] == 0 and counts["same"] >= max(1, LEAST_SHARE_OF_FIELDS * counts.total())


def likenesses(call: Call, block: Block, member: Member) -> Iterator[Literal["same", "missing", "differs"]]:
    """For each field of the block, at any depth, what the API has under its name."""
    twins = {snake_case(child.name): child for child in member.children()}
    for name, declared in block.get("attributes", {}).items():
        if is_read_only(declared):
            continue
        if name not in twins or twins[name].shape["type"] == "map" or declared.get("sensitive"):
            yield "missing"
        else:
            yield "same" if has_same_form(call, declared, twins[name]) else "differs"
    for name, nested in block.get("block_types", {}).items():
        if name not in twins:
            yield "missing"
        elif twins[name].element["type"] != "structure":
            yield "differs"
        else:
            yield from likenesses(call, nested["block"], twins[name])


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


def is_same_word(resource: Resource, member: str, attribute: str) -> bool:
    is_declared = resource.struct is not None and (plain(member), plain(attribute)) in resource.package.spellings()
    return is_declared or singular(plain(member)) == singular(plain(attribute))


def singular(word: str) -> str:
    return re.sub(r"ies$", "y", word).removesuffix("list").removesuffix("s")


def has_same_form(call: Call, declared: dict[str, Any], member: Member) -> bool:
    """Whether a record gives the value as the state holds it. EC2 and S3 log a list in shapes of their own."""
    match declared.get("type"):
        case str(kind):
            return member.shape["type"] in API_TYPES.get(kind, ())
        case ["list" | "set", str(kind)] if call.operation.api.name not in ("ec2", "s3"):
            return member.shape["type"] == "list" and member.element["type"] in API_TYPES.get(kind, ())
        case ["map", "string"] if member.shape["type"] == "map":
            return bool(member.api.shapes[member.shape["value"]["shape"]]["type"] == "string")
        case _:
            return False
