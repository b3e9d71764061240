"""Finds CloudTrail's event names and parameter paths in botocore's API models."""

import gzip
import importlib.util
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

Shape = dict[str, Any]

# Events that are not named after their operations.
OPERATIONS = {
    "s3": {
        "PutBucketPublicAccessBlock": "PutPublicAccessBlock",
        "DeleteBucketPublicAccessBlock": "DeletePublicAccessBlock",
        "PutBucketLifecycle": "PutBucketLifecycleConfiguration",
        "PutBucketObjectLockConfiguration": "PutObjectLockConfiguration",
        "PutBucketNotification": "PutBucketNotificationConfiguration",
    },
    "s3control": {
        "PutAccountPublicAccessBlock": "PutPublicAccessBlock",
        "DeleteAccountPublicAccessBlock": "DeletePublicAccessBlock",
    },
}

# Starts of paths that records show and no model has, and the model's names for them.
RENAMED = {
    "ec2": {
        "instancesSet.items.instanceId": "InstanceIds",
        "resourcesSet.items.resourceId": "Resources",
        "groupSet.items.groupId": "Groups",
        "securityGroupRuleIds.items.securityGroupRuleId": "SecurityGroupRuleIds",
        "tagSet": "Tags",
        "aclProtocol": "Protocol",
    },
    "s3": {"bucketName": "Bucket", "bucketPolicy": "Policy"},
}

# What a record can put around a request's body, as in `ModifyVolumeRequest.Size`.
WRAPPER_SUFFIXES = {"ec2": "Request", "s3control": "Request", "apigateway": "Input"}

# Steps from a list to its elements. EC2 has `items` in older calls and `content` in wrapped ones, and S3 has the
# name of the XML element.
LIST_STEPS = {"ec2": {"items", "content"}, "s3": {"tag"}, "s3control": {"tag"}}


@dataclass(frozen=True)
class Parameter:
    shape: Shape  # of one element, if it is a list
    is_list: bool


@dataclass(frozen=True)
class Api:
    name: str
    operations: dict[str, Any]
    shapes: dict[str, Shape]

    def operation(self, event: str) -> dict[str, Any] | None:
        return self.operations.get(OPERATIONS.get(self.name, {}).get(event, event))

    def parameter(self, event: str, path: str) -> Parameter | None:
        operation = self.operation(event)
        if operation is None or "input" not in operation:
            return None
        shape = self.descend(self.shapes[operation["input"]["shape"]], self.model_steps(event, path))
        return Parameter(self.element(shape), shape["type"] == "list") if shape else None

    def descend(self, shape: Shape, steps: list[str]) -> Shape | None:
        for step in steps:
            child = self.child(shape, step.partition("[")[0])
            if child is None:
                return None
            shape = child
        return shape

    def model_steps(self, event: str, path: str) -> list[str]:
        if suffix := WRAPPER_SUFFIXES.get(self.name):
            path = path.lower().removeprefix(f"{event}{suffix}.".lower())
        for recorded, modelled in RENAMED.get(self.name, {}).items():
            if f"{path}.".lower().startswith(f"{recorded}.".lower()):
                path = modelled + path[len(recorded) :]
        return path.lower().split(".")

    def child(self, shape: Shape, step: str) -> Shape | None:
        if shape["type"] == "list" and step in LIST_STEPS.get(self.name, ()):
            return shape
        if shape["type"] == "list" and self.name == "s3" and step == shape["member"].get("locationName", "").lower():
            return shape
        shape = self.element(shape)
        if shape["type"] == "map":
            keys = [key.lower() for key in self.shapes[shape["key"]["shape"]].get("enum", [step])]
            return self.shapes[shape["value"]["shape"]] if step in keys else None
        for name, member in shape.get("members", {}).items():
            if step in (name.lower(), member.get("locationName", "").lower()):
                return self.shapes[member["shape"]]
        return None

    def element(self, shape: Shape) -> Shape:
        return self.shapes[shape["member"]["shape"]] if shape["type"] == "list" else shape


@cache
def load(name: str) -> Api | None:
    """Reads the newest model from botocore's files, since the package has no type stubs."""
    package = importlib.util.find_spec("botocore")
    if package is None or package.origin is None:
        raise SystemExit("botocore is not installed for this Python")
    versions = sorted(Path(package.origin).parent.glob(f"data/{name}/*/service-2.json*"))
    if not versions:
        return None
    content = versions[-1].read_bytes()
    model = json.loads(gzip.decompress(content) if versions[-1].suffix == ".gz" else content)
    return Api(name, model["operations"], model["shapes"])
