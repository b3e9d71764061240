"""Chooses the calls that create, update, tag and delete each type, and makes rows of them."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from api_models import Api
from call_table import Table

from . import naming, operations, settings
from .flow import Scope
from .go import plain
from .naming import Call, Naming
from .resources import Resource

# Each verb that ends an object, and those that can have begun it.
DELETING_VERBS = {
    "Delete": ["Create", "Put", "Add", "Register", "Import", "Set", "Copy", "Request", "Upload", "Define", "Verify"],
    "Deregister": ["Register"],
    "Detach": ["Attach"],
    "Disable": ["Enable"],
    "Disassociate": ["Associate"],
    "Release": ["Allocate"],
    "Remove": ["Add", "Put", "Create"],
    "Revoke": ["Authorize", "Grant", "Create"],
    "Terminate": ["Create", "Run"],
    "Unsubscribe": ["Subscribe"],
}
UPDATING_VERBS = {"Update", "Modify", "Put", "Set", "Change", "Associate", "Increase", "Decrease", "Upgrade"}
# These types adopt an object that exists already, or manage a whole set that other types manage too.
NOT_OWNERS = re.compile(r"^aws_default_|_exclusive$|_accepter$|_tag$|^aws_iam_policy_attachment$")


@dataclass(frozen=True)
class Row:
    api: Api
    resource: Resource
    event: str
    keys: Table  # all but `types` and `names`
    managers: dict[str, list[str]] = field(default_factory=dict)  # the other types that can manage each attribute


@dataclass(frozen=True)
class Deletion:
    call: Call
    naming: Naming
    # The type makes the very object that the call deletes, and is not just a part of it.
    is_owner: bool


# By API and operation, the calls with which types are created.
Makers = dict[tuple[str, str], list[Call]]


def derive(resources: list[Resource]) -> list[Row]:
    creations = {resource.name: naming.calls(resource, "Create") for resource in resources}
    makers: Makers = {}
    for calls in creations.values():
        for call in making(calls):
            makers.setdefault(key_of(call), []).append(call)
    resources = [resource for resource in resources if not NOT_OWNERS.search(resource.name)]
    deletions = {resource.name: deletion_of(resource, creations[resource.name]) for resource in resources}
    uses = Counter(key_of(deletion.call) for deletion in deletions.values() if deletion)
    rows: list[Row] = []
    for resource in resources:
        deletion = deletions[resource.name]
        if deletion and uses[key_of(deletion.call)] > 1 and not deletion.is_owner:
            deletion = None
        rows += rows_of(resource, creations[resource.name], deletion, makers)
        rows += tag_rows(resource)
    return rows


def key_of(call: Call) -> tuple[str, str]:
    return (call.operation.api.name, call.operation.name)


def making(creations: list[Call]) -> list[Call]:
    """The call that creates the object, if there is one. Those after it only configure the object."""
    return [call for call in creations if call.operation.verb not in ("Restore", "Get", "Describe", "List")][:1]


def undoes(deletion: Call, creation: Call) -> bool:
    is_opposite = creation.operation.verb in DELETING_VERBS[deletion.operation.verb]
    nouns = [re.sub(r"(to|from|with)", "", call.operation.noun) for call in (deletion, creation)]
    return is_opposite and nouns[0] == nouns[1] and deletion.operation.api.name == creation.operation.api.name


def deletion_of(resource: Resource, creations: list[Call]) -> Deletion | None:
    """A provider often empties or detaches an object first. Of several calls, the one that undoes the creation ends it."""
    candidates = [call for call in naming.calls(resource, "Delete") if call.operation.verb in DELETING_VERBS]
    makings = making(creations)
    opposites = [call for call in candidates if any(undoes(call, creation) for creation in makings)]
    named_as_type = [
        call for call in candidates if call.operation.noun and plain(resource.name).endswith(call.operation.noun)
    ]
    for chosen in (opposites, named_as_type, candidates):
        if len(chosen) == 1:
            named = naming.of_deletion(chosen[0], creations)
            # `DeleteLocation` ends what `CreateLocationS3` began, whose id the service chose.
            has_own_id = named is not None and list(named.parts) == ["id"] and not resource.id_copies
            is_kind = any(chosen[0].operation.noun in creation.operation.noun for creation in makings)
            return Deletion(chosen[0], named, chosen[0] in opposites or (has_own_id and is_kind)) if named else None
    return None


def rows_of(resource: Resource, creations: list[Call], deletion: Deletion | None, makers: Makers) -> Iterator[Row]:
    updates = {}
    for call in naming.calls(resource, "Update"):
        named = naming.of_update(call, creations, deletion.naming if deletion else None)
        others = makers.get(key_of(call), [])
        if any(other.resource is resource for other in others):
            others = []
        # An association that is a type of its own adds to the parent, and does not replace what the parent has.
        is_update = call.operation.verb in UPDATING_VERBS and not (others and call.operation.verb == "Associate")
        if named and is_update and (keys := update_keys(call, named)):
            updates[call.operation.name] = row(call, named, keys)
            updates[call.operation.name].managers.update(managers(call, keys, others))
    if deletion:
        yield row(deletion.call, deletion.naming, {"effect": "delete"})
        for call in [call for call in creations if undoes(deletion.call, call)][:1]:
            named = naming.of_creation(call, deletion.naming)
            if named and call.operation.name in updates:
                updates[call.operation.name].keys["effect"] = "create"
            elif named and call.operation.verb in UPDATING_VERBS:
                yield row(call, named, {"effect": "create", **update_keys(call, named)})
            elif named:
                yield row(call, named, {"effect": "create"})
    yield from updates.values()


def managers(call: Call, keys: Table, others: list[Call]) -> dict[str, list[str]]:
    """Another type manages an attribute if it is created by the same call, with the parameter that sets the attribute."""
    found: dict[str, set[str]] = {}
    changed = {attribute.partition("[")[0] for key in ("set", "blocks", "hidden") for attribute in keys.get(key, {})}
    for member, origin in call.given:
        for attribute in changed & {call.resource.attributes.get(word, "") for word in origin.attributes}:
            for other in others:
                if any(given.names == member.names and source.attributes - {"id"} for given, source in other.given):
                    found.setdefault(attribute, set()).add(other.resource.name)
    return {attribute: sorted(names) for attribute, names in found.items()}


def update_keys(call: Call, named: Naming) -> Table:
    found = settings.of_call(call, named)
    keys: Table = {key: value for key, value in vars(found).items() if value}
    if keys and (flag := call.operation.member("ApplyImmediately")):
        keys["deferred_unless"] = call.operation.spelling(flag)
    return keys


def row(call: Call, named: Naming, keys: Table) -> Row:
    conditions = {"when": named.when} if named.when else {}
    keys = {"identity": naming.identity(call, named), **conditions, **keys}
    return Row(call.operation.api, call.resource, call.operation.event, keys)


def tag_rows(resource: Resource) -> Iterator[Row]:
    """A package has one function for the tags of all its types."""
    attribute = resource.attributes.get(resource.tagged_by or "")
    function = resource.package.function("updateTags")
    if attribute is None or function is None or "tags" not in resource.attributes:
        return
    requests = {request.operation: request for request in Scope(resource.package, function).requests()}
    for request in requests.values():
        operation = operations.find(request.service, request.operation)
        # IAM has a pair of calls for each type, such as TagRole and UntagRole.
        if operation is None or (len(requests) > 2 and not plain(resource.name).endswith(operation.noun)):
            continue
        key = "untag" if re.match("Untag|Remove|Delete", operation.name) else "tag"
        if operation.api.name == "ec2":
            keys = {"identity": {attribute: "resourcesSet.items.resourceId"}, key: "tagSet.items"}
            yield Row(operation.api, resource, operation.event, keys)
            continue
        given = [member for path in request.input.fields if (member := operation.member(path))]
        tags = [member for member in given if "tag" in plain(member.name) or plain(member.name) == "keys"]
        names = [member for member in given if member not in tags]
        if len(tags) == len(names) == 1 and naming.can_name(names[0]) and tags[0].shape["type"] in ("list", "map"):
            keys = {"identity": {attribute: operation.spelling(names[0])}, key: operation.spelling(tags[0])}
            yield Row(operation.api, resource, operation.event, keys)
