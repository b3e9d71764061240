"""One version of a state, and CloudTrail records that all concern one of its resources."""

import json
import os
from pathlib import Path
from typing import Any

from workloads import START, timestamp

RULE_RESOURCES = "a rule resource each, for a fiftieth of the calls"
KINDS = ("one autoscaler", "callers in turn", "a new rule each", "rules revoked by id", RULE_RESOURCES)
ACCOUNT = "111122223333"


def write(folder: Path, kind: str, calls: int) -> None:
    resources = [
        _resource("aws_autoscaling_group", {"id": "web", "name": "web", "desired_capacity": 1}),
        _resource("aws_security_group", {"id": "sg-0123456789", "ingress": []}),
    ]
    if kind == RULE_RESOURCES:
        resources += [_rule_resource(number) for number in range(calls)]
    state = {"version": 4, "terraform_version": "1.10.5", "serial": 1, "lineage": "busy", "resources": resources}
    (folder / "states").mkdir()
    version = folder / "states" / "000001.tfstate"
    version.write_text(json.dumps(state))
    os.utime(version, (START, START))
    (folder / "trail.json").write_text(json.dumps({"Records": [_record(kind, number) for number in range(calls)]}))


def _resource(kind: str, attributes: dict[str, Any]) -> dict[str, Any]:
    instances = [{"schema_version": 0, "attributes": attributes}]
    provider = 'provider["registry.terraform.io/hashicorp/aws"]'
    return {"mode": "managed", "type": kind, "name": "web", "provider": provider, "instances": instances}


def _cidr(number: int) -> str:
    return f"10.{number // 256}.{number % 256}.0/24"


def _rule_resource(number: int) -> dict[str, Any]:
    allowed = {"ip_protocol": "tcp", "from_port": 22, "to_port": 22, "cidr_ipv4": _cidr(number)}
    attributes = {"id": f"sgr-{number:08}", "security_group_id": "sg-0123456789", **allowed}
    return _resource("aws_vpc_security_group_ingress_rule", attributes) | {"name": f"rule{number}"}


def _record(kind: str, number: int) -> dict[str, Any]:
    caller = "autoscaler" if kind == "one autoscaler" else f"user{number % 23}"
    service, call = "autoscaling", "SetDesiredCapacity"
    parameters: dict[str, Any] = {"autoScalingGroupName": "web", "desiredCapacity": 2 + number % 7}
    if kind == "rules revoked by id" and number % 2:
        service, call = "ec2", "RevokeSecurityGroupIngress"
        ids = {"items": [{"securityGroupRuleId": f"sgr-{number:08}"}]}
        parameters = {"groupId": "sg-0123456789", "securityGroupRuleIds": ids}
    elif "rule" in kind:
        ranges = {"items": [{"cidrIp": _cidr(number)}]}
        rule = {"ipProtocol": "tcp", "fromPort": 22, "toPort": 22, "ipRanges": ranges}
        service, call = "ec2", "AuthorizeSecurityGroupIngress"
        parameters = {"groupId": "sg-0123456789", "ipPermissions": {"items": [rule]}}
    return {
        "eventID": f"event-{number}",
        "eventTime": timestamp(1, 60 * number),
        "eventSource": f"{service}.amazonaws.com",
        "eventName": call,
        "awsRegion": "us-east-1",
        "recipientAccountId": ACCOUNT,
        "userIdentity": {"arn": f"arn:aws:sts::{ACCOUNT}:assumed-role/operators/{caller}"},
        "userAgent": "aws-cli/2.22.0",
        "requestParameters": parameters,
    }
