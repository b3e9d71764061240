"""Closes the gaps in moto that would stop a proof. It needs the lab on `sys.path`.

moto lacks many updates, and drops parameters of others. For the services that speak JSON, `StandIn` follows AWS's own
convention: a reply to `DescribeThing` has the members that `CreateThing` and `UpdateThing` were given, under the same
names. It knows nothing of the table of calls or of Terraform, so the provider alone says which attribute a member is.
"""

import importlib
import json
import re
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

Json = dict[str, Any]
Forward = Callable[[], Any]

cloud, gaps, trail, wire = (importlib.import_module(name) for name in ("cloud", "gaps", "trail", "wire"))

# botocore's names for the services whose signing names differ.
SIGNING_NAMES = {
    "access-analyzer": "accessanalyzer",
    "aoss": "opensearchserverless",
    "aps": "amp",
    "elasticmapreduce": "emr",
    "es": "opensearch",
    "kinesisanalytics": "kinesisanalyticsv2",
    "sso": "sso-admin",
    "timestream": "timestream-write",
}
wire.MODEL_NAMES.update(SIGNING_NAMES)
# The older or newer API that shares a signing name, by how its paths start.
OTHER_APIS = {("ses", "/v2/email"): "sesv2", ("es", "/2015-01-01"): "es"}
# The provider takes these ARNs apart.
ARN_PATHS = {
    "appsync:datasource": "apis/{apiId}/datasources/{name}",
    "appsync:function": "apis/{apiId}/functions/{own_id}",
    "appsync:resolver": "apis/{apiId}/types/{typeName}/resolvers/{fieldName}",
}
WRITES = ("Create", "Update", "Modify", "Put", "Set", "Associate", "Register")
READS = ("Describe", "Get", "BatchGet")
SETTLED = (
    "ACTIVE",
    "Active",
    "AVAILABLE",
    "READY",
    "COMPLETE",
    "CREATED",
    "ENABLED",
    "InService",
    "Succeeded",
    "SUCCEEDED",
)
SOME_TIME = 1767225600
TAG_MEMBERS = ("tags", "taglist", "resourcetags")
# Members that a request and a reply both have, and that the service itself sets.
SERVICE_OWNED = ("locktoken", "version", "revision", "currentversion", "updatetoken", "status", *TAG_MEMBERS)


def decode(request: Any) -> Any:
    signing_name = request.headers["Authorization"].split("/")[3]
    for (service, prefix), api in OTHER_APIS.items():
        if service == signing_name and request.path.startswith(prefix):
            authorization = request.headers["Authorization"].replace(f"/{service}/", f"/{api}/")
            disguised = type(request)(request.environ | {"HTTP_AUTHORIZATION": authorization})
            disguised.get_data = request.get_data
            call = wire.decode(disguised)
            call.service = service
            return call
    return wire.decode(request)


vars(cloud)["decode"] = decode


@dataclass
class Write:
    """A request that made or changed something."""

    model: Any
    body: Json
    names: set[str]  # the strings by which a later request can name the same thing
    id: str
    is_deletion: bool


