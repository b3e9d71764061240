"""Seeded state histories. A version is joined from cached text, and only what changed is rendered again."""

import hashlib
import json
import random
import re
import textwrap
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

KINDS = (
    "aws_instance",
    "aws_db_instance",
    "aws_ecs_service",
    "aws_iam_role",
    "aws_lambda_function",
    "aws_route53_record",
    "aws_s3_bucket",
    "aws_security_group",
)
SERVICES = ("ec2", "rds", "ecs", "iam", "lambda", "route53", "s3", "ec2")  # of each kind
NOUNS = ("cluster", "volume", "listener", "snapshot", "replica", "metrics", "runtime", "scaling", "deployment")
QUALITIES = ("mode", "window", "options", "profile", "timeout", "enabled", "class", "setting", "behavior")
CONSTANTS: tuple[object, ...] = (None, "", True, False, 0, [], "standard")

# The first resource changes in every version and is never removed, so the queries ask about it.
BUSY_RESOURCE = "module.part0.aws_instance.item0"
BUSY_ATTRIBUTE = "capacity"


@dataclass(frozen=True)
class Shape:
    """The defaults are the standard workload: 1.25 GB."""

    versions: int = 1000
    resources: int = 450
    states: int = 1
    seed: int = 1
    grows: bool = True  # off, one resource leaves for each that arrives, so size is independent of age
    one_block: bool = False  # every resource is an instance of one `for_each` block
    compact: bool = False  # OpenTofu writes no white space
    value_bytes: int = 0  # the size of one more resource's single value
    sweep: bool = False  # the last version changes every resource
    locks: int = 0  # lock versions for each state version; needs a bucket export, which holds one state


def resource_id(state: int, number: int) -> str:
    """Not drawn from the seed, so that evidence and queries can name a resource without reading a state."""
    return "res-" + hashlib.sha256(f"{state}/{number}".encode()).hexdigest()[:17]


def _attributes(kind: str) -> dict[str, object]:
    """A type's attributes, with `%` slots for what differs between its resources."""
    names = random.Random(kind).sample([f"{noun}_{quality}" for noun in NOUNS for quality in QUALITIES], 32)
    attributes: dict[str, object] = {name: CONSTANTS[i % len(CONSTANTS)] for i, name in enumerate(names)}
    attributes |= {name: f"{NOUNS[i]}-%(hex_{i})s" for i, name in enumerate(names[:3])}
    attributes |= {name: f"%(int_{i})d" for i, name in enumerate(names[3:7])}
    tags = {"Build": "b%(build)s", "Name": "item%(number)s", "Owner": "%(owner)s"}
    attributes |= {
        "id": "%(id)s",
        "arn": f"arn:aws:{SERVICES[KINDS.index(kind)]}:us-east-1:111122223333:{kind}/item%(number)s",
        BUSY_ATTRIBUTE: "%(capacity)d",
        "subnet_ids": [f"subnet-%(hex_net{i})s" for i in range(3)],
        "tags": tags,
        "tags_all": tags,
    }
    if kind == "aws_db_instance":
        attributes["password"] = "Secret-%(hex_password)s"
    elif kind == "aws_iam_role":
        grants = [
            {"Action": f"s3:{verb}Object", "Effect": "Allow", "Resource": f"arn:aws:s3:::%(hex_{verb})s/*"}
            for verb in ("Get", "Put", "Delete", "Restore")
        ]
        attributes["assume_role_policy"] = _dump({"Statement": grants, "Version": "2012-10-17"}, compact=True)
    elif kind == "aws_security_group":
        rule = {"description": "", "protocol": "tcp", "self": False}
        attributes["ingress"] = [
            {"cidr_blocks": [f"10.{i}.%(int_net{i})s.0/24"], "from_port": port, "to_port": port, **rule}
            for i, port in enumerate(f"%(int_port{n})d" for n in range(5))
        ]
    return dict(sorted(attributes.items()))


def _dump(value: object, compact: bool, depth: int = 0) -> str:
    if compact:
        return json.dumps(value, separators=(",", ":"))
    return textwrap.indent(json.dumps(value, indent=2), "  " * depth)


