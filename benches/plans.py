"""Plans as `terraform show -json` prints them. A plan is joined from each resource's cached text."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

from resources import CACHED, PROVIDER, Resource, Version

COMPUTED = ("arn", "id")


def plan(before: Version, after: Version, time: str) -> Iterator[str]:
    """In parts, since the whole can take a gigabyte."""
    old = {resource.address: resource for resource in before}
    planned = [resource if resource.address in old else _not_yet_created(resource) for resource in after]
    new = {resource.address: resource for resource in planned}
    yield '{"format_version":"1.2","terraform_version":"1.10.5","planned_values":'
    yield from _values(planned, _planned_value)
    yield ',"resource_changes":['
    yield from _with_commas(_change(old.get(address), new.get(address)) for address in sorted(old | new))
    yield '],"prior_state":{"format_version":"1.0","terraform_version":"1.10.5","values":'
    yield from _values(before, _prior_value)
    yield '},"configuration":'
    yield from _configuration(planned)
    yield f',"timestamp":"{time}","applyable":true,"complete":true,"errored":false}}\n'


def _dump(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def _with_commas(texts: Iterable[str]) -> Iterator[str]:
    for number, text in enumerate(texts):
        if number:
            yield ","
        yield text


def _not_yet_created(resource: Resource) -> Resource:
    known = {name: value for name, value in resource.attributes.items() if name not in COMPUTED}
    return replace(resource, attributes=known)


def _by_module(version: Version, render: Callable[[Resource], str]) -> Iterator[tuple[str, str]]:
    modules = defaultdict(list)
    for resource in version:
        modules[resource.module].append(resource)
    for module, members in sorted(modules.items()):
        yield module, ",".join(map(render, members))


def _values(version: Version, render: Callable[[Resource], str]) -> Iterator[str]:
    modules = _by_module(version, render)
    yield '{"root_module":{"child_modules":['
    yield from _with_commas(f'{{"resources":[{text}],"address":"{module}"}}' for module, text in modules)
    yield "]}}"


def _configuration(version: Version) -> Iterator[str]:
    call = '"%s":{"source":"./modules/part","module":{"resources":[%s]}}'
    modules = _by_module(version, _configured)
    yield f'{{"provider_config":{{"aws":{{"name":"aws","full_name":"{PROVIDER}"}}}},"root_module":{{"module_calls":{{'
    yield from _with_commas(call % (module.removeprefix("module."), text) for module, text in modules)
    yield "}}}"


def _mask(value: object) -> object:
    """Mirrors the value with `true` on secrets. Objects drop their false members, and arrays keep them."""
    if isinstance(value, list):
        return [_mask(member) for member in value]
    if isinstance(value, dict):
        masks = {name: name == "password" or _mask(member) for name, member in value.items()}
        return {name: mask for name, mask in masks.items() if mask is not False}
    return False


def _names(resource: Resource) -> dict[str, object]:
    return {"address": resource.address, "mode": "managed", "type": resource.kind, "name": resource.name}


def _value(resource: Resource) -> dict[str, object]:
    values = {"values": resource.attributes, "sensitive_values": _mask(resource.attributes)}
    return {**_names(resource), "provider_name": PROVIDER, "schema_version": 1, **values}


@lru_cache(CACHED)
def _planned_value(resource: Resource) -> str:
    return _dump(_value(resource))


@lru_cache(CACHED)
def _prior_value(resource: Resource) -> str:
    return _dump({**_value(resource), "depends_on": ["module.network.aws_vpc.this"]})


@lru_cache(CACHED)
def _configured(resource: Resource) -> str:
    given = {name: value for name, value in resource.attributes.items() if value}
    expressions = {name: {"constant_value": given[name]} for name in given if name not in (*COMPUTED, "tags_all")}
    names = {**_names(resource), "address": f"{resource.kind}.{resource.name}"}
    return _dump({**names, "provider_config_key": "aws", "expressions": expressions, "schema_version": 1})


@lru_cache(CACHED)
def _change(old: Resource | None, new: Resource | None) -> str:
    resource = new or old
    assert resource
    before = old.attributes if old else None
    after = new.attributes if new else None
    change = {
        "actions": [_action(before, after)],
        "before": before,
        "after": after,
        "after_unknown": {} if old else dict.fromkeys(COMPUTED, True),
        "before_sensitive": _mask(before),
        "after_sensitive": _mask(after),
    }
    return _dump({**_names(resource), "module_address": resource.module, "provider_name": PROVIDER, "change": change})


def _action(before: object, after: object) -> str:
    if before is None:
        return "create"
    if after is None:
        return "delete"
    return "no-op" if before == after else "update"