class StandIn:
    def __init__(self) -> None:
        self.writes: list[Write] = []
        self.tags: dict[str, dict[str, str | None]] = {}  # by ARN; None is a tag that was removed

    def answer(self, call: Any, forward: Forward) -> Any:
        gap = GAPS.get(f"{call.service}:{call.model.name}")
        try:
            response = gap(call, forward) if gap else forward()
        except Exception as error:  # noqa: BLE001  (moto raises for what it lacks, and for some valid requests)
            response = wire.error_response(call, "InternalFailure", f"moto raised {type(error).__name__}")
            response.status_code = 500
        if call.protocol == "query" and is_unserved(response):
            name = call.model.name
            return type(response)(f"<{name}Response><{name}Result/></{name}Response>", content_type="text/xml")
        if call.protocol not in ("json", "rest-json"):
            return response
        is_tagging = "Tag" in call.model.name
        earlier = self.writes_read_by(call)
        if earlier and earlier[-1].is_deletion and call.model.name.startswith(READS):
            return not_found(call)
        own_id = earlier[0].id if earlier else uuid.uuid4().hex[:7]
        is_made_up = is_unserved(response) or (is_tagging and response.status_code >= 400)
        if is_made_up:
            # A list of things that nobody has made stays empty.
            is_list = call.model.name.startswith((*READS, "List")) and call.model.name.endswith("s")
            depth = 0 if is_list and not earlier else 2
            response = wire.json_response(skeleton(call, call.model.output_shape, own_id, depth))
        if response.status_code >= 400:
            return response
        try:
            reply = json.loads(response.data or "{}") or {}
            body = json.loads(call.body or "{}")
        except ValueError:
            return response
        if not isinstance(reply, dict):
            return response
        if is_tagging:
            self.keep_tags(call, reply)
        elif call.model.name.startswith(READS):
            for write in earlier:
                echo(write, call, reply)
        elif call.model.name.startswith(WRITES) or (is_made_up and call.model.name.startswith("Delete")):
            write = Write(call.model, body, set(), own_id, call.model.name.startswith("Delete"))
            if is_made_up:
                echo(write, call, reply)
            write.names = {unquote(text) for text in (*strings(call.params, 2), *strings(reply, 2))}
            self.writes.append(write)
            self.keep_first_tags(call, reply)
        mend_times(call.model.output_shape, reply)
        if response.status_code != 204:
            response.data = json.dumps(reply)
            response.headers.pop("x-amz-crc32", None)
        return response

    def writes_read_by(self, call: Any) -> list[Write]:
        """The earlier writes to the thing that this call names."""
        if call.model.name.startswith("Create"):
            return []
        if call.model.name.startswith(READS):
            asked = {unquote(text) for text in strings(call.params, 2)} - {trail.ACCOUNT}
        else:
            asked = {text for name, text in call.params.items() if isinstance(text, str) and name.endswith("Id")}
        return [write for write in self.writes if asked <= write.names and is_read_by(write.model, call.model)]

    def keep_first_tags(self, call: Any, reply: Json) -> None:
        given = [tags for name, tags in call.params.items() if name.lower() in TAG_MEMBERS]
        for text in set(strings(reply, 2)) - set(strings(call.params, 3)):
            if given and text.startswith("arn:"):
                self.tags[text] = as_tags(given[0])

    def keep_tags(self, call: Any, reply: Json) -> None:
        arns = [text for name, text in call.params.items() if isinstance(text, str) and "arn" in name.lower()]
        if len(arns) != 1:
            return
        kept = self.tags.setdefault(arns[0], {})
        for name, given in call.params.items():
            if name.lower() in TAG_MEMBERS or name == "TagsToAdd":
                kept |= as_tags(given)
            elif isinstance(given, list):
                kept |= dict.fromkeys(key for key in given if isinstance(key, str))
        if not call.model.name.startswith(("List", "Get")):
            return
        for name, shape in wire_members(call.model.output_shape).items():
            if name.lower() in TAG_MEMBERS and shape.type_name in ("map", "list"):
                tags = {key: text for key, text in (as_tags(reply.get(name)) | kept).items() if text is not None}
                reply[name] = tags if shape.type_name == "map" else as_pairs(tags, shape.member)


def echo(write: Write, call: Any, reply: Json) -> None:
    """Copies members from the request to the structure of the reply that has most of them, and to its summary."""
    targets = list(structures(call.model.output_shape, reply, 2))
    for source in structures(write.model.input_shape, write.body, 1) if targets else ():
        # A setting such as `Logging {Status}` must not be taken for the whole thing, which has a `Status` too.
        if source[1] is write.body or noun(call.model.name).lower() in source[0].name.lower():
            counts = [len(shared_members(source, target)) for target in targets]
            best = targets[counts.index(max(counts))]
            for target in targets:
                if target is best or target[1] is reply or target[0].name.endswith("Response"):
                    target[1].update(shared_members(source, target))


def skeleton(call: Any, shape: Any, own_id: str, depth: int) -> Json:
    """What only the service would know: the thing's id, ARN, times, and a status that ends the provider's wait."""
    fields: Json = {}
    thing = noun(call.model.name).lower()
    given = {name.lower(): value for name, value in call.params.items()}
    for name, member in wire_members(shape).items() if shape else ():
        owner, role = name.lower()[:-3], name.lower()[-3:]
        settled = [status for status in SETTLED if status in getattr(member, "enum", ())]
        if member.type_name == "string" and isinstance(given.get(name.lower()), str):
            fields[name] = given[name.lower()]
        elif member.type_name == "string" and role == "arn" and thing.endswith(owner):
            path = ARN_PATHS.get(f"{call.service}:{thing}", "{thing}/{own_id}")
            path = path.format(thing=thing, own_id=own_id, **call.params)
            fields[name] = f"arn:aws:{call.service}:{trail.REGION}:{trail.ACCOUNT}:{path}"
        elif member.type_name == "string" and name.endswith(("Id", "id")) and thing.endswith(name.lower()[:-2]):
            fields[name] = own_id
        elif settled and name.lower().endswith(("status", "state")):
            fields[name] = settled[0]
        elif member.type_name == "timestamp" and "timestampFormat" not in member.serialization:
            fields[name] = SOME_TIME
        elif depth and (len(shape.members) == 1 or thing in name.lower()):
            if member.type_name == "structure":
                fields[name] = skeleton(call, member, own_id, depth - 1)
            elif member.type_name == "list" and member.member.type_name == "structure" and thing in name.lower():
                fields[name] = [skeleton(call, member.member, own_id, depth - 1)]
    return fields


