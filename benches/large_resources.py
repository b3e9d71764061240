"""Histories of one resource with thousands of blocks or members, of which each version changes one."""

import bisect
import random
from collections.abc import Iterator

from resources import Resource, Version
from workloads import timestamp

ACCOUNT = "111122223333"
IP_SET = "module.part0.aws_wafv2_ip_set.blocked"
IP_SET_ID = "a1b2c3d4-5678-90ab-cdef-0123456789ab"


def security_group(versions: int, blocks: int) -> Iterator[Version]:
    rng = random.Random(1)
    group_id = "sg-0123456789abcdef0"
    arn = f"arn:aws:ec2:us-east-1:{ACCOUNT}:security-group/{group_id}"
    rules = [_rule(number, port=443) for number in range(blocks)]
    for serial in range(1, versions + 1):
        attributes = {"arn": arn, "egress": [], "id": group_id, "ingress": rules.copy(), "name": "partners"}
        yield [Resource("module.part0", "aws_security_group", "partners", attributes)]
        number = rng.randrange(blocks)
        rules[number] = _rule(number, port=8000 + serial)


def _rule(number: int, port: int) -> dict[str, object]:
    return {
        "cidr_blocks": [f"10.{number // 256}.{number % 256}.0/24"],
        "description": f"partner {number}",
        "from_port": port,
        "ipv6_cidr_blocks": [],
        "prefix_list_ids": [],
        "protocol": "tcp",
        "security_groups": [],
        "self": False,
        "to_port": port,
    }


def ip_set(versions: int, members: int) -> Iterator[Version]:
    """No member ever returns, so the history alone has no finding."""
    rng = random.Random(1)
    numbers = rng.sample(range(2**24), members + versions)
    unused = [f"10.{number >> 16}.{number >> 8 & 255}.{number & 255}/32" for number in numbers]
    addresses = sorted(unused.pop() for _ in range(members))
    arn = f"arn:aws:wafv2:us-east-1:{ACCOUNT}:regional/ipset/blocked/{IP_SET_ID}"
    fixed = {"arn": arn, "id": IP_SET_ID, "ip_address_version": "IPV4", "name": "blocked", "scope": "REGIONAL"}
    for _ in range(versions):
        yield [Resource("module.part0", "aws_wafv2_ip_set", "blocked", {"addresses": addresses.copy(), **fixed})]
        del addresses[rng.randrange(members)]
        bisect.insort(addresses, unused.pop())


def ip_set_call(resource: Resource, version: int) -> dict[str, object]:
    """Somebody sets what `version` records ten minutes later. The API takes only the whole set."""
    parameters = {name: resource.attributes[name] for name in ("name", "scope", "id", "addresses")}
    return {
        "eventID": f"event-{version}",
        "eventTime": timestamp(version, -600),
        "eventSource": "wafv2.amazonaws.com",
        "eventName": "UpdateIPSet",
        "awsRegion": "us-east-1",
        "readOnly": False,
        "recipientAccountId": ACCOUNT,
        "userIdentity": {"arn": f"arn:aws:sts::{ACCOUNT}:assumed-role/operators/user{version % 23}"},
        "userAgent": "aws-cli/2.22.0",
        "requestParameters": parameters,
    }