def _instance(attributes: dict[str, object]) -> dict[str, object]:
    marks = [[{"type": "get_attr", "value": name}] for name in attributes if name == "password"]
    return {
        "schema_version": 1,
        "attributes": attributes,
        "sensitive_attributes": marks,
        "private": "eyJzY2hlbWFfdmVyc2lvbiI6IjEifQ==",
        "dependencies": ["module.network.aws_vpc.this"],
    }


def _block(module: str, kind: str, name: str, instance: object) -> dict[str, object]:
    provider = 'provider["registry.terraform.io/hashicorp/aws"]'
    address = {"module": f"module.{module}", "mode": "managed", "type": kind, "name": name}
    return {**address, "provider": provider, "instances": [instance]}


@cache
def _template(kind: str, one_block: bool, compact: bool) -> tuple[str, list[str]]:
    """A resource's text, and the slots in it that take random values."""
    instance = _instance(_attributes(kind))
    if one_block:
        text = _dump({"index_key": "k%(number)s", **instance}, compact, depth=4)
    else:
        text = _dump(_block("part%(module)s", kind, "item%(number)s", instance), compact, depth=2)
    text = re.sub(r'"(%\(\w+\)d)"', r"\1", text)
    return text, sorted(set(re.findall(r"%\(((?:hex|int)_\w+)\)", text)))


class _Resource:
    def __init__(self, shape: Shape, rng: random.Random, state: int, number: int) -> None:
        kind = KINDS[0 if shape.one_block else number % len(KINDS)]
        self.template, slots = _template(kind, shape.one_block, shape.compact)
        self.values: dict[str, object] = {
            slot: f"{rng.getrandbits(68):017x}" if slot.startswith("hex") else rng.randrange(256) for slot in slots
        }
        self.values.update(id=resource_id(state, number), number=number, module=number // 40, owner=rng.choice(NOUNS))
        self.capacity = 0
        self.edit(serial=1)

    def edit(self, serial: int) -> None:
        self.capacity += 1
        self.values.update(capacity=self.capacity, build=serial)
        self.text = (self.template % self.values).encode()


def _large_values(shape: Shape, rng: random.Random) -> Iterator[bytes]:
    """One resource for each version, whose many-lined value has one line changed in every fifth."""

    def line() -> str:
        return f"  - {rng.choice(NOUNS)}: {rng.getrandbits(32):010} # {rng.choice(QUALITIES)}".ljust(48)

    lines = [line() for _ in range(shape.value_bytes // 50)]
    while True:
        instance = _instance({"content": "\n".join(lines), "id": "manifest.yaml"})
        yield from [_dump(_block("part0", "aws_s3_object", "manifest", instance), shape.compact, depth=2).encode()] * 5
        lines[rng.randrange(len(lines))] = line()


def _frame(shape: Shape, serial: int, lineage: str) -> list[bytes]:
    """The text before and after the resources."""
    resources = [_block("part0", KINDS[0], "item0", "@") if shape.one_block else "@"]
    head = {"version": 4, "terraform_version": "1.10.5", "serial": serial, "lineage": lineage, "outputs": {}}
    text = _dump({**head, "resources": resources, "check_results": None}, shape.compact) + "\n"
    return re.split(rb' *"@"', text.encode())


def history(shape: Shape, state: int = 0) -> Iterator[bytes]:
    """Each version edits three resources; every 10th adds one and every 25th removes one."""
    rng = random.Random(f"{shape.seed}/{state}")
    lineage = str(uuid.UUID(int=rng.getrandbits(128)))
    resources = [_Resource(shape, rng, state, number) for number in range(shape.resources)]
    large_values = _large_values(shape, rng)
    separator = b"," if shape.compact else b",\n"
    for serial in range(1, shape.versions + 1):
        if shape.sweep and serial == shape.versions:
            edited = resources
        else:
            edited = [resources[i] for i in (0, *rng.sample(range(1, len(resources)), 2))]
        for resource in edited:
            resource.edit(serial)
        if serial % 10 == 0:
            arrival = _Resource(shape, rng, state, shape.resources + serial // 10)
            resources.insert(rng.randint(1, len(resources)), arrival)
        if serial % (25 if shape.grows else 10) == 0:
            del resources[rng.randrange(1, len(resources))]
        pieces = [resource.text for resource in resources]
        if shape.value_bytes:
            pieces.append(next(large_values))
        before, after = _frame(shape, serial, lineage)
        pieces[0] = before + pieces[0]
        pieces[-1] += after
        yield separator.join(pieces)