def mend_times(shape: Any, reply: Json) -> None:
    """moto writes some times as text, where the Go SDK takes only seconds."""
    for structure, fields in structures(shape, reply, 4):
        for name, member in wire_members(structure).items():
            is_in_seconds = member.type_name == "timestamp" and "timestampFormat" not in member.serialization
            if is_in_seconds and isinstance(fields.get(name), str):
                fields[name] = SOME_TIME


def not_found(call: Any) -> Any:
    codes = [error.name for error in call.model.error_shapes if "NotFound" in error.name or "NotExist" in error.name]
    return wire.error_response(call, codes[0] if codes else "ResourceNotFoundException", "It was not found")


def is_unserved(response: Any) -> bool:
    """moto failed, or has no route to the operation."""
    return bool(response.status_code >= 500 or (response.status_code >= 400 and b"<!doctype html>" in response.data))


def strings(value: Any, depth: int) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list) and depth:
        for inner in value.values() if isinstance(value, dict) else value:
            yield from strings(inner, depth - 1)


def noun(operation: str) -> str:
    return re.sub(r"^(Batch)?[A-Z][a-z]+|(V2|Summary|Config)$", "", operation).removesuffix("s")


def is_read_by(write: Any, read: Any) -> bool:
    """`UpdateThing` is read by `DescribeThing`. So is `UpdateThingSize`, unless a size can be read by itself."""
    service = write.service_model
    if service.service_name != read.service_model.service_name:
        return False
    if noun(write.name) == noun(read.name):
        return True
    has_own_read = any(name.startswith(READS) and noun(name) == noun(write.name) for name in service.operation_names)
    return noun(write.name).startswith(noun(read.name)) and not has_own_read and not write.name.startswith("Create")


def wire_members(shape: Any) -> dict[str, Any]:
    return {member.serialization.get("name", name): member for name, member in shape.members.items()}


def structures(shape: Any, value: Any, depth: int) -> Iterator[tuple[Any, Json]]:
    """The value and the structures in it, each with its shape."""
    if shape is None:
        return
    if shape.type_name == "list" and isinstance(value, list) and len(value) == 1:
        yield from structures(shape.member, value[0], depth)
    elif shape.type_name == "structure" and isinstance(value, dict):
        yield shape, value
        for name, member in wire_members(shape).items() if depth else ():
            yield from structures(member, value.get(name), depth - 1)


def shared_members(source: tuple[Any, Json], target: tuple[Any, Json]) -> Json:
    given, wanted = wire_members(source[0]), wire_members(target[0])
    shared = {}
    for name, value in source[1].items():
        is_shared = name in given and name in wanted and name.lower() not in SERVICE_OWNED
        if is_shared and is_same_form(given[name], wanted[name]):
            shared[name] = value
    return shared


def is_same_form(given: Any, wanted: Any) -> bool:
    """A reply's structure that has more than the request's would lose those members."""
    if given.type_name != wanted.type_name:
        return False
    if given.type_name == "list":
        return is_same_form(given.member, wanted.member)
    return bool(given.type_name != "structure" or wanted.members.keys() <= given.members.keys())


def as_tags(given: Any) -> dict[str, str | None]:
    if not isinstance(given, list):
        return dict(given or {})
    pairs = [{name.lower(): text for name, text in tag.items()} for tag in given]
    return {pair["key"]: pair.get("value") for pair in pairs if "key" in pair}


def as_pairs(tags: Json, shape: Any) -> list[Json]:
    key_name, value_name, *_ = wire_members(shape)
    return [{key_name: key, value_name: text} for key, text in tags.items()]


# What the convention does not cover, by signing name and operation.
GAPS: dict[str, Callable[[Any, Forward], Any]] = {}
